//! SCAN returns every key that is present throughout.

use std::collections::HashSet;

use potsherd_harness::Client;

use crate::support::{Talk, on_each_server};

/// Scans to the end, calling `between` after each step.
fn scan(
    client: &mut Client,
    options: &str,
    mut between: impl FnMut(&mut Client),
) -> HashSet<String> {
    let mut found = HashSet::new();
    let mut cursor = 0;
    for _ in 0..100_000 {
        let reply = client.run(&format!("SCAN {cursor} {options}"));
        let Some([next, keys]) = reply.as_items() else { panic!("{reply:?}") };
        found.extend(keys.as_items().unwrap().iter().map(|key| key.as_str().unwrap().to_owned()));
        cursor = next.as_str().unwrap().parse::<u64>().unwrap();
        if cursor == 0 {
            return found;
        }
        between(client);
    }
    panic!("the scan does not end");
}

fn fill(client: &mut Client, prefix: &str, count: usize) -> HashSet<String> {
    let keys: HashSet<_> = (0..count).map(|index| format!("{prefix}{index}")).collect();
    client.load(keys.iter().map(|key| format!("SET {key} v")));
    keys
}

/// Sets or deletes one of many groups of 1000 passing keys.
fn churn(client: &mut Client, group: usize, present: bool) {
    let (command, value) = if present { ("MSET", " v") } else { ("DEL", "") };
    let arguments: String =
        (0..1000).map(|index| format!(" pass:{group}:{index}{value}")).collect();
    client.load([format!("{command}{arguments}")]);
}

#[test]
fn a_quiet_keyspace_is_returned_exactly() {
    on_each_server("", |_, client| {
        let (many, few) = (fill(client, "a:", 5000), fill(client, "b:", 30));
        for options in ["", "COUNT 1", "COUNT 100000", "TYPE string COUNT 77"] {
            assert!(scan(client, options, |_| ()) == &many | &few, "{options}");
        }
        assert_eq!(scan(client, "MATCH b:* COUNT 7", |_| ()), few);
    });
}

#[test]
fn count_bounds_a_step() {
    on_each_server("", |_, client| {
        fill(client, "k", 20_000);
        let reply = client.run("SCAN 0 COUNT 100");
        let returned = reply.as_items().unwrap()[1].as_items().unwrap().len();
        assert!((50..1000).contains(&returned), "{returned}");
    });
}

#[test]
fn no_key_is_missed_while_the_keyspace_grows() {
    on_each_server("", |_, client| {
        let lasting = fill(client, "stay:", 3000);
        let mut groups = 0..100;
        let found = scan(client, "COUNT 100", |client| {
            groups.by_ref().take(2).for_each(|group| churn(client, group, true));
        });
        assert!(groups.is_empty(), "the scan ended before the growth");
        assert_eq!(lasting.difference(&found).next(), None);
    });
}

#[test]
fn no_key_is_missed_while_the_keyspace_shrinks() {
    on_each_server("--hz 500", |_, client| {
        let lasting = fill(client, "stay:", 3000);
        let mut groups = 0..100;
        groups.clone().for_each(|group| churn(client, group, true));
        let found = scan(client, "COUNT 50", |client| {
            groups.by_ref().take(1).for_each(|group| churn(client, group, false));
        });
        assert!(groups.is_empty(), "the scan ended before the shrinking");
        assert_eq!(lasting.difference(&found).next(), None);
    });
}

#[test]
fn randomkey_reaches_every_key() {
    on_each_server("", |_, client| {
        let keys = fill(client, "k", 20);
        let replies = client.run_all(["RANDOMKEY"; 5000]);
        assert_eq!(keys, replies.iter().map(|key| key.as_str().unwrap().to_owned()).collect());
    });
}
