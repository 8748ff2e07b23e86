//! Snapshots and DUMP payloads pass both ways between us and real servers.

use std::process::Command;

use potsherd_harness::{Client, Server, ServerBuilder, Value};

use crate::redis;
use crate::support::snapshots::{
    Folder, check_contents, contents, contents_of_every_type, every_type, items,
};
use crate::support::{SETUPS, Talk, notation};
use crate::tools::output_of;

fn saved_by(writer: ServerBuilder, has_timed_fields: bool) -> Folder {
    let folder = Folder::new();
    let (_writer, mut client) = folder.start(writer, "");
    client.load(every_type(has_timed_fields));
    client.check("SAVE", "+OK");
    folder
}

#[test]
fn others_load_ours_and_the_checker_accepts_it() {
    for (policy, has_timed_fields, readers) in [
        ("allkeys-lru", true, ["redis-server", "redis-server-7.4"]),
        ("allkeys-lfu", false, ["redis-server", "valkey-server-9.1"]),
    ] {
        let writer = SETUPS[1].builder().args(["--maxmemory-policy", policy]);
        let folder = saved_by(writer, has_timed_fields);
        let report = output_of(Command::new("redis-check-rdb").arg(folder.file()));
        assert!(report.contains("RDB looks OK"), "{report}");
        let expected = contents_of_every_type(has_timed_fields);
        for reader in readers {
            let (_reader, mut client) = folder.start(Server::builder(reader), "");
            check_contents(&mut client, &expected);
        }
    }
    let folder = saved_by(SETUPS[1].builder(), false);
    folder.start(Server::builder("redis-server-6.2"), "").1.check("HLEN large-hash", "600");
}

#[test]
fn we_load_what_others_write() {
    for (program, flags, has_timed_fields) in [
        ("redis-server", "--maxmemory-policy allkeys-lru --list-compress-depth 1", true),
        ("redis-server", "--rdbcompression no --rdbchecksum no", true),
        ("redis-server-7.4", "--maxmemory-policy allkeys-lfu", true),
        ("redis-server-6.2", "", false),
        ("valkey-server-9.1", "", true),
    ] {
        let writer = Server::builder(program).args(flags.split_whitespace());
        let folder = saved_by(writer, has_timed_fields);
        let (_reader, mut client) = folder.start(SETUPS[1].builder(), "");
        check_contents(&mut client, &contents_of_every_type(has_timed_fields));
    }
}

pub(crate) fn copy_by_payloads(from: &mut Client, to: &mut Client) {
    for db in ["SELECT 9", "SELECT 0"] {
        assert_eq!([from.run(db), to.run(db)], [Value::ok(), Value::ok()]);
        for key in items(from.run("KEYS *")) {
            let key = key.as_bytes().unwrap();
            let payload = from.call([b"DUMP", key]).unwrap();
            let deadline = from.call([b"PEXPIRETIME", key]).unwrap().as_integer().unwrap();
            let deadline = deadline.max(0).to_string();
            let restore: [&[u8]; _] =
                [b"RESTORE", key, deadline.as_bytes(), payload.as_bytes().unwrap(), b"ABSTTL"];
            assert_eq!(to.call(restore).unwrap(), Value::ok(), "{}", key.escape_ascii());
        }
    }
}

#[test]
fn payloads_pass_both_ways() {
    let (redis, potsherd) = (redis(), SETUPS[1].builder().start().unwrap());
    let (mut theirs, mut ours) = (redis.client().unwrap(), potsherd.client().unwrap());
    theirs.load(every_type(true));
    let expected = contents(&mut theirs);
    copy_by_payloads(&mut theirs, &mut ours);
    check_contents(&mut ours, &expected);
    theirs.check("FLUSHALL", "+OK");
    copy_by_payloads(&mut ours, &mut theirs);
    check_contents(&mut theirs, &expected);
}

#[test]
fn migrate_moves_keys_both_ways() {
    let (redis, potsherd) = (redis(), SETUPS[1].builder().start().unwrap());
    let mut theirs = redis.client().unwrap();
    theirs.load(every_type(true));
    // A time to live would arrive a little later.
    theirs.load(["timed", "large-set", "sorted-set"].map(|key| format!("PERSIST {key}")));
    let expected = contents(&mut theirs);
    for (from, to) in [(&redis, &potsherd), (&potsherd, &redis)] {
        let mut client = from.client().unwrap();
        for db in [0, 9] {
            client.check(&format!("SELECT {db}"), "+OK");
            let names = Vec::from_iter(items(client.run("KEYS *")).iter().map(notation::render));
            let command =
                format!("MIGRATE 127.0.0.1 {} \"\" {db} 30000 KEYS {}", to.port(), names.join(" "));
            client.check(&command, "+OK");
            client.check("DBSIZE", "0");
        }
        check_contents(&mut to.client().unwrap(), &expected);
    }
}
