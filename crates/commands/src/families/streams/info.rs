//! XINFO.

use potsherd_store::{Group, Groups, Log, Pending, Stream, StreamId};

use super::ids::{ALL, IdText};
use super::{group_of, reply_entries, reply_entry, since, view};
use crate::families::collection::unless_zero;
use crate::families::rows::VARIES;
use crate::families::server::help;
use crate::families::sizes::Allowance;
use crate::prelude::*;

const fn row(name: &'static str, arity: i32, handler: crate::command::Handler) -> Command {
    const KEY: &[KeySpec] = &[KeySpec::at(2, KeyUse::READS)];
    Command::new(name, arity, handler).reads().with(Flags::LONG_REPLY).keys(KEY)
}

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::parent("xinfo").doc("5.0.0", "", "Describes a stream and those who read it."),
    row("xinfo|stream", -3, stream)
        .doc("5.0.0", "key [FULL [COUNT count]]",
            "Gives a stream's counters; in full, with its entries, groups and consumers."),
    row("xinfo|groups", 3, groups)
        .doc("5.0.0", "key", "Lists a stream's groups, and how far each has read."),
    row("xinfo|consumers", 4, consumers).tips(VARIES)
        .doc("5.0.0", "key group", "Lists a group's consumers."),
    help("xinfo|help"),
];

/// How many entries of each kind FULL lists, unless it is told.
const DEFAULT_COUNT: usize = 10;

/// Writes a field's name. Its value must follow.
fn named<'r, 'o>(reply: &'r mut Reply<'o>, name: &str) -> &'r mut Reply<'o> {
    reply.bulk(name);
    reply
}

fn id_field(reply: &mut Reply, name: &str, id: StreamId) {
    named(reply, name).bulk(IdText::new(id));
}

fn existing<'a>(cx: &'a mut Context, args: &Args) -> Result<&'a Stream> {
    view(cx.read(args.key(0)))?.ok_or(Error::NoSuchKey)
}

fn stream(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let is = |index, word: &[u8]| *args.word(index) == *word;
    let full_count = match args.len() {
        1 => Ok(None),
        2 if is(1, b"FULL") => Ok(Some(DEFAULT_COUNT)),
        4 if is(1, b"FULL") && is(2, b"COUNT") => {
            args.integer(3).map(|count| Some(count.try_into().map_or(DEFAULT_COUNT, unless_zero)))
        }
        _ => Err(cx.wrong_subcommand(args)),
    };
    let allowance = Allowance::of(cx);
    let (Stream { log, groups }, full_count) = (existing(cx, args)?, full_count?);
    reply.map(if full_count.is_some() { 9 } else { 10 });
    named(reply, "length").count(log.len());
    named(reply, "radix-tree-keys").count(log.node_count());
    named(reply, "radix-tree-nodes").count(log.node_count() + 1);
    id_field(reply, "last-generated-id", log.last_id);
    id_field(reply, "max-deleted-entry-id", log.max_deleted);
    named(reply, "entries-added").integer(log.added as i64);
    id_field(reply, "recorded-first-entry-id", log.first_id());
    if let Some(count) = full_count {
        reply_entries(named(reply, "entries"), log.range(0..count.min(log.len())));
        named(reply, "groups").array(groups.len());
        let start = reply.mark();
        let check = |reply: &Reply| allowance.check_reply(reply, start);
        return groups
            .iter()
            .try_for_each(|it| describe_in_full(reply, log, groups, it, count, check));
    }
    named(reply, "groups").count(groups.len());
    for (name, entry) in [("first-entry", log.get(0)), ("last-entry", log.last())] {
        match entry {
            Some(entry) => reply_entry(named(reply, name), entry),
            None => named(reply, name).null(),
        }
    }
    Ok(())
}

fn describe_in_full(
    reply: &mut Reply,
    log: &Log,
    groups: &Groups,
    (name, group): (&[u8], Group),
    count: usize,
    check: impl Fn(&Reply) -> Result,
) -> Result {
    reply.map(7);
    named(reply, "name").bulk(name);
    describe_progress(reply, log, &group);
    let owner = |pending: &Pending| Some(groups.name_of_owner(&group, pending));
    list_pending(reply, groups.pending(&group, ALL), count, owner, &check)?;
    named(reply, "consumers").array(groups.consumers(&group).len());
    for (name, consumer) in groups.consumers(&group) {
        reply.map(5);
        named(reply, "name").bulk(name);
        named(reply, "seen-time").integer(consumer.seen as i64);
        named(reply, "active-time").integer(consumer.active.map_or(-1, |time| time as i64));
        list_pending(reply, groups.pending_for(&consumer, ALL), count, |_| None, &check)?;
    }
    Ok(())
}

/// Three fields.
fn describe_progress(reply: &mut Reply, log: &Log, group: &Group) {
    id_field(reply, "last-delivered-id", group.last_id);
    let read = group.entries_read.map(|read| read as i64);
    for (name, number) in [("entries-read", read), ("lag", log.lag_of(group))] {
        match number {
            Some(number) => named(reply, name).integer(number),
            None => named(reply, name).null(),
        }
    }
}

/// Two fields. An owner's name is repeated for each entry, so the size needs a `check`.
fn list_pending<'a>(
    reply: &mut Reply,
    entries: impl ExactSizeIterator<Item = Pending>,
    count: usize,
    owner: impl Fn(&Pending) -> Option<&'a [u8]>,
    check: impl Fn(&Reply) -> Result,
) -> Result {
    named(reply, "pel-count").count(entries.len());
    named(reply, "pending").array(entries.len().min(count));
    for pending in entries.take(count) {
        check(reply)?;
        let owner = owner(&pending);
        reply.array(3 + usize::from(owner.is_some()));
        reply.bulk(IdText::new(pending.id));
        owner.inspect(|name| reply.bulk(name));
        reply.integer(pending.time as i64);
        reply.integer(pending.deliveries as i64);
    }
    Ok(())
}

fn groups(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let Stream { log, groups } = existing(cx, args)?;
    reply.array(groups.len());
    for (name, group) in groups.iter() {
        reply.map(6);
        named(reply, "name").bulk(name);
        named(reply, "consumers").count(groups.consumers(&group).len());
        named(reply, "pending").count(groups.pending(&group, ALL).len());
        describe_progress(reply, log, &group);
    }
    Ok(())
}

fn consumers(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let now = cx.now;
    let stream = existing(cx, args)?;
    let group = group_of(stream, args)?;
    let consumers = stream.groups.consumers(&group);
    reply.array(consumers.len());
    for (name, consumer) in consumers {
        reply.map(4);
        named(reply, "name").bulk(name);
        named(reply, "pending").count(stream.groups.pending_for(&consumer, ALL).len());
        named(reply, "idle").integer(since(consumer.seen, now));
        named(reply, "inactive").integer(consumer.active.map_or(-1, |time| since(time, now)));
    }
    Ok(())
}
