//! `ttl-rules`.

use super::{repeat, start};
use crate::support::Talk;
use crate::support::replication::{assert_same_keys, follow};

const RULES: &str = "--ttl-rules d: default=1000 m: max=2000 k: keep d:*:long default=1d \
                     j: default=1000 jitter=50% all: default=1000 max=2000 keep";

/// Commands, and the TTL that they leave on their last key.
const CASES: &[(&str, &str, &str)] = &[
    ("SET other 1", "other", "-1"),
    ("SET d:1 1", "d:1", "<900..1000>"),
    ("SET d:1 1 EX 5000", "d:1", "<4900..5000>"),
    ("SET d:1 2", "d:1", "<900..1000>"),
    ("PERSIST d:1", "d:1", "-1"),
    ("HSET d:2 f 1", "d:2", "<900..1000>"),
    ("EXPIRE d:2 300; HSET d:2 g 1", "d:2", "<200..300>"),
    ("INCR d:3", "d:3", "<900..1000>"),
    ("RENAME other d:4", "d:4", "<900..1000>"),
    ("SET d:5:long 1", "d:5:long", "<86300..86400>"),
    ("EVAL \"redis.call('rpush', KEYS[1], 1)\" 1 d:6", "d:6", "<900..1000>"),
    ("RPUSH d:7 1; LPOP d:7", "d:7", "-2"),
    ("SET m:1 1", "m:1", "<1900..2000>"),
    ("SET m:1 1 EX 300", "m:1", "<200..300>"),
    ("EXPIRE m:1 9000", "m:1", "<1900..2000>"),
    ("PERSIST m:1", "m:1", "<1900..2000>"),
    ("MSETEX 2 x 1 m:2 1 EX 9000", "m:2", "<1900..2000>"),
    ("SET k:1 1", "k:1", "-1"),
    ("SET k:1 1 EX 300; SET k:1 2; MSET k:1 3; GETSET k:1 4", "k:1", "<200..300>"),
    ("SADD s 1; SUNIONSTORE k:1 s; COPY s k:1 REPLACE; RENAME s k:1", "k:1", "<200..300>"),
    ("SET k:1 5 EX 700", "k:1", "<600..700>"),
    ("SET all:1 1 EX 300; SET all:1 2", "all:1", "<200..300>"),
];

#[test]
fn rules_shape_ttls_and_a_replica_without_them_agrees() {
    let ((primary, mut client), (replica, _)) = (start(RULES), start("--ttl-rules x default=5"));
    follow(&replica, &primary);
    for (commands, key, ttl) in CASES {
        client.load(commands.split("; ").map(String::from));
        client.check(&format!("TTL {key}"), ttl);
        assert_same_keys(&replica, &primary);
    }
    assert_eq!(client.stat("ttl_cleared_keys"), 0);
    repeat(&mut client, "SET j:# 1", 0..100);
    assert_same_keys(&replica, &primary);
}

#[test]
fn jitter_spreads_ttls_and_never_lengthens_one() {
    let (_server, mut client) = start(RULES);
    for write in ["SET j:# 1", "SET j:# 1 EX 1000", "EXPIRE j:# 1000"] {
        repeat(&mut client, write, 0..500);
        let replies = client.run_all((0..500).map(|n| format!("TTL j:{n}")));
        let mut ttls = Vec::from_iter(replies.iter().map(|ttl| ttl.as_integer().unwrap()));
        ttls.sort();
        assert!(
            ttls[0] >= 450 && ttls[499] <= 1000 && ttls[499] - ttls[0] > 400,
            "{write}: {ttls:?}"
        );
    }
    let deadline = client.number("PEXPIRETIME j:0");
    client.load(["INCR j:0", "SET j:0 1 KEEPTTL"].map(String::from));
    assert_eq!(client.number("PEXPIRETIME j:0"), deadline);
}

#[test]
fn rules_change_at_run_time_all_or_none() {
    let (_server, mut client) = start("");
    client.check("CONFIG GET ttl-rules", "[\"ttl-rules\", \"\"]");
    client.check("CONFIG SET ttl-rules \"a: KEEP Default=90m b: max=1500ms jitter=5%\"", "+OK");
    for bad in [
        "a:",
        "keep",
        "a: max=0",
        "a: max=1w",
        "a: jitter=5",
        "a: ttl=5",
        "a: keep a: keep",
        "a: default=2h max=1h",
    ] {
        client.check(&format!("CONFIG SET ttl-rules \"{bad}\""), "-ERR CONFIG SET failed<*>");
    }
    client.check("CONFIG GET ttl-rules", "[<*>, \"a: default=90m keep b: max=1500ms jitter=5%\"]");
    client.check("SET a:1 1", "+OK");
    client.check("TTL a:1", "<5300..5400>");
    client.check("CONFIG SET ttl-rules \"\"", "+OK");
    client.check("SET a:1 1", "+OK");
    client.check("TTL a:1", "-1");
}
