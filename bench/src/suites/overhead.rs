//! What a feature costs: potsherd with it, against potsherd without.

use anyhow::{Context, Result};
use potsherd_harness::on_cpus;

use super::describe_load;
use super::speed::{Load, percent_more};
use crate::Options;
use crate::contenders::{Contender, Placement, Product, Running};
use crate::load::Driver;
use crate::table::{Row, Table};
use crate::workloads::Strings;

/// It owns every slot, so its address is never given out.
const MEMBER: [&str; 3] =
    ["--cluster-enabled=yes", "--cluster-members=127.0.0.1:1", "--cluster-member-index=0"];

pub(super) fn cluster(contenders: &[Contender], options: &Options) -> Result<()> {
    let alone = potsherd(contenders)?;
    run("Cluster mode, against a lone server", [&alone.with_args(MEMBER), alone], options)
}

pub(super) fn baseline(contenders: &[Contender], options: &Options) -> Result<()> {
    let (new, old) = (potsherd(contenders)?, options.baseline.as_ref().context("give --baseline")?);
    run("This build, against the baseline", [new, &new.with_program(old)], options)
}

fn potsherd(contenders: &[Contender]) -> Result<&Contender> {
    let found = contenders.iter().find(|contender| contender.product == Product::Potsherd);
    found.context("this suite needs potsherd")
}

fn run(title: &str, contenders: [&Contender; 2], options: &Options) -> Result<()> {
    let mut rows = Vec::new();
    for (name, placement) in
        [("one shard", Placement::separate()?), ("two shards", Placement::shared()?)]
    {
        if options.selects(name) {
            let measure = || compare(name, contenders, &placement, options);
            rows.extend(on_cpus(&placement.client_cpus, measure)??);
        }
    }
    let table = Table {
        caption: "Percent more server CPU for each operation",
        products: vec![Product::Potsherd],
        better: None,
        rows,
    };
    println!("## {title}: {}\n\n{table}", describe_load(options));
    Ok(())
}

fn compare(
    name: &str,
    contenders: [&Contender; 2],
    placement: &Placement,
    options: &Options,
) -> Result<Vec<Row>> {
    let strings = Strings::new(options);
    let start = |contender: &Contender| -> Result<Running> {
        let running = contender.start(placement)?;
        running.with(|server| Ok(Driver::sweep(server.endpoint(), &strings.set())?))?;
        Ok(running)
    };
    let (with, without) = (start(contenders[0])?, start(contenders[1])?);
    let mix = strings.get_and_set(options.get_percent).mix;
    let row = |&depth: &usize| {
        let (load, mut seeds) = (Load::new(&mix, depth, options), fastrand::Rng::with_seed(1));
        let cost = percent_more(options.rounds, [&with, &without], |running| {
            running.with(|server| load.measure(server, seeds.u64(..)))
        })?;
        Ok(Row { name: format!("{name}, depth {depth}"), figures: vec![cost], goal: None })
    };
    options.depths.iter().map(row).collect()
}
