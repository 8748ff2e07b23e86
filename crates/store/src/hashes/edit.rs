//! Changing a hash, and moving it between representations as it grows.

use std::convert::Infallible;
use std::ops::Range;

use super::{DEADLINE, Field, Fields, Form, HashRef, NOT_DUE, deadline_bytes, record};
use crate::dict::{Dict, Position};
use crate::element::{Element, Packed};
use crate::members::{Members, Probe};
use crate::packed::{self, Editor, FLAG, HEADER, Limits, stays_packed};
use crate::value::{Kind, Object, Value};

/// What a write does to a field's deadline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    Forever,
    Unchanged,
    /// From 1 to `MAX_FIELD_DEADLINE`.
    Until(u64),
}

impl Lifetime {
    #[inline(always)]
    fn deadline(self, old: Option<Field>) -> Option<u64> {
        match self {
            Self::Forever => None,
            Self::Unchanged => old?.deadline,
            Self::Until(deadline) => Some(deadline),
        }
    }
}

/// Where a field is, or would go.
enum Spot {
    Packed(Range<usize>),
    Table(Probe),
}

/// A hash to change. Removing the key once the hash is empty is up to the caller.
pub struct HashMut<'a> {
    editor: Editor<'a>,
    limits: Limits,
    now: u64,
}

#[inline(always)]
fn pack(field: Field<'_>) -> [Packed<'_>; 3] {
    let deadline = Element::Integer(field.deadline.unwrap_or(0) as i64);
    [field.name.pack(), field.value.pack(), deadline.pack()]
}

impl<'a> HashMut<'a> {
    /// The entry must hold a hash. Fields that had expired by `now` count as missing.
    #[inline]
    pub fn new(dict: &'a mut Dict, at: &'a mut Position, limits: Limits, now: u64) -> Self {
        Self { editor: Editor { dict, at }, limits, now }
    }

