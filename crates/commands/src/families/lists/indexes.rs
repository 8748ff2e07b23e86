//! Reading and changing lists by index or by value.

use potsherd_store::End::{Back, Front};
use potsherd_store::{Element, Type};

use super::view;
use crate::args::integer_in;
use crate::families::collection::{count_from, place_of, unless_zero};
use crate::families::rows::{DELETES, INSERTS, INSPECTS, READS, UPDATES};
use crate::families::sequence::{index_range, parse_end};
use crate::prelude::*;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("llen", 2, llen).reads().fast().keys(INSPECTS)
        .doc("1.0.0", "key", "Counts the elements of a list."),
    Command::new("lindex", 3, lindex).reads().quick().keys(READS)
        .doc("1.0.0", "key index", "Reads the element at an index."),
    Command::new("lrange", 4, lrange).reads().with(Flags::LONG_REPLY).keys(READS)
        .doc("1.0.0", "key start stop", "Reads the elements between two indexes, both included."),
    Command::new("lpos", -3, lpos).reads().with(Flags::LONG_REPLY).keys(READS)
        .doc("6.0.6", "key element [RANK rank] [COUNT num-matches] [MAXLEN len]",
            "Finds the indexes at which an element occurs."),
    Command::new("lset", 4, lset).stores().keys(UPDATES)
        .doc("1.0.0", "key index element", "Replaces the element at an index."),
    Command::new("linsert", 5, linsert).stores().keys(INSERTS)
        .doc("2.2.0", "key (BEFORE | AFTER) pivot element",
            "Adds an element next to the first occurrence of another."),
    Command::new("lrem", 4, lrem).writes().keys(DELETES)
        .doc("1.0.0", "key count element",
            "Removes occurrences of an element: the first few, the last few, or all."),
    Command::new("ltrim", 4, ltrim).writes().keys(DELETES)
        .doc("1.0.0", "key start stop", "Keeps only the elements between two indexes."),
];

/// A negative index counts from the end.
#[inline]
fn absolute(index: i64, len: usize) -> Option<usize> {
    let index = if index < 0 { index + len as i64 } else { index };
    usize::try_from(index).ok().filter(|index| *index < len)
}

fn llen(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    reply.count(view(cx.read(args.key(0)))?.len());
    Ok(())
}

fn lindex(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let list = view(cx.read(args.key(0)))?;
    let index = if list.is_empty() { None } else { absolute(args.integer(1)?, list.len()) };
    reply.bulk_or_null(index.and_then(|index| list.get(index)).map(Element::text));
    Ok(())
}

fn lrange(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (start, stop) = (args.integer(1)?, args.integer(2)?);
    let list = view(cx.read(args.key(0)))?;
    let indexes = index_range(start, stop, list.len());
    reply.array(indexes.len());
    list.range(indexes, Front).for_each(|element| reply.bulk(element.text()));
    Ok(())
}

fn lpos(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (mut options, mut rank, mut count, mut compared) = (args.skip(2), 1, None, 0);
    while let Some(word) = options.next_word() {
        let value = options.next_value()?;
        match &*word {
            b"RANK" => rank = integer_in(value, -i64::MAX..=i64::MAX)?,
            b"COUNT" => count = Some(count_from(value, 0, "COUNT can't be negative")?),
            b"MAXLEN" => compared = count_from(value, 0, "MAXLEN can't be negative")?,
            _ => return Err(Error::Syntax),
        }
        if rank == 0 {
            return Err(Error::Plain(
                "RANK can't be zero: use 1 to start from the first match, 2 from the second ... \
                 or use negative to start from the end of the list",
            ));
        }
    }
    let (list, from) = (view(cx.read(args.key(0)))?, if rank > 0 { Front } else { Back });
    let indexes = from.ranks(unless_zero(compared), list.len());
    let mut found = list.find(args.at(1), indexes, from).skip(rank.unsigned_abs() as usize - 1);
    if let Some(count) = count {
        let start = reply.mark();
        let len = found.take(unless_zero(count)).map(|index| reply.count(index)).count();
        reply.array_since(start, len);
    } else if let Some(index) = found.next() {
        reply.count(index);
    } else {
        reply.null();
    }
    Ok(())
}

fn lset(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let mut place = place_of(cx, args.key(0), Type::List)?;
    if !place.exists() {
        return Err(Error::NoSuchKey);
    }
    let (index, element, mut list) = (args.integer(1)?, args.at(2), place.list());
    list.expect(1, element.len());
    let index = absolute(index, list.get().len()).ok_or(Error::Plain("index out of range"))?;
    list.replace(index, Element::Bytes(element));
    place.notify(EventClass::List, "lset");
    reply.ok();
    Ok(())
}

fn linsert(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let side = parse_end(args, 1, [b"BEFORE", b"AFTER"])?;
    let mut place = place_of(cx, args.key(0), Type::List)?;
    if !place.exists() {
        reply.count(0);
        return Ok(());
    }
    let (element, mut list) = (args.at(3), place.list());
    list.expect(1, element.len());
    let len = list.get().len();
    let Some(pivot) = list.get().find(args.at(2), 0..len, Front).next() else {
        reply.integer(-1);
        return Ok(());
    };
    list.insert(pivot + usize::from(side == Back), Element::Bytes(element));
    place.notify(EventClass::List, "linsert");
    reply.count(len + 1);
    Ok(())
}

fn lrem(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let count = integer_in(args.at(1), -i64::MAX..=i64::MAX)?;
    let mut place = cx.write(args.key(0));
    let (len, mut removed) = (view(place.get())?.len(), 0);
    if len > 0 {
        let (from, limit) = (if count < 0 { Back } else { Front }, count.unsigned_abs() as usize);
        removed = place.list().remove_equal(args.at(2), from, unless_zero(limit));
    }
    if removed > 0 {
        place.notify_removal(EventClass::List, "lrem", removed == len);
    }
    reply.count(removed);
    Ok(())
}

fn ltrim(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (start, stop) = (args.integer(1)?, args.integer(2)?);
    let mut place = cx.write(args.key(0));
    if let len @ 1.. = view(place.get())?.len() {
        let kept = index_range(start, stop, len);
        place.list().keep(kept.clone());
        place.notify_removal(EventClass::List, "ltrim", kept.is_empty());
    }
    reply.ok();
    Ok(())
}
