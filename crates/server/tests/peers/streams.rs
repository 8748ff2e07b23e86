//! Templates for streams, and their snapshots. Most entries get IDs from 5-0 on, so that the IDs
//! that other commands name tend to exist.
//!
//! No entry is larger than a node: Redis 8.8.0 can crash on reading one that is.

use std::process::Command;

use potsherd_harness::{Client, Server, Value};

use crate::grammar::Family;
use crate::redis;
use crate::snapshots::copy_by_payloads;
use crate::support::snapshots::{Folder, check_contents, contents, contents_after, every_stream};
use crate::support::{SETUPS, Talk, client_after};
use crate::tools::output_of;

pub(crate) const STREAMS: Family = &[
    "XADD $stream $new-id $entry",
    "XADD $stream $new-id $entry",
    "XADD $stream $new-id $entry",
    "XADD $stream $new-id $entry",
    "XADD $stream NOMKSTREAM? $trim? $new-id $entry",
    "XDEL $stream $id+",
    "XLEN $stream",
    "XRANGE $stream $low $high $stream-count?",
    "XREVRANGE $stream $high $low $stream-count?",
    "XREAD $stream-count? $stream-block? STREAMS $positions",
    "XINFO STREAM $stream $full?",
    "$rare-stream-command",
];

pub(crate) const GROUPS: Family = &[
    "XGROUP CREATE $stream $group $group-id MKSTREAM? $entries-read?",
    "XREADGROUP GROUP $group $consumer $stream-count $stream-block? STREAMS $new-entries",
    "XREADGROUP GROUP $group $consumer COUNT #1..3 NOACK? STREAMS $new-entries",
    "XACK $stream $group $id+",
    "XPENDING $stream $group $pending-range?",
    "XCLAIM $stream $group $consumer $min-idle $id+ $claim-option? $claim-option?",
    "XAUTOCLAIM $stream $group $consumer $min-idle $low $stream-count? JUSTID?",
    "XINFO GROUPS $stream",
    "XINFO CONSUMERS $stream $group",
    "$rare-group-command",
];

/// Redis counts these as deliveries, and does not tell its replicas.
pub(crate) const DELIVERIES: Family = &[
    "XREADGROUP GROUP $group $consumer $stream-count? STREAMS $stream $read-position",
    "XREADGROUP GROUP $group $consumer STREAMS $stream $stream #0..5 >",
    "XINFO STREAM $stream FULL COUNT 0",
];

/// What depends on the clock.
pub(crate) const CLOCKED: Family = &[
    "XADD clocked $trim? * $entry",
    "XGROUP CREATE clocked $group 0",
    "XREADGROUP GROUP $group $consumer COUNT 2 STREAMS clocked >",
    "XAUTOCLAIM clocked $group $consumer #0..2 0",
];

