//! Consecutive records in one allocation.
//!
//! ```text
//! records ->   free   <- where each record starts:2, the first one last
//! ```
//!
//! Only a record that is alone may be longer than the starts can express.

use std::ops::Range;

use crate::allocation::concatenate;
use crate::blocks::Block;
use crate::prefetch::prefetch_all;

pub(super) const SLOT: usize = 2;

#[derive(Clone, Debug)]
pub(super) struct Leaf {
    pub(super) buffer: Block,
    count: u32,
    /// The length of the records.
    used: u32,
}

impl Leaf {
    pub(super) fn with_room_for(size: usize) -> Self {
        Self { buffer: Block::new(Block::capacity_for(size)), count: 0, used: 0 }
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.count as usize
    }

    /// How much of the buffer is in use.
    #[inline(always)]
    pub(super) fn size(&self) -> usize {
        self.used as usize + self.len() * SLOT
    }

    #[inline(always)]
    pub(super) fn bytes(&self) -> usize {
        self.buffer.footprint()
    }

    #[inline(always)]
    pub(super) fn prefetch(&self) {
        prefetch_all(&self.buffer);
    }

    #[inline(always)]
    pub(super) fn get(&self, index: usize) -> &[u8] {
        &self.buffer[self.start(index)..self.start(index + 1)]
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self, index: usize) -> &mut [u8] {
        let record = self.start(index)..self.start(index + 1);
        &mut self.buffer.unshared()[record]
    }

    /// How many records at the front satisfy `is_before`.
    #[inline(always)]
    pub(super) fn partition_point(&self, is_before: impl Fn(&[u8]) -> bool) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            (low, high) =
                if is_before(self.get(middle)) { (middle + 1, high) } else { (low, middle) };
        }
        low
    }

    /// Adds the record of `len` bytes that starts with `parts`.
    #[inline]
    pub(super) fn insert(&mut self, index: usize, parts: &[&[u8]], len: usize) {
        if self.size() + len + SLOT > self.buffer.len() {
            self.reallocate(self.size() + len + SLOT);
        }
        let (start, used, later) = (self.start(index), self.used as usize, self.len() - index);
        let slots = self.buffer.len() - (self.len() + 1) * SLOT;
        let buffer = self.buffer.unshared();
        if later > 0 {
            buffer.copy_within(start..used, start + len);
            buffer.copy_within(slots + SLOT..slots + (later + 1) * SLOT, slots);
            shift(&mut buffer[slots..][..later * SLOT], len as u16);
        }
        buffer[slots + later * SLOT..][..SLOT].copy_from_slice(&(start as u16).to_le_bytes());
        concatenate(parts, &mut buffer[start..start + len]);
        (self.count, self.used) = (self.count + 1, (used + len) as u32);
    }

    #[inline]
    pub(super) fn remove(&mut self, indexes: Range<usize>) {
        let (start, end) = (self.start(indexes.start), self.start(indexes.end));
        let (used, later) = (self.used as usize, self.len() - indexes.end);
        if later > 0 {
            let slots = self.buffer.len() - self.len() * SLOT;
            let buffer = self.buffer.unshared();
            buffer.copy_within(end..used, start);
            shift(&mut buffer[slots..][..later * SLOT], ((end - start) as u16).wrapping_neg());
            buffer.copy_within(slots..slots + later * SLOT, slots + indexes.len() * SLOT);
        }
        self.count -= indexes.len() as u32;
        self.used -= (end - start) as u32;
        if Block::capacity_for(self.size()) < self.buffer.len() * 2 / 3 {
            self.reallocate(self.size());
        }
    }

    pub(super) fn split_off(&mut self, index: usize) -> Self {
        let size = self.used as usize - self.start(index) + (self.len() - index) * SLOT;
        let mut later = Self::with_room_for(size);
        later.extend(self, index);
        self.remove(index..self.len());
        later
    }

    /// Adds the records of `other` from the one at `first` on.
    pub(super) fn extend(&mut self, other: &Self, first: usize) {
        let records = &other.buffer[other.start(first)..other.used as usize];
        let (added, used) = (other.len() - first, self.used as usize);
        let size = self.size() + records.len() + added * SLOT;
        if size > self.buffer.len() {
            self.reallocate(size);
        }
        let slots = self.buffer.len() - (self.len() + added) * SLOT;
        let buffer = self.buffer.unshared();
        buffer[used..][..records.len()].copy_from_slice(records);
        let slots = &mut buffer[slots..][..added * SLOT];
        slots.copy_from_slice(&other.slots()[..added * SLOT]);
        shift(slots, used.wrapping_sub(other.start(first)) as u16);
        (self.count, self.used) = (self.count + added as u32, (used + records.len()) as u32);
    }

    #[inline(always)]
    fn start(&self, index: usize) -> usize {
        if index == self.len() {
            return self.used as usize;
        }
        let slot = &self.buffer[self.buffer.len() - (index + 1) * SLOT..][..SLOT];
        u16::from_le_bytes([slot[0], slot[1]]).into()
    }

    fn slots(&self) -> &[u8] {
        &self.buffer[self.buffer.len() - self.len() * SLOT..]
    }

    fn reallocate(&mut self, size: usize) {
        let mut new = Block::new(Block::capacity_for(size));
        let (slots, used) = (new.len() - self.len() * SLOT, self.used as usize);
        let buffer = new.unshared();
        buffer[..used].copy_from_slice(&self.buffer[..used]);
        buffer[slots..].copy_from_slice(self.slots());
        self.buffer = new;
    }
}

#[inline(always)]
fn shift(slots: &mut [u8], by: u16) {
    for slot in slots.as_chunks_mut::<SLOT>().0 {
        *slot = u16::from_le_bytes(*slot).wrapping_add(by).to_le_bytes();
    }
}
