//! GET and SET, on values of each size and with traffic of each kind.

use std::iter::repeat_n;

use crate::groups::{Group, Traffic, array, bulk, integer};
use crate::load::{Operation, Template};
use crate::workloads::Strings;

const MOST_KEYS: usize = 600_000;
/// The values of one size add up to no more than this, and those in flight to about a quarter of it.
const MOST_BYTES: usize = 192 << 20;

fn strings(tag: &'static str, value_size: usize) -> (Strings, Traffic) {
    let keys = MOST_KEYS.min(MOST_BYTES / value_size) as u32;
    let connections = keys as usize / 4 / Traffic::USUAL.depth;
    let traffic =
        Traffic { connections: (connections < 50).then_some(connections), ..Traffic::USUAL };
    (Strings { tag, ..Strings::of(0..keys, value_size) }, traffic)
}

/// Four GETs to a SET.
fn mixed(strings: &Strings) -> Vec<Operation> {
    repeat_n(strings.get(), 4).chain([strings.set()]).collect()
}

pub(super) fn sizes() -> impl Iterator<Item = Group> {
    let sizes = [
        ("8 B", 8),
        ("90 B", 90),
        ("700 B", 700),
        ("3 KB", 3000),
        ("20 KB", 20_000),
        ("150 KB", 150_000),
        ("1 MiB", 1 << 20),
    ];
    sizes.into_iter().map(|(name, size)| {
        let (strings, traffic) = strings(name, size);
        let cases = vec![("GET", vec![strings.get()]), ("SET", vec![strings.set()])];
        Group::of(format!("values of {name}"), vec![strings.set()], cases).sent_as(traffic)
    })
}

/// With what loads the keys that they all use.
pub(super) fn traffic() -> (Vec<Operation>, Vec<Group>) {
    let (strings, usual) = strings("", 90);
    let within = |keys| mixed(&Strings { keys, ..strings.clone() });
    // Under Zipf's law, each doubling of the rank adds the same share of the requests.
    let zipf = (0..strings.keys.end.ilog2()).flat_map(|power| within(1 << power..2 << power));
    let group = |name: &str, mix| Group::of(name.into(), Vec::new(), vec![("GET and SET", mix)]);
    let mut groups = vec![group("Zipf", zipf.collect()), group("one hot key", within(0..1))];
    for (connections, depth) in [(1, 16), (7, 16), (600, 16), (5000, 16), (1, 2000)] {
        let name = format!("{connections} connections at depth {depth}");
        let traffic = Traffic { connections: Some(connections), depth, ..usual };
        groups.push(group(&name, mixed(&strings)).sent_as(traffic));
    }
    (vec![strings.set()], groups)
}

/// A little of everything, for each way of running or reaching a server.
pub(super) fn sample(way: &str) -> Vec<Group> {
    let of_size = |(name, size)| {
        let (strings, traffic) = strings(name, size);
        let cases = vec![("GET and SET", mixed(&strings))];
        Group::of(format!("{way}, {name}"), vec![strings.set()], cases).sent_as(traffic)
    };
    let mut groups = Vec::from([("90 B", 90), ("3 KB", 3000), ("150 KB", 150_000)].map(of_size));
    let mut others = Group::new(way.into(), 60_000, 6);
    others.load("SET @$K some-value-of-$K", Template::ok());
    others.load("HSET @hash:$K field:$N value:$K", integer());
    others.case("MGET of 2", "MGET @$K @$J", array());
    others.case("HGET", "HGET @hash:$K field:$N", bulk());
    others.case("INCR of one key", "INCR @counter", integer());
    others.case("COPY", "COPY @$K @copy:$J REPLACE", integer());
    groups.push(others);
    groups
}
