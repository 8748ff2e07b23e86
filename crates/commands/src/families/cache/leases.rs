//! Reading a key so that only one of those who miss it goes to the origin.

use potsherd_keyspace::Token;
use ring::rand::{SystemRandom, generate};

use super::SINCE;
use crate::args::integer_in;
use crate::deadline::TimeForm;
use crate::families::rows::VARIES;
use crate::families::strings::{reply_value, store_string, string};
use crate::prelude::*;

const LONGEST_MS: i64 = 3_600_000;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("cache|lease", -4, lease).writes().fast().blocks_if(|args| args.len() > 2)
        .acl(Categories::STRING).keys(&[KeySpec::at(2, KeyUse::READS_AND_UPDATES)])
        .tips(VARIES)
        .doc(SINCE, "key milliseconds [WAIT timeout]",
            "Reads a string, or lets one caller fill it while the others wait."),
    Command::new("cache|fill", -5, fill).stores().fast().effect(restate::string)
        .acl(Categories::STRING).keys(&[KeySpec::at(2, KeyUse::CREATES)])
        .doc(SINCE, "key token value [EX seconds | PX milliseconds]",
            "Stores a string, if its lease still holds."),
];

fn lease(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (key, db, now) = (args.key(0), cx.db, cx.now);
    let length = integer_in(args.at(1), 1..=LONGEST_MS)? as u64;
    let patience = match args.len() {
        2 => 0,
        4 if *args.word(2) == *b"WAIT" => integer_in(args.at(3), 0..=LONGEST_MS)? as u64,
        _ => return Err(Error::Syntax),
    };
    if let Some(entry) = string(cx.read(key))? {
        reply.array(2);
        reply.bulk("hit");
        reply_value(reply, Some(entry));
    } else if let Some(end) = cx.shard_of(key).lease_end(db, key) {
        reply_wait(reply, end, now);
        if patience > 0 {
            cx.wait_for_fill(args.take(1), end, now + patience);
        }
    } else {
        let token: Token = generate(&SystemRandom::new()).or(Err(Error::NoRandomness))?.expose();
        if !cx.shard_of(key).grant_lease(db, key, token, now + length) {
            return Err(Error::OutOfMemory);
        }
        reply.array(2);
        reply.bulk("fill");
        reply.bulk(format!("{:032x}", u128::from_be_bytes(token)));
    }
    Ok(())
}

pub(crate) fn reply_wait(reply: &mut Reply, lease_end: u64, now: u64) {
    reply.array(2);
    reply.bulk("wait");
    reply.integer(lease_end.saturating_sub(now) as i64);
}

fn fill(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let deadline = match args.len() {
        3 => None,
        5 => match TimeForm::of_option(&args.word(3)) {
            Some(form @ (TimeForm::Seconds | TimeForm::Millis)) => {
                Some(form.positive_deadline(cx, args.at(4))?)
            }
            _ => return Err(Error::Syntax),
        },
        _ => return Err(Error::Syntax),
    };
    let (key, db) = (args.key(0), cx.db);
    let token =
        str::from_utf8(args.at(1)).ok().and_then(|text| u128::from_str_radix(text, 16).ok());
    if token.is_some_and(|token| cx.shard_of(key).holds_lease(db, key, &token.to_be_bytes())) {
        store_string(&mut cx.write(key), args.at(2), deadline);
        reply.ok();
    } else {
        reply.null();
    }
    Ok(())
}
