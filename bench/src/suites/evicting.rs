//! SET into a full cache, so that each one evicts.

use anyhow::Result;

use super::one_shard_and_two;
use super::speed::Load;
use crate::Options;
use crate::contenders::Contender;
use crate::load::NUMBER_LIMIT;
use crate::rounds::{EFFICIENCY, TimedSuite};
use crate::workloads::Strings;

const GOAL: f64 = 2.0;
const DEPTH: usize = 16;

pub(super) fn run(contenders: &[Contender], options: &Options) -> Result<()> {
    let strings = |keys| Strings { keys, ..Strings::new(options) };
    let overflowing = options.maxmemory as usize / (options.key_size + options.value_size);
    let (fill, mix) = (strings(0..overflowing as u32).set(), [(1, strings(0..NUMBER_LIMIT).set())]);
    let contenders: Vec<_> = contenders.iter().map(|it| it.limited(options)).collect();
    for (title, placement, goal) in one_shard_and_two(GOAL, GOAL)? {
        let case = Load::new(&mix, DEPTH, options).case(format!("depth {DEPTH}"), Some(goal));
        let suite = TimedSuite {
            title: format!("SET at a limit of {} MiB, {title}", options.maxmemory >> 20),
            placement,
            setup: std::slice::from_ref(&fill),
            cases: vec![case],
            metrics: &[EFFICIENCY],
        };
        suite.run(&contenders, options)?;
    }
    Ok(())
}
