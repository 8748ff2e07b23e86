//! The adaptive policies: evict the key that will earn the fewest hits for its bytes.

use super::ghost::Ghost;
use super::hazards::{Hazards, MAX_AGE};
use crate::access::{Access, LEVELS, Standing};

/// Uses closer together than this many ticks are one burst, and raise no level.
const BURST: u32 = 2;
const FIT_INTERVAL: u32 = 16;
/// The age that keys start from when the policy is chosen.
const INHERITED_AGE: u32 = 32;

pub(crate) struct Adaptive {
    hazards: Hazards,
    ghost: Ghost,
    /// Only keys with a deadline can be evicted, so only their hits say anything.
    is_volatile: bool,
    now: u32,
    /// When the policy was chosen, and when the hazards were last fitted.
    started: u32,
    fitted: u32,
    /// The usual size of the keys that have been written lately.
    fresh_cost: f32,
}

impl Adaptive {
    pub(super) fn new(is_volatile: bool, now: u32) -> Self {
        let (hazards, ghost) = (Hazards::new(), Ghost::default());
        Self { hazards, ghost, is_volatile, now, started: now, fitted: now, fresh_cost: 0.0 }
    }

    pub(super) fn bytes(&self) -> usize {
        self.ghost.bytes()
    }

    /// What it will need besides, once eviction starts.
    pub(super) fn bytes_to_come(&self, keys: usize) -> usize {
        if self.bytes() == 0 { Ghost::bytes_for(keys) } else { 0 }
    }

    /// Returns whether the ranks of keys have changed.
    #[inline]
    pub(super) fn set_time(&mut self, now: u32, keys: impl FnOnce() -> usize) -> bool {
        self.now = now;
        let elapsed = now.wrapping_sub(self.fitted);
        if elapsed >= FIT_INTERVAL {
            self.refit(elapsed, keys());
        }
        elapsed >= FIT_INTERVAL
    }

    /// A key that comes back after its eviction was evicted too soon.
    #[inline]
    pub(crate) fn of_new_key(&mut self, hash: u64) -> u32 {
        let level = self.ghost.recall(hash).map_or(0, |level| level + 1);
        Standing { level, stamp: self.now }.record()
    }

    #[inline]
    pub(crate) fn after_use(
        &mut self,
        entry: Used,
        access: &Access,
        random: &mut fastrand::Rng,
    ) -> u32 {
        let (mut level, age) = self.read(entry.record, access);
        if entry.has_deadline || !self.is_volatile {
            self.hazards.count_hit(level, age);
        }
        // From the third level on, each is twice as hard to reach.
        let odds = 1 << level.saturating_sub(1);
        if age >= BURST && usize::from(level) < LEVELS - 1 && random.u32(..).is_multiple_of(odds) {
            level += 1;
        }
        Standing { level, stamp: self.now }.record()
    }

    /// A key in the midst of a burst goes last, so that no size condemns a new or busy one.
    #[inline]
    pub(super) fn rank(&mut self, record: u32, cost: usize, access: &Access) -> u64 {
        let (level, age) = self.read(record, access);
        let (prospect, cost) = (self.hazards.visit(level, age), cost as f32);
        if age < FIT_INTERVAL && level == 0 {
            self.fresh_cost += (cost - self.fresh_cost) / 16.0;
        }
        // Small keys that nobody reads are left over from earlier traffic, and must not outlast it.
        let staleness = if prospect.is_barren { (self.fresh_cost / cost).max(1.0) } else { 1.0 };
        let density = prospect.worth / (cost * staleness * staleness);
        u64::from(age < BURST) << 32 | u64::from(density.to_bits())
    }

    #[inline]
    pub(super) fn evicted(&mut self, hash: u64, record: u32, access: &Access, keys: usize) {
        if self.bytes() == 0 {
            self.ghost.fit(keys);
        }
        self.ghost.remember(hash, self.read(record, access).0);
    }

    #[cold]
    fn refit(&mut self, elapsed: u32, keys: usize) {
        self.hazards.fit(elapsed as f32 * keys as f32);
        self.fitted = self.now;
        if self.bytes() > 0 {
            self.ghost.fit(keys);
        }
    }

    /// A key's level and age.
    #[inline(always)]
    fn read(&self, record: u32, access: &Access) -> (u8, u32) {
        let inherited = || access.standing_of(record, self.started.wrapping_sub(INHERITED_AGE));
        let standing = Standing::of(record).unwrap_or_else(inherited);
        (standing.level, standing.age(self.now).min(MAX_AGE))
    }
}

/// What matters about a key that is being used.
#[derive(Clone, Copy)]
pub(crate) struct Used {
    pub(crate) record: u32,
    pub(crate) has_deadline: bool,
}
