//! A hash table that never rehashes all at once.
//!
//! A key's hash gives it a 32-bit position. A directory maps the position's leading bits to a
//! segment, and the next eight bits choose a bucket there; a full bucket overflows to the next.
//! Segments split and merge one at a time. Buckets are in position order throughout, so a position
//! is a cursor that stays valid however the table changes.

mod bucket;
mod reserve;
mod resize;
#[cfg(test)]
mod tests;
mod walk;

use std::num::NonZeroU32;

use bucket::{Bucket, LANES};
pub use walk::Walk;

use crate::frames::Frames;
use crate::heap::Handle;
use crate::prefetch::prefetch;

const BUCKETS: usize = 256;
/// The least that a table with any keys takes.
pub const SEGMENT_BYTES: usize = BUCKETS * size_of::<Bucket>();
const SEGMENT_SLOTS: usize = BUCKETS * LANES;
const SPLIT_AT: usize = SEGMENT_SLOTS * 7 / 8;
/// Leaves eight bits of the position to choose a bucket.
const MAX_DEPTH: u8 = 24;
const NEVER: u64 = u64::MAX;

/// The table holds only handles, and asks their owner for the rest.
pub(crate) trait Hashes {
    fn hash_of(&self, handle: Handle) -> u64;
    fn prefetch(&self, handle: Handle);
}

/// A place in the table. Only an insertion or `shrink` moves a key from its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot(NonZeroU32);

impl Slot {
    const SEGMENTS: usize = 1 << 20;

    #[inline(always)]
    fn new(segment: u32, bucket: u8, lane: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(segment << 12 | u32::from(bucket) << 4 | lane as u32))
    }

    #[inline(always)]
    fn segment(self) -> u32 {
        self.0.get() >> 12
    }

    #[inline(always)]
    fn bucket(self) -> u8 {
        (self.0.get() >> 4) as u8
    }

    #[inline(always)]
    fn lane(self) -> usize {
        (self.0.get() as usize - 1) % 16
    }
}

/// A search for one hash, at one bucket.
#[derive(Clone, Copy)]
pub(crate) struct Probe<'a> {
    pub(crate) hash: u64,
    buckets: &'a [Bucket; BUCKETS],
    segment: u32,
    index: u8,
}

impl Probe<'_> {
    #[inline(always)]
    pub(crate) fn prefetch(&self) {
        prefetch(std::ptr::from_ref(&self.buckets[usize::from(self.index)]).cast());
    }

    /// The keys in this bucket that have the hash's tag.
    #[inline(always)]
    pub(crate) fn candidates(self) -> impl Iterator<Item = (Slot, Handle)> {
        let bucket = &self.buckets[usize::from(self.index)];
        let candidate =
            move |lane| (Slot::new(self.segment, self.index, lane), bucket.handles[lane]);
        bucket.lanes_tagged(tag_of(self.hash)).map(candidate)
    }

    /// The next bucket, if any key has overflowed to it.
    #[inline(always)]
    pub(crate) fn onward(self) -> Option<Self> {
        let has_overflowed = self.buckets[usize::from(self.index)].passed > 0;
        has_overflowed.then_some(Self { index: self.index.wrapping_add(1), ..self })
    }
}

/// A segment, and how many leading bits its keys' positions share.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Link {
    segment: u32,
    depth: u8,
}

impl Link {
    #[inline(always)]
    fn home(self, position: u32) -> u8 {
        (position >> (MAX_DEPTH - self.depth)) as u8
    }
}

#[derive(Clone, Copy)]
struct Segment {
    len: usize,
    depth: u8,
    /// What its buckets' due times are relative to.
    base: u64,
    /// A lower bound on its deadlines.
    earliest: u64,
}

pub(crate) struct Table {
    frames: Frames,
    /// By frame id.
    segments: Vec<Segment>,
    /// Empty, or `2^depth` links.
    directory: Vec<Link>,
    depth: u8,
    /// Segments outside the directory, for keys whose positions collide too much to split apart.
    spill: Vec<Link>,
    rearrangements: u64,
    is_reserved: bool,
    len: usize,
}

/// Skews the hash, so that the first segments fill twice as fast as the last. Splits then come at
/// an even pace instead of in waves, and the table is about as full at every size.
#[inline(always)]
fn position_of(hash: u64) -> u32 {
    let even = hash >> 32;
    (even + ((even * (u64::from(u32::MAX) - even)) >> 32) / 3) as u32
}

#[inline(always)]
fn tag_of(hash: u64) -> u8 {
    (hash as u8).max(1)
}

impl Table {
    pub(crate) fn new() -> Self {
        Self {
            frames: Frames::new(size_of::<[Bucket; BUCKETS]>()),
            segments: Vec::new(),
            directory: Vec::new(),
            depth: 0,
            spill: Vec::new(),
            rearrangements: 0,
            is_reserved: false,
            len: 0,
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.frames.live_bytes() + size_of_val(&self.directory[..])
    }

    pub(crate) fn resident_bytes(&self) -> usize {
        self.frames.resident_bytes() + size_of_val(&self.directory[..])
    }

    #[inline]
    pub(crate) fn spare_bytes(&self) -> usize {
        self.frames.spare_bytes()
    }

    /// Whether slots are about to run out. The margin is for writes that were already accepted.
    #[inline]
    pub(crate) fn is_nearly_full(&self) -> bool {
        self.frames.ids().len() > Slot::SEGMENTS / 16 * 15
    }

    /// How many times keys have been moved between slots.
    #[inline(always)]
    pub(crate) fn rearrangements(&self) -> u64 {
        self.rearrangements
    }

    #[inline(always)]
    pub(crate) fn probe(&self, hash: u64) -> Option<Probe<'_>> {
        Some(self.probe_in(self.link(position_of(hash))?, hash))
    }

