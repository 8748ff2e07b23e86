//! Cuts the stream from a primary into passages: runs of whole commands and whole transactions.

use std::ops::Range;

use potsherd_keyspace::Db;
use potsherd_resp::{Limits, Parsed, Parser, ProtocolError, Span, parse_integer};
use potsherd_settings::Settings;

use crate::Table;
use crate::error::quoted;
use crate::prelude::*;

/// A primary may have a higher `proto-max-bulk-len` than this server.
const LIMITS: Limits = Limits { max_bulk: u32::MAX as usize, authenticated: true };

#[derive(Debug, thiserror::Error)]
pub enum StreamError {
    #[error("the primary broke the protocol: {0}")]
    Protocol(#[from] ProtocolError),
    #[error("the primary sent a command that potsherd cannot apply: {0}")]
    Unknown(String),
    #[error("the primary selected a database beyond this server's `databases`")]
    NoSuchDb,
    #[error("the primary sent a command or transaction larger than client-query-buffer-limit")]
    TooLarge,
}

pub struct Step {
    pub command: &'static Command,
    pub db: Db,
    /// Where its request starts. Its spans are relative to that.
    pub base: usize,
    pub args: Range<usize>,
}

#[derive(Default)]
pub struct Passage {
    /// As they were sent, with the commands that need no step.
    pub bytes: Vec<u8>,
    pub spans: Vec<Span>,
    pub steps: Vec<Step>,
    /// The memory that its writes may need.
    pub memory: usize,
    /// The database that is selected at its end.
    pub db: Db,
    pub asks_for_acknowledgement: bool,
}

/// How much of the passage that is being built has been parsed.
#[derive(Clone, Copy, Default)]
struct Extent {
    bytes: usize,
    spans: usize,
    steps: usize,
    memory: usize,
    db: Db,
}

pub struct Stream {
    input: Vec<u8>,
    /// How much of `input` has gone into passages.
    consumed: usize,
    parser: Parser,
    spans: Vec<Span>,
    steps: Vec<Step>,
    parsed: Extent,
    /// The same, without a transaction that is still open.
    whole: Extent,
    is_in_transaction: bool,
    asks_for_acknowledgement: bool,
    /// It is held back until all that came before it has been handed over.
    failure: Option<StreamError>,
}

impl Stream {
    pub fn new(db: Db) -> Self {
        Self {
            input: Vec::new(),
            consumed: 0,
            parser: Parser::default(),
            spans: Vec::new(),
            steps: Vec::new(),
            parsed: Extent { db, ..Extent::default() },
            whole: Extent { db, ..Extent::default() },
            is_in_transaction: false,
            asks_for_acknowledgement: false,
            failure: None,
        }
    }

    pub fn receive(&mut self, bytes: &[u8]) {
        if self.consumed > 0 {
            // A huge command must not leave its buffer behind for good.
            self.input.drain(..std::mem::take(&mut self.consumed));
            self.input.shrink_to(4 * (self.input.len() + bytes.len()).max(1 << 18));
        }
        self.input.extend_from_slice(bytes);
    }

    /// Fills `passage` with what has arrived whole, up to about `most_bytes`, if anything has.
    pub fn take(
        &mut self,
        passage: &mut Passage,
        most_bytes: usize,
        settings: &Settings,
    ) -> std::result::Result<bool, StreamError> {
        let mut is_last = false;
        while self.failure.is_none() && (self.is_in_transaction || !is_last) {
            match self.parse_next(settings) {
                Ok(Some(must_be_last)) => {
                    is_last |= must_be_last || self.parsed.bytes >= most_bytes
                }
                Ok(None) => break,
                Err(failure) => self.failure = Some(failure),
            }
        }
        let Extent { bytes, spans, steps, memory, db } = self.whole;
        if bytes == 0 {
            let is_too_large =
                self.input.len() - self.consumed > settings.client_query_buffer_limit as usize;
            let failure = self.failure.take().or(is_too_large.then_some(StreamError::TooLarge));
            return failure.map_or(Ok(false), Err);
        }
        passage.bytes.clear();
        passage.bytes.extend_from_slice(&self.input[self.consumed..][..bytes]);
        passage.spans.clear();
        passage.spans.extend_from_slice(&self.spans[..spans]);
        passage.steps.clear();
        passage.steps.extend(self.steps.drain(..steps));
        (passage.memory, passage.db) = (memory, db);
        passage.asks_for_acknowledgement = std::mem::take(&mut self.asks_for_acknowledgement);

        // A transaction that is still open is parsed afresh, which happens to it only once.
        self.consumed += bytes;
        self.spans.clear();
        self.steps.clear();
        self.whole = Extent { db, ..Extent::default() };
        (self.parsed, self.parser, self.is_in_transaction) = (self.whole, Parser::default(), false);
        Ok(true)
    }

