//! What the commands of lists and sorted sets share.

use std::ops::Range;

use potsherd_store::{End, Type};

use super::collection::{count_from, place_of};
use super::rows::TAKES;
use crate::command::Handler;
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

const TAKES_BEFORE_TIMEOUT: &[KeySpec] = &[KeySpec::range(1, -2, 1, KeyUse::TAKES)];

pub(super) const fn pop_row(name: &'static str, handler: Handler) -> Command {
    Command::new(name, -2, handler)
        .writes()
        .fast()
        .quick_up_to(1)
        .with(Flags::LONG_REPLY)
        .keys(TAKES)
}

pub(super) const fn blocking_pop_row(name: &'static str, handler: Handler) -> Command {
    let row = Command::new(name, -3, handler).writes().with(Flags::BLOCKING);
    row.keys(TAKES_BEFORE_TIMEOUT).effect(restate::served_pop)
}

pub(super) const fn multi_pop_row(name: &'static str, handler: Handler) -> Command {
    const KEYS: &[KeySpec] = &[KeySpec::counted(1, 1, KeyUse::TAKES)];
    let row = Command::new(name, -4, handler).writes().with(Flags::LONG_REPLY);
    row.keys(KEYS).effect(restate::multi_pop)
}

pub(super) const fn blocking_multi_pop_row(name: &'static str, handler: Handler) -> Command {
    const KEYS: &[KeySpec] = &[KeySpec::counted(2, 1, KeyUse::TAKES)];
    Command { arity: -5, ..multi_pop_row(name, handler) }.with(Flags::BLOCKING).keys(KEYS)
}

/// One type's pops from the first of several keys that exists.
pub(super) struct Pops {
    pub(super) wanted: Type,
    pub(super) ends: EndNames,
    /// Replies with the key's name and what is taken from it: one item, or up to a count.
    pub(super) serve: fn(&[u8], &mut Place, End, Option<usize>, &mut Reply),
}

impl Pops {
    /// BLPOP or its like.
    pub(super) fn blocking_pop(
        &self,
        cx: &mut Context,
        args: &Args,
        reply: &mut Reply,
        end: End,
    ) -> Result {
        let keys = args.take(args.len() - 1);
        let deadline = cx.parse_timeout(args.at(keys.len()))?;
        if !self.take(cx, (keys, end, None), reply)? {
            cx.wait_for(keys, self.wanted, deadline);
        }
        Ok(())
    }

    /// LMPOP or its like.
    pub(super) fn multi_pop(&self, cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
        self.take(cx, self.parse(args)?, reply).map(drop)
    }

    pub(super) fn blocking_multi_pop(
        &self,
        cx: &mut Context,
        args: &Args,
        reply: &mut Reply,
    ) -> Result {
        let request @ (keys, ..) = self.parse(&args.skip(1))?;
        let deadline = cx.parse_timeout(args.at(0))?;
        if !self.take(cx, request, reply)? {
            cx.wait_for(keys, self.wanted, deadline);
        }
        Ok(())
    }

    fn parse<'a>(&self, args: &Args<'a>) -> Result<PopRequest<'a>> {
        let keys = count_from(args.at(0), 1, "numkeys should be greater than 0")?;
        if keys >= args.len() - 1 {
            return Err(Error::Syntax);
        }
        let end = parse_end(args, 1 + keys, self.ends)?;
        let (mut options, mut count) = (args.skip(2 + keys), None);
        while let Some(word) = options.next_word() {
            if *word != *b"COUNT" || count.is_some() {
                return Err(Error::Syntax);
            }
            count = Some(count_from(options.next_value()?, 1, "count should be greater than 0")?);
        }
        Ok((args.skip(1).take(keys), end, count.or(Some(1))))
    }

    /// Returns whether any of the keys exists. If none does, the reply is null.
    #[inline]
    fn take(&self, cx: &mut Context, request: PopRequest, reply: &mut Reply) -> Result<bool> {
        let (keys, end, count) = request;
        for key in keys.keys() {
            let mut place = place_of(cx, key, self.wanted)?;
            if place.exists() {
                (self.serve)(key.name, &mut place, end, count, reply);
                return Ok(true);
            }
        }
        reply.null_array();
        Ok(false)
    }
}

/// The keys, the end and any count.
type PopRequest<'a> = (Args<'a>, End, Option<usize>);

/// Keeps the items that a sort would put at `window`, in order. The others are never sorted.
pub(super) fn sort_window<T>(
    items: &mut Vec<T>,
    window: Range<usize>,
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
