//! The speed of bitmaps, HyperLogLogs, geo commands and SORT.

use anyhow::Result;

use super::speed::Load;
use crate::Options;
use crate::analytics::groups;
use crate::contenders::{Contender, Placement};
use crate::rounds::{EFFICIENCY, TimedSuite};

const DEPTH: usize = 16;
const GOAL: f64 = 1.0;
const MEAN_GOAL: f64 = 1.5;

pub(super) fn run(contenders: &[Contender], options: &Options) -> Result<()> {
    let (mut setup, mut mixes) = (Vec::new(), Vec::new());
    for group in groups() {
        let earlier = mixes.len();
        for (command, operations) in group.cases {
            let name = format!("{}: {command}", group.name);
            let mix = Vec::from_iter(operations.into_iter().map(|operation| (1, operation)));
            mixes.extend(options.selects(&name).then_some((name, mix)));
        }
        if mixes.len() > earlier {
            setup.extend(group.setup);
        }
    }
    let cases = mixes
        .iter()
        .map(|(name, mix)| Load::new(mix, DEPTH, options).case(name.clone(), Some(GOAL)));
    let suite = TimedSuite {
        title: format!(
            "Bitmaps, HyperLogLogs, geo commands and SORT, one shard on its own core: \
             {} connections at depth {DEPTH}",
            options.connections
        ),
        placement: Placement::separate()?,
        setup: &setup,
        cases: cases.collect(),
        metrics: &[EFFICIENCY],
        mean_goal: Some(MEAN_GOAL),
    };
    suite.run(contenders, options)
}
