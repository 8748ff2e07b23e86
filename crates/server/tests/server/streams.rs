//! What transcripts cannot show of streams: waiting, memory, snapshots and replicas.

use potsherd_harness::{Client, Server, Value};

use crate::support::replication::{assert_same_keys, follow};
use crate::support::snapshots::{Folder, check_contents, contents, contents_after, every_stream};
use crate::support::{SETUPS, Talk, client_after, eventually, on_each_server};

/// Version 0.1.0 wrote it after the commands of `every_stream`. It must never be replaced.
const FIRST_FORMAT: &[u8] = include_bytes!("../snapshots/streams-0.1.0.rdb");

/// A client that is blocked in `command`.
fn waiting(server: &Server, command: &str) -> Client {
    let (mut client, mut observer) = (server.client().unwrap(), server.client().unwrap());
    let id = client.number("CLIENT ID");
    client.start(command);
    eventually("it waits", || observer.text(&format!("CLIENT LIST ID {id}")).contains("flags=b"));
    client
}

fn fill(client: &mut Client, key: &str, entries: usize) {
    let script = "for n = 1, ARGV[1] do redis.call('xadd', KEYS[1], n, 'job', 'payload-' .. n) end";
    client.check(&format!("EVAL \"{script}\" 1 {key} {entries}"), "nil");
}

