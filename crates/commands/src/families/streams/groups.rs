//! XGROUP.

use potsherd_store::{Stream, StreamId};

use super::ids::{parse_id, parse_position};
use super::{group_of, view};
use crate::families::server::help;
use crate::prelude::*;

const INSERTS: &[KeySpec] = &[KeySpec::at(2, KeyUse::INSERTS)];
const DELETES: &[KeySpec] = &[KeySpec::at(2, KeyUse::DELETES)];

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::parent("xgroup").doc("5.0.0", "", "Manages a stream's consumer groups."),
    Command::new("xgroup|create", -5, create).stores().keys(INSERTS)
        .doc("5.0.0", "key group after [MKSTREAM] [ENTRIESREAD count]",
            "Adds a group that will read what follows an ID, or with `$` what is added later."),
    Command::new("xgroup|setid", -5, setid).writes()
        .keys(&[KeySpec::at(2, KeyUse::UPDATES)])
        .doc("5.0.0", "key group after [ENTRIESREAD count]", "Moves a group to another ID."),
    Command::new("xgroup|destroy", 4, destroy).writes().keys(DELETES)
        .doc("5.0.0", "key group", "Removes a group, with its consumers and pending entries."),
    Command::new("xgroup|createconsumer", 5, createconsumer).stores().keys(INSERTS)
        .doc("6.2.0", "key group consumer", "Adds a consumer to a group."),
    Command::new("xgroup|delconsumer", 5, delconsumer).writes().keys(DELETES)
        .doc("5.0.0", "key group consumer",
            "Removes a consumer, and counts the pending entries that go with it."),
    help("xgroup|help"),
];

#[derive(Default)]
struct Options {
    makes_stream: bool,
    entries_read: Option<u64>,
}

impl Options {
    fn parse(cx: &Context, args: &Args, may_make_stream: bool) -> Result<Self> {
        let (mut rest, mut options) = (args.skip(3), Self::default());
        while let Some(word) = rest.next_word() {
            match &*word {
                b"MKSTREAM" if may_make_stream => options.makes_stream = true,
                b"ENTRIESREAD" if !rest.is_empty() => match rest.next_integer()? {
                    ..-1 => {
                        return Err(Error::Plain("value for ENTRIESREAD must be positive or -1"));
                    }
                    count => options.entries_read = count.try_into().ok(),
                },
                _ => return Err(cx.wrong_subcommand(args)),
            }
        }
        Ok(options)
    }
}

fn existing(entry: Option<Entry<'_>>) -> Result<&Stream> {
    view(entry)?.ok_or(Error::Plain(
        "The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to \
         use the MKSTREAM option to create an empty stream automatically.",
    ))
}

fn create(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let Options { makes_stream, entries_read } = Options::parse(cx, args, true)?;
    let arity = cx.allow_at_most(6, args);
    let mut place = cx.write(args.key(0));
    let is_new = makes_stream && !place.exists();
    let last_id = if is_new { StreamId::MIN } else { existing(place.get())?.log.last_id };
    arity?;
    let id = if args.at(2) == b"$" { last_id } else { parse_id(args.at(2))? };
    if !place.edit_stream(|stream| {
        stream.groups.create(args.at(1), id, entries_read.map(|read| read.min(stream.log.added)))
    }) {
        return Err(Error::Coded("BUSYGROUP Consumer Group name already exists"));
    }
    match is_new {
        true => place.notify(EventClass::Stream, "xgroup-create"),
        false => place.notify_quietly(EventClass::Stream, Some("xgroup-create")),
    }
    reply.ok();
    Ok(())
}

fn setid(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let Options { entries_read, .. } = Options::parse(cx, args, false)?;
    let arity = cx.allow_at_most(5, args);
    let mut place = cx.write(args.key(0));
    let stream = existing(place.get())?;
    let mut group = group_of(stream, args)?;
    arity?;
    group.last_id =
        if args.at(2) == b"$" { stream.log.last_id } else { parse_position(args.at(2))? };
    group.entries_read = entries_read.map(|read| read.min(stream.log.added));
    place.edit_stream(|stream| stream.groups.save(&group));
    place.notify_quietly(EventClass::Stream, Some("xgroup-setid"));
    reply.ok();
    Ok(())
}

fn destroy(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let mut place = cx.write(args.key(0));
    let group = existing(place.get())?.groups.find(args.at(1));
    if let Some(group) = group {
        place.edit_stream(|mut stream| stream.destroy_group(&group));
        place.notify_quietly(EventClass::Stream, Some("xgroup-destroy"));
        place.signal();
    }
    reply.flag(group.is_some());
    Ok(())
}

fn createconsumer(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let now = cx.now;
    let mut place = cx.write(args.key(0));
    let group = group_of(existing(place.get())?, args)?;
    let (_, is_new) = place.edit_stream(|stream| stream.groups.enrol(&group, args.at(2), now));
    if is_new {
        place.notify_quietly(EventClass::Stream, Some("xgroup-createconsumer"));
    }
    reply.flag(is_new);
    Ok(())
}

fn delconsumer(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (mut place, mut pending) = (cx.write(args.key(0)), 0);
    let stream = existing(place.get())?;
    if let Some(consumer) = stream.groups.consumer(&group_of(stream, args)?, args.at(2)) {
        pending = place.edit_stream(|stream| stream.groups.remove_consumer(&consumer));
        place.notify_quietly(EventClass::Stream, Some("xgroup-delconsumer"));
    }
    reply.count(pending);
    Ok(())
}
