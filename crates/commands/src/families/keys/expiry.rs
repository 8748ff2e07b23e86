//! Setting and reading keys' deadlines.

use crate::deadline::TimeForm::{self, Millis, Seconds, UnixMillis, UnixSeconds};
use crate::error::quoted;
use crate::families::rows::{READS, UPDATES, VARIES};
use crate::prelude::*;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("expire", -3, |cx, args, reply| expire(cx, args, reply, Seconds))
        .writes().fast().keys(UPDATES).effect(restate::deadline)
        .doc("1.0.0", "key seconds [NX | XX | GT | LT]", "Makes a key expire in some seconds."),
    Command::new("pexpire", -3, |cx, args, reply| expire(cx, args, reply, Millis))
        .writes().fast().keys(UPDATES).effect(restate::deadline)
        .doc("2.6.0", "key milliseconds [NX | XX | GT | LT]",
            "Makes a key expire in some milliseconds."),
    Command::new("expireat", -3, |cx, args, reply| expire(cx, args, reply, UnixSeconds))
        .writes().fast().keys(UPDATES).effect(restate::deadline)
        .doc("1.2.0", "key unix-time-seconds [NX | XX | GT | LT]",
            "Makes a key expire at a Unix time in seconds."),
    Command::new("pexpireat", -3, |cx, args, reply| expire(cx, args, reply, UnixMillis))
        .writes().fast().keys(UPDATES).effect(restate::deadline)
        .doc("2.6.0", "key unix-time-milliseconds [NX | XX | GT | LT]",
            "Makes a key expire at a Unix time in milliseconds."),
    Command::new("ttl", 2, |cx, args, reply| ttl(cx, args, reply, Seconds))
        .reads().fast().keys(READS).tips(VARIES)
        .doc("1.0.0", "key", "Tells how many seconds a key has left."),
    Command::new("pttl", 2, |cx, args, reply| ttl(cx, args, reply, Millis))
        .reads().fast().keys(READS).tips(VARIES)
        .doc("2.6.0", "key", "Tells how many milliseconds a key has left."),
    Command::new("expiretime", 2, |cx, args, reply| ttl(cx, args, reply, UnixSeconds))
        .reads().fast().keys(READS)
        .doc("7.0.0", "key", "Gives a key's deadline as a Unix time in seconds."),
    Command::new("pexpiretime", 2, |cx, args, reply| ttl(cx, args, reply, UnixMillis))
        .reads().fast().keys(READS)
        .doc("7.0.0", "key", "Gives a key's deadline as a Unix time in milliseconds."),
    Command::new("persist", 2, persist).writes().fast().keys(UPDATES)
        .doc("2.2.0", "key", "Clears a key's deadline."),
];

fn expire(cx: &mut Context, args: &Args, reply: &mut Reply, form: TimeForm) -> Result {
    let (mut nx, mut xx, mut gt, mut lt) = (false, false, false, false);
    for index in 2..args.len() {
        match &*args.word(index) {
            b"NX" => nx = true,
            b"XX" => xx = true,
            b"GT" => gt = true,
            b"LT" => lt = true,
            _ => {
                return Err(Error::Worded(format!(
                    "Unsupported option {}",
                    quoted(args.at(index))
                )));
            }
        }
    }
    if nx && (xx || gt || lt) {
        return Err(Error::Plain(
            "NX and XX, GT or LT options at the same time are not compatible",
        ));
    }
    if gt && lt {
        return Err(Error::Plain("GT and LT options at the same time are not compatible"));
    }
    let deadline = form.deadline(cx, args.integer(1)?)?;
    let mut place = cx.write(args.key(0));
    let allowed = place.exists()
        && match place.deadline() {
            // No deadline counts as an infinitely late one.
            None => !xx && !gt,
            Some(current) => !nx && (!gt || deadline > current) && (!lt || deadline < current),
        };
    // One in the past is a deletion, which ends a missing key's lease.
    if allowed || (!place.exists() && place.has_passed(deadline)) {
        place.expire_at(deadline);
    }
    reply.flag(allowed);
    Ok(())
}

fn ttl(cx: &mut Context, args: &Args, reply: &mut Reply, form: TimeForm) -> Result {
    reply.integer(match cx.inspect(args.key(0)).map(|entry| entry.deadline()) {
        None => -2,
        Some(None) => -1,
        Some(Some(deadline)) => form.amount(cx, deadline),
    });
    Ok(())
}

fn persist(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    reply.flag(cx.write(args.key(0)).persist());
    Ok(())
}
