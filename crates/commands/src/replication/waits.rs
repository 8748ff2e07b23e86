//! Waiting until replicas have confirmed the effects so far.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use potsherd_keyspace::Waiter as _;

use super::history::History;
use super::replicas::Replica;
use super::{Replication, State};
use crate::Waiter;
use crate::prelude::*;

/// How many replicas WAIT wants, and how many it has so far, which is its reply.
pub(crate) struct Quorum {
    pub(crate) wanted: usize,
    /// For WAITAOF, only what a replica has in its append-only file counts.
    pub(crate) is_for_disk: bool,
    pub(crate) reached: AtomicUsize,
}

impl Quorum {
    pub(crate) fn write(&self, reply: &mut Reply) {
        if self.is_for_disk {
            reply.array(2);
            reply.count(0);
        }
        reply.count(self.reached.load(Relaxed));
    }
}

pub(super) struct Wait {
    waiter: Arc<Waiter>,
    goal: Goal,
}

#[derive(Clone, Copy)]
enum Goal {
    /// The effects are held up behind a round that has yet to end.
    Round(u64),
    Offset(u64),
}

impl Wait {
    /// The history has gone. Any later snapshot has the effects.
    pub(super) fn start_over(&mut self) {
        self.goal = Goal::Offset(0);
    }
}

impl History {
    fn ask_for_acknowledgements(&mut self) {
        self.backlog.append(b"*3\r\n$8\r\nREPLCONF\r\n$6\r\nGETACK\r\n$1\r\n*\r\n");
    }
}

impl Replica {
    fn has_confirmed(&self, goal: Goal, is_for_disk: bool) -> bool {
        let confirmed = if is_for_disk { self.on_disk } else { self.acknowledged };
        matches!(goal, Goal::Offset(offset) if confirmed >= Some(offset))
    }
}

fn count_confirmed(replicas: &[Replica], goal: Goal, is_for_disk: bool) -> usize {
    replicas.iter().filter(|replica| replica.has_confirmed(goal, is_for_disk)).count()
}

impl State {
    fn present_goal(&self) -> Goal {
        match &self.history {
            None => Goal::Offset(0),
            Some(history) if self.order.waiting_bytes() == 0 => Goal::Offset(history.last_effect),
            Some(_) => Goal::Round(self.order.last_turn().round),
        }
    }

    /// Gives an offset to the waits whose effects have been written.
    pub(super) fn aim_waits(&mut self) {
        let (Some(history), mut must_ask) = (&mut self.history, false) else { return };
        for wait in &mut self.waits {
            if matches!(wait.goal, Goal::Round(round) if self.order.has_written(round)) {
                (wait.goal, must_ask) = (Goal::Offset(history.last_effect), true);
            }
        }
        if must_ask {
            history.ask_for_acknowledgements();
        }
    }

    pub(super) fn settle_waits(&mut self, cx: &mut Context) {
        self.waits.retain(|Wait { waiter, goal }| {
            let Quorum { wanted, is_for_disk, reached } =
                waiter.quorum().expect("only WAIT adds any");
            let count = count_confirmed(&self.replicas, *goal, *is_for_disk);
            reached.store(count, Relaxed);
            if count >= *wanted {
                cx.outbox.extend(waiter.give_up(cx.server, None));
            }
            waiter.is_waiting()
        });
    }

    fn ask_replicas(&mut self, cx: &mut Context) {
        let can_ask = cx.server.replication.is_feeding() && !self.replicas.is_empty();
        if let Some(history) = self.history.as_mut().filter(|_| can_ask) {
            history.ask_for_acknowledgements();
            self.pass_on(cx);
        }
    }
}

impl Context<'_> {
    /// How many replicas have confirmed every effect so far.
    pub(crate) fn confirmed_replicas(&self, is_for_disk: bool) -> usize {
        let state = self.server.replication.state();
        count_confirmed(&state.replicas, state.present_goal(), is_for_disk)
    }

    /// Call this once the connection knows that it is blocked, since the answer may follow at once.
    pub fn begin_waiting_for_replicas(&mut self, waiter: Arc<Waiter>) {
        let state = &mut *self.server.replication.state();
        let goal = state.present_goal();
        state.waits.push(Wait { waiter, goal });
        state.settle_waits(self);
        if matches!(goal, Goal::Offset(_)) {
            state.ask_replicas(self);
        }
    }

    pub fn ask_for_acknowledgements(&mut self) {
        let replication = &self.server.replication;
        replication.state().ask_replicas(self);
    }
}

impl Replication {
    pub fn set_hurried(&self, is_hurried: bool) {
        self.is_hurried.store(is_hurried, Relaxed);
    }

    /// True at most once for each attempt to stop.
    pub fn must_wait_at_stop(&self) -> bool {
        !self.is_hurried.swap(true, Relaxed) && self.is_feeding() && self.replicas() > 0
    }

    /// Whether each replica that is online has been sent everything, and has confirmed the effects.
    pub fn have_all_caught_up(&self) -> bool {
        let state = self.state();
        let (end, goal) = (state.history.as_ref().map(|it| it.backlog.end()), state.present_goal());
        state.replicas.iter().filter(|replica| replica.is_online()).all(|replica| {
            replica.sent == end && (replica.has_confirmed(goal, false) || !replica.speaks_psync)
        })
    }
}
