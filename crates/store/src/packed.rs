//! Small collections, which lie in their key's entry.
//!
//! ```text
//! count:2  items
//! ```
//!
//! An item is a fixed number of elements: one for a set's member, two for a field and its value.

use std::ops::Range;

use crate::dict::{Dict, Position};
use crate::element::{Element, Packed, packed_len};
use crate::entry::Entry;
use crate::value::{Kind, Object};

/// The bytes of an empty collection of any kind.
pub const EMPTY_COLLECTION: &[u8] = &[0; HEADER];

pub(crate) const HEADER: usize = 2;
/// The header's top bit is for each type to use as it likes.
pub(crate) const FLAG: u16 = 1 << 15;
/// No packed collection is larger, whatever the settings say. That also bounds its count.
pub(crate) const MAX_BYTES: usize = 16_000;

/// When Redis would stop calling a collection a listpack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub entries: usize,
    /// The length of any one element.
    pub value: usize,
}

impl Limits {
    pub(crate) const NONE: Self = Self { entries: usize::MAX, value: usize::MAX };

    pub(crate) fn allow<'a>(
        self,
        count: usize,
        mut all: impl Iterator<Item = Element<'a>>,
    ) -> bool {
        count <= self.entries && all.all(|element| element.text().len() <= self.value)
    }
}

/// Whether a hash or set of this size is kept packed. One that Redis would keep in order is packed
/// for as long as possible; any other, only while scanning it is as quick as hashing.
#[inline]
pub(crate) fn stays_packed(is_ordered: bool, count: usize, bytes: usize) -> bool {
    if is_ordered { bytes <= MAX_BYTES } else { count <= 32 && bytes <= 4096 }
}

#[inline(always)]
pub(crate) fn header(bytes: &[u8]) -> u16 {
    u16::from_le_bytes([bytes[0], bytes[1]])
}

#[inline(always)]
pub(crate) fn count(bytes: &[u8]) -> usize {
    usize::from(header(bytes) & !FLAG)
}

/// Where the `elements` elements that start at `at` end.
#[inline(always)]
pub(crate) fn skip(bytes: &[u8], mut at: usize, elements: usize) -> usize {
    for _ in 0..elements {
        at += packed_len(&bytes[at..]);
    }
    at
}

/// Finds the item that starts with `wanted`, among those of `width` elements from `at` on.
#[inline(always)]
pub(crate) fn find(
    bytes: &[u8],
    mut at: usize,
    width: usize,
    wanted: &Packed,
) -> Option<Range<usize>> {
    while at < bytes.len() {
        let first_end = skip(bytes, at, 1);
        let end = skip(bytes, first_end, width - 1);
        if wanted.matches(&bytes[at..first_end]) {
            return Some(at..end);
        }
        at = end;
    }
    None
}

#[inline(always)]
pub(crate) fn total_len(elements: &[Packed]) -> usize {
    elements.iter().map(Packed::len).sum()
}

/// A whole collection of `count` items.
pub(crate) fn pack_all<'a>(count: usize, elements: impl Iterator<Item = Element<'a>>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(HEADER + 16 * count);
    bytes.extend((count as u16).to_le_bytes());
    elements.for_each(|element| element.pack().append_to(&mut bytes));
    bytes
}

/// The elements of a run of packed bytes.
#[derive(Clone)]
pub(crate) struct Elements<'a>(pub(crate) &'a [u8]);

impl<'a> Iterator for Elements<'a> {
    type Item = Element<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Element<'a>> {
        if self.0.is_empty() {
            return None;
        }
        let (element, rest) = Element::unpack(self.0);
        self.0 = rest;
        Some(element)
    }
}

/// Copies of elements, held while the keys that they came from change.
#[derive(Default)]
pub struct ElementBuffer {
    bytes: Vec<u8>,
    len: usize,
}

impl ElementBuffer {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn push(&mut self, element: Element) {
        element.pack().append_to(&mut self.bytes);
        self.len += 1;
    }

    pub fn iter(&self) -> impl Iterator<Item = Element<'_>> + Clone {
        Elements(&self.bytes)
    }
}

/// A collection that is being changed: what every type's write view is built on.
pub(crate) struct Editor<'a> {
    pub(crate) dict: &'a mut Dict,
    pub(crate) at: &'a mut Position,
}

impl Editor<'_> {
    #[inline(always)]
    pub(crate) fn entry(&self) -> Entry<'_> {
        self.dict.get(*self.at)
    }

    #[inline(always)]
    pub(crate) fn kind(&self) -> Kind {
        self.entry().kind()
    }

    #[inline]
    pub(crate) fn set_kind(&mut self, kind: Kind) {
        self.dict.set_kind(*self.at, kind);
    }

    /// Replaces `range` with `len` bytes that `fill` writes. The due time must not get earlier.
    /// If the length stays the same, `fill` sees the old bytes.
    #[inline]
    pub(crate) fn splice(&mut self, range: Range<usize>, len: usize, fill: impl FnOnce(&mut [u8])) {
        let kind = self.kind();
        if len == range.len() {
            return fill(&mut self.dict.bytes_mut(*self.at, kind)[range]);
        }
        self.dict.splice(self.at, kind, range, len, fill);
    }

    /// Replaces `range` with `elements`, which adds `added` to the count of items.
    #[inline]
    pub(crate) fn replace(&mut self, range: Range<usize>, elements: &[Packed], added: isize) {
        self.splice(range, total_len(elements), |room| {
            elements.iter().fold(room, |room, element| element.write(room));
        });
        self.add_to_count(added);
    }

    #[inline]
    pub(crate) fn add_to_count(&mut self, added: isize) {
        if added != 0 {
            self.splice(0..HEADER, HEADER, |room| {
                let header = header(room).wrapping_add_signed(added as i16);
                room.copy_from_slice(&header.to_le_bytes());
            });
        }
    }

    /// Makes `bytes` the whole collection, in place of either representation.
    pub(crate) fn set_packed(&mut self, bytes: &[u8]) {
        self.dict.replace_bytes(self.at, bytes);
    }

    pub(crate) fn set_object(&mut self, object: Object) {
        self.dict.replace_object(self.at, object);
    }

    #[inline]
    pub(crate) fn edit_object<T>(&mut self, change: impl FnOnce(&mut Object) -> T) -> T {
        self.dict.edit_object(*self.at, change)
    }
}
