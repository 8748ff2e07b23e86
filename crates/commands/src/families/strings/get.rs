//! Reading strings.

use super::{bytes_or_empty, is_string, reply_value, string};
use crate::deadline::TimeForm;
use crate::families::rows::{INSPECTS, READS, READS_AND_UPDATES, TAKES};
use crate::families::sizes::Allowance;
use crate::prelude::*;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("get", 2, get).reads().fast().keys(READS)
        .doc("1.0.0", "key", "Reads a string."),
    Command::new("mget", -2, mget).reads().fast().keys(&[KeySpec::rest(1, KeyUse::READS)])
        .route(Route::PerKey(Join::Elements))
        .doc("1.0.0", "key...", "Reads several strings at one instant."),
    Command::new("getdel", 2, getdel).writes().fast().keys(TAKES)
        .effect(restate::string)
        .doc("6.2.0", "key", "Reads a string and removes its key."),
    Command::new("getex", -2, getex).writes().fast().effect(restate::deadline)
        .keys(READS_AND_UPDATES)
        .doc("6.2.0",
            "key [EX seconds | PX milliseconds | EXAT unix-time-seconds \
             | PXAT unix-time-milliseconds | PERSIST]",
            "Reads a string and changes its deadline."),
    Command::new("getrange", 4, getrange).reads().keys(READS)
        .doc("2.4.0", "key start end", "Reads the bytes between two offsets, both included."),
    Command::new("substr", 4, getrange).reads().keys(READS)
        .doc("1.0.0", "key start end", "The old name of GETRANGE."),
    Command::new("strlen", 2, strlen).reads().fast().keys(INSPECTS)
        .doc("2.2.0", "key", "Counts the bytes in a string."),
];

fn get(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    reply_value(reply, string(cx.read(args.key(0)))?);
    Ok(())
}

fn mget(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (allowance, start) = (Allowance::of(cx), reply.mark());
    for key in args.keys() {
        allowance.check_reply(reply, start)?;
        reply_value(reply, cx.read(key).filter(is_string));
    }
    Ok(())
}

fn getdel(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let mut place = cx.write(args.key(0)).counted();
    reply_value(reply, string(place.get())?);
    place.delete();
    Ok(())
}

fn getex(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (mut options, mut expiry, mut persist) = (args.skip(1), None, false);
    while let Some(word) = options.next_word() {
        match TimeForm::of_option(&word) {
            Some(form) if !persist && expiry.is_none_or(|(earlier, _)| earlier == form) => {
                expiry = Some((form, options.next_value()?));
            }
            None if *word == *b"PERSIST" && expiry.is_none() => persist = true,
            _ => return Err(Error::Syntax),
        }
    }
    let deadline = expiry.map(|(form, amount)| form.positive_deadline(cx, amount)).transpose();
    let mut place = cx.write(args.key(0)).counted();
    reply_value(reply, string(place.get())?);
    if place.exists() {
        match deadline? {
            Some(deadline) => place.expire_at(deadline),
            None if persist => _ = place.persist(),
            None => {}
        }
    }
    Ok(())
}

fn getrange(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (start, end) = (args.integer(1)?, args.integer(2)?);
    let value = bytes_or_empty(cx.read(args.key(0)))?;
    let offset = |index: i64| if index < 0 { (value.len() as i64 + index).max(0) } else { index };
    let range = offset(start) as usize..(offset(end) as usize + 1).min(value.len());
    let is_backwards = start < 0 && end < start;
    reply.bulk(value.get(range).filter(|_| !is_backwards).unwrap_or_default());
    Ok(())
}

fn strlen(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    reply.count(bytes_or_empty(cx.read(args.key(0)))?.len());
    Ok(())
}
