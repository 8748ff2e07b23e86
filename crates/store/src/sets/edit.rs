//! Changing a set, and moving it between representations as it grows.

use super::{Bare, Form, SetRef, integers};
use crate::dict::{Dict, Position};
use crate::element::Element;
use crate::members::{Members, Place};
use crate::packed::{self, Editor, HEADER, Limits, stays_packed};
use crate::value::{Kind, Object, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SetLimits {
    pub intset_entries: usize,
    pub listpack: Limits,
}

impl SetLimits {
    /// The kind of a new set that is about to be given `count` members, starting with `first`.
    pub fn kind_for(&self, first: Element, count: usize) -> Kind {
        match first.integer() {
            Some(_) if count <= self.intset_entries => Kind::SetIntset,
            _ if count <= self.listpack.entries => Kind::SetListpack,
            _ => Kind::SetTable,
        }
    }
}

/// A set to change. Removing the key once the set is empty is up to the caller.
pub struct SetMut<'a> {
    editor: Editor<'a>,
    limits: SetLimits,
}

impl<'a> SetMut<'a> {
    /// The entry must hold a set.
    #[inline]
    pub fn new(dict: &'a mut Dict, at: &'a mut Position, limits: SetLimits) -> Self {
        Self { editor: Editor { dict, at }, limits }
    }

    #[inline(always)]
    pub fn get(&self) -> SetRef<'_> {
        SetRef::new(self.editor.entry())
    }

    /// Announces a command's `count` members. Redis goes by that, even if they are all the same.
    #[inline]
    pub fn expect(&mut self, count: usize) {
        match self.editor.kind() {
            Kind::SetIntset if count > self.limits.intset_entries => self.relabel(Kind::SetTable),
            Kind::SetListpack if count > self.limits.listpack.entries => {
                self.relabel(Kind::SetTable);
            }
            _ => {}
        }
    }

    /// Returns whether the member is new.
    #[inline]
    pub fn insert(&mut self, member: Element) -> bool {
        self.add(member, true)
    }

    /// For a member that the set is known to lack, which spares a packed one the search.
    #[inline]
    pub fn insert_new(&mut self, member: Element) {
        self.add(member, false);
    }

    #[inline]
    fn add(&mut self, member: Element, may_be_there: bool) -> bool {
        match self.get().0 {
            Form::Table(table) => {
                let text = member.text();
                let (probe, None) = table.probe(&text) else { return false };
                self.editor.set_kind(self.kind_with(member));
                self.edit_table(|table| table.put(probe, &[&text], None));
            }
            Form::Packed(bytes) => {
                let element = member.pack();
                if may_be_there && packed::find(bytes, HEADER, 1, &element).is_some() {
                    return false;
                }
                let (kind, end, count) =
                    (self.kind_with(member), bytes.len(), packed::count(bytes));
                self.editor.set_kind(kind);
                if !stays_packed(kind != Kind::SetTable, count + 1, end + element.len()) {
                    self.unpack();
                    return self.insert(member);
                }
                self.editor.replace(end..end, &[element], 1);
            }
            Form::Integers(set) => {
                let place = member.integer().map(|number| (number, set.search(number)));
                match (place, self.kind_with(member)) {
                    (Some((_, Ok(_))), _) => return false,
                    (Some((number, Err(index))), Kind::SetIntset)
                        if set.bytes_with(number) <= packed::MAX_BYTES =>
                    {
                        integers::insert(&mut self.editor, index, number);
                    }
                    (_, kind) => {
                        self.relabel(kind);
                        return self.insert(member);
                    }
                }
            }
        }
        true
    }

    /// Returns whether the member was there.
    #[inline]
    pub fn remove(&mut self, member: Element) -> bool {
        match self.get().0 {
            Form::Table(table) => {
                table.probe(&member.text()).0.place.map(|place| self.remove_from_table(place))
            }
            Form::Packed(bytes) => packed::find(bytes, HEADER, 1, &member.pack())
                .map(|range| self.editor.replace(range, &[], -1)),
            Form::Integers(set) => (member.integer().and_then(|number| set.search(number).ok()))
                .map(|index| integers::remove(&mut self.editor, index)),
        }
        .is_some()
    }

    /// Shows `visit` a member chosen at random, and removes it. The set must not be empty.
    pub fn pop(&mut self, random: &mut fastrand::Rng, visit: impl FnOnce(Element)) {
        match self.get().0 {
            Form::Table(table) => {
                let place = table.random(random).expect("the set is not empty");
                visit(Element::Bytes(table.record(place)));
                self.remove_from_table(place);
            }
            Form::Packed(bytes) => {
                let start = packed::skip(bytes, HEADER, random.usize(..packed::count(bytes)));
                visit(Element::unpack(&bytes[start..]).0);
                self.editor.replace(start..packed::skip(bytes, start, 1), &[], -1);
            }
            Form::Integers(set) => {
                let index = random.usize(..set.len());
                visit(Element::Integer(set.get(index)));
                integers::remove(&mut self.editor, index);
            }
        }
    }

    /// What Redis would call the set once it has a new `member`.
    #[inline]
    fn kind_with(&self, member: Element) -> Kind {
        let SetLimits { intset_entries, listpack } = self.limits;
        let is_short = |member: Element| member.text().len() <= listpack.value;
        let fits_listpack = || self.get().len() < listpack.entries && is_short(member);
        match self.editor.kind() {
            Kind::SetIntset if member.integer().is_some() => {
                if self.get().len() < intset_entries {
                    Kind::SetIntset
                } else {
                    Kind::SetTable
                }
            }
            Kind::SetIntset if fits_listpack() && self.get().iter().all(is_short) => {
                Kind::SetListpack
            }
            Kind::SetListpack if fits_listpack() => Kind::SetListpack,
            _ => Kind::SetTable,
        }
    }

    /// Sorted integers are read as such only under their own kind, so they change form here.
    #[cold]
    fn relabel(&mut self, kind: Kind) {
        let set = self.get();
        if let Form::Integers(_) = set.0 {
            let bytes = packed::pack_all(set.len(), set.iter());
            if kind != Kind::SetIntset
                && stays_packed(kind != Kind::SetTable, set.len(), bytes.len())
            {
                self.editor.set_packed(&bytes);
            } else {
                self.unpack();
            }
        }
        self.editor.set_kind(kind);
    }

    #[cold]
    fn unpack(&mut self) {
        let mut table = Members::new(self.editor.dict.hasher().clone());
        for member in self.get().iter().map(Element::text) {
            table.put(table.probe(&member).0, &[&member], None);
        }
        self.editor.set_object(Object::Set(Box::new(table)));
    }

    fn remove_from_table(&mut self, place: Place) {
        self.edit_table(|table| table.remove(place));
    }

    #[inline]
    fn edit_table(&mut self, change: impl FnOnce(&mut Members<Bare>)) {
        self.editor.edit_object(|object| match object {
            Object::Set(table) => change(table),
            _ => unreachable!("the set is a table"),
        });
    }
}

impl Value {
    /// A set of these distinct members, unless Redis would not call it a listpack or it is too large.
    pub fn packed_set(members: &[Element], limits: SetLimits) -> Option<Self> {
        let (count, members) = (members.len(), members.iter().copied());
        let is_intset =
            count <= limits.intset_entries && members.clone().all(|it| it.integer().is_some());
        if is_intset || !limits.listpack.allow(count, members.clone()) {
            return None;
        }
        Self::packed(Kind::SetListpack, packed::pack_all(count, members))
    }
}
