//! Finds the moments at which far more keys of a prefix are due than just before and after.

use potsherd_keyspace::{Due, Prefix};

const LEAST_KEYS: f64 = 2000.0;
/// Fewer in the sample could be chance.
const LEAST_SAMPLED: usize = 12;
/// A wave is this many times the mean of so many windows on each side.
const CONTRAST: f64 = 8.0;
const NEIGHBOURS: u64 = 3;

pub(super) struct Wave {
    pub(super) prefix: Prefix,
    pub(super) keys: f64,
    pub(super) start: u64,
    pub(super) end: u64,
}

impl Wave {
    /// The largest of each prefix that has any, the soonest first.
    pub(super) fn find(mut deadlines: Vec<Due>, now: u64) -> Vec<Self> {
        deadlines.sort_unstable_by_key(|due| (due.prefix, due.deadline));
        let by_prefix = deadlines.chunk_by(|first, second| first.prefix == second.prefix);
        let mut waves = Vec::from_iter(by_prefix.filter_map(|dues| Self::largest(dues, now)));
        waves.sort_by_key(|wave| wave.start);
        waves
    }

    fn largest(dues: &[Due], now: u64) -> Option<Self> {
        let mut sums = vec![0.0];
        dues.iter().for_each(|due| sums.push(sums[sums.len() - 1] + due.keys));
        let index_at = |time: u64| dues.partition_point(|due| due.deadline < time);
        let starting_at = |(first, &Due { prefix, deadline: start, .. }): (usize, &Due)| {
            // A second matters a minute ahead, and a minute does an hour ahead.
            let width = (start.saturating_sub(now) / 20).clamp(1000, 60_000);
            let after = index_at(start + width);
            let keys = sums[after] - sums[first];
            if keys < LEAST_KEYS || after - first < LEAST_SAMPLED {
                return None;
            }
            let earlier = index_at(start.saturating_sub(NEIGHBOURS * width));
            let around = sums[index_at(start + (1 + NEIGHBOURS) * width)] - sums[earlier] - keys;
            let wave = Self { prefix, keys, start, end: dues[after - 1].deadline };
            (keys >= CONTRAST * around / (2 * NEIGHBOURS) as f64).then_some(wave)
        };
        dues.iter().enumerate().filter_map(starting_at).max_by(|a, b| a.keys.total_cmp(&b.keys))
    }
}
