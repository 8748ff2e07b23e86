//! Resident memory per key: the growth over the idle server, less the keys and values themselves.

use std::thread;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use potsherd_harness::Server;

use crate::Options;
use crate::contenders::{Contender, Placement, Running};
use crate::load::Driver;
use crate::stats::Better;
use crate::table::{Row, Table};
use crate::workloads::Strings;

const GOAL: f64 = 0.5;
/// Value sizes, and whether the key has a TTL.
const SIZES: [(usize, bool); 4] = [(32, false), (21, true), (100, true), (273, false)];

/// Memory has settled when it moves by under a thousandth in one interval.
const SETTLE_INTERVAL: Duration = Duration::from_secs(1);
const SETTLE_ATTEMPTS: usize = 60;

pub(super) fn run(contenders: &[Contender], options: &Options) -> Result<()> {
    let mut rows = Vec::new();
    for (value_size, with_ttl) in SIZES {
        let name = format!("{value_size} B{}", if with_ttl { " with a TTL" } else { "" });
        if options.selects(&name) {
            let strings = Strings { value_size, with_ttl, ..Strings::new(options) };
            let overheads = Fleet::start(contenders, strings)?.grow_to(options.keys)?;
            rows.push(Row::of(&format!("{name}, {} keys", options.keys), overheads, Some(GOAL)));
        }
    }
    if options.selects("sweep") {
        rows.extend(sweep(contenders, options)?);
    }
    let caption = "Resident bytes per key beyond the key and the value, by value size";
    let table = Table::new(caption, contenders, Some(Better::Lower), rows)?;
    println!("## Memory: default settings on two cores, keys of {} B\n\n{table}", options.key_size);
    Ok(())
}

/// A row for each value size and key count, and one for their mean.
fn sweep(contenders: &[Contender], options: &Options) -> Result<Vec<Row>> {
    let mut key_counts = options.sweep_keys.clone();
    key_counts.sort_unstable();
    let mut rows = Vec::new();
    for &value_size in &options.sweep_values {
        let mut fleet = Fleet::start(contenders, Strings { value_size, ..Strings::new(options) })?;
        for &keys in &key_counts {
            let name = format!("sweep: {value_size} B, {keys} keys");
            rows.push(Row::of(&name, fleet.grow_to(keys)?, None));
        }
    }
    let mean = |column: usize| {
        rows.iter().map(|row| row.figures[column].median).sum::<f64>() / rows.len() as f64
    };
    let means: Vec<_> = (0..contenders.len()).map(mean).collect();
    rows.push(Row::of("sweep: mean", means, Some(GOAL)));
    Ok(rows)
}

/// Fresh servers, filled in step.
struct Fleet {
    servers: Vec<Running>,
    idle_bytes: Vec<f64>,
    /// The keys added last.
    strings: Strings,
}

impl Fleet {
    fn start(contenders: &[Contender], strings: Strings) -> Result<Self> {
        let placement = Placement::shared()?;
        let servers = contenders.iter().map(|contender| contender.start(&placement));
        let servers = servers.collect::<Result<Vec<_>>>()?;
        let idle_bytes = settled_resident_bytes(&servers)?;
        Ok(Self { servers, idle_bytes, strings: Strings { keys: 0..0, ..strings } })
    }

    /// Adds keys up to `count`, and returns each server's overhead per key.
    fn grow_to(&mut self, count: u32) -> Result<Vec<f64>> {
        self.strings.keys = self.strings.keys.end..count;
        for running in &self.servers {
            running.with(|server| self.fill(server))?;
        }
        let payload = (self.strings.key_size + self.strings.value_size) as f64;
        let overhead = |(full, idle)| (full - idle) / f64::from(count) - payload;
        Ok(settled_resident_bytes(&self.servers)?
            .iter()
            .zip(&self.idle_bytes)
            .map(overhead)
            .collect())
    }

    fn fill(&self, server: &Server) -> Result<()> {
        Driver::sweep(server.endpoint(), &self.strings.set())?;
        // Reading the keys back checks them, and moves along a rehash that holds two tables.
        Driver::sweep(server.endpoint(), &self.strings.get())?;
        let (held, written) = (server.client()?.call(["DBSIZE"])?, self.strings.keys.end);
        ensure!(held.as_integer() == Some(written.into()), "DBSIZE is {held:?}, not {written}");
        Ok(())
    }
}

/// Waits for the servers to finish rehashing and giving memory back.
pub(super) fn settled_resident_bytes(servers: &[Running]) -> Result<Vec<f64>> {
    let read = || -> Result<Vec<f64>> {
        let resident = |server: &Server| Ok(server.resident_bytes()? as f64);
        servers.iter().map(|running| running.with(resident)).collect()
    };
    let mut before = read()?;
    for _ in 0..SETTLE_ATTEMPTS {
        thread::sleep(SETTLE_INTERVAL);
        let now = read()?;
        if now.iter().zip(&before).all(|(now, before)| (now - before).abs() < before / 1000.0) {
            return Ok(now);
        }
        before = now;
    }
    bail!("the servers' resident memory did not settle")
}
