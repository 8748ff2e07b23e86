//! Acknowledging and listing the entries that have been delivered.

use core::fmt::NumBuffer;

use potsherd_store::{Group, Groups, Pending};

use super::ids::{ALL, IdText, parse_ids, parse_interval};
use super::{group_in, since, view};
use crate::families::rows::{READS, UPDATES, VARIES};
use crate::families::sizes::Allowance;
use crate::prelude::*;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("xack", -4, xack).writes().fast().keys(UPDATES)
        .doc("5.0.0", "key group entry...", "Marks a group's pending entries as done."),
    Command::new("xpending", -3, xpending).reads().with(Flags::LONG_REPLY).keys(READS).tips(VARIES)
        .doc("5.0.0", "key group [[IDLE milliseconds] oldest newest count [consumer]]",
            "Sums up a group's pending entries, or lists some."),
];

fn xack(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (mut place, mut done) = (cx.write(args.key(0)).counted(), 0);
    if let Some(group) = view(place.get())?.and_then(|stream| stream.groups.find(args.at(1))) {
        let ids = parse_ids(args.skip(2))?;
        done = place.edit_stream(|it| ids.filter(|id| it.groups.acknowledge(&group, *id)).count());
    }
    if done > 0 {
        place.notify_quietly(EventClass::Stream, None);
    }
    reply.count(done);
    Ok(())
}

fn xpending(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (mut rest, mut min_idle, now) = (args.skip(2), 0, cx.now);
    if rest.is_empty() {
        let (stream, group) = group_in(cx.read(args.key(0)), args)?;
        summarize(&stream.groups, &group, reply);
        return Ok(());
    }
    if (3..=6).contains(&rest.len()) && *rest.word(0) == *b"IDLE" {
        (min_idle, rest) = (rest.integer(1)?, rest.skip(2));
    }
    if rest.len() < 3 || args.len() > 8 {
        return Err(Error::Syntax);
    }
    let count = rest.integer(2)?.max(0) as usize;
    let ids = parse_interval(rest.at(0), rest.at(1))?;
    let (allowance, start) = (Allowance::of(cx), reply.mark());
    let (stream, group) = group_in(cx.read(args.key(0)), args)?;
    let (groups, is_idle) = (&stream.groups, |it: &Pending| since(it.time, now) >= min_idle);
    let listed = match rest.get(3).map(|name| groups.consumer(&group, name)) {
        None => Vec::from_iter(groups.pending(&group, ids).filter(is_idle).take(count)),
        Some(None) => Vec::new(),
        Some(Some(it)) => Vec::from_iter(groups.pending_for(&it, ids).filter(is_idle).take(count)),
    };
    reply.array(listed.len());
    for pending in listed {
        allowance.check_reply(reply, start)?;
        reply.array(4);
        reply.bulk(IdText::new(pending.id));
        reply.bulk(groups.name_of_owner(&group, &pending));
        reply.integer(since(pending.time, now));
        reply.integer(pending.deliveries as i64);
    }
    Ok(())
}

fn summarize(groups: &Groups, group: &Group, reply: &mut Reply) {
    let mut pending = groups.pending(group, ALL);
    reply.array(4);
    reply.count(pending.len());
    let first = pending.next();
    for end in [first, pending.next_back().or(first)] {
        reply.bulk_or_null(end.map(|end| IdText::new(end.id)));
    }
    if first.is_none() {
        return reply.null_array();
    }
    let counts =
        groups.consumers(group).map(|(name, it)| (name, groups.pending_for(&it, ALL).len()));
    let counts = Vec::from_iter(counts.filter(|(_, count)| *count > 0));
    reply.array(counts.len());
    for (name, count) in counts {
        reply.array(2);
        reply.bulk(name);
        reply.bulk(count.format_into(&mut NumBuffer::new()));
    }
}
