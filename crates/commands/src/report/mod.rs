//! What all the shards have learnt, put together. Every shard must be in hand.

mod doctor;
mod mass_expiry;
mod wording;

use std::collections::BTreeMap;

use potsherd_keyspace::{Db, FACTORS, MAX_NAME_LEN, Misses, Tallies};
pub use potsherd_keyspace::{Measure, Moment, Prefix, Tally};

pub use self::doctor::Finding;
use self::mass_expiry::Wave;
pub use self::wording::{Count, Percent, Quoted, Size};
use crate::Context;

/// How many keys a census looks at in all, and at least on each shard.
const CENSUS_KEYS: usize = 4096;
const CENSUS_KEYS_PER_SHARD: usize = 128;

pub struct Report {
    pub contents: Contents,
    pub hot_keys: Vec<HotKey>,
    pub curve: Curve,
    /// Oldest first.
    pub history: Vec<Moment>,
    /// What keys may take, under a limit.
    pub room: Option<usize>,
    pub findings: Vec<Finding>,
}

impl Report {
    pub fn of(cx: &Context) -> Self {
        let mut report = Self {
            contents: Contents::of(cx),
            hot_keys: hot_keys(cx, 10),
            curve: Curve::of(cx),
            history: history(cx),
            room: room(cx),
            findings: Vec::new(),
        };
        report.findings = doctor::examine(cx, &report);
        report
    }
}

fn room(cx: &Context) -> Option<usize> {
    let limit = cx.settings.maxmemory as usize;
    (limit > 0).then(|| cx.server.room_for_keys(limit, 0))
}

struct LargeKey {
    db: Db,
    name: Vec<u8>,
    bytes: usize,
}

pub struct Contents {
    /// The largest first.
    pub prefixes: Vec<(Prefix, Tally)>,
    pub sampled: usize,
    large_keys: Vec<LargeKey>,
    waves: Vec<Wave>,
    /// By shard: the prefix that it has most keys of.
    commonest: Vec<Option<Prefix>>,
}

impl Contents {
    pub(crate) fn of(cx: &Context) -> Self {
        let (mut tallies, mut deadlines) = (Tallies::default(), Vec::new());
        let (mut large_keys, mut commonest, mut sampled) = (Vec::new(), Vec::new(), 0);
        for shard in cx.shards.iter() {
            let census = shard.census((CENSUS_KEYS / cx.shards.len()).max(CENSUS_KEYS_PER_SHARD));
            tallies.add(&census.tallies);
            tallies.add(shard.tallies());
            commonest.push(greatest(census.tallies.iter(), |it| it[Measure::Keys]).map(|it| it.0));
            large_keys.extend(census.large_keys.iter().map(|(db, entry)| {
                let name = entry.name()[..entry.name().len().min(MAX_NAME_LEN)].to_vec();
                LargeKey { db: *db, name, bytes: entry.cost() }
            }));
            deadlines.extend(census.deadlines);
            sampled += census.sampled;
        }
        tallies.condense();
        let mut prefixes = Vec::from_iter(tallies.iter().map(|(prefix, tally)| (prefix, *tally)));
        prefixes.sort_by(|(a, first), (b, second)| {
            second[Measure::Bytes].total_cmp(&first[Measure::Bytes]).then(a.cmp(b))
        });
        large_keys.sort_by_key(|key| std::cmp::Reverse(key.bytes));
        Self { prefixes, sampled, large_keys, waves: Wave::find(deadlines, cx.now), commonest }
    }

    fn greatest(&self, weigh: impl Fn(&Tally) -> f64) -> Option<(Prefix, &Tally)> {
        greatest(self.prefixes.iter().map(|(prefix, tally)| (*prefix, tally)), weigh)
    }
}

fn greatest<'a>(
    rows: impl Iterator<Item = (Prefix, &'a Tally)>,
    weigh: impl Fn(&Tally) -> f64,
) -> Option<(Prefix, &'a Tally)> {
    rows.max_by(|(_, first), (_, second)| weigh(first).total_cmp(&weigh(second)))
}

pub struct HotKey {
    pub name: Vec<u8>,
    pub db: Db,
    pub shard: usize,
    pub per_second: f64,
    /// Of all recent lookups.
    pub share: f64,
    lookups: f64,
}

/// The hottest first.
pub(crate) fn hot_keys(cx: &Context, count: usize) -> Vec<HotKey> {
    let heats = Vec::from_iter(cx.shards.iter().map(|shard| shard.heat()));
    let all_lookups: f64 = heats.iter().map(|heat| heat.lookups).sum();
    let by_shard = heats.iter().enumerate();
    let mut keys = Vec::from_iter(
        by_shard.flat_map(|(shard, heat)| heat.keys.iter().map(move |key| (shard, *key))),
    );
    keys.sort_by(|(_, first), (_, second)| second.lookups.total_cmp(&first.lookups));
    let described = keys.into_iter().take(count).map(|(shard, key)| HotKey {
        name: key.name.clone(),
        db: key.db,
        shard,
        per_second: key.lookups / heats[shard].seconds,
        share: key.lookups / all_lookups,
        lookups: key.lookups,
    });
    described.collect()
}

pub struct Point {
    pub factor: f64,
    pub bytes: f64,
    pub miss_ratio: f64,
}

pub struct Curve {
    /// Empty until something has been read.
    pub points: Vec<Point>,
    pub reads: f64,
    pub sampled_keys: usize,
}

impl Curve {
    pub(crate) fn of(cx: &Context) -> Self {
        let misses =
            cx.shards.iter().map(|shard| shard.misses()).fold(Misses::default(), Misses::and);
        let today = room(cx).unwrap_or_else(|| cx.shards.iter().map(|it| it.used_bytes()).sum());
        let point =
            |(factor, miss_ratio)| Point { factor, bytes: today as f64 * factor, miss_ratio };
        let points = FACTORS.into_iter().zip(misses.ratios().into_iter().flatten()).map(point);
        Self { points: points.collect(), reads: misses.reads, sampled_keys: misses.sampled_keys }
    }
}

/// Only the moments that every shard has.
fn history(cx: &Context) -> Vec<Moment> {
    let mut sums = BTreeMap::<u64, (usize, Moment)>::new();
    for moment in cx.shards.iter().flat_map(|shard| shard.history()) {
        let (shards, sum) = sums.entry(moment.time).or_default();
        (*shards, *sum) = (*shards + 1, moment.and(sum));
    }
    sums.into_values()
        .filter(|(shards, _)| *shards == cx.shards.len())
        .map(|(_, sum)| sum)
        .collect()
}
