//! Entries that have been copied out of their dict, to be read later or on another thread.

use crate::entry::{self, Entry, HEADER, INDEX, Outside};

/// A large collection that stays in its dict is parted from its copy a chunk at a time.
const SHARED_BYTES: usize = 64 << 10;

/// A large value is not copied. It is shared, until the dict changes its own.
#[derive(Default)]
pub struct Copies {
    slots: Vec<u8>,
    ends: Vec<usize>,
    outside: Outside,
    bytes: usize,
    largest: usize,
}

impl Copies {
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// About how much memory the copies keep from being freed.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The most of `bytes` that any one of them accounts for.
    pub fn largest(&self) -> usize {
        self.largest
    }

    /// `is_going` says that the dict is about to let go of the whole value.
    pub fn push(&mut self, entry: Entry, is_going: bool) {
        let start = self.slots.len();
        self.slots.extend_from_slice(entry.slot);
        self.ends.push(self.slots.len());
        let mut redirect = |at: usize, index: usize| {
            self.slots[start + at..][..INDEX].copy_from_slice(&entry::index_bytes(index));
        };
        if entry.outsized_key().is_some() {
            redirect(HEADER, self.outside.keys.insert(entry.name().into()));
        }
        if let Some(object) = entry.object() {
            redirect(entry.payload_start(), self.outside.objects.insert(object.clone()));
        }
        let bytes = entry.footprint().min(if is_going { usize::MAX } else { SHARED_BYTES });
        self.bytes += bytes + size_of::<usize>();
        self.largest = self.largest.max(bytes);
    }

    pub fn iter(&self) -> impl Iterator<Item = Entry<'_>> {
        let starts = std::iter::once(&0).chain(&self.ends);
        let slots = starts.zip(&self.ends).map(|(start, end)| &self.slots[*start..*end]);
        slots.map(|slot| Entry { slot, outside: &self.outside })
    }
}
