//! Giving back the memory that removed keys leave behind.
//!
//! Some gaps are allowed for, since new keys fill them. Any more count as used until they are gone.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use potsherd_commands::GAP_FRACTION;
use potsherd_keyspace::Shard;
use potsherd_store::{Evacuation, Purge, Slack};

use super::{Budget, Limit};
use crate::sync::lock;

const LEAST_GAPS: usize = 1 << 20;

impl Budget {
    /// Whether a shard should reclaim memory now, without waiting for its next tick.
    pub(crate) fn must_reclaim(&self, shard: usize, limit: Option<Limit>) -> bool {
        let gauge = &self.gauges[shard];
        gauge.freeing.load(Relaxed) > 0 || (self.is_pressed(limit) && !gauge.is_tidy.load(Relaxed))
    }

    /// Whether gaps are about to keep writes waiting.
    #[inline]
    pub(crate) fn is_pressed(&self, limit: Option<Limit>) -> bool {
        limit.is_some_and(|Limit(room)| {
            let excess = self.excess_gaps();
            excess > 0 && self.used() + excess > room - room / 8
        })
    }

    /// Does one step for a shard, and for the blocks that all share. Returns whether there was any.
    pub(crate) fn reclaim(&self, shard: &mut Shard, limit: Option<Limit>) -> bool {
        let gauge = &self.gauges[shard.index()];

        if let Some(evacuation) = lock(&gauge.evacuation).take() {
            shard.join(evacuation);
        }
        let purge = if self.is_pressed(limit) { Purge::All } else { Purge::Stale };
        let has_worked = (purge.some() | shard.reclaim_some()) || self.start_evacuation(shard);
        self.note_block_slack();
        gauge.is_tidy.store(!has_worked && lock(&gauge.evacuation).is_none(), Relaxed);
        has_worked
    }

    /// What is resident for keys, but holds none.
    pub(super) fn spare(&self) -> usize {
        self.totals.spare.load(Acquire) + self.totals.block_slack.load(Acquire)
    }

    /// The gaps beyond those allowed for, unless no shard can do anything about them.
    #[inline]
    pub(super) fn excess_gaps(&self) -> usize {
        let excess = self.spare().saturating_sub((self.used() / GAP_FRACTION).max(LEAST_GAPS));
        let is_stuck = || self.gauges.iter().all(|gauge| gauge.is_tidy.load(Relaxed));
        if excess == 0 || is_stuck() { 0 } else { excess }
    }

    pub(super) fn note_block_slack(&self) {
        let slack = Slack::now();
        let draining = if lock(&self.evacuation).strong_count() > 0 { slack.draining } else { 0 };
        let bytes = slack.freed + slack.gaps + draining;
        if self.totals.block_slack.swap(bytes, Release) < bytes {
            self.rouse();
        }
    }

    fn start_evacuation(&self, shard: &mut Shard) -> bool {
        let mut latest = lock(&self.evacuation);
        let planned = (latest.strong_count() == 0).then(|| Evacuation::plan(shard.random()));
        let Some(evacuation) = planned.flatten().map(Arc::new) else { return false };
        *latest = Arc::downgrade(&evacuation);
        self.gauges.iter().for_each(|gauge| *lock(&gauge.evacuation) = Some(evacuation.clone()));
        self.rouse();
        true
    }

    fn rouse(&self) {
        self.gauges.iter().for_each(|gauge| gauge.is_tidy.store(false, Relaxed));
    }
}
