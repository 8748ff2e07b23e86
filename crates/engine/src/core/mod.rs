//! One core's engine, as its driver sees it.

mod chores;
mod draining;
mod errands;
mod jobs;
mod mail;
mod memory;
mod prefetch;
mod replication;
mod rounds;
mod scripts;
mod worker;

use std::collections::{BTreeSet, VecDeque};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use potsherd_commands::{Client, Counter, Peer, Session};
use potsherd_resp::Output;
use slab::Slab;

pub use chores::Chore;
pub(crate) use errands::Errand;
pub(crate) use scripts::Task;
pub(crate) use worker::Worker;

use crate::Engine;
use crate::connection::{Connection, Intent, Phase};
use crate::round::{FULL_PIECES, Round};
use crate::router::Notice;

/// How many batches a connection can get in one turn, before its replies are sent.
const PASSES: usize = 32;
/// A turn starts no more passes once it has planned this many commands.
const TURN_COMMANDS: usize = 8192;
/// A turn plans no more once it has made this much output, so that it is sent before more is made.
const TURN_OUTPUT: usize = 2 << 20;
const LONE_STREAK: usize = 8;
/// Before AUTH, a connection may hold no more input than this.
const UNAUTHENTICATED_BACKLOG: usize = 1 << 20;
/// How soon a write that is waiting for memory tries again.
const STARVED_RETRY: Duration = Duration::from_micros(100);
const PAUSED_RETRY: Duration = Duration::from_millis(2);
/// Changes in the size of clients' buffers are published once they add up to this.
const BUFFER_REPORT_STEP: usize = 32 << 10;

const CONNECTION_BYTES: isize = (size_of::<Connection>() + size_of::<Client>()) as isize;

/// News about a connection, for the driver.
pub struct Update {
    pub slot: usize,
    /// To be sent in full. No more comes until the driver has called `sent`.
    pub output: Option<Output>,
    pub intent: Intent,
}

/// What a turn was asked to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traffic {
    None,
    /// One command, for the only connection that has spoken lately.
    Lone,
    Other,
}

pub struct Core<'e> {
    worker: Worker<'e>,
    connections: Slab<Connection>,
    /// The connections that may have commands to run.
    ready: VecDeque<usize>,
    /// Those whose next write is waiting for memory.
    starved: Vec<usize>,
    /// Those that the driver should look at.
    changed: VecDeque<usize>,
    /// The deadlines of blocked connections, with their slots.
    timeouts: BTreeSet<(u64, usize)>,
    in_flight: Slab<Round>,
    spare_rounds: Vec<Round>,
    chores: chores::Schedule,
    /// What has yet to be added to the shared counts.
    bytes_in: usize,
    bytes_out: usize,
    buffer_growth: isize,
    /// The output that this turn has copied, and the traffic since the last survey of memory.
    turn_output: usize,
    unsurveyed: usize,
    /// How many replies a round may have, going by the size of the last ones.
    round_size: usize,
    /// The connection that spoke last, how often it has in a row, and the last turn's commands.
    speaker: (usize, usize),
    turn_commands: usize,
}

impl<'e> Core<'e> {
    pub fn new(engine: &'e Engine, index: usize) -> Self {
        Self {
            worker: Worker::new(engine, index),
            connections: Slab::new(),
            ready: VecDeque::new(),
            starved: Vec::new(),
            changed: VecDeque::new(),
            timeouts: BTreeSet::new(),
            in_flight: Slab::new(),
            spare_rounds: Vec::new(),
            chores: chores::Schedule::default(),
            bytes_in: 0,
            bytes_out: 0,
            buffer_growth: 0,
            turn_output: 0,
            unsurveyed: 0,
            round_size: FULL_PIECES,
            speaker: (0, 0),
            turn_commands: 0,
        }
    }

    /// Adds a connection, and returns the slot by which it is known.
    pub fn open(&mut self, peer: Peer) -> usize {
        self.worker.refresh();
        let Worker { engine, index, now, .. } = self.worker;
        let client =
            engine.server.register(index, self.connections.vacant_key(), peer, now.millis());
        self.worker.counters().add(Counter::Connections, 1);
        engine.server.client_bytes.fetch_add(CONNECTION_BYTES, Relaxed);
        self.connections.insert(Connection::new(Session::new(client, &engine.server)))
    }

