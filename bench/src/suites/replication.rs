//! The speed of SET on a primary that has one replica, which is a server of its own kind.

use anyhow::Result;

use super::speed::Load;
use crate::Options;
use crate::contenders::{Contender, Placement, wait_for_replica};
use crate::rounds::{EFFICIENCY, THROUGHPUT, TimedSuite};
use crate::workloads::Strings;

const VALUE_SIZE: usize = 100;
const GOAL: f64 = 1.5;
/// With no pipeline, nearly all of any server's time is the kernel's.
const GOAL_FROM_DEPTH: usize = 16;

pub(super) fn run(contenders: &[Contender], options: &Options) -> Result<()> {
    let strings = Strings { value_size: VALUE_SIZE, ..Strings::new(options) };
    let mix = [(1, strings.set())];
    let Options { connections, keys, .. } = options;
    for (shards, placement) in [
        ("one shard on its own core", Placement::separate()?),
        ("all sharing two cores", Placement::shared()?),
    ] {
        let case = |&depth: &usize| {
            let goal = (depth >= GOAL_FROM_DEPTH).then_some(GOAL);
            let mut load = Load::new(&mix, depth, options);
            load.settle = wait_for_replica;
            load.case(format!("{shards}, depth {depth}"), goal)
        };
        let cases = Vec::from_iter(options.depths.iter().map(case));
        if !cases.iter().any(|case| options.selects(&case.name)) {
            continue;
        }
        let suite = TimedSuite {
            title: format!(
                "SET with one replica, {shards}: {connections} connections, {keys} keys of \
                 {VALUE_SIZE} B"
            ),
            placement: placement.with_replica(),
            setup: &[strings.set()],
            cases,
            metrics: &[EFFICIENCY, THROUGHPUT],
        };
        suite.run(contenders, options)?;
    }
    Ok(())
}
