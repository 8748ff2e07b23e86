//! The engine under a third driver: in memory, on one thread, and repeatable from a seed.
//!
//! Each core is a coroutine that can be held back at any point where another could overtake it,
//! which reorders the deliveries between cores. The history that the clients see must then be one
//! that a single shard could have given them.
//!
//! `POTSHERD_SEEDS=0..100000 cargo test --release -p potsherd-engine` runs other or more seeds.

mod checker;
mod cut;
mod feed;
mod history;
mod scenarios;
mod slow_sinks;
mod wire;
mod world;

use std::cell::{Cell, RefCell};
use std::ops::Range;

use crate::sync::Rule;
use checker::is_linearizable;
use history::History;
use scenarios::Scenario;
use world::Extras;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

thread_local! {
    static DROPPED: Cell<Option<Rule>> = const { Cell::new(None) };
    /// Present while cores are running side by side.
    static DELAYS: RefCell<Option<fastrand::Rng>> = const { RefCell::new(None) };
}

pub(crate) fn is_dropped(rule: Rule) -> bool {
    DROPPED.get() == Some(rule)
}

/// Mostly a core goes straight on. Now and then it stalls while others do whole commands.
pub(crate) fn let_others_run() {
    let delay = |random: &mut fastrand::Rng| match random.u8(..32) {
        0..2 => random.u8(20..200),
        2..12 => 1,
        _ => 0,
    };
    for _ in 0..DELAYS.with_borrow_mut(|random| random.as_mut().map_or(0, delay)) {
        shuttle::thread::yield_now();
    }
}

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("POTSHERD_SEEDS") else { return 0..400 };
    let (first, end) = text.split_once("..").expect("a range such as 0..1000");
    first.parse().unwrap()..end.parse().unwrap()
}

type Maker = fn(&mut fastrand::Rng) -> Scenario;

/// Most scenarios end within this many steps.
const STEPS: usize = 24;
/// The scenarios whose every reply one shard can check.
const EXACT: [Maker; 6] = [
    scenarios::strings,
    scenarios::loans,
    scenarios::scripts,
    scenarios::expiry,
    scenarios::blocking_moves,
    scenarios::blocking_on_several_keys,
];

fn play(scenario: Maker, extras: Extras, seed: u64) -> History {
    world::run(scenario(&mut fastrand::Rng::with_seed(seed)), extras, seed)
}

/// Each comes half of the time.
fn random_extras(seed: u64) -> Extras {
    let mut random = fastrand::Rng::with_seed(seed.rotate_left(32));
    Extras {
        is_fed: random.bool(),
        cut: random.bool().then(|| random.usize(..STEPS)),
        hang_up: random.bool().then(|| (random.usize(..4), random.usize(..STEPS))),
    }
}

fn check(scenario: Maker, extras: Extras, seed: u64, holds: fn(&History) -> bool) -> History {
    let history = play(scenario, extras, seed);
    assert!(holds(&history), "seed {seed}, {extras:?}:\n{history}");
    assert!(feed::agrees_with(&history), "the stream, seed {seed}, {extras:?}:\n{history}");
    history
}

fn check_exactly(scenario: Maker) {
    seeds().for_each(|seed| _ = check(scenario, random_extras(seed), seed, is_linearizable));
}

#[test]
fn pipelines_and_multi_key_commands_behave_as_on_one_shard() {
    check_exactly(scenarios::strings);
}

#[test]
fn so_do_loans_and_transactions() {
    check_exactly(scenarios::loans);
}

#[test]
fn so_do_scripts() {
    seeds().step_by(3).for_each(|seed| {
        check(scenarios::scripts, random_extras(seed), seed, is_linearizable);
    });
}

#[test]
fn so_does_expiry() {
    check_exactly(scenarios::expiry);
}

#[test]
fn so_do_blocking_pops_and_moves() {
    check_exactly(scenarios::blocking_moves);
    check_exactly(scenarios::blocking_on_several_keys);
}

#[test]
fn a_client_may_hang_up_and_a_snapshot_begin_at_every_step() {
    for (seed, scenario) in seeds().step_by(STEPS * 2).zip(EXACT.into_iter().cycle()) {
        for step in 0..STEPS {
            let client = fastrand::Rng::with_seed(seed).usize(..4);
            let extras = Extras { is_fed: true, cut: Some(step), hang_up: Some((client, step)) };
            check(scenario, extras, seed, is_linearizable);
        }
    }
}

#[test]
fn transfers_by_watch_and_by_script_never_change_the_total() {
    for seed in seeds().step_by(5) {
        check(scenarios::transfers, random_extras(seed), seed, scenarios::total_held);
    }
}

#[test]
fn at_the_memory_limit_every_write_is_answered_and_none_half_applies() {
    for seed in seeds().step_by(5) {
        check(scenarios::full, Extras::default(), seed, scenarios::writes_were_whole);
    }
}

#[test]
fn replicas_hear_of_each_eviction_in_its_place() {
    let is_all_answered = |history: &History| {
        let mut replies = history.operations().flat_map(|operation| &operation.replies);
        replies.all(|reply| reply.as_error().is_none())
            && history.operations().all(|operation| operation.answered < u64::MAX)
    };
    let evicts = |seed: &u64| {
        let extras = Extras { is_fed: true, cut: None, ..random_extras(*seed) };
        let stream = check(scenarios::evicting, extras, *seed, is_all_answered).stream.unwrap();
        let is_removal = |name| matches!(name, Some("DEL" | "UNLINK"));
        stream.iter().any(|command| is_removal(command.as_items().unwrap()[0].as_str()))
    };
    assert!(seeds().step_by(5).filter(evicts).count() > seeds().count() / 20);
}

#[test]
fn dropping_any_rule_is_noticed() {
    for (rule, scenario) in [
        (Rule::Order, scenarios::strings as Maker),
        (Rule::Publish, scenarios::strings),
        (Rule::DrainFirst, scenarios::strings),
        (Rule::Lend, scenarios::loans),
        (Rule::DrainBeforeExpiring, scenarios::expiry),
    ] {
        DROPPED.set(Some(rule));
        let is_fault = |seed| !is_linearizable(&play(scenario, Extras::default(), seed));
        assert!((0..20_000).any(is_fault), "{rule:?} is not needed");
    }
}
