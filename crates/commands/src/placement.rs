//! Which shard owns a key.

use potsherd_store::{HashSlot, Key, KeyHasher, hash_tag, slot_of};

#[derive(Clone)]
pub struct Placement {
    pub hasher: KeyHasher,
    pub shards: usize,
    /// In cluster mode, all the keys of a slot share a shard.
    pub by_slot: bool,
}

impl Placement {
    /// Keys with the same `{hash tag}` share a shard.
    #[inline(always)]
    pub fn shard_of(&self, key: Key) -> usize {
        if self.shards == 1 {
            return 0;
        }
        if self.by_slot {
            return self.shard_of_slot(slot_of(key.name));
        }
        let hash = hash_tag(key.name).map_or(key.hash, |tag| self.hasher.hash(tag));
        // These are the bits that a shard's table does not use.
        (((hash >> 8) & 0xff_ffff) as usize * self.shards) >> 24
    }

    /// Steps of the golden ratio spread any range of slots evenly.
    #[inline(always)]
    pub fn shard_of_slot(&self, slot: HashSlot) -> usize {
        (usize::from(slot.wrapping_mul(40_503)) * self.shards) >> 16
    }
}
