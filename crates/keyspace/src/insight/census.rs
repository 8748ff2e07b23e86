//! What a shard holds, judged from a sample of its keys.

use potsherd_store::{Dict, Entry};

use super::{Measure, Prefix, Tallies, find};
use crate::{Db, Shard};

/// A table that was just emptied may have this many empty buckets to pass for each key.
const BUCKETS_PER_KEY: usize = 16;

/// About this many keys have this deadline.
pub struct Due {
    pub prefix: Prefix,
    pub deadline: u64,
    pub keys: f64,
}

#[derive(Default)]
pub struct Census<'a> {
    pub tallies: Tallies,
    pub deadlines: Vec<Due>,
    pub large_keys: Vec<(Db, Entry<'a>)>,
    pub sampled: usize,
}

impl Census<'_> {
    fn count(&mut self, entry: &Entry, keys: f64, bytes: f64) {
        let prefix = Prefix::of(entry.name());
        let tally = self.tallies.of(prefix);
        tally[Measure::Keys] += keys;
        tally[Measure::Bytes] += bytes;
        match entry.deadline() {
            Some(deadline) => self.deadlines.push(Due { prefix, deadline, keys }),
            None => {
                tally[Measure::KeysWithoutTtl] += keys;
                tally[Measure::BytesWithoutTtl] += bytes;
            }
        }
        self.sampled += 1;
    }
}

impl Shard {
    /// Looks at about `count` keys, and at the largest. It is exact if that is all of them.
    pub fn census(&self, count: usize) -> Census<'_> {
        let mut census = Census::default();
        let keys = self.key_count();
        for (dict, db) in self.dbs.iter().zip(0..).filter(|(dict, _)| !dict.is_empty()) {
            let known = self.insight.largest.0.iter().filter(|known| known.db == db);
            let large = Vec::from_iter(known.filter_map(|known| find(&self.dbs, db, known.hash)));
            let mut sample = sample_of(dict, (count * dict.len()).div_ceil(keys));
            sample.retain(|entry| large.iter().all(|large| large.name() != entry.name()));

            let bytes = |entries: &[Entry]| entries.iter().map(Entry::footprint).sum::<usize>();
            let key_weight = (dict.len() - large.len()) as f64 / sample.len() as f64;
            let byte_weight = (dict.totals().bytes - bytes(&large)) as f64 / bytes(&sample) as f64;
            for (entries, keys, scale) in [(&sample, key_weight, byte_weight), (&large, 1.0, 1.0)] {
                for entry in entries.iter().filter(|entry| self.is_live(entry)) {
                    let (own, share) = (entry.footprint(), entry.cost() - entry.footprint());
                    census.count(entry, keys, own as f64 * scale + share as f64 * keys);
                }
            }
            let live = large.into_iter().filter(|entry| self.is_live(entry));
            census.large_keys.extend(live.map(|entry| (db, entry)));
        }
        census
    }
}

/// A scan goes in the order of a keyed hash, so its start is a fair sample.
fn sample_of(dict: &Dict, count: usize) -> Vec<Entry<'_>> {
    let (mut sample, mut cursor) = (Vec::new(), 0);
    for _ in 0..(count * BUCKETS_PER_KEY).max(4096) {
        cursor = dict.scan(cursor, |entry| sample.push(entry));
        if cursor == 0 || sample.len() >= count {
            break;
        }
    }
    sample
}
