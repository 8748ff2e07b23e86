//! PREFIXES, HOTKEYS, CURVE and the counters in INFO.

use potsherd_harness::{Client, Value};

use super::{figure, read_through, repeat, rows, start};
use crate::MIB;
use crate::support::{Talk, client_after, on_each_server};

fn prefix(client: &mut Client, name: &str) -> Value {
    let rows = rows(client, "CACHE PREFIXES", "prefixes");
    let found = rows.iter().find(|row| row.field("prefix").unwrap().as_str() == Some(name));
    found.unwrap_or_else(|| panic!("no {name} in {rows:?}")).clone()
}

#[track_caller]
fn assert_near(row: &Value, name: &str, expected: f64, tolerance: f64) {
    let got = figure(row, name);
    assert!((got - expected).abs() <= tolerance, "{name} is {got}, not {expected}, in {row:?}");
}

#[test]
fn only_overwrites_that_remove_a_ttl_are_counted() {
    on_each_server("", |_, client| {
        client.load(["SADD set 1", "ZADD zset 1 a", "SET plain 1"].map(String::from));
        for (commands, cleared) in [
            ("SET k 2", 1),
            ("GETSET k 2", 1),
            ("MSET k 2 other 3", 1),
            ("SUNIONSTORE k set", 1),
            ("ZUNIONSTORE k 1 zset", 1),
            ("COPY plain k REPLACE", 1),
            ("SET temporary 1; RENAME temporary k", 1),
            ("EVAL \"redis.call('set', KEYS[1], 2)\" 1 k", 1),
            ("SET k 2 KEEPTTL; SET k 3 EX 50; SET k 4 NX; INCR k; APPEND k 0", 0),
            ("PERSIST k; SET k 2", 0),
            ("GETEX k PERSIST", 0),
            ("DEL k; SET k 2", 0),
        ] {
            client.load(["SET k 1 EX 100", "CONFIG RESETSTAT"].map(String::from));
            client.load(commands.split("; ").map(String::from));
            assert_eq!(client.stat("ttl_cleared_keys"), cleared, "{commands}");
        }
    });
}

#[test]
fn info_tells_what_the_policy_could_evict() {
    let (_server, mut client) = start("--maxmemory-policy volatile-lru");
    repeat(&mut client, "SET kept:# <1000*x>", 0..1000);
    assert_eq!(client.stat("used_memory_evictable"), 0);
    repeat(&mut client, "SET cached:# <1000*x> EX 100", 0..500);
    assert!((500_000..550_000).contains(&client.stat("used_memory_evictable")));
    client.check("CONFIG SET maxmemory-policy allkeys-lru", "+OK");
    assert!(client.stat("used_memory_evictable") > 1_500_000);
}

#[test]
fn a_small_cache_s_prefixes_are_exact() {
    on_each_server("", |_, client| {
        repeat(client, "SET shop:session:# <100*x> EX 100", 0..400);
        repeat(client, "SET shop:session:# <100*x>", 0..100);
        repeat(client, "HSET user:#:cart item 1", 0..50);
        repeat(client, "GET shop:session:#", 200..500);
        let sessions = prefix(client, "shop:session");
        for (name, expected) in [
            ("keys", 400.0),
            ("no_ttl_share", 0.25),
            ("hits", 200.0),
            ("misses", 100.0),
            ("evictions", 0.0),
            ("ttls_cleared", 100.0),
        ] {
            assert_near(&sessions, name, expected, 0.0);
        }
        assert_near(&sessions, "bytes", 400.0 * 140.0, 4000.0);
        assert_near(&prefix(client, "user:*:cart"), "keys", 50.0, 0.0);
        assert_eq!(rows(client, "CACHE PREFIXES COUNT 1", "prefixes"), [sessions]);
        client.check("CACHE PREFIXES COUNT 0", "-ERR value is out of range<*>");
        client.check("CACHE PREFIXES MATCH a", "-ERR syntax error");
    });
}

