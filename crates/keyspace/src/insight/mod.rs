//! What a shard learns about its keys and its traffic, from samples. It is always on, so it is small,
//! and a lookup that is not sampled costs two comparisons.

mod census;
mod history;
mod hot_keys;
mod largest;
mod prefix;
mod sampler;
mod tallies;

use potsherd_settings::Settings;
use potsherd_store::{Entry, Key, Position};

pub use census::{Census, Due};
pub use history::Moment;
pub use hot_keys::{Heat, HotKey, MAX_NAME_LEN};
pub use prefix::Prefix;
pub use tallies::{Measure, Tallies, Tally};

use self::history::History;
use self::hot_keys::HotKeys;
use self::largest::{LARGE, Largest};
use self::sampler::Sampler;
use crate::eviction::{Curve, Item, Misses, Room};
use crate::{Db, EventClass, Shard};

const PERIOD_MS: u64 = 1000;

pub(crate) struct Insight {
    /// Each kind of event has a sampler of its own, so that a rare kind is counted exactly.
    lookups: Sampler,
    evictions: Sampler,
    clearings: Sampler,
    pub(crate) curve: Curve,
    tallies: Tallies,
    hot_keys: HotKeys,
    largest: Largest,
    history: History,
    period_started: u64,
}

impl Insight {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            lookups: Sampler::default(),
            evictions: Sampler::default(),
            clearings: Sampler::default(),
            curve: Curve::new(settings),
            tallies: Tallies::default(),
            hot_keys: HotKeys::default(),
            largest: Largest::default(),
            history: History::default(),
            period_started: 0,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lookup {
    Read,
    Write,
    /// One that was noted as a write, and has turned out to be a read as well.
    AlsoRead,
}

impl Shard {
    #[inline(always)]
    pub(crate) fn note_lookup(&mut self, db: Db, key: Key, at: Option<Position>, lookup: Lookup) {
        let is_followed = lookup != Lookup::Write && self.insight.curve.follows(key.hash);
        if self.insight.lookups.count() | is_followed {
            self.study_lookup(db, key, at, lookup);
        }
    }

    #[cold]
    fn study_lookup(&mut self, db: Db, key: Key, at: Option<Position>, lookup: Lookup) {
        let Insight { lookups, curve, tallies, hot_keys, .. } = &mut self.insight;
        if let Some(weight) = lookups.take(&mut self.random) {
            if lookup != Lookup::AlsoRead {
                hot_keys.add(db, key, weight);
            }
            if lookup != Lookup::Write {
                let measure = if at.is_some() { Measure::Hits } else { Measure::Misses };
                tallies.of(Prefix::of(key.name))[measure] += weight;
            }
        }
        if lookup != Lookup::Write && curve.follows(key.hash) {
            let found = at.map(|at| Item::of(&self.dbs[usize::from(db)].get(at)));
            curve.read((db, key.hash), found, self.now, &self.access);
        }
    }

    #[inline(always)]
    pub(crate) fn note_write(&mut self, db: Db, key: Key, at: Option<Position>, class: EventClass) {
        let is_large = at.is_some_and(|at| self.dbs[usize::from(db)].get(at).footprint() >= LARGE);
        if is_large | self.insight.curve.follows(key.hash) {
            self.study_write(db, key, at, class);
        }
    }

    #[cold]
    fn study_write(&mut self, db: Db, key: Key, at: Option<Position>, class: EventClass) {
        let Insight { curve, largest, .. } = &mut self.insight;
        let entry = at.map(|at| self.dbs[usize::from(db)].get(at));
        entry.inspect(|entry| largest.offer(db, key.hash, entry.footprint()));
        match entry.as_ref().map(Item::of) {
            _ if !curve.follows(key.hash) => {}
            None => curve.remove((db, key.hash)),
            // A command that also sets a deadline announces that apart, and is one use.
            Some(item) => {
                curve.write((db, key.hash), item, class != EventClass::Generic, &self.access)
            }
        }
    }

