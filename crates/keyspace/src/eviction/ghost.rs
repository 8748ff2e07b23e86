//! What is remembered of evicted keys: about two bytes for each key in the cache.

const ENTRY_BITS: u32 = 12;
const ENTRIES: u32 = u64::BITS / ENTRY_BITS;
const LEVEL_BITS: u32 = 2;
const MAX_LEVEL: u8 = (1 << LEVEL_BITS) - 1;
const KEYS_PER_BUCKET: usize = 4;

/// Each bucket is a queue of fingerprints with their levels, the newest in the lowest bits.
#[derive(Default)]
pub(super) struct Ghost(Vec<u64>);

impl Ghost {
    pub(super) fn bytes_for(keys: usize) -> usize {
        keys / KEYS_PER_BUCKET * size_of::<u64>()
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }

    /// Starts afresh if the cache has far more keys, or far fewer, than it was made for.
    pub(super) fn fit(&mut self, keys: usize) {
        let buckets = keys / KEYS_PER_BUCKET;
        if !(buckets - buckets / 3..=buckets * 2).contains(&self.0.len()) {
            self.0 = vec![0; buckets];
        }
    }

    #[inline]
    pub(super) fn remember(&mut self, hash: u64, level: u8) {
        if let Some(bucket) = self.bucket(hash) {
            let entry = fingerprint(hash) << LEVEL_BITS | u64::from(level.min(MAX_LEVEL));
            *bucket = (*bucket << ENTRY_BITS | entry) % (1 << (ENTRIES * ENTRY_BITS));
        }
    }

    /// Forgets a key, and returns the level that it had.
    #[inline]
    pub(super) fn recall(&mut self, hash: u64) -> Option<u8> {
        let bucket = self.bucket(hash)?;
        let entry = |shift: u32| (*bucket >> shift) % (1 << ENTRY_BITS);
        let mut shifts = (0..ENTRIES).map(|index| index * ENTRY_BITS);
        let shift = shifts.find(|shift| entry(*shift) >> LEVEL_BITS == fingerprint(hash))?;
        let level = entry(shift) as u8 & MAX_LEVEL;
        *bucket = (*bucket >> (shift + ENTRY_BITS) << shift) | (*bucket % (1 << shift));
        Some(level)
    }

    #[inline]
    fn bucket(&mut self, hash: u64) -> Option<&mut u64> {
        let index = (u128::from(hash) * self.0.len() as u128) >> u64::BITS;
        self.0.get_mut(index as usize)
    }
}

/// Never zero, which is an empty entry.
#[inline]
fn fingerprint(hash: u64) -> u64 {
    (hash % (1 << (ENTRY_BITS - LEVEL_BITS))).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_recalls_its_last_five_keys_once_each() {
        let mut ghost = Ghost::default();
        ghost.fit(KEYS_PER_BUCKET);
        (1..=6).for_each(|key| ghost.remember(key, key as u8 - 2 * u8::from(key > 1)));
        let recalled = [4, 4, 1, 6, 2, 3, 5].map(|key| ghost.recall(key));
        assert_eq!(recalled, [Some(2), None, None, Some(3), Some(0), Some(1), Some(3)]);
    }
}
