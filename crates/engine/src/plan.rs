//! Turns a connection's input into a batch of jobs, each on the shard that it needs.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::Ordering::Relaxed;

use potsherd_commands::{
    Args, Command, Counter, Error, Flags, Join, Placement, Reach, ReplyMode, Route, Session,
};
use potsherd_resp::{Limits, Output, Parsed, Span};
use potsherd_store::Key;

use crate::budget::Admission;
use crate::connection::Connection;
use crate::core::Worker;
use crate::round::{Batch, Caller, Job, Piece, Round};

/// What a command with a long reply costs of a batch's allowance, where others cost one.
const LONG_REPLY_COST: usize = 16;
/// The most commands that run for one connection in one pass without needing a shard.
const MAX_DIRECT: usize = 1024;
const MAX_BATCH_BYTES: usize = 256 << 10;
/// From this size, a connection's whole input is moved into the round instead of being copied.
pub(crate) const LARGE_INPUT: usize = 64 << 10;

/// Why a batch ends where it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    NeedsInput,
    /// The last request is in it, and must be the last.
    Complete,
    /// The next request must wait for it.
    Cut,
    /// The next request must start a batch in a round that borrows its shards.
    NeedsLoan,
    /// The next request must wait for this much memory.
    Starved(usize),
    /// The connection must close with no reply.
    Abort,
}

use ControlFlow::{Break, Continue};
type Flow = ControlFlow<Stop>;

/// A parsed request. Its spans are at the end of the round's.
struct Request<'a> {
    bytes: &'a [u8],
    /// Where `bytes` will be in the round's.
    base: usize,
    spans: Range<usize>,
}

struct Planner<'a, 'e> {
    worker: &'a mut Worker<'e>,
    placement: &'e Placement,
    round: &'a mut Round,
    session: &'a mut Session,
    output: &'a mut Output,
    first_piece: usize,
    /// The shard of the latest job. A command that needs none goes there too.
    last_shard: Option<usize>,
    last_command: Option<&'static Command>,
    commands: usize,
    cost: usize,
}

/// Adds the connection's next batch to the round.
pub(crate) fn plan(worker: &mut Worker, round: &mut Round, connection: &mut Connection) -> Stop {
    let Connection { session, parser, input, consumed, output, allowance, .. } = connection;
    let (placement, first_piece) = (&worker.engine.server.placement, round.pieces.len());
    let mut planner = Planner {
        worker,
        placement,
        round,
        session,
        output,
        first_piece,
        last_shard: None,
        last_command: None,
        commands: 0,
        cost: 0,
    };
    // Requests are copied into the round in bulk. These have yet to be.
    let mut pending = *consumed..*consumed;
    let stop = loop {
        let limits = planner.limits();
        let requests = &mut planner.round.requests;
        let (rest, first_span) = (&input[pending.end..], requests.spans.len());
        let inline;
        let (bytes, len) = match parser.parse(rest, limits, &mut requests.spans) {
            Ok(Parsed::Request { end }) => (&rest[..end], end),
            Ok(Parsed::Inline { end, words }) => {
                requests.bytes.extend_from_slice(&input[pending.clone()]);
                pending.start = pending.end;
                inline = join_words(&words, &mut requests.spans);
                (&inline[..], end)
            }
            Ok(Parsed::Incomplete) => break Stop::NeedsInput,
            Err(error) => {
                planner.session.closing = true;
                planner.refuse(error.into());
                break Stop::Complete;
            }
        };
        let (base, spans) =
            (requests.bytes.len() + pending.len(), first_span..requests.spans.len());
        let flow = planner.take(&Request { bytes, base, spans });
        if let Break(stop @ (Stop::Cut | Stop::NeedsLoan | Stop::Starved(_) | Stop::Abort)) = flow {
            planner.round.requests.spans.truncate(first_span);
            break stop;
        }
        pending.end += len;
        if planner.last_shard.is_none() {
            planner.round.requests.spans.truncate(first_span);
            pending.start = pending.end;
        } else if rest[0] != b'*' {
            planner.round.requests.bytes.extend_from_slice(bytes);
            pending.start = pending.end;
        }
        let is_full = planner.cost >= *allowance
            || planner.commands >= MAX_DIRECT
            || pending.end - *consumed >= MAX_BATCH_BYTES;
        if flow.is_break() || is_full {
            break Stop::Complete;
        }
    };
    connection.is_busy = planner.seal();

    let (bytes, input) = (&mut round.requests.bytes, &mut connection.input);
    if bytes.is_empty() && pending == (0..input.len()) && input.len() >= LARGE_INPUT {
        *bytes = std::mem::take(input);
    } else {
        bytes.extend_from_slice(&input[pending.clone()]);
        connection.consumed = pending.end;
    }
    connection.needs_input = stop == Stop::NeedsInput;
    connection.discard_consumed();
    stop
}

