//! The buffers that the kernel picks from when data arrives, so that an idle socket holds none.

use std::io;

use io_uring::IoUring;
use io_uring::types::BufRingEntry;
use memmap2::{MmapMut, MmapRaw};

use crate::driver::TURN_INPUT;

pub(super) const GROUP: u16 = 0;
pub(super) const COUNT: u16 = 256;
const BYTES: usize = 16 << 10;
/// Buffers are used in rotation, so the fewer that circulate, the more stay in the CPU's cache.
const STEP: usize = 32;

pub(super) struct Buffers {
    /// `COUNT` entries, which the kernel reads.
    entries: MmapRaw,
    /// `COUNT` buffers. Each belongs to the kernel, except while it is idle,
    /// and between its completion and `consume`.
    memory: MmapRaw,
    tail: u16,
    /// The buffers that are out of circulation, and how many should be.
    idle: Vec<u16>,
    resting: usize,
    /// What has arrived since `adjust`.
    input: usize,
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
            idle: (0..COUNT).rev().collect(),
            resting: COUNT.into(),
            input: 0,
        };
        let address = buffers.entries.as_ptr() as u64;
        // SAFETY: the mapping is page-aligned and holds `COUNT` entries; the caller keeps it alive.
        unsafe { ring.submitter().register_buf_ring_with_flags(address, COUNT, GROUP, 0)? };
        buffers.adjust(true);
        Ok(buffers)
    }

    /// Ends a turn. Many small requests need many buffers, but a few streams must not fill them all.
    #[inline]
    pub(super) fn adjust(&mut self, ran_out: bool) {
        let input = std::mem::take(&mut self.input);
        if input > 2 * TURN_INPUT {
            self.resting = (self.resting + STEP).min(usize::from(COUNT) - STEP);
        } else if ran_out && input < TURN_INPUT / 2 {
            self.resting = self.resting.saturating_sub(STEP);
            while let Some(id) = (self.idle.len() > self.resting).then(|| self.idle.pop()).flatten()
            {
                self.provide(id);
            }
        }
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
        self.input += len;
        if self.idle.len() < self.resting { self.idle.push(id) } else { self.provide(id) }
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
