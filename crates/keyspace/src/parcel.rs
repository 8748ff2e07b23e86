//! Keys that have been read from a snapshot or a payload, on their way into a shard.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::quality::RandomState;
use hashbrown::HashTable;
use potsherd_rdb::{Error, Item, Usage};
use potsherd_store::{
    Dict, Element, ElementBuffer, End, Fault, Field, Key, Kind, Lifetime, PREFETCH_GROUP, Scored,
    Stream, StreamPart, Type, Value,
};

use crate::{Db, Place, Shard};

/// A string of this size is given its place in memory before it reaches a shard.
const LARGE_STRING: usize = 64 << 10;
const FEW_ITEMS: usize = 3;
/// An item that is being stored takes several times its packed size, so no more are at once.
const MOST_ITEMS: usize = 1 << 16;
/// What a large collection needs for each item, beside its elements.
const ITEM_BYTES: usize = 2;
const REPEATED_MEMBER: Error = Error::Damaged("a collection has the same member twice");

/// What is known of a key before its value.
#[derive(Clone, Copy)]
pub struct Label {
    pub db: Db,
    pub kind: Type,
    pub deadline: Option<u64>,
    pub usage: Option<Usage>,
    /// Whether the first items of its value were in an earlier parcel.
    pub is_continued: bool,
}

struct Record {
    label: Label,
    name: Range<usize>,
    hash: u64,
    contents: Contents,
}

enum Contents {
    String(Range<usize>),
    Whole(Value),
    /// A count of the parcel's next items.
    Items(usize),
    /// As much of a stream as has come, which is checked as it is built.
    Stream(Result<Box<Stream>, Fault>),
    /// More of one.
    StreamParts(Vec<StreamPart>),
}

/// A large collection may be spread over several parcels, so that each is quick to store.
#[derive(Default)]
pub struct Parcel {
    records: Vec<Record>,
    /// Names and strings.
    text: Vec<u8>,
    /// A member of a list or a set; a member and its score's bits; or a field, its value and its
    /// deadline, which is zero for none.
    elements: ElementBuffer,
    other_bytes: usize,
}

impl Parcel {
    /// How many keys and elements it has.
    pub fn pieces(&self) -> usize {
        self.records.len() + self.elements.len()
    }

    /// About how much memory its contents take.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.text.len() + self.elements.bytes() + self.other_bytes
    }

    /// Starts a key, which must then be given at least one item.
    #[inline]
    pub fn begin(&mut self, key: Key, label: Label) {
        let name = self.add_text(key.name);
        let contents = match label.kind {
            Type::Stream if label.is_continued => Contents::StreamParts(Vec::new()),
            Type::Stream => Contents::Stream(Ok(Box::default())),
            _ => Contents::Items(0),
        };
        self.records.push(Record { label, name, hash: key.hash, contents });
    }

    /// Adds to the latest key.
    #[inline]
    pub fn push(&mut self, item: Item) {
        let string = match item {
            Item::String(bytes) if bytes.len() >= LARGE_STRING => {
                self.other_bytes += bytes.len();
                Contents::Whole(Value::large_string(bytes))
            }
            Item::String(bytes) => Contents::String(self.add_text(bytes)),
            Item::Stream(part) => return self.add_stream_part(part),
            Item::Element(element) => return self.add_item(&[element]),
            Item::Scored(item) => {
                return self
                    .add_item(&[item.member, Element::Integer(item.score.to_bits() as i64)]);
            }
            Item::Field(field) => {
                let deadline = Element::Integer(field.deadline.unwrap_or(0) as i64);
                return self.add_item(&[field.name, field.value, deadline]);
            }
        };
        self.records.last_mut().expect("a key was begun").contents = string;
    }

    /// For a parcel of one key: fails if storing it would.
    pub fn check(&self) -> Result<(), Error> {
        if let Contents::Stream(Err(fault)) = self.records[0].contents {
            return Err(Error::Damaged(fault));
        }
        let width = match self.records[0].label.kind {
            Type::String | Type::List | Type::Stream => return Ok(()),
            Type::Set => 1,
            Type::SortedSet => 2,
            Type::Hash => 3,
        };
        let members = self.elements.iter().step_by(width);
        if are_distinct(members) { Ok(()) } else { Err(REPEATED_MEMBER) }
    }

    #[inline]
    fn add_text(&mut self, bytes: &[u8]) -> Range<usize> {
        self.text.extend_from_slice(bytes);
        self.text.len() - bytes.len()..self.text.len()
    }

    fn add_stream_part(&mut self, part: StreamPart) {
        match &mut self.records.last_mut().expect("a key was begun").contents {
            Contents::StreamParts(parts) => {
                self.other_bytes += part.bytes();
                parts.push(part);
            }
            Contents::Stream(outcome) => {
                // What follows a fault is dropped, but counts, so that a limit ends the reading.
                let Ok(stream) = outcome else {
                    self.other_bytes += part.bytes();
                    return;
                };
                let before = stream.bytes();
                match part.add_to(&mut stream.log, &mut stream.groups) {
                    Ok(()) => self.other_bytes += stream.bytes().saturating_sub(before),
                    Err(fault) => *outcome = Err(fault),
                }
            }
            _ => unreachable!("the key was begun as a stream"),
        }
    }

    #[inline]
    fn add_item(&mut self, elements: &[Element]) {
        elements.iter().for_each(|element| self.elements.push(*element));
        self.other_bytes += ITEM_BYTES;
        if let Some(Record { contents: Contents::Items(count), .. }) = self.records.last_mut() {
            *count += 1;
        }
    }
}

