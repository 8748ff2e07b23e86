//! Turns a connection's input into a batch of jobs, each on the shard that it needs.

mod cluster;
mod ending;
mod oversized;
mod rights;
mod route;
mod screen;
mod script;
mod transaction;

use std::ops::{ControlFlow, Range};
use std::sync::atomic::Ordering::Relaxed;

use potsherd_commands::{
    Args, Command, Error, Flags, OwnedArgs, Placement, ReplyMode, Route, Session,
};
use potsherd_resp::{Limits, Output, Parsed, Parser, Reply};

use crate::budget::Admission;
use crate::connection::Connection;
use crate::core::Worker;
use crate::input::LARGE_INPUT;
use crate::round::{Batch, Caller, Requests, Round};

/// What a command with a long reply costs of a batch's allowance, where others cost one.
const LONG_REPLY_COST: usize = 16;
/// The most commands that run for one connection in one pass without needing a shard, and about the
/// most letters that they send.
const MAX_DIRECT: usize = 1024;
const MAX_BATCH_BYTES: usize = 256 << 10;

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
    /// The next request must wait for this much memory, or with zero for something else.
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

impl<'a> Request<'a> {
    #[inline(always)]
    fn args(&self, round: &'a Round, range: Range<usize>, placement: &'a Placement) -> Args<'a> {
        Args::new(self.bytes, &round.requests.spans[range], &placement.hasher, None)
    }

    #[inline(always)]
    fn memory(&self, command: &Command) -> usize {
        command.memory_for(self.bytes.len(), self.spans.len())
    }
}

struct Planner<'a, 'e> {
    worker: &'a mut Worker<'e>,
    placement: &'e Placement,
    round: &'a mut Round,
    session: &'a mut Session,
    output: &'a mut Output,
    input: &'a [u8],
    /// Requests are copied into the round in bulk. These have been planned, and have yet to be.
    uncopied: Range<usize>,
    first_piece: usize,
    /// The shard of the latest job. A command that needs none goes there too.
    last_shard: Option<usize>,
    last_command: Option<&'static Command>,
    is_screened: bool,
    cluster: Option<&'e potsherd_commands::Cluster>,
    /// In cluster mode, the slot of the keys of the command in hand.
    slot: Option<potsherd_store::HashSlot>,
    /// Whether the batch is the one that CLIENT CACHING spoke of.
    uses_exception: bool,
    /// Whether a command in the batch finds keys by pattern, and so checks its user's rights itself.
    has_patterns: bool,
    growth: ending::Growth,
    commands: usize,
    cost: usize,
}

/// Adds the connection's next batch to the round.
pub(crate) fn plan(worker: &mut Worker, round: &mut Round, connection: &mut Connection) -> Stop {
    let Connection { session, input, output, allowance, is_busy, .. } = connection;
    let (first_span, mut fresh_parser) = (round.requests.spans.len(), Parser::default());
    let (bytes, start, parser) = input.unplanned(&mut fresh_parser);
    let (placement, first_piece) = (&worker.engine.server.placement, round.pieces.len());
    let mut planner = Planner {
        cluster: worker.engine.server.cluster.as_ref(),
        slot: None,
        worker,
        placement,
        round,
        session,
        output,
        input: bytes,
        uncopied: start..start,
        first_piece,
        last_shard: None,
        last_command: None,
        is_screened: false,
        uses_exception: false,
        has_patterns: false,
        growth: ending::Growth::default(),
        commands: 0,
        cost: 0,
    };
    planner.is_screened = planner.needs_screening();
    let stop = loop {
        let flow = planner.take_next(parser);
        let is_full = planner.cost >= *allowance
            || planner.commands.max(planner.worker.outbox.len()) >= MAX_DIRECT
            || planner.uncopied.end - start >= MAX_BATCH_BYTES;
        if let Some(stop) = flow.break_value().or(is_full.then_some(Stop::Complete)) {
            break stop;
        }
    };
    let uncopied = planner.uncopied.clone();
    *is_busy = planner.seal();
    input.hand_over(uncopied, &mut round.requests, first_span, stop == Stop::NeedsInput);
    input.look_ahead(|| worker.input_bounds(session));
    stop
}

