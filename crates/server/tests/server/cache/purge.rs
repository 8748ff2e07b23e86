//! CACHE PURGE.

use super::{repeat, start};
use crate::support::replication::{assert_same_keys, follow};
use crate::support::{Talk, client_after, eventually, on_each_server};

#[test]
fn it_removes_the_matching_keys_of_its_database() {
    on_each_server("--notify-keyspace-events Kg", |server, client| {
        let mut elsewhere = client_after(server, &["SELECT 1", "SET shop:1 kept"]);
        let mut listener = client_after(server, &["SUBSCRIBE __keyspace@0__:shop:7"]);
        repeat(client, "MSET shop:# 1 user:# 1", 0..5000);
        client.check("SET shop:gone 1 PXAT 1", "+OK");
        let replies = client.run_all(["CACHE PURGE shop:*", "DBSIZE", "CACHE PURGE shop:*"]);
        assert_eq!(Vec::from_iter(replies.iter().flat_map(|it| it.as_integer())), [5000, 5000, 0]);
        listener.check_next("[\"message\", <*>, \"del\"]");
        elsewhere.check("GET shop:1", "\"kept\"");
        client.check("EVAL \"return redis.call('cache', 'purge', 'user:?')\" 0", "10");
        client.check("CACHE PURGE <5000*x>", "-ERR the pattern is longer<*>");
    });
}

#[test]
fn it_outlasts_its_client_and_follows_its_database() {
    let (server, mut client) = start("");
    repeat(&mut client, "SET shop:# 1", 0..20_000);
    let mut purger = server.client().unwrap();
    purger.start("CACHE PURGE shop:*");
    eventually("it has begun", || client.number("DBSIZE") < 20_000);
    drop(purger);
    client.check("SWAPDB 0 1", "+OK");
    client.check("SELECT 1", "+OK");
    eventually("it has ended", || client.number("DBSIZE") == 0);
}

#[test]
fn a_replica_gets_plain_deletions() {
    let ((primary, mut client), (replica, mut reader)) = (start(""), start(""));
    follow(&replica, &primary);
    repeat(&mut client, "MSET a:# 1 b:# 1 c:# 1", 0..2000);
    client.check("CACHE PURGE a:*", "2000");
    client.run_all(["MULTI", "CACHE PURGE b:*", "SET b:1 new"]);
    client.check("EXEC", "[2000, +OK]");
    assert_same_keys(&replica, &primary);
    reader.check("DBSIZE", "2001");
    reader.check("CACHE PURGE *", "-READONLY<*>");
    assert!(!reader.text("INFO commandstats").contains("cmdstat_cache|purge:calls=1"));
}