impl Shard {
    /// Stores keys that are new to the shard, and announces no change.
    pub fn unpack(&mut self, parcel: Parcel) -> Result<(), Error> {
        let Parcel { records, text, elements, .. } = parcel;
        let hashes: Vec<_> = records.iter().map(|record| record.hash).collect();
        let mut elements = elements.iter();
        for (index, Record { label, name, hash, contents }) in records.into_iter().enumerate() {
            if index.is_multiple_of(PREFETCH_GROUP) && hashes.len() > 1 {
                self.prefetch(label.db, &hashes[index..hashes.len().min(index + PREFETCH_GROUP)]);
            }
            self.open(label.db);
            // No part of a value may expire until all of it is there.
            let key = Key { name: &text[name], hash };
            let at = self.dbs[usize::from(label.db)].find(key);
            let is_alike =
                |at| self.dbs[usize::from(label.db)].get(at).kind().value_type() == label.kind;
            if at.is_some_and(|at| !label.is_continued || !is_alike(at)) {
                return Err(Error::Damaged("it has the same key twice"));
            }
            let mut place = Place { shard: self, db: label.db, key, at };
            match contents {
                Contents::String(bytes) => place.put(Kind::String, &text[bytes], label.deadline),
                Contents::Whole(value) => place.put_value(value, label.deadline),
                Contents::Items(count) => {
                    for done in (0..count).step_by(MOST_ITEMS) {
                        place.add_items(label, MOST_ITEMS.min(count - done), &mut elements)?;
                    }
                }
                Contents::Stream(stream) => {
                    place.put_value(stream.map_err(Error::Damaged)?.into(), label.deadline);
                }
                Contents::StreamParts(parts) if place.exists() => place.add_stream_parts(parts)?,
                Contents::StreamParts(_) => {}
            }
            // The first part of a value may have been evicted, and then so is the rest.
            if label.is_continued && at.is_none() {
                place.remove();
            }
            let Some(at) = place.at else { continue };
            self.note_loaded(label.db, key, at);
            if let Some(record) = label.usage.and_then(|it| self.access.record_for(it)) {
                self.dbs[usize::from(label.db)].set_access(at, record);
            }
        }
        Ok(())
    }

    /// Prepares an empty database for about this many keys.
    pub fn expect_keys(&mut self, db: Db, keys: usize) {
        self.open(db);
        self.dbs[usize::from(db)].reserve(keys);
    }

    /// Ends a load, and tells watchers and blocked clients of the keys that it has stored.
    pub fn end_load(&mut self) {
        self.dbs.iter_mut().for_each(Dict::end_reservation);
        self.replacing(&Vec::from_iter(0..self.dbs.len() as Db));
    }
}

