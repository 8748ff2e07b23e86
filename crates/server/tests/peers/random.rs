//! Seeded random sequences get the same replies from potsherd and from Redis.
//!
//! `POTSHERD_SEEDS=100..200` runs other seeds.

use std::env;
use std::ops::Range;

use fastrand::Rng;
use potsherd_harness::{Server, Value};

use crate::bits_and_places::{
    BITMAPS, FAILED_FIELDS, PLACES, SKETCHES, SORTS, SPARSE_LIMITS, STORED_DISTANCES,
};
use crate::grammar::{self, EXPIRY, Family, KEYS, NUMBERS, STRINGS, SUBSEQUENCES};
use crate::hashes_and_sets::{FIELD_EXPIRY, HASHES, SETS};
use crate::lists_and_sorted_sets::{GROWING_LISTS, LISTS, NAME_RANGES, SORTED_SETS};
use crate::redis;
use crate::streams::{self, DELIVERIES, GROUPS, STREAMS};
use crate::support::{Talk, notation, on_each_server};

const COMMANDS_PER_SEED: usize = 2000;
/// For families whose keys reach every state in a few commands.
const SHORT_HISTORY: usize = 400;
const PIPELINE_DEPTHS: [usize; 3] = [1, 16, 500];

#[test]
fn strings() {
    compare(&[STRINGS]);
}

#[test]
fn numbers() {
    compare(&[NUMBERS]);
}

#[test]
fn subsequences() {
    compare(&[SUBSEQUENCES]);
}

#[test]
fn keys() {
    compare(&[KEYS]);
}

#[test]
fn expiry() {
    compare(&[EXPIRY]);
}

#[test]
fn hashes() {
    compare(&[HASHES]);
}

#[test]
fn field_expiry() {
    compare(&[HASHES, FIELD_EXPIRY, FIELD_EXPIRY]);
}

#[test]
fn sets() {
    compare(&[SETS]);
}

#[test]
fn hashes_and_sets() {
    compare(&[HASHES, FIELD_EXPIRY, SETS]);
}

#[test]
fn lists() {
    compare(&[LISTS]);
}

#[test]
fn growing_lists() {
    compare(&[GROWING_LISTS]);
}

#[test]
fn sorted_sets() {
    compare(&[SORTED_SETS]);
}

#[test]
fn name_ranges() {
    compare(&[NAME_RANGES]);
}

#[test]
fn bitmaps() {
    compare_for(SHORT_HISTORY, &[BITMAPS, BITMAPS, BITMAPS, FAILED_FIELDS]);
}

#[test]
fn sketches() {
    compare_for(SHORT_HISTORY, &[SKETCHES, SKETCHES, SKETCHES, SKETCHES, SPARSE_LIMITS]);
}

#[test]
fn places() {
    compare_for(SHORT_HISTORY, &[PLACES, PLACES, PLACES, STORED_DISTANCES]);
}

#[test]
fn sorts() {
    compare_for(SHORT_HISTORY, &[SORTS]);
}

#[test]
fn streams() {
    compare_for(SHORT_HISTORY, &[STREAMS]);
}

#[test]
fn stream_groups() {
    compare_for(2 * SHORT_HISTORY, &[STREAMS, GROUPS, GROUPS, DELIVERIES]);
}

#[test]
fn families_together() {
    compare(&[STRINGS, NUMBERS, KEYS, EXPIRY]);
}

pub(crate) fn seeds() -> Range<u64> {
    let text = env::var("POTSHERD_SEEDS").unwrap_or("0..12".into());
    let (first, end) = text.split_once("..").expect("POTSHERD_SEEDS is like 0..12");
    let seeds = first.parse().unwrap()..end.parse().unwrap();
    assert!(!seeds.is_empty(), "POTSHERD_SEEDS leaves out its end");
    seeds
}

fn compare(families: &[Family]) {
    compare_for(COMMANDS_PER_SEED, families);
}

fn compare_for(commands: usize, families: &[Family]) {
    on_each_server("", |potsherd, _| {
        let redis = &redis();
        // Redis ends a blocking command that has timed out only at its next tick.
        redis.client().unwrap().check("CONFIG SET hz 500", "+OK");
        for seed in seeds() {
            let (protocol, depth) = (2 + seed % 2, PIPELINE_DEPTHS[seed as usize % 3]);
            let trial = Trial { potsherd, redis, protocol, depth };
            let history = history(families, commands, seed);
            if let Some(difference) = trial.first_difference(&history) {
                let (history, Difference { got, expected, .. }) = trial.shrink(history, difference);
                panic!(
                    "POTSHERD_SEEDS={seed}..{}, RESP{protocol}, {depth} at a time:\n{}\n   \
                     redis: {expected}\npotsherd: {got}",
                    seed + 1,
                    history.join("\n"),
                );
            }
        }
    });
}

