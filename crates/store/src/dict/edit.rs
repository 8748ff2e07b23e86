//! Adding, changing and removing entries.

use std::ops::Range;

use super::{Dict, Position};
use crate::blob::Blob;
use crate::entry::{self, DEADLINE, EXTERNAL, INDEX};
use crate::hash::Key;
use crate::hashes::HashRef;
use crate::heap::{MAX_SLOT, slot_size_for};
use crate::streams::Stream;
use crate::value::{Body, Kind, Object, Type, Value};

/// A new payload: the old one's first `head` bytes, a gap to fill, and its last `tail` bytes.
#[derive(Clone, Copy)]
struct Layout {
    head: usize,
    gap: usize,
    tail: usize,
}

impl Layout {
    fn fresh(gap: usize) -> Self {
        Self { head: 0, gap, tail: 0 }
    }
}

/// Leaves room for a deadline, so that adding one never pushes a value out of its slot.
#[inline]
pub(super) fn fits(key_end: usize, payload: usize) -> bool {
    key_end + DEADLINE + payload <= MAX_SLOT
}

fn payload_start(key_end: usize, deadline: Option<u64>) -> usize {
    key_end + deadline.map_or(0, |_| DEADLINE)
}

impl Dict {
    /// Gives `key` a value, where `at` is the result of finding it.
    /// The access record of an existing key is kept, and that of a new one is zero.
    #[inline]
    pub fn put(
        &mut self,
        key: Key,
        at: Option<Position>,
        kind: Kind,
        bytes: &[u8],
        deadline: Option<u64>,
    ) -> Position {
        if fits(entry::key_end_for(key.name), bytes.len()) {
            self.put_payload(key, at, kind as u8, bytes, deadline)
        } else {
            let body = Body::Object(Object::Blob(Blob::copy_of(bytes)));
            self.put_value(key, at, Value { kind, body }, deadline)
        }
    }

    pub fn put_value(
        &mut self,
        key: Key,
        at: Option<Position>,
        value: Value,
        deadline: Option<u64>,
    ) -> Position {
        let at = match value.body {
            Body::Packed(bytes) => self.put(key, at, value.kind, &bytes, deadline),
            Body::Object(object) => {
                let index = entry::index_bytes(self.entries.outside.objects.insert(object));
                self.put_payload(key, at, value.kind as u8 | EXTERNAL, &index, deadline)
            }
        };
        self.has_timed_fields |=
            value.kind.value_type() == Type::Hash && HashRef::new(self.get(at), 0).due().is_some();
        self.has_stream_history |= Stream::of(self.get(at)).is_some_and(Stream::has_history);
        at
    }

    pub fn set_deadline(&mut self, at: &mut Position, deadline: Option<u64>) {
        self.preserve(*at, false);
        let entry = self.entries.get(at.handle);
        let (flags, head) = (entry.slot[0], entry.payload().len());
        self.totals.subtract(entry);
        self.reshape(at, flags, deadline, Layout { head, gap: 0, tail: 0 });
        self.count_in(*at);
    }

    /// Replaces `range` of the value's bytes with `len` bytes that `fill` must write in full.
    pub fn splice(
        &mut self,
        at: &mut Position,
        kind: Kind,
        range: Range<usize>,
        len: usize,
        fill: impl FnOnce(&mut [u8]),
    ) {
        self.preserve(*at, true);
        let entry = self.entries.get(at.handle);
        let (flags, deadline) = (entry::with_kind(entry.slot[0], kind), entry.deadline());
        let layout = Layout { head: range.start, gap: len, tail: entry.bytes().len() - range.end };
        self.totals.subtract(entry);
        match entry.object_index() {
            None if fits(entry.key_end(), layout.head + len + layout.tail) => {
                fill(self.reshape(at, flags, deadline, layout));
            }
            index => {
                let index = index.unwrap_or_else(|| self.move_outside(at));
                self.entries.heap.get_mut(at.handle)[0] =
                    entry::with_kind(self.get(*at).slot[0], kind);
                let Object::Blob(blob) = &mut self.entries.outside.objects[index] else {
                    unreachable!("only bytes are spliced")
                };
                fill(blob.splice(range, len));
            }
        }
        self.count_in(*at);
    }

    /// The bytes of a string or a packed collection, to change where they lie.
    #[inline]
    pub fn bytes_mut(&mut self, at: Position, kind: Kind) -> &mut [u8] {
        self.preserve(at, true);
        let entry = self.entries.get(at.handle);
        let (index, start, len) =
            (entry.object_index(), entry.payload_start(), entry.payload().len());
        let slot = self.entries.heap.get_mut(at.handle);
        slot[0] = entry::with_kind(slot[0], kind);
        match index.map(|index| &mut self.entries.outside.objects[index]) {
            Some(Object::Blob(blob)) => blob.unshared(),
            _ => &mut slot[start..start + len],
        }
    }

    /// `hash` is that of the entry's key, if the caller has it.
    #[inline]
    pub fn remove(&mut self, at: Position, hash: Option<u64>) {
        if let Some(object) = self.unlink(at, hash) {
            self.garbage.add(object);
        }
    }

