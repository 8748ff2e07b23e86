//! How often each policy misses, through the real servers.

mod plot;
mod replay;
mod traces;

use std::thread;

use anyhow::Result;

use plot::Panel;
use replay::{Outcome, Room, exact_lru, replay};
use traces::Trace;

use crate::Options;
use crate::contenders::{Contender, Placement, Product};
use crate::stats::Better;
use crate::table::{Row, Table};

const GOAL: f64 = 0.85;
/// The room, as a share of what all the distinct keys and their values add up to.
const ROOMS: [f64; 3] = [0.05, 0.15, 0.45];
/// The share of the distinct keys that each server holds when like policies are compared.
const KEY_SHARE: f64 = 0.1;
const KEY_SIZE: usize = 16;
const CLASSIC: [&str; 2] = ["allkeys-lru", "allkeys-lfu"];

pub(super) fn run(contenders: &[Contender], options: &Options) -> Result<()> {
    let mut traces = match options.traces.is_empty() {
        true => Trace::synthetic(),
        false => options.traces.iter().map(|path| Trace::read(path)).collect::<Result<_>>()?,
    };
    traces.retain(|trace| options.selects(&trace.name));
    let mut report = Report::default();
    for trace in &traces {
        report.add(trace, contenders, options)?;
    }

    println!("## Misses, with each trace spread over {:?}\n", options.replay_time);
    for (caption, rows) in [
        ("Percent, in the same room: the adaptive policy, and each peer's best", report.same_room),
        ("The same, had the peers' LRU been exact", report.against_exact_lru),
        ("Percent, with the same policy and about the same number of keys", report.same_keys),
    ] {
        let table = Table::new(caption, contenders, Some(Better::Lower), rows)?;
        println!("{table}");
        table.mean_ratio().inspect(|mean| println!("Geometric mean: {mean:.2}x.\n"));
    }
    options.plot.as_ref().map_or(Ok(()), |path| plot::draw(path, &report.panels))
}

#[derive(Default)]
struct Report {
    same_room: Vec<Row>,
    against_exact_lru: Vec<Row>,
    same_keys: Vec<Row>,
    panels: Vec<Panel>,
}

impl Report {
    fn add(&mut self, trace: &Trace, contenders: &[Contender], options: &Options) -> Result<()> {
        let distinct = trace.distinct_keys();
        let all_bytes: usize = distinct.iter().map(|key| KEY_SIZE + trace.value_size(*key)).sum();
        let legend = |contender: &Contender| match contender.product {
            Product::Potsherd => "potsherd, adaptive".into(),
            peer => format!("{}, best of LRU and LFU", peer.name()),
        };
        let mut curves: Vec<_> = contenders.iter().map(|it| (legend(it), Vec::new())).collect();

        let rooms = ROOMS.map(|share| (all_bytes as f64 * share) as u64);
        let for_keys = Room::For(&distinct[..(distinct.len() as f64 * KEY_SHARE) as usize]);
        let play = |contender: &Contender, room, policies: &[&str]| {
            side_by_side(policies, |policy| {
                let running = contender.start(&Placement::shared()?)?;
                running.with(|server| replay(server, trace, room, policy, options.replay_time))
            })
        };
        let by_room = side_by_side(&rooms, |bytes| {
            side_by_side(contenders, |contender| match contender.product {
                Product::Potsherd => play(contender, Room::Bytes(*bytes), &["allkeys-adaptive"]),
                _ => play(contender, Room::Bytes(*bytes), &CLASSIC),
            })
        })?;
        for (bytes, outcomes) in rooms.into_iter().zip(by_room) {
            let (name, mebibytes) =
                (format!("{}, {} KiB", trace.name, bytes >> 10), bytes as f64 / 1048576.0);
            let best: Vec<_> = outcomes.iter().map(|by_policy| fewest_misses(by_policy)).collect();
            curves.iter_mut().zip(&best).for_each(|(curve, best)| curve.1.push((mebibytes, *best)));
            let idealised =
                contenders.iter().zip(&outcomes).zip(&best).map(|((it, runs), best)| {
                    let is_ours = it.product == Product::Potsherd;
                    if is_ours { *best } else { best.min(exact_lru(trace, runs[0].keys)) }
                });
            self.against_exact_lru.push(Row::of(&name, idealised, None));
            self.same_room.push(Row::of(&name, best, Some(GOAL)));
        }
        self.panels.push(Panel { title: trace.name.clone(), curves });

        let outcomes = side_by_side(contenders, |contender| play(contender, for_keys, &CLASSIC))?;
        for (index, policy) in CLASSIC.into_iter().enumerate() {
            let runs = outcomes.iter().map(|by_policy| by_policy[index]);
            eprintln!("keys held: {:?}", runs.clone().map(|run| run.keys).collect::<Vec<_>>());
            let name = format!("{}, {policy}", trace.name);
            self.same_keys.push(Row::of(&name, runs.map(|run| run.miss_percent), Some(1.0)));
        }
        Ok(())
    }
}

fn fewest_misses(outcomes: &[Outcome]) -> f64 {
    outcomes.iter().fold(f64::INFINITY, |fewest, outcome| fewest.min(outcome.miss_percent))
}

/// A replay is mostly waiting, and its outcome does not depend on having a core to itself.
fn side_by_side<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    thread::scope(|scope| {
        let threads: Vec<_> = items.iter().map(|item| scope.spawn(|| work(item))).collect();
        threads.into_iter().map(|thread| thread.join().expect("a replay panicked")).collect()
    })
}
