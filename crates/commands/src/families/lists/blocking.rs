//! The pops and moves that wait for an element.

use potsherd_store::End::{self, Back, Front};
use potsherd_store::Type;

use super::ends::{MOVES, SIDES, move_element, parse_ends, take_from_first};
use crate::families::sequence::{MultiPop, TAKES_BEFORE_TIMEOUT, keys_and_deadline};
use crate::prelude::*;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("blpop", -3, |cx, args, reply| pop(cx, args, reply, Front))
        .writes().with(Flags::BLOCKING).keys(TAKES_BEFORE_TIMEOUT)
        .effect(restate::served_pop)
        .doc("2.0.0", "key... timeout", "Takes the head of the first list that has one, or waits."),
    Command::new("brpop", -3, |cx, args, reply| pop(cx, args, reply, Back))
        .writes().with(Flags::BLOCKING).keys(TAKES_BEFORE_TIMEOUT)
        .effect(restate::served_pop)
        .doc("2.0.0", "key... timeout", "Takes the tail of the first list that has one, or waits."),
    Command::new("blmpop", -5, blmpop).writes().with(Flags::BLOCKING).with(Flags::LONG_REPLY)
        .keys(&[KeySpec::counted(2, 1, KeyUse::TAKES)]).effect(restate::multi_pop)
        .doc("7.0.0", "timeout numkeys key... (LEFT | RIGHT) [COUNT count]",
            "Does LMPOP, waiting until a list has elements."),
    Command::new("blmove", 6, |cx, args, reply| move_or_wait(cx, args, reply, parse_ends(args)?))
        .stores().with(Flags::BLOCKING).keys(MOVES).effect(restate::moved_element)
        .doc("6.2.0", "source destination (LEFT | RIGHT) (LEFT | RIGHT) timeout",
            "Does LMOVE, waiting until the source has an element."),
    Command::new("brpoplpush", 4, |cx, args, reply| move_or_wait(cx, args, reply, (Back, Front)))
        .stores().with(Flags::BLOCKING).keys(MOVES).effect(restate::moved_element)
        .doc("2.2.0", "source destination timeout",
            "Does RPOPLPUSH, waiting until the source has an element."),
];

fn pop(cx: &mut Context, args: &Args, reply: &mut Reply, end: End) -> Result {
    let (keys, deadline) = keys_and_deadline(cx, args)?;
    if !take_from_first(cx, keys, end, None, reply)? {
        cx.wait_for(keys, Type::List, deadline);
    }
    Ok(())
}

fn blmpop(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let MultiPop { keys, end, count } = MultiPop::parse(&args.skip(1), SIDES)?;
    let deadline = cx.parse_timeout(args.at(0))?;
    if !take_from_first(cx, keys, end, Some(count), reply)? {
        cx.wait_for(keys, Type::List, deadline);
    }
    Ok(())
}

fn move_or_wait(cx: &mut Context, args: &Args, reply: &mut Reply, ends: (End, End)) -> Result {
    let deadline = cx.parse_timeout(args.at(args.len() - 1))?;
    if !move_element(cx, args, ends, reply)? {
        cx.wait_for(args.take(1), Type::List, deadline);
    }
    Ok(())
}
