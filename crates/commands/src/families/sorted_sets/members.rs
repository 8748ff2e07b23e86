//! Adding, removing and looking up single members.

use potsherd_resp::DoubleText;
use potsherd_store::End::{self, Back, Front};
use potsherd_store::{Element, Scored, Type};

use super::score::parse_score;
use super::{reply_member, view};
use crate::families::collection::{Sampling, Scan, place_of};
use crate::families::rows::{DELETES, INSPECTS, READS, READS_AND_UPDATES, UPDATES, VARIES};
use crate::prelude::*;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("zadd", -4, |cx, args, reply| add(cx, args, reply, Options::empty()))
        .stores().fast().keys(UPDATES)
        .doc("1.2.0", "key [NX | XX] [GT | LT] [CH] [INCR] (score member)...",
            "Adds members to a sorted set, or changes their scores."),
    Command::new("zincrby", 4, |cx, args, reply| add(cx, args, reply, Options::INCR))
        .stores().fast().keys(READS_AND_UPDATES)
        .doc("1.2.0", "key increment member", "Adds to a member's score, which starts at zero."),
    Command::new("zrem", -3, zrem).writes().fast().keys(DELETES)
        .doc("1.2.0", "key member...", "Removes members from a sorted set."),
    Command::new("zcard", 2, zcard).reads().fast().keys(INSPECTS)
        .doc("1.2.0", "key", "Counts the members of a sorted set."),
    Command::new("zscore", 3, scores).reads().fast().keys(READS)
        .doc("1.2.0", "key member", "Reads a member's score."),
    Command::new("zmscore", -3, zmscore).reads().fast().keys(READS)
        .doc("6.2.0", "key member...", "Reads the scores of several members."),
    Command::new("zrank", -3, |cx, args, reply| rank(cx, args, reply, Front))
        .reads().fast().keys(READS)
        .doc("2.0.0", "key member [WITHSCORE]", "Counts the members that come before one."),
    Command::new("zrevrank", -3, |cx, args, reply| rank(cx, args, reply, Back))
        .reads().fast().keys(READS)
        .doc("2.0.0", "key member [WITHSCORE]", "Counts the members that come after one."),
    Command::new("zrandmember", -2, zrandmember).reads().with(Flags::LONG_REPLY).keys(READS)
        .quick_up_to(1).tips(VARIES)
        .doc("6.2.0", "key [count [WITHSCORES]]",
            "Picks members at random. With a negative count they may repeat."),
    Command::new("zscan", -3, zscan).reads().with(Flags::LONG_REPLY).keys(READS).tips(VARIES)
        .doc("2.8.0", "key cursor [MATCH pattern] [COUNT count]",
            "Lists some members with their scores, and gives the cursor for the next call."),
];

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    pub(crate) struct Options: u8 {
        const NX = 1;
        const XX = 1 << 1;
        const GT = 1 << 2;
        const LT = 1 << 3;
        const CH = 1 << 4;
        const INCR = 1 << 5;
    }
}

impl Options {
    /// Consumes the options at the front of `args`, and checks them against the pairs that follow.
    #[inline]
    fn and_those_of(mut self, args: &mut Args) -> Result<Self> {
        while let Some(text) = args.get(0)
            && text.first().is_some_and(u8::is_ascii_alphabetic)
            && let Some(option) = str::from_utf8(&args.word(0)).ok().and_then(Self::from_name)
        {
            self |= option;
            *args = args.skip(1);
        }
        let exclusive = self & (Self::NX | Self::GT | Self::LT);
        let complaint = if args.is_empty() || args.len() % 2 == 1 {
            return Err(Error::Syntax);
        } else if self.contains(Self::NX | Self::XX) {
            "XX and NX options at the same time are not compatible"
        } else if exclusive.bits().count_ones() > 1 {
            "GT, LT, and/or NX options at the same time are not compatible"
        } else if self.contains(Self::INCR) && args.len() > 2 {
            "INCR option supports a single increment-element pair"
        } else {
            return Ok(self);
        };
        Err(Error::Plain(complaint))
    }

    /// The score that a member gets, if the options let it have one. It may be NaN.
    #[inline]
    fn apply(self, old: Option<f64>, given: f64) -> Option<f64> {
        let Some(old) = old else { return (!self.contains(Self::XX)).then_some(given) };
        let new = if self.contains(Self::INCR) { old + given } else { given };
        let is_refused = self.contains(Self::NX)
            || (self.contains(Self::GT) && new <= old)
            || (self.contains(Self::LT) && new >= old);
        (!is_refused).then_some(new)
    }
}

