//! Cluster mode, and changes to the list of members.
//!
//! The first member keeps the slot of "b" (3300) in a cluster of two, and loses that of "a" (15495).

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, thread};

use potsherd_harness::{Client, Port, Server, Value};

use crate::support::cluster::Roster;
use crate::support::snapshots::Folder;
use crate::support::transcript::{Pace, Transcript};
use crate::support::{SETUPS, Talk, client_after, eventually, on_each_setup};

/// Runs `test` on a cluster of one, with room for a second member.
fn on_each_founder(test: impl Fn(&Roster, &Server, &mut Client) + Sync) {
    on_each_setup(|setup| {
        let roster = Roster::new(2);
        let server = roster.member(setup, 0, 1).start().unwrap();
        test(&roster, &server, &mut server.client().unwrap());
    });
}

fn filling(tag: &str, keys: usize) -> String {
    let script = "for i = 1, ARGV[1] do redis.call('set', KEYS[1] .. i, 'old') end";
    format!("EVAL \"{script}\" 1 {{{tag}}} {keys}")
}

fn len(reply: Value) -> usize {
    reply.as_items().unwrap().len()
}

#[test]
fn a_member_answers_as_redis_does() {
    on_each_setup(|setup| {
        let server = Roster::new(2).member(setup, 0, 2).start().unwrap();
        for transcript in Transcript::all_in("cluster") {
            let paces = [Pace::OneAtATime, Pace::Pipelined].into_iter();
            let mismatches = paces.flat_map(|pace| transcript.replay(&server, pace));
            let report: String = mismatches.map(|mismatch| mismatch.to_string()).collect();
            assert!(report.is_empty(), "\n{report}");
        }
    });
}

#[test]
fn members_agree_and_each_key_has_one_home() {
    let (roster, setup) = (Roster::new(3), SETUPS[1]);
    let mut members = roster.start(setup, 3);
    let mut clients: Vec<_> = members.iter().map(|member| member.client().unwrap()).collect();
    let map = clients[0].run("CLUSTER SLOTS");
    assert!(clients.iter_mut().all(|client| client.run("CLUSTER SLOTS") == map));
    for key in 0..600 {
        let replies: Vec<_> = clients.iter_mut().map(|c| c.run(&format!("SET k{key} v"))).collect();
        let home = replies.iter().position(|reply| *reply == Value::ok()).unwrap();
        let address = format!(" {}", members[home].address());
        let is_redirected =
            |reply: &&Value| reply.as_error().is_some_and(|e| e.ends_with(&address));
        assert_eq!(replies.iter().filter(is_redirected).count(), 2, "{replies:?}");
    }
    for client in &mut clients {
        client.check("DBSIZE", "<170..230>");
        assert!(!client.text("INFO shards").contains(":keys=0,"));
    }
    let id = clients[2].text("CLUSTER MYID");
    assert!(clients[0].text("CLUSTER NODES").contains(&format!("{id} {}@", members[2].address())));
    members.pop();
    let restarted = roster.member(setup, 2, 3).start().unwrap();
    assert_eq!(restarted.client().unwrap().text("CLUSTER MYID"), id);
}

