//! The buffers that the kernel picks from when data arrives, so that an idle socket holds none.

use std::io;

use io_uring::IoUring;
use io_uring::types::BufRingEntry;
use memmap2::{MmapMut, MmapRaw};

pub(super) const GROUP: u16 = 0;
pub(super) const COUNT: u16 = 256;
const BYTES: usize = 16 << 10;
/// Buffers are used in rotation, so the fewer that circulate, the more stay in the CPU's cache.
const ADDED_AT_ONCE: u16 = 32;

pub(super) struct Buffers {
    /// `COUNT` entries, which the kernel reads.
    entries: MmapRaw,
    /// `COUNT` buffers. Each belongs to the kernel, except between its completion and `consume`.
    memory: MmapRaw,
    tail: u16,
    circulating: u16,
}

impl Buffers {
    /// # Safety
    ///
    /// The buffers must outlive every receive that is submitted to `ring`.
    pub(super) unsafe fn register(ring: &IoUring) -> io::Result<Self> {
        let map = |each: usize| MmapMut::map_anon(usize::from(COUNT) * each).map(MmapRaw::from);
        let mut buffers = Self {
            entries: map(size_of::<BufRingEntry>())?,
            memory: map(BYTES)?,
            tail: 0,
            circulating: 0,
        };
        let address = buffers.entries.as_ptr() as u64;
        // SAFETY: the mapping is page-aligned and holds `COUNT` entries; the caller keeps it alive.
        unsafe { ring.submitter().register_buf_ring_with_flags(address, COUNT, GROUP, 0)? };
        buffers.add_more();
        Ok(buffers)
    }

    pub(super) fn add_more(&mut self) {
        let first = self.circulating;
        self.circulating = (first + ADDED_AT_ONCE).min(COUNT);
        (first..self.circulating).for_each(|id| self.provide(id));
    }

    /// Shows `read` the bytes that the kernel put in a buffer, then gives the buffer back.
    ///
    /// # Safety
    ///
    /// `id` and `len` must come from one completion, which is consumed only once.
    #[inline]
    pub(super) unsafe fn consume(&mut self, id: u16, len: usize, read: impl FnOnce(&mut [u8])) {
        // SAFETY: the kernel wrote these bytes, and leaves the buffer alone until it is provided.
        read(unsafe { std::slice::from_raw_parts_mut(self.address(id), len) });
        self.provide(id);
    }

    #[inline]
    fn provide(&mut self, id: u16) {
        let entries = self.entries.as_mut_ptr().cast::<BufRingEntry>();
        // SAFETY: the index is in range. The kernel does not read the entry at the tail, and as
        // there are only `COUNT` buffers, it has finished with what was there before.
        let entry = unsafe { &mut *entries.add(usize::from(self.tail % COUNT)) };
        entry.set_addr(self.address(id) as u64);
        entry.set_len(BYTES as u32);
        entry.set_bid(id);
        self.tail = self.tail.wrapping_add(1);
        // SAFETY: `entries` is the start of the registered ring.
        unsafe { BufRingEntry::publish_tail(entries, self.tail) };
    }

    fn address(&self, id: u16) -> *mut u8 {
        self.memory.as_mut_ptr().wrapping_add(usize::from(id) * BYTES)
    }
}
