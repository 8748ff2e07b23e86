//! One database's keys: the table and the heap, working together.

mod collections;
mod cut;
#[cfg(test)]
mod cut_tests;
mod edit;
mod evacuate;
mod lookahead;
mod slot_counts;
#[cfg(test)]
mod tests;
mod upkeep;

pub use cut::Cut;
pub use evacuate::Search;
pub use lookahead::PREFETCH_GROUP;

use crate::entry::{self, Entry, Outside};
use crate::garbage::Garbage;
use crate::hash::{Key, KeyHasher};
use crate::heap::{Handle, Heap};
use crate::table::{Hashes, Slot, Table, Walk};

/// Where a key is. It holds until another key is inserted, or the dict is tidied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    slot: Slot,
    handle: Handle,
}

/// Running sums over a dict's entries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// The footprint of all entries.
    pub bytes: usize,
    /// How many entries have a deadline, their footprint, and the sum of their deadlines.
    pub volatile: usize,
    pub volatile_bytes: usize,
    pub deadlines: u128,
}

impl Totals {
    #[inline(always)]
    fn add(&mut self, entry: Entry) {
        let bytes = entry.footprint();
        self.bytes += bytes;
        if let Some(deadline) = entry.deadline() {
            self.volatile += 1;
            self.volatile_bytes += bytes;
            self.deadlines += u128::from(deadline);
        }
    }

    #[inline(always)]
    fn subtract(&mut self, entry: Entry) {
        let bytes = entry.footprint();
        self.bytes -= bytes;
        if let Some(deadline) = entry.deadline() {
            self.volatile -= 1;
            self.volatile_bytes -= bytes;
            self.deadlines -= u128::from(deadline);
        }
    }
}

struct Entries {
    heap: Heap,
    outside: Outside,
    hasher: KeyHasher,
}

impl Entries {
    #[inline(always)]
    fn get(&self, handle: Handle) -> Entry<'_> {
        Entry { slot: self.heap.get(handle), outside: &self.outside }
    }
}

impl Hashes for Entries {
    #[inline]
    fn hash_of(&self, handle: Handle) -> u64 {
        self.hasher.hash(self.get(handle).name())
    }

    #[inline]
    fn prefetch(&self, handle: Handle) {
        // Walks read only the header, the key and the deadline.
        let slot = self.heap.get(handle);
        lookahead::prefetch_slot(&slot[..slot.len().min(64)]);
    }
}

pub struct Dict {
    table: Table,
    entries: Entries,
    totals: Totals,
    garbage: Garbage,
    hints: lookahead::Hints,
    slot_counts: slot_counts::SlotCounts,
    /// The bucket that the expiry sweep has reached.
    sweep: usize,
    /// Holds an entry while it moves between slots.
    scratch: Vec<u8>,
    cut: Option<Box<Cut>>,
    /// The mark of an entry that is owed to no cut.
    mark: u8,
    pub(crate) has_timed_fields: bool,
    has_stream_history: bool,
}

impl Dict {
    /// Every key given to the dict must have been hashed by `hasher`.
    pub fn new(hasher: KeyHasher) -> Self {
        Self {
            table: Table::new(),
            entries: Entries { heap: Heap::new(), outside: Outside::default(), hasher },
            totals: Totals::default(),
            garbage: Garbage::default(),
            hints: lookahead::Hints::default(),
            slot_counts: slot_counts::SlotCounts::default(),
            sweep: 0,
            scratch: Vec::new(),
            cut: None,
            mark: 0,
            has_timed_fields: false,
            has_stream_history: false,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.table.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn totals(&self) -> &Totals {
        &self.totals
    }

    #[inline]
    pub fn table_bytes(&self) -> usize {
        self.table.bytes()
    }

    /// The large values that were removed, and that `tidy` has yet to free.
    #[inline]
    pub fn garbage(&self) -> &Garbage {
        &self.garbage
    }

    /// What the entries, the table and the garbage need.
    #[inline]
    pub fn used_bytes(&self) -> usize {
        self.totals.bytes + self.table.bytes() + self.garbage.bytes()
    }

    /// What the dict holds of the system's memory, free slots included.
    pub fn resident_bytes(&self) -> usize {
        let heap = &self.entries.heap;
        let outside = self.totals.bytes - heap.live_bytes() + self.garbage.bytes();
        outside + heap.resident_bytes() + self.table.resident_bytes()
    }

    /// The resident memory beyond `used_bytes` that `tidy` could give back, near enough.
    #[inline]
    pub fn spare_bytes(&self) -> usize {
        self.entries.heap.spare_bytes() + self.table.spare_bytes()
    }

    /// Prepares an empty dict for about this many keys, until `end_reservation`.
    pub fn reserve(&mut self, keys: usize) {
        self.table.reserve(keys);
    }

    pub fn end_reservation(&mut self) {
        self.table.end_reservation();
    }

    /// Whether the dict must take no more writes, whatever memory there is.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.entries.heap.is_nearly_full() || self.table.is_nearly_full()
    }

    #[inline(always)]
    pub fn find(&self, key: Key) -> Option<Position> {
        self.find_entry(key).map(|(at, _)| at)
    }

    #[inline(always)]
    pub fn find_entry(&self, key: Key) -> Option<(Position, Entry<'_>)> {
        if let Some(at) = self.hint(key.hash)
            && let entry = self.get(at)
            && is_equal(entry.name(), key.name)
        {
            return Some((at, entry));
        }
        let at = self.search(key)?;
        Some((at, self.get(at)))
    }

    /// The key with this hash, for a caller that has not kept its name.
    pub fn find_by_hash(&self, hash: u64) -> Option<Entry<'_>> {
        let (_, handle) = self.table.find(hash, |handle| self.entries.hash_of(handle) == hash)?;
        Some(self.entries.get(handle))
    }

