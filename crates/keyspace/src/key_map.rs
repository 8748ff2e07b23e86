//! Something kept for a few keys, whether or not they exist.

use hashbrown::HashTable;
use potsherd_store::Key;

use crate::Db;

struct Slot<V> {
    db: Db,
    name: Box<[u8]>,
    hash: u64,
    value: V,
}

impl<V> Slot<V> {
    fn is(&self, db: Db, key: Key) -> bool {
        self.db == db && *self.name == *key.name
    }
}

#[derive(Default)]
pub(crate) struct KeyMap<V>(HashTable<Slot<V>>);

impl<V: Default> KeyMap<V> {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = (Db, Key<'_>)> {
        self.0.iter().map(|slot| (slot.db, Key { name: &slot.name, hash: slot.hash }))
    }

    pub(crate) fn remove_any(&mut self, random: &mut fastrand::Rng) -> Option<(Box<[u8]>, V)> {
        let (buckets, start) = (self.0.num_buckets(), random.usize(..));
        let mut indexes = (0..buckets).map(|step| start.wrapping_add(step) % buckets);
        let index = indexes.find(|index| self.0.get_bucket(*index).is_some())?;
        let (slot, _) = self.0.get_bucket_entry(index).ok()?.remove();
        self.shrink_if_sparse();
        Some((slot.name, slot.value))
    }

    fn shrink_if_sparse(&mut self) {
        if self.0.len() < self.0.capacity() / 8 {
            self.0.shrink_to(self.0.len() * 2, |slot| slot.hash);
        }
    }

    pub(crate) fn get_mut(&mut self, db: Db, key: Key) -> Option<&mut V> {
        self.0.find_mut(key.hash, |slot| slot.is(db, key)).map(|slot| &mut slot.value)
    }

    pub(crate) fn get_or_default(&mut self, db: Db, key: Key) -> &mut V {
        let new = || Slot { db, name: key.name.into(), hash: key.hash, value: V::default() };
        let entry = self.0.entry(key.hash, |slot| slot.is(db, key), |slot| slot.hash);
        &mut entry.or_insert_with(new).into_mut().value
    }

    pub(crate) fn remove(&mut self, db: Db, key: Key) -> Option<V> {
        let (slot, _) = self.0.find_entry(key.hash, |slot| slot.is(db, key)).ok()?.remove();
        self.shrink_if_sparse();
        Some(slot.value)
    }

    pub(crate) fn retain(&mut self, mut keep: impl FnMut(Db, Key, &mut V) -> bool) {
        self.0.retain(|slot| {
            keep(slot.db, Key { name: &slot.name, hash: slot.hash }, &mut slot.value)
        });
        self.shrink_if_sparse();
    }
}
