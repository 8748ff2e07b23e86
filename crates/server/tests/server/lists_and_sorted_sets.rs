//! What a transcript cannot show of lists and sorted sets: waking a client, and large values.

use std::collections::HashSet;

use crate::support::{Talk, eventually, notation, on_each_server};

#[test]
fn each_blocking_command_is_woken_by_a_write() {
    on_each_server("", |server, writer| {
        let mut waiter = server.client().unwrap();
        for (wait, write, reply) in [
            ("BLPOP a b c 0", "RPUSH b 1 2", r#"["b", "1"]"#),
            ("BRPOP a b c 0", "RPUSH c 1 2", r#"["c", "2"]"#),
            ("BLMPOP 0 3 a b c RIGHT COUNT 2", "RPUSH b 1 2 3", r#"["b", ["3", "2"]]"#),
            ("BLMOVE a b LEFT LEFT 0", "RPUSH a 1 2", r#""1""#),
            ("BRPOPLPUSH a c 0", "LMOVE list a LEFT LEFT", r#""x""#),
            ("BZPOPMIN a b c 0", "ZADD b 1 x 2 y", r#"["b", "x", "1"]"#),
            ("BZPOPMAX a b c 0", "ZUNIONSTORE c 1 sorted", r#"["c", "x", "2.5"]"#),
            ("BZMPOP 0 3 a b c MAX", "ZINCRBY a 7 x", r#"["a", [["x", "7"]]]"#),
        ] {
            writer.load(["FLUSHALL", "RPUSH list x", "ZADD sorted 2.5 x"].map(String::from));
            waiter.send(wait.split(' ')).unwrap();
            eventually("the client blocks", || writer.stat("blocked_clients") == 1);
            writer.run(write);
            assert_eq!(notation::render(&waiter.read().unwrap()), reply, "{wait}");
            eventually("the client is released", || writer.stat("blocked_clients") == 0);
        }
    });
}

#[test]
fn trimming_large_values_gives_their_memory_back() {
    on_each_server("", |_, client| {
        let thousand = |batch: u32, word: fn(u32) -> String| {
            (batch * 1000..(batch + 1) * 1000).map(word).collect::<String>()
        };
        client.load((0..100).flat_map(|batch| {
            [
                format!("RPUSH list{}", thousand(batch, |n| format!(" element:{n}"))),
                format!("ZADD sorted{}", thousand(batch, |n| format!(" {} m{n}", n * 7 % 100_000))),
            ]
        }));
        client.check("LINDEX list 77777", "\"element:77777\"");
        client.check("ZRANK sorted m1000", "7000");
        let held = client.number("MEMORY USAGE list") + client.number("MEMORY USAGE sorted");
        let full = client.stat("used_memory");
        assert!(held > 3_000_000, "{held}");
        client.check("LTRIM list 50000 50009", "+OK");
        client.check("ZREMRANGEBYSCORE sorted 10 +inf", "99990");
        eventually("it is freed", || client.stat("used_memory") < full - held as u64 * 3 / 4);
        client.check("LINDEX list -1", "\"element:50009\"");
        client.check("ZRANK sorted m1", "7");
    });
}

#[test]
fn a_large_sorted_set_is_scanned_and_sampled() {
    on_each_server("", |_, client| {
        client.load((0..2000).map(|n| format!("ZADD z {n}.5 {n}")));
        let (mut cursor, mut seen) = ("0".to_owned(), HashSet::new());
        while seen.is_empty() || cursor != "0" {
            let reply = client.run(&format!("ZSCAN z {cursor}"));
            let [next, items] = reply.as_items().unwrap() else { panic!("{reply:?}") };
            for pair in items.as_items().unwrap().chunks(2) {
                let member = pair[0].as_str().unwrap();
                assert_eq!(pair[1].as_str().unwrap(), format!("{member}.5"));
                assert!(seen.insert(member.to_owned()));
            }
            cursor = next.as_str().unwrap().to_owned();
        }
        assert_eq!(seen.len(), 2000);
        for count in [100, 1900] {
            let reply = client.run(&format!("ZRANDMEMBER z {count}"));
            let picked = reply.as_items().unwrap().iter().map(|member| member.as_str().unwrap());
            assert_eq!(picked.filter(|it| seen.contains(*it)).collect::<HashSet<_>>().len(), count);
        }
        client.check("ZRANDMEMBER z -4000000000", "-ERR value is out of range");
    });
}

#[test]
fn a_move_or_a_last_pop_counts_as_one_change() {
    on_each_server("", |_, client| {
        for (command, changes) in ["RPUSH a 1", "LMOVE a b LEFT LEFT", "LPOP b"].iter().zip(1..) {
            client.run(command);
            assert_eq!(client.stat("rdb_changes_since_last_save"), changes, "{command}");
        }
    });
}