#[test]
fn a_large_cache_s_prefixes_are_near_and_its_statistics_small_whatever_its_keys() {
    let (_server, mut client) = start("");
    let mut random = fastrand::Rng::with_seed(1);
    let mut word = |len| String::from_iter((0..len).map(|_| random.char('g'..='z')));
    repeat(&mut client, "SET order:# <100*x>", 0..30_000);
    client.check("SETRANGE video:1 20000000 x", "20000001");
    client.load((0..20_000).map(|_| format!("SET user:{}:cart 1", word(8))));
    client.load((0..20_000).map(|_| format!("GET {}:{}:<300*x>", word(9), word(30))));

    assert_near(&prefix(&mut client, "order"), "keys", 30_000.0, 3000.0);
    assert_near(&prefix(&mut client, "order"), "bytes", 3.8e6, 5e5);
    assert_near(&prefix(&mut client, "user"), "keys", 20_000.0, 3000.0);
    assert_near(&prefix(&mut client, "video"), "bytes", 2e7, 5e6);
    assert_near(&prefix(&mut client, "*"), "misses", 20_000.0, 2000.0);
    assert!(client.stat("mem_statistics") < 3 * MIB);
}

#[test]
fn hot_keys_are_found_under_any_policy() {
    for policy in ["noeviction", "allkeys-lru", "volatile-adaptive"] {
        let (_server, mut client) = start(&format!("--maxmemory-policy {policy}"));
        client.check("SET read 1", "+OK");
        let commands = |n: usize| {
            [
                format!("GET cold:{n}"),
                ["GET read", "INCR written", "GET read", "GET absent", "GET read", "INCR written"]
                    [n % 6]
                    .into(),
            ]
        };
        client.load((0..6000).flat_map(commands));
        let hot = rows(&mut client, "CACHE HOTKEYS COUNT 3", "keys");
        let names =
            Vec::from_iter(hot.iter().map(|row| row.field("key").unwrap().as_str().unwrap()));
        assert_eq!(names, ["read", "written", "absent"]);
        assert_near(&hot[0], "share", 0.25, 0.05);
        let shard = client.info_field(&format!("shard{}", figure(&hot[0], "shard"))).unwrap();
        assert!(shard.contains("keyspace_hits=3000,"), "{shard}");
    }
}

/// With even traffic, any policy hits as often as the cache has room.
#[test]
fn the_curve_foretells_the_misses_at_other_sizes() {
    let (_server, mut client) = start("--maxmemory 1mb --maxmemory-policy allkeys-adaptive");
    assert_eq!(rows(&mut client, "CACHE CURVE", "points"), []);
    let mut random = fastrand::Rng::with_seed(1);
    let keys = Vec::from_iter((0..90_000).map(|_| random.usize(..12_000)));
    read_through(&mut client, &keys[..60_000]);
    client.check("CONFIG RESETSTAT", "+OK");
    let today = read_through(&mut client, &keys[60_000..]) as f64 / 30_000.0;

    let points = rows(&mut client, "CACHE CURVE", "points");
    assert_eq!(points.len(), 5);
    for point in &points {
        let factor = figure(point, "factor");
        assert_near(point, "bytes", factor * MIB as f64, factor * 50_000.0);
        assert_near(point, "miss_ratio", (1.0 - (1.0 - today) * factor).max(0.0), 0.08);
    }
    assert_near(&points[2], "miss_ratio", today, 0.01);
    assert!(figure(&prefix(&mut client, "page"), "evictions") > 10_000.0);
}

#[test]
fn the_forms_without_a_key_need_every_key() {
    let (server, mut admin) = start("");
    admin.check("ACL SETUSER shop on nopass +@all ~shop:*", "+OK");
    admin.check("ACL SETUSER reader on nopass +@all %R~*", "+OK");
    let [mut shop, mut reader] =
        ["shop", "reader"].map(|name| client_after(&server, &[&format!("AUTH {name} x")]));
    for report in ["PREFIXES", "HOTKEYS", "CURVE", "DOCTOR"] {
        shop.check(&format!("CACHE {report}"), "-NOPERM <*> needs access to all keys");
        assert_eq!(reader.run(&format!("CACHE {report}")).as_error(), None);
    }
    for client in [&mut shop, &mut reader] {
        client.check("CACHE PURGE shop:*", "-NOPERM <*>");
        client.check("EVAL \"return redis.call('cache', 'purge', '*')\" 0", "-ERR ACL failure<*>");
        client.check("CACHE LEASE other 100", "-NOPERM <*>");
        client.check("CACHE FILL other 0 v", "-NOPERM <*>");
    }
    shop.check("CACHE LEASE shop:1 100", "[\"fill\", <*>]");
}