impl Planner<'_, '_> {
    #[inline(always)]
    fn limits(&self) -> Limits {
        let settings = &self.worker.settings;
        let authenticated = !self.is_screened || self.session.is_authenticated();
        Limits { max_bulk: settings.proto_max_bulk_len as usize, authenticated }
    }

    fn is_empty(&self) -> bool {
        self.round.pieces.len() == self.first_piece
    }

    #[inline(always)]
    fn take_next(&mut self, parser: &mut Parser) -> Flow {
        let (limits, rest) = (self.limits(), &self.input[self.uncopied.end..]);
        let first_span = self.round.requests.spans.len();
        let inline: OwnedArgs;
        let (request, len) = match parser.parse(rest, limits, &mut self.round.requests.spans) {
            Ok(Parsed::Request { end }) => {
                let base = self.round.requests.bytes.len() + self.uncopied.len();
                let spans = first_span..self.round.requests.spans.len();
                (Request { bytes: &rest[..end], base, spans }, end)
            }
            Ok(Parsed::Inline { end, words }) => {
                inline = words.iter().collect();
                (self.import(&inline), end)
            }
            Ok(Parsed::Incomplete) if self.worker.limit.is_some() && rest.len() >= LARGE_INPUT => {
                return self.turn_away_if_oversized(parser, rest);
            }
            Ok(Parsed::Incomplete) => return Break(Stop::NeedsInput),
            Err(error) => {
                self.session.closing = true;
                self.refuse(error.into());
                return Break(Stop::Complete);
            }
        };
        let flow = self.take(&request);
        if matches!(flow, Continue(()) | Break(Stop::Complete)) {
            self.uncopied.end += len;
        }
        if self.last_shard.is_none() {
            // No job refers to the input so far.
            self.round.requests.spans.truncate(first_span);
            self.uncopied.start = self.uncopied.end;
        }
        flow
    }