    #[inline(never)]
    fn search(&self, key: Key) -> Option<Position> {
        let found = self.table.find(
            key.hash,
            #[inline(always)]
            |handle| is_equal(self.entries.get(handle).name(), key.name),
        );
        found.map(|(slot, handle)| Position { slot, handle })
    }

    #[inline(always)]
    pub fn get(&self, at: Position) -> Entry<'_> {
        self.entries.get(at.handle)
    }

    /// Whether a position that was noted some time ago still holds an entry.
    #[inline]
    pub fn holds(&self, at: Position) -> bool {
        self.table.handle_at(at.slot) == Some(at.handle)
    }

    #[inline(always)]
    pub fn set_access(&mut self, at: Position, access: u32) -> Entry<'_> {
        let slot = self.entries.heap.get_mut(at.handle);
        entry::write_access(slot, access);
        Entry { slot, outside: &self.entries.outside }
    }

    /// Visits the few keys at `cursor`, and returns the next cursor. A scan starts and ends at
    /// zero, and visits exactly once each key that is present throughout.
    pub fn scan<'a>(&'a self, cursor: u32, mut visit: impl FnMut(Entry<'a>)) -> u32 {
        self.table.scan(cursor, &self.entries, |handle| visit(self.entries.get(handle)))
    }

    pub fn for_each<'a>(&'a self, mut visit: impl FnMut(Entry<'a>)) {
        self.table.for_each(&self.entries, |handle| visit(self.entries.get(handle)));
    }

    pub fn random(&self, random: &mut fastrand::Rng) -> Option<Position> {
        self.table.random(random).map(|(slot, handle)| Position { slot, handle })
    }

    /// Moves a walk to a random key.
    pub fn scatter(&self, walk: &mut Walk, random: &mut fastrand::Rng) {
        self.table.scatter(walk, random);
    }

    /// Visits the next `count` keys of a walk; with `volatile`, only keys that have a deadline.
    #[inline]
    pub fn sample(
        &self,
        walk: &mut Walk,
        count: usize,
        volatile: bool,
        mut visit: impl FnMut(Position, Entry),
    ) {
        let count = count.min(if volatile { self.totals.volatile } else { self.len() });
        if count == 0 {
            return;
        }
        self.table.sample(walk, count, volatile, &self.entries, |slot, handle| {
            let entry = self.entries.get(handle);
            let is_wanted = !volatile || entry.deadline().is_some();
            if is_wanted {
                visit(Position { slot, handle }, entry);
            }
            is_wanted
        });
    }
}

/// Most names are 8 to 32 bytes long, and then a few loads beat a call to `memcmp`.
#[inline(always)]
fn is_equal(left: &[u8], right: &[u8]) -> bool {
    fn ends_match<const N: usize>(left: &[u8], right: &[u8]) -> bool {
        left.first_chunk::<N>() == right.first_chunk()
            && left.last_chunk::<N>() == right.last_chunk()
    }
    match left.len() {
        len if len != right.len() => false,
        8..=16 => ends_match::<8>(left, right),
        17..=32 => ends_match::<16>(left, right),
        _ => left == right,
    }
}
