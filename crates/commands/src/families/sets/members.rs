//! Adding, testing, listing and removing the members of one set.

use potsherd_store::{Element, SetRef, Type};

use super::view;
use crate::families::collection::{Sampling, Scan, place_of, pop_count};
use crate::families::rows::{DELETES, INSERTS, INSPECTS, READS, TAKES, UNORDERED, VARIES};
use crate::prelude::*;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("sadd", -3, sadd).stores().fast().keys(INSERTS)
        .doc("1.0.0", "key member...", "Adds members to a set, and counts the new ones."),
    Command::new("srem", -3, srem).writes().fast().keys(DELETES)
        .doc("1.0.0", "key member...", "Removes members, and counts those that were there."),
    Command::new("smove", 4, smove).writes().fast()
        .keys(&[KeySpec::first(KeyUse::TAKES), KeySpec::at(2, KeyUse::INSERTS)])
        .doc("1.0.0", "source destination member", "Moves a member from one set to another."),
    Command::new("spop", -2, spop).writes().fast().with(Flags::LONG_REPLY).keys(TAKES).tips(VARIES)
        .quick_up_to(1)
        .effect(restate::popped_members)
        .doc("1.0.0", "key [count]", "Removes members at random, and replies with them."),
    Command::new("scard", 2, scard).reads().fast().keys(INSPECTS)
        .doc("1.0.0", "key", "Counts the members of a set."),
    Command::new("sismember", 3, sismember).reads().fast().keys(INSPECTS)
        .doc("1.0.0", "key member", "Tells whether a set has a member."),
    Command::new("smismember", -3, smismember).reads().fast().keys(READS)
        .doc("6.2.0", "key member...", "Tells which of several members a set has."),
    Command::new("smembers", 2, smembers).reads().with(Flags::LONG_REPLY).keys(READS)
        .tips(UNORDERED)
        .doc("1.0.0", "key", "Lists every member of a set."),
    Command::new("srandmember", -2, srandmember).reads().with(Flags::LONG_REPLY).keys(READS)
        .quick_up_to(1).tips(VARIES)
        .doc("1.0.0", "key [count]",
            "Picks members at random; with a negative count they may repeat."),
    Command::new("sscan", -3, sscan).reads().with(Flags::LONG_REPLY).keys(READS).tips(VARIES)
        .doc("2.8.0", "key cursor [MATCH pattern] [COUNT count]",
            "Lists some members of a set, and gives the cursor for the next call."),
];

/// Returns how many of the members are new.
#[inline]
fn add(place: &mut Place, members: Args) -> usize {
    let mut set = place.set_for(Element::Bytes(members.at(0)), members.len());
    let added = members.iter().filter(|member| set.insert(Element::Bytes(member))).count();
    if added > 0 {
        place.notify(EventClass::Set, "sadd");
    }
    added
}

/// Returns how many of the members were there.
#[inline]
fn remove(place: &mut Place, members: Args) -> usize {
    if !place.exists() {
        return 0;
    }
    let mut set = place.set();
    let removed = members.iter().filter(|member| set.remove(Element::Bytes(member))).count();
    if removed > 0 {
        let is_empty = set.get().is_empty();
        place.notify_removal(EventClass::Set, "srem", is_empty);
    }
    removed
}

fn sadd(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    reply.count(add(&mut place_of(cx, args.key(0), Type::Set)?, args.skip(1)));
    Ok(())
}

fn srem(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    reply.count(remove(&mut place_of(cx, args.key(0), Type::Set)?, args.skip(1)));
    Ok(())
}

fn smove(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (from, to, member) = (args.key(0), args.key(1), args.skip(2));
    let source = view(cx.write(from).get())
        .map(|set| (!set.is_empty()).then(|| set.contains(Element::Bytes(member.at(0)))))?;
    if source.is_some() {
        place_of(cx, to, Type::Set)?;
    }
    if source == Some(true) && from.name != to.name {
        remove(&mut cx.write(from), member);
        add(&mut cx.write(to), member);
    }
    reply.flag(source == Some(true));
    Ok(())
}

fn spop(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    if args.len() > 2 {
        return Err(Error::Syntax);
    }
    let wanted = pop_count(args)?;
    let mut random = cx.shard_of(args.key(0)).random().fork();
    let mut place = cx.write(args.key(0));
    let set = view(place.get())?;
    let (len, count) = (set.len(), set.len().min(wanted.unwrap_or(1)));
    match wanted {
        Some(_) => reply.set(count),
        None if count == 0 => reply.null(),
        None => {}
    }
    if count == len {
        set.iter().for_each(|member| reply.bulk(member.text()));
    } else {
        let mut set = place.set();
        (0..count).for_each(|_| set.pop(&mut random, |member| reply.bulk(member.text())));
    }
    if count > 0 {
        place.notify_removal(EventClass::Set, "spop", count == len);
    }
    Ok(())
}

fn scard(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    reply.count(view(cx.read(args.key(0)))?.len());
    Ok(())
}

fn sismember(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    reply.flag(view(cx.read(args.key(0)))?.contains(Element::Bytes(args.at(1))));
    Ok(())
}

fn smismember(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let set = view(cx.read(args.key(0)))?;
    reply.array(args.len() - 1);
    args.skip(1).iter().for_each(|member| reply.flag(set.contains(Element::Bytes(member))));
    Ok(())
}

fn smembers(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let set = view(cx.read(args.key(0)))?;
    reply.set(set.len());
    set.iter().for_each(|member| reply.bulk(member.text()));
    Ok(())
}

fn srandmember(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let mut sampling = Sampling::parse(cx, args, None)?;
    let entry = cx.read(args.key(0));
    let set = view(entry)?;
    sampling.start(reply, entry, set.len())?;
    set.pick(sampling.picks, &mut sampling.random, |member| reply.bulk(member.text()));
    Ok(())
}

fn sscan(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (scan, entry) = Scan::open(cx, args, Type::Set)?;
    let set = entry.map_or_else(SetRef::default, SetRef::new);
    let step = |cursor, members: &mut Vec<_>| set.scan(cursor, |member| members.push(member));
    let members = scan.run(reply, |member| *member, step);
    reply.array(members.len());
    members.into_iter().for_each(|member| reply.bulk(member.text()));
    Ok(())
}
