//! Where blocks come from. Each thread allocates from a pool of its own, so its lock is contended
//! only when another thread frees there.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};

use crossbeam_utils::CachePadded;
use slab::Slab;

use super::extents::{Extents, UNIT};

/// Blocks up to this size share a page with others of their size.
pub(super) const MAX_SMALL: usize = 16 << 10;
const PAGE_BYTES: usize = 32 << 10;
const POOLS: usize = 64;

static ALL: [CachePadded<Mutex<Pool>>; POOLS] =
    [const { CachePadded::new(Mutex::new(Pool::new())) }; POOLS];
static THREADS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static OWN: usize = THREADS.fetch_add(1, Relaxed) % POOLS;
}

/// A block's pool, and the page there of a small one.
#[derive(Clone, Copy)]
pub(super) struct Home(u32);

impl Home {
    fn new(pool: usize, page: usize) -> Self {
        Self((page * POOLS + pool).try_into().expect("a pool is out of pages"))
    }

    fn pool(self) -> MutexGuard<'static, Pool> {
        lock(self.0 as usize % POOLS)
    }

    fn page(self) -> usize {
        self.0 as usize / POOLS
    }
}

fn lock(pool: usize) -> MutexGuard<'static, Pool> {
    ALL[pool].lock().expect("a panic ends the process")
}

pub(super) fn pools_in_use() -> impl Iterator<Item = MutexGuard<'static, Pool>> {
    (0..THREADS.load(Relaxed).min(POOLS)).map(lock)
}

pub(super) fn allocate(size: usize) -> (usize, Home) {
    let own = OWN.with(|own| *own);
    let mut pool = lock(own);
    let (address, page) =
        if size > MAX_SMALL { (pool.extents.allocate(size), 0) } else { pool.allocate_slot(size) };
    (address, Home::new(own, page))
}

pub(super) fn free(address: usize, home: Home, size: usize) {
    match size {
        ..=MAX_SMALL => home.pool().free_slot(home.page(), address),
        _ => home.pool().extents.free(address..address + size),
    }
}

/// Adds a range to the large block before it, if it is free.
pub(super) fn claim(home: Home, range: Range<usize>) -> bool {
    home.pool().extents.claim(range)
}

/// Which of the memory of freed blocks to give back to the system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purge {
    All,
    /// What lay unused for the whole of the last period. The rest would only be faulted in again.
    Stale,
}

impl Purge {
    /// Does one step. Returns whether there was any to do.
    pub fn some(self) -> bool {
        pools_in_use().any(|mut pool| pool.extents.purge_some(self))
    }

    pub fn end_period() {
        pools_in_use().for_each(|mut pool| pool.extents.end_period());
    }
}

/// What the whole process holds for blocks, beyond the blocks themselves.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slack {
    /// What a purge can give back.
    pub freed: usize,
    /// What a new evacuation could free.
    pub gaps: usize,
    /// The gaps in pages that an evacuation has covered.
    pub draining: usize,
    /// All pages of small blocks.
    pub(super) paged: usize,
}

impl Slack {
    pub fn now() -> Self {
        let mut slack = Self::default();
        for pool in pools_in_use() {
            slack.freed += pool.extents.dirty_bytes();
            slack.draining += pool.draining_gaps;
            for class in &pool.classes {
                slack.gaps += class.spare_pages() * class.page_bytes();
                slack.paged += class.pages * class.page_bytes();
            }
        }
        slack
    }
}

struct Page {
    start: usize,
    /// A bit for each slot.
    free: u128,
    class: u8,
    /// If so, no new block goes here.
    is_draining: bool,
    /// Where the page is in the draining list, or in its class's open list while it has room.
    listed_at: u32,
}

impl Page {
    fn gaps(&self) -> usize {
        self.free.count_ones() as usize
    }
}

struct Class {
    size: usize,
    /// In each page.
    slots: usize,
    pages: usize,
    /// The pages that take new blocks, and how many free slots they have.
    open: Vec<usize>,
    gaps: usize,
}

impl Class {
    /// How many pages it could do without, and still have room.
    fn spare_pages(&self) -> usize {
        self.gaps.saturating_sub(1) / self.slots
    }

    fn page_bytes(&self) -> usize {
        (self.slots * self.size).next_multiple_of(UNIT)
    }
}

pub(super) struct Pool {
    extents: Extents,
    pages: Slab<Page>,
    /// By size.
    classes: Vec<Class>,
    draining: Vec<usize>,
    draining_gaps: usize,
}

/// Sizes are 32 and 64, and then four to each doubling.
fn class_of(size: usize) -> usize {
    let bits = (size - 1).ilog2() as usize;
    if size <= 64 { size / 64 } else { (bits - 6) * 4 + ((size - 1) >> (bits - 2)) - 2 }
}

