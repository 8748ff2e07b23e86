//! Splitting and merging segments.

use super::{Hashes, Link, MAX_DEPTH, NEVER, SEGMENT_SLOTS, SPLIT_AT, Segment, Table, position_of};
use crate::heap::Handle;

/// Two halves merge when together they would fill no more than this.
const MERGE_AT: usize = SEGMENT_SLOTS / 2;
/// A directory far longer than the list of segments means that positions collide.
const MAX_LINKS_PER_SEGMENT: usize = 64;
const PREFETCH_DISTANCE: usize = 16;

/// A key on its way to another segment, with its old bucket's due time.
type Moving = (Handle, Option<u64>);

impl Table {
    /// Returns a segment with room for a key at `position`.
    #[cold]
    pub(super) fn make_room(&mut self, position: u32, hashes: &impl Hashes) -> Link {
        let Some(mut link) = self.link(position) else {
            let first = self.add_segment(0, 0);
            self.directory.push(first);
            return first;
        };
        while self.len_of(link) >= SPLIT_AT {
            let may_deepen = self.depth < MAX_DEPTH
                && self.directory.len() < self.frames.ids().len() * MAX_LINKS_PER_SEGMENT / 2;
            let separates = link.depth < self.depth || may_deepen;
            if !separates || !self.split(link, position, hashes) {
                return self.spill_segment();
            }
            link = self.link(position).expect("the directory is not empty");
        }
        link
    }

    /// Does one bounded step towards a smaller table. Returns whether there was any to do.
    pub(crate) fn shrink(&mut self, hashes: &impl Hashes) -> bool {
        if self.is_reserved {
            return false;
        }
        if self.len == 0 && !self.directory.is_empty() {
            self.clear();
        }
        let is_sparse = self.len < self.frames.ids().len() * SEGMENT_SLOTS / 3;
        if let Some(index) = is_sparse.then(|| self.mergeable()).flatten() {
            self.merge(index, hashes);
            return true;
        }
        self.frames.trim()
    }

    /// Forgets every key. The memory then goes back through `shrink`.
    pub(crate) fn clear(&mut self) {
        self.rearrangements += 1;
        self.frames.release_all();
        (self.segments, self.directory, self.spill) = Default::default();
        (self.depth, self.len, self.is_reserved) = (0, 0, false);
    }

    /// Returns false, having changed nothing, if all the keys have one position.
    fn split(&mut self, link: Link, position: u32, hashes: &impl Hashes) -> bool {
        let keys = self.keys_of(&[link]);
        let sample = keys.iter().step_by(64);
        if sample.map(|(handle, _)| position_of(hashes.hash_of(*handle))).all(|at| at == position) {
            return false;
        }
        if link.depth == self.depth {
            self.directory = self.directory.iter().flat_map(|link| [*link; 2]).collect();
            self.depth += 1;
        }
        let base = self.segments[link.segment as usize].base;
        let lower = self.reset_segment(link.segment, link.depth + 1, base);
        let upper = self.add_segment(link.depth + 1, base);
        let span = self.span_of(link);
        let first = self.directory_index(position) / span * span;
        self.directory[first..first + span / 2].fill(lower);
        self.directory[first + span / 2..first + span].fill(upper);
        self.settle(&keys, hashes);
        true
    }

    /// The directory index of a segment that is small enough to merge with its other half.
    fn mergeable(&self) -> Option<usize> {
        let mut index = 0;
        while let Some(&lower) = self.directory.get(index) {
            let span = self.span_of(lower);
            let upper = self.directory.get(index + span).filter(|upper| upper.depth == lower.depth);
            if index % (2 * span) == 0
                && upper.is_some_and(|upper| self.len_of(lower) + self.len_of(*upper) <= MERGE_AT)
            {
                return Some(index);
            }
            index += span;
        }
        None
    }

    fn merge(&mut self, index: usize, hashes: &impl Hashes) {
        let lower = self.directory[index];
        let span = self.span_of(lower);
        let upper = self.directory[index + span];
        let keys = self.keys_of(&[lower, upper]);
        let base = self.segments[lower.segment as usize].base;
        let merged = self.reset_segment(lower.segment, lower.depth - 1, base);
        self.frames.release(upper.segment);
        self.directory[index..index + 2 * span].fill(merged);
        self.settle(&keys, hashes);
        if self.directory.iter().all(|link| link.depth < self.depth) {
            self.directory = self.directory.iter().step_by(2).copied().collect();
            self.depth -= 1;
        }
    }

    fn keys_of(&self, links: &[Link]) -> Vec<Moving> {
        let mut keys = Vec::with_capacity(SPLIT_AT);
        for link in links {
            let base = self.segments[link.segment as usize].base;
            for bucket in self.buckets(link.segment) {
                let due = bucket.due(base);
                keys.extend(bucket.occupied().map(|lane| (bucket.handles[lane], due)));
            }
        }
        keys
    }

    fn settle(&mut self, keys: &[Moving], hashes: &impl Hashes) {
        for (index, &(handle, due)) in keys.iter().enumerate() {
            if let Some((ahead, _)) = keys.get(index + PREFETCH_DISTANCE) {
                hashes.prefetch(*ahead);
            }
            let hash = hashes.hash_of(handle);
            let link = self.link(position_of(hash)).expect("the directory is not empty");
            let slot = self.place(link, hash, handle);
            if let Some(due) = due {
                self.note_due(slot, due);
            }
        }
    }

    fn spill_segment(&mut self) -> Link {
        self.spill.iter().copied().find(|link| self.len_of(*link) < SPLIT_AT).unwrap_or_else(|| {
            let link = self.add_segment(0, 0);
            self.spill.push(link);
            link
        })
    }

    pub(super) fn add_segment(&mut self, depth: u8, base: u64) -> Link {
        let segment = self.frames.acquire(0);
        self.reset_segment(segment, depth, base)
    }

    fn reset_segment(&mut self, segment: u32, depth: u8, base: u64) -> Link {
        self.rearrangements += 1;
        self.frames.get_mut(segment).fill(0);
        let empty = Segment { len: 0, depth, base, earliest: NEVER };
        match self.segments.get_mut(segment as usize) {
            Some(used) => *used = empty,
            None => self.segments.push(empty),
        }
        Link { segment, depth }
    }

    fn len_of(&self, link: Link) -> usize {
        self.segments[link.segment as usize].len
    }

    /// How many directory entries point to the segment.
    pub(super) fn span_of(&self, link: Link) -> usize {
        1 << (self.depth - link.depth)
    }
}
