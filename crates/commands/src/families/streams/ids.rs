//! Entries' IDs as text: `millis-sequence`.

use core::fmt::NumBuffer;
use std::ops::RangeInclusive;

use potsherd_store::StreamId;

use crate::prelude::*;

pub(super) const ALL: RangeInclusive<StreamId> = StreamId::MIN..=StreamId::MAX;

const INVALID: Error = Error::Plain("Invalid stream ID specified as stream command argument");
const MAX_TEXT: usize = 127;

pub(super) struct IdText {
    bytes: [u8; 41],
    len: usize,
}

impl IdText {
    #[inline]
    pub(super) fn new(id: StreamId) -> Self {
        let (mut text, mut digits) = (Self { bytes: [b'-'; _], len: 0 }, NumBuffer::new());
        for number in [id.millis, id.sequence] {
            let digits = number.format_into(&mut digits).as_bytes();
            text.bytes[text.len..][..digits.len()].copy_from_slice(digits);
            text.len += digits.len() + 1;
        }
        text
    }
}

impl AsRef<[u8]> for IdText {
    #[inline(always)]
    fn as_ref(&self) -> &[u8] {
        &self.bytes[..self.len - 1]
    }
}

/// An ID whose sequence number is zero if it is left out.
#[inline]
pub(super) fn parse_id(text: &[u8]) -> Result<StreamId> {
    parse_or(text, 0)
}

/// The same, or `-` or `+` for either extreme.
pub(super) fn parse_position(text: &[u8]) -> Result<StreamId> {
    parse_bound(text, 0)
}

/// What XADD asks for.
#[derive(Clone, Copy)]
pub(super) enum NewId {
    Any,
    InMillis(u64),
    Exactly(StreamId),
}

impl NewId {
    #[inline]
    pub(super) fn parse(text: &[u8]) -> Result<Self> {
        match text {
            b"*" => Ok(Self::Any),
            [millis @ .., b'-', b'*'] if text.len() <= MAX_TEXT && !millis.contains(&b'-') => {
                number(millis).map(Self::InMillis).ok_or(INVALID)
            }
            _ => parse_id(text).map(Self::Exactly),
        }
    }

    #[inline]
    pub(super) fn after(self, last: StreamId, now: u64) -> Result<StreamId> {
        let Some(next) = last.next() else {
            return Err(Error::Plain(
                "The stream has exhausted the last possible ID, unable to add more items",
            ));
        };
        let id = match self {
            Self::Any => next.max(StreamId { millis: now, sequence: 0 }),
            Self::InMillis(millis) if millis == next.millis => next,
            Self::InMillis(millis) => StreamId { millis, sequence: 0 },
            Self::Exactly(id) => id,
        };
        if id < next {
            return Err(Error::Plain(
                "The ID specified in XADD is equal or smaller than the target stream top item",
            ));
        }
        Ok(id)
    }
}

/// The first ID of an interval. A `(` leaves out the one that follows it.
#[inline]
pub(super) fn parse_start(text: &[u8]) -> Result<StreamId> {
    match text {
        [b'(', id @ ..] => {
            parse_id(id)?.next().ok_or(Error::Plain("invalid start ID for the interval"))
        }
        _ => parse_position(text),
    }
}

#[inline]
pub(super) fn parse_interval(start: &[u8], end: &[u8]) -> Result<RangeInclusive<StreamId>> {
    let start = parse_start(start)?;
    let end = match end {
        [b'(', id @ ..] => parse_or(id, u64::MAX)?
            .previous()
            .ok_or(Error::Plain("invalid end ID for the interval")),
        _ => parse_bound(end, u64::MAX),
    };
    Ok(start..=end?)
}

/// Checks them all first, so that a command does nothing if one is wrong.
#[inline]
pub(super) fn parse_ids(args: Args<'_>) -> Result<impl Iterator<Item = StreamId>> {
    let first = parse_id(args.at(0))?;
    args.iter().skip(1).try_for_each(|text| parse_id(text).map(drop))?;
    Ok([first].into_iter().chain(args.iter().skip(1).flat_map(parse_id)))
}

#[inline]
fn parse_bound(text: &[u8], sequence: u64) -> Result<StreamId> {
    match text {
        b"-" => Ok(StreamId::MIN),
        b"+" => Ok(StreamId::MAX),
        _ => parse_or(text, sequence),
    }
}

#[inline]
fn parse_or(text: &[u8], sequence: u64) -> Result<StreamId> {
    let (millis, sequence) = match text.iter().position(|byte| *byte == b'-') {
        Some(dash) => (number(&text[..dash]), number(&text[dash + 1..])),
        None => (number(text), Some(sequence)),
    };
    match (millis, sequence) {
        (Some(millis), Some(sequence)) if text.len() <= MAX_TEXT => {
            Ok(StreamId { millis, sequence })
        }
        _ => Err(INVALID),
    }
}

#[inline]
fn number(text: &[u8]) -> Option<u64> {
    digits(text).or_else(|| odd_number(text))
}

#[inline]
fn digits(text: &[u8]) -> Option<u64> {
    text.iter().try_fold(text.first().and(Some(0u64))?, |number, byte| {
        let digit = byte.wrapping_sub(b'0');
        number.checked_mul(10)?.checked_add((digit < 10).then_some(digit)?.into())
    })
}

/// Redis takes all that C's `strtoull` does, other than a plain negative number.
#[cold]
fn odd_number(text: &[u8]) -> Option<u64> {
    let start = text.iter().position(|byte| !matches!(byte, b' ' | b'\t'..=b'\r'))?;
    match &text[start..] {
        _ if potsherd_resp::parse_integer(text).is_some() => None,
        [b'-', rest @ ..] => digits(rest).map(u64::wrapping_neg),
        [b'+', rest @ ..] | rest => digits(rest),
    }
}
