//! Whether an operation costs the same at ten times the keys, depth, arguments or connections.

use anyhow::Result;
use potsherd_harness::on_cpus;

use super::speed::{Load, percent_more};
use crate::Options;
use crate::contenders::{Contender, Placement, Running};
use crate::load::{Driver, Operation};
use crate::stats::Summary;
use crate::table::{Row, Table};
use crate::workloads::Strings;

const FACTOR: usize = 10;
const DEPTH: usize = 16;
const CASES: [&str; 6] = [
    "Keys",
    "Depth, from 16",
    "Depth, from 1,000",
    "Keys of one MGET, from 100",
    "Keys of one MGET, from 10,000",
    "Connections",
];

pub(super) fn run(contenders: &[Contender], options: &Options) -> Result<()> {
    let placement = Placement::separate()?;
    let row = |name: &str| Row { name: name.into(), figures: Vec::new(), goal: None };
    let mut rows = CASES.map(row);
    for contender in contenders {
        let costs = on_cpus(&placement.client_cpus, || measure(contender, &placement, options))??;
        rows.iter_mut().zip(costs).for_each(|(row, cost)| row.figures.push(cost));
    }
    let caption = "Percent more server CPU for each key that is read or written";
    let table = Table::new(caption, contenders, None, rows.into())?;
    println!("## At ten times the usual: {}\n\n{table}", super::describe_load(options));
    Ok(())
}

fn measure(
    contender: &Contender,
    placement: &Placement,
    options: &Options,
) -> Result<Vec<Summary>> {
    let usual = Strings::new(options);
    let many = Strings { keys: 0..options.keys * FACTOR as u32, ..usual.clone() };
    let start = |strings: &Strings| -> Result<Running> {
        let running = contender.start(placement)?;
        running.with(|server| Ok(Driver::sweep(server.endpoint(), &strings.set())?))?;
        Ok(running)
    };
    let (small, large) = (start(&usual)?, start(&many)?);
    let [mix, large_mix] = [&usual, &many].map(|it| it.get_and_set(options.get_percent).mix);
    let mgets = [100, 1000, 10_000, 100_000].map(|keys| (keys, [(1, usual.mget(keys))]));

    // Each way is a server, a load, and the keys in one operation.
    let way = |mix, connections, depth, keys| {
        let mut load = Load::new(mix, depth, options);
        load.connections = connections;
        (&small, load, keys)
    };
    let connections = options.connections;
    let mget = |index: usize, connections| {
        let (keys, mix): &(usize, [(usize, Operation); 1]) = &mgets[index];
        way(mix, connections, 1, *keys)
    };
    let plain = way(&mix, connections, DEPTH, 1);
    let pairs: [_; CASES.len()] = [
        [(&large, Load::new(&large_mix, DEPTH, options), 1), plain],
        [way(&mix, connections, DEPTH * FACTOR, 1), plain],
        [10_000, 1000].map(|depth| way(&mix, 4, depth, 1)),
        [mget(1, connections), mget(0, connections)],
        [mget(3, 2), mget(2, 2)],
        [way(&mix, connections * FACTOR, DEPTH, 1), plain],
    ];
    let mut seeds = fastrand::Rng::with_seed(1);
    let cost = |pair| {
        percent_more(options.rounds, pair, |(running, load, keys): (&Running, Load, usize)| {
            let mut sample = running.with(|server| load.measure(server, seeds.u64(..)))?;
            sample.operations *= keys as u64;
            Ok(sample)
        })
    };
    pairs.into_iter().map(cost).collect()
}
