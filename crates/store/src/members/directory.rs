//! A table's chunks, in pages. Growing never copies more than a page, and a clone shares them all.

use triomphe::Arc;

use super::NEVER;
use super::chunk::Chunk;
use crate::allocation::{ARC_HEADER, allocated, push_tightly, shrink_if_sparse, vec_bytes};

const PAGE_CHUNKS: usize = 256;

#[derive(Clone, Debug)]
struct Page {
    chunks: Arc<Vec<Chunk>>,
    /// A lower bound on its chunks' due times.
    due: u64,
    /// Kept here because a copy of the vector may have less room than was counted.
    bytes: usize,
}

impl Page {
    /// Applies a change to the number of chunks, and keeps `total` right.
    fn resize<T>(&mut self, total: &mut usize, change: impl FnOnce(&mut Vec<Chunk>) -> T) -> T {
        let result = change(Arc::make_mut(&mut self.chunks));
        *total -= self.bytes;
        self.bytes = allocated(ARC_HEADER + size_of::<Vec<Chunk>>()) + vec_bytes(&self.chunks);
        *total += self.bytes;
        result
    }
}

#[derive(Clone, Debug)]
pub(super) struct Directory {
    pages: Vec<Page>,
    len: usize,
    /// What the pages and their chunks hold.
    bytes: usize,
    due: u64,
    /// No chunk has more records.
    fullest: usize,
}

impl Directory {
    pub(super) fn new() -> Self {
        Self { pages: Vec::new(), len: 0, bytes: 0, due: NEVER, fullest: 0 }
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn bytes(&self) -> usize {
        self.bytes + vec_bytes(&self.pages)
    }

    #[inline]
    pub(super) fn due(&self) -> u64 {
        self.due
    }

    #[inline]
    pub(super) fn fullest(&self) -> usize {
        self.fullest
    }

    #[inline(always)]
    pub(super) fn get(&self, index: usize) -> &Chunk {
        &self.pages[index / PAGE_CHUNKS].chunks[index % PAGE_CHUNKS]
    }

    #[inline(always)]
    pub(super) fn edit(&mut self, index: usize, change: impl FnOnce(&mut Chunk)) {
        let page = &mut self.pages[index / PAGE_CHUNKS];
        let chunk = &mut Arc::make_mut(&mut page.chunks)[index % PAGE_CHUNKS];
        self.bytes -= chunk.bytes();
        change(chunk);
        self.bytes += chunk.bytes();
        self.fullest = self.fullest.max(chunk.len());
        page.due = page.due.min(chunk.due);
        self.due = self.due.min(chunk.due);
    }

    pub(super) fn push(&mut self, chunk: Chunk) {
        if self.len.is_multiple_of(PAGE_CHUNKS) {
            push_tightly(&mut self.pages, Page { chunks: Arc::default(), due: NEVER, bytes: 0 });
        }
        self.bytes += chunk.bytes();
        let page = &mut self.pages[self.len / PAGE_CHUNKS];
        page.resize(&mut self.bytes, |chunks| push_tightly(chunks, chunk));
        self.len += 1;
        self.edit(self.len - 1, |_| {});
    }

    pub(super) fn pop(&mut self) -> Option<Chunk> {
        let page = self.pages.last_mut()?;
        let chunk = page.resize(&mut self.bytes, |chunks| {
            let chunk = chunks.pop();
            shrink_if_sparse(chunks);
            chunk
        })?;
        self.bytes -= chunk.bytes();
        self.len -= 1;
        if page.chunks.is_empty() {
            self.bytes -= page.bytes;
            self.pages.pop();
            shrink_if_sparse(&mut self.pages);
        }
        Some(chunk)
    }

    /// Offers `sweep` the chunks that are due before `now`, until `budget` is spent. It must raise
    /// each one's due time to `now` or later, and return the work that took.
    pub(super) fn sweep_due(
        &mut self,
        now: u64,
        mut budget: usize,
        mut sweep: impl FnMut(&mut Chunk) -> usize,
    ) {
        for number in 0..self.pages.len() {
            if budget == 0 || self.pages[number].due >= now {
                continue;
            }
            let (first, len) = (number * PAGE_CHUNKS, self.pages[number].chunks.len());
            for index in first..first + len {
                if budget > 0 && self.get(index).due < now {
                    self.edit(index, |chunk| budget = budget.saturating_sub(sweep(chunk)));
                }
            }
            budget = budget.saturating_sub(len / 4);
            let page = &mut self.pages[number];
            page.due = page.chunks.iter().fold(NEVER, |due, chunk| due.min(chunk.due));
        }
        self.due = self.pages.iter().fold(NEVER, |due, page| due.min(page.due));
    }
}
