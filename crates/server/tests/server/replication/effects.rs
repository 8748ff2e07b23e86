//! What a primary sends, and in which order.

use std::thread;

use potsherd_harness::{Client, Server};

use super::played::End;
use super::start;
use crate::support::{Talk, client_after, eventually, notation, on_each_server};

const NO_PINGS: &str = "--repl-ping-replica-period 3600";

/// Commands, and a pattern for their effects. `<*>` stands for a deadline.
const CASES: &[(&str, &str)] = &[
    ("set a 1; GET a; DEL none; SETNX a 2", "SELECT 0; SET a 1"),
    ("SET a 2 IFEQ 1 GET EX 100", "SET a 2 PXAT <1000000000000..>"),
    (
        "SET a 3 EXAT 7000000000; INCRBYFLOAT a 0.5",
        "SET a 3 PXAT 7000000000000; SET a 3.5 PXAT 7000000000000",
    ),
    ("GETEX a PERSIST; EXPIREAT a 7000000001 NX", "PERSIST a; PEXPIREAT a 7000000001000"),
    ("EXPIRE a -1; SETEX a 100 x; DELEX a IFEQ x", "DEL a; SET a x PXAT <1000000000000..>; DEL a"),
    ("MSETEX 2 a 1 b 2 PXAT 7000000000000", "MULTI; SET a 1 PXAT <*>; SET b 2 PXAT <*>; EXEC"),
    ("DEL a none b; INCR a; LPUSH a x", "MULTI; DEL a; DEL b; EXEC; INCR a"),
    ("SADD s 1 2; SPOP s; SPOP s 5", "SADD s 1 2; SREM s <1..2>; UNLINK s"),
    ("CONFIG SET lazyfree-lazy-server-del no; SADD s 1; SPOP s 1", "SADD s 1; DEL s"),
    ("SET s 1; GETDEL s", "SET s 1; DEL s"),
    (
        "RPUSH l 1 2 3; BRPOP none l 0; BLMOVE l m LEFT LEFT 0",
        "RPUSH l 1 2 3; RPOP l; LMOVE l m LEFT LEFT",
    ),
    ("BLMPOP 0 1 l LEFT; ZADD z 1 a; BZPOPMIN z 0", "LPOP l 1; ZADD z 1 a; ZPOPMIN z"),
    (
        "RPUSH *\\n 1 2; LMPOP 2 none *\\n RIGHT COUNT 9; ZADD z 1 a 2 b; ZMPOP 1 z MAX COUNT 9",
        "RPUSH *\n 1 2; RPOP *\n 2; ZADD z 1 a 2 b; ZPOPMAX z 2",
    ),
    (
        "HSETEX h PXAT 7000000000000 FIELDS 1 f 1; HGETEX h PERSIST FIELDS 1 f",
        "MULTI; HSET h f 1; HPEXPIREAT h 7000000000000 FIELDS 1 f; EXEC; HPERSIST h FIELDS 1 f",
    ),
    (
        "HINCRBYFLOAT h f 0.5; HEXPIRE h 100 FIELDS 1 f",
        "HSET h f 1.5; HPEXPIREAT h <1000000000000..> FIELDS 1 f",
    ),
    ("HGETDEL h FIELDS 1 f", "HDEL h f"),
    ("SETBIT k 0 1; SETBIT k 0 1; BITFIELD k GET u8 0 SET u1 0 1", "SETBIT k 0 1"),
    ("PFADD p a; PFADD p a; PFCOUNT p p; PFCOUNT p; PFCOUNT p", "PFADD p a; PFCOUNT p"),
    ("SORT m; SORT m STORE k; SORT none STORE k", "RESTORE k 0 <*> REPLACE ABSTTL; DEL k"),
    (
        "GEOADD g 0 0 a; GEORADIUS g 0 0 1 m; GEORADIUS g 0 0 1 m STOREDIST j STORE k",
        "GEOADD g 0 0 a; RESTORE k 0 <*> REPLACE ABSTTL",
    ),
    ("MULTI; SET b 1; FLUSHALL; SET c 1; EXEC", "MULTI; SET b 1; FLUSHALL; SET c 1; EXEC"),
    (
        "MULTI; GET b; SELECT 1; SET b 2; PUBLISH c m; EXEC",
        "MULTI; SELECT 1; SET b 2; PUBLISH c m; EXEC",
    ),
    ("SELECT 0; SET a 1; PUBLISH c m; SET b 1", "SELECT 0; SET a 1; PUBLISH c m; SET b 1"),
    (
        "EVAL \"redis.call('del','a') redis.set_repl(redis.REPL_NONE) redis.call('del','b') \
         redis.set_repl(redis.REPL_ALL) redis.call('del','c') redis.set_repl(0)\" 0; SET d 1",
        "MULTI; DEL a; DEL c; EXEC; SET d 1",
    ),
];

/// The effects so far, which are those before a last one that this causes.
fn effects(client: &mut Client, replica: &mut End) -> String {
    client.run("PUBLISH the end");
    let effects = std::iter::repeat_with(|| replica.next());
    Vec::from_iter(effects.take_while(|effect| effect != "PUBLISH the end")).join("; ")
}

