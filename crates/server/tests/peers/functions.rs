//! Libraries of functions pass both ways between us and real servers.

use potsherd_harness::{Server, Value};

use crate::redis;
use crate::support::replication::{catch_up, field, follow};
use crate::support::snapshots::{Folder, check_libraries, libraries};
use crate::support::{SETUPS, Talk, client_after};
use crate::tools::redis_cli;

fn potsherd() -> Server {
    SETUPS[1].builder().start().unwrap()
}

#[test]
fn libraries_pass_in_snapshots() {
    for other in ["redis-server", "valkey-server-9.1"] {
        let folder = Folder::new();
        let (_writer, mut client) = folder.start(Server::builder(other), "");
        client.load(libraries().into_iter().chain(["SAVE".into()]));
        for reader in [SETUPS[1].builder(), Server::builder(other)] {
            let (_server, mut client) = folder.start(reader, "");
            check_libraries(&mut client);
            client.check("SAVE", "+OK");
        }
    }
}

#[test]
fn libraries_pass_in_payloads() {
    let servers = [redis(), potsherd()];
    let mut clients = servers.each_ref().map(|server| server.client().unwrap());
    clients[0].load(libraries());
    for (from, to) in [(0, 1), (1, 0)] {
        let payload = clients[from].run("FUNCTION DUMP");
        let restore = [b"FUNCTION", &b"RESTORE"[..], payload.as_bytes().unwrap(), b"FLUSH"];
        assert_eq!(clients[to].call(restore).unwrap(), Value::ok());
        check_libraries(&mut clients[to]);
    }
}

#[test]
fn libraries_pass_to_replicas() {
    let redis =
        || Server::builder("redis-server").args("--hz 500 --repl-diskless-sync-delay 0".split(' '));
    for pair in [[redis(), SETUPS[1].builder()], [SETUPS[1].builder(), redis()]] {
        let [primary, replica] = pair.map(|builder| builder.start().unwrap());
        let [counters, texts] = libraries();
        let mut leader = client_after(&primary, &[&counters]);
        follow(&replica, &primary);
        leader.load([&texts, "FUNCTION DELETE texts", &texts, "FCALL bump 1 n"].map(String::from));
        catch_up(&replica, &primary);
        let mut follower = replica.client().unwrap();
        check_libraries(&mut follower);
        follower.check("GET n", "\"1\"");
        assert_eq!(field(&primary, "sync_full"), "1");
    }
}

#[test]
fn redis_cli_fetches_the_libraries_alone() {
    let (server, folder) = (potsherd(), Folder::new());
    client_after(&server, &["SET a 1"]).load(libraries());
    let fetched = redis_cli(&server, "--functions-rdb").arg(folder.file()).output().unwrap();
    assert!(fetched.status.success(), "{fetched:?}");
    let (_redis, mut client) = folder.start(Server::builder("redis-server"), "");
    check_libraries(&mut client);
    client.check("DBSIZE", "0");
}
