//! Peak resident memory under a limit, while what is written changes shape.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result};
use potsherd_harness::{Client, Server};

use super::measure_each;
use crate::Options;
use crate::contenders::{Contender, Placement};
use crate::load::{Driver, NUMBER_LIMIT, Operation, Shape, Template};
use crate::stats::Better;
use crate::table::{Row, Table};
use crate::workloads::Strings;

const SIZES: [usize; 5] = [100, 500, 3000, 12_000, LARGEST];
const LARGEST: usize = 60_000;
/// Each phase writes this many times the limit, in so many parts with the hot keys used between.
const PHASE_LIMITS: f64 = 1.5;
const PARTS: u32 = 24;
/// One in so many of the first small keys stays hot, so that they pin pages all over the heap.
const HOT_SHARE: u32 = 50;
const MEMBERS: u32 = 2000;
const CONNECTIONS: usize = 10_000;

type Scenario = fn(&mut Writer) -> Result<()>;

const SCENARIOS: &[(&str, Scenario)] = &[
    ("growing values", |writer| writer.shift("", SIZES)),
    ("shrinking values", |writer| writer.shift("", SIZES.into_iter().rev())),
    ("one hash tag", |writer| writer.shift("{hot}", SIZES)),
    ("collections", collections),
    ("10,000 connections", crowd),
];

pub(super) fn run(contenders: &[Contender], options: &Options) -> Result<()> {
    let limited: Vec<_> = contenders.iter().map(|contender| contender.limited(options)).collect();
    let limit = options.maxmemory;
    let (mut peaks, mut shares) = (Vec::new(), Vec::new());
    for (name, scenario) in SCENARIOS.iter().filter(|(name, _)| options.selects(name)) {
        let outcomes = measure_each(&limited, &Placement::shared()?, |server| {
            let may_refuse = server.client()?.info_field("potsherd_version").is_err();
            let mut writer =
                Writer { server, limit, may_refuse, next_key: 0, hot: None, large_share: None };
            scenario(&mut writer)?;
            Ok((100.0 * server.peak_resident_bytes()? as f64 / limit as f64, writer.large_share))
        })?;
        peaks.push(Row::of(name, outcomes.iter().map(|(peak, _)| *peak), None));
        let held: Option<Vec<_>> = outcomes.iter().map(|(_, share)| *share).collect();
        shares.extend(held.map(|held| Row::of(name, held, None)));
    }
    println!("## Resident memory under a limit of {} MiB\n", options.maxmemory >> 20);
    let caption = "Peak, in percent of the limit; the goal is 105 or less";
    println!("{}", Table::new(caption, contenders, Some(Better::Lower), peaks)?);
    if !shares.is_empty() {
        let caption = "Percent of the limit that holds 60 KB values; the goal is 80 or more";
        println!("{}", Table::new(caption, contenders, None, shares)?);
    }
    Ok(())
}

struct Writer<'a> {
    server: &'a Server,
    limit: u64,
    /// A peer answers some writes with OOM, even though it has keys to evict.
    may_refuse: bool,
    next_key: u32,
    /// Touches the hot keys.
    hot: Option<Operation>,
    large_share: Option<f64>,
}

impl Writer<'_> {
    fn shift(&mut self, tag: &'static str, sizes: impl IntoIterator<Item = usize>) -> Result<()> {
        sizes.into_iter().try_for_each(|size| self.strings(tag, size))
    }

    fn strings(&mut self, tag: &'static str, value_size: usize) -> Result<()> {
        let first = self.next_key;
        let strings = |keys| Strings { tag, ..Strings::of(keys, value_size) };
        for part in 0..PARTS {
            let keys = self.keys_for(value_size + 50, PARTS);
            if value_size == SIZES[0] && part == 0 {
                self.write_with_hot_keys(strings(keys))?;
            } else {
                self.sweep(&strings(keys).set())?;
            }
        }
        if value_size == LARGEST {
            let held = count_existing(&mut self.server.client()?, &strings(first..self.next_key))?;
            self.large_share = Some(100.0 * held * LARGEST as f64 / self.limit as f64);
        }
        Ok(())
    }

    fn lenient(&self, operation: &Operation) -> Operation {
        let Operation { draws, request, reply } = operation;
        let reply = if self.may_refuse { Template::any(Shape::Outcome) } else { reply.clone() };
        Operation { draws: draws.clone(), request: request.clone(), reply }
    }

    /// Fills half of the cache, with a hot key after every few others.
    fn write_with_hot_keys(&mut self, strings: Strings) -> Result<()> {
        let (groups, tag) = (self.limit as u32 / 2 / 150 / HOT_SHARE, Template::text(strings.tag));
        let key = |rest| tag.clone().then(Template::digits(1)).then(rest);
        let value = Template::text(vec![b'x'; strings.value_size]);
        let draws = vec![0..HOT_SHARE, 0..groups];
        let request = Template::command("SET", [key(Template::digits(0)), value]);
        self.sweep(&Operation { draws, request, reply: Template::ok() })?;
        let request = Template::command("TOUCH", [key(Template::digits(0))]);
        let reply = Template::any(Shape::Integer);
        self.hot = Some(Operation { draws: vec![0..1, 0..groups], request, reply });
        Ok(())
    }

    /// New keys for one of so many parts of a phase.
    fn keys_for(&mut self, bytes_each: usize, parts: u32) -> Range<u32> {
        let count = (self.limit as f64 * PHASE_LIMITS / bytes_each as f64) as u32 / parts;
        self.next_key += count;
        self.next_key - count..self.next_key
    }

    fn sweep(&self, operation: &Operation) -> Result<()> {
        for operation in [operation].into_iter().chain(&self.hot) {
            Driver::sweep(self.server.endpoint(), &self.lenient(operation))?;
        }
        Ok(())
    }
}

fn count_existing(client: &mut Client, strings: &Strings) -> Result<f64> {
    let command = ["EXISTS".into()].into_iter().chain(strings.names());
    Ok(client.call(command)?.as_integer().context("EXISTS gave no number")? as f64)
}

/// Many collections grow side by side, so that their pieces are mixed in memory. Then strings take
/// their place.
fn collections(writer: &mut Writer) -> Result<()> {
    writer.write_with_hot_keys(Strings::of(0..0, SIZES[0]))?;
    let padded = |len| Template::digits(1).then(Template::text(vec![b'x'; len]));
    for (command, arguments, bytes) in [
        ("HSET", vec![Template::digits(1), padded(92)], 125),
        ("ZADD", vec![Template::digits(1), padded(52)], 150),
        ("RPUSH", vec![padded(392)], 420),
    ] {
        for _ in 0..PARTS / 4 {
            let draws = vec![writer.keys_for(bytes * MEMBERS as usize, PARTS / 4), 0..MEMBERS];
            let key = Template::text("collection:").then(Template::digits(0));
            let request = Template::command(command, [key].into_iter().chain(arguments.clone()));
            writer.sweep(&Operation { draws, request, reply: Template::any(Shape::Integer) })?;
        }
    }
    writer.shift("", [SIZES[1], LARGEST])
}

/// The connections come when the cache is full, and all write at once.
fn crowd(writer: &mut Writer) -> Result<()> {
    writer.strings("", SIZES[0])?;
    let mut driver = Driver::connect(writer.server.endpoint(), CONNECTIONS, 4)?;
    for size in [SIZES[0], SIZES[2]] {
        let mix = [(1, writer.lenient(&Strings::of(0..NUMBER_LIMIT, size).set()))];
        driver.run(&mix, 1, Duration::from_secs(3))?;
    }
    Ok(())
}
