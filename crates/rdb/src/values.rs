//! Reading a value in any encoding, an item at a time.

use std::io::BufRead;

use potsherd_store::{Element, Field, MAX_FIELD_DEADLINE, Scored, StreamPart, Type};

use crate::codes::{Container, Encoding, Layout};
use crate::compact::Elements;
use crate::error::{Error, Result};
use crate::input::Input;
use crate::streams;

const BAD_SCORE: Error = Error::Damaged("a score is not a number");
const BAD_DEADLINE: Error = Error::Damaged("a field's deadline is out of range");

/// A string, or one part of a collection. Nothing here checks that members are distinct.
pub enum Item<'a> {
    String(&'a [u8]),
    /// Of a list or a set.
    Element(Element<'a>),
    Field(Field<'a>),
    Scored(Scored<'a>),
    Stream(StreamPart),
}

/// Room for the strings of one item.
pub(crate) type Buffers = [Vec<u8>; 2];

pub(crate) fn read<E: From<Error>>(
    input: &mut Input<impl BufRead>,
    buffers: &mut Buffers,
    (kind, layout): Encoding,
    visit: &mut impl FnMut(Item) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    let earliest = match layout {
        Layout::Stream(edition) => {
            return streams::read(input, buffers, edition, &mut |part| visit(Item::Stream(part)));
        }
        Layout::TimedFields | Layout::TimedListpack => input.millis()?,
        _ => 0,
    };
    let is_counted = !matches!(layout, Layout::Compact(_) | Layout::TimedListpack);
    let count = if is_counted && kind != Type::String { input.length()? } else { 1 };
    for _ in 0..count {
        let Some(container) = next_container(input, layout)? else {
            visit(plain_item(input, buffers, (kind, layout), earliest)?)?;
            continue;
        };
        input.string(&mut buffers[0])?;
        let mut elements = Elements::new(container, &buffers[0])?;
        while let Some(first) = elements.next()? {
            visit(compact_item(first, &mut elements, (kind, layout))?)?;
        }
    }
    Ok(())
}

/// What the next string is, unless it is part of a single item.
#[inline]
fn next_container(input: &mut Input<impl BufRead>, layout: Layout) -> Result<Option<Container>> {
    Ok(match layout {
        Layout::Compact(container) => Some(container),
        Layout::Ziplists => Some(Container::Ziplist),
        Layout::TimedListpack => Some(Container::Listpack),
        Layout::Listpacks => match input.length()? {
            1 => None,
            2 => Some(Container::Listpack),
            _ => return Err(Error::Damaged("a list's node is of an unknown kind")),
        },
        _ => None,
    })
}

#[inline]
fn plain_item<'a>(
    input: &mut Input<impl BufRead>,
    [first, second]: &'a mut Buffers,
    (kind, layout): Encoding,
    earliest: i64,
) -> Result<Item<'a>> {
    Ok(match kind {
        Type::String => {
            input.string(first)?;
            Item::String(first)
        }
        Type::List | Type::Set => Item::Element(input.element(first)?),
        Type::Stream => unreachable!("a stream has layouts of its own"),
        Type::SortedSet => {
            let member = input.element(first)?;
            let score = match layout {
                Layout::TextScores => text_score(input, second)?,
                _ => f64::from_le_bytes(input.array()?),
            };
            scored(member, score)?
        }
        Type::Hash => {
            let distance = if let Layout::TimedFields = layout { input.length()? } else { 0 };
            let (name, value) = (input.element(first)?, input.element(second)?);
            let time = match layout {
                Layout::ValkeyTimedFields => Some(input.millis()?).filter(|time| *time != -1),
                _ => distance.checked_sub(1).map(|after| earliest.saturating_add_unsigned(after)),
            };
            // Valkey allows deadlines more than two thousand years away, and Redis does not.
            let latest = if distance > 0 { i64::MAX } else { MAX_FIELD_DEADLINE as i64 };
            field(name, value, time.map(|time| time.min(latest)))?
        }
    })
}

#[inline]
fn compact_item<'a>(
    first: Element<'a>,
    rest: &mut Elements<'a>,
    (kind, layout): Encoding,
) -> Result<Item<'a>> {
    match kind {
        Type::String | Type::List | Type::Set => Ok(Item::Element(first)),
        Type::Stream => unreachable!("a stream has layouts of its own"),
        Type::SortedSet => match rest.expect()? {
            Element::Integer(score) => scored(first, score as f64),
            Element::Bytes(score) => scored(first, parse_score(score)?),
        },
        Type::Hash => {
            let value = rest.expect()?;
            let time = match layout {
                Layout::TimedListpack => rest.expect()?.integer().ok_or(BAD_DEADLINE)?,
                _ => 0,
            };
            field(first, value, Some(time).filter(|time| *time != 0))
        }
    }
}

#[inline]
fn field<'a>(name: Element<'a>, value: Element<'a>, time: Option<i64>) -> Result<Item<'a>> {
    if time.is_some_and(|time| !(0..=MAX_FIELD_DEADLINE as i64).contains(&time)) {
        return Err(BAD_DEADLINE);
    }
    Ok(Item::Field(Field { name, value, deadline: time.map(|time| time.max(1) as u64) }))
}

#[inline]
fn scored(member: Element<'_>, score: f64) -> Result<Item<'_>> {
    if score.is_nan() { Err(BAD_SCORE) } else { Ok(Item::Scored(Scored { member, score })) }
}

fn text_score(input: &mut Input<impl BufRead>, buffer: &mut Vec<u8>) -> Result<f64> {
    match input.byte()? {
        253 => Ok(f64::NAN),
        254 => Ok(f64::INFINITY),
        255 => Ok(f64::NEG_INFINITY),
        len => input.bytes(len.into(), buffer).and_then(|()| parse_score(buffer)),
    }
}

fn parse_score(text: &[u8]) -> Result<f64> {
    str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or(BAD_SCORE)
}
