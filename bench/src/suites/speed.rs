//! The suites that time string commands with our own load generator.

use std::process;
use std::time::{Duration, Instant};

use anyhow::Result;
use potsherd_harness::{Server, cpu_time};

use super::describe_load;
use crate::Options;
use crate::contenders::{Contender, Placement};
use crate::load::{Driver, Operation, Shape, Template, Workload};
use crate::rounds::{Case, EFFICIENCY, GENERATOR_COST, Sample, THROUGHPUT, TimedSuite};
use crate::stats::Summary;
use crate::workloads::Strings;

/// Goals by pipeline depth, as ratios against the better peer.
const CORE_GOALS: &[(usize, f64)] = &[(1, 1.25), (16, 2.0), (64, 4.0)];
const SHARED_GOALS: &[(usize, f64)] = &[(1, 1.0), (16, 1.5), (64, 2.5)];
const MGET_GOAL: f64 = 1.5;
const LONE_GOAL: f64 = 1.0;
const MGET_KEYS: usize = 100;

/// Lets the server accept the connections, size its buffers and refill the CPU's caches.
pub(super) const WARM_UP: Duration = Duration::from_millis(100);

pub(super) fn core(contenders: &[Contender], options: &Options) -> Result<()> {
    let workload = Strings::new(options).get_and_set(options.get_percent);
    let suite = TimedSuite {
        title: format!("One shard on its own core: {}", describe_load(options)),
        placement: Placement::separate()?,
        setup: &workload.setup,
        cases: depth_cases(&workload, CORE_GOALS, options),
        metrics: &[EFFICIENCY, THROUGHPUT, GENERATOR_COST],
    };
    suite.run(contenders, options).map(drop)
}

pub(super) fn shared(contenders: &[Contender], options: &Options) -> Result<()> {
    let strings = Strings::new(options);
    let workload = strings.get_and_set(options.get_percent);
    let mgets = [(1, strings.mget(MGET_KEYS))];
    let unpipelined = Load::new(&workload.mix, 1, options);

    let mut cases = depth_cases(&workload, SHARED_GOALS, options);
    cases.extend([
        Load { mix: &mgets, ..unpipelined }.case(format!("MGET of {MGET_KEYS}"), Some(MGET_GOAL)),
        Load { connections: 1, ..unpipelined }.case("one connection".into(), Some(LONE_GOAL)),
    ]);
    let suite = TimedSuite {
        title: format!("Server and client sharing two cores: {}", describe_load(options)),
        placement: Placement::shared()?,
        setup: &workload.setup,
        cases,
        metrics: &[THROUGHPUT, EFFICIENCY, GENERATOR_COST],
    };
    suite.run(contenders, options).map(drop)
}

fn depth_cases<'a>(
    workload: &'a Workload,
    goals: &[(usize, f64)],
    options: &Options,
) -> Vec<Case<'a>> {
    let case = |&depth| {
        let goal = goals.iter().find(|goal| goal.0 == depth).map(|goal| goal.1);
        Load::new(&workload.mix, depth, options).case(format!("depth {depth}"), goal)
    };
    options.depths.iter().map(case).collect()
}

#[derive(Clone, Copy)]
pub(super) struct Load<'a> {
    mix: &'a [(usize, Operation)],
    pub(super) connections: usize,
    depth: usize,
    pub(super) resp3: bool,
    time: Duration,
    /// What must follow a run before it counts as over.
    pub(super) settle: fn(&Server) -> Result<()>,
}

impl<'a> Load<'a> {
    pub(super) fn new(mix: &'a [(usize, Operation)], depth: usize, options: &Options) -> Self {
        Self {
            mix,
            connections: options.connections,
            depth,
            resp3: false,
            time: options.run_time,
            settle: |_| Ok(()),
        }
    }

    pub(super) fn case(self, name: String, goal: Option<f64>) -> Case<'a> {
        Case { name, goal, measure: Box::new(move |server, seed| self.measure(server, seed)) }
    }

    pub(super) fn measure(&self, server: &Server, seed: u64) -> Result<Sample> {
        let mut driver = Driver::connect(server.endpoint(), self.connections, self.depth)?;
        if self.resp3 {
            let (request, reply) = (Template::text("HELLO 3\r\n"), Template::any(Shape::Map));
            driver.on_each_connection(Operation { draws: Vec::new(), request, reply })?;
        }
        // Another seed, or the timed run would begin with keys that are already in the cache.
        driver.run(self.mix, !seed, WARM_UP.min(self.time / 2))?;
        (self.settle)(server)?;

        timed(server, || {
            let operations = driver.run(self.mix, seed, self.time)?;
            (self.settle)(server).map(|()| operations)
        })
    }
}

/// `run` returns how many operations it has made.
pub(super) fn timed(server: &Server, run: impl FnOnce() -> Result<u64>) -> Result<Sample> {
    let (server_before, client_before) = (server.cpu_time()?, cpu_time(process::id())?);
    let start = Instant::now();
    let operations = run()?;
    Ok(Sample {
        operations,
        wall: start.elapsed(),
        server_cpu: server.cpu_time()? - server_before,
        generator_cpu: Some(cpu_time(process::id())? - client_before),
    })
}

/// How much more server CPU an operation takes in the first way than in the second. They take turns,
/// and each run is compared with its neighbour, because the machine's drift is larger than the difference.
pub(super) fn percent_more<Way: Copy>(
    rounds: usize,
    [dearer, plain]: [Way; 2],
    mut run: impl FnMut(Way) -> Result<Sample>,
) -> Result<Summary> {
    let mut cpu = |way| run(way).map(|it| it.server_cpu.as_secs_f64() / it.operations as f64);
    let percent = |round: usize| {
        let ratio = match round % 2 {
            0 => cpu(dearer)? / cpu(plain)?,
            _ => (cpu(plain)? / cpu(dearer)?).recip(),
        };
        Ok(100.0 * (ratio - 1.0))
    };
    Ok(Summary::of((0..rounds).map(percent).collect::<Result<Vec<_>>>()?))
}