impl Place<'_> {
    /// Replaces the key with the one in a parcel that has passed its `check`.
    pub fn unpack(&mut self, mut parcel: Parcel) {
        let label = &mut parcel.records[0].label;
        label.deadline = self.deadline_for_new_value(label.deadline);
        self.remove();
        self.shard.unpack(parcel).expect("the parcel was checked, and its key is free");
        self.at = self.shard.dbs[usize::from(self.db)].find(self.key);
    }

    fn add_items<'e>(
        &mut self,
        label: Label,
        count: usize,
        elements: &mut impl Iterator<Item = Element<'e>>,
    ) -> Result<(), Error> {
        let mut next = || elements.next().expect("each item has all of its elements");
        let number = |element: Element| element.integer().expect("it was added as one") as u64;
        // Adding to a packed collection searches it, so a new one is better packed in one go.
        let is_whole = !self.exists() && count > FEW_ITEMS;
        let were_new = match label.kind {
            Type::String | Type::Stream => unreachable!("it has no items"),
            Type::List => {
                self.add_elements((0..count).map(|_| next()));
                true
            }
            Type::Set => self.add_members(&Vec::from_iter((0..count).map(|_| next())), is_whole),
            Type::SortedSet => {
                let item = |_| Scored { member: next(), score: f64::from_bits(number(next())) };
                self.add_scored((0..count).map(item).collect(), is_whole)
            }
            Type::Hash => {
                let field = |_| {
                    let (name, value, time) = (next(), next(), number(next()));
                    Field { name, value, deadline: (time > 0).then_some(time) }
                };
                self.add_fields(&Vec::from_iter((0..count).map(field)), is_whole)
            }
        };
        if label.deadline.is_some() {
            self.set_deadline(label.deadline);
        }
        if were_new { Ok(()) } else { Err(REPEATED_MEMBER) }
    }

    fn add_stream_parts(&mut self, parts: Vec<StreamPart>) -> Result<(), Error> {
        let outcome = self.edit_stream(|stream| {
            parts.into_iter().try_for_each(|part| part.add_to(stream.log, stream.groups))
        });
        outcome.map_err(Error::Damaged)
    }

    fn add_elements<'e>(&mut self, elements: impl Iterator<Item = Element<'e>>) {
        let mut list = self.list();
        for element in elements {
            list.expect(1, element.text().len());
            list.push(End::Back, element);
        }
    }

    fn add_members(&mut self, members: &[Element], is_whole: bool) -> bool {
        if is_whole && let Some(set) = Value::packed_set(members, self.shard.thresholds.set) {
            self.put_value(set, None);
            return are_distinct(members.iter().copied());
        }
        let mut set = self.set_for(members[0], members.len());
        members.iter().all(|member| set.insert(*member))
    }

    fn add_scored(&mut self, mut items: Vec<Scored>, is_whole: bool) -> bool {
        if is_whole && are_distinct(items.iter().map(|item| item.member)) {
            items.sort_unstable_by(Scored::compare);
            self.put_value(self.shard.sorted_set_of(items.iter().copied(), items.len()), None);
            return true;
        }
        let (mut set, mut were_new) = (self.sorted_set(), true);
        for Scored { member, score } in items {
            set.update(&member.text(), |old| {
                were_new &= old.is_none();
                Some(score)
            });
        }
        were_new
    }

    fn add_fields(&mut self, fields: &[Field], is_whole: bool) -> bool {
        if is_whole && let Some(hash) = Value::packed_hash(fields, self.shard.thresholds.hash) {
            self.put_value(hash, None);
            return are_distinct(fields.iter().map(|field| field.name));
        }
        let mut hash = self.hash();
        hash.expect(std::iter::repeat_n(&[][..], fields.len() * 2));
        fields.iter().all(|field| {
            let lifetime = field.deadline.map_or(Lifetime::Forever, Lifetime::Until);
            hash.set(&field.name.text(), &field.value.text(), lifetime)
        })
    }
}

/// It keeps only hashes, which take a third of the room, and looks again if one comes twice.
fn are_distinct<'e>(members: impl Iterator<Item = Element<'e>> + Clone) -> bool {
    let (texts, hasher) = (members.map(Element::text), RandomState::default());
    let mut seen = HashTable::with_capacity(texts.size_hint().0);
    texts.clone().all(|text| {
        let hash = hasher.hash_one(text);
        let is_new = seen.find(hash, |other| *other == hash).is_none();
        seen.insert_unique(hash, hash, |other| *other);
        is_new || texts.clone().filter(|other| *other == text).count() == 1
    })
}
