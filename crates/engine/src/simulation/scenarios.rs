//! What the simulated clients send. A few keys and short histories make collisions likely.

use fastrand::Rng;
use potsherd_harness::Value;
use potsherd_settings::{Policy, Settings};

use super::history::{History, Operation, TICK};

pub(super) const KEYS: [&str; 3] = ["a", "b", "c"];
pub(super) const READ_STRINGS: &str = "MGET a b c";
const READ_LISTS: &str = "MULTI;LRANGE a 0 -1;LRANGE b 0 -1;LRANGE c 0 -1;EXEC";

/// Gives a client's next pipeline, from what it has seen. An empty one ends it.
pub(super) type Behaviour = Box<dyn FnMut(&[Operation]) -> Vec<String> + Send>;

pub(super) struct Scenario {
    pub(super) settings: Settings,
    pub(super) clients: Vec<Behaviour>,
    /// The operation that reads all of `KEYS`.
    pub(super) read_all: &'static str,
}

/// Each role is one client: its deepest pipeline, and the templates that it picks from.
/// In a template, `K` and `L` become two different keys, and `V` a value that is used only once.
fn from_templates(random: &mut Rng, roles: &[(usize, &[&str])]) -> Scenario {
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
    let mut client = |&(depth, templates): &(usize, &[&str])| -> Behaviour {
        let mut pipeline = || {
            let mut texts: Vec<_> = (0..random.usize(1..=depth))
                .map(|_| fill(random.choice(templates).unwrap(), random))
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
    let clients = roles.iter().map(&mut client).collect();
    Scenario { settings: Settings::default(), clients, read_all: READ_STRINGS }
}

const READS: &[&str] = &["GET K", "GET K", READ_STRINGS];

pub(super) fn strings(random: &mut Rng) -> Scenario {
    let writes: &[&str] = &["SET K V", "MSET K V L V", "MSET a V b V c V", "APPEND K V", "DEL K L"];
    let others = &["EXISTS a b c", "DBSIZE", "FLUSHDB", "GETSET K V", "SELECT 0", "GET K"];
    from_templates(random, &[writes, writes, READS, READS, others].map(|role| (2, role)))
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
    from_templates(random, &[writes, writes, writes, READS].map(|role| (2, role)))
}

/// The first two stay on their declared keys, and the third does not.
pub(super) fn scripts(random: &mut Rng) -> Scenario {
    let writes: &[&str] = &[
        "EVAL return(redis.call('APPEND',KEYS[1],ARGV[1])) 1 K V",
        "EVAL return(redis.call('SET',KEYS[2],redis.call('APPEND',KEYS[1],ARGV[1]))) 2 K L V",
        "EVAL return(redis.call('SET',ARGV[2],redis.call('APPEND',ARGV[1],ARGV[3]))) 0 K L V",
        "MULTI ; EVAL return(redis.call('GETDEL',KEYS[1])) 1 K ; SET L V ; EXEC",
        "MSET K V L V",
    ];
    from_templates(random, &[writes, writes, writes, READS].map(|role| (2, role)))
}

/// The stream for replicas stays short, and the values do not fit.
pub(super) fn evicting(random: &mut Rng) -> Scenario {
    let writes: &[&str] = &["SETRANGE K 20000 V", "SETRANGE V 20000 V", "MSET K V L V"];
    let scenario = from_templates(random, &[writes, writes, writes, READS].map(|role| (3, role)));
    let maxmemory_policy = random.choice([Policy::AllKeysLru, Policy::AllKeysRandom]).unwrap();
    let settings = Settings { maxmemory: 250_000, maxmemory_policy, ..scenario.settings };
    Scenario { settings, ..scenario }
}

pub(super) fn expiry(random: &mut Rng) -> Scenario {
    let writes: &[&str] = &["MSETEX 3 a V b V c V PX 5", "MSETEX 2 K V L V PX 15", TICK];
    let reads: &[&str] = &["MGET a b c", "EXISTS a b c", "PTTL K"];
    from_templates(random, &[writes, writes, reads, reads, reads, &[TICK]].map(|role| (1, role)))
}

const PUSHES: &[&str] = &["RPUSH K V", "LPUSH K V V", "MULTI ; RPUSH K V ; LPOP K ; EXEC"];

pub(super) fn blocking_moves(random: &mut Rng) -> Scenario {
    let waits: &[&str] = &["BLPOP K 0", "BRPOP K 0", "BLMOVE K L LEFT RIGHT 0", "LLEN K"];
    let others = &["LRANGE K 0 -1", "LMOVE K L LEFT LEFT", READ_LISTS];
    let roles = [waits, waits, PUSHES, PUSHES, others].map(|role| (2, role));
    Scenario { read_all: READ_LISTS, ..from_templates(random, &roles) }
}

/// Pushes and reads are not pipelined here: docs/compatibility.md gives the differences that would show.
pub(super) fn blocking_on_several_keys(random: &mut Rng) -> Scenario {
    let waits: &[&str] = &["BLPOP K L 0", "BRPOP a b c 0"];
    let roles = [(2, waits), (2, waits), (1, PUSHES), (1, PUSHES), (1, &["LLEN K"])];
    Scenario { read_all: READ_LISTS, ..from_templates(random, &roles) }
}

fn number(value: &Value) -> i64 {
    value.as_str().map_or(0, |text| text.parse().unwrap())
}

/// Some clients read two accounts under WATCH, and write both back with an amount moved.
/// Others move amounts with scripts, which may or may not declare their keys.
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
    let scripts: &[&str] = &[
        "EVAL redis.call('DECRBY',KEYS[1],ARGV[1])redis.call('INCRBY',KEYS[2],ARGV[1]) 2 K L V",
        "EVAL redis.call('DECRBY',ARGV[1],ARGV[3])redis.call('INCRBY',ARGV[2],ARGV[3]) 0 K L V",
        "MGET a b c",
    ];
    let mut scenario = from_templates(random, &[(3, scripts), (3, scripts)]);
    scenario.clients.extend((0..3).map(|_| client(random.fork())));
    scenario
}

pub(super) fn total_held(history: &History) -> bool {
    let operations = || history.operations().filter(|operation| !operation.is_lost);
    let reads = operations().filter(|operation| operation.text.starts_with("MGET"));
    let balances =
        |read: &Operation| read.replies[0].as_items().unwrap().iter().map(number).collect();
    let reads: Vec<Vec<i64>> = reads.map(balances).collect();
    operations().all(|operation| operation.replies.last().unwrap().as_error().is_none())
        && reads.iter().flatten().any(|balance| *balance != 0)
        && reads.iter().all(|balances| balances.iter().sum::<i64>() == 0)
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
        read_all: READ_STRINGS,
    }
}

pub(super) fn writes_were_whole(history: &History) -> bool {
    let pairs = history.clients.iter().flat_map(|operations| operations.as_chunks().0);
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
