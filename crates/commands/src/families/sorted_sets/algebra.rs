//! Unions, intersections and differences of sorted sets and sets.

use std::collections::{HashMap, HashSet};

use potsherd_store::{Element, Scored, SetRef, SortedSetRef, Type};

use self::Operation::{Difference, Intersection, Union};
use super::score::parse_score;
use super::{Built, reply_members, view};
use crate::command::Handler;
use crate::families::collection::{count_from, unless_zero};
use crate::prelude::*;

const SOURCES: &[KeySpec] = &[KeySpec::counted(1, 1, KeyUse::READS)];

const fn listing(name: &'static str, handler: Handler) -> Command {
    Command::new(name, -3, handler).reads().with(Flags::LONG_REPLY).keys(SOURCES)
}

const fn storing(name: &'static str, handler: Handler) -> Command {
    const KEYS: &[KeySpec] =
        &[KeySpec::first(KeyUse::OVERWRITES), KeySpec::counted(2, 1, KeyUse::READS)];
    Command::new(name, -4, handler).stores().with(Flags::AMPLIFIES).keys(KEYS)
}

const WEIGHED: &str =
    "numkeys key... [WEIGHTS weight...] [AGGREGATE (SUM | MIN | MAX | COUNT)] [WITHSCORES]";
const WEIGHED_AND_STORED: &str =
    "destination numkeys key... [WEIGHTS weight...] [AGGREGATE (SUM | MIN | MAX | COUNT)]";

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    listing("zunion", |cx, args, reply| list(cx, args, reply, Union))
        .doc("6.2.0", WEIGHED, "Lists the members that are in any of the sorted sets."),
    listing("zinter", |cx, args, reply| list(cx, args, reply, Intersection))
        .doc("6.2.0", WEIGHED, "Lists the members that are in all of the sorted sets."),
    listing("zdiff", |cx, args, reply| list(cx, args, reply, Difference))
        .doc("6.2.0", "numkeys key... [WITHSCORES]",
            "Lists the members that are in the first sorted set alone."),
    storing("zunionstore", |cx, args, reply| store(cx, args, reply, Union))
        .doc("2.0.0", WEIGHED_AND_STORED, "Stores the members that ZUNION would list."),
    storing("zinterstore", |cx, args, reply| store(cx, args, reply, Intersection))
        .doc("2.0.0", WEIGHED_AND_STORED, "Stores the members that ZINTER would list."),
    storing("zdiffstore", |cx, args, reply| store(cx, args, reply, Difference))
        .doc("6.2.0", "destination numkeys key...", "Stores the members that ZDIFF would list."),
    Command::new("zintercard", -3, zintercard).reads().keys(SOURCES)
        .doc("7.0.0", "numkeys key... [LIMIT limit]",
            "Counts the members that are in all of the sorted sets, up to a limit."),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Union,
    Intersection,
    Difference,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Listed,
    Stored,
    Counted,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Aggregate {
    Sum,
    Min,
    Max,
    /// The sum of the weights alone.
    Count,
}

impl Aggregate {
    fn weigh(self, score: f64, weight: f64) -> f64 {
        if self == Self::Count { weight } else { score * weight }
    }

    fn combine(self, total: f64, score: f64) -> f64 {
        match self {
            Self::Sum | Self::Count => zero_if_nan(total + score),
            Self::Min if score < total => score,
            Self::Max if score > total => score,
            Self::Min | Self::Max => total,
        }
    }
}

fn zero_if_nan(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score }
}

/// One of the two sets is empty. Each member of a plain set has a score of one.
#[derive(Clone, Copy)]
struct Source<'a> {
    sorted: SortedSetRef<'a>,
    plain: SetRef<'a>,
    weight: f64,
}

impl<'a> Source<'a> {
    fn of(entry: Option<Entry<'a>>) -> Result<Self> {
        let (sorted, plain) = match entry {
            Some(set) if set.kind().value_type() == Type::Set => (view(None)?, SetRef::new(set)),
            _ => (view(entry)?, SetRef::default()),
        };
        Ok(Self { sorted, plain, weight: 1.0 })
    }

    fn len(&self) -> usize {
        self.sorted.len() + self.plain.len()
    }

    fn iter(self) -> impl Iterator<Item = Scored<'a>> {
        self.sorted.iter().chain(self.plain.iter().map(|member| Scored { member, score: 1.0 }))
    }

    fn score(&self, member: Element) -> Option<f64> {
        if self.plain.is_empty() {
            self.sorted.score(member)
        } else {
            self.plain.contains(member).then_some(1.0)
        }
    }
}

struct Request<'a> {
    operation: Operation,
    /// There is at least one. Unless their order matters, the smallest is first.
    sources: Vec<Source<'a>>,
    aggregate: Aggregate,
    with_scores: bool,
    limit: usize,
}

/// Looks up the keys that follow their count. Returns them, and the options after them.
fn read_sources<'a>(cx: &mut Context, args: Args<'a>) -> Result<(Args<'a>, Args<'a>)> {
    let count = match args.integer(0)? {
        count @ 1.. if (count as usize) < args.len() => count as usize,
        1.. => return Err(Error::Syntax),
        _ => {
            let name = cx.command.name;
            return Err(Error::Worded(format!(
                "at least 1 input key is needed for '{name}' command"
            )));
        }
    };
    let keys = args.skip(1).take(count);
    keys.keys().try_for_each(|key| Source::of(cx.read(key)).map(drop))?;
    Ok((keys, args.skip(1 + count)))
}

