//! Single bits, and integers of any width at any offset.

use std::ops::RangeInclusive;

use potsherd_resp::parse_integer;
use potsherd_settings::Settings;
use potsherd_store::bits;

use super::{extend, parse_offset};
use crate::families::rows::{READS, READS_AND_UPDATES};
use crate::families::strings::bytes_or_empty;
use crate::prelude::*;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("getbit", 3, getbit).reads().fast().keys(READS)
        .doc("2.2.0", "key offset", "Reads one bit of a string."),
    Command::new("setbit", 4, setbit).stores().grows_to(|args| Some(args.size(1) / 8))
        .keys(READS_AND_UPDATES)
        .doc("2.2.0", "key offset bit", "Sets or clears one bit, padding the string with zeros."),
    Command::new("bitfield", -2, bitfield).stores().grows_to(furthest_write)
        .keys(&[KeySpec::first(KeyUse::READS_AND_UPDATES).varying(usage)])
        .doc("3.2.0",
            "key [GET encoding offset | SET encoding offset value \
             | INCRBY encoding offset increment | OVERFLOW (WRAP | SAT | FAIL)]...",
            "Reads and changes integers that are packed in a string."),
    Command::new("bitfield_ro", -2, bitfield).reads().fast().keys(READS)
        .doc("6.0.0", "key [GET encoding offset]...", "Reads integers that are packed in a string."),
];

fn getbit(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let offset = parse_offset(args.at(1), 1, cx.settings)?;
    let byte = bytes_or_empty(cx.read(args.key(0)))?.get(offset / 8);
    reply.flag(byte.is_some_and(|byte| byte & mask_of(offset) != 0));
    Ok(())
}

fn setbit(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (offset, settings) = (parse_offset(args.at(1), 1, cx.settings)?, cx.settings);
    let new = match args.at(2) {
        [digit @ (b'0' | b'1')] => *digit == b'1',
        _ => return Err(Error::Plain("bit is not an integer or out of range")),
    };
    let mut place = cx.write(args.key(0));
    let has_grown = extend(&mut place, offset + 1, settings)?;
    let byte = &mut place.string_mut()[offset / 8];
    let old = *byte & mask_of(offset) != 0;
    *byte ^= mask_of(offset) * u8::from(old != new);
    if has_grown || old != new {
        place.notify(EventClass::String, "setbit");
    }
    reply.flag(old);
    Ok(())
}

/// In bytes, taking each field that is given by its index to be of the widest kind.
fn furthest_write(args: &Args) -> Option<usize> {
    let writes = (1..args.len()).filter(|index| matches!(&*args.word(*index), b"SET" | b"INCRBY"));
    let byte_of = |index: usize| match args.get(index + 2)? {
        [b'#', digits @ ..] => Some((parse_integer(digits)?.max(0) as usize).saturating_mul(8)),
        _ => Some(args.size(index + 2) / 8),
    };
    writes.filter_map(byte_of).max().or(Some(0))
}

#[inline]
fn mask_of(offset: usize) -> u8 {
    0x80 >> (offset % 8)
}

#[derive(Clone, Copy)]
struct Field {
    offset: usize,
    width: u32,
    is_signed: bool,
}

impl Field {
    #[inline]
    fn parse(encoding: &[u8], offset: &[u8], settings: &Settings) -> Result<Self> {
        let parts = encoding.split_first().map(|(sign, width)| (sign, parse_integer(width)));
        let (is_signed, width) = match parts {
            Some((b'i', Some(width @ 1..=64))) => (true, width as u32),
            Some((b'u', Some(width @ 1..=63))) => (false, width as u32),
            _ => {
                return Err(Error::Plain(
                    "Invalid bitfield type. Use something like i16 u8. Note that u64 is not \
                     supported but i64 is.",
                ));
            }
        };
        let (offset, unit) = offset.strip_prefix(b"#").map_or((offset, 1), |index| (index, width));
        Ok(Self { offset: parse_offset(offset, unit, settings)?, width, is_signed })
    }

    #[inline]
    fn read(self, bytes: &[u8]) -> i64 {
        self.wrap(bits::field(bytes, self.offset, self.width))
    }

    /// The number that the low bits stand for.
    #[inline]
    fn wrap(self, bits: u64) -> i64 {
        let (high, unused) = (bits << (64 - self.width), 64 - self.width);
        if self.is_signed { high as i64 >> unused } else { (high >> unused) as i64 }
    }

    #[inline]
    fn range(self) -> RangeInclusive<i128> {
        let values = 1 << (self.width - u32::from(self.is_signed));
        (if self.is_signed { -values } else { 0 })..=values - 1
    }

