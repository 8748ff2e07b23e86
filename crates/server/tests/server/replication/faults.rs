//! Links that go wrong, and the limits on memory.

use super::played::{EMPTY_SNAPSHOT, End, HISTORY};
use super::start;
use crate::support::replication::{assert_same_keys, field, follow, wait_for_field};
use crate::support::{Talk, client_after, eventually, on_each_server};

/// Sends the commands, and waits until they have been applied.
fn apply(primary: &mut End, offset: &mut usize, commands: &[&str]) {
    *offset += primary.send(commands) + primary.send(&["REPLCONF GETACK *"]);
    while primary.next() != format!("REPLCONF ACK {offset}") {}
}

#[test]
fn a_replica_hides_what_has_expired_and_leaves_its_removal_to_the_primary() {
    on_each_server("--hz 500", |server, client| {
        let ((mut primary, _), offset) = (End::primary_of(server), &mut 0);
        let expired = ["SET k 5 PXAT 1000", "HSETEX h PXAT 1000 FIELDS 1 f 5", "HSET h g 1"];
        apply(&mut primary, offset, &expired);
        for _ in 0..20 {
            client.check("GET k", "nil");
            client.check("KEYS *", "[\"h\"]");
            client.check("HGETALL h", "[\"g\", \"1\"]");
            client.check("RANDOMKEY", "\"h\"");
            client.check("DBSIZE", "2");
        }
        // The primary's clock may be behind.
        let revivals =
            ["INCR k", "PERSIST k", "HSETEX h FXX KEEPTTL FIELDS 1 f 7", "HPERSIST h FIELDS 1 f"];
        apply(&mut primary, offset, &revivals);
        client.check("GET k", "\"6\"");
        client.check("HGET h f", "\"7\"");

        apply(&mut primary, offset, &["PEXPIREAT k 1000"]);
        client.check("REPLICAOF NO ONE", "+OK");
        eventually("it expires keys itself", || client.number("DBSIZE") == 1);
    });
}

#[test]
fn an_unknown_command_stops_the_link_just_before_its_transaction() {
    let server = start(1, "");
    let (mut primary, listener) = End::primary_of(&server);
    let applied = primary.send(&["SET a 1"]);
    let rest = ["MULTI", "SET b 1", "NOVELTY c", "EXEC", "SET d 1"];
    primary.send(&rest);
    for _ in 0..2 {
        let (mut primary, request) = End::accept(&listener);
        assert_eq!(request, format!("PSYNC {HISTORY} {}", applied + 1));
        primary.write(b"+CONTINUE\r\n");
        assert_eq!(primary.next(), format!("REPLCONF ACK {applied}"));
        assert_eq!(field(&server, "master_link_status"), "down");
        primary.send(&rest);
    }
    assert!(field(&server, "master_link_error").contains("NOVELTY"));
    assert!(server.log().unwrap().contains("cannot apply: NOVELTY"));
    server.client().unwrap().check("KEYS *", "[\"a\"]");
}

#[test]
fn a_command_that_fails_calls_for_a_snapshot_and_half_of_one_costs_no_keys() {
    let server = start(3, "");
    let (mut primary, listener) = End::primary_of(&server);
    primary.send(&["SET a 1", "LPUSH a 2"]);
    let (mut primary, request) = End::accept(&listener);
    assert_eq!(request, "PSYNC ? -1");
    assert!(
        field(&server, "master_link_error")
            .starts_with("lpush from the primary failed here: WRONGTYPE")
    );

    primary.write(format!("+FULLRESYNC {HISTORY} 0\r\n$EOF:{HISTORY}\r\n").as_bytes());
    primary.write(EMPTY_SNAPSHOT);
    drop(primary);
    End::accept(&listener);
    server.client().unwrap().check("GET a", "\"1\"");
}

#[test]
fn a_silent_primary_is_given_up() {
    let server = start(0, "");
    let (_primary, listener) = End::primary_of(&server);
    client_after(&server, &["CONFIG SET repl-timeout 1"]);
    assert_eq!(End::accept(&listener).1, format!("PSYNC {HISTORY} 1"));
}

#[test]
fn a_replica_with_the_same_limit_loses_just_the_keys_that_its_primary_evicts() {
    let flags = "--maxmemory 16mb --maxmemory-policy allkeys-lru --repl-backlog-size 100kb";
    let (primary, replica) = (start(1, flags), start(3, flags));
    follow(&replica, &primary);
    let mut client = primary.client().unwrap();
    for hundred in 0..30 {
        client.load((0..100).map(|key| format!("SET {hundred}:{key} <10000*v>")));
        client.check("WAIT 1 0", "1");
    }
    client.check("CONFIG SET maxmemory 0", "+OK");
    assert!(client.stat("evicted_keys") > 1000);
    assert_same_keys(&replica, &primary);
    assert_eq!([field(&replica, "evicted_keys"), field(&primary, "sync_full")], ["0", "1"]);
}

#[test]
fn a_replica_stops_at_its_own_limit_and_goes_on_when_that_is_raised() {
    const LIMIT: u64 = 16 << 20;
    let primary = start(2, "--repl-backlog-size 64mb");
    let replica = start(1, &format!("--maxmemory {LIMIT} --maxmemory-policy allkeys-lru"));
    follow(&replica, &primary);
    client_after(&primary, &[]).load((0..2400).map(|key| format!("SET {key} <10000*v>")));
    wait_for_field(&replica, "master_link_error", "maxmemory");

    let mut client = replica.client().unwrap();
    let keys = client.number("DBSIZE");
    assert!(client.stat("used_memory_dataset") <= LIMIT && keys > 0);
    client.check("EXISTS 0", "1");
    client.check(&format!("EXISTS {}", keys - 1), "1");
    client.check("CONFIG SET maxmemory 0", "+OK");
    assert_same_keys(&replica, &primary);
    assert_eq!(field(&primary, "sync_full"), "1");
}

#[test]
fn a_replica_that_does_not_read_costs_bounded_memory() {
    for (setup, limit) in
        [(1, "client-output-buffer-limit \"replica 4mb 0 0\""), (2, "maxmemory 32mb")]
    {
        let server = start(setup, "");
        let mut client = client_after(&server, &[&format!("CONFIG SET {limit}")]);
        let _replica = End::replica_of(&server);
        for _ in 0..60 {
            client.check("SET k <500000*v>", "+OK");
            assert!(client.stat("repl_backlog_histlen") < 9 << 20);
        }
        assert_eq!(client.stat("connected_slaves"), 0);
        assert_eq!(client.stat("client_output_buffer_limit_disconnections"), 1);
        assert!(client.stat("repl_backlog_histlen") < 2 << 20);
    }
}

#[test]
fn a_replica_that_stalls_in_its_snapshot_holds_up_the_next_only_until_the_timeout() {
    let (primary, replica) = (start(1, ""), start(2, ""));
    let mut client = primary.client().unwrap();
    client.load((0..30).map(|key| format!("SET {key} <1000000*v>")));
    let mut stalled = client_after(&primary, &["REPLCONF capa eof"]);
    stalled.start("PSYNC ? -1");
    wait_for_field(&primary, "slave0", "send_bulk");
    client.check("CONFIG SET repl-timeout 1", "+OK");
    wait_for_field(&primary, "connected_slaves", "0");
    client.check("CONFIG SET repl-timeout 60", "+OK");
    follow(&replica, &primary);
    replica.client().unwrap().check("DBSIZE", "30");
}
