//! The hash table of large sets, hashes and sorted sets.
//!
//! It holds records: byte strings in which a [`Format`] finds the member. It grows by linear
//! hashing. The low bits of a member's hash choose its chunk, and whenever the chunks are too full
//! on average, the next one in turn splits by one more bit. A chunk has no limit of its own, so
//! members that collide are only slower.

mod chunk;
mod directory;
#[cfg(test)]
mod tests;

use std::marker::PhantomData;

use chunk::{Chunk, Stored};
use directory::Directory;

use crate::allocation::allocated;
use crate::blocks::Mover;
use crate::hash::KeyHasher;
use crate::prefetch::Stage;

/// Average records to a chunk, above which one splits and below which two merge.
const SPLIT_ABOVE: usize = 40;
const MERGE_BELOW: usize = 16;
/// How many records one step of expiry looks at.
const EXPIRY_STEP: usize = 2048;
const NEVER: u64 = u64::MAX;

pub(crate) trait Format {
    fn member(record: &[u8]) -> &[u8];

    fn deadline(_record: &[u8]) -> Option<u64> {
        None
    }

    #[inline(always)]
    fn hash(hasher: &KeyHasher, member: &[u8]) -> u64 {
        hasher.hash(member)
    }
}

/// Where a record is. It holds until the table changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    chunk: usize,
    slot: usize,
}

/// The outcome of looking for a member, which a write then uses without looking again.
#[derive(Clone, Copy)]
pub(crate) struct Probe {
    hash: u64,
    pub(crate) place: Option<Place>,
}

#[derive(Clone)]
pub(crate) struct Members<F> {
    chunks: Directory,
    len: usize,
    hasher: KeyHasher,
    format: PhantomData<F>,
}

impl<F> std::fmt::Debug for Members<F> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Members").field("len", &self.len).finish_non_exhaustive()
    }
}

impl<F: Format> Members<F> {
    pub(crate) fn new(hasher: KeyHasher) -> Self {
        let mut chunks = Directory::new();
        chunks.push(Chunk::of(&[], NEVER));
        Self { chunks, len: 0, hasher, format: PhantomData }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// What the allocator holds for a boxed table. Chunks shared with a clone count in both.
    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        allocated(size_of::<Self>()) + self.chunks.bytes()
    }

    /// No record has an earlier deadline.
    #[inline]
    pub(crate) fn due(&self) -> Option<u64> {
        Some(self.chunks.due()).filter(|due| *due != NEVER)
    }

    #[inline(always)]
    pub(crate) fn get(&self, member: &[u8]) -> Option<&[u8]> {
        self.probe(member).1
    }

    #[inline(always)]
    pub(crate) fn probe(&self, member: &[u8]) -> (Probe, Option<&[u8]>) {
        let hash = F::hash(&self.hasher, member);
        let chunk = self.chunk_of(hash);
        let found = self.chunks.get(chunk).find(hash, |record| F::member(record) == member);
        let place = found.map(|(slot, _)| Place { chunk, slot });
        (Probe { hash, place }, found.map(|(_, record)| record))
    }

    #[inline]
    pub(crate) fn prefetch(&self, member: &[u8], stage: Stage) {
        let hash = F::hash(&self.hasher, member);
        self.chunks.get(self.chunk_of(hash)).prefetch_for(hash, stage);
    }

    #[inline]
    pub(crate) fn record(&self, place: Place) -> &[u8] {
        self.chunks.get(place.chunk).record(place.slot)
    }

    /// Adds or replaces the probed member's record, which `parts` make up and has `deadline`.
    #[inline]
    pub(crate) fn put(&mut self, probe: Probe, parts: &[&[u8]], deadline: Option<u64>) {
        self.chunks.edit(self.chunk_of(probe.hash), |chunk| {
            let due = chunk.due.min(deadline.unwrap_or(NEVER));
            match probe.place {
                Some(place) => chunk.replace(place.slot, probe.hash, parts),
                None => chunk.push(probe.hash, parts),
            }
            chunk.due = due;
        });
        self.len += usize::from(probe.place.is_none());
        if self.len > self.chunks.len() * SPLIT_ABOVE {
            self.split();
        }
    }

    pub(crate) fn remove(&mut self, place: Place) {
        self.chunks.edit(place.chunk, |chunk| chunk.remove(place.slot));
        self.len -= 1;
        self.merge_if_sparse();
    }

