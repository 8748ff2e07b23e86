//! What trips a watch, and what does not.

use potsherd_harness::{Client, Value};

use crate::support::{Talk, client_after, eventually, on_each_server};

fn is_tripped(watcher: &mut Client) -> bool {
    let replies = watcher.run_all(["MULTI", "PING", "EXEC"]);
    assert_eq!(replies[2].as_error(), None);
    replies[2] == Value::NullArray
}

/// Each case is a command that makes `k`, and what another client does while `k` is watched.
fn check_cases(must_trip: bool, cases: &[(&str, &str)]) {
    on_each_server("", |server, other| {
        let mut watcher = server.client().unwrap();
        for (setup, action) in cases {
            other.load(["FLUSHALL", "SELECT 0", "SET source v", setup].map(String::from));
            watcher.check("WATCH a b c k d e", "+OK");
            other.run_all(action.split(';'));
            assert_eq!(is_tripped(&mut watcher), must_trip, "{setup}, then {action}");
        }
    });
}

#[test]
fn any_write_that_succeeds_trips_a_watch() {
    check_cases(
        true,
        &[
            ("SET k v", "SET k v"),
            ("SET k 1", "INCRBY k 0"),
            ("HSET k f v", "HSET k f v"),
            ("PING", "SET k v;DEL k"),
            ("SET k v", "EXPIRE k 100"),
            ("SET k v EX 100", "PERSIST k"),
            ("HSET k f v", "HEXPIRE k 100 FIELDS 1 f"),
            ("SET k v", "RENAME k elsewhere"),
            ("SET k v", "RENAME source k"),
            ("SET k v", "MOVE k 1"),
            ("PING", "COPY source k"),
            ("SET k v", "SINTERSTORE k none"),
            ("RPUSH k v", "LPOP k"),
            ("RPUSH k v", "LTRIM k 1 0"),
            ("SADD k v", "SPOP k"),
            ("SADD k v", "SMOVE k elsewhere v"),
            ("HSET k f v", "HDEL k f"),
            ("ZADD k 1 v", "ZPOPMIN k"),
            ("PING", r#"EVAL "redis.call('SET', 'k', 1)" 0"#),
            ("SET k v", "FLUSHDB"),
            ("SET k v", "SELECT 1;FLUSHALL ASYNC"),
            ("SET k v", "SWAPDB 0 1"),
            ("PING", "SELECT 1;SET k v;SWAPDB 0 1"),
        ],
    );
}

#[test]
fn a_refused_or_empty_write_does_not() {
    check_cases(
        false,
        &[
            ("SET k v", "GET k;TOUCH k;COPY k elsewhere"),
            ("SET k v", "SET k w NX;SET k w IFEQ x;MSETNX k w other w;RENAMENX source k"),
            ("SET k v", "INCR k;LPUSH k v;HSET k f v;SET k v EX 0"),
            ("SET k v", "PERSIST k;EXPIRE k 100 XX;RENAME k k"),
            ("SET k v", "CONFIG SET maxmemory 1;SET k w;CONFIG SET maxmemory 0"),
            ("SADD k v", "SADD k v;SREM k other"),
            ("HSET k f v", "HSETNX k f w;HDEL k other;HINCRBY k f 1"),
            ("ZADD k 1 v", "ZADD k 1 v;ZADD k GT 0 v;ZREM k other"),
            ("RPUSH k v", "LREM k 0 other;LSET k 5 w;LINSERT k BEFORE other w"),
            ("PING", "DEL k;LPOP k;SWAPDB 0 1;FLUSHALL"),
            ("SET k v", "SELECT 1;SET k w;FLUSHDB;SWAPDB 1 2"),
        ],
    );
}

#[test]
fn expiry_trips_a_watch() {
    on_each_server("", |server, other| {
        let mut watcher = server.client().unwrap();
        // One write, so that the watch starts before the deadline.
        watcher.load(["SET k v PX 500", "WATCH k"].map(String::from));
        eventually("the key expires", || other.stat("expired_keys") == 1);
        assert!(is_tripped(&mut watcher));
    });
}

#[test]
fn eviction_trips_a_watch() {
    on_each_server("--maxmemory-policy allkeys-lru", |server, other| {
        let mut watcher = server.client().unwrap();
        watcher.load(["SET k v", "WATCH k"].map(String::from));
        other.check("CONFIG SET maxmemory 1", "+OK");
        eventually("the key is evicted", || other.stat("evicted_keys") == 1);
        assert!(is_tripped(&mut watcher));
    });
}

#[test]
fn exec_is_refused_whole_if_memory_has_run_out_since_its_writes_were_queued() {
    on_each_server("", |server, admin| {
        let mut client = client_after(server, &["SET a 1", "MULTI", "DEL a", "SET b 1"]);
        admin.check("CONFIG SET maxmemory 1", "+OK");
        client.check("EXEC", "-EXECABORT Transaction discarded because of: OOM <*>");
        client.check("MGET a b", r#"["1", nil]"#);
    });
}

#[test]
fn a_transaction_dies_with_its_connection() {
    on_each_server("", |server, other| {
        server.client().unwrap().load(["WATCH k", "MULTI", "SET k v"].map(String::from));
        eventually("the client is gone", || other.stat("connected_clients") == 1);
        other.check("EXISTS k", "0");
        assert_eq!(other.stat("watching_clients"), 0);
    });
}
