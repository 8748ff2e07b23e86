//! Changing strings in place, which keeps their deadlines.

use core::fmt::NumBuffer;

use potsherd_settings::Settings;

use super::{bytes_or_empty, string};
use crate::args::integer;
use crate::families::rows::{INSERTS, READS_AND_UPDATES, UPDATES};
use crate::families::sizes::check_room;
use crate::long_double::LongDouble;
use crate::prelude::*;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("append", 3, append).stores().fast().keys(INSERTS)
        .doc("2.0.0", "key value", "Adds bytes to the end of a string."),
    Command::new("setrange", 4, setrange).stores().grows_to(|args| Some(args.size(1)))
        .keys(UPDATES)
        .doc("2.2.0", "key offset value", "Overwrites part of a string, padding it with zeros."),
    Command::new("incr", 2, |cx, args, reply| add(cx, args, reply, 1))
        .stores().fast().keys(READS_AND_UPDATES)
        .doc("1.0.0", "key", "Adds one to an integer."),
    Command::new("decr", 2, |cx, args, reply| add(cx, args, reply, -1))
        .stores().fast().keys(READS_AND_UPDATES)
        .doc("1.0.0", "key", "Takes one from an integer."),
    Command::new("incrby", 3, |cx, args, reply| add(cx, args, reply, args.integer(1)?))
        .stores().fast().keys(READS_AND_UPDATES)
        .doc("1.0.0", "key increment", "Adds to an integer."),
    Command::new("decrby", 3, decrby).stores().fast().keys(READS_AND_UPDATES)
        .doc("1.0.0", "key decrement", "Takes from an integer."),
    Command::new("incrbyfloat", 3, incrbyfloat).stores().fast().keys(READS_AND_UPDATES)
        .effect(restate::string)
        .doc("2.6.0", "key amount", "Adds to a decimal number."),
];

fn check_length(len: usize, settings: &Settings) -> Result {
    if len as u64 > settings.proto_max_bulk_len {
        return Err(Error::StringTooLong);
    }
    check_room(len, settings)
}

fn append(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (suffix, settings) = (args.at(1), cx.settings);
    let mut place = cx.write(args.key(0));
    let len = bytes_or_empty(place.get())?.len();
    check_length(len + suffix.len(), settings)?;
    let kind = if place.exists() { Kind::EditedString } else { Kind::String };
    place.splice(kind, len..len, suffix.len(), |gap| gap.copy_from_slice(suffix));
    place.notify(EventClass::String, "append");
    reply.count(len + suffix.len());
    Ok(())
}

fn setrange(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let offset = usize::try_from(args.integer(1)?);
    let offset = offset.map_err(|_| Error::Plain("offset is out of range"))?;
    let (patch, settings) = (args.at(2), cx.settings);
    let mut place = cx.write(args.key(0));
    let mut len = bytes_or_empty(place.get())?.len();
    if !patch.is_empty() {
        let (start, end) = (offset.min(len), offset + patch.len());
        check_length(end, settings)?;
        place.splice(Kind::EditedString, start..end.min(len), end - start, |gap| {
            let (padding, rest) = gap.split_at_mut(offset - start);
            padding.fill(0);
            rest.copy_from_slice(patch);
        });
        place.notify(EventClass::String, "setrange");
        len = len.max(end);
    }
    reply.count(len);
    Ok(())
}

fn add(cx: &mut Context, args: &Args, reply: &mut Reply, amount: i64) -> Result {
    let mut place = cx.write(args.key(0));
    let current = string(place.get())?.map_or(Ok(0), |entry| integer(entry.bytes()))?;
    let Some(sum) = current.checked_add(amount) else { return Err(Error::Overflow) };
    place.put(Kind::String, sum.format_into(&mut NumBuffer::new()).as_bytes(), place.deadline());
    place.notify(EventClass::String, "incrby");
    reply.integer(sum);
    Ok(())
}

fn decrby(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let amount = args.integer(1)?.checked_neg().ok_or(Error::Plain("decrement would overflow"))?;
    add(cx, args, reply, amount)
}

fn incrbyfloat(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let parse = |text| LongDouble::parse(text).ok_or(Error::NotFloat);
    let mut place = cx.write(args.key(0));
    let current =
        string(place.get())?.map_or(Ok(LongDouble::ZERO), |entry| parse(entry.bytes()))?;
    let sum = current.add(parse(args.at(1))?)?.to_string();
    place.put(Kind::String, sum.as_bytes(), place.deadline());
    place.notify(EventClass::String, "incrbyfloat");
    reply.bulk(sum);
    Ok(())
}
