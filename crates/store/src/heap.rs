//! Slabs: pages of equal slots, in size classes fine enough to waste 1 or 2%.

use crate::frames::Frames;
use crate::prefetch::prefetch;

pub(crate) const MAX_SLOT: usize = 16 << 10;

const MIN_SLOT: usize = 16;
/// Larger slots get larger pages, so that a page always holds at least sixteen.
const MAX_SMALL_SLOT: usize = 1 << 10;
const PAGE_BYTES: [usize; 2] = [16 << 10, 256 << 10];
const CLASSES: usize = class_of(MAX_SLOT) + 1;
/// Compaction leaves a class this fraction of free slots, and a page besides.
const TOLERATED_FRACTION: usize = 128;

const SLOT_BITS: u32 = 10;
const PAGE_BITS: u32 = 21;
/// The first byte of a free slot. No entry starts with it.
const FREE: u8 = 0;
const NO_SLOT: u16 = u16::MAX;

/// A slot's address in four bytes: tier, page and slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub(crate) struct Handle(pub(crate) u32);

impl Handle {
    fn new(tier: usize, page: u32, slot: u16) -> Self {
        assert!(page < 1 << PAGE_BITS, "the heap is out of handles");
        Self((tier as u32) << (PAGE_BITS + SLOT_BITS) | page << SLOT_BITS | u32::from(slot))
    }

    #[inline(always)]
    fn parts(self) -> (usize, u32, usize) {
        let page = (self.0 >> SLOT_BITS) & ((1 << PAGE_BITS) - 1);
        ((self.0 >> (PAGE_BITS + SLOT_BITS)) as usize, page, self.0 as usize % (1 << SLOT_BITS))
    }
}

/// Classes are two bytes apart up to 128 bytes, and 32 to each doubling above. Large pages have half
/// as many, since each class leaves one page partly empty.
const fn step_bits(size: usize) -> u32 {
    ((size - 1) | 64).ilog2() - if size > MAX_SMALL_SLOT { 4 } else { 5 }
}

const fn class_of(size: usize) -> usize {
    let bits = step_bits(size);
    (bits as usize - 1) * 32 + ((size - 1) >> bits)
}

/// The size of the slot that holds `len` bytes.
#[inline]
pub(crate) fn slot_size_for(len: usize) -> usize {
    let len = len.max(MIN_SLOT);
    (((len - 1) >> step_bits(len)) + 1) << step_bits(len)
}

fn tier_of(slot_size: usize) -> usize {
    usize::from(slot_size > MAX_SMALL_SLOT)
}

#[derive(Clone, Copy, Default)]
struct Page {
    capacity: u16,
    live: u16,
    /// Slots from here on have never been used.
    fresh: u16,
    first_free: u16,
    /// Where the page is in its class's open list, while it has room.
    open_at: u32,
}

struct Tier {
    /// Each is labelled with half its slot size.
    frames: Frames,
    pages: Vec<Page>,
}

#[derive(Clone, Default)]
struct Class {
    /// The pages that have room. The last is filled first.
    open: Vec<u32>,
    slot_size: usize,
    slots: usize,
    live: usize,
}

impl Class {
    /// The pages that it could do without, and still have room.
    #[inline]
    fn spare_bytes(&self) -> usize {
        let (free, page) = ((self.slots - self.live) * self.slot_size, self.page_bytes());
        free.saturating_sub(1) & !(page - 1)
    }

    #[inline]
    fn page_bytes(&self) -> usize {
        PAGE_BYTES[tier_of(self.slot_size)]
    }
}

pub(crate) struct Heap {
    tiers: [Tier; 2],
    classes: Vec<Class>,
    /// The indexes of the classes that have pages.
    in_use: Vec<usize>,
    live_bytes: usize,
    frees: u64,
}

impl Heap {
    pub(crate) fn new() -> Self {
        let tier = |bytes| Tier { frames: Frames::new(bytes), pages: vec![] };
        let (classes, in_use) = Default::default();
        Self { tiers: PAGE_BYTES.map(tier), classes, in_use, live_bytes: 0, frees: 0 }
    }

