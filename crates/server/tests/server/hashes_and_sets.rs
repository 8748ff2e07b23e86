//! What transcripts cannot show of hashes and sets: time, chance, size and memory.

use std::collections::BTreeSet;

use potsherd_harness::{Client, Value};

use crate::MIB;
use crate::support::{Talk, eventually, on_each_server};

/// Runs `command` on the words that `item` makes of each number, a hundred items at a time.
fn in_bulk(client: &mut Client, command: &str, count: usize, item: impl Fn(usize) -> String) {
    let items: Vec<_> = (0..count).map(item).collect();
    client.load(items.chunks(100).map(|items| format!("{command} {}", items.join(" "))));
}

fn texts(reply: &Value) -> Vec<String> {
    reply.as_items().unwrap().iter().map(|item| item.as_str().unwrap().to_owned()).collect()
}

#[test]
fn expired_fields_are_reclaimed_unread() {
    on_each_server("", |_, client| {
        let empty = client.stat("used_memory");
        client.check("HSET large lasting v", "1");
        in_bulk(client, "HSETEX large PX 500 FIELDS 100", 50_000, |n| format!("f{n} <100*x>"));
        client.load((0..3000).map(|key| format!("HSETEX small{key} PX 500 FIELDS 2 a 1 b 2")));
        eventually("all have expired", || client.stat("expired_subkeys") == 56_000);
        assert_eq!(client.stat("expired_keys"), 0);
        client.check("DBSIZE", "1");
        client.check("HGETALL large", "[\"lasting\", \"v\"]");
        eventually("their memory is free", || client.stat("used_memory") < empty + MIB);
    });
}

#[test]
fn field_deadlines_follow_their_key() {
    on_each_server("", |_, client| {
        client.run_all([
            "HSETEX source PX 500 FIELDS 1 a 1",
            "COPY source copied",
            "COPY source moved",
            "MOVE moved 1",
            "RENAME source renamed",
            "EXPIRE renamed 1000",
        ]);
        eventually("three fields have expired", || client.stat("expired_subkeys") == 3);
        client.check("DBSIZE", "0");
    });
}

#[test]
fn a_large_set_is_counted_and_then_freed_however_it_goes() {
    on_each_server("", |_, client| {
        let empty = client.stat("used_memory");
        for removal in
            ["DEL s", "UNLINK s", "SET s v", "PEXPIRE s 1", "SDIFFSTORE s s s", "FLUSHALL"]
        {
            client.run("DEL s");
            in_bulk(client, "SADD s", 30_000, |number| format!("{number:08}<92*m>"));
            client.check("MEMORY USAGE s", "<3000000..3900000>");
            assert!(client.stat("used_memory") > empty + 3_000_000);
            client.run(removal);
            eventually(removal, || client.stat("used_memory") < empty + MIB);
            eventually("nothing is pending", || client.stat("lazyfree_pending_objects") == 0);
        }
    });
}

#[test]
fn large_collections_are_evicted() {
    on_each_server("--maxmemory 8mb --maxmemory-policy allkeys-lru", |_, client| {
        for key in 0..40 {
            in_bulk(client, &format!("HSET h{key}"), 2000, |field| format!("f{field} <200*x>"));
        }
        let used = client.stat("used_memory");
        assert!(client.stat("evicted_keys") > 0 && (5 * MIB..9 * MIB).contains(&used), "{used}");
    });
}

#[test]
fn a_copy_of_a_large_collection_is_independent() {
    on_each_server("", |_, client| {
        in_bulk(client, "HSET h", 5000, |number| format!("f{number} old"));
        client.check("COPY h copy", "1");
        in_bulk(client, "HSET h", 2500, |number| format!("f{number} new"));
        in_bulk(client, "HDEL copy", 1000, |number| format!("f{number}"));
        assert_eq!(texts(&client.run("HVALS copy")), ["old"; 4000]);
        client.check("HLEN h", "5000");
    });
}

#[test]
fn a_scan_sees_every_lasting_member_of_a_growing_set() {
    on_each_server("", |_, client| {
        in_bulk(client, "SADD s", 3000, |number| format!("lasting{number}"));
        let (mut cursor, mut seen) = ("0".to_owned(), BTreeSet::new());
        for call in 0.. {
            let reply = client.run(&format!("SSCAN s {cursor} MATCH lasting* COUNT 50"));
            let [next, members] = reply.as_items().unwrap() else { panic!("{reply:?}") };
            seen.extend(texts(members));
            cursor = next.as_str().unwrap().to_owned();
            if cursor == "0" {
                assert!(call > 10, "the set was listed in {call} calls");
                break;
            }
            in_bulk(client, "SADD s", 40, |number| format!("new{call}:{number}"));
        }
        assert_eq!(seen.len(), 3000);
    });
}

#[test]
fn random_picks_reach_every_member_and_pops_take_each_once() {
    on_each_server("", |_, client| {
        for (prefix, len) in [("", 20), ("m", 20), ("m", 600)] {
            let members: BTreeSet<_> = (0..len).map(|n| format!("{prefix}{n}")).collect();
            client.run("DEL h");
            in_bulk(client, "SADD s", len, |number| format!("{prefix}{number}"));
            in_bulk(client, "HSET h", len, |number| format!("{prefix}{number} v"));
            for command in ["SRANDMEMBER s", "HRANDFIELD h"] {
                let repeating = texts(&client.run(&format!("{command} -20000")));
                assert_eq!(repeating.len(), 20_000);
                assert_eq!(BTreeSet::from_iter(repeating), members);
                for count in [2, len - 1] {
                    let distinct = texts(&client.run(&format!("{command} {count}")));
                    assert_eq!(members.iter().filter(|it| distinct.contains(it)).count(), count);
                }
            }
            let mut popped = vec![client.text("SPOP s")];
            while client.number("EXISTS s") == 1 {
                popped.extend(texts(&client.run("SPOP s 7")));
            }
            popped.sort();
            assert_eq!(popped, Vec::from_iter(members));
        }
    });
}

#[test]
fn picks_that_could_not_fit_in_memory_are_refused() {
    on_each_server("", |_, client| {
        client.load(["SADD s <1000000*x>".into(), "HSET h a 1".into()]);
        for command in ["SRANDMEMBER s -100000", "HRANDFIELD h -9223372036854775807"] {
            client.check(command, "-ERR value is out of range");
        }
    });
}
