//! Reading, counting, copying and removing ranges of a sorted set.

use std::ops::Range;

use potsherd_store::End::{self, Back, Front};
use potsherd_store::SortedSetRef;

use super::bounds::By::{self, Lex, Rank, Score};
use super::bounds::{Bounds, within};
use super::{Built, reply_members, view};
use crate::command::Handler;
use crate::families::rows::{DELETES, READS};
use crate::prelude::*;

const fn listing(name: &'static str, handler: Handler) -> Command {
    Command::new(name, -4, handler).reads().with(Flags::LONG_REPLY).keys(READS)
}

const fn removing(name: &'static str, handler: Handler) -> Command {
    Command::new(name, 4, handler).writes().keys(DELETES)
}

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    listing("zrange", |cx, args, reply| list(cx, args, reply, None))
        .doc("1.2.0", "key start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count] [WITHSCORES]",
            "Lists the members between two ranks, scores or names."),
    listing("zrevrange", |cx, args, reply| list(cx, args, reply, Some((Rank, Back))))
        .doc("1.2.0", "key start stop [WITHSCORES]", "The old form of ZRANGE with REV."),
    listing("zrangebyscore", |cx, args, reply| list(cx, args, reply, Some((Score, Front))))
        .doc("1.0.5", "key min max [WITHSCORES] [LIMIT offset count]",
            "The old form of ZRANGE with BYSCORE."),
    listing("zrevrangebyscore", |cx, args, reply| list(cx, args, reply, Some((Score, Back))))
        .doc("2.2.0", "key max min [WITHSCORES] [LIMIT offset count]",
            "The old form of ZRANGE with BYSCORE and REV."),
    listing("zrangebylex", |cx, args, reply| list(cx, args, reply, Some((Lex, Front))))
        .doc("2.8.9", "key min max [LIMIT offset count]", "The old form of ZRANGE with BYLEX."),
    listing("zrevrangebylex", |cx, args, reply| list(cx, args, reply, Some((Lex, Back))))
        .doc("2.8.9", "key max min [LIMIT offset count]",
            "The old form of ZRANGE with BYLEX and REV."),
    Command::new("zrangestore", -5, zrangestore).stores().with(Flags::AMPLIFIES)
        .keys(&[KeySpec::first(KeyUse::OVERWRITES), KeySpec::at(2, KeyUse::READS)])
        .doc("6.2.0", "dst src min max [BYSCORE | BYLEX] [REV] [LIMIT offset count]",
            "Stores the members that ZRANGE would list."),
    Command::new("zcount", 4, |cx, args, reply| count(cx, args, reply, Score))
        .reads().fast().keys(READS)
        .doc("2.0.0", "key min max", "Counts the members between two scores."),
    Command::new("zlexcount", 4, |cx, args, reply| count(cx, args, reply, Lex))
        .reads().fast().keys(READS)
        .doc("2.8.9", "key min max", "Counts the members between two names, at equal scores."),
    removing("zremrangebyrank", |cx, args, reply| remove(cx, args, reply, Rank))
        .doc("2.0.0", "key start stop", "Removes the members between two ranks."),
    removing("zremrangebyscore", |cx, args, reply| remove(cx, args, reply, Score))
        .doc("1.2.0", "key min max", "Removes the members between two scores."),
    removing("zremrangebylex", |cx, args, reply| remove(cx, args, reply, Lex))
        .doc("2.8.9", "key min max", "Removes the members between two names, at equal scores."),
];

/// What follows the key of ZRANGE.
struct Query<'a> {
    bounds: Bounds<'a>,
    from: End,
    /// The part of the range that LIMIT leaves.
    offsets: Range<usize>,
    with_scores: bool,
}

impl<'a> Query<'a> {
    /// The old forms are `named` for what the options would otherwise choose.
    #[inline]
    fn parse(args: &Args<'a>, named: Option<(By, End)>, may_show_scores: bool) -> Result<Self> {
        let (mut by, mut from) = named.unzip();
        let (mut options, mut with_scores, mut limit) = (args.skip(3), false, (0, -1));
        while let Some(word) = options.next_word() {
            match &*word {
                b"WITHSCORES" if may_show_scores => with_scores = true,
                b"LIMIT" if options.len() >= 2 => {
                    limit = (options.next_integer()?, options.next_integer()?);
                }
                b"REV" if from.is_none() => from = Some(Back),
                b"BYSCORE" if by.is_none() => by = Some(Score),
                b"BYLEX" if by.is_none() => by = Some(Lex),
                _ => return Err(Error::Syntax),
            }
        }
        let (by, from) = (by.unwrap_or(Rank), from.unwrap_or(Front));
        let offsets = match (by, limit) {
            (Rank, (_, -1)) => 0..usize::MAX,
            (Rank, _) => {
                return Err(Error::Plain(
                    "syntax error, LIMIT is only supported in combination with either BYSCORE or \
                     BYLEX",
                ));
            }
            (Lex, _) if with_scores => {
                return Err(Error::Plain(
                    "syntax error, WITHSCORES not supported in combination with BYLEX",
                ));
            }
            (_, (..0, _)) => 0..0,
            (_, (offset, ..0)) => offset as usize..usize::MAX,
            (_, (offset, count)) => offset as usize..offset as usize + count as usize,
        };
        Ok(Self { bounds: Bounds::parse(args, by, from)?, from, offsets, with_scores })
    }

    #[inline]
    fn ranks(&self, set: SortedSetRef) -> Range<usize> {
        within(self.bounds.ranks(set), self.offsets.clone(), self.from)
    }
}

fn list(cx: &mut Context, args: &Args, reply: &mut Reply, named: Option<(By, End)>) -> Result {
    let query = Query::parse(args, named, true)?;
    let set = view(cx.read(args.key(0)))?;
    let ranks = query.ranks(set);
    reply_members(reply, set.range(ranks.clone(), query.from), ranks.len(), query.with_scores);
    Ok(())
}

fn zrangestore(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let query = Query::parse(&args.skip(1), None, false)?;
    let ranks = query.ranks(view(cx.read(args.key(1)))?);
    let items = view(cx.peek(args.key(1)))?.range(ranks.clone(), Front);
    Built::of(cx, items, ranks.len()).store(cx, args.key(0), reply);
    Ok(())
}

fn count(cx: &mut Context, args: &Args, reply: &mut Reply, by: By) -> Result {
    let bounds = Bounds::parse(args, by, Front)?;
    reply.count(bounds.ranks(view(cx.read(args.key(0)))?).len());
    Ok(())
}

fn remove(cx: &mut Context, args: &Args, reply: &mut Reply, by: By) -> Result {
    let (bounds, event) = (Bounds::parse(args, by, Front)?, cx.command.name);
    let mut place = cx.write(args.key(0));
    let set = view(place.get())?;
    let (ranks, len) = (bounds.ranks(set), set.len());
    if !ranks.is_empty() {
        place.sorted_set().remove_range(ranks.clone());
        place.notify_removal(EventClass::SortedSet, event, ranks.len() == len);
    }
    reply.count(ranks.len());
    Ok(())
}
