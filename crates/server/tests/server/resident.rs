//! `maxmemory` as a bound on the process, and memory going back to the system.

use std::ops::Range;
use std::thread;

use potsherd_harness::{Client, Server, Value};

use crate::MIB;
use crate::support::{SETUPS, Talk, eventually};

const LIMIT: u64 = 64 * MIB;
/// Buffers can grow by this much between two measurements, whatever the limit.
const LAG: u64 = 5 * MIB;

/// These tests move hundreds of megabytes, so they keep to one setup for each driver.
fn on_two_servers(flags: &str, test: impl Fn(&Server, &mut Client) + Sync) {
    thread::scope(|scope| {
        for setup in [SETUPS[1], SETUPS[2]] {
            let test = &test;
            let run = move || {
                let server = setup.builder().args(flags.split_whitespace()).start().unwrap();
                test(&server, &mut server.client().unwrap());
            };
            thread::Builder::new().name(setup.to_string()).spawn_scoped(scope, run).unwrap();
        }
    });
}

/// Runs `command` for each number, with a value of `size` bytes as its last argument.
fn write(client: &mut Client, numbers: Range<u64>, size: usize, command: impl Fn(u64) -> String) {
    let value = "x".repeat(size);
    for batch in Vec::from_iter(numbers).chunks(200_000 / size.max(200) + 1) {
        let lines: Vec<_> = batch.iter().map(|number| command(*number)).collect();
        let commands = lines.iter().map(|line| line.split(' ').chain([value.as_str()]));
        for reply in client.pipeline(commands).unwrap() {
            assert_eq!(reply.as_error(), None, "{}", lines[0]);
        }
    }
}

/// Keys named for their size, whose values add up to `bytes`.
fn set(client: &mut Client, bytes: u64, size: usize) {
    write(client, 0..bytes / size as u64, size, |number| format!("SET {size}:{number}"));
}

#[track_caller]
fn check_peak(server: &Server) {
    let peak = server.peak_resident_bytes().unwrap();
    assert!(peak < LIMIT + LAG, "the peak was {} MiB", peak / MIB);
}

#[track_caller]
fn check_bounded_and_full(server: &Server, client: &mut Client) {
    check_peak(server);
    let data = client.stat("used_memory_dataset");
    assert!(data > LIMIT / 2, "only {} MiB hold data", data / MIB);
}

#[test]
fn the_limit_holds_while_values_grow_and_shrink() {
    on_two_servers("--maxmemory 64mb --maxmemory-policy allkeys-random", |server, client| {
        for size in [600, 5000, 60_000, 900] {
            set(client, LIMIT, size);
            check_bounded_and_full(server, client);
        }
    });
}

#[test]
fn the_limit_holds_while_strings_replace_collections() {
    on_two_servers("--maxmemory 64mb --maxmemory-policy allkeys-adaptive", |server, client| {
        // They grow side by side, so that each page holds pieces of many.
        write(client, 0..40_000, 700, |number| format!("HSET hash:{} {number}", number % 200));
        write(client, 0..40_000, 700, |number| format!("RPUSH list:{}", number % 200));
        client.check("CONFIG SET maxmemory-policy allkeys-random", "+OK");
        set(client, LIMIT / 2, 3000);
        check_bounded_and_full(server, client);
    });
}

#[test]
fn collections_that_remain_are_moved_together_unharmed() {
    on_two_servers("", |server, client| {
        let (empty, keys) = (server.resident_bytes().unwrap(), 40);
        write(client, 0..40_000, 240, |number| format!("HSET hash:{} {number}", number % keys));
        write(client, 0..20_000, 1000, |number| format!("RPUSH list:{}", number % keys));
        let member = |number| format!("{number:0200}");
        client.load((0..20_000).map(|n| format!("ZADD ranked:{} {n} {}", n % keys, member(n))));
        write(client, 0..10_000, 500, |number| format!("XADD log:{} * field", number % keys));
        client.load(["hash", "list", "ranked", "log"].map(|it| format!("COPY {it}:0 {it}:copy")));
        let read = [
            "HGETALL hash:0",
            "LRANGE list:0 0 -1",
            "ZRANGE ranked:0 0 -1 WITHSCORES",
            "XRANGE log:0 - +",
        ];
        let before = client.run_all(read);

        let doomed = (0..keys).filter(|key| key % 10 > 0);
        client.load(doomed.map(|key| format!("DEL hash:{key} list:{key} ranked:{key} log:{key}")));
        eventually("the pages are back", || server.resident_bytes().unwrap() < empty + 17 * MIB);
        assert_eq!(client.run_all(read), before);
        client.check(&format!("ZSCORE ranked:0 {}", member(400)), "\"400\"");
        // Moving what a copy shares must leave the counts right.
        client.check("CACHE PURGE *", "20");
        assert_eq!(client.stat("used_memory_dataset"), 0);
    });
}

#[test]
fn a_lower_limit_and_a_flush_give_memory_back() {
    on_two_servers("--maxmemory-policy allkeys-random", |server, client| {
        let empty = server.resident_bytes().unwrap();
        set(client, LIMIT, 2000);
        set(client, LIMIT, 40_000);
        client.check("CONFIG SET maxmemory 64mb", "+OK");
        eventually("the process is within the limit", || {
            client.check("SET meanwhile v", "+OK");
            server.resident_bytes().unwrap() < LIMIT
        });
        assert!(client.stat("used_memory_dataset") > LIMIT / 2);
        client.check("FLUSHALL", "+OK");
        eventually("all is back", || server.resident_bytes().unwrap() < empty + 10 * MIB);
    });
}

#[test]
fn scripts_take_their_memory_from_the_keys() {
    on_two_servers("--maxmemory 64mb --maxmemory-policy allkeys-lru", |server, client| {
        set(client, LIMIT, 5000);
        for number in 0..100 {
            let script = format!("return {number} --{}", "x".repeat(100_000));
            std::assert_matches!(client.call(["SCRIPT", "LOAD", &script]).unwrap(), Value::Bulk(_));
        }
        set(client, LIMIT / 8, 6000);
        check_peak(server);
    });
}

#[test]
fn clients_that_hoard_buffers_are_dropped_before_the_cache_is_lost() {
    let flags = "--maxmemory 64mb --maxmemory-policy allkeys-lru --maxmemory-clients 10%";
    on_two_servers(flags, |server, client| {
        set(client, LIMIT, 5000);
        let keys = client.number("DBSIZE");
        let unfinished = format!("*2\r\n$4\r\nECHO\r\n$3000000\r\n{}", "x".repeat(2_000_000));
        let hoard = |_| {
            let mut hoarder = server.client().unwrap();
            _ = hoarder.send_raw(&unfinished);
            hoarder
        };
        let _hoarders: Vec<_> = (0..60).map(hoard).collect();
        eventually("most are dropped", || client.stat("evicted_clients") >= 50);
        assert!(client.number("DBSIZE") > keys / 2);
        // A core that waits for its CPU is slow to drop its clients.
        assert!(server.peak_resident_bytes().unwrap() < LIMIT + 4 * LAG);
    });
}

#[test]
fn a_value_larger_than_the_room_for_buffers_can_be_set_and_read() {
    on_two_servers("--maxmemory 64mb --maxmemory-policy allkeys-adaptive", |_, client| {
        set(client, LIMIT, 50_000);
        let value = vec![b'v'; 16 << 20];
        assert_eq!(client.call([b"SET", b"big", &value[..]]).unwrap(), Value::ok());
        assert!(client.run("GET big") == Value::bulk(value));
        assert!(client.number("DBSIZE") > 200, "the cache made room for it twice");
    });
}
