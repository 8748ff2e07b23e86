//! Servers that follow one another.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, thread};

use potsherd_harness::{Port, Server, Signal};

use super::start;
use crate::support::replication::{
    assert_same_keys, catch_up, field, follow, point_at, wait_for_field,
};
use crate::support::snapshots::{Folder, every_type, stops_cleanly};
use crate::support::{SETUPS, Talk, client_after, eventually};

const READ_ONLY: &str = "-READONLY You can't write against a read only replica.";

/// Runs `test` while a client keeps making writes that must not be applied twice or lost.
fn while_writing(primary: &Server, test: impl FnOnce()) {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let _stop = Stop(&is_done);
        scope.spawn(|| {
            let mut client = primary.client().unwrap();
            for step in (0..).take_while(|_| !is_done.load(Relaxed)) {
                let (db, key) = (step % 3, step % 50);
                let commands = format!(
                    "SELECT {db}; INCR first; INCR second; INCR third; \
                     MULTI; INCR a; INCR b; EXEC; SADD s{key} {step} x{step}; SPOP s{key}; \
                     RPUSH l {step}; LMOVE l m{key} LEFT RIGHT; \
                     HINCRBYFLOAT h {key} 0.1; SET t{key} {step} EX 1000; ZINCRBY z 1 {key}"
                );
                client.load(commands.split("; ").map(String::from));
            }
        });
        test();
    });
}

#[test]
fn a_chain_syncs_under_load_and_shows_only_prefixes() {
    let [primary, middle, last] = [1, 3, 0].map(|setup| start(setup, "--repl-backlog-size 64mb"));
    client_after(&primary, &[]).load(every_type(true));
    client_after(&last, &["SET stale 1"]);
    while_writing(&primary, || {
        follow(&middle, &primary);
        follow(&last, &middle);
        for replica in [&middle, &last] {
            let mut reader = replica.client().unwrap();
            for _ in 0..300 {
                let values = reader.run("MGET first second third a b");
                let numbers = values.as_items().unwrap().iter();
                let numbers =
                    Vec::from_iter(numbers.map(|it| it.as_str().map_or(0, |n| n.parse().unwrap())));
                let is_prefix = numbers.iter().rev().is_sorted() && numbers[0] <= numbers[4] + 1;
                assert!(is_prefix && numbers[3] == numbers[4], "{numbers:?}");
            }
        }
        middle.client().unwrap().check("CLIENT KILL TYPE master", "1");
        wait_for_field(&primary, "sync_partial_ok", "1");
        middle.client().unwrap().check("CLIENT KILL TYPE replica", "1");
        wait_for_field(&middle, "sync_partial_ok", "1");
    });
    assert_same_keys(&middle, &primary);
    assert_same_keys(&last, &primary);
    assert_eq!([field(&primary, "sync_full"), field(&middle, "sync_full")], ["1", "1"]);
}

#[test]
fn roles_change_places_without_a_snapshot() {
    let [old, new, other] = [3, 1, 2].map(|setup| start(setup, "--repl-ping-replica-period 3600"));
    follow(&new, &old);
    follow(&other, &old);
    client_after(&old, &["SELECT 1", "SET a 1"]).check("WAIT 2 0", "2");
    catch_up(&new, &old);
    let mut blocked = client_after(&old, &[]);
    blocked.start("BLPOP queue 0");
    wait_for_field(&old, "blocked_clients", "1");

    client_after(&new, &["MULTI", "REPLICAOF NO ONE", "EXEC", "SET b 2", "RPUSH queue 1"]);
    follow(&old, &new);
    follow(&other, &new);
    blocked.check_next("-UNBLOCKED <*>");
    assert_same_keys(&old, &new);
    assert_same_keys(&other, &new);
    assert_eq!([field(&new, "sync_partial_ok"), field(&new, "sync_full")], ["2", "0"]);
}

#[test]
fn either_end_goes_on_after_a_warm_restart() {
    let (folders, port) = ([Folder::new(), Folder::new()], Port::reserve().unwrap());
    let leading = folders[0].using(SETUPS[1].builder().port(&port), "--warm-restart yes");
    let flags = format!("--warm-restart yes --replicaof 127.0.0.1 {port}");
    let following = folders[1].using(SETUPS[3].builder(), &flags);
    let (mut primary, mut replica) = (leading.start().unwrap(), following.start().unwrap());
    wait_for_field(&replica, "master_link_status", "up");
    let mut client = client_after(&primary, &["SELECT 1", "INCR n", "WAIT 1 0"]);
    replica.signal(Signal::SIGTERM).unwrap();
    stops_cleanly(&mut replica);
    client.run("INCR n");
    let replica = following.start().unwrap();
    assert_same_keys(&replica, &primary);
    assert_eq!(field(&primary, "sync_full"), "1");

    // It may still be in the snapshot, and has expired by the time that is loaded.
    client.run_all(["CONFIG SET hz 1", "SET brief 1 PX 1", "INCR n"]);
    client.start("SHUTDOWN");
    stops_cleanly(&mut primary);
    let primary = leading.start().unwrap();
    let mut reader = client_after(&replica, &["SELECT 1"]);
    eventually("the replica has been told", || reader.number("DBSIZE") == 1);
    assert_same_keys(&replica, &primary);
    assert_eq!(field(&primary, "sync_full"), "0");
}

