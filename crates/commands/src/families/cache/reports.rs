//! The report, a part at a time.

use super::SINCE;
use crate::args::integer_in;
use crate::families::rows::REPORT;
use crate::prelude::*;
use crate::report::{self, Report};
use potsherd_keyspace::Measure;

const fn row(name: &'static str, arity: i32, handler: crate::command::Handler) -> Command {
    Command::new(name, arity, handler)
        .reads()
        .with(Flags::ALL_KEYS.union(Flags::LONG_REPLY).union(Flags::STALE))
        .acl(Categories::KEYSPACE)
        .route(Route::ALL_SHARDS)
        .tips(REPORT)
}

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    row("cache|prefixes", -2, prefixes)
        .doc(SINCE, "[COUNT count]", "Estimates the size and the traffic of each kind of key."),
    row("cache|hotkeys", -2, hot_keys)
        .doc(SINCE, "[COUNT count]", "Lists the keys that have lately been used most."),
    row("cache|curve", 2, curve)
        .doc(SINCE, "", "Estimates the miss ratio with less memory and with more."),
    row("cache|doctor", 2, doctor)
        .doc(SINCE, "", "Names what is going wrong, with evidence and a remedy."),
];

fn parse_count(args: &Args, default: usize) -> Result<usize> {
    match args.len() {
        0 => Ok(default),
        2 if *args.word(0) == *b"COUNT" => Ok(integer_in(args.at(1), 1..=i64::MAX)? as usize),
        _ => Err(Error::Syntax),
    }
}

/// Writes the pairs before the list, and the list's own name and header.
fn begin(reply: &mut Reply, facts: &[(&str, f64)], name: &str, rows: usize) {
    reply.map(facts.len() + 2);
    reply.bulk("estimated");
    reply.boolean(true);
    whole_numbers(reply, facts);
    reply.bulk(name);
    reply.array(rows);
}

fn whole_numbers(reply: &mut Reply, pairs: &[(&str, f64)]) {
    for (name, amount) in pairs {
        reply.bulk(name);
        reply.integer(amount.round() as i64);
    }
}

fn fraction(reply: &mut Reply, name: &str, value: f64) {
    reply.bulk(name);
    reply.double((value * 1e4).round() / 1e4);
}

fn prefixes(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let count = parse_count(args, 100)?;
    let contents = report::Contents::of(cx);
    let rows = &contents.prefixes[..contents.prefixes.len().min(count)];
    begin(reply, &[("sampled_keys", contents.sampled as f64)], "prefixes", rows.len());
    for (prefix, tally) in rows {
        reply.map(8);
        reply.bulk("prefix");
        reply.bulk(prefix.to_string());
        whole_numbers(reply, &[("keys", tally[Measure::Keys]), ("bytes", tally[Measure::Bytes])]);
        fraction(reply, "no_ttl_share", tally.share_without_ttl());
        let traffic = [
            ("hits", Measure::Hits),
            ("misses", Measure::Misses),
            ("evictions", Measure::Evictions),
            ("ttls_cleared", Measure::TtlsCleared),
        ];
        whole_numbers(reply, &traffic.map(|(name, measure)| (name, tally[measure])));
    }
    Ok(())
}

fn hot_keys(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let keys = report::hot_keys(cx, parse_count(args, 10)?);
    begin(reply, &[], "keys", keys.len());
    for hot in keys {
        reply.map(5);
        reply.bulk("key");
        reply.bulk(&hot.name);
        whole_numbers(reply, &[("db", hot.db.into()), ("shard", hot.shard as f64)]);
        fraction(reply, "lookups_per_second", hot.per_second);
        fraction(reply, "share", hot.share);
    }
    Ok(())
}

fn curve(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    let curve = report::Curve::of(cx);
    let facts = [("reads", curve.reads), ("sampled_keys", curve.sampled_keys as f64)];
    begin(reply, &facts, "points", curve.points.len());
    for point in curve.points {
        reply.map(3);
        fraction(reply, "factor", point.factor);
        whole_numbers(reply, &[("bytes", point.bytes)]);
        fraction(reply, "miss_ratio", point.miss_ratio);
    }
    Ok(())
}

fn doctor(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    let findings = Vec::from_iter(Report::of(cx).findings.iter().map(ToString::to_string));
    reply.bulk(if findings.is_empty() { "No findings.\n".into() } else { findings.join("\n") });
    Ok(())
}
