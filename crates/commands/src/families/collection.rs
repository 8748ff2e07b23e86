//! What the commands of all collection types share.

use core::fmt::NumBuffer;

use potsherd_resp::{Protocol, parse_integer};
use potsherd_store::{Element, Picks, Type};

use super::cursors::{ScanOptions, parse_cursor};
use super::sizes::{Allowance, FRAMING};
use crate::args::integer_in;
use crate::glob;
use crate::prelude::*;

const OUT_OF_RANGE: Error = Error::Plain("value is out of range");

/// Passes on a missing key or a value of the `wanted` type, and refuses any other.
#[inline(always)]
pub(super) fn of_type(entry: Option<Entry>, wanted: Type) -> Result<Option<Entry>> {
    match entry {
        Some(entry) if entry.kind().value_type() != wanted => Err(Error::WrongType),
        _ => Ok(entry),
    }
}

/// Looks a key up for writing. It must be missing, or hold the `wanted` type.
#[inline(always)]
pub(super) fn place_of<'a>(cx: &'a mut Context, key: Key<'a>, wanted: Type) -> Result<Place<'a>> {
    let place = cx.write(key);
    of_type(place.get(), wanted)?;
    Ok(place)
}

/// A number of at least `least`, where anything else gets the one `complaint`.
pub(super) fn count_from(text: &[u8], least: usize, complaint: &'static str) -> Result<usize> {
    let count = parse_integer(text).and_then(|count| usize::try_from(count).ok());
    count.filter(|count| *count >= least).ok_or(Error::Plain(complaint))
}

/// The count that may follow the key of LPOP or its like.
#[inline]
pub(super) fn pop_count(args: &Args) -> Result<Option<usize>> {
    let count = |text| count_from(text, 0, "value is out of range, must be positive");
    args.get(1).map(count).transpose()
}

/// A limit where zero stands for none.
pub(super) fn unless_zero(limit: usize) -> usize {
    if limit == 0 { usize::MAX } else { limit }
}

/// The arguments of SRANDMEMBER and its like that follow the key, and what it takes to serve them.
pub(super) struct Sampling {
    pub(super) picks: Picks,
    pub(super) random: fastrand::Rng,
    /// Whether each member comes with its value.
    pub(super) is_paired: bool,
    is_counted: bool,
    allowance: Allowance,
}

impl Sampling {
    /// `pairing` is the option that asks for values too, if the command has one.
    #[inline]
    pub(super) fn parse(cx: &mut Context, args: &Args, pairing: Option<&[u8]>) -> Result<Self> {
        if pairing.is_none() && args.len() > 2 {
            return Err(Error::Syntax);
        }
        let count = args.get(1).map(|text| integer_in(text, -i64::MAX..=i64::MAX)).transpose()?;
        let is_paired = args.len() > 2;
        if is_paired && (args.len() > 3 || pairing != Some(&args.word(2))) {
            return Err(Error::Syntax);
        }
        let picks = count.map_or(Picks::ONE, |count| Picks {
            count: count.unsigned_abs() as usize,
            distinct: count >= 0,
        });
        if is_paired && picks.count > i64::MAX as usize / 2 {
            return Err(OUT_OF_RANGE);
        }
        let random = cx.shard_of(args.key(0)).random().fork();
        Ok(Self {
            picks,
            random,
            is_paired,
            is_counted: count.is_some(),
            allowance: Allowance::of(cx),
        })
    }

    /// Starts the reply for a collection of `len` members. Picks that may repeat have no bound of
    /// their own, so they are refused if members of the average size would be too much.
    #[inline]
    pub(super) fn start(&self, reply: &mut Reply, entry: Option<Entry>, len: usize) -> Result {
        if !self.is_counted {
            if len == 0 {
                reply.null();
            }
            return Ok(());
        }
        let total = self.picks.total(len);
        if let Some(entry) = entry.filter(|_| total > len) {
            let each = FRAMING + (entry.footprint() - entry.name().len()) / len;
            self.allowance.check(total.saturating_mul(each)).or(Err(OUT_OF_RANGE))?;
        }
        let is_flat = self.is_paired && reply.protocol() == Protocol::Resp2;
        reply.array(if is_flat { 2 * total } else { total });
        Ok(())
    }
}

/// Starts a member and its value, which only RESP3 nests.
#[inline]
pub(super) fn start_pair(reply: &mut Reply) {
    if reply.protocol() == Protocol::Resp3 {
        reply.array(2);
    }
}

/// One call of SSCAN or its like.
pub(super) struct Scan<'a> {
    cursor: u32,
    pub(super) options: ScanOptions<'a>,
}

impl<'a> Scan<'a> {
    /// Returns the call with its key's entry. Redis ignores the options if the key is missing.
    pub(super) fn open<'c>(
        cx: &'c mut Context,
        args: &Args<'a>,
        wanted: Type,
    ) -> Result<(Self, Option<Entry<'c>>)> {
        let cursor = parse_cursor(args.at(1))? as u32;
        let entry = of_type(cx.read(args.key(0)), wanted)?;
        let words = args.skip(if entry.is_some() { 2 } else { args.len() });
        Ok((Self { cursor, options: ScanOptions::parse(words, Some(wanted))? }, entry))
    }

    /// Calls `step` with each cursor until the count is spent, and replies with the next cursor.
    /// Returns the items whose member matched, for the caller to write as an array.
    pub(super) fn run<'e, T>(
        &self,
        reply: &mut Reply,
        member: fn(&T) -> Element<'e>,
        mut step: impl FnMut(u32, &mut Vec<T>) -> u32,
    ) -> Vec<T> {
        let (mut cursor, mut items) = (self.cursor, Vec::new());
        for _ in 0..self.options.count {
            cursor = step(cursor, &mut items);
            if cursor == 0 || items.len() >= self.options.count {
                break;
            }
        }
        if let Some(pattern) = self.options.pattern {
            items.retain(|item| glob::matches(pattern, &member(item).text()));
        }
        reply.array(2);
        reply.bulk(cursor.format_into(&mut NumBuffer::new()));
        items
    }
}
