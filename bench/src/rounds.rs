//! Times a suite's cases on every server, interleaved so that a drift in the machine hits all alike.

use std::time::Duration;

use anyhow::{Result, ensure};
use potsherd_harness::{Server, on_cpus};

use crate::Options;
use crate::contenders::{Contender, Placement, Running};
use crate::load::{Driver, Operation};
use crate::stats::{Better, Summary};
use crate::table::{Row, Table};

/// One run of one case on one server.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sample {
    pub(crate) operations: u64,
    pub(crate) wall: Duration,
    pub(crate) server_cpu: Duration,
    /// The CPU time of our own load generator, if it was the client.
    pub(crate) generator_cpu: Option<Duration>,
}

pub(crate) struct Metric {
    caption: &'static str,
    better: Option<Better>,
    of: fn(&Sample) -> f64,
}

pub(crate) const EFFICIENCY: Metric = Metric {
    caption: "Thousands of operations per server CPU-second",
    better: Some(Better::Higher),
    of: |sample| sample.operations as f64 / sample.server_cpu.as_secs_f64() / 1e3,
};

pub(crate) const THROUGHPUT: Metric = Metric {
    caption: "Thousands of operations a second",
    better: Some(Better::Higher),
    of: |sample| sample.operations as f64 / sample.wall.as_secs_f64() / 1e3,
};

pub(crate) const GENERATOR_COST: Metric = Metric {
    caption: "Nanoseconds of the load generator's CPU per operation, the kernel included",
    better: None,
    of: |sample| {
        sample
            .generator_cpu
            .map_or(f64::NAN, |cpu| cpu.as_nanos() as f64 / sample.operations as f64)
    },
};

/// Makes one run on a server. The seed is the same for all servers in a round.
type Measure<'a> = Box<dyn Fn(&Server, u64) -> Result<Sample> + Sync + 'a>;

pub(crate) struct Case<'a> {
    pub(crate) name: String,
    pub(crate) goal: Option<f64>,
    pub(crate) measure: Measure<'a>,
}

pub(crate) struct TimedSuite<'a> {
    pub(crate) title: String,
    pub(crate) placement: Placement,
    pub(crate) setup: &'a [Operation],
    pub(crate) cases: Vec<Case<'a>>,
    /// The goals apply to the first.
    pub(crate) metrics: &'a [Metric],
}

impl TimedSuite<'_> {
    /// Prints a table for each metric, and returns the ratios in the first.
    pub(crate) fn run(mut self, contenders: &[Contender], options: &Options) -> Result<Vec<f64>> {
        self.cases.retain(|case| options.selects(&case.name));
        ensure!(!self.cases.is_empty(), "--only matches no case of this suite");
        let samples = on_cpus(&self.placement.client_cpus, || {
            let servers = contenders.iter().map(|contender| self.start_loaded(contender));
            self.collect(&servers.collect::<Result<Vec<_>>>()?, options.rounds)
        })??;

        println!("## {}\n", self.title);
        println!(
            "Rounds: {}. Each figure is the median, with the lowest and the highest.\n",
            options.rounds
        );
        let mut ratios = None;
        for (index, metric) in self.metrics.iter().enumerate() {
            let rows = self.cases.iter().zip(&samples).map(|(case, by_server)| Row {
                name: case.name.clone(),
                figures: by_server
                    .iter()
                    .map(|runs| Summary::of(runs.iter().map(metric.of)))
                    .collect(),
                goal: case.goal.filter(|_| index == 0),
            });
            let table = Table::new(metric.caption, contenders, metric.better, rows.collect())?;
            println!("{table}");
            ratios.get_or_insert(table.ratios());
        }
        Ok(ratios.unwrap_or_default())
    }

    fn start_loaded(&self, contender: &Contender) -> Result<Running> {
        let running = contender.start(&self.placement)?;
        for operation in self.setup {
            running.with(|server| Ok(Driver::sweep(server.endpoint(), operation)?))?;
        }
        Ok(running)
    }

    /// Returns the samples by case, then server, then round.
    fn collect(&self, servers: &[Running], rounds: usize) -> Result<Vec<Vec<Vec<Sample>>>> {
        let mut samples = vec![vec![Vec::new(); servers.len()]; self.cases.len()];
        let mut seeds = fastrand::Rng::with_seed(0);
        for round in 1..=rounds {
            for (case, by_server) in self.cases.iter().zip(&mut samples) {
                let seed = seeds.u64(..);
                // The servers take turns at going first.
                for index in (0..servers.len()).map(|turn| (round + turn) % servers.len()) {
                    let sample = servers[index].with(|server| (case.measure)(server, seed))?;
                    eprintln!(
                        "round {round}/{rounds}, {}, {}: {:.0}k/s, {:.0}k per CPU-second",
                        case.name,
                        servers[index].name,
                        (THROUGHPUT.of)(&sample),
                        (EFFICIENCY.of)(&sample),
                    );
                    by_server[index].push(sample);
                }
            }
        }
        Ok(samples)
    }
}
