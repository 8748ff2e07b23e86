//! The 24 bits on each key that say how it has been used.
//!
//! ```text
//! 0   seconds:23              LRU and LRM
//! 10  minutes:14  counter:8   LFU
//! 11  stamp:19    level:3     adaptive
//! ```
//!
//! The first bits tell which, so that after a change of policy no record is misread.

use potsherd_rdb::Usage;
use potsherd_settings::{Policy, Settings};
use potsherd_store::ACCESS_BITS;

const COUNTED: u32 = 1 << (ACCESS_BITS - 1);
const LEVELLED: u32 = COUNTED | COUNTED >> 1;
const SECONDS: u32 = COUNTED - 1;
const MINUTES: u32 = SECONDS >> 9;
const STAMP: u32 = SECONDS >> 4;
pub(crate) const LEVELS: usize = 6;
/// A new key's counter, high enough that it is not evicted before it can prove itself.
const FIRST_COUNT: u8 = 5;

/// An adaptive policy's record: how well a key has proved itself, and when it was last used.
#[derive(Clone, Copy)]
pub(crate) struct Standing {
    pub(crate) level: u8,
    pub(crate) stamp: u32,
}

impl Standing {
    #[inline(always)]
    pub(crate) fn of(record: u32) -> Option<Self> {
        (record >= LEVELLED).then_some(Self { level: record as u8 & 7, stamp: record >> 3 })
    }

    #[inline(always)]
    pub(crate) fn record(self) -> u32 {
        LEVELLED | (self.stamp & STAMP) << 3 | u32::from(self.level)
    }

    #[inline(always)]
    pub(crate) fn age(self, now: u32) -> u32 {
        now.wrapping_sub(self.stamp) & STAMP
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Tracked {
    LastUse,
    LastChange,
    Frequency,
}

/// Reads and updates access records, for one policy at one time.
#[derive(Clone, Copy)]
pub struct Access {
    tracked: Tracked,
    log_factor: u32,
    decay_minutes: u32,
    seconds: u32,
    /// When the policy was chosen.
    since: u32,
}

impl Access {
    pub(crate) fn new(settings: &Settings, now: u64) -> Self {
        let tracked = match settings.maxmemory_policy {
            Policy::AllKeysLfu
            | Policy::VolatileLfu
            | Policy::AllKeysAdaptive
            | Policy::VolatileAdaptive => Tracked::Frequency,
            Policy::AllKeysLrm | Policy::VolatileLrm => Tracked::LastChange,
            _ => Tracked::LastUse,
        };
        let (log_factor, decay_minutes) = (settings.lfu_log_factor, settings.lfu_decay_time);
        let seconds = (now / 1000) as u32;
        Self { tracked, log_factor, decay_minutes, seconds, since: seconds }
    }

    pub(crate) fn configure(&mut self, settings: &Settings, is_same_policy: bool) {
        let since = if is_same_policy { self.since } else { self.seconds };
        *self = Self { seconds: self.seconds, since, ..Self::new(settings, 0) };
    }

    pub fn counts_frequency(&self) -> bool {
        self.tracked == Tracked::Frequency
    }

    pub fn idle_seconds(&self, record: u32) -> u32 {
        match record {
            ..COUNTED => self.seconds.wrapping_sub(record) & SECONDS,
            COUNTED..LEVELLED => ((self.seconds / 60).wrapping_sub(record >> 8) & MINUTES) * 60,
            // The record has no time of day, only that it is older than this policy.
            LEVELLED.. => self.seconds.saturating_sub(self.since) + 1,
        }
    }

    /// The logarithmic counter, less what it has lost while the key lay idle; or its level.
    pub fn frequency(&self, record: u32) -> u8 {
        if let Some(standing) = Standing::of(record) {
            return standing.level;
        }
        let count = if record < COUNTED { FIRST_COUNT } else { record as u8 };
        let lost = (self.idle_seconds(record) / 60).checked_div(self.decay_minutes).unwrap_or(0);
        u32::from(count).saturating_sub(lost) as u8
    }

    /// The standing of a key that another policy has kept the record of.
    #[cold]
    pub(crate) fn standing_of(&self, record: u32, stamp: u32) -> Standing {
        Standing { level: self.frequency(record).saturating_sub(FIRST_COUNT).min(3), stamp }
    }

    /// What a snapshot keeps of a record.
    pub fn usage(&self, record: u32) -> Usage {
        match Standing::of(record) {
            _ if !self.counts_frequency() => Usage::IdleSeconds(self.idle_seconds(record).into()),
            Some(standing) => Usage::Frequency(FIRST_COUNT + standing.level),
            None => Usage::Frequency(self.frequency(record)),
        }
    }

    /// The record for a key that comes from a snapshot, if the policy can use what it says.
    pub(crate) fn record_for(&self, usage: Usage) -> Option<u32> {
        match (usage, self.counts_frequency()) {
            (Usage::Frequency(count), true) => Some(self.counted(count)),
            (Usage::IdleSeconds(idle), false) => {
                Some(self.seconds.wrapping_sub(idle.min((SECONDS / 2).into()) as u32) & SECONDS)
            }
            _ => None,
        }
    }

    pub(crate) fn set_time(&mut self, now: u64) {
        self.seconds = (now / 1000) as u32;
    }

    /// Unlike idle time, this can be compared with what another shard reported a while ago.
    pub(crate) fn last_use(&self, record: u32) -> u32 {
        self.seconds.saturating_sub(self.idle_seconds(record))
    }

    #[inline]
    pub(crate) fn of_new_key(&self) -> u32 {
        if self.counts_frequency() { self.counted(FIRST_COUNT) } else { self.seconds & SECONDS }
    }

    #[inline(always)]
    pub(crate) fn after_use(&self, record: u32, random: &mut fastrand::Rng) -> u32 {
        match self.tracked {
            Tracked::LastUse => self.seconds & SECONDS,
            Tracked::LastChange => record,
            Tracked::Frequency => self.count_use(record, random),
        }
    }

    /// The new record for a key that has changed, if the policy cares about that.
    #[inline]
    pub(crate) fn after_change(&self) -> Option<u32> {
        (self.tracked == Tracked::LastChange).then_some(self.seconds & SECONDS)
    }

    fn count_use(&self, record: u32, random: &mut fastrand::Rng) -> u32 {
        let count = self.frequency(record);
        let odds = u64::from(count.saturating_sub(FIRST_COUNT)) * u64::from(self.log_factor);
        self.counted(count.saturating_add((random.u64(..=odds) == 0).into()))
    }

    fn counted(&self, count: u8) -> u32 {
        COUNTED | ((self.seconds / 60) & MINUTES) << 8 | u32::from(count)
    }
}