#[cold]
fn join_words(words: &[Vec<u8>], spans: &mut Vec<Span>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for word in words {
        spans.push(Span::new(bytes.len(), word.len()));
        bytes.extend_from_slice(word);
    }
    bytes
}

impl Planner<'_, '_> {
    #[inline(always)]
    fn limits(&self) -> Limits {
        let settings = &self.worker.settings;
        let authenticated = self.session.is_authenticated(settings);
        Limits { max_bulk: settings.proto_max_bulk_len as usize, authenticated }
    }

    fn is_empty(&self) -> bool {
        self.round.pieces.len() == self.first_piece
    }

    #[inline(always)]
    fn take(&mut self, request: &Request) -> Flow {
        let spans = &self.round.requests.spans[request.spans.clone()];
        if spans.is_empty() {
            return Continue(());
        }
        match self.worker.table.resolve(request.bytes, spans) {
            Ok(command) => self.take_command(command, request)?,
            Err(_) if is_http(spans[0].of(request.bytes)) => return Break(Stop::Abort),
            Err(error) => self.refuse(error),
        }
        let skips = self.session.replies == ReplyMode::SkipNext && !self.is_empty();
        if skips { Break(Stop::Complete) } else { Continue(()) }
    }

    #[inline(always)]
    fn take_command(&mut self, command: &'static Command, request: &Request) -> Flow {
        let flags = command.flags;
        if !self.session.is_authenticated(&self.worker.settings) && !flags.contains(Flags::NO_AUTH)
        {
            self.refuse(Error::NoAuth);
            return Continue(());
        }
        let args = request.spans.start + usize::from(command.name_len)..request.spans.end;
        let reserved = self.memory_for(command, request);
        if reserved > self.worker.credit && !self.reserve(reserved)? {
            self.refuse(Error::OutOfMemory);
            return Continue(());
        }
        match command.route {
            Route::Keys if command.has_one_key => self.add_keyed(command, request, args),
            _ => self.route(command, request, args)?,
        }
        self.worker.credit -= reserved;
        self.round.reserved += reserved;
        self.last_command = Some(command);
        self.commands += 1;
        self.cost += if flags.contains(Flags::LONG_REPLY) { LONG_REPLY_COST } else { 1 };
        let amplifies = reserved > 0 && flags.contains(Flags::AMPLIFIES);
        let is_last = amplifies || flags.contains(Flags::ENDS_BATCH) || self.session.closing;
        if is_last { Break(Stop::Complete) } else { Continue(()) }
    }

    /// A request's framing takes about as much room as its keys' headers and table slots will.
    #[inline(always)]
    fn memory_for(&self, command: &Command, request: &Request) -> usize {
        let is_limited = self.worker.limit.is_some() && command.flags.contains(Flags::DENYOOM);
        if is_limited { request.bytes.len() + 4 * request.spans.len() } else { 0 }
    }

    /// Tops up the core's credit to `need`. Returns false if the write must be refused.
    #[inline(never)]
    fn reserve(&mut self, need: usize) -> ControlFlow<Stop, bool> {
        match self.worker.reserve(need) {
            Admission::Granted(_) => Continue(true),
            // Jobs already in the batch may free memory, or give the shards something to evict.
            _ if self.last_shard.is_some() => Break(Stop::Cut),
            Admission::Wait => Break(Stop::Starved(need)),
            Admission::Refused => Continue(false),
        }
    }

    #[inline(never)]
    fn route(&mut self, command: &'static Command, request: &Request, args: Range<usize>) -> Flow {
        let shards = self.placement.shards;
        let spans = &self.round.requests.spans[args.clone()];
        let view = Args::new(request.bytes, spans, &self.placement.hasher, None);
        let mut needed: Vec<usize> = match command.route {
            Route::Session => return self.run_directly(command, request, args),
            Route::PerKey(join) if args.len().is_multiple_of(command.key_step()) => {
                self.add_per_key(command, join, request, args);
                return Continue(());
            }
            Route::EveryShard(_) if self.round.is_loan => (0..shards).collect(),
            Route::EveryShard(join) => {
                self.add_join(join, shards);
                let job = self.job(command, request, args, None);
                (0..shards).for_each(|shard| self.add_job(shard, job));
                return Continue(());
            }
            Route::Chosen(choose) => match choose(&view) {
                Reach::All => (0..shards).collect(),
                Reach::Shard(shard) if shard < shards => vec![shard],
                Reach::Shard(_) | Reach::Anywhere => Vec::new(),
            },
            // Without the right number of arguments, it only has an error to give.
            Route::PerKey(_) => Vec::new(),
            Route::Keys if shards == 1 => Vec::new(),
            Route::Keys => {
                let keys = command.key_indexes(&view).into_iter().flatten();
                keys.map(|index| self.placement.shard_of(view.key(index))).collect()
            }
        };
        needed.dedup();
        if needed.len() > 1 && !self.round.is_loan {
            return Break(if self.is_empty() { Stop::NeedsLoan } else { Stop::Cut });
        }
        let shard = needed.pop().or(self.last_shard).unwrap_or(self.worker.index);
        self.round.shards.extend(needed);
        self.add_job(shard, self.job(command, request, args, None));
        Continue(())
    }

