//! Intersections, unions and differences.

use foldhash::{HashSet, HashSetExt};
use potsherd_store::{Element, ElementBuffer, SetRef};

use super::view;
use crate::command::Handler;
use crate::families::collection::{count_from, unless_zero};
use crate::families::rows::UNORDERED;
use crate::prelude::*;

const fn listing(name: &'static str, handler: Handler) -> Command {
    const KEYS: &[KeySpec] = &[KeySpec::rest(1, KeyUse::READS)];
    Command::new(name, -2, handler).reads().with(Flags::LONG_REPLY).keys(KEYS).tips(UNORDERED)
}

const fn storing(name: &'static str, handler: Handler) -> Command {
    const KEYS: &[KeySpec] = &[KeySpec::first(KeyUse::OVERWRITES), KeySpec::rest(2, KeyUse::READS)];
    Command::new(name, -3, handler).stores().with(Flags::AMPLIFIES).keys(KEYS)
}

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    listing("sinter", |cx, args, reply| list(cx, args, reply, intersection))
        .doc("1.0.0", "key...", "Lists the members that are in all of the sets."),
    listing("sunion", |cx, args, reply| list(cx, args, reply, union))
        .doc("1.0.0", "key...", "Lists the members that are in any of the sets."),
    listing("sdiff", |cx, args, reply| list(cx, args, reply, difference))
        .doc("1.0.0", "key...", "Lists the members that are in the first set alone."),
    storing("sinterstore", |cx, args, reply| store(cx, args, reply, intersection))
        .doc("1.0.0", "destination key...", "Stores the members that are in all of the sets."),
    storing("sunionstore", |cx, args, reply| store(cx, args, reply, union))
        .doc("1.0.0", "destination key...", "Stores the members that are in any of the sets."),
    storing("sdiffstore", |cx, args, reply| store(cx, args, reply, difference))
        .doc("1.0.0", "destination key...", "Stores the members that are in the first set alone."),
    Command::new("sintercard", -3, sintercard).reads()
        .keys(&[KeySpec::counted(1, 1, KeyUse::READS)])
        .doc("7.0.0", "numkeys key... [LIMIT limit]",
            "Counts the members that are in all of the sets, up to a limit."),
];

/// Visits each member of the result once. There is at least one set.
type Operation = fn(Vec<SetRef>, &mut dyn FnMut(Element));

fn common_members(mut sets: Vec<SetRef>) -> impl Iterator<Item = Element> {
    sets.sort_by_key(|set| set.len());
    sets[0].iter().filter(move |member| sets[1..].iter().all(|set| set.contains(*member)))
}

fn intersection(sets: Vec<SetRef>, visit: &mut dyn FnMut(Element)) {
    common_members(sets).for_each(visit);
}

/// Only the members that the largest set lacks need remembering.
fn union(mut sets: Vec<SetRef>, visit: &mut dyn FnMut(Element)) {
    sets.sort_by_key(|set| std::cmp::Reverse(set.len()));
    sets[0].iter().for_each(&mut *visit);
    let mut seen = HashSet::new();
    let others = sets[1..].iter().flat_map(|set| set.iter());
    others
        .filter(|member| !sets[0].contains(*member) && seen.insert(member.text()))
        .for_each(visit);
}

/// Asks the larger sets about each member, and pools the much smaller ones to ask them as one.
fn difference(sets: Vec<SetRef>, visit: &mut dyn FnMut(Element)) {
    let (small, large): (Vec<&SetRef>, _) =
        sets[1..].iter().partition(|set| set.len() <= sets[0].len() / 8);
    let pooled: HashSet<_> = small.iter().flat_map(|set| set.iter()).map(Element::text).collect();
    let is_elsewhere = |member: Element| {
        pooled.contains(&member.text()) || large.iter().any(|set| set.contains(member))
    };
    sets[0].iter().filter(|member| !is_elsewhere(*member)).for_each(visit);
}

fn read_sets<'a>(cx: &'a mut Context, keys: Args) -> Result<Vec<SetRef<'a>>> {
    keys.keys().try_for_each(|key| view(cx.read(key)).map(drop))?;
    keys.keys().map(|key| view(cx.peek(key))).collect()
}

fn list(cx: &mut Context, args: &Args, reply: &mut Reply, operation: Operation) -> Result {
    let (start, mut len) = (reply.mark(), 0);
    operation(read_sets(cx, *args)?, &mut |member| {
        reply.bulk(member.text());
        len += 1;
    });
    reply.set_since(start, len);
    Ok(())
}

fn store(cx: &mut Context, args: &Args, reply: &mut Reply, operation: Operation) -> Result {
    let mut members = ElementBuffer::default();
    operation(read_sets(cx, args.skip(1))?, &mut |member| members.push(member));
    let event = cx.command.name;
    let mut place = cx.write(args.key(0));
    if let Some(first) = members.iter().next() {
        let mut set = place.empty_set_for(first, members.len());
        members.iter().for_each(|member| set.insert_new(member));
        place.notify(EventClass::Set, event);
    } else {
        place.delete();
    }
    reply.count(members.len());
    Ok(())
}

fn sintercard(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let count = count_from(args.at(0), 1, "numkeys should be greater than 0")?;
    if count >= args.len() {
        return Err(Error::Plain("Number of keys can't be greater than number of args"));
    }
    let (mut options, mut limit) = (args.skip(1 + count), 0);
    while let Some(word) = options.next_word() {
        if *word != *b"LIMIT" {
            return Err(Error::Syntax);
        }
        limit = count_from(options.next_value()?, 0, "LIMIT can't be negative")?;
    }
    let common = common_members(read_sets(cx, args.skip(1).take(count))?);
    reply.count(common.take(unless_zero(limit)).count());
    Ok(())
}
