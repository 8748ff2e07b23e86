//! The keys that have lately been looked up most.
//!
//! A key competes for a place in one small set. A newcomer wears down the weakest there, and takes
//! over once that is spent, so a count is never too high and a hot key is never disturbed.

use potsherd_store::Key;

use crate::Db;

const SETS: usize = 64;
const WAYS: usize = 4;
/// A longer name is cut short.
pub const MAX_NAME_LEN: usize = 128;
const HALF_LIFE_SECONDS: f64 = 20.0;

#[derive(Clone, Default)]
pub struct HotKey {
    pub db: Db,
    pub name: Vec<u8>,
    /// Older ones count for less.
    pub lookups: f64,
    hash: u64,
}

/// A shard's recent lookups.
pub struct Heat<'a> {
    pub keys: Vec<&'a HotKey>,
    /// Of all keys, and the time that they took, weighted in the same way.
    pub lookups: f64,
    pub seconds: f64,
}

#[derive(Default)]
pub(super) struct HotKeys {
    keys: Vec<HotKey>,
    lookups: f64,
    seconds: f64,
}

impl HotKeys {
    pub(super) fn add(&mut self, db: Db, key: Key, weight: f64) {
        self.keys.resize(SETS * WAYS, HotKey::default());
        self.lookups += weight;
        let set = &mut self.keys[(key.hash >> 32) as usize % SETS * WAYS..][..WAYS];
        if let Some(known) = set.iter_mut().find(|it| (it.db, it.hash) == (db, key.hash)) {
            known.lookups += weight;
            return;
        }
        let weakest = set.iter_mut().min_by(|a, b| a.lookups.total_cmp(&b.lookups));
        let weakest = weakest.expect("a set has ways");
        weakest.lookups -= weight;
        if weakest.lookups < 0.0 {
            (weakest.db, weakest.hash, weakest.lookups) = (db, key.hash, -weakest.lookups);
            key.name[..key.name.len().min(MAX_NAME_LEN)].clone_into(&mut weakest.name);
        }
    }

    pub(super) fn age(&mut self, seconds: f64) {
        let kept = 0.5f64.powf(seconds / HALF_LIFE_SECONDS);
        self.keys.iter_mut().for_each(|key| key.lookups *= kept);
        self.lookups *= kept;
        self.seconds = (self.seconds + seconds) * kept;
    }

    pub(super) fn heat(&self, seconds_since_aged: f64) -> Heat<'_> {
        Heat {
            keys: self.keys.iter().filter(|key| key.lookups >= 0.5).collect(),
            lookups: self.lookups,
            seconds: (self.seconds + seconds_since_aged).max(1.0),
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.keys.iter().map(|key| size_of::<HotKey>() + key.name.capacity()).sum()
    }
}