    #[inline(always)]
    pub fn get(&self) -> HashRef<'_> {
        HashRef::new(self.editor.entry(), self.now)
    }

    /// Announces a command's names and values. Redis goes by them, even if it stores fewer.
    #[inline]
    pub fn expect<'w>(&mut self, mut words: impl ExactSizeIterator<Item = &'w [u8]>) {
        let Limits { entries, value } = self.limits;
        if words.len() / 2 > entries || words.any(|word| word.len() > value) {
            self.editor.set_kind(Kind::HashTable);
        }
    }

    /// Returns whether the field is new.
    #[inline]
    pub fn set(&mut self, name: &[u8], value: &[u8], lifetime: Lifetime) -> bool {
        let Ok(is_new) = self.update(name, lifetime, |_| Ok::<_, Infallible>(value));
        is_new
    }

    /// Sets a field to what `change` makes of its value, with one lookup.
    /// Returns whether the field is new.
    #[inline(always)]
    pub fn update<V: AsRef<[u8]>, E>(
        &mut self,
        name: &[u8],
        lifetime: Lifetime,
        change: impl FnOnce(Option<Element>) -> Result<V, E>,
    ) -> Result<bool, E> {
        if let Lifetime::Until(deadline) = lifetime {
            self.prepare_for(deadline);
        }
        let (spot, old) = self.find(name);
        let old = old.filter(|old| old.is_live(self.now));
        let (is_new, deadline) = (old.is_none(), lifetime.deadline(old));
        let value = change(old.map(|old| old.value))?;
        self.write(spot, name, value.as_ref(), deadline);
        Ok(is_new)
    }

    /// Does nothing to a field that is missing.
    pub fn set_deadline(&mut self, name: &[u8], deadline: Option<u64>) {
        if let Some(field) = self.get().field(name) {
            let value = field.value.text().to_vec();
            // The limits may have been lowered since the field was set, and do not apply to this.
            let limits = std::mem::replace(&mut self.limits, Limits::NONE);
            self.set(name, &value, deadline.map_or(Lifetime::Forever, Lifetime::Until));
            self.limits = limits;
        }
    }

    /// Redis calls a small hash `listpackex` from the first attempt to give a field a deadline.
    pub fn expect_deadlines(&mut self) {
        if self.editor.kind() == Kind::HashListpack {
            self.editor.set_kind(Kind::HashListpackEx);
        }
    }

    /// Returns whether the field was there.
    #[inline]
    pub fn remove(&mut self, name: &[u8]) -> bool {
        let (spot, Some(old)) = self.find(name) else { return false };
        let was_live = old.is_live(self.now);
        match spot {
            Spot::Packed(range) => self.editor.replace(range, &[], -1),
            Spot::Table(probe) => {
                self.edit_table(|table| table.remove(probe.place.expect("the field was found")));
            }
        }
        was_live
    }

    /// Does one bounded step of removing expired fields, and shows `expired` their names.
    pub fn expire(&mut self, mut expired: impl FnMut(Element)) {
        let (hash, now) = (self.get(), self.now);
        match hash.form {
            Form::Table(_) => {
                self.edit_table(|table| table.expire(now, |old| expired(record::read(old).name)));
            }
            Form::Packed(packed) if packed.is_timed() => {
                hash.stored().filter(|old| !old.is_live(now)).for_each(|old| expired(old.name));
                self.editor.set_packed(&pack_timed(hash.iter(), NOT_DUE));
            }
            Form::Packed(_) => {}
        }
    }

    /// Finds a field, even one that has expired.
    #[inline(always)]
    fn find(&self, name: &[u8]) -> (Spot, Option<Field<'_>>) {
        match self.get().form {
            Form::Packed(hash) => {
                let range = hash.find(name).unwrap_or(hash.0.len()..hash.0.len());
                (Spot::Packed(range.clone()), hash.field_at(range.start))
            }
            Form::Table(table) => {
                let (probe, old) = table.probe(name);
                (Spot::Table(probe), old.map(record::read))
            }
        }
    }

    #[inline]
    fn write(&mut self, spot: Spot, name: &[u8], value: &[u8], deadline: Option<u64>) {
        let (hash, mut kind) = (self.get(), self.editor.kind());
        let added = match &spot {
            Spot::Packed(range) => range.is_empty(),
            Spot::Table(probe) => probe.place.is_none(),
        };
        let count = hash.len() + usize::from(added);
        if count > self.limits.entries || name.len().max(value.len()) > self.limits.value {
            kind = Kind::HashTable;
        }
        let probe = match (spot, hash.form) {
            (Spot::Table(probe), _) => Some(probe),
            (Spot::Packed(range), Form::Packed(hash)) => {
                let new =
                    Field { name: Element::Bytes(name), value: Element::Bytes(value), deadline };
                let elements = &pack(new)[..2 + usize::from(hash.is_timed())];
                let bytes = hash.0.len() - range.len() + packed::total_len(elements);
                if stays_packed(kind != Kind::HashTable, count, bytes) {
                    self.editor.set_kind(kind);
                    return self.editor.replace(range, elements, added.into());
                }
                self.unpack();
                None
            }
            (Spot::Packed(_), Form::Table(_)) => unreachable!("the spot is in this hash"),
        };
        self.editor.set_kind(kind);
        self.edit_table(|table| {
            let probe = probe.unwrap_or_else(|| table.probe(name).0);
            record::write(table, probe, name, value, deadline);
        });
    }

    /// Gives a packed hash room for deadlines, and a due time no later than `deadline`.
    fn prepare_for(&mut self, deadline: u64) {
        self.expect_deadlines();
        self.editor.dict.has_timed_fields = true;
        let hash = self.get();
        match hash.form {
            Form::Packed(packed) if !packed.is_timed() => {
                self.editor.set_packed(&pack_timed(hash.stored(), deadline));
            }
            Form::Packed(packed) if packed.due().is_none_or(|due| deadline < due) => {
                let (kind, Editor { dict, at }) = (self.editor.kind(), &mut self.editor);
                dict.splice(at, kind, HEADER..HEADER + DEADLINE, DEADLINE, |room| {
                    room.copy_from_slice(&deadline_bytes(deadline));
                });
            }
            _ => {}
        }
    }

    #[cold]
    fn unpack(&mut self) {
        let mut table = Members::new(self.editor.dict.hasher().clone());
        for field in self.get().stored() {
            let name = field.name.text();
            let probe = table.probe(&name).0;
            record::write(&mut table, probe, &name, &field.value.text(), field.deadline);
        }
        self.editor.set_object(Object::Hash(Box::new(table)));
    }

    #[inline]
    fn edit_table(&mut self, change: impl FnOnce(&mut Members<Fields>)) {
        self.editor.edit_object(|object| match object {
            Object::Hash(table) => change(table),
            _ => unreachable!("the hash is a table"),
        });
    }
}

impl Value {
    /// A hash of these distinct fields, unless Redis would not call it a listpack or it is too large.
    pub fn packed_hash(fields: &[Field], limits: Limits) -> Option<Self> {
        if !limits.allow(fields.len(), fields.iter().flat_map(|field| [field.name, field.value])) {
            return None;
        }
        if fields.iter().any(|field| field.deadline.is_some()) {
            return Self::packed(Kind::HashListpackEx, pack_timed(fields.iter().copied(), NOT_DUE));
        }
        let elements = fields.iter().flat_map(|field| [field.name, field.value]);
        Self::packed(Kind::HashListpack, packed::pack_all(fields.len(), elements))
    }
}

/// Packs `fields` with their deadlines, under a due time no later than `due`.
fn pack_timed<'a>(fields: impl Iterator<Item = Field<'a>>, mut due: u64) -> Vec<u8> {
    let (mut bytes, mut header) = (vec![0; HEADER + DEADLINE], FLAG);
    for field in fields {
        pack(field).iter().for_each(|element| element.append_to(&mut bytes));
        due = due.min(field.deadline.unwrap_or(NOT_DUE));
        header += 1;
    }
    bytes[..HEADER].copy_from_slice(&header.to_le_bytes());
    bytes[HEADER..HEADER + DEADLINE].copy_from_slice(&deadline_bytes(due));
    bytes
}
