//! What the allocator holds for a request.

/// A `triomphe::Arc` keeps one count in front of its contents.
pub(crate) const ARC_HEADER: usize = size_of::<usize>();

/// The block that mimalloc gives for `size` bytes: it has four classes to each doubling,
/// and whole pages for the largest.
#[inline]
pub(crate) const fn allocated(size: usize) -> usize {
    match size {
        0..=8 => size.next_multiple_of(8),
        9..=64 => size.next_multiple_of(16),
        65..=0x8_0000 => size.next_multiple_of(1 << ((size - 1).ilog2() - 2)),
        _ => size.next_multiple_of(4096),
    }
}

pub(crate) fn vec_bytes<T>(items: &Vec<T>) -> usize {
    allocated(items.capacity() * size_of::<T>())
}

/// Adds an item, growing by one size class instead of doubling.
pub(crate) fn push_tightly<T>(items: &mut Vec<T>, item: T) {
    insert_tightly(items, items.len(), item);
}

pub(crate) fn insert_tightly<T>(items: &mut Vec<T>, index: usize, item: T) {
    if items.len() == items.capacity() {
        let capacity = allocated((items.len() + 1) * size_of::<T>()) / size_of::<T>();
        items.reserve_exact(capacity - items.len());
    }
    items.insert(index, item);
}

pub(crate) fn shrink_if_sparse<T>(items: &mut Vec<T>) {
    if items.len() <= items.capacity() / 2 {
        items.shrink_to_fit();
    }
}

#[inline(always)]
pub(crate) fn concatenate(parts: &[&[u8]], mut room: &mut [u8]) {
    for part in parts {
        let (filled, rest) = room.split_at_mut(part.len());
        filled.copy_from_slice(part);
        room = rest;
    }
}

/// Gives a copy of a vector the room of the original, for a change that must not alter its size.
pub(crate) fn with_room<T>(items: &mut Vec<T>, room: usize) -> &mut Vec<T> {
    items.reserve_exact(room - items.len());
    items
}
