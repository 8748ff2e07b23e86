//! Pushing, popping and moving at the ends of lists.

use potsherd_store::End::{self, Back, Front};
use potsherd_store::{Element, Type};

use super::view;
use crate::families::collection::{place_of, pop_count};
use crate::families::rows::INSERTS;
use crate::families::sequence::{Pops, multi_pop_row, parse_end, pop_row};
use crate::prelude::*;

pub(super) const POPS: Pops = Pops { wanted: Type::List, ends: [b"LEFT", b"RIGHT"], serve };
pub(super) const MOVES: &[KeySpec] =
    &[KeySpec::first(KeyUse::TAKES), KeySpec::at(2, KeyUse::INSERTS)];

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("lpush", -3, |cx, args, reply| push(cx, args, reply, Front, true))
        .stores().fast().keys(INSERTS)
        .doc("1.0.0", "key element...", "Adds elements at the head of a list, one after another."),
    Command::new("rpush", -3, |cx, args, reply| push(cx, args, reply, Back, true))
        .stores().fast().keys(INSERTS)
        .doc("1.0.0", "key element...", "Adds elements at the tail of a list."),
    Command::new("lpushx", -3, |cx, args, reply| push(cx, args, reply, Front, false))
        .stores().fast().keys(INSERTS)
        .doc("2.2.0", "key element...", "Does LPUSH, unless the list is missing."),
    Command::new("rpushx", -3, |cx, args, reply| push(cx, args, reply, Back, false))
        .stores().fast().keys(INSERTS)
        .doc("2.2.0", "key element...", "Does RPUSH, unless the list is missing."),
    pop_row("lpop", |cx, args, reply| pop(cx, args, reply, Front))
        .doc("1.0.0", "key [count]", "Takes elements from the head of a list."),
    pop_row("rpop", |cx, args, reply| pop(cx, args, reply, Back))
        .doc("1.0.0", "key [count]", "Takes elements from the tail of a list."),
    multi_pop_row("lmpop", |cx, args, reply| POPS.multi_pop(cx, args, reply))
        .doc("7.0.0", "numkeys key... (LEFT | RIGHT) [COUNT count]",
            "Takes elements from the first of several lists that has any."),
    Command::new("lmove", 5, lmove).stores().quick().keys(MOVES)
        .doc("6.2.0", "source destination (LEFT | RIGHT) (LEFT | RIGHT)",
            "Moves an element from an end of one list to an end of another."),
    Command::new("rpoplpush", 3, rpoplpush).stores().quick().keys(MOVES)
        .doc("1.2.0", "source destination",
            "Moves an element from the tail of one list to the head of another."),
];

#[inline(always)]
fn push(cx: &mut Context, args: &Args, reply: &mut Reply, end: End, creates: bool) -> Result {
    let mut place = place_of(cx, args.key(0), Type::List)?;
    let len = (creates || place.exists()).then(|| add(&mut place, end, args.skip(1).iter()));
    reply.count(len.unwrap_or(0));
    Ok(())
}

/// Returns the list's new length.
#[inline]
fn add<'a>(
    place: &mut Place,
    end: End,
    elements: impl ExactSizeIterator<Item = &'a [u8]> + Clone,
) -> usize {
    let mut list = place.list();
    list.expect(elements.len(), elements.clone().map(<[u8]>::len).sum());
    elements.for_each(|element| list.push(end, Element::Bytes(element)));
    let len = list.get().len();
    place.notify(EventClass::List, if end == Front { "lpush" } else { "rpush" });
    len
}

#[inline(always)]
fn pop(cx: &mut Context, args: &Args, reply: &mut Reply, end: End) -> Result {
    if args.len() > 2 {
        return Err(cx.wrong_arity());
    }
    let count = pop_count(args)?;
    let mut place = place_of(cx, args.key(0), Type::List)?;
    match (place.exists(), count) {
        (false, None) => reply.null(),
        (false, Some(_)) => reply.null_array(),
        (true, Some(0)) => reply.array(0),
        (true, count) => take(&mut place, end, count, reply),
    }
    Ok(())
}

/// Replies with one element of an existing list, or an array of up to `count`, and removes them.
#[inline]
fn take(place: &mut Place, end: End, count: Option<usize>, reply: &mut Reply) {
    let mut list = place.list();
    let len = list.get().len();
    let taken = end.ranks(count.unwrap_or(1), len);
    if count.is_some() {
        reply.array(taken.len());
    }
    list.get().range(taken.clone(), end).for_each(|element| reply.bulk(element.text()));
    list.remove(taken.clone());
    place.notify_removal(EventClass::List, pop_event(end), taken.len() == len);
}

fn pop_event(end: End) -> &'static str {
    if end == Front { "lpop" } else { "rpop" }
}

fn serve(name: &[u8], place: &mut Place, end: End, count: Option<usize>, reply: &mut Reply) {
    reply.array(2);
    reply.bulk(name);
    take(place, end, count, reply);
}

pub(super) fn parse_ends(args: &Args) -> Result<(End, End)> {
    Ok((parse_end(args, 2, POPS.ends)?, parse_end(args, 3, POPS.ends)?))
}

fn lmove(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    move_element(cx, args, parse_ends(args)?, reply).map(drop)
}

fn rpoplpush(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    move_element(cx, args, (Back, Front), reply).map(drop)
}

/// Moves an element between the first two arguments. Returns whether there was one.
pub(super) fn move_element(
    cx: &mut Context,
    args: &Args,
    (from, to): (End, End),
    reply: &mut Reply,
) -> Result<bool> {
    let (source, destination) = (args.key(0), args.key(1));
    let mut place = cx.write(source);
    let list = view(place.get())?;
    let (len, taken) = (list.len(), from.ranks(1, list.len()));
    let Some(element) = list.get(taken.start).map(|element| element.text().to_vec()) else {
        reply.null();
        return Ok(false);
    };
    if source.name == destination.name {
        place.list().remove(taken);
        add(&mut place, to, [&element[..]].into_iter());
        place.uncounted(|place| place.notify(EventClass::List, pop_event(from)));
    } else {
        add(&mut place_of(cx, destination, Type::List)?, to, [&element[..]].into_iter());
        let mut place = cx.write(source);
        place.list().remove(taken);
        place.uncounted(|place| place.notify_removal(EventClass::List, pop_event(from), len == 1));
    }
    reply.bulk(element);
    Ok(true)
}
