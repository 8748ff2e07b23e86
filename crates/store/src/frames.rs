//! Equal blocks of memory, taken from the system and kept packed.
//!
//! A frame is known by an id, not an address. Releasing one moves the last frame into the hole,
//! so live frames always form one run: it can sit on huge pages, and what lies past it goes back
//! to the system whole.

use std::alloc::{Layout, handle_alloc_error};
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::{Mutex, MutexGuard};

use memmap2::{Advice, MmapOptions, MmapRaw, UncheckedAdvice};

const HUGE_PAGE: usize = 2 << 20;
/// Address space is reserved in regions of this size. It costs nothing until it is touched.
const REGION: usize = 32 << 20;
/// The largest page size of any supported kernel.
const PAGE: usize = 64 << 10;

/// A frame's address is aligned, so its low bits can carry a small number at no cost.
const LABELS: usize = 16 << 10;

pub(crate) struct Frames {
    frame_bytes: usize,
    regions: Vec<MmapRaw>,
    /// By id. Every address is that of a distinct frame inside one of `regions`, plus its label.
    addresses: Vec<Option<NonNull<u8>>>,
    /// By id: the frame's place in the run.
    places: Vec<u32>,
    /// By place in the run: the frame's id.
    run: Vec<u32>,
    free_ids: Vec<u32>,
    /// How much of the regions may be resident.
    touched: usize,
}

// SAFETY: the addresses point into `regions`, which this value alone owns.
unsafe impl Send for Frames {}

impl Frames {
    pub(crate) fn new(frame_bytes: usize) -> Self {
        assert!(frame_bytes.is_power_of_two() && (LABELS..=HUGE_PAGE).contains(&frame_bytes));
        Self {
            frame_bytes,
            regions: Vec::new(),
            addresses: Vec::new(),
            places: Vec::new(),
            run: Vec::new(),
            free_ids: Vec::new(),
            touched: 0,
        }
    }

    /// The ids of the live frames.
    #[inline]
    pub(crate) fn ids(&self) -> &[u32] {
        &self.run
    }

    /// Where a live frame is among `ids`.
    pub(crate) fn place_of(&self, id: u32) -> usize {
        self.places[id as usize] as usize
    }

    #[inline]
    pub(crate) fn is_live(&self, id: u32) -> bool {
        matches!(self.addresses.get(id as usize), Some(Some(_)))
    }

    #[inline]
    pub(crate) fn live_bytes(&self) -> usize {
        self.run.len() * self.frame_bytes
    }

    pub(crate) fn resident_bytes(&self) -> usize {
        self.touched
    }

    /// What `trim` can give back.
    #[inline]
    pub(crate) fn spare_bytes(&self) -> usize {
        self.touched.saturating_sub(self.live_bytes().next_multiple_of(PAGE))
    }

    #[inline(always)]
    pub(crate) fn get(&self, id: u32) -> &[u8] {
        // SAFETY: a live frame is mapped, and anonymous memory is always initialised.
        // It changes or moves only through `&mut self`.
        unsafe { slice::from_raw_parts(self.address(id), self.frame_bytes) }
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self, id: u32) -> &mut [u8] {
        // SAFETY: as in `get`, and `&mut self` excludes every other reference to a frame.
        unsafe { slice::from_raw_parts_mut(self.address(id), self.frame_bytes) }
    }

    #[inline(always)]
    pub(crate) fn label(&self, id: u32) -> usize {
        self.labelled_address(id).addr() % LABELS
    }

    /// Adds a frame with arbitrary contents. Its id is a freed one, or else the next in sequence.
    pub(crate) fn acquire(&mut self, label: usize) -> u32 {
        assert!(label < LABELS);
        let offset = self.live_bytes();
        if offset == self.regions.len() * REGION {
            // The extra huge page leaves room to align the start.
            self.regions.push(map_anonymous(REGION + HUGE_PAGE));
        }
        if offset == self.touched && offset > 0 && offset.is_multiple_of(HUGE_PAGE) {
            self.promote(offset - HUGE_PAGE);
        }
        self.touched = self.touched.max(offset + self.frame_bytes);
        let id = self.free_ids.pop().unwrap_or_else(|| {
            self.addresses.push(None);
            self.places.push(0);
            self.addresses.len() as u32 - 1
        });
        let (region, start) = self.locate(offset);
        self.addresses[id as usize] = NonNull::new(region.as_mut_ptr().wrapping_add(start + label));
        self.places[id as usize] = self.run.len() as u32;
        self.run.push(id);
        id
    }

