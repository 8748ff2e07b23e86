//! A list that is too large for its entry.

use std::ops::Range;

use super::label::listpack_len;
use crate::allocation::allocated;
use crate::element::{Element, LONG_TEXT, TINY_INTEGER};
use crate::rope::{Layout, Rope};
use crate::sequence::Items;

/// Up to this many elements are removed one by one. More are cut out, to be freed in steps.
pub(super) const FEW: usize = 256;

/// A leaf knows each record's length, so text is its own record. An integer is packed, and text
/// that starts as one would has a byte put in front.
#[derive(Clone)]
pub(crate) struct Plain;

const ESCAPE: u8 = LONG_TEXT;

impl Layout for Plain {
    const LEAF_SIZE: usize = 2040;
    type Key = ();

    #[inline(always)]
    fn key(_: &[u8]) {}
}

impl Items for Plain {
    type Item<'a> = Element<'a>;

    #[inline(always)]
    fn unpack(bytes: &[u8]) -> (Element<'_>, &[u8]) {
        Element::unpack(bytes)
    }

    #[inline(always)]
    fn from_record(record: &[u8]) -> Element<'_> {
        match record {
            [] | [0..TINY_INTEGER, ..] => Element::Bytes(record),
            [ESCAPE, text @ ..] => Element::Bytes(text),
            _ => Element::unpack(record).0,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct LongList {
    pub(crate) rope: Rope<Plain>,
    /// What the elements would take in a listpack, unless many were removed since it was needed.
    listpack_bytes: Option<usize>,
}

impl LongList {
    pub(super) fn of<'a>(elements: impl Iterator<Item = Element<'a>>) -> Self {
        let mut list = Self { rope: Rope::new(), listpack_bytes: Some(0) };
        elements.enumerate().for_each(|(index, element)| list.insert(index, element));
        list
    }

    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        allocated(size_of::<Self>()) + self.rope.bytes()
    }

    pub(crate) fn shed(&mut self) -> usize {
        self.rope.shed()
    }

    #[inline]
    pub(super) fn insert(&mut self, index: usize, element: Element) {
        let element = element.integer().map_or(element, Element::Integer);
        match element {
            Element::Integer(_) => self.rope.insert(index, &[element.pack().head()]),
            Element::Bytes(text @ [TINY_INTEGER..=u8::MAX, ..]) => {
                self.rope.insert(index, &[&[ESCAPE], text]);
            }
            Element::Bytes(text) => self.rope.insert(index, &[text]),
        }
        self.listpack_bytes = self.listpack_bytes.map(|bytes| bytes + listpack_len(element));
    }

    #[inline]
    pub(super) fn remove(&mut self, indexes: Range<usize>) {
        self.listpack_bytes = self.listpack_bytes.map(|bytes| bytes - self.weigh(indexes.clone()));
        self.rope.remove(indexes);
    }

    /// Removes elements without reading them. What it returns is fit only to `shed`.
    pub(super) fn detach(&mut self, indexes: Range<usize>) -> Self {
        self.listpack_bytes = None;
        Self { rope: self.rope.detach(indexes), listpack_bytes: None }
    }

    #[inline]
    pub(super) fn known_listpack_bytes(&self) -> Option<usize> {
        self.listpack_bytes
    }

    #[cold]
    pub(super) fn count_listpack_bytes(&mut self) -> usize {
        *self.listpack_bytes.insert(self.weigh(0..self.rope.len()))
    }

    #[inline]
    fn weigh(&self, indexes: Range<usize>) -> usize {
        self.rope.range(indexes).map(Plain::from_record).map(listpack_len).sum()
    }
}
