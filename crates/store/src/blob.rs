//! A large string.

use std::ops::{Deref, Range};

use crate::blocks::Block;
use crate::value::{Body, Kind, Object, Value};

/// Replies share it. A change copies it only while one is still being sent.
#[derive(Clone, Debug)]
pub(crate) struct Blob {
    pub(crate) block: Block,
    /// Where it lies in the block. One that came in a request keeps its place there.
    start: u32,
    len: u32,
}

impl Blob {
    pub(crate) fn copy_of(bytes: &[u8]) -> Self {
        Self::filled(bytes.len(), |room| room.copy_from_slice(bytes))
    }

    /// `fill` must write every byte.
    pub(crate) fn filled(len: usize, fill: impl FnOnce(&mut [u8])) -> Self {
        let mut blob =
            Self { block: Block::new(Block::capacity_for(len)), start: 0, len: narrow(len) };
        fill(blob.unshared());
        blob
    }

    #[inline]
    pub(crate) fn unshared(&mut self) -> &mut [u8] {
        &mut self.block.unshared()[self.start as usize..][..self.len as usize]
    }

    /// Puts a gap of `gap` bytes in place of `range`, and returns it to be filled.
    pub(crate) fn splice(&mut self, range: Range<usize>, gap: usize) -> &mut [u8] {
        if self.start > 0 {
            *self = Self::copy_of(self.as_ref());
        }
        let old_len = self.len as usize;
        let (tail, len) = (range.end..old_len, old_len - range.len() + gap);
        let gap = range.start..range.start + gap;
        let stays = match len <= self.block.len() {
            true => len >= self.block.len() / 2,
            false => self.block.grow_in_place(Block::capacity_for(len)),
        };
        if !stays {
            // Growing by an eighth keeps repeated appends linear, and wastes less than doubling.
            let room = if len > old_len { len.max(old_len + old_len / 8) } else { len };
            let old = std::mem::replace(&mut self.block, Block::new(Block::capacity_for(room)));
            let new = self.block.unshared();
            new[..gap.start].copy_from_slice(&old[..gap.start]);
            new[gap.end..len].copy_from_slice(&old[tail]);
        } else if len != old_len {
            self.block.unshared().copy_within(tail, gap.end);
        }
        self.len = narrow(len);
        &mut self.block.unshared()[gap]
    }
}

impl AsRef<[u8]> for Blob {
    #[inline(always)]
    fn as_ref(&self) -> &[u8] {
        &self.block[self.start as usize..][..self.len as usize]
    }
}

fn narrow(len: usize) -> u32 {
    len.try_into().expect("no setting allows a string of 4 GiB")
}

/// A request that is mostly one long argument. It is received into memory that can then hold that
/// argument as a key's value, with no copy.
#[derive(Clone)]
pub struct Inbound {
    block: Block,
    len: usize,
}

impl Inbound {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { block: Block::new(Block::capacity_for(capacity)), len: 0 }
    }

    pub fn footprint(&self) -> usize {
        self.block.footprint()
    }

    /// What follows its bytes. Write there, and then `set_len`.
    pub fn room(&mut self) -> &mut [u8] {
        &mut self.block.unshared()[self.len..]
    }

    pub fn set_len(&mut self, len: usize) {
        self.len = len;
    }

    /// A value that shares `part`, if that lies within this and is nearly all of it.
    pub fn share(&self, kind: Kind, part: &[u8]) -> Option<Value> {
        let start = self.subslice_range(part)?.start;
        (part.len() >= self.len - self.len / 16).then(|| {
            let blob =
                Blob { block: self.block.clone(), start: narrow(start), len: narrow(part.len()) };
            Value { kind, body: Body::Object(Object::Blob(blob)) }
        })
    }
}

impl Deref for Inbound {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.block[..self.len]
    }
}
