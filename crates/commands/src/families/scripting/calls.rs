//! The server as a running script sees it.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use potsherd_keyspace::{Db, Shard};
use potsherd_script::{Host, Request};

use super::Program;
use super::long_runs::{Call, LongRun};
use super::slots::SlotRule;
use crate::families::server::reply_time;
use crate::prelude::*;
use crate::{Counter, Table};

/// How long a script runs before its core attends to other connections.
const SLICE: Duration = Duration::from_millis(1);

const READ_ONLY: Error = Error::Plain("Write commands are not allowed from read-only scripts.");

/// What the engine does for the scripts that it runs.
pub trait Overseer {
    /// Lets the core do its other work. The shards in hand stay there.
    fn pause(&self);
    /// Whether there is room under `maxmemory`, or will be once keys have been evicted.
    fn has_memory(&self, shards: &mut [Box<Shard>], maxmemory: u64, may_evict: bool) -> bool;
}

/// Nothing is evicted within a transaction.
#[inline]
pub(super) fn has_memory(cx: &mut Context) -> bool {
    let overseer = cx.overseer.filter(|_| cx.settings.maxmemory > 0);
    overseer.is_none_or(|it| it.has_memory(cx.shards, cx.settings.maxmemory, cx.may_block))
}

pub(super) struct Calls<'a, 'c> {
    cx: &'a mut Context<'c>,
    program: Program<'a>,
    /// SELECT in a script does not outlast it.
    callers_db: Db,
    may_write: bool,
    lacks_memory: bool,
    has_written: bool,
    commands: usize,
    /// The latest error that a call gave, which has been counted.
    last_error: Option<Box<[u8]>>,
    /// Unset until the first checkpoint, so that a short script reads no clock.
    slice_start: Option<Duration>,
    /// What TIME says. It stands still, but for a pause, so that a script that waits for it ends.
    time: Option<Duration>,
    long_run: Option<Arc<LongRun>>,
    pub(super) slots: Option<SlotRule<'c>>,
}

impl<'a, 'c> Calls<'a, 'c> {
    pub(super) fn new(
        cx: &'a mut Context<'c>,
        program: Program<'a>,
        may_write: bool,
        lacks_memory: bool,
    ) -> Self {
        cx.is_in_script = true;
        Self {
            callers_db: cx.db,
            cx,
            program,
            may_write,
            lacks_memory,
            has_written: false,
            commands: 0,
            last_error: None,
            slice_start: None,
            time: None,
            long_run: None,
            slots: None,
        }
    }

    #[inline]
    fn try_call(&mut self, request: &Request, reply: &mut Reply) -> Result {
        let command = match Table::get().resolve(&request.bytes, &request.spans) {
            Ok(command) => command,
            Err(Error::Arity(_)) => {
                return Err(Error::Plain("Wrong number of args calling Redis command from script"));
            }
            Err(_) => return Err(Error::Plain("Unknown Redis command called from script")),
        };
        if command.flags.contains(Flags::NOSCRIPT)
            && !self.cx.server.switches.lets_scripts_call(command)
        {
            return Err(Error::Plain("This Redis command is not allowed from script"));
        }
        let (spans, placement) =
            (&request.spans[command.name_len.into()..], &self.cx.server.placement);
        let first = spans.first().filter(|_| command.has_one_key);
        let first_hash = first.map(|span| placement.hasher.hash(span.of(&request.bytes)));
        let args = Args::new(&request.bytes, spans, &placement.hasher, first_hash);
        self.cx
            .authorize_in_script(command, &args)
            .inspect_err(|_| self.cx.counters.of(command).count_rejection())?;
        self.slots.iter_mut().try_for_each(|slots| slots.admit(command, &args))?;
        if self.cx.shards.len() < placement.shards && !self.has_shards_for(command, &args) {
            return Err(Error::Plain("Script attempted to access a key that it did not declare"));
        }
        if command.flags.contains(Flags::WRITE) {
            self.admit_write(command)
                .inspect_err(|_| self.cx.counters.of(command).count_rejection())?;
        } else if command.flags.contains(Flags::MAY_REPLICATE) && !self.may_write {
            self.cx.counters.of(command).count_rejection();
            return Err(READ_ONLY);
        } else if self.cx.server.replication.admit(command.flags, self.cx.settings).is_err() {
            return Err(Error::Plain("Can not execute the command on a stale replica"));
        }
        self.commands += 1;
        if self.cx.server.is_monitored() {
            self.cx.server.show_monitors((self.cx.db, &"lua"), command, &args, self.cx.outbox);
        }
        let stats = self.cx.counters.of(command);
        match command.name {
            "select" => {
                stats.count_call();
                self.cx.db =
                    self.cx.parse_selected_db(args.at(0)).inspect_err(|_| stats.count_failure())?;
                reply.ok();
            }
            "time" => {
                stats.count_call();
                reply_time(*self.time.get_or_insert_with(|| self.cx.server.host.now()), reply);
            }
            _ => self.cx.call(command, &args, reply),
        }
        Ok(())
    }

