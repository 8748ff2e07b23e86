//! How promptly keys that nobody reads are removed, and what waiting for them costs.

use std::thread;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use potsherd_harness::Server;

use super::measure_each;
use super::pauses::Watcher;
use crate::Options;
use crate::contenders::{Contender, Placement};
use crate::load::Driver;
use crate::table::{Row, Table};
use crate::workloads::Strings;

const BYSTANDERS: u32 = 1_000_000;
const RARE: u32 = 2000;
const DENSE: u32 = 5_000_000;
/// The dense keys are due at this many instants within their second.
const INSTANTS: u32 = 50;
const LOADING_TIME: Duration = Duration::from_secs(20);
const IDLE_TIME: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(120);

pub(super) fn run(contenders: &[Contender], options: &Options) -> Result<()> {
    let mut rows = Vec::new();
    if options.selects("rare") {
        let shares = measure_each(contenders, &Placement::shared()?, rare)?;
        rows.push(Row::of("rare: percent reclaimed in 1 s; goal 99", shares, None));
    }
    if options.selects("dense") {
        let both = measure_each(contenders, &Placement::separate()?, dense)?;
        let times = both.iter().map(|(time, _)| time.as_secs_f64() * 1e3);
        rows.push(Row::of("dense: milliseconds until all are gone; goal 3000", times, None));
        let pauses = both.iter().map(|(_, pause)| pause.as_secs_f64() * 1e6);
        rows.push(Row::of("dense: microseconds in the longest pause; goal 2000", pauses, None));
    }
    if options.selects("idle") {
        let shares = measure_each(contenders, &Placement::shared()?, idle)?;
        rows.push(Row::of("idle: milliseconds of CPU a second; goal 10", shares, None));
    }
    let caption = "Rare is 2,000 keys due among a million, dense is 5 million due in one second on \
                   one shard, and idle is a million with none due";
    println!("## Expiry\n\n{}", Table::new(caption, contenders, None, rows)?);
    Ok(())
}

fn load_bystanders(server: &Server) -> Result<()> {
    let strings = Strings { with_ttl: true, ..Strings::of(0..BYSTANDERS, 32) };
    Ok(Driver::sweep(server.endpoint(), &strings.set()).map(drop)?)
}

fn rare(server: &Server) -> Result<f64> {
    load_bystanders(server)?;
    let due = SystemTime::now() + Duration::from_secs(1);
    let strings = Strings::of(BYSTANDERS..BYSTANDERS + RARE, 32);
    Driver::sweep(server.endpoint(), &strings.set_until(due)?)?;
    thread::sleep((due + Duration::from_secs(1)).duration_since(SystemTime::now())?);
    Ok(100.0 * server.client()?.info_number("expired_keys")? as f64 / f64::from(RARE))
}

/// The time counts from the first deadline.
fn dense(server: &Server) -> Result<(Duration, Duration)> {
    let (first, each) = (SystemTime::now() + LOADING_TIME, DENSE / INSTANTS);
    for instant in 0..INSTANTS {
        let strings = Strings::of(instant * each..(instant + 1) * each, 32);
        let due = first + Duration::from_secs(1) * instant / INSTANTS;
        Driver::sweep(server.endpoint(), &strings.set_until(due)?)?;
    }
    thread::sleep(first.duration_since(SystemTime::now())?);

    let (start, mut watcher, mut gone) = (Instant::now(), Watcher::new(server)?, None);
    // Giving the memory back comes after.
    while gone.is_none_or(|gone| start.elapsed() < gone + Duration::from_secs(2)) {
        ensure!(start.elapsed() < TIMEOUT, "the keys did not expire");
        if watcher.ask()?.is_empty {
            gone.get_or_insert(start.elapsed());
        }
    }
    Ok((gone.expect("the loop has ended"), watcher.longest_pause))
}

fn idle(server: &Server) -> Result<f64> {
    load_bystanders(server)?;
    // Work that the loading has left is not idling.
    thread::sleep(IDLE_TIME / 4);
    let before = server.cpu_time()?;
    thread::sleep(IDLE_TIME);
    Ok(1e3 * (server.cpu_time()? - before).div_duration_f64(IDLE_TIME))
}
