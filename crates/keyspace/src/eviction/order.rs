//! How each policy ranks keys, and keeps their records.

use potsherd_settings::Policy;
use potsherd_store::Entry;

use super::adaptive::{Adaptive, Used};
use super::turnover::Turnover;
use crate::Access;

/// What a policy needs to know of a key.
pub(super) trait Ranked {
    fn record(&self) -> u32;
    fn deadline(&self) -> Option<u64>;
    fn cost(&self) -> usize;
}

impl Ranked for Entry<'_> {
    #[inline(always)]
    fn record(&self) -> u32 {
        self.access()
    }

    #[inline(always)]
    fn deadline(&self) -> Option<u64> {
        Entry::deadline(self)
    }

    #[inline(always)]
    fn cost(&self) -> usize {
        Entry::cost(self)
    }
}

pub(crate) enum Order {
    Oldest,
    Rarest,
    SoonestDue,
    Random,
    Adaptive(Box<Adaptive>),
}

impl Order {
    pub(super) fn of(policy: Policy, ticks: u32) -> Self {
        let adaptive = |is_volatile| Self::Adaptive(Box::new(Adaptive::new(is_volatile, ticks)));
        match policy {
            Policy::AllKeysLru | Policy::AllKeysLrm => Self::Oldest,
            Policy::VolatileLru | Policy::VolatileLrm => Self::Oldest,
            Policy::AllKeysLfu | Policy::VolatileLfu => Self::Rarest,
            Policy::AllKeysRandom | Policy::VolatileRandom => Self::Random,
            Policy::VolatileTtl => Self::SoonestDue,
            Policy::AllKeysAdaptive => adaptive(false),
            Policy::VolatileAdaptive => adaptive(true),
            // Nothing is evicted, but the records are those of LRU.
            Policy::NoEviction => Self::Oldest,
        }
    }

    /// Lower ranks are evicted first.
    #[inline]
    pub(super) fn rank(
        &mut self,
        key: &impl Ranked,
        access: &Access,
        random: &mut fastrand::Rng,
    ) -> u64 {
        let last_use = || u64::from(access.last_use(key.record()));
        match self {
            Self::Oldest => last_use(),
            Self::Rarest => u64::from(access.frequency(key.record())) << 32 | last_use(),
            Self::SoonestDue => key.deadline().unwrap_or(u64::MAX),
            Self::Random => random.u64(..),
            Self::Adaptive(adaptive) => adaptive.rank(key.record(), key.cost(), access),
        }
    }

    #[inline(always)]
    pub(crate) fn of_new_key(&mut self, hash: u64, access: &Access) -> u32 {
        match self {
            Self::Adaptive(adaptive) => adaptive.of_new_key(hash),
            _ => access.of_new_key(),
        }
    }

    #[inline(always)]
    pub(crate) fn after_use(
        &mut self,
        used: Used,
        access: &Access,
        random: &mut fastrand::Rng,
    ) -> u32 {
        match self {
            Self::Adaptive(adaptive) => adaptive.after_use(used, access, random),
            _ => access.after_use(used.record, random),
        }
    }

    #[inline]
    pub(super) fn evicted(&mut self, hash: u64, record: u32, access: &Access, keys: usize) {
        if let Self::Adaptive(adaptive) = self {
            adaptive.evicted(hash, record, access, keys);
        }
    }

    /// Returns whether the ranks of keys have changed.
    #[inline]
    pub(super) fn set_time(&mut self, turnover: &Turnover, keys: impl FnOnce() -> usize) -> bool {
        match self {
            Self::Adaptive(adaptive) => adaptive.set_time(turnover.ticks(), keys),
            _ => false,
        }
    }

    pub(super) fn bytes(&self) -> usize {
        if let Self::Adaptive(adaptive) = self { adaptive.bytes() } else { 0 }
    }
}
