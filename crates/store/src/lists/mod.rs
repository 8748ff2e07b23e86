//! Lists: packed elements, or a rope.

mod edit;
mod label;
mod long;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use edit::ListMut;
pub use label::ListLimit;
pub(crate) use label::listpack_len;
pub(crate) use long::LongList;
use long::Plain;

use crate::element::Element;
use crate::entry::Entry;
use crate::packed;
use crate::sequence::{End, Walk};
use crate::value::Object;

#[derive(Clone, Copy)]
enum Form<'a> {
    Packed(&'a [u8]),
    Long(&'a LongList),
}

/// A list to read. The default one is empty.
#[derive(Clone, Copy)]
pub struct ListRef<'a>(Form<'a>);

impl Default for ListRef<'_> {
    fn default() -> Self {
        Self(Form::Packed(packed::EMPTY_COLLECTION))
    }
}

impl<'a> ListRef<'a> {
    /// The entry must hold a list.
    #[inline(always)]
    pub fn new(entry: Entry<'a>) -> Self {
        Self(match entry.object() {
            Some(Object::List(list)) => Form::Long(list),
            _ => Form::Packed(entry.bytes()),
        })
    }

    #[inline]
    pub fn len(self) -> usize {
        match self.0 {
            Form::Packed(bytes) => packed::count(bytes),
            Form::Long(list) => list.rope.len(),
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(self, index: usize) -> Option<Element<'a>> {
        (index < self.len()).then(|| self.range(index..index + 1, End::Front).next())?
    }

    /// The elements at `indexes`, which must be within the list.
    #[inline]
    pub fn range(self, indexes: Range<usize>, from: End) -> impl Iterator<Item = Element<'a>> {
        match self.0 {
            Form::Packed(bytes) => Walk::<Plain>::packed(bytes, 1, indexes, from),
            Form::Long(list) => Walk::Rope(list.rope.range(indexes), from),
        }
    }

    /// The indexes of the elements that equal `wanted`, among `indexes`.
    #[inline]
    pub fn find(
        self,
        wanted: &[u8],
        indexes: Range<usize>,
        from: End,
    ) -> impl Iterator<Item = usize> {
        let number = Element::Bytes(wanted).integer();
        let is_wanted = move |element: &Element| match *element {
            Element::Integer(other) => Some(other) == number,
            // Similar elements tend to differ at their ends.
            Element::Bytes(text) => text.last() == wanted.last() && text == wanted,
        };
        let Range { start, end } = indexes;
        let found = self.range(indexes, from).enumerate().filter(move |(_, it)| is_wanted(it));
        found.map(move |(passed, _)| match from {
            End::Front => start + passed,
            End::Back => end - 1 - passed,
        })
    }

    fn iter(self) -> impl Iterator<Item = Element<'a>> {
        self.range(0..self.len(), End::Front)
    }
}
