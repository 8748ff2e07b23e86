//! Leases prevent stampedes and stale fills.

use potsherd_harness::Client;

use super::{repeat, start};
use crate::support::replication::{assert_same_keys, follow, point_at};
use crate::support::{Talk, eventually, notation, on_each_server};

const FILL: &str = "[\"fill\", \"<*>\"]";

#[track_caller]
fn next_token(client: &mut Client) -> String {
    let reply = client.read().unwrap();
    assert!(notation::matches(FILL, &notation::render(&reply)), "{reply:?}");
    reply.as_items().unwrap()[1].as_str().unwrap().to_owned()
}

#[track_caller]
fn take(client: &mut Client, key: &str) -> String {
    client.start(&format!("CACHE LEASE {key} 600000"));
    next_token(client)
}

fn wait_until_blocked(client: &mut Client, count: u64) {
    eventually("the clients are waiting", || client.stat("blocked_clients") == count);
}

#[test]
fn one_caller_fills_and_then_all_hit() {
    on_each_server("", |_, client| {
        let token = take(client, "k");
        assert!(token.len() == 32 && token != take(client, "other"), "{token}");
        client.check("CACHE LEASE k 100", "[\"wait\", <500000..600000>]");
        client.check("CACHE LEASE k 100 WAIT 1", "[\"wait\", <500000..600000>]");
        client.check("EXISTS k", "0");
        client.check("CACHE FILL k 0123 v", "nil");
        client.check(&format!("CACHE FILL other {token} v"), "nil");
        client.check(&format!("CACHE FILL k {token} v EX 0"), "-ERR invalid expire time<*>");
        client.check(&format!("CACHE FILL k {token} v NX"), "-ERR syntax error");
        client.check(&format!("CACHE FILL k {token} v EX 100"), "+OK");
        client.check(&format!("CACHE FILL k {token} again"), "nil");
        client.check("CACHE LEASE k 100 WAIT 100000", "[\"hit\", \"v\"]");
        client.check("TTL k", "<60..100>");

        client.check("LPUSH list a", "1");
        client.check("CACHE LEASE list 100", "-WRONGTYPE<*>");
        client.check("CACHE LEASE k 0", "-ERR value is out of range<*>");
        client.check("CACHE LEASE k 100 WAIT", "-ERR syntax error");
        client.run_all(["MULTI", "CACHE LEASE other 100 WAIT 100000"]);
        client.check("EXEC", "[[\"wait\", <*>]]");
    });
}

#[test]
fn a_thousand_concurrent_misses_cause_one_fill() {
    let (server, mut observer) = start("");
    let mut clients = Vec::from_iter((0..1000).map(|_| server.client().unwrap()));
    for client in &mut clients {
        client.start("CACHE LEASE page 600000 WAIT 600000");
    }
    wait_until_blocked(&mut observer, 999);
    let has_reply = |client: &Client| {
        client.stream().set_nonblocking(true).unwrap();
        let has_reply = client.stream().peek(&mut [0]).is_ok();
        client.stream().set_nonblocking(false).unwrap();
        has_reply
    };
    eventually("one has a reply", || clients.iter().any(has_reply));
    let mut filler = clients.swap_remove(clients.iter().position(has_reply).unwrap());
    let token = next_token(&mut filler);
    filler.check(&format!("CACHE FILL page {token} html"), "+OK");
    clients.iter_mut().for_each(|client| client.check_next("[\"hit\", \"html\"]"));
}

#[test]
fn whatever_makes_a_fill_stale_ends_its_lease() {
    on_each_server("", |_, client| {
        for commands in [
            "DEL k",
            "UNLINK other k",
            "GETDEL k",
            "EXPIRE k -1",
            "SET k new",
            "SET k new; DEL k",
            "HSET k f v",
            "SET other 1; RENAME other k",
            "SINTERSTORE k none",
            "CACHE PURGE k*",
            "MULTI; CACHE PURGE ?; EXEC",
            "FLUSHDB",
            "FLUSHALL",
            "SWAPDB 0 1; SWAPDB 0 1",
        ] {
            client.check("DEL k", "<0..1>");
            let token = take(client, "k");
            client.load(commands.split("; ").map(String::from));
            assert!(client.run(&format!("CACHE FILL k {token} stale")).is_null(), "{commands}");
        }
        let token = take(client, "k");
        let harmless =
            "GET k; EXPIRE k 5; SET k 1 XX; CACHE PURGE x*; SELECT 1; DEL k; FLUSHDB; SELECT 0";
        client.load(harmless.split("; ").map(String::from));
        client.check(&format!("CACHE FILL k {token} fresh"), "+OK");
    });
}

#[test]
fn the_oldest_waiter_takes_over_a_lease_that_ends() {
    on_each_server("", |server, client| {
        let first_token = take(client, "k");
        let mut waiters = [1, 2, 3, 4].map(|count| {
            let mut waiter = server.client().unwrap();
            let length = if count == 3 { 1 } else { 600_000 };
            waiter.start(&format!("CACHE LEASE k {length} WAIT 600000"));
            wait_until_blocked(client, count);
            waiter
        });
        client.check("DEL k", "0");
        assert_ne!(next_token(&mut waiters[0]), first_token);
        client.check("FLUSHALL", "+OK");
        next_token(&mut waiters[1]);
        client.check("CACHE PURGE *", "0");
        let ended = next_token(&mut waiters[2]);
        let last = next_token(&mut waiters[3]);
        client.check(&format!("CACHE FILL k {ended} late"), "nil");
        client.check(&format!("CACHE FILL k {last} v"), "+OK");
        assert_eq!(client.stat("leased_keys"), 0);
    });
}

#[test]
fn a_fill_is_replicated_and_a_failover_ends_leases() {
    let ((primary, mut old), (replica, mut new)) = (start(""), start(""));
    follow(&replica, &primary);
    let (filled, pending) = (take(&mut old, "a"), take(&mut old, "b"));
    old.check(&format!("CACHE FILL a {filled} v EX 1000"), "+OK");
    assert_same_keys(&replica, &primary);
    new.check("TTL a", "<900..1000>");
    new.check("CACHE LEASE b 100", "-READONLY<*>");

    new.check("REPLICAOF NO ONE", "+OK");
    new.check(&format!("CACHE FILL b {pending} stale"), "nil");
    point_at(&primary, &replica);
    old.check("REPLICAOF NO ONE", "+OK");
    old.check(&format!("CACHE FILL b {pending} stale"), "nil");
}

#[test]
fn leases_count_as_memory_and_cannot_wipe_the_cache() {
    let (_server, mut client) = start("--maxmemory 4mb --maxmemory-policy allkeys-lru");
    repeat(&mut client, "SET page:# <1000*x>", 0..3000);
    let before = client.stat("used_memory");
    let replies = client.run_all((0..1500).map(|n| format!("CACHE LEASE <1000*k>{n} 600000")));
    assert!(replies[1499].as_error().is_some_and(|error| error.starts_with("OOM")));
    assert!(client.stat("used_memory") > before + 300_000);
    assert!(client.number("DBSIZE") > 2000);
    client.check("CACHE LEASE page:2999 100", "[\"hit\", <*>]");
}
