//! Concurrent clients see one order of commands, whichever shards hold the keys.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use potsherd_harness::{Client, Server, Value};

use crate::support::{Talk, on_each_server};

const ROUNDS: usize = 400;

/// Enough keys that they span shards, whatever the hash.
fn each_key(spell: impl Fn(usize) -> String) -> Vec<String> {
    (0..12).map(spell).collect()
}

fn keys() -> String {
    each_key(|key| format!("k{key}")).join(" ")
}

fn pairs(value: usize) -> String {
    each_key(|key| format!("k{key} {value}")).join(" ")
}

/// Runs `write(client, writer, round)` on several connections, and `read` on two more until the
/// writers are done.
fn race(
    server: &Server,
    writers: usize,
    write: impl Fn(&mut Client, usize, usize) + Sync,
    read: impl Fn(&mut Client) + Sync,
) {
    let writers_done = &AtomicBool::new(false);
    let (write, read) = (&write, &read);
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(move || {
                let mut client = server.client().unwrap();
                read(&mut client);
                while !writers_done.load(Relaxed) {
                    read(&mut client);
                }
            });
        }
        let spawn = |writer| {
            scope.spawn(move || {
                let mut client = server.client().unwrap();
                (0..ROUNDS).for_each(|round| write(&mut client, writer, round));
            })
        };
        let handles: Vec<_> = (0..writers).map(spawn).collect();
        let failures = handles.into_iter().filter_map(|handle| handle.join().err()).count();
        writers_done.store(true, Relaxed);
        assert_eq!(failures, 0);
    });
}

fn count(reply: &Value) -> u64 {
    reply.as_str().map_or(0, |digits| digits.parse().unwrap())
}

fn check_all_equal(client: &mut Client) {
    let reply = client.run(&format!("MGET {}", keys()));
    let values = reply.as_items().unwrap();
    assert!(values.iter().all(|value| *value == values[0]), "{values:?}");
}

#[test]
fn others_see_only_a_prefix_of_a_pipeline() {
    on_each_server("", |server, client| {
        let write = |client: &mut Client, _, _| client.load(each_key(|key| format!("INCR k{key}")));
        race(server, 1, write, |client| {
            // Read last to first: a key written earlier can never be behind.
            let replies = client.run_all(each_key(|key| format!("GET k{key}")).iter().rev());
            assert!(replies.iter().map(count).is_sorted(), "{replies:?}");
        });
        client.check("GET k11", &format!("\"{ROUNDS}\""));
    });
}

#[test]
fn mget_never_sees_half_of_an_mset_or_del() {
    on_each_server("", |server, _| {
        let write = |client: &mut Client, writer, round| match round % 4 {
            0 => assert!([0, 12].contains(&client.number(&format!("DEL {}", keys())))),
            1 => client.check(&format!("MSETNX {}", pairs(writer)), "<0..1>"),
            _ => client.check(&format!("MSET {}", pairs(writer * ROUNDS + round)), "+OK"),
        };
        race(server, 3, write, check_all_equal);
    });
}

#[test]
fn transactions_are_atomic() {
    let transaction = |commands: Vec<String>| [vec!["MULTI".into()], commands, vec!["EXEC".into()]];
    on_each_server("", |server, client| {
        let write = |client: &mut Client, writer, _| {
            let mut commands = each_key(|key| format!("INCR k{key}"));
            // One writer's transactions need a loan, and the other's do not.
            commands.extend((writer == 0).then(|| "COPY k0 copy REPLACE".into()));
            client.run_all(transaction(commands).concat());
        };
        race(server, 2, write, |client| {
            check_all_equal(client);
            let replies =
                client.run_all(transaction(each_key(|key| format!("GET k{key}"))).concat());
            let values = replies.last().unwrap().as_items().unwrap();
            assert!(values.iter().all(|value| *value == values[0]), "{values:?}");
        });
        assert_eq!(count(&client.run("GET k0")), 2 * ROUNDS as u64);
    });
}

#[test]
fn keys_of_one_msetex_expire_together() {
    on_each_server("--hz 500", |server, _| {
        let write = |client: &mut Client, _, round| {
            client.check(&format!("MSETEX 12 {} NX PX 2", pairs(round)), "<0..1>");
        };
        race(server, 2, write, check_all_equal);
    });
}

#[test]
fn a_renamed_key_is_always_in_exactly_one_place() {
    on_each_server("", |server, client| {
        client.check("SET k0 token EX 1000", "+OK");
        let write = |client: &mut Client, writer, _| {
            // Writers pass the token in different directions, so their loans cross.
            let stride = [1, 5, 11][writer];
            client.run_all(each_key(|key| format!("RENAME k{key} k{}", (key + stride) % 12)));
        };
        race(server, 3, write, |client| {
            client.check(&format!("EXISTS {}", keys()), "1");
            client.check("DBSIZE", "1");
            client.check("KEYS *", "[\"k<0..11>\"]");
        });
        let holder = client.text("RANDOMKEY");
        client.check(&format!("TTL {holder}"), "<1..1000>");
    });
}

#[test]
fn flushall_never_splits_an_mset() {
    on_each_server("", |server, _| {
        let write = |client: &mut Client, writer, round| match writer {
            0 => client.check("FLUSHALL", "+OK"),
            _ => client.check(&format!("MSET {}", pairs(round)), "+OK"),
        };
        race(server, 2, write, |client| assert!([0, 12].contains(&client.number("DBSIZE"))));
    });
}

#[test]
fn an_acknowledged_write_is_visible_on_every_connection() {
    on_each_server("", |server, _| {
        let mut clients: Vec<_> = (0..5).map(|_| server.client().unwrap()).collect();
        for round in 0..ROUNDS {
            let key = round % 12;
            clients[round % 5].check(&format!("SET k{key} {round}"), "+OK");
            clients[(round + 2) % 5].check(&format!("GET k{key}"), &format!("\"{round}\""));
        }
    });
}

#[test]
fn no_increment_is_lost() {
    on_each_server("", |server, client| {
        let write = |client: &mut Client, _, _| client.load(each_key(|key| format!("INCR k{key}")));
        race(server, 4, write, |client| client.check("COPY k0 copy REPLACE", "<0..1>"));
        check_all_equal(client);
        assert_eq!(count(&client.run("GET k0")), 4 * ROUNDS as u64);
    });
}
