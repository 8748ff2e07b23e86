//! Adding, removing and listing entries.

use core::fmt::NumBuffer;

use potsherd_store::End::{self, Back, Front};
use potsherd_store::{Element, NodeLimits, StreamId, Type};

use super::ids::{IdText, NewId, parse_id, parse_ids, parse_interval};
use super::trimming::Trimming;
use super::{reply_entries, view};
use crate::families::collection::place_of;
use crate::families::rows::{DELETES, INSPECTS, READS, UPDATES, VARIES};
use crate::prelude::*;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("xadd", -5, xadd).stores().fast().with(Flags::FEEDS).keys(UPDATES).tips(VARIES)
        .effect(restate::as_stated)
        .doc("5.0.0",
            "key [NOMKSTREAM] [(MAXLEN | MINID) [operator] threshold [LIMIT count]] entry \
             (field value)...",
            "Adds an entry to a stream, with the given ID or, for `*`, the next by the clock."),
    Command::new("xtrim", -4, xtrim).writes().keys(DELETES).tips(VARIES).effect(restate::as_stated)
        .doc("5.0.0", "key (MAXLEN | MINID) [operator] threshold [LIMIT count]",
            "Removes a stream's oldest entries: exactly, or in whole nodes with `~`."),
    Command::new("xdel", -3, xdel).writes().fast().keys(DELETES)
        .doc("5.0.0", "key entry...", "Removes entries by their IDs."),
    Command::new("xsetid", -3, xsetid).stores().fast().keys(UPDATES)
        .doc("5.0.0", "key last [ENTRIESADDED count] [MAXDELETEDID deleted]",
            "Sets the last ID that a stream has used, and its counters."),
    Command::new("xlen", 2, xlen).reads().fast().keys(INSPECTS)
        .doc("5.0.0", "key", "Counts a stream's entries."),
    Command::new("xrange", -4, |cx, args, reply| range(cx, args, reply, Front))
        .reads().with(Flags::LONG_REPLY).keys(READS)
        .doc("5.0.0", "key oldest newest [COUNT count]", "Lists the entries between two IDs."),
    Command::new("xrevrange", -4, |cx, args, reply| range(cx, args, reply, Back))
        .reads().with(Flags::LONG_REPLY).keys(READS)
        .doc("5.0.0", "key newest oldest [COUNT count]", "Does XRANGE from the newest entry back."),
];

struct Addition<'a> {
    id: NewId,
    creates: bool,
    trimming: Trimming,
    fields: Args<'a>,
}

impl<'a> Addition<'a> {
    #[inline(always)]
    fn parse(cx: &Context, args: &Args<'a>) -> Result<Self> {
        let (mut rest, mut creates, mut trimming) = (args.skip(1), true, Trimming::default());
        while let Some([b'A'..=b'Z' | b'a'..=b'z', ..]) = rest.get(0) {
            if *rest.word(0) == *b"NOMKSTREAM" {
                (creates, rest) = (false, rest.skip(1));
            } else if !trimming.take_option(&mut rest)? {
                break;
            }
        }
        let (id, fields) = (rest.get(0).map(NewId::parse).transpose()?, rest.skip(1));
        trimming.finish(cx, false)?;
        match id.filter(|_| !fields.is_empty() && fields.len().is_multiple_of(2)) {
            None => Err(cx.wrong_arity()),
            Some(NewId::Exactly(StreamId::MIN)) => {
                Err(Error::Plain("The ID specified in XADD must be greater than 0-0"))
            }
            Some(_) if fields.iter().map(<[u8]>::len).sum::<usize>() > NodeLimits::MAX_BYTES => {
                Err(Error::Plain("Elements are too large to be stored"))
            }
            Some(id) => Ok(Self { id, creates, trimming, fields }),
        }
    }
}

fn xadd(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let Addition { id, creates, trimming, fields } = Addition::parse(cx, args)?;
    let (settings, now) = (cx.settings, cx.now);
    let limits =
        NodeLimits::new(settings.stream_node_max_entries, settings.stream_node_max_bytes as usize);
    let mut place = cx.write(args.key(0));
    let last = match view(place.get())? {
        Some(stream) => stream.log.last_id,
        None if creates => StreamId::MIN,
        None => {
            reply.null();
            return Ok(());
        }
    };
    let id = id.after(last, now)?;
    let (trimmed, len) = place.edit_stream(|mut stream| {
        stream.log.push(id, fields.iter().map(Element::Bytes), limits);
        let excess = trimming.excess(stream.log);
        stream.trim(excess);
        (excess, stream.log.len())
    });
    place.notify(EventClass::Stream, "xadd");
    if trimmed > 0 {
        place.notify(EventClass::Stream, "xtrim");
    }
    let id = IdText::new(id);
    reply.bulk(&id);
    cx.state_effects(|effects| {
        let (key, id, mut digits) = (args.at(0), id.as_ref(), NumBuffer::new());
        let head: &[&[u8]] = match trimmed {
            0 => &[b"XADD", key, id],
            _ => &[b"XADD", key, b"MAXLEN", len.format_into(&mut digits).as_bytes(), id],
        };
        effects.add_with(head, fields.iter());
    });
    Ok(())
}

