//! Carries work between cores, in one order.
//!
//! Each shard has a FIFO inbox of work, and each core an inbox of notices. Rounds that span shards
//! are pushed under one lock, so any two have the same order in every inbox. A batch therefore
//! behaves as if it ran whole at the instant that it was published, with no lock on any key.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, fence};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, unbounded};
use crossbeam_utils::CachePadded;
use potsherd_commands::{Command, Host, Mail};
use potsherd_keyspace::{Shard, Turn};

use crate::round::{Part, Round};
use crate::sync::{Rule, follows, lock, preemption_point};

/// One round in this many is timed while it holds the ordering lock.
const TIMED_ROUNDS: u32 = 61;

/// A reading of the shared clock. Its top bits count the times that the system clock was set back,
/// so that a later reading is always greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp(u64);

impl Stamp {
    const MILLIS: u64 = (1 << 44) - 1;

    #[inline]
    pub(crate) fn millis(self) -> u64 {
        self.0 & Self::MILLIS
    }

    fn followed_by(self, millis: u64) -> Self {
        let setbacks = self.0 & !Self::MILLIS;
        Self(setbacks + u64::from(millis < self.millis()) * (Self::MILLIS + 1) + millis)
    }
}

pub(crate) enum Work {
    Run(Box<Part>),
    /// Send the shard itself to the core that runs this round.
    Lend {
        core: usize,
        round: usize,
    },
}

struct Queued {
    work: Work,
    stamp: Stamp,
    /// Its round is zero if the round has no number.
    turn: Turn,
}

pub(crate) enum Notice {
    Done(Box<Part>),
    Loan {
        round: usize,
        shard: Box<Shard>,
        stamp: Stamp,
    },
    Mail(Vec<Mail>),
    /// The core's shard is back, so its chores can go on.
    Returned,
    /// A round of commands from the primary, ready to be published.
    Passage(Box<Round>, Vec<&'static Command>),
    Errand(Vec<usize>, crate::core::Errand),
    /// A loan for the home core to run, and the same when it has run.
    Delegated(Box<crate::core::Task>, Stamp),
    Concluded(Box<crate::core::Task>),
}

/// Where a shard is kept. Its own core takes the lock once a turn, uncontended. Another core takes
/// it only to give a loan back, or to do a little work there while the owner sleeps.
#[derive(Default)]
pub(crate) struct Station {
    /// Absent while it is lent.
    pub(crate) shard: Option<Box<Shard>>,
    pub(crate) time: Stamp,
    /// Whether a chore has found it lent.
    pub(crate) is_missed: bool,
}

struct Inbox<T> {
    sender: Sender<T>,
    receiver: Receiver<T>,
}

impl<T> Inbox<T> {
    fn new() -> Self {
        let (sender, receiver) = unbounded();
        Self { sender, receiver }
    }

    fn push(&self, item: T) {
        self.sender.send(item).expect("the receiver lives as long as the sender");
        preemption_point();
    }
}

struct Port {
    work: Inbox<Queued>,
    notices: Inbox<Notice>,
    asleep: CachePadded<AtomicBool>,
    station: CachePadded<Mutex<Station>>,
}

pub(crate) struct Router {
    ports: Vec<Port>,
    host: Arc<dyn Host>,
    /// It holds the time that the timed rounds have spent under it.
    order: CachePadded<Mutex<Duration>>,
    /// How many numbered rounds are wholly queued. It changes only under `order`.
    published: CachePadded<AtomicU64>,
    /// It too changes only under `order`. So whoever has read it finds every round with an earlier
    /// stamp already queued, and no shard can expire a key that such a round should still see.
    clock: CachePadded<AtomicU64>,
}

impl Router {
    pub(crate) fn new(shards: impl Iterator<Item = Shard>, host: Arc<dyn Host>) -> Self {
        let port = |shard| Port {
            work: Inbox::new(),
            notices: Inbox::new(),
            asleep: CachePadded::default(),
            station: Mutex::new(Station { shard: Some(Box::new(shard)), ..Station::default() })
                .into(),
        };
        Self {
            ports: shards.map(port).collect(),
            host,
            order: CachePadded::default(),
            published: CachePadded::default(),
            clock: CachePadded::default(),
        }
    }

