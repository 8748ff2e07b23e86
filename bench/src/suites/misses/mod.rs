//! How often each policy misses, through the real servers.

mod curve;
mod plot;
mod replay;
mod traces;

use std::thread;

use anyhow::Result;

pub(super) use curve::curve;
use plot::Panel;
use replay::{Outcome, Room, exact_lru, replay};
use traces::Trace;

use crate::Options;
use crate::contenders::{Contender, Placement, Product};
use crate::stats::{Better, geometric_mean};
use crate::table::{Row, Table};

const GOAL: f64 = 0.85;
/// The room, as a share of what all the distinct keys and their values add up to.
const ROOMS: [f64; 3] = [0.05, 0.15, 0.45];
/// The share of the distinct keys that each server holds when like policies are compared.
const KEY_SHARE: f64 = 0.1;
const CLASSIC: [&str; 2] = ["allkeys-lru", "allkeys-lfu"];

/// The adaptive policy against each peer's best, in the same room.
pub(super) fn best(contenders: &[Contender], options: &Options) -> Result<()> {
    let (mut rows, mut panels) = (Vec::new(), Vec::new());
    for trace in traces(options)? {
        let all_bytes = trace.distinct_bytes() as f64;
        let rooms = ROOMS.map(|share| (all_bytes * share) as u64);
        let by_room = side_by_side(&rooms, |bytes| {
            side_by_side(contenders, |it| fewest_misses(it, &trace, Room::Bytes(*bytes), options))
        })?;
        for (bytes, misses) in rooms.iter().zip(&by_room) {
            let name = format!("{}, {} KiB", trace.name, bytes >> 10);
            rows.push(Row::of(&name, misses.iter().copied(), Some(GOAL)));
        }
        let curve = |(index, contender): (usize, &Contender)| {
            let points = rooms.iter().zip(&by_room);
            let points = points.map(|(bytes, misses)| (*bytes as f64 / 1024.0, misses[index]));
            (contender.product.name(), points.collect())
        };
        let curves = contenders.iter().enumerate().map(curve).collect();
        panels.push(Panel { title: trace.name, curves });
    }
    print(
        "Percent, in the same room: the adaptive policy, and each peer's best",
        contenders,
        rows,
    )?;
    options.plot.as_ref().map_or(Ok(()), |path| plot::draw(path, &panels))
}

/// LRU against LRU and LFU against LFU.
pub(super) fn like_for_like(contenders: &[Contender], options: &Options) -> Result<()> {
    let mut rows = Vec::new();
    for trace in traces(options)? {
        let distinct = trace.distinct_keys();
        let room = Room::For(&distinct[..(distinct.len() as f64 * KEY_SHARE) as usize]);
        let by_policy = side_by_side(&CLASSIC, |policy| {
            side_by_side(contenders, |contender| play(contender, &trace, room, policy, options))
        })?;
        for (policy, outcomes) in CLASSIC.iter().zip(by_policy) {
            let keys: Vec<_> = outcomes.iter().map(|outcome| outcome.keys).collect();
            let name = format!("{}, {policy}, {keys:?} keys", trace.name);
            rows.push(Row::of(&name, outcomes.iter().map(|it| it.miss_percent), Some(1.0)));
        }
    }
    print("Percent, with the same policy and about the same number of keys", contenders, rows)
}

fn traces(options: &Options) -> Result<Vec<Trace>> {
    let read = options.traces.iter().map(|path| Trace::read(path, options.value_size));
    let mut traces = match options.traces.is_empty() {
        true => Trace::synthetic(options.value_size),
        false => read.collect::<Result<_>>()?,
    };
    traces.retain(|trace| options.selects(&trace.name));
    Ok(traces)
}

fn print(caption: &'static str, contenders: &[Contender], rows: Vec<Row>) -> Result<()> {
    let table = Table::new(caption, contenders, Some(Better::Lower), rows)?;
    println!("## Misses\n\n{table}");
    if let ratios @ [_, ..] = &table.ratios()[..] {
        println!("Geometric mean: {:.2}x.\n", geometric_mean(ratios));
    }
    Ok(())
}

/// A peer's LRU goes by whole seconds, which a fast replay blurs. So an exact one counts as its too.
fn fewest_misses(
    contender: &Contender,
    trace: &Trace,
    room: Room,
    options: &Options,
) -> Result<f64> {
    let play = |policy: &&str| play(contender, trace, room, policy, options);
    if contender.product == Product::Potsherd {
        return Ok(play(&"allkeys-adaptive")?.miss_percent);
    }
    let outcomes = side_by_side(&CLASSIC, play)?;
    let exact = exact_lru(trace, outcomes[0].keys);
    Ok(outcomes.iter().fold(exact, |fewest, outcome| fewest.min(outcome.miss_percent)))
}

fn play(
    contender: &Contender,
    trace: &Trace,
    room: Room,
    policy: &str,
    options: &Options,
) -> Result<Outcome> {
    let running = contender.start(&Placement::shared()?)?;
    running.with(|server| replay(server, trace, room, policy, options.replay_time))
}

/// The outcome of a replay does not depend on its having a core to itself.
fn side_by_side<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    thread::scope(|scope| {
        let threads: Vec<_> = items.iter().map(|item| scope.spawn(|| work(item))).collect();
        threads.into_iter().map(|thread| thread.join().expect("a replay panicked")).collect()
    })
}
