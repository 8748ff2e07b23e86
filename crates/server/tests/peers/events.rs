//! Random commands of every type cause the same keyspace events in potsherd and in Redis.

use std::collections::BTreeMap;

use fastrand::Rng;
use potsherd_harness::{Client, Server, Value};

use crate::bits_and_places::{BITMAPS, PLACES, SKETCHES, SORTS};
use crate::grammar::{self, EXPIRY, Family, KEYS, NUMBERS, STRINGS};
use crate::hashes_and_sets::{FIELD_EXPIRY, HASHES, SETS};
use crate::lists_and_sorted_sets::{LISTS, SORTED_SETS};
use crate::random::seeds;
use crate::redis;
use crate::streams::{DELIVERIES, GROUPS, STREAMS};
use crate::support::{Setup, Talk, client_after, notation};

const COMMANDS_PER_SEED: usize = 200;
const MIXES: [&[Family]; 8] = [
    &[STRINGS, NUMBERS, KEYS, EXPIRY],
    &[HASHES, FIELD_EXPIRY],
    &[SETS],
    &[LISTS],
    &[SORTED_SETS],
    &[BITMAPS, PLACES],
    &[SKETCHES, SORTS],
    &[STREAMS, GROUPS, DELIVERIES],
];

fn subscriber(server: &Server) -> Client {
    let events = "CONFIG SET notify-keyspace-events KAnm hz 500";
    client_after(server, &["HELLO 3", "FLUSHALL", events, "PSUBSCRIBE __keyspace*"])
}

/// By key, because different shards' events have no common order.
fn events_of(client: &mut Client, command: &str) -> BTreeMap<String, Vec<String>> {
    client.start(command);
    client.start("PUBLISH __keyspace end");
    let mut events = BTreeMap::<_, Vec<_>>::new();
    loop {
        let Value::Push(message) = client.read().unwrap() else { continue };
        if message[3] == Value::bulk("end") {
            return events;
        }
        let [key, event] = [2, 3].map(|index| notation::render(&message[index]));
        events.entry(key).or_default().push(event);
    }
}

#[test]
fn commands_cause_the_same_events() {
    let servers = [Setup { io: "auto", shards: 3 }.builder().start().unwrap(), redis()];
    let (mut heard, mut differences) = (0, BTreeMap::new());
    for (seed, families) in seeds().flat_map(|seed| MIXES.map(|families| (seed, families))) {
        let (mut rng, mut clients) = (Rng::with_seed(seed), servers.each_ref().map(subscriber));
        for _ in 0..COMMANDS_PER_SEED {
            let command = grammar::command(families, &mut rng);
            let [ours, theirs] = clients.each_mut().map(|client| events_of(client, &command));
            heard += theirs.len();
            if ours != theirs {
                let name = command.split(' ').next().unwrap().to_owned();
                let report = format!("{command}\n     redis: {theirs:?}\n  potsherd: {ours:?}\n");
                differences.entry(name).or_insert(report);
            }
        }
    }
    assert!(heard > 0);
    assert!(differences.is_empty(), "\n{}", differences.into_values().collect::<String>());
}