    #[inline]
    pub fn received(&mut self, slot: usize, bytes: &[u8]) {
        self.speaker = (slot, if self.speaker.0 == slot { self.speaker.1 + 1 } else { 1 });
        if self.admits(slot, bytes.len(), bytes.len()) {
            let Connection { input, session, .. } = &mut self.connections[slot];
            input.add(bytes, || self.worker.input_bounds(session));
        }
        self.attend(slot);
    }

    /// Counts `len` bytes of input that need `more` memory, and says whether to keep them.
    #[inline]
    fn admits(&mut self, slot: usize, len: usize, more: usize) -> bool {
        let connection = &mut self.connections[slot];
        self.bytes_in += len;
        let limit = match connection.session.is_authenticated() {
            false if connection.is_congested => UNAUTHENTICATED_BACKLOG,
            _ => self.worker.settings.client_query_buffer_limit as usize,
        };
        let held = connection.input.backlog() + connection.queued_bytes();
        if !connection.is_ending() && held + more > limit {
            self.worker.counters().add(Counter::QueryLimitDisconnections, 1);
            connection.abort();
        }
        !connection.is_ending()
    }

    /// Whether the connection has been sending long arguments, so that `room` is worth offering it.
    #[inline]
    pub fn expects_long_input(&self, slot: usize) -> bool {
        self.connections[slot].input.expects_long()
    }

    pub fn is_between_requests(&self, slot: usize) -> bool {
        self.connections[slot].input.backlog() == 0
    }

    /// Where the next bytes will be kept, if the driver may as well read them straight there.
    #[inline]
    pub fn room(&mut self, slot: usize) -> Option<&mut [u8]> {
        self.connections[slot].input.room()
    }

    /// In place of `received`, for bytes that are at the start of `room`.
    pub fn filled(&mut self, slot: usize, len: usize) {
        if self.admits(slot, len, 0) {
            let Connection { input, session, .. } = &mut self.connections[slot];
            input.filled(len, self.worker.input_bounds(session));
        }
        self.attend(slot);
    }

    /// The client has closed its side.
    pub fn input_ended(&mut self, slot: usize) {
        let connection = &mut self.connections[slot];
        if connection.phase == Phase::Open {
            connection.phase = Phase::Draining;
        }
        self.attend(slot);
    }

    /// Gives up on a connection. It closes as soon as it has nothing in flight.
    pub fn broken(&mut self, slot: usize) {
        self.connections[slot].abort();
        self.attend(slot);
    }

    /// The socket would not take all of the output at once.
    pub fn congested(&mut self, slot: usize) {
        self.connections[slot].is_congested = true;
        self.attend(slot);
    }

    #[inline]
    pub fn sent(&mut self, slot: usize) {
        let connection = &mut self.connections[slot];
        self.bytes_out += std::mem::take(&mut connection.sending);
        connection.is_congested = false;
        if connection.session.is_replica {
            self.supply_replica(slot);
        }
        self.attend(slot);
    }

    /// Forgets a connection whose intent is to close. Its slot may then be used again.
    pub fn release(&mut self, slot: usize) {
        self.end_wait(slot);
        let mut connection = self.connections.remove(slot);
        connection.abort();
        connection.session.leave(&self.worker.engine.server);
        connection.sending = 0;
        self.buffer_growth += connection.recount() - CONNECTION_BYTES;
        self.worker.engine.server.unregister(connection.session.client.address.id);
    }

    /// Runs what has been received, and whatever other cores have sent.
    pub fn turn(&mut self) {
        self.turn_output = 0;
        self.worker.refresh();
        self.check_schedule();
        self.resume_scripts();
        self.take_notices();
        self.time_out_waiters();
        self.run_ready();
        self.turn_commands = self.worker.commands;
        let traffic = self.bytes_in + self.bytes_out.max(self.buffer_growth.max(0) as usize);
        self.publish_counts(BUFFER_REPORT_STEP);
        self.mind_memory(traffic);
    }

