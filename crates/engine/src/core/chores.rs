//! Background work: when it is due, and one bounded step of it.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use potsherd_store::Purge;

use super::{Core, Worker};
use crate::sync::{Rule, follows};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chore {
    /// The expiry sampler.
    Expire,
    /// The eviction sampler, when writes have not kept it busy enough.
    Evict,
    /// Freeing detached values, compacting slabs and shrinking tables.
    Reclaim,
    /// Dropping ended leases and the leftovers of clients that have moved on, and ageing statistics.
    Forget,
    /// In cluster mode: dropping the keys of lost slots, and looking for those of a slot.
    Slots,
    /// Walking the keys for a snapshot.
    Snapshot,
    /// Walking the keys for CACHE PURGE.
    Purge,
}

impl Chore {
    pub const ALL: [Self; 7] = [
        Self::Expire,
        Self::Evict,
        Self::Reclaim,
        Self::Forget,
        Self::Slots,
        Self::Snapshot,
        Self::Purge,
    ];
}

#[derive(Default)]
pub(super) struct Schedule {
    last_tick: u64,
    /// By chore: whether it has not yet run out of work since the last tick.
    is_pending: [bool; Chore::ALL.len()],
    /// Whether the last attempt found the shard lent. It is tried again after the next turn.
    pub(super) is_lent: bool,
}

impl Worker<'_> {
    /// Does one step on any shard that is not lent. Returns whether there may be more to do.
    pub(super) fn do_chore(&mut self, index: usize, chore: Chore) -> Option<bool> {
        let engine = self.engine;
        self.refresh();
        let mut station = engine.router.station(index);
        if follows(Rule::DrainBeforeExpiring) {
            self.drain(index, &mut station);
        }
        let time = station.time.max(self.now);
        station.is_missed = station.shard.is_none();
        let shard = station.shard.as_mut()?;
        self.prepare(shard, time);
        let has_more = match chore {
            Chore::Expire => self.may_expire() && shard.expire_some(),
            Chore::Reclaim => engine.budget.reclaim(shard, self.limit),
            Chore::Evict => {
                engine.budget.review(shard, self.limit);
                false
            }
            Chore::Slots => {
                if let Some(cluster) = &engine.server.cluster {
                    cluster.work_on(shard, &engine.server, &mut self.outbox);
                }
                false
            }
            Chore::Snapshot => {
                engine.server.persistence.walk(shard);
                false
            }
            Chore::Purge => {
                if self.may_expire() {
                    engine.server.purges.work_on(shard, &engine.server, &mut self.outbox);
                }
                false
            }
            Chore::Forget => {
                shard.review_traffic();
                shard.forget_departed();
                let max_keys = engine.server.most_tracked_keys(index, &self.settings);
                // A waiter that takes over a lease is a writer, which a pause holds back.
                shard.limit_readers(max_keys) | (self.may_expire() && shard.drop_ended_leases())
            }
        };
        self.settle(std::slice::from_mut(shard), time);
        station.time = time;
        Some(has_more)
    }
}

impl Core<'_> {
    pub fn is_due(&self, chore: Chore) -> bool {
        let (budget, index) = (&self.worker.engine.budget, self.worker.index);
        let is_urgent = || match chore {
            Chore::Expire | Chore::Forget => false,
            Chore::Evict => budget.next_to_evict(self.worker.limit) == Some(index),
            Chore::Reclaim => budget.must_reclaim(index, self.worker.limit),
            Chore::Slots => self.worker.engine.server.cluster.iter().any(|it| it.has_work(index)),
            Chore::Snapshot => self.worker.engine.server.persistence.may_walk(index),
            Chore::Purge => {
                self.worker.engine.server.purges.has_work(index) && self.worker.may_expire()
            }
        };
        !self.chores.is_lent && (self.chores.is_pending[chore as usize] || is_urgent())
    }

    /// Does one step, of about a hundred microseconds at most.
    pub fn work_on(&mut self, chore: Chore) {
        match self.worker.do_chore(self.worker.index, chore) {
            Some(has_more) => self.chores.is_pending[chore as usize] = has_more,
            None => self.chores.is_lent = true,
        }
        self.worker.relieve_pressure();
    }

    pub(super) fn check_schedule(&mut self) {
        let now = self.worker.now.millis();
        self.chores.is_lent = false;
        if now.abs_diff(self.chores.last_tick) < self.tick_ms() {
            return;
        }
        self.chores.last_tick = now;
        self.chores.is_pending.fill(true);
        // One huge request or reply must not leave its buffers behind for good.
        self.spare_rounds.clear();
        self.worker.engine.server.tidy_scripts();
        self.close_idle_connections(now);
        self.publish_counts(0);
        if self.worker.index == 0 {
            self.survey();
            Purge::end_period();
            self.worker.act(|cx| cx.tend_replicas());
            let engine = self.worker.engine;
            engine.server.take_readings(now, engine.budget.used() + engine.server.client_bytes());
        }
    }

    pub(super) fn until_next_tick(&self) -> Duration {
        let elapsed = self.worker.now.millis().abs_diff(self.chores.last_tick);
        Duration::from_millis(self.tick_ms().saturating_sub(elapsed))
    }

    fn tick_ms(&self) -> u64 {
        (1000 / self.worker.settings.hz).into()
    }

    fn close_idle_connections(&mut self, now: u64) {
        let timeout @ 1.. = u64::from(self.worker.settings.timeout) * 1000 else { return };
        let idle = self.connections.iter().filter(|(_, connection)| {
            now.saturating_sub(connection.session.client.last_active.load(Relaxed)) > timeout
                && connection.waiter().is_none()
                && !connection.is_ready
                && !connection.session.is_subscribed()
                && !connection.session.is_monitor
                && !connection.session.is_replica
        });
        for slot in idle.map(|(slot, _)| slot).collect::<Vec<_>>() {
            self.broken(slot);
        }
    }
}
