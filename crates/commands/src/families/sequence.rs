//! What the commands of lists and sorted sets share.

use std::ops::Range;

use potsherd_store::{End, Type};

use super::collection::{count_from, place_of};
use crate::prelude::*;

/// The words for a type's front and back.
pub(super) type EndNames = [&'static [u8]; 2];

pub(super) fn parse_end(args: &Args, index: usize, [front, back]: EndNames) -> Result<End> {
    match &*args.word(index) {
        word if word == front => Ok(End::Front),
        word if word == back => Ok(End::Back),
        _ => Err(Error::Syntax),
    }
}

/// The indexes from `start` to `stop`, both included, where negative ones count from the end.
#[inline]
pub(super) fn index_range(start: i64, stop: i64, len: usize) -> Range<usize> {
    let len = len as i64;
    let absolute = |index: i64| if index < 0 { index + len } else { index };
    let start = absolute(start).clamp(0, len);
    start as usize..absolute(stop).saturating_add(1).clamp(start, len) as usize
}

/// The count that may follow the key of LPOP or its like.
#[inline]
pub(super) fn pop_count(args: &Args) -> Result<Option<usize>> {
    let count = |text| count_from(text, 0, "value is out of range, must be positive");
    args.get(1).map(count).transpose()
}

pub(super) const TAKES_BEFORE_TIMEOUT: &[KeySpec] = &[KeySpec::range(1, -2, 1, KeyUse::TAKES)];

/// The arguments of BLPOP or its like.
pub(super) fn keys_and_deadline<'a>(
    cx: &Context,
    args: &Args<'a>,
) -> Result<(Args<'a>, Option<u64>)> {
    let keys = args.take(args.len() - 1);
    Ok((keys, cx.parse_timeout(args.at(keys.len()))?))
}

/// Lets `serve` take from the first of `keys` that exists. Returns whether any did.
#[inline]
pub(super) fn serve_first(
    cx: &mut Context,
    keys: Args,
    wanted: Type,
    serve: impl FnOnce(&[u8], &mut Place),
) -> Result<bool> {
    for key in keys.keys() {
        let mut place = place_of(cx, key, wanted)?;
        if place.exists() {
            serve(key.name, &mut place);
            return Ok(true);
        }
    }
    Ok(false)
}

/// The arguments of LMPOP or its like.
pub(super) struct MultiPop<'a> {
    pub(super) keys: Args<'a>,
    pub(super) end: End,
    pub(super) count: usize,
}

impl<'a> MultiPop<'a> {
    pub(super) fn parse(args: &Args<'a>, names: EndNames) -> Result<Self> {
        let keys = count_from(args.at(0), 1, "numkeys should be greater than 0")?;
        if keys >= args.len() - 1 {
            return Err(Error::Syntax);
        }
        let end = parse_end(args, 1 + keys, names)?;
        let (mut options, mut count) = (args.skip(2 + keys), None);
        while let Some(word) = options.next_word() {
            if *word != *b"COUNT" || count.is_some() {
                return Err(Error::Syntax);
            }
            count = Some(count_from(options.next_value()?, 1, "count should be greater than 0")?);
        }
        Ok(Self { keys: args.skip(1).take(keys), end, count: count.unwrap_or(1) })
    }
}

/// Keeps the items that a sort would put at `window`, in order. The others are never sorted.
pub(super) fn sort_window<T>(
    items: &mut Vec<T>,
    window: std::ops::Range<usize>,
    compare: impl Fn(&T, &T) -> std::cmp::Ordering + Copy,
) {
    if window.end < items.len() {
        items.select_nth_unstable_by(window.end, compare);
        items.truncate(window.end);
    }
    if (1..items.len()).contains(&window.start) {
        items.select_nth_unstable_by(window.start, compare);
    }
    items.drain(..window.start);
    items.sort_unstable_by(compare);
}