    /// Copies arguments that are not in the input into the round.
    fn import<'r>(&mut self, args: &'r OwnedArgs) -> Request<'r> {
        let Requests { bytes, spans, .. } = &mut self.round.requests;
        bytes.extend_from_slice(&self.input[self.uncopied.clone()]);
        self.uncopied.start = self.uncopied.end;
        let (base, first_span) = (bytes.len(), spans.len());
        bytes.extend_from_slice(&args.bytes);
        spans.extend_from_slice(&args.spans);
        Request { bytes: &args.bytes, base, spans: first_span..spans.len() }
    }

    #[inline(always)]
    fn take(&mut self, request: &Request) -> Flow {
        let spans = &self.round.requests.spans[request.spans.clone()];
        let Some(name) = spans.first().map(|span| span.of(request.bytes)) else {
            return Continue(());
        };
        match self.worker.table.resolve(request.bytes, spans) {
            Ok(command) => self.take_command(command, request)?,
            Err(_) if is_http(name) => return Break(Stop::Abort),
            Err(error) if name.eq_ignore_ascii_case(b"exec") => self.refuse_exec(error),
            Err(error @ Error::Arity(name))
                if let Some(command) = self.worker.table.find(name.as_bytes()) =>
            {
                self.reject(command, error)
            }
            Err(error) => self.refuse(error),
        }
        let skips = self.session.replies == ReplyMode::SkipNext && !self.is_empty();
        if skips { Break(Stop::Complete) } else { Continue(()) }
    }

    #[inline(always)]
    fn take_command(&mut self, command: &'static Command, request: &Request) -> Flow {
        let args = request.spans.start + usize::from(command.name_len)..request.spans.end;
        if self.is_screened {
            self.take_screened(command, request, args)
        } else if self.has_right(command, request, args.clone()) {
            self.accept(command, request, args)
        } else {
            Continue(())
        }
    }

    #[inline(always)]
    fn accept(&mut self, command: &'static Command, request: &Request, args: Range<usize>) -> Flow {
        if let Some(cluster) = self.cluster
            && !self.is_served(cluster, command, request, args.clone())?
        {
            return Continue(());
        }
        let flags = command.flags;
        let memory = if self.worker.limit.is_some() { request.memory(command) } else { 0 };
        if !self.has_room(memory)? {
            self.reject(command, Error::OutOfMemory);
            return Continue(());
        }
        if self.session.transaction.is_some() && !flags.contains(Flags::NEVER_QUEUED) {
            self.enqueue(command, request, args);
            return Continue(());
        }
        let is_special = flags.intersects(Flags::ENDS_BATCH | Flags::AMPLIFIES | Flags::FEEDS);
        let is_last = is_special && self.must_be_last(command, request, args.clone())?;
        let flow = match command.route {
            Route::Keys if command.has_one_key => {
                self.add_keyed(command, request, args);
                Continue(())
            }
            _ => self.route(command, request, args),
        };
        if !matches!(flow, Continue(()) | Break(Stop::Complete)) {
            return flow;
        }
        self.spend(memory);
        self.count(command);
        if is_last { Break(Stop::Complete) } else { flow }
    }

    #[inline(always)]
    fn count(&mut self, command: &'static Command) {
        self.last_command = Some(command);
        self.commands += 1;
        self.worker.counters().of(command).count_call();
        self.cost += if command.flags.contains(Flags::LONG_REPLY) { LONG_REPLY_COST } else { 1 };
    }

    #[inline(always)]
    fn has_room(&mut self, memory: usize) -> ControlFlow<Stop, bool> {
        if memory <= self.worker.credit { Continue(true) } else { self.reserve(memory) }
    }

    #[inline(always)]
    fn spend(&mut self, memory: usize) {
        self.worker.credit -= memory;
        self.round.reserved += memory;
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
        let args = request.args(self.round, args, self.placement);
        let mut reply = Reply::new(self.output, self.session.protocol);
        self.worker.run_directly(command, &args, self.session, &mut reply);
        if !command.flags.contains(Flags::MAY_REPLICATE) {
            self.session.publish();
            self.session.catch_up(&self.worker.engine.server);
            self.is_screened = self.needs_screening();
        }
        let is_muted = match before {
            _ if command.flags.contains(Flags::PUSHES) => false,
            ReplyMode::On => false,
            ReplyMode::Off => self.session.replies == ReplyMode::Off,
            ReplyMode::SkipNext => command.name != "client|reply",
        };
        if is_muted {
            self.output.truncate(start);
        }
        if self.session.closing { Break(Stop::Complete) } else { Continue(()) }
    }

    #[cold]
    fn reject(&mut self, command: &Command, error: Error) {
        self.worker.counters().of(command).count_rejection();
        self.refuse(error);
    }

    #[cold]
    fn refuse(&mut self, error: Error) {
        self.worker.counters().count_error(&error);
        self.round.add_reply(self.session.protocol, |reply| reply.error(error));
        self.session.transaction.iter_mut().for_each(|transaction| transaction.is_doomed = true);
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
        self.worker.post_mail();
        let tracks_reads = self.session.tracks_reads();
        if self.uses_exception {
            self.session.end_caching_exception();
        }
        if self.is_empty() {
            return false;
        }
        let Session { ref client, db, protocol, touch, replies, .. } = *self.session;
        let pieces = self.first_piece..self.round.pieces.len();
        let needs_user = self.round.requests.has_scripts || self.has_patterns;
        let user = needs_user.then(|| self.session.restricted_user()).flatten();
        self.round.requests.callers.push(Caller {
            user,
            client: client.address,
            db,
            protocol,
            touch,
            tracks_reads,
        });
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
