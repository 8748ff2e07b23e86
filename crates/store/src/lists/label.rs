//! When Redis would call a list a listpack. It goes by the size of one, so that is worked out here.

use crate::element::{Element, width_of};

/// A listpack's header and end marker.
const FRAME: usize = 7;
/// The limit in bytes that goes with a limit by count.
const SAFE_BYTES: usize = 8192;
/// No element takes less.
pub(super) const MIN_ELEMENT: usize = 2;

/// The value of `list-max-listpack-size`: a count, or if negative a size from 4 to 64 KiB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListLimit(pub i32);

/// The most elements that a listpack may have, and the most bytes for them.
pub(super) struct Room {
    pub(super) count: usize,
    pub(super) bytes: usize,
}

impl ListLimit {
    #[inline]
    pub(super) fn while_growing(self) -> Room {
        self.divided_by(1)
    }

    /// A list converts back only at half of the limit, so that it does not waver.
    #[inline]
    pub(super) fn while_shrinking(self) -> Room {
        self.divided_by(2)
    }

    #[inline]
    fn divided_by(self, divisor: usize) -> Room {
        match self.0 {
            count @ 0.. => {
                Room { count: count.max(1) as usize / divisor, bytes: SAFE_BYTES - FRAME }
            }
            level => {
                let bytes = 2048 << level.unsigned_abs().min(5);
                Room { count: usize::MAX, bytes: bytes / divisor - FRAME }
            }
        }
    }
}

/// What an element takes in a listpack, where it is followed by its length in groups of seven bits.
#[inline]
pub(crate) fn listpack_len(element: Element) -> usize {
    let len = match element {
        Element::Integer(0..128) => 1,
        Element::Integer(-4096..4096) => 2,
        Element::Integer(number) if width_of(number) <= 4 => 1 + width_of(number),
        Element::Integer(_) => 9,
        Element::Bytes(text) if text.len() < 64 => 1 + text.len(),
        Element::Bytes(text) if text.len() < 4096 => 2 + text.len(),
        Element::Bytes(text) => 5 + text.len(),
    };
    len + 1 + len.ilog2() as usize / 7
}
