//! How often the cache would miss with less memory, or with more.
//!
//! The keys whose hash is under a threshold are played through small models of the cache, under its
//! own policy. The idea is that of miniature simulations (Waldspurger and others, 2017).

use hashbrown::HashTable;
use potsherd_settings::{Policy, Settings};
use potsherd_store::SEGMENT_BYTES;
use slab::Slab;

use super::miniature::{Item, Miniature, SIZES, Sample};
use crate::{Access, Db, Moment, Stats};

/// The models' sizes, as multiples of today's.
pub const FACTORS: [f64; SIZES] = [0.25, 0.5, 1.0, 2.0, 4.0];
const TODAY: usize = 2;
const MAX_SAMPLES: usize = 4000;
/// A model's eviction takes about as long as this many lookups in all of the models.
const EVICTION_COST: u32 = 6;
/// In lookups. More work than this makes the sample smaller.
const WORK_PER_SECOND: f64 = 100_000.0;
const WORK_IN_A_BURST: u32 = 1_000_000;
const HALF_LIFE_SECONDS: f64 = 900.0;
/// The sample widens after it has had room to spare for this long.
const PATIENCE_SECONDS: f64 = 60.0;

type Name = (Db, u64);

/// What keys may take and what they do take, on all shards together.
#[derive(Clone, Copy)]
pub struct Room {
    pub limit: usize,
    pub used: usize,
    pub shards: usize,
}

/// Recent reads. Older ones count for less.
#[derive(Clone, Copy, Default)]
pub struct Misses {
    pub reads: f64,
    pub sampled_keys: usize,
    real: f64,
    modelled: [f64; SIZES],
}

impl Misses {
    pub fn and(mut self, other: Self) -> Self {
        self.reads += other.reads;
        self.sampled_keys += other.sampled_keys;
        self.real += other.real;
        self.modelled.iter_mut().zip(other.modelled).for_each(|(own, more)| *own += more);
        self
    }

    /// The ratio at today's size is known, so the models only say how far the others lie from it.
    pub fn ratios(&self) -> Option<[f64; SIZES]> {
        let ratio = |misses| (self.real + misses - self.modelled[TODAY]) / self.reads;
        let mut ratios = self.modelled.map(|misses| ratio(misses).clamp(0.0, 1.0));
        (0..TODAY).rev().for_each(|size| ratios[size] = ratios[size].max(ratios[size + 1]));
        (TODAY + 1..SIZES).for_each(|size| ratios[size] = ratios[size].min(ratios[size - 1]));
        (self.reads >= 0.5).then_some(ratios)
    }
}

pub(crate) struct Curve {
    pub(crate) room: Option<Room>,
    /// What this shard's keys took when it last looked.
    used: usize,
    threshold: u64,
    samples: Slab<Sample>,
    index: HashTable<u16>,
    models: [Miniature; SIZES],
    /// Those in force, since the counts mean nothing under others.
    settings: (Policy, u64),
    misses: Misses,
    /// The shard's hits and misses when they were last added to those.
    counted: (u64, u64),
    work_left: u32,
    seconds_at_ease: f64,
}

