//! Learns from the traffic how many hits a key will earn for the time that it is kept.
//!
//! Keys are grouped by level and age. Each group's hazard, the chance of a hit in a tick, is its hits
//! over the time that keys have spent in it. The idea is LHD's (Beckmann, Chen and Cidon, 2018).

use crate::access::LEVELS;

pub(super) const MAX_AGE: u32 = 1535;
const BUCKETS: usize = bucket_of(MAX_AGE) + 1;
/// A group's first guess counts as much as this many hits.
const PRIOR_HITS: f32 = 32.0;
/// How much of its past each fit keeps.
const MEMORY: f32 = 0.985;

/// Two to each doubling of age. The second is empty.
#[inline(always)]
const fn bucket_of(age: u32) -> usize {
    ((age + 1) * (age + 1)).ilog2() as usize
}

/// The first age of a bucket, or of the next that has any.
fn start_of(bucket: usize) -> f32 {
    2f32.powf(bucket as f32 / 2.0).ceil() - 1.0
}

#[derive(Clone, Copy, Default)]
pub(super) struct Prospect {
    /// The hits that a key should earn a tick.
    pub(super) worth: f32,
    /// Whether keys of this age or more have had time for many hits, and have had none.
    pub(super) is_barren: bool,
}

#[derive(Clone, Copy, Default)]
struct Group {
    /// Since the last fit.
    new_hits: u32,
    visits: u32,
    hits: f32,
    /// In ticks, summed over keys.
    time: f32,
    prospect: Prospect,
}

pub(super) struct Hazards([[Group; BUCKETS]; LEVELS]);

impl Hazards {
    pub(super) fn new() -> Self {
        let mut hazards = Self([[Group::default(); BUCKETS]; LEVELS]);
        hazards.fit(0.0);
        hazards
    }

    #[inline(always)]
    pub(super) fn count_hit(&mut self, level: u8, age: u32) {
        let group = &mut self.0[usize::from(level)][bucket_of(age)];
        group.new_hits = group.new_hits.saturating_add(1);
    }

    /// Counts a key that the sampler came upon.
    #[inline(always)]
    pub(super) fn visit(&mut self, level: u8, age: u32) -> Prospect {
        let group = &mut self.0[usize::from(level)][bucket_of(age)];
        group.visits = group.visits.saturating_add(1);
        group.prospect
    }

    /// Takes in what has happened since the last fit, in which all keys together lived for `time`.
    /// The visits tell how that divides among the groups.
    pub(super) fn fit(&mut self, time: f32) {
        let visits: f32 = self.0.as_flattened().iter().map(|group| group.visits as f32).sum();
        for group in self.0.as_flattened_mut() {
            let (new_hits, share) = (group.new_hits as f32, group.visits as f32 / visits);
            (group.new_hits, group.visits) = (0, 0);
            if visits > 0.0 {
                group.hits = group.hits * MEMORY + new_hits;
                group.time = group.time * MEMORY + share * time;
            }
        }
        self.0.iter_mut().enumerate().for_each(|(level, groups)| appraise(level as f32, groups));
    }
}

/// A group is worth the best rate of hits that keeping a key from its age on can give. That may
/// come from a later age, as when keys are read in a loop.
fn appraise(level: f32, groups: &mut [Group; BUCKETS]) {
    let (mut hits, mut time, mut has_hits) = (0.0, 0.0, false);
    for (bucket, group) in groups.iter_mut().enumerate().rev() {
        let width = start_of(bucket + 1) - start_of(bucket);
        if width == 0.0 {
            continue;
        }
        let guess = 0.1 * (level + 1.0).powf(2.5) / (start_of(bucket) + width / 2.0);
        let hazard = (group.hits + PRIOR_HITS) / (group.time + PRIOR_HITS / guess);
        if hits <= hazard * time {
            (hits, time) = (0.0, 0.0);
        }
        let survival = 1.0 / (1.0 + hazard * width);
        (hits, time) = (survival * (hazard * width + hits), survival * (width + time));
        has_hits |= group.hits >= 1.0;
        group.prospect = Prospect {
            worth: hits / time * (1.0 + 0.1 * level),
            is_barren: !has_hits && group.time * guess >= PRIOR_HITS,
        };
    }
}
