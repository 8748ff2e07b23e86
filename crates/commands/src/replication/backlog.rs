//! The latest bytes of the stream, which all replicas read from.

use std::collections::VecDeque;

pub(super) const BLOCK: usize = 32 << 10;

/// Offsets count the bytes since the history began.
pub(super) struct Backlog {
    start: u64,
    /// All are full.
    blocks: VecDeque<Vec<u8>>,
    tail: Vec<u8>,
    /// The block that was trimmed last, which is likely still in the CPU's cache.
    spare: Vec<u8>,
}

impl Backlog {
    pub(super) fn starting_at(start: u64) -> Self {
        Self { start, blocks: VecDeque::new(), tail: Vec::new(), spare: Vec::new() }
    }

    pub(super) fn start(&self) -> u64 {
        self.start
    }

    pub(super) fn end(&self) -> u64 {
        self.start + (self.blocks.len() * BLOCK + self.tail.len()) as u64
    }

    #[inline]
    pub(super) fn append(&mut self, mut bytes: &[u8]) {
        while let Some(rest_of_block) = bytes.split_off(..BLOCK - self.tail.len()) {
            self.tail.extend_from_slice(rest_of_block);
            let mut next = std::mem::take(&mut self.spare);
            next.clear();
            next.reserve_exact(BLOCK);
            self.blocks.push_back(std::mem::replace(&mut self.tail, next));
        }
        self.tail.extend_from_slice(bytes);
    }

    /// What follows an offset that lies in the backlog, in pieces of a block at most.
    pub(super) fn read(&self, from: u64) -> impl Iterator<Item = &[u8]> {
        let skipped = (from - self.start) as usize;
        let mut within = skipped % BLOCK;
        let blocks = self.blocks.range(skipped / BLOCK..).chain([&self.tail]);
        blocks.map(move |block| &block[std::mem::take(&mut within)..])
    }

    /// Lets go of the whole blocks before an offset.
    pub(super) fn trim(&mut self, needed_from: u64) {
        while self.start + BLOCK as u64 <= needed_from
            && let Some(block) = self.blocks.pop_front()
        {
            self.spare = block;
            self.start += BLOCK as u64;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::collection::vec;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(24))]
        #[test]
        fn what_is_kept_reads_back(
            steps in vec((prop_oneof![0..9usize, Just(BLOCK), 0..3 * BLOCK], 0..2 * BLOCK), 1..8),
        ) {
            let (mut backlog, mut all) = (Backlog::starting_at(7), Vec::new());
            for (len, kept) in steps {
                let bytes = Vec::from_iter((all.len()..).take(len).map(|at| (at % 251) as u8));
                backlog.append(&bytes);
                all.extend(bytes);
                let from = (all.len().saturating_sub(kept) as u64 + 7).max(backlog.start());
                backlog.trim(from);
                prop_assert!(from - backlog.start() < BLOCK as u64);
                prop_assert_eq!(backlog.end(), all.len() as u64 + 7);
                let read = backlog.read(from).collect::<Vec<_>>().concat();
                prop_assert!(read == all[from as usize - 7..]);
            }
        }
    }
}
