//! Shared buffers for what does not fit in a key's slot: large strings, and pieces of collections.
//!
//! A general allocator cannot move what it has handed out, so after evictions it keeps mostly empty
//! pages. Here, a large block is a run of whole pages, which can always go back to the system, and
//! small ones are moved together by an [`Evacuation`].

mod evacuation;
mod extents;
mod pool;
mod ranges;
#[cfg(test)]
mod tests;

use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, fence};

pub use evacuation::Evacuation;
pub(crate) use evacuation::Mover;
use pool::{Home, MAX_SMALL};
pub use pool::{Purge, Slack};

#[repr(C)]
struct Header {
    owners: AtomicU32,
    home: Home,
}

const HEADER: usize = size_of::<Header>();

/// Bytes with a count of owners. A clone shares them until either side writes.
pub(crate) struct Block {
    /// The start of `Self::footprint_for(len)` bytes that a pool has set aside, until the last
    /// owner is dropped.
    header: NonNull<Header>,
    len: usize,
}

// SAFETY: the bytes change only through a sole owner, and the count is atomic.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    /// Small blocks come in four sizes to each doubling, which also leaves them room to grow.
    #[inline]
    const fn footprint_for(len: usize) -> usize {
        match HEADER + len {
            size @ ..=64 => size.next_multiple_of(32),
            size @ ..=MAX_SMALL => size.next_multiple_of(1 << ((size - 1).ilog2() - 2)),
            size => size.next_multiple_of(extents::UNIT),
        }
    }

    /// The greatest length that takes no more memory than `len`.
    #[inline]
    pub(crate) const fn capacity_for(len: usize) -> usize {
        Self::footprint_for(len) - HEADER
    }

    /// Its contents are arbitrary.
    pub(crate) fn new(len: usize) -> Self {
        let (address, home) = pool::allocate(Self::footprint_for(len));
        let header = NonNull::new(ptr::with_exposed_provenance_mut(address));
        let header = header.expect("nothing is mapped at zero");
        // SAFETY: the pool has set these bytes aside, and every footprint is a multiple of 16.
        unsafe { header.write(Header { owners: AtomicU32::new(1), home }) };
        Self { header, len }
    }

    fn copy_of(bytes: &[u8]) -> Self {
        let mut block = Self::new(bytes.len());
        block.unshared().copy_from_slice(bytes);
        block
    }

    #[inline(always)]
    pub(crate) fn footprint(&self) -> usize {
        Self::footprint_for(self.len)
    }

    /// The bytes to write in, which are copied first if a clone shares them.
    #[inline(always)]
    pub(crate) fn unshared(&mut self) -> &mut [u8] {
        if self.is_shared() {
            self.relocate();
        }
        // SAFETY: as in `deref`, and `&mut self` of the sole owner excludes every other reference.
        unsafe { slice::from_raw_parts_mut(self.data(), self.len) }
    }

    /// Adds arbitrary bytes, if the memory that follows is free. Returns whether it was.
    pub(crate) fn grow_in_place(&mut self, len: usize) -> bool {
        let added = self.address() + self.footprint()..self.address() + Self::footprint_for(len);
        let may_grow = self.footprint() > MAX_SMALL && !added.is_empty() && !self.is_shared();
        let has_grown = may_grow && pool::claim(self.header().home, added);
        if has_grown {
            self.len = len;
        }
        has_grown
    }

    #[cold]
    fn relocate(&mut self) {
        *self = Self::copy_of(self);
    }

    #[inline(always)]
    fn is_shared(&self) -> bool {
        self.header().owners.load(Acquire) > 1
    }

    #[inline(always)]
    fn header(&self) -> &Header {
        // SAFETY: `new` wrote it, and it lasts as long as any owner.
        unsafe { self.header.as_ref() }
    }

    #[inline(always)]
    fn data(&self) -> *mut u8 {
        self.header.as_ptr().wrapping_add(1).cast()
    }

    fn address(&self) -> usize {
        self.header.addr().get()
    }
}

impl Deref for Block {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        // SAFETY: the bytes lie within the footprint, and anonymous memory is always initialised.
        unsafe { slice::from_raw_parts(self.data(), self.len) }
    }
}

impl Clone for Block {
    #[inline]
    fn clone(&self) -> Self {
        // The count must never wrap round.
        if self.header().owners.load(Relaxed) > u32::MAX / 2 {
            return Self::copy_of(self);
        }
        self.header().owners.fetch_add(1, Relaxed);
        Self { header: self.header, len: self.len }
    }
}

impl Drop for Block {
    #[inline]
    fn drop(&mut self) {
        if self.header().owners.fetch_sub(1, Release) == 1 {
            fence(Acquire);
            pool::free(self.address(), self.header().home, self.footprint());
        }
    }
}

impl std::fmt::Debug for Block {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Block").field("len", &self.len).finish_non_exhaustive()
    }
}
