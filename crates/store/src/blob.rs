//! A large string.

use std::ops::Range;

use crate::blocks::Block;

/// Replies share it. A change copies it only while one is still being sent.
#[derive(Clone, Debug)]
pub(crate) struct Blob {
    pub(crate) block: Block,
    len: usize,
}

impl Blob {
    pub(crate) fn copy_of(bytes: &[u8]) -> Self {
        Self::filled(bytes.len(), |room| room.copy_from_slice(bytes))
    }

    /// `fill` must write every byte.
    pub(crate) fn filled(len: usize, fill: impl FnOnce(&mut [u8])) -> Self {
        let mut blob = Self { block: Block::new(Block::capacity_for(len)), len };
        fill(blob.unshared());
        blob
    }

    #[inline]
    pub(crate) fn unshared(&mut self) -> &mut [u8] {
        &mut self.block.unshared()[..self.len]
    }

    /// Puts a gap of `gap` bytes in place of `range`, and returns it to be filled.
    pub(crate) fn splice(&mut self, range: Range<usize>, gap: usize) -> &mut [u8] {
        let (tail, len) = (range.end..self.len, self.len - range.len() + gap);
        let gap = range.start..range.start + gap;
        let stays = match len <= self.block.len() {
            true => len >= self.block.len() / 2,
            false => self.block.grow_in_place(Block::capacity_for(len)),
        };
        if !stays {
            // Growing by an eighth keeps repeated appends linear, and wastes less than doubling.
            let room = if len > self.len { len.max(self.len + self.len / 8) } else { len };
            let old = std::mem::replace(&mut self.block, Block::new(Block::capacity_for(room)));
            let new = self.block.unshared();
            new[..gap.start].copy_from_slice(&old[..gap.start]);
            new[gap.end..len].copy_from_slice(&old[tail]);
        } else if len != self.len {
            self.block.unshared().copy_within(tail, gap.end);
        }
        self.len = len;
        &mut self.block.unshared()[gap]
    }
}

impl AsRef<[u8]> for Blob {
    #[inline(always)]
    fn as_ref(&self) -> &[u8] {
        &self.block[..self.len]
    }
}
