//! A set of addresses, kept as ranges that can be found by place or by length.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

pub(super) struct Ranges {
    /// The end of each, by its start. No two touch.
    ends: BTreeMap<usize, usize>,
    by_length: BTreeSet<(usize, usize)>,
    bytes: usize,
}

impl Ranges {
    pub(super) const fn new() -> Self {
        Self { ends: BTreeMap::new(), by_length: BTreeSet::new(), bytes: 0 }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// The shortest range of at least `len`.
    pub(super) fn best_fit(&self, len: usize) -> Option<Range<usize>> {
        self.by_length.range((len, 0)..).next().map(|&(len, start)| start..start + len)
    }

    pub(super) fn contains(&self, range: &Range<usize>) -> bool {
        self.last_before(range.start + 1).is_some_and(|held| held.end >= range.end)
    }

    pub(super) fn overlaps(&self, range: &Range<usize>) -> bool {
        self.last_before(range.end).is_some_and(|held| held.end > range.start)
    }

    /// Adds a range, none of which is in the set.
    pub(super) fn insert(&mut self, mut range: Range<usize>) {
        while let Some(held) =
            self.last_before(range.end + 1).filter(|held| held.end >= range.start)
        {
            self.forget(&held);
            range = range.start.min(held.start)..range.end.max(held.end);
        }
        self.note(range);
    }

    /// Takes out whatever part of a range is in the set.
    pub(super) fn remove(&mut self, range: &Range<usize>) {
        while let Some(held) = self.last_before(range.end).filter(|held| held.end > range.start) {
            self.forget(&held);
            self.note(held.start..range.start);
            self.note(range.end..held.end);
        }
    }

    fn last_before(&self, address: usize) -> Option<Range<usize>> {
        self.ends.range(..address).next_back().map(|(start, end)| *start..*end)
    }

    fn note(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.ends.insert(range.start, range.end);
            self.by_length.insert((range.len(), range.start));
            self.bytes += range.len();
        }
    }

    fn forget(&mut self, range: &Range<usize>) {
        self.ends.remove(&range.start);
        self.by_length.remove(&(range.len(), range.start));
        self.bytes -= range.len();
    }
}
