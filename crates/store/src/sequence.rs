//! What lists and sorted sets share: items that have an order, in either representation.

use std::ops::Range;

use crate::packed::{self, HEADER};
use crate::rope::{self, Layout};

/// The front of a sorted set has its lowest scores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Front,
    Back,
}

impl End {
    /// The ranks of up to `count` items at this end of `len`.
    #[inline]
    pub fn ranks(self, count: usize, len: usize) -> Range<usize> {
        match self {
            Self::Front => 0..count.min(len),
            Self::Back => len.saturating_sub(count)..len,
        }
    }
}

/// Where the items at `ranks` lie in a packed collection whose items have `width` elements.
#[inline]
pub(crate) fn span(bytes: &[u8], ranks: Range<usize>, width: usize) -> Range<usize> {
    let seek = |from: usize, passed: usize, rank: usize| {
        if rank == packed::count(bytes) {
            bytes.len()
        } else {
            packed::skip(bytes, from, (rank - passed) * width)
        }
    };
    let start = seek(HEADER, 0, ranks.start);
    start..seek(start, ranks.start, ranks.end)
}

/// A type's items, as they are read from either representation.
pub(crate) trait Items: Layout {
    type Item<'a>;

    /// Reads the item that `bytes` starts with, and returns what follows it too.
    fn unpack(bytes: &[u8]) -> (Self::Item<'_>, &[u8]);

    fn from_record(record: &[u8]) -> Self::Item<'_>;
}

/// Some consecutive items, from one end.
#[derive(Clone)]
pub(crate) enum Walk<'a, I: Items> {
    Packed {
        bytes: &'a [u8],
        left: usize,
    },
    /// Packed items can only be parsed forwards, so where each starts is noted first.
    PackedBackwards(Vec<&'a [u8]>),
    Rope(rope::Iter<'a, I>, End),
}

impl<'a, I: Items> Walk<'a, I> {
    #[inline]
    pub(crate) fn packed(bytes: &'a [u8], width: usize, ranks: Range<usize>, from: End) -> Self {
        let mut bytes = &bytes[packed::skip(bytes, HEADER, ranks.start * width)..];
        if from == End::Front || ranks.len() <= 1 {
            return Self::Packed { bytes, left: ranks.len() };
        }
        let starts = ranks.map(|_| {
            let rest = &bytes[packed::skip(bytes, 0, width)..];
            std::mem::replace(&mut bytes, rest)
        });
        Self::PackedBackwards(starts.collect())
    }
}

impl<'a, I: Items> Iterator for Walk<'a, I> {
    type Item = I::Item<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<I::Item<'a>> {
        match self {
            Self::Packed { bytes, left } => {
                *left = left.checked_sub(1)?;
                let (item, rest) = I::unpack(bytes);
                *bytes = rest;
                Some(item)
            }
            Self::PackedBackwards(starts) => Some(I::unpack(starts.pop()?).0),
            Self::Rope(records, End::Front) => Some(I::from_record(records.next()?)),
            Self::Rope(records, End::Back) => Some(I::from_record(records.next_back()?)),
        }
    }
}
