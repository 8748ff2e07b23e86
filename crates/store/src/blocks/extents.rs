//! Runs of whole pages, taken from the system and given back to it.

use std::collections::BTreeMap;
use std::ops::Range;

use memmap2::{MmapRaw, UncheckedAdvice};

use super::Purge;
use super::ranges::Ranges;
use crate::frames::map_anonymous;

pub(super) const UNIT: usize = 4096;
/// The least address space that is reserved at a time. It costs nothing until it is touched.
const REGION: usize = 32 << 20;
/// Giving this much back takes about 100 µs.
const PURGE_STEP: usize = 1 << 20;

pub(super) struct Extents {
    /// By address.
    regions: BTreeMap<usize, MmapRaw>,
    free: Ranges,
    /// The part of `free` that is still resident. It is used first, as that saves page faults.
    dirty: Ranges,
    /// The least that was dirty in this period, and in the one before. No allocation needed it.
    least_dirty: usize,
    stale: usize,
}

impl Extents {
    pub(super) const fn new() -> Self {
        Self {
            regions: BTreeMap::new(),
            free: Ranges::new(),
            dirty: Ranges::new(),
            least_dirty: 0,
            stale: 0,
        }
    }

    pub(super) fn dirty_bytes(&self) -> usize {
        self.dirty.bytes()
    }

    pub(super) fn allocate(&mut self, len: usize) -> usize {
        let found = self.dirty.best_fit(len).or_else(|| self.free.best_fit(len));
        let start = found.unwrap_or_else(|| self.add_region(len)).start;
        self.take(&(start..start + len));
        start
    }

    /// Allocates these very bytes, if they are free.
    pub(super) fn claim(&mut self, range: Range<usize>) -> bool {
        let is_free = self.free.contains(&range);
        if is_free {
            self.take(&range);
        }
        is_free
    }

    pub(super) fn free(&mut self, range: Range<usize>) {
        self.free.insert(range.clone());
        self.dirty.insert(range);
    }

    pub(super) fn end_period(&mut self) {
        self.stale = std::mem::replace(&mut self.least_dirty, self.dirty.bytes());
    }

    /// Gives some free memory back to the system. Returns whether there was any.
    pub(super) fn purge_some(&mut self, purge: Purge) -> bool {
        let mut work = 0;
        while work < PURGE_STEP
            && (purge == Purge::All || self.stale > 0)
            && let Some(dirty) = self.dirty.best_fit(0)
        {
            let range = dirty.end - dirty.len().min(PURGE_STEP)..dirty.end;
            work += range.len().max(PURGE_STEP / 32);
            self.purge(range);
        }
        work > 0
    }

    fn purge(&mut self, range: Range<usize>) {
        self.dirty.remove(&range);
        self.stale = self.stale.saturating_sub(range.len());
        self.least_dirty = self.least_dirty.saturating_sub(range.len());
        let (&base, region) = self.regions.range(..range.end).next_back().expect("it was mapped");
        // The system's pages may be larger than a unit, and it rounds outwards.
        let page = rustix::param::page_size();
        let pages = range.start.next_multiple_of(page)..range.end / page * page;
        if !pages.is_empty() {
            let (advice, offset) = (UncheckedAdvice::DontNeed, pages.start - base);
            // SAFETY: these pages are wholly free, so nothing refers to them.
            let _ = unsafe { region.unchecked_advise_range(advice, offset, pages.len()) };
        }
        let whole = usable_part(region);
        if self.free.contains(&whole) && !self.dirty.overlaps(&whole) {
            self.free.remove(&whole);
            self.regions.remove(&base);
        }
    }

    fn take(&mut self, range: &Range<usize>) {
        self.free.remove(range);
        self.dirty.remove(range);
        self.least_dirty = self.least_dirty.min(self.dirty.bytes());
        self.stale = self.stale.min(self.least_dirty);
    }

    /// Twice the length lets a huge string grow where it lies.
    #[cold]
    fn add_region(&mut self, len: usize) -> Range<usize> {
        let region = map_anonymous(REGION.max(2 * len) + UNIT);
        let range = usable_part(&region);
        self.regions.insert(range.start, region);
        self.free.insert(range.clone());
        range
    }
}

/// The last unit is left out, so that free ranges of neighbouring regions never join.
fn usable_part(region: &MmapRaw) -> Range<usize> {
    let start = region.as_mut_ptr().expose_provenance();
    start..start + region.len() - UNIT
}