fn add(cx: &mut Context, args: &Args, reply: &mut Reply, implied: Options) -> Result {
    let mut pairs = args.skip(1);
    let options = implied.and_those_of(&mut pairs)?;
    let score_of = |pair: usize| parse_score(pairs.at(2 * pair)).ok_or(Error::NotFloat);
    let member_of = |pair: usize| pairs.at(2 * pair + 1);
    add_members(cx, args.key(0), reply, options, pairs.len() / 2, score_of, member_of)
}

/// Does ZADD with `count` members, of which there is at least one. A bad score changes nothing.
#[inline(always)]
pub(crate) fn add_members<'a>(
    cx: &mut Context,
    key: Key,
    reply: &mut Reply,
    options: Options,
    count: usize,
    score_of: impl Fn(usize) -> Result<f64>,
    member_of: impl Fn(usize) -> &'a [u8],
) -> Result {
    let first_score = score_of(0)?;
    (1..count).try_for_each(|pair| score_of(pair).map(drop))?;

    let mut place = place_of(cx, key, Type::SortedSet)?;
    let (mut added, mut changed, mut last) = (0, 0, None);
    if place.exists() || !options.contains(Options::XX) {
        let mut set = place.sorted_set();
        set.expect(count);
        for pair in 0..count {
            let given = if pair == 0 { first_score } else { score_of(pair)? };
            set.update(member_of(pair), |old| {
                last = options.apply(old, given);
                let new = last.filter(|new| !new.is_nan() && Some(*new) != old)?;
                (added, changed) = (added + usize::from(old.is_none()), changed + 1);
                Some(new)
            });
        }
    }
    let is_increment = options.contains(Options::INCR);
    if changed > 0 {
        place.notify(EventClass::SortedSet, if is_increment { "zincr" } else { "zadd" });
    }
    if last.is_some_and(f64::is_nan) {
        return Err(Error::Plain("resulting score is not a number (NaN)"));
    }
    if is_increment {
        reply_score(reply, last);
    } else {
        reply.count(if options.contains(Options::CH) { changed } else { added });
    }
    Ok(())
}

#[inline]
fn reply_score(reply: &mut Reply, score: Option<f64>) {
    match score {
        Some(score) => reply.double(score),
        None => reply.null(),
    }
}

fn zrem(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let mut place = cx.write(args.key(0));
    let (len, mut removed) = (view(place.get())?.len(), 0);
    if len > 0 {
        let mut set = place.sorted_set();
        removed = args.skip(1).iter().filter(|member| set.remove(member)).count();
    }
    if removed > 0 {
        place.notify_removal(EventClass::SortedSet, "zrem", removed == len);
    }
    reply.count(removed);
    Ok(())
}

fn zcard(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    reply.count(view(cx.read(args.key(0)))?.len());
    Ok(())
}

fn scores(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let set = view(cx.read(args.key(0)))?;
    args.skip(1).iter().for_each(|member| reply_score(reply, set.score(Element::Bytes(member))));
    Ok(())
}

fn zmscore(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    reply.array(args.len() - 1);
    scores(cx, args, reply)
}

fn rank(cx: &mut Context, args: &Args, reply: &mut Reply, from: End) -> Result {
    let with_score = match args.len() {
        2 => false,
        3 if *args.word(2) == *b"WITHSCORE" => true,
        3 => return Err(Error::Syntax),
        _ => return Err(cx.wrong_arity()),
    };
    let set = view(cx.read(args.key(0)))?;
    let turned = |rank| if from == Front { rank } else { set.len() - 1 - rank };
    match (set.rank(args.at(1)), with_score) {
        (None, false) => reply.null(),
        (None, true) => reply.null_array(),
        (Some((rank, _)), false) => reply.count(turned(rank)),
        (Some((rank, score)), true) => {
            reply.array(2);
            reply.count(turned(rank));
            reply.double(score);
        }
    }
    Ok(())
}

fn zrandmember(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let mut sampling = Sampling::parse(cx, args, Some(b"WITHSCORES"))?;
    let entry = cx.read(args.key(0));
    let set = view(entry)?;
    sampling.start(reply, entry, set.len())?;
    let visit = |item| reply_member(reply, item, sampling.is_paired);
    set.pick(sampling.picks, &mut sampling.random, visit);
    Ok(())
}

fn zscan(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (scan, entry) = Scan::open(cx, args, Type::SortedSet)?;
    let set = view(entry)?;
    let step = |cursor, items: &mut Vec<_>| set.scan(cursor, |item| items.push(item));
    let items = scan.run(reply, |item: &Scored| item.member, step);
    reply.array(2 * items.len());
    for item in items {
        reply.bulk(item.member.text());
        reply.bulk(&*DoubleText::new(item.score));
    }
    Ok(())
}
