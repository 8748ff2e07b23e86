//! One connection's buffers, and when to read from it, run for it and close it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use potsherd_commands::{Letter, Session, Waiter};
use potsherd_resp::Output;
use potsherd_settings::OutputLimit;

use crate::input::Input;

/// No command runs for a connection while this much of its output is unsent.
const OUTPUT_LIMIT: usize = 256 << 10;
/// Reading pauses while this much input waits for the server, and resumes below a quarter of it.
const BACKLOG_LIMIT: usize = 512 << 10;
/// The same, while all connections together hold a lot.
const CROWDED_BACKLOG_LIMIT: usize = 16 << 10;
/// Batches are sized to give about this much output.
const BATCH_OUTPUT: usize = 128 << 10;
const FIRST_ALLOWANCE: usize = 64;
const MAX_ALLOWANCE: usize = 1024;

/// What the driver should do with a connection's socket.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Read,
    Pause,
    /// Close it now, and then release it.
    Close,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Open,
    /// The client has finished sending. Its requests still get their replies.
    Draining,
    /// Nothing more is run or sent.
    Broken,
}

pub(crate) struct Connection {
    pub(crate) session: Session,
    pub(crate) input: Input,
    pub(crate) output: Output,
    /// The length of the output that the driver is sending.
    pub(crate) sending: usize,
    /// Whether that send has found the socket full.
    pub(crate) is_congested: bool,
    pub(crate) phase: Phase,
    /// Whether it has a batch in flight.
    pub(crate) is_busy: bool,
    /// Whether it is on the core's list of connections to plan, or to tell the driver about.
    pub(crate) is_ready: bool,
    pub(crate) is_changed: bool,
    /// How many commands its next batch may hold.
    pub(crate) allowance: usize,
    /// Mail that must follow the replies to the batch in flight.
    pub(crate) held: Vec<Letter>,
    /// Since when its output has been over the soft limit.
    overfull_since: Option<u64>,
    waiter: Option<Arc<Waiter>>,
    is_paused: bool,
    counted_bytes: usize,
}

impl Connection {
    pub(crate) fn new(session: Session) -> Self {
        Self {
            session,
            input: Input::default(),
            output: Output::default(),
            sending: 0,
            is_congested: false,
            phase: Phase::Open,
            is_busy: false,
            is_ready: false,
            is_changed: false,
            allowance: FIRST_ALLOWANCE,
            held: Vec::new(),
            overfull_since: None,
            waiter: None,
            is_paused: false,
            counted_bytes: 0,
        }
    }

    #[inline]
    pub(crate) fn unsent(&self) -> usize {
        self.output.len() + self.sending
    }

    #[inline]
    pub(crate) fn is_ending(&self) -> bool {
        self.session.closing || self.is_broken()
    }

    #[inline]
    pub(crate) fn is_broken(&self) -> bool {
        self.phase == Phase::Broken
    }

    /// Bytes moving either way count, so that a slow transfer is not taken for idleness.
    #[inline]
    pub(crate) fn note_activity(&self, now: u64) {
        self.session.client.last_active.store(now, Relaxed);
    }

    #[inline]
    pub(crate) fn can_run(&self) -> bool {
        !self.is_busy
            && self.input.may_have_request()
            && self.waiter.is_none()
            && !self.is_ending()
            && self.unsent() < OUTPUT_LIMIT
    }

    pub(crate) fn waiter(&self) -> Option<&Waiter> {
        self.waiter.as_deref()
    }

    pub(crate) fn set_waiter(&mut self, waiter: Option<Arc<Waiter>>) -> Option<Arc<Waiter>> {
        self.session.client.set_waiter(waiter.clone());
        std::mem::replace(&mut self.waiter, waiter)
    }

    /// Whether it is blocked, with nobody left to give an element to.
    #[inline]
    pub(crate) fn waits_in_vain(&self) -> bool {
        self.waiter.is_some() && self.phase != Phase::Open
    }

    #[inline]
    pub(crate) fn exceeds(&mut self, limit: OutputLimit, now: u64) -> bool {
        limit.is_exceeded(self.unsent() as u64, &mut self.overfull_since, now)
    }

    /// What MULTI has queued.
    #[inline]
    pub(crate) fn queued_bytes(&self) -> usize {
        self.session.transaction.as_ref().map_or(0, |transaction| transaction.bytes())
    }

    pub(crate) fn abort(&mut self) {
        self.phase = Phase::Broken;
        (self.input, self.output) = Default::default();
    }

    /// Sizes the next batch by how much output the last one gave.
    #[inline]
    pub(crate) fn adapt_allowance(&mut self, cost: usize, output: usize) {
        if output > BATCH_OUTPUT {
            self.allowance = (cost * BATCH_OUTPUT / output).max(1);
        } else if cost >= self.allowance && output < BATCH_OUTPUT / 2 {
            self.allowance = (self.allowance * 2).min(MAX_ALLOWANCE);
        }
    }

    #[inline]
    pub(crate) fn intent(&mut self, is_crowded: bool) -> Intent {
        let needs_input = !self.input.may_have_request();
        let is_finished = self.session.closing || (self.phase == Phase::Draining && needs_input);
        if !self.is_busy && (self.phase == Phase::Broken || (is_finished && self.unsent() == 0)) {
            return Intent::Close;
        }
        // A client that is not reading may be trying to send everything first. Pausing it too would
        // be a deadlock, so then only the query-buffer limit applies.
        let limit = if is_crowded { CROWDED_BACKLOG_LIMIT } else { BACKLOG_LIMIT };
        let limit = if self.is_paused { limit / 4 } else { limit };
        let is_stuck = needs_input || self.is_congested || self.waiter.is_some();
        self.is_paused = self.input.backlog() >= limit && !is_stuck;
        if self.is_paused || self.phase != Phase::Open { Intent::Pause } else { Intent::Read }
    }

    /// Publishes the size of the buffers, and returns how much it has changed.
    #[inline]
    pub(crate) fn recount(&mut self) -> isize {
        let client = &self.session.client;
        client.input_bytes.store(self.input.backlog(), Relaxed);
        client.output_bytes.store(self.unsent(), Relaxed);
        let transaction = self.session.transaction.as_ref();
        client.queued.store(transaction.map_or(-1, |queue| queue.commands.len() as isize), Relaxed);
        client.queued_bytes.store(self.queued_bytes(), Relaxed);
        let bytes = self.input.held() + self.unsent() + self.queued_bytes();
        bytes as isize - std::mem::replace(&mut self.counted_bytes, bytes) as isize
    }
}
