//! Random commands, from templates. A new family is a list of templates and a test in `random.rs`.
//!
//! In a template, `$name` is one of that rule's alternatives, `#1..9` a number, and `%1..9` text of
//! such a length. A word that ends in `?` may be left out, and one that ends in `+` may repeat.
//!
//! Replies must not depend on timing. So deadlines are past or over a day away, and relative ones
//! come from a range so wide that two never fall close together.

use fastrand::Rng;

use crate::{bits_and_places, hashes_and_sets, lists_and_sorted_sets, streams};

pub(crate) type Family = &'static [&'static str];

pub(crate) const STRINGS: Family = &[
    "SET $key $value",
    "SET $key $value $condition? GET? $expiry?",
    "SET $key $value $set-option+",
    "GET $key",
    "GETDEL $key",
    "GETSET $key $value",
    "GETEX $key $getex-option?",
    "SETNX $key $value",
    "SETEX $key $seconds $value",
    "PSETEX $key $milliseconds $value",
    "MGET $key+",
    "MSET $pair+",
    "MSETNX $pair+",
    "MSETEX $counted-pairs $presence? $expiry?",
    "DELEX $key $comparison?",
    "APPEND $key $value",
    "STRLEN $key",
    "GETRANGE $key $index $index",
    "SUBSTR $key $index $index",
    "SETRANGE $key $offset $value",
];

pub(crate) const NUMBERS: Family = &[
    "SET $key $integer $expiry?",
    "SET $key $float",
    "GET $key",
    "DEL $key",
    "INCR $key",
    "DECR $key",
    "INCRBY $key $integer",
    "DECRBY $key $integer",
    "INCRBYFLOAT $key $float",
    "APPEND $key #0..9",
];

/// Apart from the others, because LCS is quadratic in the length of the values.
pub(crate) const SUBSEQUENCES: Family =
    &["SET $key %0..12", "APPEND $key %1..6", "DEL $key", "LCS $key $key $lcs-options?"];

pub(crate) const KEYS: Family = &[
    "MSET $pair+",
    "SET $key $value $expiry",
    "DEL $key+",
    "UNLINK $key+",
    "EXISTS $key+",
    "TOUCH $key+",
    "TYPE $key",
    "RENAME $key $key",
    "RENAMENX $key $key",
    "COPY $key $key $to-database? REPLACE?",
    "MOVE $key $database",
    "KEYS $pattern",
    "SCAN 0 COUNT 100000 MATCH $pattern",
    "DBSIZE",
    "$database-command",
];

pub(crate) const EXPIRY: Family = &[
    "SET $key $value $expiry?",
    "EXPIRE $key $seconds $expire-flag? $expire-flag?",
    "PEXPIRE $key $milliseconds $expire-flag?",
    "EXPIREAT $key $unix-seconds $expire-flag?",
    "PEXPIREAT $key $unix-milliseconds $expire-flag?",
    "PERSIST $key",
    "TTL $key",
    "PTTL $key",
    "EXPIRETIME $key",
    "PEXPIRETIME $key",
];

/// Reads back all that a sequence can have left in one database.
pub(crate) fn inspection() -> Vec<String> {
    const READS: [&str; 5] = ["TYPE", "GET", "HGETALL", "SMEMBERS", "PEXPIRETIME"];
    let per_key = |key| READS.map(|command| format!("{command} {key}"));
    let ranges = |key| [format!("LRANGE {key} 0 -1"), format!("ZRANGE {key} 0 -1 WITHSCORES")];
    let reads = KEY_NAMES.iter().flat_map(per_key).chain(KEY_NAMES.iter().flat_map(ranges));
    reads.chain(["KEYS *".into()]).collect()
}

pub(crate) const DATABASES: usize = 3;

const KEY_NAMES: &[&str] =
    &["a", "b", "c", "ab", "user:1", "user:2", "{t}1", "{t}2", "\"\"", "\\x00\\xff", "<300*k>"];