    #[inline]
    pub(crate) fn live_bytes(&self) -> usize {
        self.live_bytes
    }

    #[inline(always)]
    pub(crate) fn frees(&self) -> u64 {
        self.frees
    }

    pub(crate) fn resident_bytes(&self) -> usize {
        self.tiers.iter().map(|tier| tier.frames.resident_bytes()).sum()
    }

    /// What compacting and trimming could give back.
    #[inline]
    pub(crate) fn spare_bytes(&self) -> usize {
        let classes = self.in_use.iter().map(|index| self.classes[*index].spare_bytes());
        classes.chain(self.tiers.iter().map(|tier| tier.frames.spare_bytes())).sum()
    }

    /// Whether handles are about to run out. The margin is for writes that were already accepted.
    #[inline]
    pub(crate) fn is_nearly_full(&self) -> bool {
        self.tiers.iter().any(|tier| tier.frames.ids().len() > (15 << PAGE_BITS) / 16)
    }

    #[inline(always)]
    pub(crate) fn get(&self, handle: Handle) -> &[u8] {
        let (tier, page, slot) = handle.parts();
        let tier = &self.tiers[tier];
        let size = tier.frames.label(page) * 2;
        &tier.frames.get(page)[slot * size..slot * size + size]
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self, handle: Handle) -> &mut [u8] {
        let (tier, page, slot) = handle.parts();
        let tier = &mut self.tiers[tier];
        let size = tier.frames.label(page) * 2;
        &mut tier.frames.get_mut(page)[slot * size..slot * size + size]
    }

    /// The caller must overwrite the slot's first byte with one that is not zero.
    #[inline]
    pub(crate) fn allocate(&mut self, slot_size: usize) -> Handle {
        let (tier, class) = (tier_of(slot_size), class_of(slot_size));
        let open = self.classes.get(class).and_then(|class| class.open.last().copied());
        let id = open.unwrap_or_else(|| self.add_page(slot_size));
        let Tier { frames, pages } = &mut self.tiers[tier];
        let (page, class) = (&mut pages[id as usize], &mut self.classes[class]);
        let slot = if page.first_free == NO_SLOT {
            page.fresh += 1;
            page.fresh - 1
        } else {
            let free = &frames.get(id)[usize::from(page.first_free) * slot_size..];
            std::mem::replace(&mut page.first_free, u16::from_le_bytes([free[1], free[2]]))
        };
        page.live += 1;
        class.live += 1;
        if page.live == page.capacity {
            class.open.pop();
            // Among evictions each page has a gap or two, so the next would be a cache miss.
            if let Some(&next) = class.open.last() {
                let gap = usize::from(pages[next as usize].first_free) * slot_size;
                prefetch(frames.get(next).as_ptr().wrapping_add(gap));
            }
        }
        self.live_bytes += slot_size;
        Handle::new(tier, id, slot)
    }

    #[inline]
    pub(crate) fn free(&mut self, handle: Handle) {
        let (tier, id, slot) = handle.parts();
        let Tier { frames, pages } = &mut self.tiers[tier];
        let slot_size = frames.label(id) * 2;
        let (page, class) = (&mut pages[id as usize], &mut self.classes[class_of(slot_size)]);
        let [low, high] = std::mem::replace(&mut page.first_free, slot as u16).to_le_bytes();
        frames.get_mut(id)[slot * slot_size..][..3].copy_from_slice(&[FREE, low, high]);
        if page.live == page.capacity {
            page.open_at = class.open.len() as u32;
            class.open.push(id);
        }
        page.live -= 1;
        class.live -= 1;
        self.live_bytes -= slot_size;
        self.frees += 1;
        // A class's only open page is kept, or one key set and deleted in a loop would churn it.
        if page.live == 0 && class.open.len() > 1 {
            self.remove_page(slot_size, id);
        }
    }

