//! A model of the cache at another size, which holds only the keys of a sample and no values.

use potsherd_settings::Policy;
use potsherd_store::Entry;
use slab::Slab;

use super::order::{Order, Ranked};
use super::{Scope, Turnover, Used};
use crate::{Access, Db};

/// How many sizes are modelled.
pub(super) const SIZES: usize = 5;
/// The best of so many is about as good as what the real sampler finds with its pool.
const CANDIDATES: usize = 10;
const ABSENT: u16 = u16::MAX;

/// What matters about a key's value.
#[derive(Clone, Copy)]
pub(crate) struct Item {
    pub(super) deadline: u64,
    cost: u32,
}

impl Item {
    pub(crate) fn of(entry: &Entry) -> Self {
        let cost = entry.cost().try_into().unwrap_or(u32::MAX);
        Self { deadline: entry.deadline().unwrap_or(u64::MAX), cost }
    }

    fn deadline(&self) -> Option<u64> {
        Some(self.deadline).filter(|deadline| *deadline < u64::MAX)
    }
}

/// A key that at least one model holds.
pub(super) struct Sample {
    pub(super) hash: u64,
    pub(super) item: Item,
    pub(super) db: Db,
    /// Whether the real cache has just missed it, so that the next write is a fill.
    pub(super) is_awaited: bool,
    /// For each model: its access record, and where it is among the members.
    records: [u32; SIZES],
    places: [u16; SIZES],
}

impl Sample {
    pub(super) fn new((db, hash): (Db, u64), item: Item) -> Self {
        Self { hash, item, db, is_awaited: false, records: [0; SIZES], places: [ABSENT; SIZES] }
    }

    pub(super) fn is_held(&self) -> bool {
        self.places != [ABSENT; SIZES]
    }
}

impl Ranked for (u32, Item) {
    fn record(&self) -> u32 {
        self.0
    }

    fn deadline(&self) -> Option<u64> {
        self.1.deadline()
    }

    fn cost(&self) -> usize {
        self.1.cost as usize
    }
}

pub(super) struct Miniature {
    /// Which of a sample's records and places are this model's.
    column: usize,
    order: Order,
    spares_lasting_keys: bool,
    turnover: Turnover,
    random: fastrand::Rng,
    members: Vec<u16>,
    pub(super) used: usize,
}

impl Miniature {
    pub(super) fn new(column: usize, policy: Policy) -> Self {
        Self {
            column,
            order: Order::of(policy, 0),
            spares_lasting_keys: Scope::of(policy) == Scope::Volatile,
            turnover: Turnover::default(),
            random: fastrand::Rng::with_seed(column as u64),
            members: Vec::new(),
            used: 0,
        }
    }

    pub(super) fn holds(&self, sample: &Sample) -> bool {
        sample.places[self.column] != ABSENT
    }

    pub(super) fn touch(&mut self, sample: &mut Sample, access: &Access) {
        let record = &mut sample.records[self.column];
        let used = Used { record: *record, has_deadline: sample.item.deadline().is_some() };
        *record = self.order.after_use(used, access, &mut self.random);
    }

    pub(super) fn insert(&mut self, samples: &mut Slab<Sample>, id: usize, access: &Access) {
        let sample = &mut samples[id];
        sample.places[self.column] = self.members.len() as u16;
        sample.records[self.column] = self.order.of_new_key(sample.hash, access);
        self.members.push(id as u16);
        self.used += sample.item.cost as usize;
        self.turnover.advance(sample.item.cost as usize, self.used);
        self.order.set_time(&self.turnover, || self.members.len());
    }

    /// Call this before the sample's item is replaced.
    pub(super) fn resize(&mut self, sample: &Sample, item: Item) {
        if self.holds(sample) {
            self.used = self.used + item.cost as usize - sample.item.cost as usize;
        }
    }

    pub(super) fn remove(&mut self, samples: &mut Slab<Sample>, id: usize) {
        let place = std::mem::replace(&mut samples[id].places[self.column], ABSENT);
        if place == ABSENT {
            return;
        }
        self.used -= samples[id].item.cost as usize;
        self.members.swap_remove(place.into());
        if let Some(moved) = self.members.get(usize::from(place)) {
            samples[usize::from(*moved)].places[self.column] = place;
        }
    }

    /// It must hold something. Returns the victim.
    pub(super) fn evict(&mut self, samples: &mut Slab<Sample>, access: &Access) -> usize {
        // Fetching them all first lets their cache misses overlap.
        let ids = [(); CANDIDATES].map(|()| self.random.usize(..self.members.len()));
        let ids = ids.map(|place| usize::from(self.members[place]));
        let keys = ids.map(|id| (samples[id].records[self.column], samples[id].item));
        let candidates = ids.into_iter().zip(keys).map(|(id, key)| {
            let is_spared = self.spares_lasting_keys && key.deadline().is_none();
            (is_spared, self.order.rank(&key, access, &mut self.random), id)
        });
        let (_, _, id) = candidates.min().expect("there are candidates");
        let Sample { hash, records, .. } = samples[id];
        self.order.evicted(hash, records[self.column], access, self.members.len());
        self.remove(samples, id);
        id
    }

    pub(super) fn bytes(&self) -> usize {
        self.members.capacity() * size_of::<u16>() + self.order.bytes()
    }
}
