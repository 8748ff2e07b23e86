//! The pops and moves that wait for an element.

use potsherd_store::End::{self, Back, Front};
use potsherd_store::Type;

use super::ends::{MOVES, POPS, move_element, parse_ends};
use crate::families::sequence::{blocking_multi_pop_row, blocking_pop_row};
use crate::prelude::*;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    blocking_pop_row("blpop", |cx, args, reply| POPS.blocking_pop(cx, args, reply, Front))
        .doc("2.0.0", "key... timeout", "Takes the head of the first list that has one, or waits."),
    blocking_pop_row("brpop", |cx, args, reply| POPS.blocking_pop(cx, args, reply, Back))
        .doc("2.0.0", "key... timeout", "Takes the tail of the first list that has one, or waits."),
    blocking_multi_pop_row("blmpop", |cx, args, reply| POPS.blocking_multi_pop(cx, args, reply))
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

fn move_or_wait(cx: &mut Context, args: &Args, reply: &mut Reply, ends: (End, End)) -> Result {
    let deadline = cx.parse_timeout(args.at(args.len() - 1))?;
    if !move_element(cx, args, ends, reply)? {
        cx.wait_for(args.take(1), Type::List, deadline);
    }
    Ok(())
}