#[test]
fn commands_are_sent_as_their_effects() {
    on_each_server(NO_PINGS, |server, client| {
        let mut replica = End::replica_of(server);
        for (commands, expected) in CASES {
            client.run_all(commands.split("; "));
            let sent = effects(client, &mut replica);
            assert!(notation::matches(expected, &sent), "{commands} gave {sent}, not {expected}");
        }
    });
}

#[test]
fn expiry_and_served_clients_are_effects_too() {
    on_each_server(NO_PINGS, |server, client| {
        let mut replica = End::replica_of(server);
        client.check("SET k v PX 1", "+OK");
        client.check("HSET h f 1 g 2", "2");
        client.check("HPEXPIRE h 1 FIELDS 1 f", "[1]");
        eventually("both have expired", || {
            client.stat("expired_keys") + client.stat("expired_subkeys") == 2
        });
        let sent = effects(client, &mut replica);
        assert!(sent.contains("; DEL k") && sent.contains("; HDEL h f"), "{sent}");

        let mut waiter = server.client().unwrap();
        waiter.start("BLPOP other queue 0");
        eventually("it is blocked", || client.stat("blocked_clients") == 1);
        client.run("RPUSH queue 1");
        waiter.check_next("[\"queue\", \"1\"]");
        let sent = effects(client, &mut replica);
        assert_eq!(sent, "RPUSH queue 1; LPOP queue");

        // The pop comes after the whole transaction, whichever shards that goes on to.
        waiter.start("BLPOP queue 0");
        eventually("it is blocked", || client.stat("blocked_clients") == 1);
        let sets = Vec::from_iter((0..9).map(|key| format!("SET k{key} v"))).join("; ");
        let transaction = format!("MULTI; RPUSH queue 2; {sets}; EXEC");
        client.run_all(transaction.split("; "));
        waiter.check_next("[\"queue\", \"2\"]");
        assert_eq!(effects(client, &mut replica), transaction + "; LPOP queue");
    });
}

#[test]
fn a_hidden_field_is_removed_before_a_command_treats_it_as_missing() {
    let server = start(1, NO_PINGS);
    let mut client = client_after(&server, &[]);
    client.load((0..600).map(|field| format!("HSET h {field} 5")));
    let mut replica = End::replica_of(&server);
    client.run("HPEXPIRE h 2 FIELDS 1 7");
    eventually("it has expired", || client.number("HEXISTS h 7") == 0);
    client.check("HINCRBY h 7 1", "1");
    let sent = effects(&mut client, &mut replica).replace("MULTI; ", "");
    assert!(sent.contains("HDEL h 7; HINCRBY h 7 1"), "{sent}");
}

/// Each writer's keys lie on all shards. It takes turns on two connections.
fn write_in_order(server: &Server, writer: usize, count: usize) {
    let mut clients = [server.client().unwrap(), server.client().unwrap()];
    let commands = Vec::from_iter((0..count).map(|step| format!("SET {writer}:{step} {step}")));
    for (turn, batch) in commands.chunks(if writer == 0 { 1 } else { 7 * writer }).enumerate() {
        clients[turn % 2].run_all(batch);
    }
}

#[test]
fn the_stream_keeps_the_order_that_clients_saw() {
    const WRITERS: usize = 4;
    const COUNT: usize = 1500;
    for setup in [1, 3] {
        let server = &start(setup, NO_PINGS);
        let mut replica = End::replica_of(server);
        thread::scope(|scope| {
            (0..WRITERS)
                .for_each(|writer| _ = scope.spawn(move || write_in_order(server, writer, COUNT)));
        });
        let mut next = [0; WRITERS];
        assert_eq!(replica.next(), "SELECT 0");
        for _ in 0..WRITERS * COUNT {
            let effect = replica.next();
            let writer: usize = effect[4..5].parse().unwrap();
            assert_eq!(effect, format!("SET {writer}:{0} {0}", next[writer]));
            next[writer] += 1;
        }
    }
}

#[test]
fn sync_gives_a_snapshot_and_then_the_stream() {
    let server = start(1, NO_PINGS);
    let mut client = client_after(&server, &["SET old value"]);
    let (mut replica, header) = End::ask(&server, "SYNC");
    let snapshot = replica.snapshot(&header);
    assert!(snapshot.starts_with(b"REDIS") && snapshot.windows(5).any(|bytes| bytes == b"value"));
    client.run("SET new value");
    assert_eq!(effects(&mut client, &mut replica), "SELECT 0; SET new value");
}

#[test]
fn a_primary_with_no_replica_left_stops_keeping_a_history() {
    let server = start(1, "--repl-backlog-ttl 1");
    let mut client = client_after(&server, &[]);
    for _ in 0..2 {
        let mut replica = End::replica_of(&server);
        client.run("MSET a 1 b 2 c 3");
        assert!(effects(&mut client, &mut replica).contains("MSET a 1; MSET b 2; MSET c 3"));
        drop(replica);
        eventually("the backlog has gone", || client.stat("repl_backlog_active") == 0);
        client.run("MSET a 4 b 5 c 6");
    }
}
