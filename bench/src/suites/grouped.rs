//! Times groups of cases on one set of servers, per server CPU-second.

use anyhow::{Result, ensure};

use super::speed::Load;
use crate::Options;
use crate::contenders::{Contender, Placement};
use crate::groups::{Group, Traffic};
use crate::load::Operation;
use crate::rounds::{EFFICIENCY, TimedSuite};
use crate::stats::geometric_mean;

const GOAL: f64 = 1.0;
const MEAN_GOAL: f64 = 1.5;

pub(super) struct Section {
    pub(super) title: String,
    pub(super) placement: Placement,
    /// What all of the groups need.
    pub(super) setup: Vec<Operation>,
    groups: Vec<Group>,
}

impl Section {
    /// With one shard on its own core.
    pub(super) fn new(title: &str, groups: impl IntoIterator<Item = Group>) -> Result<Self> {
        let (placement, groups) = (Placement::separate()?, groups.into_iter().collect());
        Ok(Self { title: title.into(), placement, setup: Vec::new(), groups })
    }

    pub(super) fn run_alone(self, contenders: &[Contender], options: &Options) -> Result<()> {
        let ratios = self.run(contenders, options)?;
        ensure!(ratios.is_some(), "--only matches no case of this suite");
        if let Some(ratios) = ratios.filter(|ratios| !ratios.is_empty()) {
            let mean = geometric_mean(&ratios);
            println!("Geometric mean against the better peer: {mean:.2}x. Goal: {MEAN_GOAL}x.\n");
        }
        Ok(())
    }

    /// Returns the cases' ratios, or `None` if the options select no case.
    pub(super) fn run(
        self,
        contenders: &[Contender],
        options: &Options,
    ) -> Result<Option<Vec<f64>>> {
        let Self { title, placement, mut setup, groups } = self;
        let mut mixes = Vec::new();
        for group in groups {
            let earlier = mixes.len();
            for (command, operations) in group.cases {
                let name = format!("{}: {command}", group.name);
                let mix = Vec::from_iter(operations.into_iter().map(|operation| (1, operation)));
                mixes.extend(options.selects(&name).then_some((name, mix, group.traffic)));
            }
            if mixes.len() > earlier {
                setup.extend(group.setup);
            }
        }
        let cases = mixes.iter().map(|(name, mix, Traffic { connections, depth, resp3 })| {
            let mut load = Load::new(mix, depth / name.split(" then ").count(), options);
            (load.connections, load.resp3) = (connections.unwrap_or(load.connections), *resp3);
            load.case(name.clone(), Some(GOAL))
        });
        let (cases, metrics) = (cases.collect(), &[EFFICIENCY]);
        let suite = TimedSuite { title, placement, setup: &setup, cases, metrics };
        (!mixes.is_empty()).then(|| suite.run(contenders, options)).transpose()
    }
}
