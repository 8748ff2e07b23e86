//! Replication to and from Redis, and failover by Redis Sentinel.

use std::fs;
use std::process::Command;

use fastrand::Rng;
use potsherd_harness::{Port, Server, ServerBuilder};

use crate::bits_and_places::{BITMAPS, PLACES, SKETCHES, SORTS};
use crate::grammar::{self, EXPIRY, Family, KEYS, NUMBERS, STRINGS};
use crate::hashes_and_sets::{FIELD_EXPIRY, HASHES, SETS};
use crate::lists_and_sorted_sets::{LISTS, NAME_RANGES, SORTED_SETS};
use crate::random::seeds;
use crate::streams::{CLOCKED, GROUPS, STREAMS};
use crate::support::replication::{assert_same_keys, catch_up, field, follow, wait_for_field};
use crate::support::{SETUPS, Talk, client_after, eventually};
use crate::tools::{output_of, redis_cli};

/// What depends on chance, and so has no place among the commands whose replies are compared.
const CHANCES: Family = &[
    "SADD $key $element+",
    "SPOP $key",
    "EVAL \"redis.call('restore',KEYS[2],ARGV[1],redis.call('dump',KEYS[1]),'replace')\" \
     2 $key $key $milliseconds",
    "SPOP $key #0..3",
    "EVAL \"redis.call('sadd',KEYS[1],ARGV[1],1,2);redis.call('set',KEYS[2],redis.call('spop',KEYS[1]))\" \
     2 $key $key $element",
];

const MIXES: [&[Family]; 11] = [
    &[STRINGS, NUMBERS, KEYS, EXPIRY],
    &[HASHES, FIELD_EXPIRY, FIELD_EXPIRY, CHANCES],
    &[SETS, CHANCES],
    &[LISTS],
    &[SORTED_SETS],
    &[NAME_RANGES],
    &[BITMAPS],
    &[SKETCHES],
    &[PLACES],
    &[SORTS],
    &[STREAMS, GROUPS, GROUPS, CLOCKED],
];

fn redis() -> ServerBuilder {
    Server::builder("redis-server").args("--hz 500 --repl-diskless-sync-delay 0".split(' '))
}

fn potsherd(setup: usize) -> Server {
    SETUPS[setup].builder().start().unwrap()
}

/// The first server is the primary, and each of the others follows the one before it.
fn run_random_commands(chain: &[Server]) {
    let mut client = chain[0].client().unwrap();
    for (index, seed) in seeds().enumerate() {
        let mut rng = Rng::with_seed(seed);
        client.check("FLUSHALL", "+OK");
        for step in 0..20 {
            let families = MIXES[seed as usize % MIXES.len()];
            let mut commands =
                Vec::from_iter((0..25).map(|_| grammar::command(families, &mut rng)));
            if rng.u8(..4) == 0 {
                commands.insert(rng.usize(15..25), "MULTI".into());
                commands.push("EXEC".into());
            }
            client.run_all(commands);
            if (index, step) == (0, 5) {
                chain.windows(2).for_each(|pair| follow(&pair[1], &pair[0]));
            } else if step % 10 == 9 {
                chain[1..].iter().for_each(|replica| assert_same_keys(replica, &chain[0]));
            }
        }
    }
    for server in &chain[..chain.len() - 1] {
        assert_eq!([field(server, "sync_full"), field(server, "sync_partial_ok")], ["1", "0"]);
    }
}

#[test]
fn redis_follows_us_and_passes_our_stream_on() {
    run_random_commands(&[potsherd(1), redis().start().unwrap(), potsherd(2)]);
}

#[test]
fn we_follow_redis_and_pass_its_stream_on() {
    run_random_commands(&[redis().start().unwrap(), potsherd(3), redis().start().unwrap()]);
}

#[test]
fn we_follow_ourselves() {
    run_random_commands(&[potsherd(3), potsherd(1)]);
}

/// The steps of docs/migrating.md.
#[test]
fn a_service_moves_from_redis_and_back() {
    let old = redis().args(["--repl-diskless-sync", "no"]).start().unwrap();
    let new = potsherd(1);
    client_after(&old, &["SET a 1 EX 1000"]);
    follow(&new, &old);
    client_after(&old, &["SET a 2 IFDNE 0000000000000000", "INCREX n EX 1000"]);
    for (from, to) in [(&old, &new), (&new, &old)] {
        client_after(from, &["INCR n", "CLIENT PAUSE 30000 WRITE"]);
        catch_up(to, from);
        client_after(to, &["REPLICAOF NO ONE", "INCR n"]);
        follow(from, to);
        client_after(from, &["CLIENT UNPAUSE"]);
        assert_same_keys(from, to);
        assert_eq!(field(to, "sync_partial_ok"), "1");
    }
    new.client().unwrap().check("MGET a n", "[\"2\", \"5\"]");
}

