//! `maxmemory` and its policies.

use std::ops::RangeInclusive;
use std::thread;
use std::time::Duration;

use potsherd_harness::{Client, Value};

use crate::MIB;
use crate::support::{Talk, client_after, eventually, on_each_server};

const OOM: &str = "-OOM command not allowed when used memory > 'maxmemory'.";

fn oom() -> Value {
    Value::Error(OOM[1..].into())
}

/// Room for the buffers of the connection that asks.
const SLACK: u64 = MIB / 4;

/// Keys with a common prefix, and 1000-byte values.
#[derive(Clone, Copy)]
struct Group(&'static str, usize);

const FAVOURED: Group = Group("favoured", 1000);
const PLAIN: Group = Group("plain", 3000);
const PERSISTENT: Group = Group("persistent", 500);
const NEW: Group = Group("new", 1500);

impl Group {
    fn each(self, command: &str, arguments: &str) -> impl Iterator<Item = String> {
        (0..self.1).map(move |index| format!("{command} {}:{index} {arguments}", self.0))
    }

    fn write(self, client: &mut Client, expiry: &str) {
        client.load(self.each("SET", &format!("<1000*x> {expiry}")));
    }

    fn read(self, client: &mut Client) {
        client.load(self.each("GET", ""));
    }

    fn percent_left(self, client: &mut Client) -> usize {
        let replies = client.run_all(self.each("EXISTS", ""));
        100 * replies.iter().filter(|reply| **reply == Value::Integer(1)).count() / self.1
    }
}

fn limit_to_current_use(client: &mut Client) -> u64 {
    let limit = client.stat("used_memory");
    client.check(&format!("CONFIG SET maxmemory {limit}"), "+OK");
    limit
}

/// Fills the cache, lets `favour` mark one group, and writes over a third as much again.
/// Evicting at random leaves about 70% of each old group.
fn overflow(policy: &str, favour: fn(&mut Client), favoured_left: RangeInclusive<usize>) {
    let volatile = policy.starts_with("volatile");
    let expiry = if volatile { "EX 10000" } else { "" };
    on_each_server(&format!("--maxmemory-policy {policy}"), |_, client| {
        if volatile {
            PERSISTENT.write(client, "");
        }
        FAVOURED.write(client, expiry);
        PLAIN.write(client, expiry);
        favour(client);
        let (keys, limit) = (client.number("DBSIZE"), limit_to_current_use(client));
        NEW.write(client, expiry);

        assert!(client.stat("used_memory") <= limit + SLACK);
        client.check("CONFIG SET maxmemory 0", "+OK");
        let lost = keys + NEW.1 as i64 - client.number("DBSIZE");
        assert!((1200..2200).contains(&lost), "{lost} keys made room for {}", NEW.1);
        assert_eq!(client.stat("evicted_keys"), lost as u64);
        let left = FAVOURED.percent_left(client);
        assert!(favoured_left.contains(&left), "{left}% of the favoured keys are left");
        assert!(!volatile || PERSISTENT.percent_left(client) == 100);
    });
}

/// Idle times are kept in whole seconds.
fn let_keys_age() {
    thread::sleep(Duration::from_millis(2100));
}

fn read_lately(client: &mut Client) {
    let_keys_age();
    FAVOURED.read(client);
}

fn read_often(client: &mut Client) {
    (0..50).for_each(|_| FAVOURED.read(client));
    PLAIN.read(client);
}

fn modified_lately(client: &mut Client) {
    let_keys_age();
    FAVOURED.write(client, "KEEPTTL");
    let_keys_age();
    PLAIN.read(client);
}

#[test]
fn allkeys_lru_keeps_what_was_read_lately() {
    overflow("allkeys-lru", read_lately, 88..=100);
}

#[test]
fn volatile_lru_keeps_what_was_read_lately() {
    overflow("volatile-lru", read_lately, 88..=100);
}

#[test]
fn allkeys_lfu_keeps_what_is_read_often() {
    overflow("allkeys-lfu", read_often, 88..=100);
}

#[test]
fn volatile_lfu_keeps_what_is_read_often() {
    overflow("volatile-lfu", read_often, 88..=100);
}

#[test]
fn allkeys_lrm_keeps_what_was_modified_lately() {
    overflow("allkeys-lrm", modified_lately, 88..=100);
}

#[test]
fn volatile_lrm_keeps_what_was_modified_lately() {
    overflow("volatile-lrm", modified_lately, 88..=100);
}

#[test]
fn allkeys_adaptive_keeps_what_is_read_again() {
    overflow("allkeys-adaptive", |client| FAVOURED.read(client), 95..=100);
}

#[test]
fn volatile_adaptive_keeps_what_is_read_again() {
    overflow("volatile-adaptive", |client| FAVOURED.read(client), 95..=100);
}

#[test]
fn the_adaptive_policy_does_not_keep_unread_keys_for_being_small() {
    let flags = "--maxmemory 4mb --maxmemory-policy allkeys-adaptive";
    on_each_server(flags, |_, client| {
        client.load(Group("small", 20_000).each("SET", "<200*x>"));
        let large = Group("large", 1500);
        large.each("SET", "<8000*x>").for_each(|command| client.check(&command, "+OK"));
        let held = large.percent_left(client) as u64 * 15 * 8000;
        assert!(held > 3 * MIB, "{held}");
    });
}

#[test]
fn changing_the_policy_loses_no_key_and_each_goes_on_evicting() {
    on_each_server("--maxmemory 6mb", |_, client| {
        PLAIN.write(client, "EX 10000");
        let policies = ["allkeys-lfu", "allkeys-adaptive", "allkeys-lru", "volatile-adaptive"];
        for policy in policies {
            client.check(&format!("CONFIG SET maxmemory-policy {policy}"), "+OK");
            PLAIN.read(client);
        }
        client.check("DBSIZE", "3000");
        for policy in policies {
            client.check(&format!("CONFIG SET maxmemory-policy {policy}"), "+OK");
            Group(policy, 3000).write(client, "EX 10000");
            client.check("DBSIZE", "<5000..6000>");
        }
    });
}

#[test]
fn allkeys_random_favours_nothing() {
    overflow("allkeys-random", read_often, 50..=85);
}

#[test]
fn volatile_random_favours_nothing() {
    overflow("volatile-random", read_often, 50..=85);
}

#[test]
fn volatile_ttl_keeps_what_lives_longest() {
    overflow("volatile-ttl", |client| client.load(FAVOURED.each("EXPIRE", "90000")), 88..=100);
}

#[test]
fn with_nothing_to_evict_writes_fail_while_reads_and_deletes_go_on() {
    for policy in ["noeviction", "volatile-lru", "volatile-ttl"] {
        on_each_server(&format!("--maxmemory 8mb --maxmemory-policy {policy}"), |_, client| {
            let mut store = |key| client.run(&format!("SET k{key} <10000*x>")) == Value::ok();
            let stored = (0..2000).take_while(|key| store(*key)).count();
            assert!((400..850).contains(&stored), "{stored} values of 10 kB fit in 8 MiB");
            assert!(client.stat("used_memory") <= 8 * MIB + SLACK);

            client.check("MSET a <500000*x> b 1 c 1 d 1", OOM);
            client.check("EXISTS a b c d", "0");
            client.check("GET k0", "\"<10000*x>\"");
            assert_eq!((client.number("DBSIZE"), client.stat("evicted_keys")), (stored as i64, 0));
            client.load((0..100).map(|key| format!("DEL k{key}")));
            client.check("SET again <10000*x>", "+OK");
        });
    }
}

#[test]
fn a_delete_makes_room_for_the_next_write_of_its_pipeline() {
    on_each_server("", |_, client| {
        client.check("SETRANGE big 3999999 x", "4000000");
        client.check("CONFIG SET maxmemory 3mb", "+OK");
        let replies = client.run_all(["SET a 1", "DEL big", "SET b 2"]);
        assert_eq!(replies, [oom(), Value::Integer(1), Value::ok()]);
    });
}

#[test]
fn a_pipeline_of_small_requests_for_large_values_stops_at_the_limit() {
    on_each_server("--maxmemory 8mb", |_, client| {
        for write in ["SETBIT # 8000000 1", "SETRANGE # 1000000 x", "BITFIELD # SET i64 #125000 1"]
        {
            let replies = client.run_all((0..40).map(|n| write.replacen('#', &n.to_string(), 1)));
            assert_eq!(replies[39], oom(), "{write}");
            assert!(client.stat("used_memory") < 9 * MIB + SLACK, "{write}");
            client.check("FLUSHALL", "+OK");
            eventually("the memory is back", || client.stat("used_memory") < MIB);
        }
    });
}

#[test]
fn a_write_that_cannot_fit_is_refused() {
    on_each_server("--maxmemory 8mb", |_, client| {
        client.check("SETRANGE k 100000000 x", OOM);
        client.check("SETBIT k 800000000 1", OOM);
        client.check("BITFIELD k SET u8 #100000000 1", OOM);
        client.check("SET k <9000000*x>", OOM);
        client.load(["SET v1 <100000*x>".into(), "RPUSH ones".to_owned() + &" 1".repeat(100)]);
        client.check("SORT ones GET v* STORE k", OOM);
        client.check("EXISTS k", "0");
    });
}

#[test]
fn nothing_is_evicted_for_a_request_that_can_never_fit() {
    on_each_server("--maxmemory 4mb --maxmemory-policy volatile-lru", |server, client| {
        Group("persistent", 2000).write(client, "");
        Group("volatile", 1500).write(client, "EX 10000");
        let replies =
            client.run_all(["SET k <2500000*x>", "PING", "MSET a <9000000*x> b 1", "PING"]);
        assert_eq!(
            replies,
            [0, 1, 0, 1].map(|at| [oom(), Value::Simple("PONG".into())][at].clone())
        );
        let replies = client.run_all(["MULTI", "SET a 1", "ECHO <60000000*x>", "EXEC"]);
        assert!(replies[2] == oom() && replies[3].as_error().unwrap().starts_with("EXECABORT"));
        assert_eq!((client.number("DBSIZE"), client.stat("evicted_keys")), (3500, 0));
        assert!(server.peak_resident_bytes().unwrap() < 55 * MIB, "the request was kept");
    });
}

#[test]
fn however_low_the_limit_only_clients_with_large_buffers_are_dropped() {
    on_each_server("--maxmemory 1 --maxmemory-clients 100kb", |server, client| {
        let half_sent = |first: &str, len: usize| {
            let mut client = client_after(server, &[first]);
            _ = client.send_raw(format!("*2\r\n$4\r\nECHO\r\n${len}\r\n{}", "x".repeat(len)));
            client
        };
        let mut spared: Vec<_> = (0..20).map(|_| (half_sent("PING", 30_000), 30_000)).collect();
        spared.push((half_sent("CLIENT NO-EVICT on", 900_000), 900_000));
        for mut hoarder in [(); 2].map(|()| half_sent("PING", 500_000)) {
            hoarder.check_closed("");
        }
        assert_eq!(client.stat("evicted_clients"), 2);
        for (mut client, len) in spared {
            client.send_raw("\r\n").unwrap();
            assert_eq!(client.read().unwrap().as_str().map(str::len), Some(len));
            client.check("PING", "+PONG");
        }
    });
}

#[test]
fn one_shard_may_hold_everything_and_gives_way_to_the_others() {
    on_each_server("--maxmemory-policy allkeys-random", |_, client| {
        let tagged = Group("{one-shard}", 6000);
        tagged.write(client, "");
        let limit = limit_to_current_use(client);
        NEW.write(client, "");
        assert!(client.stat("used_memory") <= limit + SLACK);
        assert!((65..90).contains(&tagged.percent_left(client)));
        assert!(NEW.percent_left(client) > 70);
    });
}

#[test]
fn lowering_the_limit_evicts_without_a_write() {
    on_each_server("--maxmemory-policy allkeys-lru", |_, client| {
        Group("k", 12_000).write(client, "");
        client.check("CONFIG SET maxmemory 6mb", "+OK");
        eventually("memory is within the limit", || client.stat("used_memory") <= 6 * MIB + SLACK);
        client.check("DBSIZE", "<3000..6300>");
    });
}

#[test]
fn the_limit_holds_under_concurrent_writers() {
    on_each_server("--maxmemory 8mb --maxmemory-policy allkeys-lfu", |server, observer| {
        thread::scope(|scope| {
            let writers = ["a", "b", "c", "d"].map(|prefix| {
                scope.spawn(move || Group(prefix, 10_000).write(&mut server.client().unwrap(), ""))
            });
            while !writers.iter().all(|writer| writer.is_finished()) {
                let used = observer.stat("used_memory");
                assert!(used <= 9 * MIB, "{used}");
            }
        });
        observer.check("DBSIZE", "<4000..8400>");
    });
}
