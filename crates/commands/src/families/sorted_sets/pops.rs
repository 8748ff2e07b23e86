//! Taking the members with the lowest or highest scores.

use potsherd_store::End::{self, Back, Front};
use potsherd_store::Type;

use super::{reply_members, reply_scored};
use crate::families::collection::TAKES;
use crate::families::sequence::{EndNames, MultiPop, pop_count, serve_first};
use crate::prelude::*;

pub(super) const EXTREMES: EndNames = [b"MIN", b"MAX"];

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("zpopmin", -2, |cx, args, reply| pop(cx, args, reply, Front))
        .writes().fast().with(Flags::LONG_REPLY).keys(TAKES)
        .doc("5.0.0", "key [count]", "Takes the members with the lowest scores."),
    Command::new("zpopmax", -2, |cx, args, reply| pop(cx, args, reply, Back))
        .writes().fast().with(Flags::LONG_REPLY).keys(TAKES)
        .doc("5.0.0", "key [count]", "Takes the members with the highest scores."),
    Command::new("zmpop", -4, zmpop).writes().with(Flags::LONG_REPLY)
        .keys(&[KeySpec::counted(1, 1, KeyUse::TAKES)]).effect(restate::multi_pop)
        .doc("7.0.0", "numkeys key... (MIN | MAX) [COUNT count]",
            "Takes members from the first of several sorted sets that has any."),
];

/// How the members that were taken are written.
#[derive(Clone, Copy)]
enum Shape {
    /// One member and its score, in an array that the caller has started.
    Bare,
    /// As ZRANGE would, with scores.
    Listed,
    /// An array of pairs, in either protocol.
    Nested,
}

/// Replies with up to `count` members of an existing set, and removes them.
#[inline]
fn take(place: &mut Place, end: End, count: usize, shape: Shape, reply: &mut Reply) {
    let mut set = place.sorted_set();
    let len = set.get().len();
    let taken = end.ranks(count, len);
    let items = set.get().range(taken.clone(), end);
    match shape {
        Shape::Bare => items.for_each(|item| reply_scored(reply, item)),
        Shape::Listed => reply_members(reply, items, taken.len(), true),
        Shape::Nested => {
            reply.array(taken.len());
            items.for_each(|item| {
                reply.array(2);
                reply_scored(reply, item);
            });
        }
    }
    set.remove_range(taken.clone());
    let event = if end == Front { "zpopmin" } else { "zpopmax" };
    place.notify_removal(EventClass::SortedSet, event, taken.len() == len);
}

fn pop(cx: &mut Context, args: &Args, reply: &mut Reply, end: End) -> Result {
    if args.len() > 2 {
        return Err(Error::Syntax);
    }
    let count = pop_count(args)?;
    let is_served = serve_first(cx, args.take(1), Type::SortedSet, |_, place| match count {
        Some(0) => reply.array(0),
        Some(count) => take(place, end, count, Shape::Listed, reply),
        None => {
            reply.array(2);
            take(place, end, 1, Shape::Bare, reply);
        }
    })?;
    if !is_served {
        reply.array(0);
    }
    Ok(())
}

/// Replies with the first of `keys` that exists and what is taken from it, or else with null.
pub(super) fn take_from_first(
    cx: &mut Context,
    keys: Args,
    end: End,
    count: Option<usize>,
    reply: &mut Reply,
) -> Result<bool> {
    let (len, shape) = if count.is_some() { (2, Shape::Nested) } else { (3, Shape::Bare) };
    let is_served = serve_first(cx, keys, Type::SortedSet, |name, place| {
        reply.array(len);
        reply.bulk(name);
        take(place, end, count.unwrap_or(1), shape, reply);
    })?;
    if !is_served {
        reply.null_array();
    }
    Ok(is_served)
}

fn zmpop(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let MultiPop { keys, end, count } = MultiPop::parse(args, EXTREMES)?;
    take_from_first(cx, keys, end, Some(count), reply).map(drop)
}