pub(crate) fn alternatives(rule: &str) -> Option<&'static [&'static str]> {
    Some(match rule {
        "stream" => &["a", "a", "a", "a", "b", "b", "user:1"],
        "new-id" => &["5-*", "5-*", "5-*", "5-*", "5-*", "5-*", "5-*", "$odd-new-id"],
        "odd-new-id" => &["5-#0..30", "#0..5", "0-*", "4-*", "$bad-id"],
        "id" => &["5-#0..12", "5-#0..12", "5-#0..30", "5-#0..60", "$odd-id"],
        "odd-id" => &["#0..6", "4-#0..9", "6-#0..9", "05-+3", "$bad-id"],
        "bad-id" => &["-", "+", "5-", "-5", "x", "5-1-1", "18446744073709551616", "(5"],
        "low" => &["-", "-", "$id", "$id", "(5-3", "(4", "+"],
        "high" => &["+", "+", "$id", "$id", "(5-9", "(5", "(0-0", "-"],
        "entry" => &["job $stream-value", "job $stream-value", "job 1 7 $stream-value", "x y x z"],
        "stream-value" => &["$common", "$integer", "%0..20", "%50..300", "%0..70"],
        "trim" => &[
            "MAXLEN #3..40",
            "MAXLEN = #-1..40",
            "MAXLEN ~ #0..20 $trim-limit?",
            "MAXLEN ~ #0..20",
            "MINID $id $trim-limit?",
            "MINID ~ $id $trim-limit?",
        ],
        "trim-limit" => &["LIMIT #-1..9"],
        "stream-count" => &["COUNT #1..4", "COUNT #1..4", "COUNT #-1..9"],
        "stream-block" => &["COUNT 2", "COUNT 3", "COUNT 1", "COUNT 5", "COUNT 4", "BLOCK 1"],
        "positions" => &["$stream $read-position", "$stream $stream $read-position $read-position"],
        "read-position" => &["0", "$id", "$id", "\\x24", "+", ">"],
        "new-entries" => &["$stream >", "$stream >", "$stream $stream > >"],
        "full" => &["FULL", "FULL COUNT #-1..3"],
        "rare-stream-command" => &[
            "XTRIM $stream $trim",
            "XTRIM $stream $trim",
            "XSETID $stream $id $setid-option? $setid-option?",
            "CONFIG SET stream-node-max-entries $node-entries stream-node-max-bytes $node-bytes",
            "$stream-key-command",
        ],
        "stream-key-command" => &[
            "DEL $stream",
            "COPY $stream $stream REPLACE",
            "RENAME $stream $stream",
            "SET user:1 text",
            "TYPE $stream",
            "OBJECT ENCODING $stream",
            "SCAN 0 COUNT 1000 TYPE stream",
        ],
        "node-entries" => &["#0..6", "#2..6", "100"],
        "node-bytes" => &["0", "#400..900", "4096"],
        "setid-option" => &["ENTRIESADDED #-1..70", "MAXDELETEDID $id"],
        "group" => &["g", "g", "g", "h"],
        "consumer" => &["ann", "ann", "bob", "\"\""],
        "group-id" => &["0", "\\x24", "$id"],
        "entries-read" => &["ENTRIESREAD #-2..30"],
        "pending-range" => &["$idleness? $low $high #-1..9 $consumer?"],
        "idleness" => &["IDLE $min-idle"],
        "min-idle" => &["0", "0", "-1", "3000000"],
        "claim-option" => {
            &["FORCE", "FORCE", "JUSTID", "IDLE 5000000", "RETRYCOUNT #-1..5", "LASTID $id"]
        }
        "rare-group-command" => &[
            "XGROUP SETID $stream $group $group-id $entries-read?",
            "XGROUP SETID $stream $group $low",
            "XGROUP CREATECONSUMER $stream $group $consumer",
            "XGROUP DELCONSUMER $stream $group $consumer",
            "XGROUP DESTROY $stream $group",
        ],
        _ => return None,
    })
}

/// A reply of XINFO or XPENDING, without what is newer than Redis 7.4 or internal to Redis, and with
/// its times made so coarse that both servers' clocks agree.
pub(crate) fn comparable(reply: &Value) -> Value {
    const LEFT_OUT: [&str; 7] =
        ["idmp-", "pids-", "iids-", "nacked-", "radix-tree-", "seen-time", "idle"];
    let is_id = |value: &Value| value.as_str().is_some_and(|text| text.contains('-'));
    let field = |(name, value): (&Value, &Value)| match (name.as_str().unwrap(), value) {
        (text, _) if LEFT_OUT.iter().any(|start| text.starts_with(start)) => vec![],
        ("active-time" | "inactive", Value::Integer(0..)) => vec![name.clone()],
        _ => vec![name.clone(), comparable(value)],
    };
    Value::Array(match reply {
        Value::Map(pairs) => pairs.iter().map(|(name, it)| (name, it)).flat_map(field).collect(),
        Value::Array(items) => match &items[..] {
            [first, ..] if ["length", "name"].map(Value::bulk).contains(first) => {
                items.chunks(2).map(|pair| (&pair[0], &pair[1])).flat_map(field).collect()
            }
            [id, names @ .., Value::Integer(time), deliveries] if is_id(id) => {
                let is_long_idle = Value::Integer((3_000_000..1 << 32).contains(time).into());
                [&[id.clone(), is_long_idle, deliveries.clone()], names].concat()
            }
            _ => items.iter().map(comparable).collect(),
        },
        _ => return reply.clone(),
    })
}