    /// Picks a sparse page of the most wasteful class, and lists its live slots. Other pages have
    /// room for them and are filled first, so moving them all frees the page.
    pub(crate) fn choose_page_to_empty(&mut self, random: &mut fastrand::Rng) -> Vec<Handle> {
        let waste = |index: &usize| {
            let class = &self.classes[*index];
            class.spare_bytes().saturating_sub(class.slots * class.slot_size / TOLERATED_FRACTION)
        };
        let worst = self.in_use.iter().copied().filter(|index| waste(index) > 0).max_by_key(waste);
        let Some(class) = worst.map(|index| &mut self.classes[index]) else { return Vec::new() };
        let tier = tier_of(class.slot_size);
        let Tier { frames, pages } = &mut self.tiers[tier];
        let candidates = (0..16).map(|_| class.open[random.usize(..class.open.len())]);
        let id = candidates.min_by_key(|id| pages[*id as usize].live).expect("there are sixteen");
        let (page, first) = (pages[id as usize], class.open[0]);
        class.open.swap(0, page.open_at as usize);
        pages[first as usize].open_at = page.open_at;
        pages[id as usize].open_at = 0;

        let is_live = |slot: &u16| frames.get(id)[usize::from(*slot) * class.slot_size] != FREE;
        (0..page.fresh).filter(is_live).map(|slot| Handle::new(tier, id, slot)).collect()
    }

    /// Gives some unused memory back to the system. Returns whether there was any.
    pub(crate) fn trim(&mut self) -> bool {
        for &index in &self.in_use {
            let Class { ref open, slot_size, .. } = self.classes[index];
            let pages = &self.tiers[tier_of(slot_size)].pages;
            if let Some(&id) = open.first().filter(|id| pages[**id as usize].live == 0) {
                self.remove_page(slot_size, id);
                return true;
            }
        }
        self.tiers.iter_mut().any(|tier| tier.frames.trim())
    }

    /// Frees every slot at once. The memory then goes back through `trim`.
    pub(crate) fn free_all(&mut self) {
        self.classes.clear();
        self.in_use.clear();
        self.tiers.iter_mut().for_each(|tier| tier.frames.release_all());
        self.live_bytes = 0;
    }

    #[cold]
    fn add_page(&mut self, slot_size: usize) -> u32 {
        self.classes.resize(CLASSES, Class::default());
        let tier = &mut self.tiers[tier_of(slot_size)];
        let class = &mut self.classes[class_of(slot_size)];
        let id = tier.frames.acquire(slot_size / 2);
        if id as usize == tier.pages.len() {
            tier.pages.push(Page::default());
        }
        let capacity = (PAGE_BYTES[tier_of(slot_size)] / slot_size) as u16;

        tier.pages[id as usize] = Page { capacity, first_free: NO_SLOT, ..Page::default() };
        if class.slots == 0 {
            self.in_use.push(class_of(slot_size));
        }
        class.open.push(id);
        class.slot_size = slot_size;
        class.slots += usize::from(capacity);
        id
    }

    #[cold]
    fn remove_page(&mut self, slot_size: usize, id: u32) {
        let tier = &mut self.tiers[tier_of(slot_size)];
        let class = &mut self.classes[class_of(slot_size)];
        let Page { open_at, capacity, .. } = tier.pages[id as usize];
        class.open.swap_remove(open_at as usize);
        if let Some(&moved) = class.open.get(open_at as usize) {
            tier.pages[moved as usize].open_at = open_at;
        }
        class.slots -= usize::from(capacity);
        if class.slots == 0 {
            self.in_use.retain(|index| *index != class_of(slot_size));
        }
        tier.frames.release(id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_size_has_one_close_class() {
        let mut sizes = [0; CLASSES];
        for len in MIN_SLOT..=MAX_SLOT {
            let size = slot_size_for(len);
            assert!(size >= len && size - len <= len / 16, "{len} takes {size}");
            let known = std::mem::replace(&mut sizes[class_of(size)], size);
            assert!(known == 0 || known == size);
        }
    }
}