#[test]
fn every_reader_gets_what_follows_its_position() {
    on_each_server("", |server, client| {
        client.check("XADD a 1-0 old 1", "\"1-0\"");
        let mut ahead = waiting(server, "XREAD BLOCK 0 STREAMS a 2-0");
        let mut one = waiting(server, "XREAD BLOCK 0 STREAMS a $");
        let mut many = waiting(server, "XREAD BLOCK 0 STREAMS a b c d e $ $ $ $ +");
        assert_eq!(client.stat("total_blocking_keys"), 5);
        client.run_all([
            "SET b text",
            "DEL b",
            "MULTI",
            "XADD a 2-0 n 2",
            "XADD e 7-0 n 7",
            "EXEC",
        ]);
        one.check_next(r#"[["a", [["2-0", ["n", "2"]]]]]"#);
        many.check_next(r#"[["a", [["2-0", ["n", "2"]]]], ["e", [["7-0", ["n", "7"]]]]]"#);
        client.run_all(["MULTI", "XADD a 3-0 n 3", "XDEL a 3-0", "EXEC", "XADD a 4-0 n 4"]);
        ahead.check_next(r#"[["a", [["4-0", ["n", "4"]]]]]"#);
    });
}

#[test]
fn each_group_gives_an_entry_to_its_oldest_waiter() {
    on_each_server("", |server, client| {
        client.load(["XGROUP CREATE s g $ MKSTREAM".into(), "XGROUP CREATE s h $".into()]);
        let mut readers = ["g ann", "g bob", "h cy"]
            .map(|who| waiting(server, &format!("XREADGROUP GROUP {who} BLOCK 0 STREAMS s >")));
        assert_eq!(client.stat("total_blocking_keys_on_nokey"), 1);
        client.run_all(["XADD s 1-0 n 1", "XADD s 2-0 n 2"]);
        for (reader, number) in readers.iter_mut().zip([1, 2, 1]) {
            reader.check_next(&format!(r#"[["s", [["{number}-0", ["n", "{number}"]]]]]"#));
        }
        client.check("XPENDING s g", r#"[2, "1-0", "2-0", [["ann", "1"], ["bob", "1"]]]"#);
    });
}

#[test]
fn a_group_reader_hears_of_the_loss_of_its_group() {
    on_each_server("", |server, client| {
        for (loss, error) in [
            ("XGROUP DESTROY s g", "NOGROUP"),
            ("DEL s", "NOGROUP"),
            ("PEXPIRE s 1", "NOGROUP"),
            ("RENAME s elsewhere", "NOGROUP"),
            ("SWAPDB 0 1", "NOGROUP"),
            ("FLUSHALL", "NOGROUP"),
            ("SET s text", "WRONGTYPE"),
        ] {
            client.load(["s", "t"].map(|key| format!("XGROUP CREATE {key} g $ MKSTREAM")));
            let mut reader = waiting(server, "XREADGROUP GROUP g ann BLOCK 0 STREAMS t s > >");
            client.run(loss);
            reader.check_next(&format!("-{error} <*>"));
            client.check("FLUSHALL", "+OK");
        }
    });
}

#[test]
fn a_long_stream_is_compact_and_gives_its_memory_back() {
    let server = SETUPS[0].builder().start().unwrap();
    let mut client = server.client().unwrap();
    fill(&mut client, "s", 20_000);
    let bare = client.number("MEMORY USAGE s");
    assert!((20_000 * 14..20_000 * 24).contains(&bare), "{bare}");
    for group in ["g", "h"] {
        client.check(&format!("XGROUP CREATE s {group} 0"), "+OK");
    }
    client.run("XREADGROUP GROUP g ann STREAMS s >");
    assert!(client.number("MEMORY USAGE s") > bare + 20_000 * 64);
    client.load(["COPY s copy", "XGROUP DESTROY s g", "XTRIM s MAXLEN 1"].map(String::from));
    assert!(client.number("MEMORY USAGE s") < 4096);
    client.check("XPENDING copy g", r#"[20000, "1-0", "20000-0", [["ann", "20000"]]]"#);
    client.check("DEL s copy", "2");
    eventually("all is freed", || client.stat("used_memory_dataset") == 0);
}

#[test]
fn the_first_snapshot_with_streams_loads() {
    let folder = Folder::holding(FIRST_FORMAT);
    let (_server, mut client) = folder.start(SETUPS[1].builder(), "");
    check_contents(&mut client, &contents_after(every_stream()));
}

#[test]
fn a_stream_of_many_parcels_comes_back_with_its_times() {
    let folder = Folder::new();
    let (_first, mut client) = folder.start(SETUPS[1].builder(), "");
    fill(&mut client, "long", 5000);
    client.load(every_stream());
    client.check("XGROUP CREATE long g 0", "+OK");
    client.run_all(
        ["ann", "bob"].map(|it| format!("XREADGROUP GROUP g {it} COUNT 2400 STREAMS long >")),
    );
    client.check("SAVE", "+OK");
    let (_second, mut other) = folder.start(SETUPS[3].builder(), "");
    check_contents(&mut other, &contents(&mut client));
    for key in ["long", "worked"] {
        let command = format!("XINFO STREAM {key} FULL COUNT 0");
        assert_eq!(other.run(&command), client.run(&command));
    }
}

#[test]
fn a_replica_needs_neither_the_clock_nor_the_settings() {
    let primary = SETUPS[1].builder().args(["--stream-node-max-entries", "3"]).start().unwrap();
    let replica = SETUPS[0].builder().start().unwrap();
    follow(&replica, &primary);
    let mut client = client_after(&primary, &["XGROUP CREATE s g $ MKSTREAM"]);
    let mut reader = waiting(&primary, "XREADGROUP GROUP g ann BLOCK 0 STREAMS s >");
    client.load((0..20).map(|n| format!("XADD s MAXLEN ~ 10 * n {n}")));
    reader.check_next(r#"[["s", [["<*>", ["n", "0"]]]]]"#);
    client.load(
        [
            "XREADGROUP GROUP g bob COUNT 6 STREAMS s >",
            "XREADGROUP GROUP g bob COUNT 2 STREAMS s 0",
            "XAUTOCLAIM s g cy 0 0 COUNT 4",
            "XAUTOCLAIM s g idle 999999 0",
            "XTRIM s MAXLEN ~ 5",
        ]
        .map(String::from),
    );
    assert_same_keys(&replica, &primary);
    let consumers = |client: &mut Client| -> Vec<Value> {
        let reply = client.run("XINFO CONSUMERS s g");
        reply.as_items().unwrap().iter().map(|it| it.field("name").unwrap().clone()).collect()
    };
    assert_eq!(consumers(&mut replica.client().unwrap()), consumers(&mut client));
}