    #[inline(always)]
    pub(crate) fn find(
        &self,
        hash: u64,
        is_match: impl Fn(Handle) -> bool,
    ) -> Option<(Slot, Handle)> {
        let found = self.find_in(self.link(position_of(hash))?, hash, &is_match);
        if found.is_none() && !self.spill.is_empty() {
            return self.find_spilled(hash, &is_match);
        }
        found
    }

    /// Adds a key that is not in the table.
    #[inline]
    pub(crate) fn insert(&mut self, hash: u64, handle: Handle, hashes: &impl Hashes) -> Slot {
        let link = match self.link(position_of(hash)) {
            Some(link) if self.segments[link.segment as usize].len < SPLIT_AT => link,
            _ => self.make_room(position_of(hash), hashes),
        };
        self.len += 1;
        self.place(link, hash, handle)
    }

    #[inline]
    pub(crate) fn remove(&mut self, slot: Slot, hash: u64) {
        let segment = &mut self.segments[slot.segment() as usize];
        segment.len -= 1;
        let mut index =
            Link { segment: slot.segment(), depth: segment.depth }.home(position_of(hash));
        let buckets = self.buckets_mut(slot.segment());
        buckets[usize::from(slot.bucket())].tags[slot.lane()] = 0;
        while index != slot.bucket() {
            let passed = &mut buckets[usize::from(index)].passed;
            *passed -= u8::from(*passed < u8::MAX);
            index = index.wrapping_add(1);
        }
        self.len -= 1;
    }

    /// What is now at a slot that was noted some time ago.
    #[inline]
    pub(crate) fn handle_at(&self, slot: Slot) -> Option<Handle> {
        let buckets = self.frames.is_live(slot.segment()).then(|| self.buckets(slot.segment()))?;
        let (bucket, lane) = (&buckets[usize::from(slot.bucket())], slot.lane());
        (bucket.tags[lane] != 0).then(|| bucket.handles[lane])
    }

    #[inline]
    pub(crate) fn set_handle(&mut self, slot: Slot, handle: Handle) {
        let bucket = &mut self.buckets_mut(slot.segment())[usize::from(slot.bucket())];
        bucket.handles[slot.lane()] = handle;
    }

    /// Records that the entry at `slot` needs attention at `due`.
    #[inline]
    pub(crate) fn note_due(&mut self, slot: Slot, due: u64) {
        let segment = &mut self.segments[slot.segment() as usize];
        segment.earliest = segment.earliest.min(due);
        let base = segment.base;
        self.buckets_mut(slot.segment())[usize::from(slot.bucket())].note_due(base, due);
    }

    #[inline(always)]
    fn find_in(
        &self,
        link: Link,
        hash: u64,
        is_match: &impl Fn(Handle) -> bool,
    ) -> Option<(Slot, Handle)> {
        let mut probe = self.probe_in(link, hash);
        for _ in 0..BUCKETS {
            for (slot, handle) in probe.candidates() {
                if is_match(handle) {
                    return Some((slot, handle));
                }
            }
            probe = probe.onward()?;
        }
        None
    }

    #[inline(always)]
    fn probe_in(&self, link: Link, hash: u64) -> Probe<'_> {
        let (segment, index) = (link.segment, link.home(position_of(hash)));
        Probe { hash, buckets: self.buckets(segment), segment, index }
    }

    #[cold]
    fn find_spilled(
        &self,
        hash: u64,
        is_match: &impl Fn(Handle) -> bool,
    ) -> Option<(Slot, Handle)> {
        self.spill.iter().find_map(|link| self.find_in(*link, hash, is_match))
    }

    /// Puts a handle in a segment that has room.
    #[inline]
    fn place(&mut self, link: Link, hash: u64, handle: Handle) -> Slot {
        self.segments[link.segment as usize].len += 1;
        let buckets = self.buckets_mut(link.segment);
        let mut index = link.home(position_of(hash));
        loop {
            let bucket = &mut buckets[usize::from(index)];
            if let Some(lane) = bucket.lanes_tagged(0).next() {
                bucket.tags[lane] = tag_of(hash);
                bucket.handles[lane] = handle;
                return Slot::new(link.segment, index, lane);
            }
            bucket.passed = bucket.passed.saturating_add(1);
            index = index.wrapping_add(1);
        }
    }

    #[inline(always)]
    fn directory_index(&self, position: u32) -> usize {
        (u64::from(position) >> (32 - self.depth)) as usize
    }

    #[inline(always)]
    fn link(&self, position: u32) -> Option<Link> {
        self.directory.get(self.directory_index(position)).copied()
    }

    #[inline(always)]
    fn buckets(&self, segment: u32) -> &[Bucket; BUCKETS] {
        bytemuck::from_bytes(self.frames.get(segment))
    }

    #[inline(always)]
    fn buckets_mut(&mut self, segment: u32) -> &mut [Bucket; BUCKETS] {
        bytemuck::from_bytes_mut(self.frames.get_mut(segment))
    }
}