fn xtrim(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (mut options, mut trimming) = (args.skip(1), Trimming::default());
    while trimming.take_option(&mut options)? {}
    if !options.is_empty() {
        return Err(Error::Syntax);
    }
    trimming.finish(cx, true)?;
    let mut place = cx.write(args.key(0));
    let measure = |log| (trimming.excess(log), potsherd_store::Log::len(log));
    let (excess, len) = view(place.get())?.map_or((0, 0), |stream| measure(&stream.log));
    if excess > 0 {
        place.edit_stream(|mut stream| stream.trim(excess));
        place.notify(EventClass::Stream, "xtrim");
        cx.state_effects(|effects| {
            effects.add(&[b"XTRIM", args.at(0), b"MAXLEN", (len - excess).to_string().as_bytes()]);
        });
    }
    reply.count(excess);
    Ok(())
}

fn xdel(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (mut place, mut deleted) = (place_of(cx, args.key(0), Type::Stream)?, 0);
    if place.exists() {
        let ids = parse_ids(args.skip(1))?;
        deleted = place.edit_stream(|stream| ids.filter(|id| stream.log.delete(*id)).count());
    }
    if deleted > 0 {
        place.notify(EventClass::Stream, "xdel");
    }
    reply.count(deleted);
    Ok(())
}

fn xsetid(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let too_small =
        |than| Err(Error::Worded(format!("The ID specified in XSETID is smaller {than}")));
    let (id, mut options) = (parse_id(args.at(1))?, args.skip(2));
    let (mut added, mut max_deleted) = (None, StreamId::MIN);
    while let Some(word) = options.next_word() {
        match &*word {
            b"ENTRIESADDED" => {
                let count = u64::try_from(options.next_integer()?);
                added = Some(count.or(Err(Error::Plain("entries_added must be positive")))?);
            }
            b"MAXDELETEDID" => max_deleted = parse_id(options.next_value()?)?,
            _ => return Err(Error::Syntax),
        }
        if id < max_deleted {
            return too_small("than the provided max_deleted_entry_id");
        }
    }
    let mut place = cx.write(args.key(0));
    let log = &view(place.get())?.ok_or(Error::NoSuchKey)?.log;
    if id < log.max_deleted {
        return too_small("than current max_deleted_entry_id");
    }
    if log.rank_after(id) < log.len() {
        return too_small("than the target stream top item");
    }
    if added.is_some_and(|added| added < log.len() as u64) {
        return Err(Error::Plain(
            "The entries_added specified in XSETID is smaller than the target stream length",
        ));
    }
    place.edit_stream(|stream| {
        (stream.log.last_id, stream.log.added) = (id, added.unwrap_or(stream.log.added));
        if max_deleted != StreamId::MIN {
            stream.log.max_deleted = max_deleted;
        }
    });
    place.notify_quietly(EventClass::Stream, Some("xsetid"));
    reply.ok();
    Ok(())
}

fn xlen(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    reply.count(view(cx.read(args.key(0)))?.map_or(0, |stream| stream.log.len()));
    Ok(())
}

#[inline(always)]
fn range(cx: &mut Context, args: &Args, reply: &mut Reply, from: End) -> Result {
    let (start, end) = if from == Front { (1, 2) } else { (2, 1) };
    let ids = parse_interval(args.at(start), args.at(end))?;
    let (mut options, mut count) = (args.skip(3), usize::MAX);
    while let Some(word) = options.next_word() {
        match &*word {
            b"COUNT" => count = options.next_integer()?.max(0) as usize,
            _ => return Err(Error::Syntax),
        }
    }
    match view(cx.read(args.key(0)))?.map(|stream| &stream.log) {
        None => reply.array(0),
        Some(_) if count == 0 => reply.null_array(),
        Some(log) => {
            let first = log.rank(*ids.start());
            let taken = from.ranks(count, log.rank_after(*ids.end()).saturating_sub(first));
            let entries = log.range(first + taken.start..first + taken.end);
            match from {
                Front => reply_entries(reply, entries),
                Back => reply_entries(reply, entries.rev()),
            }
        }
    }
    Ok(())
}