fn history(families: &[Family], commands: usize, seed: u64) -> Vec<String> {
    let mut rng = Rng::with_seed(seed);
    let mut history: Vec<_> = (0..commands).map(|_| grammar::command(families, &mut rng)).collect();
    for database in 0..grammar::DATABASES {
        history.push(format!("SELECT {database}"));
        history.extend(grammar::inspection());
    }
    history
}

struct Trial<'a> {
    potsherd: &'a Server,
    redis: &'a Server,
    protocol: u64,
    depth: usize,
}

struct Difference {
    index: usize,
    got: String,
    expected: String,
}

impl Trial<'_> {
    fn replies(&self, server: &Server, history: &[String]) -> Vec<Value> {
        let mut client = server.client().unwrap();
        client.load([format!("HELLO {}", self.protocol), "FLUSHALL".into()]);
        history.chunks(self.depth).flat_map(|batch| client.run_all(batch)).collect()
    }

    fn first_difference(&self, history: &[String]) -> Option<Difference> {
        let ours = self.replies(self.potsherd, history);
        let theirs = self.replies(self.redis, history);
        let index = (0..history.len()).find(|&i| !agree(&history[i], &ours[i], &theirs[i]))?;
        let (got, expected) = (notation::render(&ours[index]), notation::render(&theirs[index]));
        Some(Difference { index, got, expected })
    }

    /// Drops ever smaller stretches of the history, as long as the servers still differ.
    fn shrink(&self, mut history: Vec<String>, mut last: Difference) -> (Vec<String>, Difference) {
        history.truncate(last.index + 1);
        let mut stretch = history.len();
        while stretch > 1 {
            stretch = stretch.div_ceil(2);
            let mut start = 0;
            while start + stretch < history.len() {
                let shorter = [&history[..start], &history[start + stretch..]].concat();
                match self.first_difference(&shorter) {
                    Some(difference) => {
                        history = shorter[..=difference.index].to_vec();
                        last = difference;
                    }
                    None => start += stretch,
                }
            }
        }
        (history, last)
    }
}

fn are_close(ours: &Value, theirs: &Value, slack: u64) -> bool {
    match (ours, theirs) {
        (Value::Integer(a @ 1..), Value::Integer(b @ 1..)) => a.abs_diff(*b) <= slack,
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| are_close(a, b, slack))
        }
        _ => ours == theirs,
    }
}

/// Redis spells a few numbers with other digits than the fewest and closest.
fn are_same_numbers(ours: &Value, theirs: &Value) -> bool {
    let number = |value: &Value| {
        let text = notation::render(value);
        text.trim_start_matches("double").trim_matches(['"', '(', ')']).parse::<f64>().ok()
    };
    match (ours, theirs) {
        _ if ours == theirs => true,
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| are_same_numbers(a, b))
        }
        _ => {
            notation::render(ours).len() > 16
                && number(ours).is_some_and(|it| Some(it) == number(theirs))
        }
    }
}

fn agree(command: &str, ours: &Value, theirs: &Value) -> bool {
    // The servers run a history one after the other, so their clocks differ.
    let within = |slack| are_close(ours, theirs, slack);
    match command.split(' ').next().unwrap() {
        "KEYS" | "SCAN" | "HGETALL" | "HKEYS" | "HVALS" | "HSCAN" | "SMEMBERS" | "SSCAN"
        | "SINTER" | "SUNION" | "SDIFF" => {
            notation::sorted(ours.clone()) == notation::sorted(theirs.clone())
        }
        "TTL" | "EXPIRETIME" | "HTTL" | "HEXPIRETIME" => within(60),
        "PTTL" | "PEXPIRETIME" | "HPTTL" | "HPEXPIRETIME" => within(60_000),
        name if name.starts_with("GEO") || command.contains(" distances ") => {
            are_same_numbers(ours, theirs)
        }
        "XINFO" | "XPENDING" => streams::comparable(ours) == streams::comparable(theirs),
        _ => ours == theirs,
    }
}
