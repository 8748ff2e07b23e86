//! Hashes: packed in the order of insertion, or a table.
//!
//! ```text
//! count:2          (name value)...             until a field is first given a deadline
//! count:2  due:6   (name value deadline)...    with the header's flag set; zero for no deadline
//! ```

mod edit;
mod record;
#[cfg(test)]
mod tests;

pub use edit::{HashMut, Lifetime};
pub(crate) use record::Fields;

use crate::element::Element;
use crate::entry::Entry;
use crate::members::{Members, Records};
use crate::packed::{self, Elements, FLAG, HEADER};
use crate::picks::{self, Picks};
use crate::value::Object;

const DEADLINE: usize = 6;
/// In place of a packed hash's due time, when no field has a deadline.
const NOT_DUE: u64 = (1 << (8 * DEADLINE)) - 1;
/// The latest deadline that Redis allows a field.
pub const MAX_FIELD_DEADLINE: u64 = NOT_DUE >> 2;

#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    pub name: Element<'a>,
    pub value: Element<'a>,
    pub deadline: Option<u64>,
}

impl Field<'_> {
    #[inline(always)]
    fn is_live(&self, now: u64) -> bool {
        self.deadline.is_none_or(|deadline| deadline >= now)
    }
}

#[inline]
fn read_deadline(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..DEADLINE].copy_from_slice(&bytes[..DEADLINE]);
    u64::from_le_bytes(word)
}

#[inline]
fn deadline_bytes(deadline: u64) -> [u8; DEADLINE] {
    std::array::from_fn(|index| deadline.to_le_bytes()[index])
}

#[derive(Clone, Copy)]
struct PackedHash<'a>(&'a [u8]);

impl<'a> PackedHash<'a> {
    #[inline(always)]
    fn is_timed(self) -> bool {
        packed::header(self.0) & FLAG != 0
    }

    #[inline]
    fn due(self) -> Option<u64> {
        self.is_timed().then(|| read_deadline(&self.0[HEADER..])).filter(|due| *due != NOT_DUE)
    }

    #[inline(always)]
    fn find(self, name: &[u8]) -> Option<std::ops::Range<usize>> {
        let name = Element::Bytes(name).pack();
        if self.is_timed() {
            packed::find(self.0, HEADER + DEADLINE, 3, &name)
        } else {
            packed::find(self.0, HEADER, 2, &name)
        }
    }

    #[inline(always)]
    fn field_at(self, start: usize) -> Option<Field<'a>> {
        Iter::Packed(Elements(&self.0[start..]), self.is_timed()).next()
    }
}

#[derive(Clone, Copy)]
enum Form<'a> {
    Packed(PackedHash<'a>),
    Table(&'a Members<Fields>),
}

/// A hash to read, which hides the fields that had expired by some time. The default one is empty.
#[derive(Clone, Copy)]
pub struct HashRef<'a> {
    form: Form<'a>,
    now: u64,
}

impl Default for HashRef<'_> {
    fn default() -> Self {
        Self { form: Form::Packed(PackedHash(packed::EMPTY_COLLECTION)), now: 0 }
    }
}

impl<'a> HashRef<'a> {
    /// The entry must hold a hash.
    #[inline(always)]
    pub fn new(entry: Entry<'a>, now: u64) -> Self {
        let form = match entry.object() {
            Some(Object::Hash(table)) => Form::Table(table),
            _ => Form::Packed(PackedHash(entry.bytes())),
        };
        Self { form, now }
    }

    /// How many fields are stored, including any that have expired and are not yet removed.
    #[inline]
    pub fn len(self) -> usize {
        match self.form {
            Form::Packed(hash) => packed::count(hash.0),
            Form::Table(table) => table.len(),
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// How many fields `iter` yields.
    #[inline]
    pub fn live_len(self) -> usize {
        if self.may_hide_fields() { self.iter().count() } else { self.len() }
    }

    /// No field has an earlier deadline.
    #[inline]
    pub fn due(self) -> Option<u64> {
        match self.form {
            Form::Packed(hash) => hash.due(),
            Form::Table(table) => table.due(),
        }
    }

    #[inline]
    pub fn may_hide_fields(self) -> bool {
        self.due().is_some_and(|due| due < self.now)
    }

    #[inline(always)]
    pub fn field(self, name: &[u8]) -> Option<Field<'a>> {
        match self.form {
            Form::Packed(hash) => hash.field_at(hash.find(name)?.start),
            Form::Table(table) => table.get(name).map(record::read),
        }
        .filter(|field| field.is_live(self.now))
    }

    #[inline(always)]
    pub fn value(self, name: &[u8]) -> Option<Element<'a>> {
        self.field(name).map(|field| field.value)
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Field<'a>> {
        self.stored().filter(move |field| field.is_live(self.now))
    }

    /// Visits the fields at `cursor`, which in a packed hash is all of them. Returns the next one.
    pub fn scan(self, cursor: u32, mut visit: impl FnMut(Field<'a>)) -> u32 {
        let Form::Table(table) = self.form else {
            self.iter().for_each(visit);
            return 0;
        };
        table.scan(cursor, |record| {
            let field = record::read(record);
            if field.is_live(self.now) {
                visit(field);
            }
        })
    }

    /// Visits fields chosen at random among the `live_len` that have not expired.
    pub fn pick(self, picks: Picks, random: &mut fastrand::Rng, mut visit: impl FnMut(Field<'a>)) {
        match self.form {
            Form::Table(table) if picks.are_few_of(table.len()) && !self.may_hide_fields() => {
                picks::from_table(table, picks, random, |record| visit(record::read(record)));
            }
            _ => picks::from_iter(self.iter(), self.live_len(), picks, random, visit),
        }
    }

    #[inline]
    fn stored(self) -> Iter<'a> {
        match self.form {
            Form::Packed(hash) => {
                let start = HEADER + if hash.is_timed() { DEADLINE } else { 0 };
                Iter::Packed(Elements(&hash.0[start..]), hash.is_timed())
            }
            Form::Table(table) => Iter::Table(table.iter()),
        }
    }
}

enum Iter<'a> {
    /// With whether each field has a third element.
    Packed(Elements<'a>, bool),
    Table(Records<'a>),
}

impl<'a> Iterator for Iter<'a> {
    type Item = Field<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Field<'a>> {
        match self {
            Self::Packed(elements, is_timed) => {
                let (name, value) = (elements.next()?, elements.next()?);
                let time = if *is_timed { elements.next()?.integer()? as u64 } else { 0 };
                Some(Field { name, value, deadline: (time != 0).then_some(time) })
            }
            Self::Table(records) => records.next().map(record::read),
        }
    }
}