    /// Removes an entry and returns its value, without copying a large one.
    pub fn take(&mut self, at: Position, hash: u64) -> Value {
        let entry = self.get(at);
        let kind = entry.kind();
        let packed = if entry.object_index().is_none() { entry.payload().to_vec() } else { vec![] };
        Value { kind, body: self.unlink(at, Some(hash)).map_or(Body::Packed(packed), Body::Object) }
    }

    #[inline]
    fn unlink(&mut self, at: Position, hash: Option<u64>) -> Option<Object> {
        self.preserve(at, true);
        let entry = self.entries.get(at.handle);
        let (object, key) = (entry.object_index(), entry.outsized_key());
        self.totals.subtract(entry);
        self.slot_counts.add(|| entry.name(), -1);
        self.table.remove(at.slot, hash.unwrap_or_else(|| self.entries.hasher.hash(entry.name())));
        self.entries.heap.free(at.handle);
        if let Some(index) = key {
            self.entries.outside.keys.remove(index);
        }
        object.map(|index| self.entries.outside.objects.remove(index))
    }

    #[inline(always)]
    fn put_payload(
        &mut self,
        key: Key,
        at: Option<Position>,
        flags: u8,
        payload: &[u8],
        deadline: Option<u64>,
    ) -> Position {
        let at = match at {
            Some(mut at) => {
                self.overwrite(&mut at, flags, payload, deadline);
                at
            }
            None => self.insert(key, flags, payload, deadline),
        };
        self.count_in(at);
        at
    }

    /// Leaves the entry to be counted in again.
    #[inline(always)]
    pub(super) fn overwrite(
        &mut self,
        at: &mut Position,
        flags: u8,
        payload: &[u8],
        deadline: Option<u64>,
    ) {
        self.preserve(*at, true);
        let old = self.entries.get(at.handle);
        self.totals.subtract(old);
        if let Some(index) = old.object_index() {
            self.garbage.add(self.entries.outside.objects.remove(index));
        }
        self.reshape(at, flags, deadline, Layout::fresh(payload.len())).copy_from_slice(payload);
    }

    #[inline]
    fn insert(&mut self, key: Key, flags: u8, payload: &[u8], deadline: Option<u64>) -> Position {
        self.slot_counts.add(|| key.name, 1);
        let key_end = entry::key_end_for(key.name);
        let start = payload_start(key_end, deadline);
        let len = start + payload.len();
        let handle = self.entries.heap.allocate(slot_size_for(len));
        let slot = self.entries.heap.get_mut(handle);
        entry::write_access(slot, 0);
        entry::write_key(slot, key.name, &mut self.entries.outside);
        slot[start..len].copy_from_slice(payload);
        entry::write_frame(slot, flags | self.mark, key_end, deadline, len);
        Position { slot: self.table.insert(key.hash, handle, &self.entries), handle }
    }

    /// Lays the entry out anew, in another slot if its size class changes. Returns the gap.
    #[inline(always)]
    fn reshape(
        &mut self,
        at: &mut Position,
        flags: u8,
        deadline: Option<u64>,
        Layout { head, gap, tail }: Layout,
    ) -> &mut [u8] {
        let old = self.entries.get(at.handle);
        let (key_end, old_start, old_size) = (old.key_end(), old.payload_start(), old.slot.len());
        let old_tail = if tail == 0 { 0 } else { old_start + old.payload().len() - tail };
        let start = payload_start(key_end, deadline);
        let (new_tail, len) = (start + head + gap, start + head + gap + tail);
        let size = slot_size_for(len);

        let heap = &mut self.entries.heap;
        let slot = if size == old_size && start == old_start {
            let slot = heap.get_mut(at.handle);
            if tail > 0 && old_tail != new_tail {
                slot.copy_within(old_tail..old_tail + tail, new_tail);
            }
            slot
        } else {
            let kept = &mut self.scratch;
            kept.clear();
            kept.extend_from_slice(&heap.get(at.handle)[..(old_start + head).max(old_tail + tail)]);
            heap.free(at.handle);
            at.handle = heap.allocate(size);
            self.table.set_handle(at.slot, at.handle);
            let slot = heap.get_mut(at.handle);
            slot[..key_end].copy_from_slice(&kept[..key_end]);
            slot[start..start + head].copy_from_slice(&kept[old_start..old_start + head]);
            slot[new_tail..len].copy_from_slice(&kept[old_tail..old_tail + tail]);
            slot
        };
        entry::write_frame(slot, flags | self.mark, key_end, deadline, len);
        &mut slot[start + head..new_tail]
    }

    /// Turns the payload into a blob, and returns its index.
    #[cold]
    fn move_outside(&mut self, at: &mut Position) -> usize {
        let entry = self.get(*at);
        let (flags, deadline) = (entry.slot[0] | EXTERNAL, entry.deadline());
        let blob = Object::Blob(Blob::copy_of(entry.payload()));
        let index = self.entries.outside.objects.insert(blob);
        self.reshape(at, flags, deadline, Layout::fresh(INDEX))
            .copy_from_slice(&entry::index_bytes(index));
        index
    }

    #[inline(always)]
    pub(super) fn count_in(&mut self, at: Position) {
        let entry = self.entries.get(at.handle);
        self.totals.add(entry);
        if let Some(due) = entry.due() {
            self.table.note_due(at.slot, due);
        }
    }
}