#[test]
fn a_primary_that_went_its_own_way_starts_over() {
    let [old, new] = [1, 2].map(|setup| start(setup, ""));
    follow(&new, &old);
    client_after(&new, &["REPLICAOF NO ONE", "SET kept 1", "SET more <200*x>"]);
    client_after(&old, &["SET lost 1"]);
    follow(&old, &new);
    assert_same_keys(&old, &new);
    assert_eq!(field(&new, "sync_full"), "1");
}

#[test]
fn a_replica_reads_passes_messages_on_and_refuses_writes() {
    let [primary, replica] = [0, 1].map(|setup| start(setup, "--replica-priority 7"));
    let mut queued = client_after(&replica, &["MULTI", "SET k 2"]);
    follow(&replica, &primary);
    queued.check("EXEC", "-EXECABORT Transaction discarded because of: READONLY <*>");
    let mut listener = client_after(&replica, &["SUBSCRIBE news"]);
    let mut leader = client_after(&primary, &["SET k 1", "PUBLISH news far"]);
    listener.check_next("[\"message\", \"news\", \"far\"]");

    let mut client = client_after(&replica, &["PUBLISH news near"]);
    listener.check_next("[\"message\", \"news\", \"near\"]");
    client.check("EVAL \"return redis.call('get', 'k')\" 0", "\"1\"");
    client.check("MSET a 1 b 2", READ_ONLY);
    client.check("EVAL \"return redis.call('del', 'k')\" 0", &format!("{READ_ONLY} script: <*>"));
    client.check("EVAL \"#!lua\\nreturn 1\" 0", READ_ONLY);
    client.check("WAIT 0 0", "-ERR WAIT cannot be used with replica instances.<*>");
    client.check("HELLO 2", "[<*>\"role\", \"replica\"<*>]");
    client.check(
        "ROLE",
        &format!("[\"slave\", \"127.0.0.1\", {}, \"connected\", <1..>]", primary.port()),
    );
    leader.check(
        "ROLE",
        &format!("[\"master\", <1..>, [[\"127.0.0.1\", \"{}\", <*>]]]", replica.port()),
    );
    assert_eq!(client.stat("slave_priority"), 7);

    client.check("CONFIG SET replica-serve-stale-data no", "+OK");
    client.check("GET k", "\"1\"");
    drop(primary);
    wait_for_field(&replica, "master_link_status", "down");
    client.check("GET k", "-MASTERDOWN <*>");
    client.check("CONFIG SET replica-serve-stale-data yes", "+OK");
    client.check("PSYNC ? -1", "-NOMASTERLINK <*>");
}

#[test]
fn wait_and_min_replicas_count_those_that_answer() {
    let (primary, mut replica) = (start(1, "--min-replicas-to-write 1"), start(2, ""));
    let mut client = primary.client().unwrap();
    client.check("SET k 1", "-NOREPLICAS Not enough good replicas to write.");
    follow(&replica, &primary);
    client.check("WAIT 1 0", "1");
    assert_eq!(client.run_all(["SET k 1", "WAIT 1 0", "GET k"]).len(), 3);
    replica.client().unwrap().check("GET k", "\"1\"");
    client.check("WAIT 2 20", "1");

    client.check("CONFIG SET min-replicas-to-write 0", "+OK");
    replica.signal(Signal::SIGSTOP).unwrap();
    eventually("a write goes unconfirmed", || {
        client.run_all(["INCR k", "WAIT 1 20"])[1].as_integer() == Some(0)
    });
    client.start("WAIT 1 0");
    replica.signal(Signal::SIGCONT).unwrap();
    client.check_next("1");
}

#[test]
fn a_replica_logs_in_and_remembers_its_primary() {
    let primary = start(0, "--requirepass sesame");
    client_after(&primary, &["AUTH sesame", "SET k 1"]);
    let file = tempfile::Builder::new().suffix(".toml").tempfile().unwrap();
    let builder = SETUPS[2].builder().config_file(file.path());
    let replica = builder.start().unwrap();
    point_at(&replica, &primary);
    wait_for_field(&replica, "master_link_error", "NOAUTH");
    client_after(&replica, &["CONFIG REWRITE", "CONFIG SET masterauth wrong"]);
    wait_for_field(&replica, "master_link_error", "WRONGPASS");
    assert!(fs::read_to_string(file.path()).unwrap().contains("replicaof"));

    let replica =
        builder.args(["--masteruser", "default", "--masterauth", "sesame"]).start().unwrap();
    wait_for_field(&replica, "master_link_status", "up");
    replica.client().unwrap().check("GET k", "\"1\"");
}

#[test]
fn a_primary_that_is_told_to_stop_waits_for_its_replica() {
    for is_signalled in [true, false] {
        let (mut primary, mut replica) = (start(1, "--shutdown-timeout 600"), start(2, ""));
        follow(&replica, &primary);
        let mut client = client_after(&primary, &["WAIT 1 0"]);
        replica.signal(Signal::SIGSTOP).unwrap();
        // More than the sockets hold.
        client.load((0..24).map(|key| format!("SET {key} <1000000*v>")));
        if is_signalled {
            primary.signal(Signal::SIGTERM).unwrap()
        } else {
            client.start("SHUTDOWN")
        }
        eventually("it waits", || primary.log().unwrap().contains("waiting for replicas"));
        replica.signal(Signal::SIGCONT).unwrap();
        stops_cleanly(&mut primary);
        replica.client().unwrap().check("DBSIZE", "24");
    }
}
