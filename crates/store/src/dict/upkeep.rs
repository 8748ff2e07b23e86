//! Background work on a dict, in bounded steps.

use super::{Dict, Position, Totals};
use crate::table::Hashes;

/// Reading a segment's buckets costs about as much as looking at this many entries.
const SEGMENT_COST: usize = 64;
/// How much one step frees of a discarded dict's large values.
const DISCARD_BYTES: usize = 1 << 20;
/// About how many entries one step of compaction moves. A page and each kilobyte count as more.
const COMPACTION_STEP: usize = 512;
const PAGE_COST: usize = 32;
/// How many buckets an estimate of the due keys reads.
const BACKLOG_SAMPLE: usize = 256;
const PREFETCH_DISTANCE: usize = 16;

impl Dict {
    /// Lists some entries of the next segment that are due before `now`, which the caller must then
    /// remove, change or postpone. Returns the work done, or `None` at the end of each pass.
    pub fn find_due(&mut self, now: u64, found: &mut Vec<Position>) -> Option<usize> {
        let mut suspects = Vec::new();
        if !self.table.take_due(&mut self.sweep, now, &mut suspects) {
            return None;
        }
        suspects.iter().take(PREFETCH_DISTANCE).for_each(|(_, next)| self.entries.prefetch(*next));
        for (index, &(slot, handle)) in suspects.iter().enumerate() {
            if let Some((_, ahead)) = suspects.get(index + PREFETCH_DISTANCE) {
                self.entries.prefetch(*ahead);
            }
            match self.entries.get(handle).due() {
                Some(due) if due < now => found.push(Position { slot, handle }),
                Some(due) => self.table.note_due(slot, due),
                None => {}
            }
        }
        Some(SEGMENT_COST + suspects.len())
    }

    /// About how many keys are past their deadline. It is exact for a small dict.
    pub fn count_expired(&self, now: u64) -> usize {
        let is_expired = |handle| self.entries.get(handle).deadline().is_some_and(|at| at < now);
        self.table.estimate_due(now, BACKLOG_SAMPLE, is_expired).min(self.totals.volatile)
    }

    /// Leaves an entry that `find_due` listed for its next pass.
    pub fn postpone(&mut self, at: Position) {
        if let Some(due) = self.get(at).due() {
            self.table.note_due(at.slot, due);
        }
    }

    /// Does one step towards holding less memory. Returns whether there was any to do.
    pub fn tidy(&mut self, random: &mut fastrand::Rng) -> bool {
        self.collect_garbage()
            || self.entries.heap.trim()
            || self.table.shrink(&self.entries)
            || self.compact(random)
    }

    /// The part of `tidy` that frees removed values. It moves no key.
    pub fn collect_garbage(&mut self) -> bool {
        self.garbage.collect()
    }

    /// Does one step of emptying a dict that nobody will read again. Returns whether there was any.
    pub fn discard(&mut self) -> bool {
        if !self.is_empty() {
            let bytes = self.totals.bytes - self.entries.heap.live_bytes();
            self.totals = Totals { bytes, ..Totals::default() };
            self.table.clear();
            self.entries.heap.free_all();
            self.sweep = 0;
        }
        if self.collect_garbage() {
            return true;
        }
        let before = self.totals.bytes;
        let outside = &mut self.entries.outside;
        while self.totals.bytes > 0 && before - self.totals.bytes < DISCARD_BYTES {
            if let Some(object) = outside.objects.try_remove(self.sweep) {
                self.totals.bytes -= object.bytes();
                self.garbage.add(object);
            }
            self.totals.bytes -= outside.keys.try_remove(self.sweep).map_or(0, |key| key.len());
            self.sweep += 1;
        }
        before > 0 || self.entries.heap.trim() || self.table.shrink(&self.entries)
    }

    fn compact(&mut self, random: &mut fastrand::Rng) -> bool {
        let mut work = 0;
        while work < COMPACTION_STEP
            && let done @ 1.. = self.empty_a_page(random)
        {
            work += done + PAGE_COST;
        }
        work > 0
    }

    /// Moves the entries of one sparse page into the gaps of others. Returns the work done.
    fn empty_a_page(&mut self, random: &mut fastrand::Rng) -> usize {
        let movers = self.entries.heap.choose_page_to_empty(random);
        let hashes: Vec<u64> = movers.iter().map(|handle| self.entries.hash_of(*handle)).collect();
        hashes.iter().filter_map(|hash| self.table.probe(*hash)).for_each(|probe| probe.prefetch());
        for (&old, hash) in movers.iter().zip(hashes) {
            let found = self.table.find(hash, |handle| handle == old);
            let (slot, _) = found.expect("every live slot is in the table");
            let heap = &mut self.entries.heap;
            self.scratch.clear();
            self.scratch.extend_from_slice(heap.get(old));
            let new = heap.allocate(self.scratch.len());
            heap.get_mut(new).copy_from_slice(&self.scratch);
            heap.free(old);
            self.table.set_handle(slot, new);
        }
        movers.len() * (1 + self.scratch.len() / 1024)
    }
}
