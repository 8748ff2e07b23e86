//! Finding keys in groups, shortly before they are needed.
//!
//! A lookup misses the cache and the TLB twice, on the bucket and then on the entry. The CPU overlaps
//! such misses only if they are issued back to back, so each stage works out all of its addresses
//! before it asks for any. What the buckets say is kept, so that `find` need not read them again.

use super::{Dict, Position};
use crate::heap::LINES_PER_SLOT;
use crate::prefetch::prefetch;

/// The most lookups that one call can prepare for.
pub const PREFETCH_GROUP: usize = 64;
/// A dict this small stays in the CPU's cache.
const CACHED_BYTES: usize = 256 << 10;
const HINTS: usize = 512;

/// Likely positions, each under its key's hash mixed with the dict's generation.
#[derive(Default)]
pub(super) struct Hints(Option<Box<[Option<(u64, Position)>; HINTS]>>);

#[inline(always)]
fn index_of(hash: u64) -> usize {
    (hash >> 8) as usize % HINTS
}

impl Dict {
    pub fn prefetch(&mut self, hashes: &[u64]) {
        if self.used_bytes() < CACHED_BYTES {
            return;
        }
        let generation = self.generation();
        let hints = self.hints.0.get_or_insert_with(|| Box::new([None; HINTS]));
        let mut homes = [None; PREFETCH_GROUP];
        homes.iter_mut().zip(hashes).for_each(|(home, hash)| *home = self.table.home(*hash));
        let homes = homes[..hashes.len()].iter().flatten();
        homes.clone().for_each(|home| home.prefetch());

        let (mut lines, mut found) = ([[std::ptr::null(); LINES_PER_SLOT]; PREFETCH_GROUP], 0);
        for (home, &hash) in homes.zip(hashes) {
            if let Some((slot, handle)) = home.guess(hash) {
                hints[index_of(hash)] = Some((hash ^ generation, Position { slot, handle }));
                lines[found] = self.entries.heap.lines(handle);
                found += 1;
            }
        }
        lines[..found].as_flattened().iter().for_each(|line| prefetch(*line));
    }

    /// Where some key with this hash's tag is, if that is known without reading the table.
    #[inline(always)]
    pub(super) fn hint(&self, hash: u64) -> Option<Position> {
        let (check, at) = self.hints.0.as_ref()?[index_of(hash)]?;
        (check == hash ^ self.generation()).then_some(at)
    }

    /// Changes whenever a position may have ceased to hold its entry.
    #[inline(always)]
    fn generation(&self) -> u64 {
        self.entries.heap.frees() + self.table.rearrangements()
    }
}
