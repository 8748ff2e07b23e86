//! The 24 bits on each key that say how it has been used.
//!
//! They hold either a time in seconds, or a logarithmic counter with a time in minutes. A flag bit
//! tells which, so that after a change of policy no record is misread.

use potsherd_settings::{Policy, Settings};
use potsherd_store::ACCESS_BITS;

const COUNTED: u32 = 1 << (ACCESS_BITS - 1);
const SECONDS: u32 = COUNTED - 1;
const MINUTES: u32 = SECONDS >> 8;
/// A new key's counter, high enough that it is not evicted before it can prove itself.
const FIRST_COUNT: u8 = 5;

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
}

impl Access {
    pub(crate) fn new(settings: &Settings, now: u64) -> Self {
        let tracked = match settings.maxmemory_policy {
            Policy::AllKeysLfu | Policy::VolatileLfu => Tracked::Frequency,
            Policy::AllKeysLrm | Policy::VolatileLrm => Tracked::LastChange,
            _ => Tracked::LastUse,
        };
        let (log_factor, decay_minutes) = (settings.lfu_log_factor, settings.lfu_decay_time);
        Self { tracked, log_factor, decay_minutes, seconds: (now / 1000) as u32 }
    }

    pub fn counts_frequency(&self) -> bool {
        self.tracked == Tracked::Frequency
    }

    pub fn idle_seconds(&self, record: u32) -> u32 {
        if record & COUNTED == 0 {
            self.seconds.wrapping_sub(record) & SECONDS
        } else {
            ((self.seconds / 60).wrapping_sub(record >> 8) & MINUTES) * 60
        }
    }

    /// The logarithmic counter, less what it has lost while the key lay idle.
    pub fn frequency(&self, record: u32) -> u8 {
        let count = if record & COUNTED == 0 { FIRST_COUNT } else { record as u8 };
        let lost = (self.idle_seconds(record) / 60).checked_div(self.decay_minutes).unwrap_or(0);
        u32::from(count).saturating_sub(lost) as u8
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