    fn run_ready(&mut self) {
        for slot in std::mem::take(&mut self.starved).into_iter().rev() {
            self.ready.push_front(slot);
        }
        for _ in 0..PASSES {
            self.plan_ready();
            self.serve_own_shard();
            let is_long = self.turn_output > TURN_OUTPUT || self.worker.commands > TURN_COMMANDS;
            if self.ready.is_empty() || is_long {
                break;
            }
        }
    }

    #[inline]
    pub fn next_update(&mut self) -> Option<Update> {
        let is_crowded = self.worker.has_many_buffers();
        loop {
            let slot = self.changed.pop_front()?;
            let Some(connection) = self.connections.get_mut(slot) else { continue };
            connection.is_changed = false;
            let can_send = connection.sending == 0 && !connection.output.is_empty();
            let output = can_send.then(|| std::mem::take(&mut connection.output));
            connection.sending += output.as_ref().map_or(0, Output::len);
            self.buffer_growth += connection.recount();
            return Some(Update { slot, output, intent: connection.intent(is_crowded) });
        }
    }

    /// How long the driver may sleep, if it may. It must call `woke` afterwards.
    pub fn try_to_sleep(&mut self) -> Option<Duration> {
        let is_idle = self.ready.is_empty()
            && self.changed.is_empty()
            && self.worker.coroutines.is_idle()
            && self.worker.engine.router.try_to_sleep(self.worker.index);
        if is_idle && Chore::ALL.iter().any(|chore| self.is_due(*chore)) {
            self.woke();
            return None;
        }
        let next_event = self.until_next_tick().min(self.until_next_timeout());
        let retry = if self.worker.pause.is_some() { PAUSED_RETRY } else { STARVED_RETRY };
        is_idle.then_some(if self.starved.is_empty() { next_event } else { retry })
    }

    /// Whether the last turn gave its connections no replies.
    pub fn was_quiet(&self) -> bool {
        self.turn_output == 0
    }

    #[inline]
    pub fn traffic(&self) -> Traffic {
        match self.turn_commands {
            0 => Traffic::None,
            1 if self.speaker.1 >= LONE_STREAK => Traffic::Lone,
            _ => Traffic::Other,
        }
    }

    pub fn woke(&mut self) {
        self.worker.engine.router.wake_up(self.worker.index);
    }

    /// Queues a connection for whatever its new state calls for.
    #[inline]
    fn attend(&mut self, slot: usize) {
        if self.connections[slot].waits_in_vain() {
            self.connections[slot].session.closing = true;
            self.end_wait(slot);
        }
        let connection = &mut self.connections[slot];
        connection.note_activity(self.worker.now.millis());
        if connection.can_run() && !std::mem::replace(&mut connection.is_ready, true) {
            self.ready.push_back(slot);
        }
        if !std::mem::replace(&mut connection.is_changed, true) {
            self.changed.push_back(slot);
        }
    }

    fn take_notices(&mut self) {
        for notice in self.worker.engine.router.notices(self.worker.index) {
            match notice {
                Notice::Done(part) => self.part_returned(part),
                Notice::Loan { round, shard, stamp } => self.shard_arrived(round, shard, stamp),
                Notice::Errand(shards, errand) => self.start_errand(shards, errand),
                Notice::Delegated(task, now) => self.run_task(*task, now),
                Notice::Concluded(task) => self.end_loan(*task),
                Notice::Passage(round, commands) => self.publish_passage(*round, &commands),
                Notice::Returned => self.chores.is_lent = false,
                Notice::Mail(mail) => mail.into_iter().for_each(|mail| self.deliver_mail(mail)),
            }
        }
    }

    fn publish_counts(&mut self, buffer_step: usize) {
        let counters = self.worker.counters();
        for (counter, count) in [
            (Counter::Commands, &mut self.worker.commands),
            (Counter::BytesIn, &mut self.bytes_in),
            (Counter::BytesOut, &mut self.bytes_out),
        ] {
            if *count > 0 {
                counters.add(counter, std::mem::take(count));
            }
        }
        if self.buffer_growth.unsigned_abs() >= buffer_step {
            let growth = std::mem::take(&mut self.buffer_growth);
            self.worker.engine.server.client_bytes.fetch_add(growth, Relaxed);
        }
    }
}
