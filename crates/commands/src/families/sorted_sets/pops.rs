//! Taking the members with the lowest or highest scores.

use potsherd_store::End::{self, Back, Front};
use potsherd_store::Type;

use super::{reply_members, reply_scored};
use crate::families::collection::{place_of, pop_count};
use crate::families::sequence::{
    Pops, blocking_multi_pop_row, blocking_pop_row, multi_pop_row, pop_row,
};
use crate::prelude::*;

const POPS: Pops = Pops { wanted: Type::SortedSet, ends: [b"MIN", b"MAX"], serve };

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    pop_row("zpopmin", |cx, args, reply| pop(cx, args, reply, Front))
        .doc("5.0.0", "key [count]", "Takes the members with the lowest scores."),
    pop_row("zpopmax", |cx, args, reply| pop(cx, args, reply, Back))
        .doc("5.0.0", "key [count]", "Takes the members with the highest scores."),
    multi_pop_row("zmpop", |cx, args, reply| POPS.multi_pop(cx, args, reply))
        .doc("7.0.0", "numkeys key... (MIN | MAX) [COUNT count]",
            "Takes members from the first of several sorted sets that has any."),
    blocking_pop_row("bzpopmin", |cx, args, reply| POPS.blocking_pop(cx, args, reply, Front))
        .fast()
        .doc("5.0.0", "key... timeout",
            "Takes the lowest member of the first sorted set that has one, or waits."),
    blocking_pop_row("bzpopmax", |cx, args, reply| POPS.blocking_pop(cx, args, reply, Back))
        .fast()
        .doc("5.0.0", "key... timeout",
            "Takes the highest member of the first sorted set that has one, or waits."),
    blocking_multi_pop_row("bzmpop", |cx, args, reply| POPS.blocking_multi_pop(cx, args, reply))
        .doc("7.0.0", "timeout numkeys key... (MIN | MAX) [COUNT count]",
            "Does ZMPOP, waiting until a sorted set has members."),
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
    let mut place = place_of(cx, args.key(0), Type::SortedSet)?;
    match (place.exists(), count) {
        (false, _) | (_, Some(0)) => reply.array(0),
        (true, Some(count)) => take(&mut place, end, count, Shape::Listed, reply),
        (true, None) => {
            reply.array(2);
            take(&mut place, end, 1, Shape::Bare, reply);
        }
    }
    Ok(())
}

fn serve(name: &[u8], place: &mut Place, end: End, count: Option<usize>, reply: &mut Reply) {
    let (len, shape) = if count.is_some() { (2, Shape::Nested) } else { (3, Shape::Bare) };
    reply.array(len);
    reply.bulk(name);
    take(place, end, count.unwrap_or(1), shape, reply);
}
