//! The engine under a third driver: in memory, on one thread, and repeatable from a seed.
//!
//! Each core is a coroutine that can be held back at any point where another could overtake it,
//! which reorders the deliveries between cores. The history that the clients see must then be one
//! that a single shard could have given them.
//!
//! `POTSHERD_SEEDS=0..1000000 cargo test --release -p potsherd-engine` runs other or more seeds.

mod checker;
mod feed;
mod scenarios;
mod slow_sinks;
mod world;

use std::cell::{Cell, RefCell};
use std::ops::Range;

use crate::sync::Rule;
use scenarios::Scenario;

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
    let Ok(text) = std::env::var("POTSHERD_SEEDS") else { return 0..600 };
    let (first, end) = text.split_once("..").expect("a range such as 0..1000");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Describes the first history that one shard could not have given.
fn first_fault(scenario: fn(&mut fastrand::Rng) -> Scenario, seeds: Range<u64>) -> Option<String> {
    seeds.into_iter().find_map(|seed| {
        let history = world::run(scenario(&mut fastrand::Rng::with_seed(seed)), seed);
        (!checker::is_linearizable(&history)).then(|| format!("seed {seed}:\n{history}"))
    })
}

fn check(scenario: fn(&mut fastrand::Rng) -> Scenario) {
    if let Some(fault) = first_fault(scenario, seeds()) {
        panic!("{fault}");
    }
}

#[test]
fn pipelines_and_multi_key_commands_behave_as_on_one_shard() {
    check(scenarios::strings);
}

#[test]
fn so_do_loans_and_transactions() {
    check(scenarios::loans);
}

#[test]
fn so_does_expiry() {
    check(scenarios::expiry);
}

#[test]
fn so_do_blocking_pops_and_moves() {
    check(scenarios::blocking_moves);
    check(scenarios::blocking_on_several_keys);
}

#[test]
fn transfers_by_watch_and_by_script_never_change_the_total() {
    for seed in seeds().step_by(5) {
        let history = world::run(scenarios::transfers(&mut fastrand::Rng::with_seed(seed)), seed);
        assert!(scenarios::total_held(&history), "seed {seed}:\n{history}");
    }
}

#[test]
fn at_the_memory_limit_every_write_is_answered_and_none_half_applies() {
    for seed in seeds().step_by(5) {
        let history = world::run(scenarios::full(&mut fastrand::Rng::with_seed(seed)), seed);
        assert!(scenarios::writes_were_whole(&history), "seed {seed}:\n{history}");
    }
}

#[test]
fn replicas_pass_through_the_states_that_clients_saw() {
    for seed in seeds().step_by(2) {
        let scenario = [scenarios::strings, scenarios::loans, scenarios::expiry][seed as usize % 3];
        let scenario = Scenario { is_fed: true, ..scenario(&mut fastrand::Rng::with_seed(seed)) };
        let history = world::run(scenario, seed);
        assert!(feed::agrees_with(&history), "seed {seed}:\n{history}");
    }
}

#[test]
fn dropping_any_rule_is_noticed() {
    for (rule, scenario) in [
        (Rule::Order, scenarios::strings as fn(&mut _) -> _),
        (Rule::Publish, scenarios::strings),
        (Rule::DrainFirst, scenarios::strings),
        (Rule::Lend, scenarios::loans),
        (Rule::DrainBeforeExpiring, scenarios::expiry),
    ] {
        DROPPED.set(Some(rule));
        assert!(first_fault(scenario, 0..20_000).is_some(), "{rule:?} is not needed");
    }
}
