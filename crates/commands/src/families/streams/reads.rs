//! XREAD and XREADGROUP, which may wait for entries.

use potsherd_resp::{Mark, Protocol};
use potsherd_store::{Group, Log, Stream, StreamId};

use super::ids::{IdText, parse_id};
use super::visit::Visit;
use super::{no_key_or_group, reply_entries, reply_entry, view};
use crate::OwnedArgs;
use crate::blocking::Wanted;
use crate::families::collection::unless_zero;
use crate::families::sizes::Allowance;
use crate::key_spec::stream_options;
use crate::prelude::*;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("xread", -4, xread).reads().blocks_if(has_block).with(Flags::LONG_REPLY)
        .keys(&[KeySpec::streams(1, KeyUse::READS)])
        .doc("5.0.0", "[COUNT count] [BLOCK milliseconds] (STREAMS key... after...)",
            "Gives the entries that follow an ID in each stream, or waits for some."),
    Command::new("xreadgroup", -7, xreadgroup).writes().blocks_if(has_block)
        .with(Flags::LONG_REPLY).keys(&[KeySpec::streams(4, KeyUse::READS)])
        .effect(restate::as_stated)
        .doc("5.0.0",
            "(GROUP group consumer) [COUNT count] [BLOCK milliseconds] [NOACK] \
             (STREAMS key... after...)",
            "Delivers a group's new entries to a consumer, for `>`, or else its pending ones."),
];

fn has_block(args: &Args) -> bool {
    stream_options(args).any(|(_, word)| *word == *b"BLOCK")
}

/// Redis takes this ID to mean `>`.
const NEW_ENTRIES: StreamId = StreamId::MAX;

struct Request<'a> {
    count: usize,
    /// Present if it may wait.
    deadline: Option<Option<u64>>,
    /// The group and the consumer.
    names: Option<[&'a [u8]; 2]>,
    needs_acknowledgement: bool,
    keys: Args<'a>,
    ids: Args<'a>,
}

impl<'a> Request<'a> {
    /// Each option must take as many arguments as `stream_options` passes over.
    #[inline]
    fn parse(cx: &Context, args: &Args<'a>, is_for_group: bool) -> Result<Self> {
        let (mut rest, mut count, mut deadline) = (*args, 0, None);
        let (mut names, mut needs_acknowledgement) = (None, true);
        loop {
            let word = rest.next_word().ok_or(Error::Syntax)?;
            match (&*word, rest.len()) {
                (b"STREAMS", 1..) => break,
                (b"COUNT", _) => count = rest.next_integer()?.max(0) as usize,
                (b"BLOCK", _) => deadline = Some(cx.parse_millisecond_timeout(rest.next_value()?)?),
                (b"GROUP", 2..) | (b"NOACK", _) if !is_for_group => {
                    return Err(Error::Worded(format!(
                        "The {} option is only supported by XREADGROUP. You called XREAD instead.",
                        word.escape_ascii()
                    )));
                }
                (b"GROUP", _) => names = Some([rest.next_value()?, rest.next_value()?]),
                (b"NOACK", _) => needs_acknowledgement = false,
                _ => return Err(Error::Syntax),
            }
        }
        if !rest.len().is_multiple_of(2) {
            let choices = if is_for_group { "ID or '>'" } else { "ID, '+', or '$'" };
            return Err(Error::Worded(format!(
                "Unbalanced '{}' list of streams: for each stream key an {choices} must be \
                 specified.",
                cx.command.name
            )));
        }
        let (keys, ids) = (rest.take(rest.len() / 2), rest.skip(rest.len() / 2));
        Ok(Self { count: unless_zero(count), deadline, names, needs_acknowledgement, keys, ids })
    }
}

/// The reply, which has a name and entries for each stream that had something to give.
struct Results {
    start: Mark,
    streams: usize,
    has_one_key: bool,
}

impl Results {
    #[inline]
    fn new(reply: &Reply, request: &Request) -> Self {
        Self { start: reply.mark(), streams: 0, has_one_key: request.keys.len() == 1 }
    }

    /// The entries must follow.
    #[inline]
    fn add(&mut self, reply: &mut Reply, key: Key) {
        self.streams += 1;
        match (reply.protocol(), self.has_one_key) {
            (Protocol::Resp2, true) => [1, 2].into_iter().for_each(|len| reply.array(len)),
            (Protocol::Resp2, false) => reply.array(2),
            (Protocol::Resp3, true) => reply.map(1),
            (Protocol::Resp3, false) => {}
        }
        reply.bulk(key.name);
    }

    /// Returns whether there were any.
    #[inline]
    fn finish(self, reply: &mut Reply) -> bool {
        match self.streams {
            0 => reply.null_array(),
            _ if self.has_one_key => {}
            streams => reply.keyed_since(self.start, streams),
        }
        self.streams > 0
    }
}

fn xread(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let request = Request::parse(cx, args, false)?;
    let (mut results, mut has_missed) = (Results::new(reply, &request), false);
    let allowance = Allowance::of(cx);
    for (key, id) in request.keys.keys().zip(request.ids.iter()) {
        let log = view(cx.read(key))?.map(|stream| &stream.log);
        let after = position(log, id)?;
        has_missed |= log.is_none();
        let Some(log) = log else { continue };
        let first = log.rank_after(after);
        if first < log.len() {
            allowance.check_reply(reply, results.start)?;
            results.add(reply, key);
            reply_entries(reply, log.range(first..first + request.count.min(log.len() - first)));
        }
    }
    // Redis looks each key up twice, and announces both misses.
    for key in request.keys.keys().filter(|_| has_missed) {
        if cx.peek(key).is_none() {
            cx.read(key);
        }
    }
    if !results.finish(reply)
        && let Some(deadline) = request.deadline
    {
        wait_for_entries(cx, args, &request, deadline)?;
    }
    Ok(())
}

