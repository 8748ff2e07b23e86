use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64_with_secret;

/// A key's name with its hash, which is computed once per command.
///
/// The table places a key by the hash's upper half and tags it with the lowest byte.
/// The three bytes between are left for choosing a shard.
#[derive(Clone, Copy, Debug)]
pub struct Key<'a> {
    pub name: &'a [u8],
    pub hash: u64,
}

/// A keyed hash, so that clients cannot choose names that collide.
#[derive(Clone)]
pub struct KeyHasher {
    secret: Arc<[u8; 192]>,
}

impl KeyHasher {
    pub fn new(secret: [u8; 192]) -> Self {
        Self { secret: Arc::new(secret) }
    }

    /// A repeatable hasher, for tests and simulations.
    pub fn from_seed(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        Self::new(std::array::from_fn(|_| random.u8(..)))
    }

    #[inline]
    pub fn hash(&self, name: &[u8]) -> u64 {
        xxh3_64_with_secret(name, &*self.secret)
    }

    #[inline]
    pub fn key<'a>(&self, name: &'a [u8]) -> Key<'a> {
        Key { name, hash: self.hash(name) }
    }
}