    /// The number that SET tries to store. Redis takes some negative ones for huge, and replicas
    /// must agree: all of them if unsigned, and otherwise those whose distance from the top overflows.
    #[inline]
    fn meaning_of(self, value: i64) -> i128 {
        let is_far = self.width < 64 && self.range().end() - i128::from(value) > i64::MAX.into();
        if is_far || !self.is_signed { (value as u64).into() } else { value.into() }
    }
}

#[derive(Clone, Copy)]
enum Overflow {
    Wrap,
    Saturate,
    Fail,
}

impl Overflow {
    #[inline]
    fn fit(self, number: i128, field: Field) -> Option<i64> {
        let range = field.range();
        match self {
            Self::Wrap => Some(field.wrap(number as u64)),
            Self::Saturate => Some(number.clamp(*range.start(), *range.end()) as i64),
            Self::Fail => range.contains(&number).then_some(number as i64),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Get,
    Set(i64),
    Add(i64),
}

/// The arguments of BITFIELD that have yet to be read.
#[derive(Clone, Copy)]
struct Steps<'a> {
    args: Args<'a>,
    settings: &'a Settings,
    overflow: Overflow,
}

impl Steps<'_> {
    #[inline(always)]
    fn next(&mut self) -> Result<Option<(Action, Field)>> {
        while let Some(word) = self.args.next_word() {
            let args = self.args;
            let field = || Field::parse(args.at(0), args.at(1), self.settings);
            let (field, action, len) = match (&*word, args.len()) {
                (b"GET", 2..) => (field()?, Action::Get, 2),
                (b"SET", 3..) => (field()?, Action::Set(args.integer(2)?), 3),
                (b"INCRBY", 3..) => (field()?, Action::Add(args.integer(2)?), 3),
                (b"OVERFLOW", 1..) => {
                    self.overflow = match self.args.next_word().as_deref() {
                        Some(b"WRAP") => Overflow::Wrap,
                        Some(b"SAT") => Overflow::Saturate,
                        Some(b"FAIL") => Overflow::Fail,
                        _ => return Err(Error::Plain("Invalid OVERFLOW type specified")),
                    };
                    continue;
                }
                _ => return Err(Error::Syntax),
            };
            self.args = args.skip(len);
            return Ok(Some((action, field)));
        }
        Ok(None)
    }
}

/// Only a request that plainly does no more than GET counts as a read.
fn usage(args: &Args) -> KeyUse {
    let mut rest = args.skip(1);
    while let Some(word) = rest.next_word() {
        rest = match (&*word, rest.len()) {
            (b"GET", 2..) => rest.skip(2),
            (b"OVERFLOW", 1..) => rest.skip(1),
            _ => return KeyUse::READS_AND_UPDATES,
        };
    }
    KeyUse::READS
}

fn bitfield(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let mut steps = Steps { args: args.skip(1), settings: cx.settings, overflow: Overflow::Wrap };
    let (mut trial, mut count, mut written_end) = (steps, 0, 0);
    while let Some((action, field)) = trial.next()? {
        count += 1;
        if action != Action::Get {
            written_end = written_end.max(field.offset + field.width as usize);
        }
    }
    reply.array(count);
    if written_end == 0 {
        let bytes = bytes_or_empty(cx.read(args.key(0)))?;
        while let Some((_, field)) = steps.next()? {
            reply.integer(field.read(bytes));
        }
        return Ok(());
    }
    if !cx.command.flags.contains(Flags::WRITE) {
        return Err(Error::Plain("BITFIELD_RO only supports the GET subcommand"));
    }
    let mut place = cx.write(args.key(0));
    let mut has_changed = extend(&mut place, written_end, steps.settings)?;
    let bytes = place.string_mut();
    while let Some((action, field)) = steps.next()? {
        let old = field.read(bytes);
        let new = match action {
            Action::Get => Some(old),
            Action::Set(value) => steps.overflow.fit(field.meaning_of(value), field),
            Action::Add(amount) => steps.overflow.fit(i128::from(old) + i128::from(amount), field),
        };
        if let Some(new) = new.filter(|new| *new != old) {
            bits::set_field(bytes, field.offset, field.width, new as u64);
            has_changed = true;
        }
        match (action, new) {
            (_, None) => reply.null(),
            (Action::Set(_), _) => reply.integer(old),
            (_, Some(new)) => reply.integer(new),
        }
    }
    if has_changed {
        place.notify(EventClass::String, "setbit");
    }
    Ok(())
}
