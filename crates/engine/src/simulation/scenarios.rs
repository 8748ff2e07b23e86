//! What the simulated clients send. A few keys and short histories make collisions likely.

use fastrand::Rng;
use potsherd_harness::Value;
use potsherd_settings::{Policy, Settings};

use super::world::{History, Operation, TICK};

pub(super) const KEYS: [&str; 3] = ["a", "b", "c"];

/// Gives a client's next pipeline, from what it has seen. An empty one ends it.
pub(super) type Behaviour = Box<dyn FnMut(&[Operation]) -> Vec<String> + Send>;

pub(super) struct Scenario {
    pub(super) settings: Settings,
    pub(super) clients: Vec<Behaviour>,
}

/// In a template, `K` and `L` become two different keys, and `V` a value that is used only once.
fn from_templates(random: &mut Rng, depth: usize, roles: &[&[&str]]) -> Scenario {
    let mut values = 0..;
    let mut fill = |template: &str, random: &mut Rng| {
        let mut keys = KEYS;
        random.shuffle(&mut keys);
        let value = values.next().unwrap().to_string();
        let word = |word| match word {
            "K" => keys[0],
            "L" => keys[1],
            "V" => &value,
            other => other,
        };
        template.split(' ').map(word).collect::<Vec<_>>().join(" ")
    };
    let mut client = |templates: &&[&str]| -> Behaviour {
        let mut pipeline = || {
            let mut texts: Vec<_> = (0..random.usize(1..=depth))
                .map(|_| fill(random.choice(*templates).unwrap(), random))
                .collect();
            // Time passes between pipelines.
            if texts.iter().any(|text| text == TICK) {
                texts = vec![TICK.to_owned()];
            }
            texts
        };
        let mut pipelines: Vec<_> = (0..4).map(|_| pipeline()).collect();
        Box::new(move |_| pipelines.pop().unwrap_or_default())
    };
    Scenario { settings: Settings::default(), clients: roles.iter().map(&mut client).collect() }
}

const READS: &[&str] = &["GET K", "GET K", "MGET a b c"];

pub(super) fn strings(random: &mut Rng) -> Scenario {
    let writes: &[&str] = &["SET K V", "MSET K V L V", "MSET a V b V c V", "APPEND K V", "DEL K L"];
    let others = &["EXISTS a b c", "DBSIZE", "FLUSHDB", "GETSET K V", "SELECT 0", "GET K"];
    from_templates(random, 2, &[writes, writes, READS, READS, others])
}

pub(super) fn loans(random: &mut Rng) -> Scenario {
    let writes: &[&str] = &[
        "SET K V",
        "MSET K V L V",
        "RENAME K L",
        "MSETNX K V L V",
        "COPY K L REPLACE",
        "MULTI ; APPEND K V ; GET L ; EXEC",
        "MULTI ; RENAME K L ; DBSIZE ; SET K V ; EXEC",
    ];
    from_templates(random, 2, &[writes, writes, writes, READS])
}

pub(super) fn expiry(random: &mut Rng) -> Scenario {
    let writes: &[&str] = &["MSETEX 3 a V b V c V PX 5", "MSETEX 2 K V L V PX 15", TICK];
    let reads: &[&str] = &["MGET a b c", "EXISTS a b c", "PTTL K"];
    from_templates(random, 1, &[writes, writes, reads, reads, reads, &[TICK]])
}

pub(super) fn blocking(random: &mut Rng) -> Scenario {
    let waits: &[&str] = &["BLPOP K 0", "BRPOP K 0", "BLMOVE K L LEFT RIGHT 0"];
    let pushes: &[&str] = &["RPUSH K V", "LPUSH K V V", "MULTI ; RPUSH K V ; LPOP K ; EXEC"];
    from_templates(
        random,
        1,
        &[waits, waits, pushes, pushes, &["LRANGE K 0 -1", "LMOVE K L LEFT LEFT"]],
    )
}

fn number(value: &Value) -> i64 {
    value.as_str().map_or(0, |text| text.parse().unwrap())
}

/// Each client reads two accounts under WATCH, and writes both back with an amount moved.
pub(super) fn transfers(random: &mut Rng) -> Scenario {
    let client = |mut random: Rng| -> Behaviour {
        let mut keys = KEYS;
        Box::new(move |seen| match (seen.len(), seen.last()) {
            (12.., _) => Vec::new(),
            (_, Some(Operation { text, replies, .. })) if text.starts_with("WATCH") => {
                let ([from, to, _], amount) = (keys, random.i64(1..100));
                let (less, more) = (number(&replies[1]) - amount, number(&replies[2]) + amount);
                vec![format!("MULTI;SET {from} {less};SET {to} {more};EXEC"), "MGET a b c".into()]
            }
            _ => {
                random.shuffle(&mut keys);
                vec![format!("WATCH {0} {1};GET {0};GET {1}", keys[0], keys[1])]
            }
        })
    };
    Scenario {
        settings: Settings::default(),
        clients: (0..4).map(|_| client(random.fork())).collect(),
    }
}

pub(super) fn total_held(history: &History) -> bool {
    let operations = || history.0.iter().flatten();
    let total =
        |read: &Operation| read.replies[0].as_items().unwrap().iter().map(number).sum::<i64>();
    operations().any(|op| op.text.ends_with("EXEC") && !op.replies[3].is_null())
        && operations().filter(|op| op.text.starts_with("MGET")).all(|read| total(read) == 0)
}

/// Clients write pairs of values, far more than fit. Half the time nothing may be evicted.
pub(super) fn full(random: &mut Rng) -> Scenario {
    let maxmemory_policy = if random.bool() { Policy::NoEviction } else { Policy::AllKeysLru };
    let client = |(id, mut random): (usize, Rng)| -> Behaviour {
        Box::new(move |seen| {
            let (value, n) = ("x".repeat(random.usize(1000..6000)), seen.len());
            let write = format!("MSET {id}:{n}:a {value} {id}:{n}:b {value}");
            let read = format!("EXISTS {id}:{n}:a {id}:{n}:b;CONFIG GET maxmemory-policy");
            if n < 16 { vec![write, read] } else { Vec::new() }
        })
    };
    Scenario {
        settings: Settings { maxmemory: 150_000, maxmemory_policy, ..Settings::default() },
        clients: (0..3).map(|id| client((id, random.fork()))).collect(),
    }
}

pub(super) fn writes_were_whole(history: &History) -> bool {
    let pairs = history.0.iter().flat_map(|operations| operations.as_chunks().0);
    let outcomes: Vec<_> = pairs
        .map(|[write, read]| {
            let evicts = read.replies[1].as_items().unwrap()[1].as_str() != Some("noeviction");
            (evicts, write.replies[0] == Value::ok(), read.replies[0].as_integer().unwrap())
        })
        .collect();
    let is_whole =
        |outcome: &_| matches!(outcome, (true, true, _) | (false, true, 2) | (false, false, 0));
    outcomes.len() == 3 * 8
        && outcomes.iter().all(is_whole)
        && outcomes.iter().any(|(evicts, stored, _)| *evicts || !stored)
}