    /// Returns whether the passage must end with this request, or `None` if it has yet to arrive.
    #[inline]
    fn parse_next(
        &mut self,
        settings: &Settings,
    ) -> std::result::Result<Option<bool>, StreamError> {
        let (base, first) = (self.parsed.bytes, self.spans.len());
        let request = &self.input[self.consumed + base..];
        let len = match self.parser.parse(request, LIMITS, &mut self.spans)? {
            Parsed::Incomplete => return Ok(None),
            Parsed::Request { end } => end,
            Parsed::Inline { end, words } if words.is_empty() => end,
            Parsed::Inline { words, .. } => return Err(unknown(&words[0])),
        };
        let mut must_be_last = false;
        if let Some(name) = self.spans.get(first).map(|span| span.of(request)) {
            let command =
                Table::get().resolve(request, &self.spans[first..]).map_err(|_| unknown(name))?;
            let first_arg = self.spans.get(first + 1).map(|span| span.of(request));
            match command.name {
                _ if command.flags.intersects(Flags::WRITE | Flags::MAY_REPLICATE) => {
                    if command.name == "set" && self.spans.len() - first > 4 {
                        drop_digest_condition(request, &mut self.spans, first + 3);
                    }
                    let args = first + usize::from(command.name_len)..self.spans.len();
                    self.parsed.memory += command.memory_for(len, args.len());
                    self.steps.push(Step { command, db: self.parsed.db, base, args });
                    must_be_last =
                        command.flags.contains(Flags::AMPLIFIES) && settings.maxmemory > 0;
                }
                "select" => {
                    let db = first_arg.and_then(parse_integer).and_then(|db| Db::try_from(db).ok());
                    self.parsed.db =
                        db.filter(|db| *db < settings.databases).ok_or(StreamError::NoSuchDb)?;
                }
                "multi" | "exec" => self.is_in_transaction = command.name == "multi",
                "replconf" => self.asks_for_acknowledgement = true,
                // Redis 6.2 sends these, though only the effects of the scripts.
                "ping" | "script|load" | "script|flush" => {}
                _ => return Err(unknown(name)),
            }
        }
        (self.parsed.bytes, self.parsed.spans) = (base + len, self.spans.len());
        self.parsed.steps = self.steps.len();
        if !self.is_in_transaction {
            self.whole = self.parsed;
        }
        Ok(Some(must_be_last))
    }
}

fn unknown(name: &[u8]) -> StreamError {
    StreamError::Unknown(quoted(name).escape_debug().to_string())
}

/// Redis passes these on with a SET, but only when they held.
#[cold]
fn drop_digest_condition(request: &[u8], spans: &mut Vec<Span>, mut index: usize) {
    while let Some([option, _]) = spans.get(index..index + 2) {
        match &*crate::args::Word::new(option.of(request)) {
            b"IFDEQ" | b"IFDNE" => drop(spans.drain(index..index + 2)),
            b"NX" | b"XX" | b"GET" | b"KEEPTTL" => index += 1,
            _ => index += 2,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The passages, when the commands arrive `step` bytes at a time.
    fn passages(commands: &str, step: usize) -> (Vec<String>, Option<StreamError>) {
        let encode = |command: &str| {
            let words = command.split(' ').map(|word| format!("${}\r\n{word}\r\n", word.len()));
            format!("*{}\r\n{}", command.split(' ').count(), words.collect::<String>())
        };
        let bytes = String::from_iter(commands.split("; ").map(encode));
        let (mut stream, mut passage, mut found) = (Stream::new(0), Passage::default(), Vec::new());
        for piece in bytes.as_bytes().chunks(step) {
            stream.receive(piece);
            loop {
                match stream.take(&mut passage, usize::MAX, &Settings::default()) {
                    Ok(true) => {}
                    Ok(false) => break,
                    Err(error) => return (found, Some(error)),
                }
                let show = |Step { command, db, base, args }: &Step| {
                    let args = passage.spans[args.clone()].iter();
                    let args = args.map(|span| quoted(span.of(&passage.bytes[*base..])));
                    format!("{db} {} {}", command.name, Vec::from_iter(args).join(" "))
                };
                let steps = Vec::from_iter(passage.steps.iter().map(show));
                found.extend((!steps.is_empty()).then(|| steps.join("; ")));
            }
        }
        (found, None)
    }

    #[test]
    fn a_transaction_is_never_cut() {
        for step in 1..100 {
            let commands = "DEL a; MULTI; DEL b; SELECT 2; SET c 1 IFDEQ x KEEPTTL; EXEC; PING";
            let (found, error) = passages(commands, step);
            assert_eq!(found.join("; "), "0 del a; 0 del b; 2 set c 1 KEEPTTL");
            assert!(found.last().unwrap().contains("del b") && error.is_none());
        }
    }

    #[test]
    fn what_precedes_an_unknown_command_is_applied_but_not_its_transaction() {
        for step in [1, 30, 1000] {
            let (found, error) = passages("DEL a; MULTI; DEL b; NOVELTY c; EXEC; DEL d", step);
            assert_eq!(found, ["0 del a"]);
            std::assert_matches!(error, Some(StreamError::Unknown(name)) if name == "NOVELTY");
        }
    }
}