impl Curve {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            room: None,
            used: 0,
            threshold: u64::MAX,
            samples: Slab::new(),
            index: HashTable::new(),
            models: std::array::from_fn(|size| Miniature::new(size, settings.maxmemory_policy)),
            settings: (settings.maxmemory_policy, settings.maxmemory),
            misses: Misses::default(),
            counted: (0, 0),
            work_left: WORK_IN_A_BURST,
            seconds_at_ease: 0.0,
        }
    }

    pub(crate) fn configure(&mut self, settings: &Settings, stats: &Stats) {
        if self.settings.0 != settings.maxmemory_policy {
            *self = Self { room: self.room, used: self.used, ..Self::new(settings) };
        } else if self.settings.1 == settings.maxmemory {
            return;
        }
        self.settings.1 = settings.maxmemory;
        self.restart_counts(stats);
    }

    pub(crate) fn restart_counts(&mut self, stats: &Stats) {
        (self.misses, self.counted) = (Misses::default(), (stats.hits, stats.misses));
    }

    #[inline(always)]
    pub(crate) fn follows(&self, hash: u64) -> bool {
        scrambled(hash) <= self.threshold
    }

    /// `found` is what the real cache holds. A model that misses it is filled with that.
    pub(crate) fn read(&mut self, name: Name, found: Option<Item>, now: u64, access: &Access) {
        let known = self.find(name).filter(|id| self.samples[*id].item.deadline >= now);
        let weight = 1.0 / self.rate();
        for (size, model) in self.models.iter_mut().enumerate() {
            match known.map(|id| &mut self.samples[id]) {
                Some(sample) if model.holds(sample) => model.touch(sample, access),
                // It came from a snapshot, or before the sample took it in.
                None if found.is_some() && size >= TODAY => {}
                _ => self.misses.modelled[size] += weight,
            }
        }
        match known {
            Some(id) => self.samples[id].is_awaited = found.is_none(),
            None => self.remove(name),
        }
        match found {
            Some(item) => self.write(name, item, false, access),
            None => self.spend(1),
        }
    }

    pub(crate) fn write(&mut self, name: Name, item: Item, is_use: bool, access: &Access) {
        let id = self.find(name).unwrap_or_else(|| self.add(Sample::new(name, item)));
        // A model that had a hit would have seen no fill.
        let is_use = !std::mem::take(&mut self.samples[id].is_awaited) && is_use;
        self.models.iter_mut().for_each(|model| model.resize(&self.samples[id], item));
        self.samples[id].item = item;
        for model in &mut self.models {
            if !model.holds(&self.samples[id]) {
                model.insert(&mut self.samples, id, access);
            } else if is_use {
                model.touch(&mut self.samples[id], access);
            }
        }
        let evictions = self.make_room(access);
        self.spend(1 + evictions * EVICTION_COST);
    }

    pub(crate) fn remove(&mut self, name: Name) {
        self.find(name).inspect(|id| self.forget(*id));
    }

    pub(crate) fn retain(&mut self, keeps: impl Fn(Db) -> bool) {
        self.forget_all(|sample| !keeps(sample.db));
    }

    pub(crate) fn age(&mut self, seconds: f64, moment: &Moment) {
        let (misses, kept) =
            (self.plus(moment.hits, moment.misses), 0.5f64.powf(seconds / HALF_LIFE_SECONDS));
        self.misses = Misses {
            reads: misses.reads * kept,
            real: misses.real * kept,
            modelled: misses.modelled.map(|misses| misses * kept),
            ..misses
        };
        (self.counted, self.used) = ((moment.hits, moment.misses), moment.used);
        self.forget_all(|sample| sample.item.deadline < moment.time);

        let allowance = (seconds * WORK_PER_SECOND) as u32;
        let is_at_ease = self.work_left >= WORK_IN_A_BURST - (allowance / 3).min(WORK_IN_A_BURST)
            && self.samples.len() < MAX_SAMPLES / 3;
        self.work_left = self.work_left.saturating_add(allowance).min(WORK_IN_A_BURST);
        self.seconds_at_ease = if is_at_ease { self.seconds_at_ease + seconds } else { 0.0 };
        if self.seconds_at_ease >= PATIENCE_SECONDS {
            (self.threshold, self.seconds_at_ease) = (self.threshold.saturating_mul(2), 0.0);
        }
    }

    pub(crate) fn misses(&self, stats: &Stats) -> Misses {
        self.plus(stats.hits, stats.misses)
    }

    pub(crate) fn bytes(&self) -> usize {
        let models: usize = self.models.iter().map(Miniature::bytes).sum();
        models + self.samples.capacity() * size_of::<Sample>() + self.index.allocation_size()
    }

    fn plus(&self, hits: u64, misses: u64) -> Misses {
        let (hits, misses) = ((hits - self.counted.0) as f64, (misses - self.counted.1) as f64);
        let sampled_keys = self.samples.len();
        let counts = Misses { reads: hits + misses, real: misses, ..Misses::default() };
        Misses { sampled_keys, ..self.misses.and(counts) }
    }

    fn rate(&self) -> f64 {
        self.threshold as f64 / u64::MAX as f64
    }

    /// Returns how many evictions that took.
    fn make_room(&mut self, access: &Access) -> u32 {
        let today = match self.room {
            // A shard's part of the limit shows only once the cache is well filled.
            Some(Room { limit, used, shards }) if shards == 1 || used < limit / 2 => {
                (limit / shards) as f64
            }
            Some(Room { limit, used, shards }) => {
                let share = (self.used as f64 / used as f64).max(0.9 / shards as f64);
                limit as f64 * share.min(1.0)
            }
            None => self.models[TODAY].used as f64 / self.rate() + SEGMENT_BYTES as f64,
        };
        let (sizes, mut evictions) = (if self.room.is_some() { SIZES } else { TODAY }, 0);
        for (size, factor) in FACTORS.iter().enumerate().take(sizes) {
            let capacity = ((today * factor - SEGMENT_BYTES as f64) * self.rate()) as usize;
            while self.models[size].used > capacity && evictions < 64 {
                let victim = self.models[size].evict(&mut self.samples, access);
                evictions += 1;
                if !self.samples[victim].is_held() {
                    self.forget(victim);
                }
            }
        }
        evictions
    }

    /// Makes the sample smaller if it takes too much time or memory.
    fn spend(&mut self, work: u32) {
        self.work_left = self.work_left.saturating_sub(work);
        if self.work_left == 0 {
            self.work_left = WORK_PER_SECOND as u32 / 8;
        } else if self.samples.len() < MAX_SAMPLES {
            return;
        }
        self.threshold = (self.threshold / 4 * 3).max(u64::MAX >> 32);
        let threshold = self.threshold;
        self.forget_all(|sample| scrambled(sample.hash) > threshold);
    }

    fn find(&self, (db, hash): Name) -> Option<usize> {
        let is_it = |id: &u16| {
            let sample = &self.samples[usize::from(*id)];
            (sample.db, sample.hash) == (db, hash)
        };
        self.index.find(hash, is_it).map(|id| usize::from(*id))
    }

    fn add(&mut self, sample: Sample) -> usize {
        let (hash, id) = (sample.hash, self.samples.insert(sample));
        self.index.insert_unique(hash, id as u16, |id| self.samples[usize::from(*id)].hash);
        id
    }

    fn forget(&mut self, id: usize) {
        self.models.iter_mut().for_each(|model| model.remove(&mut self.samples, id));
        let hash = self.samples.remove(id).hash;
        let entry = self.index.find_entry(hash, |known| usize::from(*known) == id);
        entry.expect("every sample is in the index").remove();
    }

    fn forget_all(&mut self, is_unwanted: impl Fn(&Sample) -> bool) {
        let unwanted = self.samples.iter().filter(|(_, sample)| is_unwanted(sample));
        Vec::from_iter(unwanted.map(|(id, _)| id)).into_iter().for_each(|id| self.forget(id));
    }
}

/// The hash's own bits choose a shard, a bucket and a ghost, which must not bias the sample.
#[inline(always)]
fn scrambled(hash: u64) -> u64 {
    hash.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