    pub(crate) fn note_loaded(&mut self, db: Db, key: Key, at: Position) {
        self.insight.largest.offer(db, key.hash, self.dbs[usize::from(db)].get(at).footprint());
    }

    #[inline]
    pub(crate) fn note_eviction(&mut self, db: Db, at: Position) {
        self.stats.evicted += 1;
        let Insight { evictions, tallies, .. } = &mut self.insight;
        if evictions.count()
            && let Some(weight) = evictions.take(&mut self.random)
        {
            let name = self.dbs[usize::from(db)].get(at).name();
            tallies.of(Prefix::of(name))[Measure::Evictions] += weight;
        }
    }

    pub(crate) fn note_cleared_ttl(&mut self, key: Key) {
        self.stats.ttls_cleared += 1;
        let Insight { clearings, tallies, period_started, .. } = &mut self.insight;
        if clearings.count()
            && let Some(weight) = clearings.take(&mut self.random)
        {
            let tally = tallies.of(Prefix::of(key.name));
            tally[Measure::TtlsCleared] += weight;
            tally.last_cleared = self.now.max(*period_started);
        }
    }

    pub(crate) fn note_swap(&mut self, first: Db, second: Db) {
        self.insight.largest.swap(first, second);
        self.insight.curve.retain(|db| db != first && db != second);
    }

    #[inline]
    pub fn set_room(&mut self, room: Option<Room>) {
        self.insight.curve.room = room;
    }

    /// Ages the statistics and adds to their history, if it is time to.
    pub fn review_traffic(&mut self) {
        let elapsed = self.now.abs_diff(self.insight.period_started);
        if elapsed < PERIOD_MS {
            return;
        }
        let (moment, seconds) = (self.moment(), self.seconds_into_period());
        let insight = &mut self.insight;
        insight.period_started = self.now;
        for sampler in [&mut insight.lookups, &mut insight.evictions, &mut insight.clearings] {
            sampler.end_period();
        }
        insight.hot_keys.age(seconds);
        insight.curve.age(seconds, &moment);
        insight.largest.refresh(|db, hash| find(&self.dbs, db, hash).map(|it| it.footprint()));
        insight.history.add(moment);
    }

    fn seconds_into_period(&self) -> f64 {
        match self.insight.period_started {
            0 => 0.0,
            started => self.now.saturating_sub(started) as f64 / 1000.0,
        }
    }

    pub fn reset_statistics(&mut self) {
        self.stats = crate::Stats { changes: self.stats.changes, ..Default::default() };
        let insight = &mut self.insight;
        (insight.tallies, insight.hot_keys, insight.history) = Default::default();
        insight.period_started = self.now;
        insight.curve.restart_counts(&self.stats);
    }

    /// The traffic of each prefix, since the statistics were reset.
    pub fn tallies(&self) -> &Tallies {
        &self.insight.tallies
    }

    pub fn heat(&self) -> Heat<'_> {
        self.insight.hot_keys.heat(self.seconds_into_period())
    }

    pub fn misses(&self) -> Misses {
        self.insight.curve.misses(&self.stats)
    }

    /// About the last hour, oldest first, ending with the present.
    pub fn history(&self) -> impl Iterator<Item = Moment> {
        self.insight.history.until(self.moment())
    }

    pub fn statistics_bytes(&self) -> usize {
        let Insight { curve, tallies, hot_keys, history, .. } = &self.insight;
        size_of::<Insight>() + curve.bytes() + tallies.bytes() + hot_keys.bytes() + history.bytes()
    }

    fn moment(&self) -> Moment {
        Moment {
            time: self.now,
            hits: self.stats.hits,
            misses: self.stats.misses,
            evicted: self.stats.evicted,
            used: self.used_bytes() - self.freeing_bytes(),
            evictable: self.evictable_bytes(),
        }
    }
}

fn find(dbs: &[potsherd_store::Dict], db: Db, hash: u64) -> Option<Entry<'_>> {
    dbs.get(usize::from(db))?.find_by_hash(hash)
}
