//! How often each command runs, and how long it takes.
//!
//! Reading the clock would cost a quick command a fifth of its time. So only one run in
//! `SAMPLE_EVERY` of those is timed, and it stands for the rest.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

const SAMPLE_EVERY: u64 = 128;
/// Eight to each doubling of nanoseconds, up to about 18 minutes.
const STEPS: usize = 8;
const BUCKETS: usize = 38 * STEPS;

/// A count that only its own core adds to, which needs no atomic addition.
#[derive(Default)]
struct Tally {
    total: AtomicU64,
    at_reset: AtomicU64,
}

impl Tally {
    /// Returns the count so far.
    #[inline(always)]
    fn add_one(&self) -> u64 {
        let total = self.total.load(Relaxed);
        self.total.store(total + 1, Relaxed);
        total.wrapping_sub(self.at_reset.load(Relaxed))
    }

    fn get(&self) -> u64 {
        self.total.load(Relaxed).saturating_sub(self.at_reset.load(Relaxed))
    }

    fn reset(&self) {
        self.at_reset.store(self.total.load(Relaxed), Relaxed);
    }
}

/// One command, on one core.
#[derive(Default)]
pub struct CommandStats {
    calls: Tally,
    /// A command that is split runs several times for each call.
    runs: Tally,
    rejected: Tally,
    failed: Tally,
    nanos: AtomicU64,
    histogram: OnceLock<Box<[AtomicU64; BUCKETS]>>,
}

impl CommandStats {
    #[inline(always)]
    pub fn count_call(&self) {
        self.calls.add_one();
    }

    pub fn count_rejection(&self) {
        self.rejected.add_one();
    }

    pub(crate) fn count_failure(&self) {
        self.failed.add_one();
    }

    /// Returns how many runs this one stands for if it is timed, or zero if it need not be.
    #[inline(always)]
    pub(crate) fn count_run(&self, is_quick: bool) -> u64 {
        match self.runs.add_one() {
            runs if !is_quick || runs < SAMPLE_EVERY => 1,
            runs if runs % SAMPLE_EVERY == SAMPLE_EVERY / 2 => SAMPLE_EVERY,
            _ => 0,
        }
    }

    pub(crate) fn record(&self, time: Duration, runs: u64) {
        let nanos = (time.as_nanos() as u64).max(STEPS as u64);
        let shift = nanos.ilog2() - STEPS.ilog2();
        let bucket = (shift as usize * STEPS + (nanos >> shift) as usize - STEPS).min(BUCKETS - 1);
        let histogram =
            self.histogram.get_or_init(|| Box::new([const { AtomicU64::new(0) }; BUCKETS]));
        histogram[bucket].fetch_add(runs, Relaxed);
        self.nanos.fetch_add(nanos * runs, Relaxed);
    }

    pub(crate) fn reset(&self) {
        [&self.calls, &self.runs, &self.rejected, &self.failed].into_iter().for_each(Tally::reset);
        let buckets = self.histogram.get().into_iter().flat_map(|buckets| buckets.iter());
        buckets.chain([&self.nanos]).for_each(|count| count.store(0, Relaxed));
    }
}

/// One command, over all cores.
#[derive(Default)]
pub(crate) struct CommandSummary {
    pub(crate) calls: u64,
    pub(crate) rejected: u64,
    pub(crate) failed: u64,
    pub(crate) micros: u64,
    /// Microseconds in rising order, each with the share of calls that took at most that long.
    pub(crate) shares: Vec<(f64, f64)>,
}

impl CommandSummary {
    pub(crate) fn of<'a>(cores: impl Iterator<Item = &'a CommandStats> + Clone) -> Self {
        let sum = |read: &dyn Fn(&CommandStats) -> u64| cores.clone().map(read).sum::<u64>();
        let (calls, runs) = (sum(&|core| core.calls.get()), sum(&|core| core.runs.get()));
        let in_bucket = |bucket: usize| {
            sum(&|core| core.histogram.get().map_or(0, |buckets| buckets[bucket].load(Relaxed)))
        };
        let counts: Vec<_> = (0..if calls > 0 { BUCKETS } else { 0 }).map(in_bucket).collect();
        let (timed, mut so_far) = (counts.iter().sum::<u64>(), 0);
        let runs_per_call = runs.max(calls) as f64 / calls as f64;
        let shares =
            counts.iter().enumerate().filter(|(_, count)| **count > 0).map(|(bucket, count)| {
                so_far += count;
                let nanos = (bucket % STEPS + STEPS + 1) << (bucket / STEPS);
                (nanos as f64 / 1000.0 * runs_per_call, so_far as f64 / timed as f64)
            });
        Self {
            calls,
            rejected: sum(&|core| core.rejected.get()),
            failed: sum(&|core| core.failed.get()),
            micros: sum(&|core| core.nanos.load(Relaxed)) / 1000,
            shares: shares.collect(),
        }
    }

    pub(crate) fn percentile(&self, percent: f64) -> f64 {
        let reached = self.shares.iter().find(|(_, share)| *share * 100.0 >= percent);
        reached.map_or(0.0, |(micros, _)| *micros)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_stand_for_the_runs_that_were_not_timed() {
        let stats = CommandStats::default();
        for call in 0..12_800 {
            stats.count_call();
            if let runs @ 1.. = stats.count_run(true) {
                stats.record(Duration::from_micros(if call < 11_520 { 2 } else { 100 }), runs);
            }
        }
        let summary = CommandSummary::of([&stats].into_iter());
        assert_eq!((summary.calls, summary.micros), (12_800, 11_520 * 2 + 1280 * 100));
        assert_eq!((summary.percentile(50.0), summary.percentile(99.0)), (2.048, 106.496));
    }
}
