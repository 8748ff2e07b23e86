//! Handing pending entries to another consumer.

use potsherd_resp::parse_integer;
use potsherd_store::{Pending, StreamEntry, StreamId};

use super::ids::{IdText, parse_id, parse_start};
use super::visit::Visit;
use super::{group_in, reply_entry, since};
use crate::families::rows::{DELETES, UPDATES, VARIES};
use crate::families::sizes::Allowance;
use crate::prelude::*;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("xclaim", -6, xclaim).writes().fast().with(Flags::LONG_REPLY).keys(UPDATES)
        .tips(VARIES).effect(restate::as_stated)
        .doc("5.0.0",
            "key group consumer min-idle-time entry... [IDLE milliseconds] \
             [TIME unix-time-milliseconds] [RETRYCOUNT count] [FORCE] [JUSTID] [LASTID last]",
            "Gives these pending entries to a consumer, if they have been idle for long enough."),
    Command::new("xautoclaim", -6, xautoclaim).writes().fast().with(Flags::LONG_REPLY)
        .keys(DELETES).tips(VARIES).effect(restate::as_stated)
        .doc("6.2.0", "key group consumer min-idle-time oldest [COUNT count] [JUSTID]",
            "Does XCLAIM on the idle entries from an ID on, and says where to go on from."),
];

/// XAUTOCLAIM looks at no more than this many entries for each that it may claim.
const ATTEMPTS: usize = 10;
const MAX_COUNT: i64 = i64::MAX / 16;

struct Terms {
    min_idle: i64,
    /// What a claimed entry's time and count of deliveries become.
    time: u64,
    deliveries: Option<u64>,
    is_forced: bool,
    wants_only_ids: bool,
    last_id: StreamId,
}

impl Terms {
    fn new(cx: &Context, args: &Args) -> Result<Self> {
        let min_idle = parse_integer(args.at(3)).ok_or_else(|| invalid(cx, "min-idle-time"))?;
        let (deliveries, is_forced, wants_only_ids, last_id) = Default::default();
        Ok(Self { min_idle, time: cx.now, deliveries, is_forced, wants_only_ids, last_id })
    }

    fn read_options(&mut self, cx: &Context, mut options: Args) -> Result {
        let now = cx.now as i64;
        while let Some(name) = options.get(0) {
            let (word, value) = (options.word(0), options.get(1));
            let number = || {
                let number = value.and_then(parse_integer);
                number.ok_or_else(|| invalid(cx, &format!("{} option", word.escape_ascii())))
            };
            let past = |time: i64| if (0..now).contains(&time) { time as u64 } else { cx.now };
            let mut len = 2;
            match (&*word, value) {
                (b"FORCE", _) => (self.is_forced, len) = (true, 1),
                (b"JUSTID", _) => (self.wants_only_ids, len) = (true, 1),
                (b"IDLE", Some(_)) => self.time = past(now.saturating_sub(number()?)),
                (b"TIME", Some(_)) => self.time = past(number()?),
                (b"RETRYCOUNT", Some(_)) => self.deliveries = number()?.try_into().ok(),
                (b"LASTID", Some(id)) => self.last_id = parse_id(id)?,
                _ => {
                    let name = String::from_utf8_lossy(name);
                    return Err(Error::Worded(format!("Unrecognized XCLAIM option '{name}'")));
                }
            }
            options = options.skip(len);
        }
        Ok(())
    }

    fn is_idle(&self, pending: &Pending, now: u64) -> bool {
        since(pending.time, now) >= self.min_idle
    }

    fn claim(&self, visit: &mut Visit, id: StreamId, deliveries: u64) {
        let counted = deliveries.saturating_add((!self.wants_only_ids).into());
        visit.take(id, self.time, self.deliveries.unwrap_or(counted));
        visit.consumer.active = Some(visit.now);
    }

    fn reply(&self, reply: &mut Reply, claimed: Vec<StreamEntry>) {
        reply.array(claimed.len());
        for entry in claimed {
            match self.wants_only_ids {
                true => reply.bulk(IdText::new(entry.id)),
                false => reply_entry(reply, entry),
            }
        }
    }
}

#[cold]
fn invalid(cx: &Context, what: &str) -> Error {
    Error::Worded(format!("Invalid {what} argument for {}", cx.command.name.to_uppercase()))
}

fn xclaim(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (_, group) = group_in(cx.read(args.key(0)), args)?;
    let mut terms = Terms::new(cx, args)?;
    let ids = Vec::from_iter(args.skip(4).iter().map_while(|text| parse_id(text).ok()));
    terms.read_options(cx, args.skip(4 + ids.len()))?;
    if !terms.wants_only_ids && ids.len() > 1 {
        let (stream, _) = group_in(cx.peek(args.key(0)), args)?;
        let fields =
            ids[1..].iter().filter_map(|id| stream.log.find(*id)).flat_map(StreamEntry::fields);
        Allowance::of(cx)
            .check_ahead(fields.map(|(name, value)| name.text().len() + value.text().len()))?;
    }
    Visit::run(cx, (args.key(0), group), [args.at(1), args.at(2)], |visit| {
        visit.group.last_id = visit.group.last_id.max(terms.last_id);
        let mut claimed = Vec::new();
        for id in ids {
            let Some(entry) = visit.log.find(id) else {
                visit.forget(id);
                continue;
            };
            match visit.groups.find_pending(&visit.group, id) {
                Some(it) if terms.is_idle(&it, visit.now) => terms.claim(visit, id, it.deliveries),
                None if terms.is_forced => terms.claim(visit, id, 1),
                _ => continue,
            }
            claimed.push(entry);
        }
        terms.reply(reply, claimed);
    });
    Ok(())
}

fn xautoclaim(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let found = group_in(cx.read(args.key(0)), args).map(|(_, group)| group);
    let (mut terms, start) = (Terms::new(cx, args)?, parse_start(args.at(4))?);
    let (mut options, mut count) = (args.skip(5), 100);
    while let Some(word) = options.next_word() {
        match &*word {
            b"COUNT" => match parse_integer(options.next_value()?) {
                Some(given @ 1..=MAX_COUNT) => count = given as usize,
                _ => return Err(Error::Plain("COUNT must be > 0")),
            },
            b"JUSTID" => terms.wants_only_ids = true,
            _ => return Err(Error::Syntax),
        }
    }
    Visit::run(cx, (args.key(0), found?), [args.at(1), args.at(2)], |visit| {
        let (mut claimed, mut counts, mut deleted) = (Vec::new(), Vec::new(), Vec::new());
        let mut candidates = visit.groups.pending(&visit.group, start..=StreamId::MAX);
        for pending in candidates.by_ref().take(count * ATTEMPTS) {
            match visit.log.find(pending.id) {
                None => deleted.push(pending.id),
                Some(entry) if terms.is_idle(&pending, visit.now) => {
                    claimed.push(entry);
                    counts.push(pending.deliveries);
                }
                Some(_) => {}
            }
            if claimed.len() + deleted.len() == count {
                break;
            }
        }
        let next = { candidates }.next().map_or(StreamId::MIN, |pending| pending.id);
        deleted.iter().for_each(|id| visit.forget(*id));
        claimed.iter().zip(counts).for_each(|(entry, count)| terms.claim(visit, entry.id, count));
        reply.array(3);
        reply.bulk(IdText::new(next));
        terms.reply(reply, claimed);
        reply.array(deleted.len());
        deleted.into_iter().for_each(|id| reply.bulk(IdText::new(id)));
    });
    Ok(())
}