#[test]
fn a_lost_slot_is_gone_at_once_and_freed_soon() {
    on_each_founder(|roster, _, client| {
        client.check(&filling("a", 20_000), "nil");
        client.check("SET b kept", "+OK");
        let memory = client.stat("used_memory_dataset");
        // Nothing can run in the background within a transaction.
        client.run_all(["MULTI", &roster.resizing(2), "DBSIZE", "KEYS *", "SCAN 0 COUNT 99999"]);
        client.run_all(["CLUSTER COUNTKEYSINSLOT 15495", "CLUSTER GETKEYSINSLOT 15495 1"]);
        client.run("RANDOMKEY");
        client.check("EXEC", r#"[+OK, 1, ["b"], ["0", ["b"]], 0, [], "b"]"#);
        client.check("GET {a}1", &format!("-MOVED 15495 {}", roster.0[1].address));
        eventually("the keys are freed", || client.stat("used_memory_dataset") < memory / 10);
        assert_eq!([client.stat("expired_keys"), client.stat("evicted_keys")], [0, 0]);
    });
}

#[test]
fn a_slot_that_comes_straight_back_is_empty() {
    on_each_founder(|roster, _, client| {
        client.check(&filling("a", 20_000), "nil");
        client.run_all(["MULTI", &roster.resizing(2), &roster.resizing(1), "DBSIZE"]);
        let replies = client.run_all(["EXEC", "GET {a}1", "SET {a}2 new", "DBSIZE"]);
        assert_eq!(replies[0].as_items().unwrap()[2], Value::Integer(0));
        assert_eq!(replies[1..], [Value::NullBulk, Value::ok(), Value::Integer(1)]);
        client.check("INFO keyspace", "\"<*>db0:keys=1,<*>\"");
        client.check("GET {a}2", "\"new\"");
    });
}

/// A write may be accepted just before its slot goes, and reach its shard just after.
#[test]
fn writes_that_race_with_a_resize_leave_nothing_behind() {
    on_each_founder(|roster, server, client| {
        for _ in 0..10 {
            let is_over = AtomicBool::new(false);
            thread::scope(|scope| {
                for mut writer in [server.client().unwrap(), server.client().unwrap()] {
                    let is_over = &is_over;
                    scope.spawn(move || {
                        while !is_over.load(Relaxed) {
                            writer.run_all((0..200).map(|key| format!("SET {{a}}{key} v")));
                        }
                    });
                }
                eventually("writes arrive", || client.number("DBSIZE") > 0);
                let reply = client.run(&roster.resizing(2));
                is_over.store(true, Relaxed);
                assert_eq!(reply, Value::ok());
            });
            roster.resize(client, 1);
            client.check("EXISTS {a}0 {a}199", "0");
            client.check("DBSIZE", "0");
        }
    });
}

#[test]
fn clients_that_depend_on_a_lost_slot_are_told() {
    on_each_founder(|roster, server, client| {
        let [mut redirected, mut patient] = ["a", "b"].map(|key| {
            let mut blocked = server.client().unwrap();
            blocked.start(&format!("BLPOP {key} 0"));
            blocked
        });
        eventually("both are blocked", || client.stat("blocked_clients") == 2);
        let mut subscriber = client_after(server, &["SSUBSCRIBE a", "SSUBSCRIBE b"]);
        let mut cacher = client_after(server, &["HELLO 3", "CLIENT TRACKING ON", "GET {a}1"]);
        let mut watcher = client_after(server, &["WATCH {a}2"]);
        let mut queuer = client_after(server, &["MULTI", "SET {a}3 v"]);

        roster.resize(client, 2);
        redirected.check_next("-MOVED 15495 <*>");
        subscriber.check_next(r#"["sunsubscribe", "a", 1]"#);
        cacher.check_next(r#"push["invalidate", null]"#);
        queuer.check("EXEC", "-MOVED 15495 <*>");
        queuer.check("PING", "+PONG");
        client.check("SPUBLISH b still", "1");
        client.check("RPUSH b element", "1");
        patient.check_next(r#"["b", "element"]"#);

        roster.resize(client, 1);
        watcher.run_all(["MULTI", "SET {a}2 v"]);
        watcher.check("EXEC", "nil-array");
    });
}

#[test]
fn the_keys_of_a_slot_are_found_in_steps_and_counted_as_they_go() {
    on_each_founder(|_, server, client| {
        client.check(&filling("a", 30_000), "nil");
        assert_eq!(len(client.run("CLUSTER GETKEYSINSLOT 15495 5000")), 5000);
        let replies = client.run_all(["CLUSTER GETKEYSINSLOT 15495 99999", "PING"]);
        let found = replies[0].as_items().unwrap().iter().map(|name| name.as_str().unwrap());
        assert_eq!(found.collect::<std::collections::HashSet<_>>().len(), 30_000);
        assert_eq!(replies[1].as_str(), Some("PONG"));
        client
            .check("EVAL \"return #redis.call('cluster','getkeysinslot',15495,99999)\" 0", "30000");
        server.client().unwrap().start("CLUSTER GETKEYSINSLOT 15495 99999");

        client.check("SET b v PX 1", "+OK");
        eventually("the key expires", || client.number("CLUSTER COUNTKEYSINSLOT 3300") == 0);
        client.check("CONFIG SET maxmemory 1 maxmemory-policy allkeys-random", "+OK");
        eventually("all are evicted", || client.number("CLUSTER COUNTKEYSINSLOT 15495") == 0);
    });
}

#[test]
fn a_member_that_is_left_out_redirects_everything() {
    let roster = Roster::new(2);
    let server = roster.member(SETUPS[1], 1, 2).start().unwrap();
    let mut client = client_after(&server, &["SET a 1"]);
    let id = client.text("CLUSTER MYID");
    roster.resize(&mut client, 1);
    client.check("GET a", &format!("-MOVED 15495 {}", roster.0[0].address));
    client.check("DBSIZE", "0");
    assert_eq!(client.text("CLUSTER MYID"), id);
}

#[test]
fn the_list_follows_its_file_and_survives_a_bad_edit() {
    let (roster, folder) = (Roster::new(2), tempfile::tempdir().unwrap());
    let file = folder.path().join("members.toml");
    let write = |len, epoch| {
        let text = format!("cluster-members = \"{}\"\ncluster-epoch = {epoch}\n", roster.list(len));
        fs::write(&file, text).unwrap();
    };
    write(1, 7);
    let builder = roster.unlisted(SETUPS[3], 0).args(["--cluster-members-file"]).args([&file]);
    let server = builder.start().unwrap();
    let mut client = client_after(&server, &["SET a 1"]);
    client.check(&roster.resizing(2), "-ERR <*>cluster-members-file<*>");

    write(2, 7);
    eventually("it objects", || server.log().unwrap().contains("`cluster-epoch` must change"));
    client.check("GET a", "\"1\"");
    write(2, 8);
    eventually("the slot moves", || client.run("GET a").as_error().is_some());
    assert_eq!([client.stat("cluster_epoch"), client.stat("cluster_slots_owned")], [8, 8192]);
}

#[test]
fn a_snapshot_loads_only_in_the_membership_that_saved_it() {
    let (roster, saved) = (Roster::new(3), Folder::new());
    let member = |index, len| roster.member(SETUPS[1], index, len);
    let (_server, mut client) = saved.start(member(0, 2), "--cluster-epoch 5");
    client.load(["SET b 1".into(), "SAVE".into()]);
    for (index, len, epoch, keys) in [(0, 2, 5, 1), (0, 2, 7, 0), (0, 3, 5, 0), (1, 2, 5, 0)] {
        // The harness's own port, since the first server still has the listed one.
        let builder = member(index, len).port(&Port::reserve().unwrap());
        let copy = Folder::holding(&saved.bytes());
        let (server, mut client) = copy.start(builder, &format!("--cluster-epoch {epoch}"));
        assert_eq!(client.stat("rdb_last_load_keys_loaded"), keys);
        client.check("CLUSTER COUNTKEYSINSLOT 3300", &keys.to_string());
        assert_eq!(server.log().unwrap().contains("starts empty"), keys == 0);
    }
}

#[test]
fn a_snapshot_that_cannot_be_vouched_for_is_not_loaded() {
    let (roster, folder) = (Roster::new(2), Folder::new());
    let member = || roster.member(SETUPS[1], 0, 1);
    let save_and_restart = |flags, commands: &[&str]| {
        let (server, mut client) = folder.start(member(), flags);
        client.run_all(commands);
        assert_eq!(client.stat("rdb_saves"), 1);
        drop(server);
        let (_server, mut client) = folder.start(member(), flags);
        client.check("DBSIZE", "0");
    };
    save_and_restart("", &["SET a 1", "SAVE"]);
    // The cut is made while a slot that has come back still has old keys.
    let [out, back] =
        [(2, 8), (1, 9)].map(|(len, n)| format!("{} cluster-epoch {n}", roster.resizing(len)));
    let first = format!("{} cluster-epoch 7", roster.resizing(1));
    save_and_restart(
        "--cluster-epoch 9",
        &[&first, &filling("a", 20_000), "MULTI", &out, &back, "EXEC", "SAVE"],
    );

    fs::remove_file(folder.file()).unwrap();
    let (_alone, mut client) = folder.start(SETUPS[0].builder(), "");
    client.check("SAVE", "+OK");
    let refusal = folder.using(member(), "--cluster-epoch 9").start().unwrap_err().to_string();
    assert!(refusal.contains("not saved by a member"), "{refusal}");
}
