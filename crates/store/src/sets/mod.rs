//! Sets: sorted integers, packed elements, or a table.

mod edit;
mod integers;
#[cfg(test)]
mod tests;

pub use edit::{SetLimits, SetMut};
use integers::Integers;

use crate::element::Element;
use crate::entry::Entry;
use crate::members::{Format, Members, Records};
use crate::packed::{self, Elements, HEADER};
use crate::picks::{self, Picks};
use crate::value::{Kind, Object};

/// A record that is nothing but its member.
#[derive(Clone)]
pub(crate) struct Bare;

impl Format for Bare {
    #[inline(always)]
    fn member(record: &[u8]) -> &[u8] {
        record
    }
}

#[derive(Clone, Copy)]
enum Form<'a> {
    Integers(Integers<'a>),
    Packed(&'a [u8]),
    Table(&'a Members<Bare>),
}

/// A set to read. The default one is empty.
#[derive(Clone, Copy)]
pub struct SetRef<'a>(Form<'a>);

impl Default for SetRef<'_> {
    fn default() -> Self {
        Self(Form::Packed(packed::EMPTY_COLLECTION))
    }
}

impl<'a> SetRef<'a> {
    /// The entry must hold a set.
    #[inline(always)]
    pub fn new(entry: Entry<'a>) -> Self {
        Self(match entry.object() {
            Some(Object::Set(table)) => Form::Table(table),
            _ if entry.kind() == Kind::SetIntset => Form::Integers(Integers::new(entry.bytes())),
            _ => Form::Packed(entry.bytes()),
        })
    }

    #[inline]
    pub fn len(self) -> usize {
        match self.0 {
            Form::Integers(integers) => integers.len(),
            Form::Packed(bytes) => packed::count(bytes),
            Form::Table(table) => table.len(),
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn contains(self, member: Element) -> bool {
        match self.0 {
            Form::Integers(set) => member.integer().is_some_and(|n| set.search(n).is_ok()),
            Form::Packed(bytes) => packed::find(bytes, HEADER, 1, &member.pack()).is_some(),
            Form::Table(table) => table.get(&member.text()).is_some(),
        }
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Element<'a>> + Clone {
        match self.0 {
            Form::Integers(integers) => Iter::Integers(integers, 0..integers.len()),
            Form::Packed(bytes) => Iter::Packed(Elements(&bytes[HEADER..])),
            Form::Table(table) => Iter::Table(table.iter()),
        }
    }

    /// Visits the members at `cursor`, which in a packed set is all of them. Returns the next one.
    pub fn scan(self, cursor: u32, mut visit: impl FnMut(Element<'a>)) -> u32 {
        if let Form::Table(table) = self.0 {
            return table.scan(cursor, |member| visit(Element::Bytes(member)));
        }
        self.iter().for_each(visit);
        0
    }

    /// Visits members chosen at random.
    pub fn pick(
        self,
        picks: Picks,
        random: &mut fastrand::Rng,
        mut visit: impl FnMut(Element<'a>),
    ) {
        match self.0 {
            Form::Table(table) if picks.are_few_of(table.len()) => {
                picks::from_table(table, picks, random, |member| visit(Element::Bytes(member)));
            }
            Form::Integers(integers) if picks.count == 1 && integers.len() > 0 => {
                visit(Element::Integer(integers.get(random.usize(..integers.len()))));
            }
            _ => picks::from_iter(self.iter(), self.len(), picks, random, visit),
        }
    }
}

#[derive(Clone)]
enum Iter<'a> {
    Integers(Integers<'a>, std::ops::Range<usize>),
    Packed(Elements<'a>),
    Table(Records<'a>),
}

impl<'a> Iterator for Iter<'a> {
    type Item = Element<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Element<'a>> {
        match self {
            Self::Integers(set, indices) => indices.next().map(|at| Element::Integer(set.get(at))),
            Self::Packed(elements) => elements.next(),
            Self::Table(records) => records.next().map(Element::Bytes),
        }
    }
}
