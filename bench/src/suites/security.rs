//! What TLS and ACL checks cost, and the memory of idle connections.

use anyhow::{Result, ensure};
use potsherd_harness::{Server, Value, on_cpus};

use super::describe_load;
use super::memory::settled_resident_bytes;
use super::speed::{Load, WARM_UP, percent_more, timed};
use crate::Options;
use crate::contenders::{Contender, Placement};
use crate::load::{Driver, Operation, Template};
use crate::options::Via;
use crate::rounds::{EFFICIENCY, THROUGHPUT, TimedSuite};
use crate::stats::{Better, Summary};
use crate::table::{Row, Table};
use crate::workloads::Strings;

const TLS_DEPTH: usize = 16;
const TLS_GOAL: f64 = 1.5;
const ACL_GOAL_PERCENT: f64 = 5.0;
const IDLE_CONNECTIONS: usize = 10_000;
const IDLE_GOAL_BYTES: usize = 2048;

pub(super) fn tls(contenders: &[Contender], options: &Options) -> Result<()> {
    let workload = Strings::new(options).get_and_set(options.get_percent);
    let case = |&depth| {
        let goal = (depth == TLS_DEPTH).then_some(TLS_GOAL);
        Load::new(&workload.mix, depth, options).case(format!("depth {depth}"), goal)
    };
    let suite = TimedSuite {
        title: format!("TLS 1.3, one shard on its own core: {}", describe_load(options)),
        placement: Placement::separate()?,
        setup: &workload.setup,
        cases: options.depths.iter().map(case).collect(),
        metrics: &[EFFICIENCY, THROUGHPUT],
    };
    suite.run(&Contender::all_via(contenders, Via::Tls)?, options).map(drop)
}

pub(super) fn acl(contenders: &[Contender], options: &Options) -> Result<()> {
    let (strings, placement) = (Strings::new(options), Placement::separate()?);
    let row = |depth| Row { name: format!("depth {depth}"), figures: Vec::new(), goal: None };
    let mut rows: Vec<_> = options.depths.iter().map(row).collect();
    for contender in contenders {
        let measure = |server: &Server| {
            Driver::sweep(server.endpoint(), &strings.set())?;
            for (row, &depth) in rows.iter_mut().zip(&options.depths) {
                row.figures.push(cost_of_checks(server, &strings, depth, options)?);
            }
            Ok(())
        };
        on_cpus(&placement.client_cpus, || contender.start(&placement)?.with(measure))??;
    }
    let caption = "Percent more server CPU for each operation than a user with every right takes";
    let table = Table::new(caption, contenders, None, rows)?;
    println!("## ACL checks, one shard on its own core: {}\n\n{table}", describe_load(options));
    println!("Goal: under {ACL_GOAL_PERCENT}%.\n");
    Ok(())
}

/// The same connections take turns as either user.
fn cost_of_checks(
    server: &Server,
    strings: &Strings,
    depth: usize,
    options: &Options,
) -> Result<Summary> {
    let keys = strings.key_prefix();
    let rules = format!("ACL SETUSER app reset on nopass +@all -@dangerous %R~other:* ~{keys}*");
    let reply = server.client()?.call(rules.split(' '))?;
    ensure!(reply == Value::ok(), "ACL SETUSER gave {reply:?}");
    let mix = strings.get_and_set(options.get_percent).mix;
    let mut driver = Driver::connect(server.endpoint(), options.connections, depth)?;
    driver.run(&mix, 0, WARM_UP)?;
    let mut seeds = fastrand::Rng::with_seed(1);
    percent_more(options.rounds, ["app", "default"], |user| {
        let request = Template::command("AUTH", [user, "any"].map(Template::text));
        driver.on_each_connection(Operation {
            draws: Vec::new(),
            request,
            reply: Template::ok(),
        })?;
        timed(server, || Ok(driver.run(&mix, seeds.u64(..), options.run_time)?))
    })
}

pub(super) fn idle(contenders: &[Contender], options: &Options) -> Result<()> {
    let mut rows = Vec::new();
    for (name, via) in [("TCP", Via::Tcp), ("TLS", Via::Tls)] {
        if options.selects(name) {
            let contenders = Contender::all_via(contenders, via)?;
            let bytes: Result<Vec<_>> = contenders.iter().map(bytes_per_connection).collect();
            rows.push(Row::of(name, bytes?, None));
        }
    }
    let caption = "Resident bytes for each, after one command";
    let table = Table::new(caption, contenders, Some(Better::Lower), rows)?;
    println!("## {IDLE_CONNECTIONS} idle connections: default settings on two cores\n\n{table}");
    println!("Goal: under {IDLE_GOAL_BYTES} bytes over TCP.\n");
    Ok(())
}

fn bytes_per_connection(contender: &Contender) -> Result<f64> {
    potsherd_harness::raise_descriptor_limit()?;
    let running = [contender.start(&Placement::shared()?)?];
    let before = settled_resident_bytes(&running)?[0];
    let _connections = running[0].with(|server| {
        let mut driver = Driver::connect(server.endpoint(), IDLE_CONNECTIONS, 1)?;
        let (request, reply) = (Template::command("PING", []), Template::text("+PONG\r\n"));
        driver.on_each_connection(Operation { draws: Vec::new(), request, reply })?;
        Ok(driver)
    })?;
    Ok((settled_resident_bytes(&running)?[0] - before) / IDLE_CONNECTIONS as f64)
}