    /// Brings the shared clock up to the present, which takes the lock about once a millisecond.
    pub(crate) fn read_clock(&self) -> Stamp {
        let now = || self.host.millis();
        if self.stamp().millis() != now() {
            let _order = lock(&self.order);
            self.clock.store(self.stamp().followed_by(now()).0, Release);
        }
        self.stamp()
    }

    /// Queues a round's work for each of its shards. The caller must then see that they serve it.
    /// A round gets a number if it spans shards, or if all must be put in one order for replicas.
    pub(crate) fn publish(
        &self,
        shards: &[usize],
        is_fed: bool,
        mut work_for: impl FnMut(usize) -> Work,
    ) {
        let is_numbered = shards.len() > 1 || (is_fed && self.ports.len() > 1);
        let order = (is_numbered && follows(Rule::Order)).then(|| lock(&self.order));
        let round = if is_numbered { self.published.load(Relaxed) + 1 } else { 0 };
        let stamp = self.stamp();
        let start = (round % u64::from(TIMED_ROUNDS) == 1).then(Instant::now);
        preemption_point();
        for &shard in shards {
            let work = work_for(shard);
            let reports = if matches!(work, Work::Lend { .. }) { 1 } else { shards.len() };
            self.ports[shard].work.push(Queued { work, stamp, turn: Turn { round, reports } });
        }
        if is_numbered {
            self.published.store(round, Release);
        }
        if let (Some(mut timed), Some(start)) = (order, start) {
            *timed += start.elapsed();
        }
    }

    pub(crate) fn time_under_lock(&self) -> Duration {
        *lock(&self.order) * TIMED_ROUNDS
    }

    pub(crate) fn station(&self, shard: usize) -> MutexGuard<'_, Station> {
        lock(&self.ports[shard].station)
    }

    pub(crate) fn queued(&self, shard: usize) -> usize {
        self.ports[shard].work.receiver.len()
    }

    /// The next work for a shard whose station the caller holds.
    pub(crate) fn take_work(&self, shard: usize) -> Option<(Work, Stamp, Turn)> {
        let Queued { work, stamp, turn } = self.ports[shard].work.receiver.try_recv().ok()?;
        if turn.round > 0 && turn.round > self.published.load(Acquire) && follows(Rule::Publish) {
            drop(lock(&self.order));
        }
        Some((work, stamp, turn))
    }

    pub(crate) fn send(&self, core: usize, notice: Notice) {
        self.ports[core].notices.push(notice);
        self.ring(core);
    }

    /// The notices that are waiting now.
    pub(crate) fn notices(&self, core: usize) -> impl Iterator<Item = Notice> {
        let receiver = &self.ports[core].notices.receiver;
        receiver.try_iter().take(receiver.len())
    }

    /// If this says no, the core will see whatever the caller has queued before it next sleeps.
    pub(crate) fn is_asleep(&self, core: usize) -> bool {
        fence(SeqCst);
        self.ports[core].asleep.load(Relaxed)
    }

    /// The doorbell costs a system call, so it rings only for a core that sleeps, and only once.
    pub(crate) fn ring(&self, core: usize) {
        if self.is_asleep(core) && self.ports[core].asleep.swap(false, Relaxed) {
            self.host.wake(core);
        }
    }

    /// Announces that a core will sleep, unless something is already waiting for it.
    pub(crate) fn try_to_sleep(&self, core: usize) -> bool {
        let port = &self.ports[core];
        preemption_point();
        port.asleep.store(true, Relaxed);
        fence(SeqCst);
        preemption_point();
        let is_idle = port.notices.receiver.is_empty()
            && (port.work.receiver.is_empty() || self.station(core).shard.is_none());
        if !is_idle {
            self.wake_up(core);
        }
        is_idle
    }

    pub(crate) fn wake_up(&self, core: usize) {
        self.ports[core].asleep.store(false, Relaxed);
    }

    fn stamp(&self) -> Stamp {
        Stamp(self.clock.load(Acquire))
    }
}

#[cfg(test)]
mod tests {
    use super::Stamp;

    #[test]
    fn stamps_keep_rising_when_the_clock_is_set_back() {
        let before = Stamp(0).followed_by(1_800_000_000_000);
        let after = before.followed_by(1_700_000_000_000);
        assert!(after > before);
        assert_eq!(after.millis(), 1_700_000_000_000);
    }
}
