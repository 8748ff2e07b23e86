//! Keys expire without being touched.

use std::thread;
use std::time::Duration;

use crate::MIB;
use crate::support::{Talk, eventually, on_each_server};

#[test]
fn untouched_keys_are_reclaimed_in_every_database() {
    on_each_server("", |_, client| {
        let empty = client.stat("used_memory");
        for database in [0, 7, 15] {
            client.check(&format!("SELECT {database}"), "+OK");
            client.load((0..4000).map(|key| format!("SET k{key} <1000*x> PX 300")));
        }
        eventually("all have expired", || client.stat("expired_keys") == 12_000);
        client.check("DBSIZE", "0");
        eventually("their memory is free", || client.stat("used_memory") < empty + 2 * MIB);
    });
}

#[test]
fn a_few_due_keys_are_found_among_many() {
    on_each_server("", |_, client| {
        let lifetime = |key| if key % 500 == 0 { 500 } else { 3_600_000 };
        client.load((0..100_000).map(|key| format!("SET k{key} v PX {}", lifetime(key))));
        eventually("the due keys are gone", || client.number("DBSIZE") == 99_800);
        assert_eq!(client.stat("expired_keys"), 200);
    });
}

#[test]
fn the_sampler_follows_changed_and_moved_deadlines() {
    on_each_server("", |_, client| {
        client.run_all([
            "SET persisted v PX 1000",
            "PERSIST persisted",
            "SET extended v PX 1000",
            "EXPIRE extended 1000",
            "SET replaced v PX 1000",
            "SET replaced w",
            "SET shortened v EX 1000",
            "PEXPIRE shortened 1000",
            "SET source v PX 1000",
            "COPY source copied",
            "COPY source moved",
            "MOVE moved 1",
            "RENAME source renamed",
            "SWAPDB 0 2",
            "SELECT 2",
        ]);
        eventually("four keys have expired", || client.stat("expired_keys") == 4);
        thread::sleep(Duration::from_millis(300));
        client.check("EXISTS persisted extended replaced", "3");
        client.check("DBSIZE", "3");
    });
}

#[test]
fn info_shows_the_keys_that_are_due_and_still_there() {
    on_each_server("", |_, client| {
        client.load((0..30_000).map(|key| format!("SET k{key} v EX 10000")));
        assert_eq!(client.stat("expiry_backlog_keys"), 0);
        // Nothing expires during a pause.
        let doomed = (0..10_000).map(|key| format!("PEXPIRE k{key} 50"));
        let pause = ["CLIENT PAUSE 100000 WRITE".into(), "EXEC".into()];
        client.run_all(["MULTI".into()].into_iter().chain(doomed).chain(pause));
        eventually("they are due", || (8000..12_000).contains(&client.stat("expiry_backlog_keys")));
        client.check("CLIENT UNPAUSE", "+OK");
        eventually("they are gone", || client.number("DBSIZE") == 20_000);
        assert_eq!(client.stat("expiry_backlog_keys"), 0);
    });
}