fn alternatives(rule: &str) -> &'static [&'static str] {
    match rule {
        "key" => KEY_NAMES,
        "pair" => &["$key $value"],
        "counted-pairs" => &["1 $pair", "2 $pair $pair", "4 $pair $pair $pair $pair"],
        "value" => &["$common", "$common", "$integer", "%0..60", "%0..300", "$large"],
        "common" => &["x", "y", "\"\"", "1"],
        "large" => &["%40..48", "%240..270", "%1000..1050", "%16350..16420", "%60000..70000"],
        "integer" => &["#-9..9", "#-99999..99999", "#-9..9", "$odd-integer"],
        "odd-integer" => &[
            "9223372036854775807",
            "-9223372036854775808",
            "9223372036854775808",
            "#-9223372036854775807..9223372036854775807",
            "007",
            "+1",
            "-0",
            "\" 1\"",
        ],
        "float" => &["$integer", "0.5", "-2.25", "0.1", "-3.7", "1e3", "1.5e-7", "$odd-float"],
        "odd-float" => &["1e25", "-1e25", ".5", "5.", "inf", "nan", "1e", "x"],
        "index" => &["#-5..5", "#-70..70", "#-20000..20000", "$odd-integer"],
        "offset" => &["#0..5", "#-1..70", "#1000..1050", "#16300..16400", "536870913"],
        "seconds" => &["#100000..999999999", "#100000..999999999", "$bad-time"],
        "milliseconds" => &["#100000000..999999999999", "#100000000..999999999999", "$bad-time"],
        "unix-seconds" => &["#7000000000..7000000003", "#7000000000..7000000003", "#-1..2"],
        "unix-milliseconds" => &["#7000000000000..7000000003000", "7000000001000", "#-1..2"],
        "bad-time" => &["0", "-1", "soon", "9223372036854775807"],
        "deadline" => {
            &["EX $seconds", "PX $milliseconds", "EXAT $unix-seconds", "PXAT $unix-milliseconds"]
        }
        "expiry" => &["$deadline", "$deadline", "KEEPTTL"],
        "getex-option" => &["$deadline", "$deadline", "PERSIST"],
        "presence" => &["NX", "XX"],
        "comparison" => &["IFEQ $common", "IFNE $common"],
        "condition" => &["$presence", "$comparison"],
        "set-option" => &["$condition", "get", "$expiry"],
        "expire-flag" => &["NX", "XX", "GT", "LT"],
        "lcs-options" => &["LEN", "IDX WITHMATCHLEN?", "IDX MINMATCHLEN #-1..4 WITHMATCHLEN?"],
        "database" => &["#0..2", "#0..2", "#0..2", "16"],
        "to-database" => &["DB $database"],
        "database-command" => &["SELECT $database", "SWAPDB $database $database", "$flush"],
        "flush" => &["SELECT 0", "FLUSHDB SYNC?", "FLUSHALL ASYNC?"],
        "pattern" => &["*", "?", "a*", "*[12]", "[^a]*", "user:?", "{t}*", "[a-c]", "*b", "*k*k"],
        _ => hashes_and_sets::alternatives(rule)
            .or_else(|| lists_and_sorted_sets::alternatives(rule))
            .or_else(|| bits_and_places::alternatives(rule))
            .or_else(|| streams::alternatives(rule))
            .unwrap_or_else(|| panic!("no rule named {rule}")),
    }
}

/// A command in the transcripts' notation. A few have a word too few or too many.
pub(crate) fn command(families: &[Family], rng: &mut Rng) -> String {
    let family = *rng.choice(families).unwrap();
    let mut words = Vec::new();
    expand(rng.choice(family).unwrap(), rng, &mut words);
    match rng.u8(..50) {
        0 if words.len() > 1 => drop(words.pop()),
        1 => words.push("extra".into()),
        _ => {}
    }
    words.join(" ")
}

fn expand(template: &str, rng: &mut Rng, words: &mut Vec<String>) {
    if template.starts_with('"') {
        return words.push(template.into());
    }
    for word in template.split(' ') {
        let is_marked = word.starts_with(|c: char| c == '$' || c.is_ascii_uppercase());
        let (word, times) = match word.split_at(word.len() - 1) {
            (word, "?") if is_marked => (word, rng.u8(0..=1)),
            (word, "+") if is_marked => (word, rng.u8(1..=4)),
            _ => (word, 1),
        };
        for _ in 0..times {
            match word.split_at(1) {
                ("$", rule) => expand(rng.choice(alternatives(rule)).unwrap(), rng, words),
                ("%", range) => words.push(text(number(range, rng) as usize, rng)),
                _ => words.push(with_numbers(word, rng)),
            }
        }
    }
}

/// A word may hold several numbers, as in `#-9..9.#0..99`.
fn with_numbers(word: &str, rng: &mut Rng) -> String {
    let mut parts = word.split('#');
    let start = parts.next().unwrap().to_owned();
    parts.fold(start, |done, part| match part.trim_end_matches('.') {
        range if range.contains("..") => {
            let end = range.rfind("..").unwrap() + 2;
            let end = range[end..].find('.').map_or(range.len(), |dot| end + dot);
            format!("{done}{}{}", number(&range[..end], rng), &part[end..])
        }
        _ => format!("{done}#{part}"),
    })
}

fn number(range: &str, rng: &mut Rng) -> i64 {
    let (low, high) = range.split_once("..").unwrap();
    rng.i64(low.parse::<i64>().unwrap()..=high.parse().unwrap())
}

/// Random at both ends, with a run between them so that it prints short.
fn text(length: usize, rng: &mut Rng) -> String {
    let mut letters = |count| (0..count).map(|_| rng.char('w'..='z')).collect::<String>();
    match length.checked_sub(12) {
        Some(run @ 1..) => format!("{}<{run}*{}>{}", letters(6), letters(1), letters(6)),
        _ => format!("\"{}\"", letters(length)),
    }
}
