//! Hints that start a load early.

use std::ops::Range;

/// The loads of a lookup in a collection, each of which needs the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Directory,
    Tags,
    Record,
}

impl Stage {
    pub const ALL: [Self; 3] = [Self::Directory, Self::Tags, Self::Record];
}

/// Starts loading the cache line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint. It reads nothing into the program and never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly));
    }
}

/// Starts loading a buffer, or the first kilobyte of a longer one.
#[inline(always)]
pub(crate) fn prefetch_all(bytes: &[u8]) {
    let Range { start, end } = bytes[..bytes.len().min(1024)].as_ptr_range();
    let mut line = start.map_addr(|address| address & !63);
    while line < end {
        prefetch(line);
        line = line.wrapping_add(64);
    }
}

#[inline(always)]
pub(crate) fn prefetch_whole<T>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    (0..size_of::<T>()).step_by(64).for_each(|offset| prefetch(start.wrapping_add(offset)));
}