impl<'a> Request<'a> {
    fn parse(
        cx: &'a Context,
        (keys, mut options): (Args, Args),
        operation: Operation,
        outcome: Outcome,
    ) -> Result<Self> {
        let mut sources: Vec<_> =
            keys.keys().map(|key| Source::of(cx.peek(key))).collect::<Result<_>>()?;
        let (mut aggregate, mut with_scores, mut limit) = (Aggregate::Sum, false, 0);
        let combines_scores = operation != Difference && outcome != Outcome::Counted;
        while let Some(word) = options.next_word() {
            match &*word {
                b"WEIGHTS" if combines_scores && options.len() >= sources.len() => {
                    for source in &mut sources {
                        source.weight = parse_score(options.next_value()?)
                            .ok_or(Error::Plain("weight value is not a float"))?;
                    }
                }
                b"AGGREGATE" if combines_scores => {
                    aggregate = match options.next_word().as_deref() {
                        Some(b"SUM") => Aggregate::Sum,
                        Some(b"MIN") => Aggregate::Min,
                        Some(b"MAX") => Aggregate::Max,
                        Some(b"COUNT") => Aggregate::Count,
                        _ => return Err(Error::Syntax),
                    };
                }
                b"WITHSCORES" if outcome == Outcome::Listed => with_scores = true,
                b"LIMIT" if outcome == Outcome::Counted => {
                    limit = count_from(options.next_value()?, 0, "LIMIT can't be negative")?;
                }
                _ => return Err(Error::Syntax),
            }
        }
        // Redis adds scores up in this order too, which decides how a sum is rounded.
        if operation != Difference {
            sources.sort_by_key(Source::len);
        }
        Ok(Self { operation, sources, aggregate, with_scores, limit: unless_zero(limit) })
    }

    fn in_order(&self) -> Vec<Scored<'a>> {
        let mut items = match self.operation {
            Union => self.union(),
            Intersection => self.intersection().collect(),
            Difference => self.difference(),
        };
        // This sort takes advantage of the runs that sorted sources leave.
        items.sort_by(Scored::compare);
        items
    }

    fn union(&self) -> Vec<Scored<'a>> {
        let largest = self.sources.last().map_or(0, Source::len);
        let (mut items, mut indexes) = (Vec::<Scored>::new(), HashMap::with_capacity(largest));
        for source in &self.sources {
            for Scored { member, score } in source.iter() {
                let score = zero_if_nan(self.aggregate.weigh(score, source.weight));
                let index = *indexes.entry(member.text()).or_insert(items.len());
                match items.get_mut(index) {
                    Some(item) => item.score = self.aggregate.combine(item.score, score),
                    None => items.push(Scored { member, score }),
                }
            }
        }
        items
    }

    fn intersection(&self) -> impl Iterator<Item = Scored<'a>> {
        let (first, others, aggregate) = (self.sources[0], &self.sources[1..], self.aggregate);
        first.iter().filter_map(move |Scored { member, score }| {
            let start = zero_if_nan(aggregate.weigh(score, first.weight));
            let score = others.iter().try_fold(start, |total, other| {
                Some(aggregate.combine(total, aggregate.weigh(other.score(member)?, other.weight)))
            })?;
            Some(Scored { member, score })
        })
    }

    /// Asks the larger sources about each member, and pools the much smaller ones to ask as one.
    fn difference(&self) -> Vec<Scored<'a>> {
        let first = self.sources[0];
        let (small, large): (Vec<&Source>, _) =
            self.sources[1..].iter().partition(|source| source.len() <= first.len() / 8);
        let pooled = small.iter().flat_map(|source| source.iter());
        let pooled: HashSet<_> = pooled.map(|item| item.member.text()).collect();
        let is_elsewhere = |member: Element| {
            pooled.contains(&member.text()) || large.iter().any(|it| it.score(member).is_some())
        };
        first.iter().filter(|item| !is_elsewhere(item.member)).collect()
    }
}

fn list(cx: &mut Context, args: &Args, reply: &mut Reply, operation: Operation) -> Result {
    let arguments = read_sources(cx, *args)?;
    let request = Request::parse(cx, arguments, operation, Outcome::Listed)?;
    let items = request.in_order();
    reply_members(reply, items.iter().copied(), items.len(), request.with_scores);
    Ok(())
}

fn store(cx: &mut Context, args: &Args, reply: &mut Reply, operation: Operation) -> Result {
    let arguments = read_sources(cx, args.skip(1))?;
    let items = Request::parse(cx, arguments, operation, Outcome::Stored)?.in_order();
    Built::of(cx, items.iter().copied(), items.len()).store(cx, args.key(0), reply);
    Ok(())
}

fn zintercard(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let arguments = read_sources(cx, *args)?;
    let request = Request::parse(cx, arguments, Intersection, Outcome::Counted)?;
    reply.count(request.intersection().take(request.limit).count());
    Ok(())
}
