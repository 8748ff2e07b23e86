//! Changing a list, and moving it between representations as it grows and shrinks.

use std::ops::Range;

use super::label::{ListLimit, MIN_ELEMENT, Room, listpack_len};
use super::long::{FEW, LongList};
use super::{Form, ListRef};
use crate::dict::{Dict, Position};
use crate::element::Element;
use crate::packed::{self, Editor};
use crate::sequence::{End, span};
use crate::value::{Body, Kind, Object, Value};

/// A packed list is parsed from its front, and moves when it grows, so it is kept short.
const PACKED_COUNT: usize = 64;
const PACKED_BYTES: usize = 1024;
/// No element is more than this much larger in a listpack than it is packed.
const LISTPACK_EXCESS: usize = 4;

/// A list to change. Removing the key once the list is empty is up to the caller.
pub struct ListMut<'a> {
    editor: Editor<'a>,
    limit: ListLimit,
}

impl<'a> ListMut<'a> {
    /// The entry must hold a list.
    #[inline]
    pub fn new(dict: &'a mut Dict, at: &'a mut Position, limit: ListLimit) -> Self {
        Self { editor: Editor { dict, at }, limit }
    }

    #[inline(always)]
    pub fn get(&self) -> ListRef<'_> {
        ListRef::new(self.editor.entry())
    }

    /// Announces `count` elements of `bytes` in all. Redis goes by that, even if none is added.
    #[inline]
    pub fn expect(&mut self, count: usize, bytes: usize) {
        if self.editor.kind() == Kind::ListListpack
            && !self.fits(self.limit.while_growing(), count, bytes)
        {
            self.editor.set_kind(Kind::ListQuicklist);
        }
    }

    #[inline]
    pub fn push(&mut self, end: End, element: Element) {
        self.insert(if end == End::Front { 0 } else { self.get().len() }, element);
    }

    #[inline]
    pub fn insert(&mut self, index: usize, element: Element) {
        if let Form::Packed(bytes) = self.get().0 {
            let new = element.pack();
            if packed::count(bytes) < PACKED_COUNT && bytes.len() + new.len() <= PACKED_BYTES {
                return self.editor.replace(span(bytes, index..index, 1), &[new], 1);
            }
            self.unpack();
        }
        self.edit_long(|list| list.insert(index, element));
    }

    pub fn replace(&mut self, index: usize, element: Element) {
        match (self.get().0, element.pack()) {
            (Form::Packed(bytes), new) if bytes.len() + new.len() <= PACKED_BYTES => {
                self.editor.replace(span(bytes, index..index + 1, 1), &[new], 0);
            }
            _ => {
                self.cut(index..index + 1);
                self.insert(index, element);
            }
        }
        self.settle();
    }

    /// Removes the elements at `indexes`, which must be within the list.
    #[inline]
    pub fn remove(&mut self, indexes: Range<usize>) {
        self.cut(indexes);
        self.settle();
    }

    /// Removes all but the elements at `indexes`, which must be within the list.
    pub fn keep(&mut self, indexes: Range<usize>) {
        self.cut(indexes.end..self.get().len());
        self.remove(0..indexes.start);
    }

    /// Removes up to `limit` elements that equal `wanted`. Returns how many that was.
    pub fn remove_equal(&mut self, wanted: &[u8], from: End, limit: usize) -> usize {
        let (list, mut runs) = (self.get(), Vec::<Range<usize>>::new());
        for index in list.find(wanted, 0..list.len(), from).take(limit) {
            match runs.last_mut() {
                Some(run) if run.end == index => run.end += 1,
                Some(run) if run.start == index + 1 => run.start -= 1,
                _ => runs.push(index..index + 1),
            }
        }
        if from == End::Front {
            runs.reverse();
        }
        runs.iter().for_each(|run| self.cut(run.clone()));
        if !runs.is_empty() {
            self.settle();
        }
        runs.iter().map(Range::len).sum()
    }

    #[inline]
    fn cut(&mut self, indexes: Range<usize>) {
        match self.get().0 {
            _ if indexes.is_empty() => {}
            Form::Packed(bytes) => {
                let removed = indexes.len() as isize;
                self.editor.replace(span(bytes, indexes, 1), &[], -removed);
            }
            Form::Long(_) if indexes.len() <= FEW => self.edit_long(|list| list.remove(indexes)),
            Form::Long(_) => {
                let detached = self.edit_long(|list| list.detach(indexes));
                self.editor.dict.free_in_steps(Object::List(Box::new(detached)));
            }
        }
    }

    /// Gives a list that has shrunk its label and its representation.
    #[inline]
    fn settle(&mut self) {
        if self.editor.kind() == Kind::ListQuicklist
            && self.fits(self.limit.while_shrinking(), 0, 0)
        {
            self.editor.set_kind(Kind::ListListpack);
        }
        if let Form::Long(list) = self.get().0
            && (1..=PACKED_COUNT / 4).contains(&list.rope.len())
            && list.rope.bytes() <= PACKED_BYTES * 3 / 4
        {
            self.pack();
        }
    }

    /// Whether the list would fit a listpack along with `count` elements of `bytes`.
    #[inline]
    fn fits(&mut self, room: Room, count: usize, bytes: usize) -> bool {
        let list = self.get();
        if list.len() + count > room.count || list.len() * MIN_ELEMENT + bytes > room.bytes {
            return false;
        }
        let room = room.bytes - bytes;
        match list.0 {
            Form::Packed(packed) => {
                packed.len() + list.len() * LISTPACK_EXCESS <= room
                    || list.iter().map(listpack_len).sum::<usize>() <= room
            }
            Form::Long(list) => {
                let known = list.known_listpack_bytes();
                known.unwrap_or_else(|| self.edit_long(LongList::count_listpack_bytes)) <= room
            }
        }
    }

    #[cold]
    fn pack(&mut self) {
        let bytes = packed::pack_all(self.get().len(), self.get().iter());
        self.editor.set_packed(&bytes);
    }

    #[cold]
    fn unpack(&mut self) {
        let list = LongList::of(self.get().iter());
        self.editor.set_object(Object::List(Box::new(list)));
    }

    #[inline]
    fn edit_long<T>(&mut self, change: impl FnOnce(&mut LongList) -> T) -> T {
        self.editor.edit_object(|object| match object {
            Object::List(list) => change(list),
            _ => unreachable!("the list is long"),
        })
    }
}

impl Value {
    pub fn list<'a>(
        elements: impl ExactSizeIterator<Item = Element<'a>> + Clone,
        limit: ListLimit,
    ) -> Self {
        let (len, room) = (elements.len(), limit.while_growing());
        let elements = elements.map(|element| element.integer().map_or(element, Element::Integer));
        let bytes: usize = elements.clone().map(listpack_len).sum();
        let is_listpack = len <= room.count && bytes <= room.bytes;
        let kind = if is_listpack { Kind::ListListpack } else { Kind::ListQuicklist };
        // No element is larger packed than in a listpack.
        let body = if len <= PACKED_COUNT && packed::HEADER + bytes <= PACKED_BYTES {
            Body::Packed(packed::pack_all(len, elements))
        } else {
            Body::Object(Object::List(Box::new(LongList::of(elements))))
        };
        Self { kind, body }
    }
}
