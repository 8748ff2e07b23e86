//! Sorted sets.

mod algebra;
mod bounds;
mod members;
mod pops;
mod ranges;
mod score;

pub(super) use members::{Options as AddOptions, add_members};
pub(super) use score::parse_score;

use potsherd_resp::Protocol;
use potsherd_store::{Scored, SortedSetRef, Type, Value};

use super::collection::{of_type, start_pair};
use crate::prelude::*;

pub(super) const FILES: &[&[Command]] =
    &[members::COMMANDS, ranges::COMMANDS, pops::COMMANDS, algebra::COMMANDS];

/// A missing key counts as an empty sorted set, and any other type is refused.
#[inline(always)]
pub(super) fn view(entry: Option<Entry>) -> Result<SortedSetRef> {
    Ok(of_type(entry, Type::SortedSet)?.map_or_else(SortedSetRef::default, SortedSetRef::new))
}

/// Replies with an array of `len` members, or of members and scores.
#[inline]
fn reply_members<'a>(
    reply: &mut Reply,
    items: impl Iterator<Item = Scored<'a>>,
    len: usize,
    with_scores: bool,
) {
    reply.array(if with_scores && reply.protocol() == Protocol::Resp2 { 2 * len } else { len });
    items.for_each(|item| reply_member(reply, item, with_scores));
}

#[inline(always)]
fn reply_member(reply: &mut Reply, item: Scored, with_score: bool) {
    if with_score {
        start_pair(reply);
        reply_scored(reply, item);
    } else {
        reply.bulk(item.member.text());
    }
}

#[inline(always)]
fn reply_scored(reply: &mut Reply, item: Scored) {
    reply.bulk(item.member.text());
    reply.double(item.score);
}

/// A sorted set that a STORE command has built from its sources.
pub(super) struct Built {
    value: Value,
    len: usize,
}

impl Built {
    /// The items must be in order.
    pub(super) fn of<'a>(
        cx: &Context,
        items: impl Iterator<Item = Scored<'a>> + Clone,
        len: usize,
    ) -> Self {
        Self { value: cx.shards[0].sorted_set_of(items, len), len }
    }

    /// Puts it in place of whatever `key` holds, and replies with its size.
    fn store(self, cx: &mut Context, key: Key, reply: &mut Reply) {
        self.store_as(cx.command.name, cx, key, reply);
    }

    pub(super) fn store_as(
        self,
        event: &'static str,
        cx: &mut Context,
        key: Key,
        reply: &mut Reply,
    ) {
        let mut place = cx.write(key);
        if self.len == 0 {
            place.delete();
        } else {
            place.put_value(self.value, None);
            place.notify(EventClass::SortedSet, event);
        }
        reply.count(self.len);
    }
}