    fn add_per_key(
        &mut self,
        command: &'static Command,
        join: Join,
        request: &Request,
        args: Range<usize>,
    ) {
        let step = command.key_step();
        self.add_join(join, args.len() / step);
        for key in args.step_by(step) {
            self.add_keyed(command, request, key..key + step);
        }
    }

    fn add_join(&mut self, join: Join, pieces: usize) {
        if join == Join::Elements {
            self.round.add_reply(self.session.protocol, |reply| reply.array(pieces));
        } else if pieces > 1 {
            self.round.pieces.push(Piece::Join { join, pieces: pieces as u32 });
        }
    }

    #[inline(always)]
    fn add_keyed(&mut self, command: &'static Command, request: &Request, args: Range<usize>) {
        let key =
            self.placement.hasher.key(self.round.requests.spans[args.start].of(request.bytes));
        self.add_job(self.placement.shard_of(key), self.job(command, request, args, Some(key)));
    }

    #[inline(always)]
    fn job(
        &self,
        command: &'static Command,
        request: &Request,
        args: Range<usize>,
        key: Option<Key>,
    ) -> Job {
        Job {
            command,
            hash: key.map_or(0, |key| key.hash),
            base: request.base as u32,
            first_span: args.start as u32,
            spans: args.len() as u32,
            batch: self.round.batches.len() as u16,
            is_keyed: key.is_some(),
        }
    }

    #[inline(always)]
    fn add_job(&mut self, shard: usize, job: Job) {
        self.round.add_job(shard, job);
        self.last_shard = Some(shard);
    }

    /// A command on the connection itself takes effect for the very next one, so it runs now.
    fn run_directly(
        &mut self,
        command: &'static Command,
        request: &Request,
        args: Range<usize>,
    ) -> Flow {
        if !self.is_empty() {
            return Break(Stop::Cut);
        }
        self.note_command(command);
        let (start, before) = (self.output.mark(), self.session.replies);
        if before == ReplyMode::SkipNext {
            self.session.replies = ReplyMode::On;
        }
        let spans = &self.round.requests.spans[args];
        let args = Args::new(request.bytes, spans, &self.placement.hasher, None);
        self.worker.run_directly(command, &args, self.session, self.output);
        let is_muted = match before {
            ReplyMode::On => false,
            ReplyMode::Off => self.session.replies == ReplyMode::Off,
            ReplyMode::SkipNext => command.name != "client|reply",
        };
        if is_muted {
            self.output.truncate(start);
        }
        Continue(())
    }

    #[cold]
    fn refuse(&mut self, error: Error) {
        self.worker.counters().add(Counter::Errors, 1);
        self.round.add_reply(self.session.protocol, |reply| reply.error(error));
        self.cost += 1;
    }

    fn note_command(&self, command: &Command) {
        self.session.client.last_command.store(usize::from(command.id) + 1, Relaxed);
    }

    /// Closes the batch. Returns whether there is anything in it.
    #[inline]
    fn seal(self) -> bool {
        self.worker.commands += self.commands;
        self.last_command.inspect(|command| self.note_command(command));
        if self.is_empty() {
            return false;
        }
        let Session { ref client, db, protocol, touch, replies, .. } = *self.session;
        let pieces = self.first_piece..self.round.pieces.len();
        self.round.requests.callers.push(Caller { client: client.address, db, protocol, touch });
        self.round.batches.push(Batch {
            slot: client.address.slot,
            sole_part: self.round.sole_part(pieces.clone()),
            pieces,
            is_muted: replies != ReplyMode::On,
            cost: self.cost,
        });
        if replies == ReplyMode::SkipNext {
            self.session.replies = ReplyMode::On;
        }
        true
    }
}

/// A web page can make a browser send HTTP here, with commands in the body.
#[cold]
fn is_http(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(b"POST") || name.eq_ignore_ascii_case(b"Host:")
}