/// The ID after which XREAD starts.
#[inline]
fn position(log: Option<&Log>, text: &[u8]) -> Result<StreamId> {
    match text {
        b"$" => Ok(log.map_or(StreamId::MIN, |log| log.last_id)),
        b"+" => Ok(log.and_then(|log| log.last()?.id.previous()).unwrap_or_default()),
        b">" => Err(Error::Plain(
            "The > ID can be specified only when calling XREADGROUP using the GROUP <group> \
             <consumer> option.",
        )),
        _ => parse_id(text),
    }
}

/// When the command runs again, `$` must still mean what it does now.
fn wait_for_entries(
    cx: &mut Context,
    args: &Args,
    request: &Request,
    deadline: Option<u64>,
) -> Result {
    let mut again: OwnedArgs = args.take(request.ids.indexes().start).iter().collect();
    let mut positions = Vec::with_capacity(request.keys.len());
    for (key, id) in request.keys.keys().zip(request.ids.iter()) {
        let after = position(view(cx.peek(key))?.map(|stream| &stream.log), id)?;
        let text = IdText::new(after);
        again.push(if id == b"$" { text.as_ref() } else { id });
        positions.push((Box::<[u8]>::from(key.name), after));
    }
    // Where a key comes twice, this leaves its earliest position first.
    positions.sort_unstable();
    let test = move |name: &[u8], held: Option<Entry>| {
        let (_, after) = positions[positions.partition_point(|(other, _)| **other < *name)];
        held.and_then(Stream::of).is_some_and(|stream| has_entries_after(&stream.log, after))
    };
    cx.wait_until(request.keys, Wanted::Passing(Box::new(test)), Some(again), deadline);
    Ok(())
}

#[inline]
fn has_entries_after(log: &Log, id: StreamId) -> bool {
    id < log.last_id && log.last().is_some_and(|entry| id < entry.id)
}

fn xreadgroup(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let request = Request::parse(cx, args, true)?;
    let names = request.names.ok_or(Error::Plain("Missing GROUP option for XREADGROUP"))?;
    let find_group = |entry: Option<Entry>, key: Key| {
        let group = view(entry)?.and_then(|stream| stream.groups.find(names[0]));
        group.ok_or_else(|| no_key_or_group(key.name, names[0], " in XREADGROUP with GROUP option"))
    };
    let mut only_group: Option<Group> = None;
    for (key, id) in request.keys.keys().zip(request.ids.iter()) {
        only_group = (request.keys.len() == 1).then_some(find_group(cx.read(key), key)?);
        group_position(id)?;
    }
    let mut results = Results::new(reply, &request);
    for (key, id) in request.keys.keys().zip(request.ids.iter()) {
        // An error would lose what has been delivered, so the other streams wait for the next call.
        if Allowance::of(cx).check_reply(reply, results.start).is_err() {
            break;
        }
        let group = only_group.map_or_else(|| find_group(cx.peek(key), key), Ok)?;
        let after = group_position(id)?;
        Visit::run(cx, (key, group), names, |visit| {
            if after != NEW_ENTRIES {
                results.add(reply, key);
                deliver_again(visit, after, request.count, reply);
            } else if has_entries_after(visit.log, visit.group.last_id) {
                results.add(reply, key);
                deliver(visit, &request, reply);
            }
        });
    }
    if !results.finish(reply)
        && let Some(deadline) = request.deadline
    {
        // The loss of the stream or the group ends the wait too, with an error.
        let name = Box::<[u8]>::from(names[0]);
        let test = move |_: &[u8], held: Option<Entry>| {
            let found = held.and_then(Stream::of).and_then(|it| Some((it, it.groups.find(&name)?)));
            found.is_none_or(|(stream, group)| has_entries_after(&stream.log, group.last_id))
        };
        cx.wait_until(request.keys, Wanted::Passing(Box::new(test)), None, deadline);
    }
    Ok(())
}

#[inline]
fn group_position(text: &[u8]) -> Result<StreamId> {
    match text {
        b">" => Ok(NEW_ENTRIES),
        [sign @ (b'$' | b'+')] => Err(Error::Worded(format!(
            "The {0} ID is meaningless in the context of XREADGROUP: you want to read the history \
             of this consumer by specifying a proper ID, or use the > ID to get new messages. The \
             {0} ID would just return an empty result set.",
            char::from(*sign)
        ))),
        _ => parse_id(text),
    }
}

#[inline]
fn deliver(visit: &mut Visit, request: &Request, reply: &mut Reply) {
    let (log, first) = (visit.log, visit.log.rank_after(visit.group.last_id));
    let entries = log.range(first..first + request.count.min(log.len() - first));
    reply.array(entries.len());
    for entry in entries {
        reply_entry(reply, entry);
        log.advance(&mut visit.group, entry.id);
        if request.needs_acknowledgement {
            visit.take(entry.id, visit.now, 1);
            visit.consumer.active = Some(visit.now);
        }
    }
}

fn deliver_again(visit: &mut Visit, after: StreamId, count: usize, reply: &mut Reply) {
    let ids = after.next().unwrap_or(after)..=StreamId::MAX;
    let pending = Vec::from_iter(visit.groups.pending_for(&visit.consumer, ids).take(count));
    reply.array(pending.len());
    for pending in pending {
        if let Some(entry) = visit.log.find(pending.id) {
            reply_entry(reply, entry);
            visit.take(pending.id, visit.now, pending.deliveries.saturating_add(1));
        } else {
            reply.array(2);
            reply.bulk(IdText::new(pending.id));
            reply.null_array();
        }
    }
}
