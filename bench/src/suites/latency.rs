//! Latency at a fixed offered rate, while the table grows, keys expire and a snapshot is saved.

use std::time::Duration;

use anyhow::{Result, ensure};
use potsherd_harness::Server;

use super::measure_each;
use crate::Options;
use crate::contenders::{Contender, Placement};
use crate::load::{Driver, FIRST_STAMP, Operation, Template};
use crate::stats::Better;
use crate::table::{Row, Table};

/// Each pipeline adds this many keys for good. It also reads one, and adds one that soon expires.
const NEW_KEYS: u32 = 30;
const COMMANDS: u32 = NEW_KEYS + 2;
const QUANTILES: [(&str, f64, Option<f64>); 5] = [
    ("p50", 0.5, None),
    ("p99", 0.99, None),
    ("p99.9", 0.999, Some(0.5)),
    ("p99.99", 0.9999, None),
    ("longest", 1.0, None),
];

pub(super) fn run(contenders: &[Contender], options: &Options) -> Result<()> {
    let measure = |server: &Server| measure(server, options);
    let latencies = measure_each(contenders, &Placement::separate()?, measure)?;
    let row = |(name, quantile, goal)| {
        let at = |sorted: &Vec<Duration>| sorted[((sorted.len() - 1) as f64 * quantile) as usize];
        Row::of(name, latencies.iter().map(|sorted| at(sorted).as_secs_f64() * 1e6), goal)
    };
    let caption = "Microseconds from when a pipeline was due to be sent until its last reply";
    let table = Table::new(caption, contenders, Some(Better::Lower), QUANTILES.map(row).into())?;
    let Options { rate, grow_to, .. } = options;
    println!(
        "## {rate} commands a second in pipelines of {COMMANDS}, up to {grow_to} keys\n\n{table}"
    );
    Ok(())
}

/// Returns the latencies in order.
fn measure(server: &Server, options: &Options) -> Result<Vec<Duration>> {
    let (pipelines, mut admin) = (options.grow_to / NEW_KEYS, server.client()?);
    let interval = Duration::from_secs(COMMANDS.into()) / options.rate;
    let mut driver = Driver::connect(server.endpoint(), options.connections, 1)?;
    // The clock must not stop while the server forks, so the reply is read at the end.
    let save_half_way =
        |sent| if sent == pipelines as usize / 2 { admin.send(["BGSAVE"]) } else { Ok(()) };
    let mut latencies = driver.run_at_intervals(&pipeline(pipelines), interval, save_half_way)?;
    ensure!(admin.read()?.as_error().is_none(), "BGSAVE was refused");
    ensure!(admin.info_number("expired_keys")? > 0, "no key has expired");
    let last = format!("key:00:{}", FIRST_STAMP + pipelines - 1);
    ensure!(admin.call(["EXISTS", &last])?.as_integer() == Some(1), "the last key is missing");
    latencies.sort_unstable();
    Ok(latencies)
}

fn pipeline(count: u32) -> Operation {
    let key = |name: &str| Template::text(name).then(Template::digits(0));
    let value = || Template::text([b'v'; 24]).then(Template::letters(0));
    let sets =
        (0..NEW_KEYS).map(|n| Template::command("SET", [key(&format!("key:{n:02}:")), value()]));
    let expiring = [key("short:"), value(), Template::text("PX"), Template::text("2000")];
    let others = [Template::command("SET", expiring), Template::command("GET", [key("key:00:")])];
    Operation {
        draws: vec![0..count; 1],
        request: sets.chain(others).fold(Template::default(), Template::then),
        reply: Template::text("+OK\r\n".repeat(NEW_KEYS as usize + 1))
            .then(Template::bulk(value())),
    }
}