#[test]
fn failover_hands_over_to_redis_and_back() {
    let (ours, theirs) = (potsherd(1), redis().start().unwrap());
    follow(&theirs, &ours);
    for (from, to) in [(&ours, &theirs), (&theirs, &ours)] {
        client_after(from, &["INCR n", &format!("FAILOVER TO 127.0.0.1 {}", to.port())]);
        wait_for_field(from, "master_link_status", "up");
        client_after(to, &["INCR n"]);
        assert_same_keys(from, to);
        assert_eq!(field(to, "sync_partial_ok"), "1");
    }
}

#[test]
fn redis_cli_fetches_a_snapshot() {
    let server = potsherd(1);
    client_after(&server, &["MSET a 1 b 2"]);
    let file = server.dir().join("fetched.rdb");
    let fetched = redis_cli(&server, "--rdb").arg(&file).output().unwrap();
    assert!(fetched.status.success(), "{fetched:?}");
    assert!(output_of(Command::new("redis-check-rdb").arg(&file)).contains("2 keys read"));
    assert!(redis_cli(&server, "--functions-rdb").arg(&file).output().unwrap().status.success());
    assert!(output_of(Command::new("redis-check-rdb").arg(&file)).contains("0 keys read"));
    assert_eq!(field(&server, "repl_backlog_active"), "0");
}

#[test]
fn neither_kind_of_primary_wipes_the_other_kind_of_replica() {
    let ours = || SETUPS[1].builder();
    for (builder, replica) in [(ours(), redis()), (redis(), ours())] {
        let builder = builder.port(&Port::reserve().unwrap());
        let (primary, replica) = (builder.start().unwrap(), replica.start().unwrap());
        client_after(&primary, &["SET precious 1"]);
        follow(&replica, &primary);
        drop(primary);
        let primary = builder.start().unwrap();
        eventually("the replica holds back", || replica.log().unwrap().contains("restarted empty"));
        // The first PING is the harness's, and each attempt starts with another.
        eventually("it has tried again", || {
            !field(&primary, "cmdstat_ping").starts_with("calls=2,")
        });
        assert_eq!(field(&primary, "sync_full"), "0");
        replica.client().unwrap().check("GET precious", "\"1\"");
    }
}

/// With `is_quick`, the primary is back before Sentinel can have missed it.
fn fail_over(is_quick: bool) {
    let builder = SETUPS[1].builder().port(&Port::reserve().unwrap());
    let primary = builder.start().unwrap();
    let [chosen, other] = [(3, "10"), (2, "20")].map(|(setup, priority)| {
        SETUPS[setup].builder().args(["--replica-priority", priority]).start().unwrap()
    });
    let mut client = client_after(&primary, &["SET precious 1"]);
    follow(&chosen, &primary);
    follow(&other, &primary);
    client.check("WAIT 2 0", "2");

    let file = tempfile::NamedTempFile::new().unwrap();
    let rules = format!(
        "sentinel monitor main 127.0.0.1 {} 1\nsentinel down-after-milliseconds main 600000\n",
        primary.port()
    );
    fs::write(file.path(), rules).unwrap();
    let sentinel = Server::builder("redis-sentinel").config_file(file.path()).start().unwrap();
    let mut watcher =
        client_after(&sentinel, &["SENTINEL DEBUG info-period 200 publish-period 200"]);
    eventually("Sentinel knows both replicas", || {
        let replicas = watcher.run("SENTINEL REPLICAS main");
        let is_linked = |it: &&potsherd_harness::Value| {
            it.field("master-link-status").and_then(|status| status.as_str()) == Some("ok")
        };
        replicas.as_items().unwrap().iter().filter(is_linked).count() == 2
    });

    drop(primary);
    let early = is_quick.then(|| builder.start().unwrap());
    if is_quick {
        wait_for_field(&chosen, "master_link_error", "restarted empty");
    }
    watcher.check("SENTINEL SET main down-after-milliseconds 2000", "+OK");
    eventually("Sentinel has promoted a replica", || {
        let address = watcher.run("SENTINEL GET-MASTER-ADDR-BY-NAME main");
        address.as_items().unwrap()[1].as_str() == Some(&chosen.port().to_string())
    });
    watcher.check("SENTINEL SET main down-after-milliseconds 600000", "+OK");
    client_after(&chosen, &["INCR precious"]).check("GET precious", "\"2\"");

    let old = early.unwrap_or_else(|| builder.start().unwrap());
    for replica in [&other, &old] {
        wait_for_field(replica, "master_port", &chosen.port().to_string());
        assert_same_keys(replica, &chosen);
    }
}

#[test]
fn sentinel_promotes_a_replica_and_attaches_the_old_primary_to_it() {
    fail_over(false);
}

#[test]
fn sentinel_replaces_a_primary_that_is_back_at_once_but_empty() {
    fail_over(true);
}
