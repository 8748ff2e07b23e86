//! A shard's counters and memory over the last hour.

use std::collections::VecDeque;

const STEP_MS: u64 = 5000;
const STEPS: usize = 720;

#[derive(Clone, Copy, Default)]
pub struct Moment {
    /// In a history, all but the last are on a multiple of its step, so that shards line up.
    pub time: u64,
    pub hits: u64,
    pub misses: u64,
    pub evicted: u64,
    pub used: usize,
    pub evictable: usize,
}

impl Moment {
    /// With another shard's figures for the same time.
    pub fn and(self, other: &Self) -> Self {
        Self {
            time: self.time,
            hits: self.hits + other.hits,
            misses: self.misses + other.misses,
            evicted: self.evicted + other.evicted,
            used: self.used + other.used,
            evictable: self.evictable + other.evictable,
        }
    }
}

#[derive(Default)]
pub(super) struct History(VecDeque<Moment>);

impl History {
    pub(super) fn add(&mut self, moment: Moment) {
        let time = moment.time - moment.time % STEP_MS;
        if self.0.back().is_some_and(|last| last.time >= time) {
            return;
        }
        if self.0.len() == STEPS {
            self.0.pop_front();
        }
        self.0.push_back(Moment { time, ..moment });
    }

    pub(super) fn until(&self, present: Moment) -> impl Iterator<Item = Moment> {
        self.0.iter().copied().filter(move |past| past.time < present.time).chain([present])
    }

    pub(super) fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<Moment>()
    }
}
