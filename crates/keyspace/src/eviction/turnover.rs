//! The clock by which the adaptive policies age keys.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// In the time that it takes to write as much as the cache holds.
const TICKS: u128 = 64;
const FRACTION_BITS: u32 = 32;

/// Time, measured in writes, so that the pace of the traffic makes no difference. All shards share
/// it: keys must age on a shard that takes no writes too.
#[derive(Default)]
pub struct Turnover(AtomicU64);

impl Turnover {
    /// Notes that `added` bytes were written to a cache that now holds `total`.
    #[inline]
    pub fn advance(&self, added: usize, total: usize) {
        let step = ((added as u128 * TICKS) << FRACTION_BITS) / total.max(1) as u128;
        // Or a large value would be old as soon as it was written.
        self.0.fetch_add(step.min(1 << FRACTION_BITS) as u64, Relaxed);
    }

    #[inline]
    pub(super) fn ticks(&self) -> u32 {
        (self.0.load(Relaxed) >> FRACTION_BITS) as u32
    }
}