fn saved_by(program: Option<&str>, commands: Vec<String>) -> Folder {
    let folder = Folder::new();
    let (_writer, mut client) =
        folder.start(program.map_or(SETUPS[1].builder(), Server::builder), "");
    client.load(commands.into_iter().chain(["SAVE".into()]));
    folder
}

/// The servers must have loaded one snapshot, since even the times must agree.
fn check_full_descriptions(ours: &mut Client, theirs: &mut Client) {
    for hello in ["HELLO 2", "HELLO 3"] {
        for words in ["worked FULL", "worked FULL COUNT 0", "worked FULL COUNT 2", "unused FULL"] {
            let [got, expected] = [&mut *ours, &mut *theirs].map(|client| {
                client.run(hello);
                client.run(&format!("XINFO STREAM {words}"))
            });
            assert_eq!(comparable(&got), comparable(&expected), "{words}");
            assert_eq!(got.field("groups"), expected.field("groups"), "{words}");
        }
    }
}

#[test]
fn snapshots_pass_both_ways() {
    let (ours, expected) = (saved_by(None, every_stream()), contents_after(every_stream()));
    let report = output_of(Command::new("redis-check-rdb").arg(ours.file()));
    assert!(report.contains("RDB looks OK"), "{report}");
    for program in ["redis-server", "redis-server-7.4", "valkey-server-9.1"] {
        let checked = "--sanitize-dump-payload yes";
        let (_peer, mut theirs) = ours.start(Server::builder(program), checked);
        let (_server, mut client) = ours.start(SETUPS[0].builder(), "");
        for command in ["XRANGE plain - +", "XREVRANGE plain + -", "XPENDING worked early"] {
            assert_eq!(theirs.run(command), client.run(command), "{program}: {command}");
        }
        if program == "redis-server" {
            check_contents(&mut theirs, &expected);
        } else if program == "redis-server-7.4" {
            check_full_descriptions(&mut client, &mut theirs);
        }
        let written = saved_by(Some(program), every_stream());
        check_contents(&mut written.start(SETUPS[1].builder(), "").1, &expected);
    }
}

#[test]
fn redis_6_has_no_counters_and_loads_streams_that_need_none() {
    let entries = || Vec::from_iter((1..=4).map(|n| format!("XADD log {n}-0 a {n}")));
    let ours = saved_by(None, entries());
    let (_peer, mut theirs) = ours.start(Server::builder("redis-server-6.2"), "");
    theirs.check("XREVRANGE log + - COUNT 1", r#"[["4-0", ["a", "4"]]]"#);
    let work = ["XGROUP CREATE log g 0", "XREADGROUP GROUP g ann COUNT 1 STREAMS log >", "SAVE"];
    theirs.load(work.map(String::from));
    let (_server, mut client) = ours.start(SETUPS[1].builder(), "");
    client.check("XPENDING log g - + 9", r#"[["1-0", "ann", <0..>, 1]]"#);
    client.check("XINFO GROUPS log", r#"[[<*>"entries-read", 1, "lag", 3]]"#);
}

#[test]
fn payloads_pass_both_ways() {
    let (redis, potsherd) = (redis(), SETUPS[1].builder().start().unwrap());
    let mut theirs = client_after(&redis, &["CONFIG SET sanitize-dump-payload yes"]);
    let mut ours = potsherd.client().unwrap();
    theirs.load(every_stream());
    let expected = contents(&mut theirs);
    copy_by_payloads(&mut theirs, &mut ours);
    check_contents(&mut ours, &expected);
    theirs.check("FLUSHALL", "+OK");
    copy_by_payloads(&mut ours, &mut theirs);
    check_contents(&mut theirs, &expected);

    theirs.load(
        [
            "FLUSHALL",
            "XADD log IDMP producer first * a b",
            "XGROUP CREATE log g 0",
            "XREADGROUP GROUP g ann STREAMS log >",
            "EVAL \"local id = redis.call('xrange', 'log', '-', '+')[1][1] \
             return redis.call('xnack', 'log', 'g', 'fail', 'ids', 1, id)\" 0",
        ]
        .map(String::from),
    );
    ours.check("FLUSHALL", "+OK");
    copy_by_payloads(&mut theirs, &mut ours);
    ours.check("XAUTOCLAIM log g bob 1000000 0", r#"["0-0", [["<*>", ["a", "b"]]], []]"#);
}