    /// Counts the error that the script has ended with, unless it only passes on a call's.
    #[cold]
    pub(super) fn count_failure(&self, error: &[u8]) {
        self.cx.counters.of(self.cx.command).count_failure();
        if !self.last_error.as_ref().is_some_and(|counted| error.starts_with(counted)) {
            self.cx.counters.count_error(&error.escape_ascii());
        }
    }

    fn describe_call(&self) -> Option<Call> {
        let Program::Function(function, args) = self.program else { return None };
        let words = [args.spelling_of(self.cx.command.name)].into_iter().chain(args.iter());
        Some(Call { name: function.name.clone(), words: words.map(Vec::from).collect() })
    }

    /// The proof has already said so. This keeps a fault in it from ending the process.
    fn has_shards_for(&self, command: &Command, args: &Args) -> bool {
        let is_in_hand = |index| self.cx.shards.iter().any(|shard| shard.index() == index);
        match command.route {
            Route::Keys if command.has_one_key => {
                is_in_hand(self.cx.server.placement.shard_of(args.key(0)))
            }
            _ => command.shards_needed(args, self.cx.server).into_iter().all(is_in_hand),
        }
    }

    /// Once a script has written, refusing it would leave its work half done.
    fn admit_write(&mut self, command: &Command) -> Result {
        if self.has_written {
            return Ok(());
        }
        if !self.may_write {
            return Err(READ_ONLY);
        }
        if self.cx.server.persistence.refuses_writes(self.cx.settings) {
            return Err(Error::CannotSave);
        }
        self.cx.server.replication.admit(command.flags, self.cx.settings)?;
        if self.lacks_memory && command.flags.contains(Flags::DENYOOM) {
            return Err(Error::OutOfMemory);
        }
        if self.long_run.as_ref().is_some_and(|run| !run.start_writing()) {
            return Err(potsherd_script::Error::Killed.into());
        }
        self.has_written = true;
        Ok(())
    }
}

impl Host for Calls<'_, '_> {
    fn call(&mut self, request: &Request, reply: &mut Reply) {
        let start = reply.mark();
        if let Err(error) = self.try_call(request, reply) {
            self.cx.counters.count_error(&error);
            reply.error(error);
        }
        if let Some(error) = reply.error_since(start) {
            self.last_error = Some(error.into());
        }
    }

    fn permits(&mut self, request: &Request) -> std::result::Result<bool, String> {
        let refusal = match Table::get().resolve(&request.bytes, &request.spans) {
            Ok(command) => {
                let spans = &request.spans[command.name_len.into()..];
                let args = Args::new(&request.bytes, spans, &self.cx.server.placement.hasher, None);
                return Ok(self.cx.user.iter().all(|user| user.denial(command, &args).is_none()));
            }
            Err(Error::Arity(_)) => "Wrong number of args for redis.acl_check_cmd()",
            Err(_) => "Invalid command passed to redis.acl_check_cmd()",
        };
        Err(Error::Plain(refusal).to_string())
    }

    fn replicate(&mut self, is_wanted: bool) {
        self.cx.effects.is_muted = !is_wanted;
    }

    fn checkpoint(&mut self) -> ControlFlow<()> {
        let server = self.cx.server;
        let now = server.host.now();
        let start = *self.slice_start.get_or_insert(now);
        if let Some(overseer) = self.cx.overseer.filter(|_| now.abs_diff(start) >= SLICE) {
            if self.long_run.is_none() {
                let (call, shards) = (self.describe_call(), &*self.cx.shards);
                self.long_run = Some(server.long_runs.begin(start, call, shards, self.has_written));
            }
            overseer.pause();
            (self.slice_start, self.time) = (Some(server.host.now()), None);
        }
        match &self.long_run {
            Some(run) if run.is_killed() => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        }
    }
}

impl Drop for Calls<'_, '_> {
    fn drop(&mut self) {
        (self.cx.db, self.cx.effects.is_muted) = (self.callers_db, false);
        self.cx.is_in_script = false;
        self.cx.counters.add(Counter::Commands, self.commands);
        self.long_run.iter().for_each(|run| self.cx.server.long_runs.end(run));
    }
}
