//! The pops that wait for a member.

use potsherd_store::End::{self, Back, Front};
use potsherd_store::Type;

use super::pops::{EXTREMES, take_from_first};
use crate::families::sequence::{MultiPop, TAKES_BEFORE_TIMEOUT, keys_and_deadline};
use crate::prelude::*;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("bzpopmin", -3, |cx, args, reply| pop(cx, args, reply, Front))
        .writes().fast().with(Flags::BLOCKING).keys(TAKES_BEFORE_TIMEOUT)
        .effect(restate::served_pop)
        .doc("5.0.0", "key... timeout",
            "Takes the lowest member of the first sorted set that has one, or waits."),
    Command::new("bzpopmax", -3, |cx, args, reply| pop(cx, args, reply, Back))
        .writes().fast().with(Flags::BLOCKING).keys(TAKES_BEFORE_TIMEOUT)
        .effect(restate::served_pop)
        .doc("5.0.0", "key... timeout",
            "Takes the highest member of the first sorted set that has one, or waits."),
    Command::new("bzmpop", -5, bzmpop).writes().with(Flags::BLOCKING).with(Flags::LONG_REPLY)
        .keys(&[KeySpec::counted(2, 1, KeyUse::TAKES)]).effect(restate::multi_pop)
        .doc("7.0.0", "timeout numkeys key... (MIN | MAX) [COUNT count]",
            "Does ZMPOP, waiting until a sorted set has members."),
];

fn pop(cx: &mut Context, args: &Args, reply: &mut Reply, end: End) -> Result {
    let (keys, deadline) = keys_and_deadline(cx, args)?;
    if !take_from_first(cx, keys, end, None, reply)? {
        cx.wait_for(keys, Type::SortedSet, deadline);
    }
    Ok(())
}

fn bzmpop(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let MultiPop { keys, end, count } = MultiPop::parse(&args.skip(1), EXTREMES)?;
    let deadline = cx.parse_timeout(args.at(0))?;
    if !take_from_first(cx, keys, end, Some(count), reply)? {
        cx.wait_for(keys, Type::SortedSet, deadline);
    }
    Ok(())
}