    pub(crate) fn release(&mut self, id: u32) {
        let (hole, place) = (self.address(id), self.places[id as usize]);
        self.run.swap_remove(place as usize);
        if let Some(&last) = self.run.get(place as usize) {
            // SAFETY: these are two distinct live frames, and `&mut self` excludes references.
            unsafe { hole.copy_from_nonoverlapping(self.address(last), self.frame_bytes) };
            self.addresses[last as usize] = NonNull::new(hole.wrapping_add(self.label(last)));
            self.places[last as usize] = place;
        }
        self.addresses[id as usize] = None;
        self.free_ids.push(id);
        if self.touched > self.live_bytes() + 2 * HUGE_PAGE {
            self.trim();
        }
    }

    /// Forgets every frame. Their memory then goes back through `trim`.
    pub(crate) fn release_all(&mut self) {
        self.addresses.clear();
        self.places.clear();
        self.run.clear();
        self.free_ids.clear();
    }

    /// Gives up to one huge page past the run back to the system. Returns whether there was any.
    pub(crate) fn trim(&mut self) -> bool {
        if self.spare_bytes() == 0 {
            return false;
        }
        let needed = self.touched - self.spare_bytes();
        let chunk = (self.touched - 1) / HUGE_PAGE * HUGE_PAGE;
        let from = needed.max(chunk);
        let (region, start) = self.locate(from);
        let len = chunk + HUGE_PAGE - from;
        // Or the kernel would fill the gap again to make a huge page.
        let _ = region.advise_range(Advice::NoHugePage, start + len - HUGE_PAGE, HUGE_PAGE);
        // SAFETY: the range is page-aligned and lies past every live frame.
        let _ = unsafe { region.unchecked_advise_range(UncheckedAdvice::DontNeed, start, len) };
        self.touched = from;
        self.regions.truncate(from.div_ceil(REGION));
        true
    }

    /// Queues a chunk that has just filled to move onto a huge page, which shortens TLB misses.
    /// Waiting until it is full means that a huge page never holds memory that is not in use.
    fn promote(&self, offset: usize) {
        let (region, start) = self.locate(offset);
        if region.advise_range(Advice::HugePage, start, HUGE_PAGE).is_ok() {
            filled().push(region.as_ptr().addr() + start);
        }
    }

    /// The region that holds an offset of the run, and the offset within that region's mapping.
    fn locate(&self, offset: usize) -> (&MmapRaw, usize) {
        let region = &self.regions[offset / REGION];
        (region, region.as_ptr().align_offset(HUGE_PAGE) + offset % REGION)
    }

    #[inline(always)]
    fn address(&self, id: u32) -> *mut u8 {
        self.labelled_address(id).map_addr(|address| address & !(LABELS - 1))
    }

    #[inline(always)]
    fn labelled_address(&self, id: u32) -> *mut u8 {
        self.addresses[id as usize].expect("the frame is live").as_ptr()
    }
}

/// The addresses of the chunks that await `promote_filled_memory`.
fn filled() -> MutexGuard<'static, Vec<usize>> {
    static FILLED: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    FILLED.lock().expect("a panic ends the process")
}

/// Moves the memory that has filled since the last call onto huge pages. Finding one can take the
/// kernel milliseconds, so this is for a thread that serves no clients.
pub fn promote_filled_memory() {
    const MADV_COLLAPSE: libc::c_int = 25;
    let addresses = std::mem::take(&mut *filled());
    for address in addresses {
        // SAFETY: this advice keeps the contents of any range, and fails on one that is unmapped.
        unsafe { libc::madvise(ptr::without_provenance_mut(address), HUGE_PAGE, MADV_COLLAPSE) };
    }
}

/// Address space that becomes resident one small page at a time, as it is touched.
pub(crate) fn map_anonymous(len: usize) -> MmapRaw {
    let Ok(region) = MmapOptions::new().len(len).no_reserve_swap().map_anon() else {
        handle_alloc_error(Layout::array::<u8>(len).expect("no value is that large"))
    };
    let _ = region.advise(Advice::NoHugePage);
    region.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_keep_their_contents_as_others_come_and_go() {
        let mut frames = Frames::new(256 << 10);
        let mut ids: Vec<u32> = (0..200).map(|label| frames.acquire(label)).collect();
        ids.iter().for_each(|&id| frames.get_mut(id).fill(id as u8));
        fastrand::Rng::with_seed(1).shuffle(&mut ids);
        ids.drain(3..).for_each(|id| frames.release(id));
        while frames.trim() {}

        assert_eq!((frames.resident_bytes(), frames.regions.len()), (3 * (256 << 10), 1));
        for id in ids {
            assert_eq!(frames.label(id), id as usize);
            assert!(frames.get(id).iter().all(|byte| *byte == id as u8));
        }
    }
}
