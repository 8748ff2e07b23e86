//! Reading fields.

use potsherd_store::{Element, Field, Type};

use super::{read_hash, reply_value, view};
use crate::families::collection::{Sampling, Scan, of_type, start_pair};
use crate::families::rows::{INSPECTS, READS, UNORDERED, VARIES};
use crate::families::sizes::Allowance;
use crate::prelude::*;

const fn listing(name: &'static str, handler: crate::command::Handler) -> Command {
    Command::new(name, 2, handler).reads().with(Flags::LONG_REPLY).keys(READS).tips(UNORDERED)
}

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("hget", 3, hget).reads().fast().keys(READS)
        .doc("2.0.0", "key field", "Reads one field of a hash."),
    Command::new("hmget", -3, hmget).reads().fast().keys(READS)
        .doc("2.0.0", "key field...", "Reads several fields of a hash."),
    Command::new("hexists", 3, hexists).reads().fast().keys(INSPECTS)
        .doc("2.0.0", "key field", "Tells whether a hash has a field."),
    Command::new("hlen", 2, hlen).reads().fast().keys(INSPECTS)
        .doc("2.0.0", "key", "Counts the fields of a hash."),
    Command::new("hstrlen", 3, hstrlen).reads().fast().keys(INSPECTS)
        .doc("3.2.0", "key field", "Counts the bytes in a field's value."),
    listing("hgetall", hgetall)
        .doc("2.0.0", "key", "Lists every field of a hash with its value."),
    listing("hkeys", |cx, args, reply| list(cx, args, reply, |field| field.name))
        .doc("2.0.0", "key", "Lists the names of a hash's fields."),
    listing("hvals", |cx, args, reply| list(cx, args, reply, |field| field.value))
        .doc("2.0.0", "key", "Lists the values of a hash's fields."),
    Command::new("hrandfield", -2, hrandfield).reads().with(Flags::LONG_REPLY).keys(READS)
        .quick_up_to(1).tips(VARIES)
        .doc("6.2.0", "key [count [WITHVALUES]]",
            "Picks fields at random; with a negative count they may repeat."),
    Command::new("hscan", -3, hscan).reads().with(Flags::LONG_REPLY).keys(READS).tips(VARIES)
        .doc("2.8.0", "key cursor [MATCH pattern] [COUNT count] [NOVALUES]",
            "Lists some fields of a hash, and gives the cursor for the next call."),
];

fn hget(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    reply_value(reply, read_hash(cx, args)?.value(args.at(1)));
    Ok(())
}

fn hmget(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (allowance, start) = (Allowance::of(cx), reply.mark());
    let hash = read_hash(cx, args)?;
    reply.array(args.len() - 1);
    for name in args.skip(1).iter() {
        allowance.check_reply(reply, start)?;
        reply_value(reply, hash.value(name));
    }
    Ok(())
}

fn hexists(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    reply.flag(read_hash(cx, args)?.value(args.at(1)).is_some());
    Ok(())
}

fn hlen(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    reply.count(read_hash(cx, args)?.len());
    Ok(())
}

fn hstrlen(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    reply.count(read_hash(cx, args)?.value(args.at(1)).map_or(0, |value| value.text().len()));
    Ok(())
}

#[inline(always)]
fn reply_field(reply: &mut Reply, field: Field, with_value: bool) {
    reply.bulk(field.name.text());
    if with_value {
        reply.bulk(field.value.text());
    }
}

fn hgetall(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let hash = read_hash(cx, args)?;
    reply.map(hash.live_len());
    hash.iter().for_each(|field| reply_field(reply, field, true));
    Ok(())
}

fn list(cx: &mut Context, args: &Args, reply: &mut Reply, part: fn(Field) -> Element) -> Result {
    let hash = read_hash(cx, args)?;
    reply.array(hash.live_len());
    hash.iter().for_each(|field| reply.bulk(part(field).text()));
    Ok(())
}

fn hrandfield(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (mut sampling, now) = (Sampling::parse(cx, args, Some(b"WITHVALUES"))?, cx.now);
    let entry = of_type(cx.read(args.key(0)), Type::Hash)?;
    let hash = view(entry, now);
    sampling.start(reply, entry, hash.live_len())?;
    hash.pick(sampling.picks, &mut sampling.random, |field| {
        if sampling.is_paired {
            start_pair(reply);
        }
        reply_field(reply, field, sampling.is_paired);
    });
    Ok(())
}

fn hscan(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let now = cx.now;
    let (scan, entry) = Scan::open(cx, args, Type::Hash)?;
    let step = |cursor, fields: &mut Vec<_>| view(entry, now).scan(cursor, |f| fields.push(f));
    let fields = scan.run(reply, |field: &Field| field.name, step);
    reply.array(fields.len() * (1 + usize::from(scan.options.with_values)));
    fields.into_iter().for_each(|field| reply_field(reply, field, scan.options.with_values));
    Ok(())
}
