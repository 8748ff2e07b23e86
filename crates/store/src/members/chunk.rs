//! A few dozen records in one allocation.
//!
//! ```text
//! (tag:1 length:1) for each record ->   free   <- the records, the first one last
//! ```
//!
//! A length of zero means that the record has an allocation of its own.

use std::ops::Range;

use triomphe::Arc;
use wide::u8x16;

use super::NEVER;
use crate::allocation::{
    ARC_HEADER, allocated, concatenate, push_tightly, shrink_if_sparse, vec_bytes, with_room,
};
use crate::blocks::{Block, Mover};
use crate::prefetch::{Stage, prefetch, prefetch_all};

const SLOT: usize = 2;
const BLOCK: usize = 16;
const TAG_LANES: u32 = 0x5555;

/// A record that is empty or over 255 bytes long. It keeps its hash, so a split need not read it.
#[derive(Clone, Debug)]
pub(super) struct Outsized {
    pub(super) hash: u64,
    pub(super) record: Block,
}

impl Outsized {
    pub(super) fn bytes(&self) -> usize {
        self.record.footprint()
    }
}

#[derive(Clone, Debug, Default)]
struct Annex {
    /// In the order of their slots.
    records: Vec<Outsized>,
    bytes: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Stored<'a> {
    Inline { tag: u8, record: &'a [u8] },
    Outsized(&'a Outsized),
}

impl<'a> Stored<'a> {
    #[inline(always)]
    pub(super) fn record(self) -> &'a [u8] {
        match self {
            Self::Inline { record, .. } => record,
            Self::Outsized(outsized) => &outsized.record,
        }
    }

    fn inline_len(self) -> usize {
        match self {
            Self::Inline { record, .. } => record.len(),
            Self::Outsized(_) => 0,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Chunk {
    buffer: Block,
    annex: Option<Arc<Annex>>,
    count: u32,
    /// The length of the inline records.
    used: u32,
    /// No record here has an earlier deadline.
    pub(super) due: u64,
}

#[inline(always)]
fn tag_of(hash: u64) -> u8 {
    (hash >> 56) as u8
}

/// All that a block of the size would hold. Tags are read sixteen bytes at a time.
fn capacity_for(count: usize, used: usize) -> usize {
    let needed = (count * SLOT + used).max((count * SLOT).next_multiple_of(BLOCK));
    Block::capacity_for(needed)
}

impl Chunk {
    pub(super) fn of(records: &[Stored], due: u64) -> Self {
        let used = records.iter().map(|stored| stored.inline_len()).sum();
        let buffer = Block::new(capacity_for(records.len(), used));
        let mut chunk = Self { buffer, annex: None, count: 0, used: 0, due };
        for stored in records {
            match *stored {
                Stored::Inline { tag, record } => {
                    chunk.add_slot(tag, record.len()).copy_from_slice(record);
                }
                Stored::Outsized(outsized) => chunk.add_outsized(outsized.clone()),
            }
        }
        chunk
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.count as usize
    }

    #[inline]
    pub(super) fn bytes(&self) -> usize {
        let annex = |annex: &Arc<Annex>| {
            allocated(ARC_HEADER + size_of::<Annex>()) + vec_bytes(&annex.records) + annex.bytes
        };
        self.buffer.footprint() + self.annex.as_ref().map_or(0, annex)
    }

    pub(super) fn allocations(&self) -> usize {
        1 + self.annex.as_ref().map_or(0, |annex| annex.records.len())
    }

    #[inline(always)]
    pub(super) fn prefetch(&self) {
        prefetch_all(&self.buffer);
    }

    #[inline(always)]
    pub(super) fn prefetch_for(&self, hash: u64, stage: Stage) {
        match stage {
            Stage::Directory => {
                let start = std::ptr::from_ref(self).cast::<u8>();
                prefetch(start);
                prefetch(start.wrapping_add(size_of::<Self>() - 1));
            }
            Stage::Tags => prefetch_all(&self.buffer[..self.len() * SLOT]),
            Stage::Record => {
                // An insertion writes where the records start.
                prefetch(self.buffer[..].as_ptr_range().end.wrapping_sub(self.used as usize + 1));
                self.find(hash, |record| {
                    prefetch_all(record);
                    false
                });
            }
        }
    }

    /// The slot and the record with this hash that `is_match` accepts.
    #[inline(always)]
    pub(super) fn find(
        &self,
        hash: u64,
        is_match: impl Fn(&[u8]) -> bool,
    ) -> Option<(usize, &[u8])> {
        let tag = u8x16::splat(tag_of(hash));
        let (blocks, _) = self.buffer.as_chunks::<BLOCK>();
        for (index, block) in blocks[..(self.len() * SLOT).div_ceil(BLOCK)].iter().enumerate() {
            let mut lanes = u8x16::from_array(*block).simd_eq(tag).to_bitmask() & TAG_LANES;
            while lanes != 0 {
                let slot = (index * BLOCK + lanes.trailing_zeros() as usize) / SLOT;
                if slot >= self.len() {
                    return None;
                }
                let record = self.record(slot);
                if is_match(record) {
                    return Some((slot, record));
                }
                lanes &= lanes - 1;
            }
        }
        None
    }

    #[inline(always)]
    pub(super) fn record(&self, slot: usize) -> &[u8] {
        match (self.span(slot), &self.annex) {
            (span, Some(annex)) if span.is_empty() => &annex.records[self.annex_index(slot)].record,
            (span, _) => &self.buffer[span],
        }
    }

    #[inline]
    pub(super) fn iter(&self) -> Iter<'_> {
        let outsized = self.annex.as_ref().map_or(&[][..], |annex| &annex.records);
        Iter { slots: self.slots().iter(), records: &self.buffer, outsized: outsized.iter() }
    }

    /// Adds the record that `parts` make up.
    #[inline]
    pub(super) fn push(&mut self, hash: u64, parts: &[&[u8]]) {
        match parts.iter().map(|part| part.len()).sum() {
            len @ 1..=255 => concatenate(parts, self.add_slot(tag_of(hash), len)),
            len => {
                let mut record = Block::new(len);
                concatenate(parts, record.unshared());
                self.add_outsized(Outsized { hash, record });
            }
        }
    }

    #[inline]
    pub(super) fn replace(&mut self, slot: usize, hash: u64, parts: &[&[u8]]) {
        let span = self.span(slot);
        if !span.is_empty() && span.len() == parts.iter().map(|part| part.len()).sum() {
            concatenate(parts, &mut self.buffer.unshared()[span]);
        } else {
            self.remove(slot);
            self.push(hash, parts);
        }
    }

    pub(super) fn remove(&mut self, slot: usize) {
        let span = self.span(slot);
        if span.is_empty() {
            self.remove_outsized(self.annex_index(slot));
        }
        let (slots_end, start) = (self.len() * SLOT, self.buffer.len() - self.used as usize);
        let buffer = self.buffer.unshared();
        buffer.copy_within((slot + 1) * SLOT..slots_end, slot * SLOT);
        buffer.copy_within(start..span.start, start + span.len());
        self.count -= 1;
        self.used -= span.len() as u32;
        if self.count == 0 {
            self.due = NEVER;
        }
        let capacity = capacity_for(self.len(), self.used as usize);
        if capacity < self.buffer.len() * 2 / 3 {
            self.reallocate(capacity);
        }
    }

    pub(super) fn must_move(&self, mover: &Mover) -> bool {
        let mut outsized = self.annex.iter().flat_map(|annex| &annex.records);
        mover.must_move(&self.buffer) || outsized.any(|it| mover.must_move(&it.record))
    }

    pub(super) fn evacuate(&mut self, mover: &mut Mover) {
        mover.evacuate(&mut self.buffer);
        let Some(annex) = &mut self.annex else { return };
        let room = annex.records.capacity();
        for outsized in with_room(&mut Arc::make_mut(annex).records, room) {
            mover.evacuate(&mut outsized.record);
        }
    }

    #[inline(always)]
    fn slots(&self) -> &[[u8; SLOT]] {
        self.buffer[..self.len() * SLOT].as_chunks().0
    }

    #[inline(always)]
    fn span(&self, slot: usize) -> Range<usize> {
        let slots = self.slots();
        let before: u32 =
            slots[..slot].iter().map(|s| u32::from(u16::from_le_bytes(*s) >> 8)).sum();
        let end = self.buffer.len() - before as usize;
        end - usize::from(slots[slot][1])..end
    }

    fn annex_index(&self, slot: usize) -> usize {
        self.slots()[..slot].iter().filter(|[_, len]| *len == 0).count()
    }

    /// Returns the room for the new record.
    #[inline]
    fn add_slot(&mut self, tag: u8, len: usize) -> &mut [u8] {
        let (slot, used) = (self.len(), self.used as usize + len);
        let capacity = capacity_for(slot + 1, used);
        if capacity > self.buffer.len() {
            self.reallocate(capacity);
        }
        (self.count, self.used) = (self.count + 1, used as u32);
        let buffer = self.buffer.unshared();
        buffer[slot * SLOT..][..SLOT].copy_from_slice(&[tag, len as u8]);
        let start = buffer.len() - used;
        &mut buffer[start..start + len]
    }

    fn add_outsized(&mut self, outsized: Outsized) {
        self.add_slot(tag_of(outsized.hash), 0);
        let annex = Arc::make_mut(self.annex.get_or_insert_default());
        annex.bytes += outsized.bytes();
        push_tightly(&mut annex.records, outsized);
    }

    fn remove_outsized(&mut self, index: usize) {
        self.annex = self.annex.take().filter(|annex| annex.records.len() > 1).map(|mut shared| {
            let annex = Arc::make_mut(&mut shared);
            annex.bytes -= annex.records.remove(index).bytes();
            shrink_if_sparse(&mut annex.records);
            shared
        });
    }

    fn reallocate(&mut self, capacity: usize) {
        let old = std::mem::replace(&mut self.buffer, Block::new(capacity));
        let (slots_end, used) = (self.len() * SLOT, self.used as usize);
        let new = self.buffer.unshared();
        new[..slots_end].copy_from_slice(&old[..slots_end]);
        new[capacity - used..].copy_from_slice(&old[old.len() - used..]);
    }
}

#[derive(Clone, Default)]
pub(super) struct Iter<'a> {
    slots: std::slice::Iter<'a, [u8; SLOT]>,
    records: &'a [u8],
    outsized: std::slice::Iter<'a, Outsized>,
}

impl<'a> Iterator for Iter<'a> {
    type Item = Stored<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Stored<'a>> {
        let &[tag, len] = self.slots.next()?;
        if len == 0 {
            return self.outsized.next().map(Stored::Outsized);
        }
        let (rest, record) = self.records.split_at(self.records.len() - usize::from(len));
        self.records = rest;
        Some(Stored::Inline { tag, record })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.slots.size_hint()
    }
}