impl Pool {
    const fn new() -> Self {
        Self {
            extents: Extents::new(),
            pages: Slab::new(),
            classes: Vec::new(),
            draining: Vec::new(),
            draining_gaps: 0,
        }
    }

    /// Closes up to `most` pages whose blocks fit in the gaps of others. Returns how many.
    pub(super) fn drain(&mut self, most: usize, random: &mut fastrand::Rng) -> usize {
        let mut drained = 0;
        for index in 0..self.classes.len() {
            for _ in 0..self.classes[index].spare_pages().min(most - drained) {
                let open = &self.classes[index].open;
                let picks = (0..4).map(|_| open[random.usize(..open.len())]);
                let sparsest = picks.max_by_key(|id| self.pages[*id].gaps());
                self.close(sparsest.expect("there are four"));
                drained += 1;
            }
        }
        drained
    }

    pub(super) fn draining(&self) -> impl Iterator<Item = Range<usize>> {
        self.draining.iter().map(|id| self.extent_of(*id))
    }

    fn allocate_slot(&mut self, size: usize) -> (usize, usize) {
        let open = self.classes.get(class_of(size)).and_then(|class| class.open.last().copied());
        let id = open.unwrap_or_else(|| self.add_page(size));
        let (page, class) = (&mut self.pages[id], &mut self.classes[class_of(size)]);
        let slot = page.free.trailing_zeros() as usize;
        page.free &= page.free - 1;
        class.gaps -= 1;
        if page.free == 0 {
            class.open.pop();
        }
        (page.start + slot * size, id)
    }

    fn free_slot(&mut self, id: usize, address: usize) {
        let page = &mut self.pages[id];
        let (class, was_full) = (&mut self.classes[usize::from(page.class)], page.free == 0);
        page.free |= 1 << ((address - page.start) / class.size);
        if page.is_draining {
            self.draining_gaps += class.size;
            return self.remove_if_drained(id);
        }
        class.gaps += 1;
        if was_full {
            list(&mut self.pages, &mut class.open, id);
        } else if page.gaps() == class.slots && class.open.len() > 1 {
            // A class's only open page is kept, or one block made and freed in a loop would churn it.
            self.close(id);
        }
    }

    /// Stops using an open page. It goes once it is empty.
    fn close(&mut self, id: usize) {
        let page = &mut self.pages[id];
        let class = &mut self.classes[usize::from(page.class)];
        page.is_draining = true;
        class.gaps -= page.gaps();
        self.draining_gaps += page.gaps() * class.size;
        unlist(&mut self.pages, &mut class.open, id);
        list(&mut self.pages, &mut self.draining, id);
        self.remove_if_drained(id);
    }

    #[cold]
    fn add_page(&mut self, size: usize) -> usize {
        let unused = || Class { size: 0, slots: 1, pages: 0, open: Vec::new(), gaps: 0 };
        self.classes.resize_with(class_of(MAX_SMALL) + 1, unused);
        let class = &mut self.classes[class_of(size)];
        (class.size, class.slots) = (size, (PAGE_BYTES / size).clamp(4, 128));
        class.pages += 1;
        class.gaps += class.slots;
        let id = self.pages.insert(Page {
            start: self.extents.allocate(class.page_bytes()),
            free: u128::MAX >> (128 - class.slots),
            class: class_of(size) as u8,
            is_draining: false,
            listed_at: 0,
        });
        list(&mut self.pages, &mut class.open, id);
        id
    }

    fn remove_if_drained(&mut self, id: usize) {
        let class = &mut self.classes[usize::from(self.pages[id].class)];
        if self.pages[id].gaps() == class.slots {
            class.pages -= 1;
            self.draining_gaps -= class.slots * class.size;
            self.extents.free(self.extent_of(id));
            unlist(&mut self.pages, &mut self.draining, id);
            self.pages.remove(id);
        }
    }

    fn extent_of(&self, id: usize) -> Range<usize> {
        let Page { start, class, .. } = self.pages[id];
        start..start + self.classes[usize::from(class)].page_bytes()
    }
}

fn list(pages: &mut Slab<Page>, ids: &mut Vec<usize>, id: usize) {
    pages[id].listed_at = ids.len() as u32;
    ids.push(id);
}

fn unlist(pages: &mut Slab<Page>, ids: &mut Vec<usize>, id: usize) {
    let place = pages[id].listed_at;
    ids.swap_remove(place as usize);
    if let Some(&moved) = ids.get(place as usize) {
        pages[moved].listed_at = place;
    }
}
