//! One entry, as packed elements.
//!
//! ```text
//! millis  sequence  shape:1  values                     with a shape
//! millis  sequence  0        count  names and values    without
//! ```
//!
//! Entries tend to repeat their field names. A **shape** is such a list of names, kept once.

use super::StreamId;
use crate::element::Element;
use crate::packed::Elements;
use crate::rope::Layout;

pub(super) const NO_SHAPE: u8 = 0;
const MAX_SHAPES: u8 = 32;
const MAX_SHAPE_BYTES: usize = 4096;

#[derive(Clone)]
pub(crate) struct Records;

impl Layout for Records {
    const LEAF_SIZE: usize = 2040;
    /// Its milliseconds count from the log's base.
    type Key = StreamId;

    #[inline(always)]
    fn key(record: &[u8]) -> StreamId {
        split_id(record).0
    }
}

#[inline(always)]
fn split_number(bytes: &[u8]) -> (u64, &[u8]) {
    match Element::unpack(bytes) {
        (Element::Integer(number), rest) => (number as u64, rest),
        _ => unreachable!("it was packed as a number"),
    }
}

#[inline(always)]
fn split_id(record: &[u8]) -> (StreamId, &[u8]) {
    let (millis, rest) = split_number(record);
    let (sequence, rest) = split_number(rest);
    (StreamId { millis, sequence }, rest)
}

/// Each is `count:2 length:2 names`. They are numbered from one.
#[derive(Clone, Debug, Default)]
pub(super) struct Shapes(pub(super) Box<[u8]>);

impl Shapes {
    #[inline(always)]
    fn iter(&self) -> impl Iterator<Item = (usize, &[u8])> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let ([a, b, c, d], after) = rest.split_first_chunk()?;
            let names;
            (names, rest) = after.split_at(u16::from_le_bytes([*c, *d]).into());
            Some((u16::from_le_bytes([*a, *b]).into(), names))
        })
    }

    /// The number of the shape with these `count` names. It is added if there is room.
    #[inline]
    pub(super) fn intern<'a>(
        &mut self,
        count: usize,
        names: impl Iterator<Item = Element<'a>> + Clone,
    ) -> u8 {
        let is_same = |(other_count, others)| {
            other_count == count
                && Elements(others).zip(names.clone()).all(|pair| match pair {
                    (Element::Bytes(other), Element::Bytes(name)) => other == name,
                    (other, name) => other.text() == name.text(),
                })
        };
        let found = self.iter().position(is_same);
        found.map_or_else(|| self.add(count, names), |index| index as u8 + 1)
    }

    #[cold]
    fn add<'a>(&mut self, count: usize, names: impl Iterator<Item = Element<'a>> + Clone) -> u8 {
        let len: usize = names.clone().map(|name| name.pack().len()).sum();
        let (number, total) = (self.iter().count() as u8 + 1, self.0.len() + 4 + len);
        if number > MAX_SHAPES || total > MAX_SHAPE_BYTES {
            return NO_SHAPE;
        }
        let mut bytes = Vec::with_capacity(total);
        bytes.extend_from_slice(&self.0);
        bytes.extend([count, len].into_iter().flat_map(|number| (number as u16).to_le_bytes()));
        names.for_each(|name| name.pack().append_to(&mut bytes));
        self.0 = bytes.into();
        number
    }
}

#[derive(Clone, Copy)]
pub struct StreamEntry<'a> {
    pub id: StreamId,
    /// How many fields it has.
    pub len: usize,
    /// Empty if they lie among the values.
    names: &'a [u8],
    values: &'a [u8],
}

impl<'a> StreamEntry<'a> {
    #[inline(always)]
    pub(super) fn read(record: &'a [u8], base: u64, shapes: &'a Shapes) -> Self {
        let (id, rest) = split_id(record);
        let (shape, mut values) = (rest[0], &rest[1..]);
        let (len, names) = if shape == NO_SHAPE {
            let len;
            (len, values) = split_number(values);
            (len as usize, &[][..])
        } else {
            shapes.iter().nth(usize::from(shape) - 1).expect("a shape outlasts its entries")
        };
        Self { id: StreamId { millis: id.millis + base, ..id }, len, names, values }
    }

    /// Each field's name and value.
    #[inline(always)]
    pub fn fields(self) -> impl Iterator<Item = (Element<'a>, Element<'a>)> + Clone {
        let (mut names, mut values) = (Elements(self.names), Elements(self.values));
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let name = match names.next() {
                    Some(name) => name,
                    None => values.next()?,
                };
                Some((name, values.next()?))
            },
        )
    }
}