    pub(crate) fn iter(&self) -> Records<'_> {
        Records { chunks: &self.chunks, next: 0, current: chunk::Iter::default() }
    }

    /// Visits the few records at `cursor`, and returns the next cursor. A scan starts and ends at
    /// zero, and visits exactly once each member that is present throughout.
    ///
    /// A cursor is the low bits of a hash. Read backwards, those of a chunk form one range, which a
    /// split cuts in two; so counting backwards passes over every hash once.
    pub(crate) fn scan<'a>(&'a self, cursor: u32, mut visit: impl FnMut(&'a [u8])) -> u32 {
        let index = self.chunk_of(cursor.into());
        let half = self.chunks.len().next_power_of_two() / 2;
        let is_split = index >= half || index + half < self.chunks.len();
        let mask = (if is_split { half * 2 } else { half }).saturating_sub(1) as u32;
        let is_whole = cursor & !mask == 0;
        for stored in self.chunks.get(index).iter() {
            if is_whole || (self.hash_of(stored) as u32).reverse_bits() >= cursor.reverse_bits() {
                visit(stored.record());
            }
        }
        (cursor | !mask).reverse_bits().wrapping_add(1).reverse_bits()
    }

    /// Picks any record with equal chance, by trying slots until one is in use.
    pub(crate) fn random(&self, random: &mut fastrand::Rng) -> Option<Place> {
        let slots = self.chunks.fullest().min(self.len);
        if slots == 0 {
            return None;
        }
        let pick =
            || Place { chunk: random.usize(..self.chunks.len()), slot: random.usize(..slots) };
        std::iter::repeat_with(pick).find(|place| place.slot < self.chunks.get(place.chunk).len())
    }

    /// Does one step of removing the records whose deadline is before `now`.
    pub(crate) fn expire(&mut self, now: u64, mut expired: impl FnMut(&[u8])) {
        let mut removed = 0;
        self.chunks.sweep_due(now, EXPIRY_STEP, |chunk| {
            let (mut kept, mut due, work) = (Vec::with_capacity(chunk.len()), NEVER, chunk.len());
            for stored in chunk.iter() {
                match F::deadline(stored.record()).unwrap_or(NEVER) {
                    deadline if deadline < now => expired(stored.record()),
                    deadline => {
                        due = due.min(deadline);
                        kept.push(stored);
                    }
                }
            }
            removed += work - kept.len();
            *chunk = Chunk::of(&kept, due);
            work + SPLIT_ABOVE / 2
        });
        self.len -= removed;
        while self.merge_if_sparse() {}
    }

    /// Frees a piece of a table that nobody will read again.
    /// Returns how many allocations that was, which is zero once nothing is left.
    pub(crate) fn shed(&mut self) -> usize {
        self.chunks.pop().map_or(0, |chunk| chunk.allocations())
    }

    /// Moves what must move of the chunk at `index`. Returns the next index, if that one is valid.
    pub(crate) fn evacuate(&mut self, mover: &mut Mover, index: usize) -> Option<usize> {
        if (index < self.chunks.len()).then(|| self.chunks.get(index))?.must_move(mover) {
            self.chunks.edit(index, |chunk| chunk.evacuate(mover));
        }
        Some(index + 1)
    }

    #[inline(always)]
    fn chunk_of(&self, hash: u64) -> usize {
        let mask = self.chunks.len().next_power_of_two() - 1;
        let index = hash as usize & mask;
        if index < self.chunks.len() { index } else { index & (mask >> 1) }
    }

    fn hash_of(&self, stored: Stored) -> u64 {
        match stored {
            Stored::Inline { record, .. } => F::hash(&self.hasher, F::member(record)),
            Stored::Outsized(outsized) => outsized.hash,
        }
    }

    #[cold]
    fn split(&mut self) {
        let bit = 1 << self.chunks.len().ilog2();
        let index = self.chunks.len() - bit;
        let old = self.chunks.get(index);
        old.prefetch();
        let mut sides = [(); 2].map(|()| Vec::with_capacity(old.len()));
        for stored in old.iter() {
            sides[usize::from(self.hash_of(stored) as usize & bit != 0)].push(stored);
        }
        let [low, high] = sides.map(|records| Chunk::of(&records, old.due));
        self.chunks.edit(index, |chunk| *chunk = low);
        self.chunks.push(high);
    }

    fn merge_if_sparse(&mut self) -> bool {
        let is_sparse = self.chunks.len() > 1 && self.len < self.chunks.len() * MERGE_BELOW;
        if is_sparse && let Some(high) = self.chunks.pop() {
            let index = self.chunks.len() - (1 << self.chunks.len().ilog2());
            self.chunks.edit(index, |low| {
                let records: Vec<_> = low.iter().chain(high.iter()).collect();
                *low = Chunk::of(&records, low.due.min(high.due));
            });
        }
        is_sparse
    }
}

#[derive(Clone)]
pub(crate) struct Records<'a> {
    chunks: &'a Directory,
    next: usize,
    current: chunk::Iter<'a>,
}

impl<'a> Iterator for Records<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        loop {
            if let Some(stored) = self.current.next() {
                return Some(stored.record());
            }
            if self.next == self.chunks.len() {
                return None;
            }
            self.current = self.chunks.get(self.next).iter();
            self.next += 1;
            if self.next < self.chunks.len() {
                self.chunks.get(self.next).prefetch();
            }
        }
    }
}
