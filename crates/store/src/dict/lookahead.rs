//! Finding keys in groups, shortly before they are needed.
//!
//! A lookup misses the cache and the TLB twice, on the bucket and then on the entry. The CPU overlaps
//! such misses only if they are issued back to back, so each stage works out all of its addresses
//! before it asks for any. What the buckets say is kept, so that `find` need not read them again.

use super::{Dict, Position};
use crate::entry::Entry;
use crate::prefetch::{prefetch, prefetch_all};
use crate::value::Object;

/// The most lookups that one call can prepare for.
pub const PREFETCH_GROUP: usize = 64;
/// A dict this small stays in the CPU's cache.
const CACHED_BYTES: usize = 256 << 10;
const HINTS: usize = 1024;
/// A key may have overflowed from its bucket. Few go further than this.
const BUCKETS_TRIED: usize = 3;

/// A key's hash mixed with the dict's generation, and the key's likely position.
type Hint = (u64, Position);

#[derive(Default)]
pub(super) struct Hints(Option<Box<[Option<Hint>; HINTS]>>);

#[inline(always)]
fn index_of(hash: u64) -> usize {
    (hash >> 8) as usize % HINTS
}

impl Dict {
    pub fn prefetch(&mut self, hashes: &[u64]) {
        let first = hashes.first().filter(|_| self.used_bytes() >= CACHED_BYTES);
        let Some(first) = first.and_then(|hash| self.table.probe(*hash)) else { return };
        let generation = self.generation();
        let has_many_objects = self.entries.outside.objects.len() > self.len() / 8;
        let hints = self.hints.0.get_or_insert_with(|| Box::new([None; HINTS]));
        let (mut probes, mut open) = ([first; PREFETCH_GROUP], hashes.len());
        for (probe, hash) in probes.iter_mut().zip(hashes) {
            *probe = self.table.probe(*hash).unwrap_or(first);
        }
        probes[..open].iter().for_each(|probe| probe.prefetch());

        let mut slots: [&[u8]; PREFETCH_GROUP] = [&[]; PREFETCH_GROUP];
        for _ in 0..BUCKETS_TRIED {
            let mut found = 0;
            for index in 0..std::mem::take(&mut open) {
                let probe = probes[index];
                let mut candidates = probe.candidates();
                if let Some((slot, handle)) = candidates.next() {
                    let hint = (probe.hash ^ generation, Position { slot, handle });
                    hints[index_of(probe.hash)] = Some(hint);
                    slots[found] = self.entries.heap.get(handle);
                    found += 1;
                    candidates
                        .for_each(|(_, other)| prefetch(self.entries.heap.get(other).as_ptr()));
                } else if let Some(next) = probe.onward() {
                    next.prefetch();
                    probes[open] = next;
                    open += 1;
                }
            }
            slots[..found].iter().for_each(|slot| prefetch_slot(slot));
            if has_many_objects {
                let outside = &self.entries.outside;
                let objects =
                    slots[..found].iter().filter_map(|slot| Entry { slot, outside }.object());
                objects.for_each(Object::prefetch);
            }
        }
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

/// Its last byte is needed early too, since that records the padding.
#[inline(always)]
pub(super) fn prefetch_slot(slot: &[u8]) {
    prefetch(slot.as_ptr());
    prefetch(slot.as_ptr_range().end.wrapping_sub(1));
    if let Some(middle) = slot.get(64..slot.len().min(320)).filter(|middle| !middle.is_empty()) {
        prefetch_all(middle);
    }
}
