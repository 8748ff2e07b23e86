//! The longest that another client waits while a huge set is deleted.
//!
//! That client asks for INFO in a loop. What the shard's thread spent while a request waited is no
//! more than the round trip, nor than the growth in its own CPU time since the request before. The
//! lesser of the two counts, so that a stall of the machine or of the client is not blamed on it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use potsherd_harness::{Client, Server, on_cpus};

use super::memory::row;
use crate::Options;
use crate::contenders::{Contender, Placement};
use crate::load::{Driver, Operation, Template};
use crate::stats::Better;
use crate::table::Table;

const KEY: &str = "huge";
const DELETIONS: &[&[&str]] =
    &[&["DEL", KEY], &["UNLINK", KEY], &["PEXPIRE", KEY, "10"], &["FLUSHALL"]];
/// The allocator may hand the memory back to the system some time after it is freed.
const AFTERMATH: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) fn run(contenders: &[Contender], options: &Options) -> Result<()> {
    let placement = Placement::separate()?;
    let mut rows = Vec::new();
    for deletion in DELETIONS.iter().filter(|deletion| options.selects(deletion[0])) {
        let measure = |contender: &Contender| {
            let running = contender.start(&placement)?;
            let pause = running.with(|server| longest_pause(server, deletion, options.huge_set))?;
            Ok(pause.as_secs_f64() * 1e6)
        };
        let pauses = on_cpus(&placement.client_cpus, || {
            contenders.iter().map(measure).collect::<Result<Vec<_>>>()
        })??;
        rows.push(row(deletion[0].into(), &pauses, None));
    }
    ensure!(!rows.is_empty(), "--only matches no case of this suite");

    let table = Table {
        caption: "Microseconds of shard CPU in the longest pause; the goal is under 2000",
        products: contenders.iter().map(|contender| contender.product).collect(),
        better: Some(Better::Lower),
        rows,
    };
    println!("## Deleting a set of {} members, on one shard\n\n{table}", options.huge_set);
    Ok(())
}

fn longest_pause(server: &Server, deletion: &[&str], members: u32) -> Result<Duration> {
    let (mut deleter, mut watcher) = (server.client()?, server.client()?);
    let empty = Reading::take(&mut watcher)?;
    let member = Template::text("m:").then(Template::digits(0));
    let request = Template::command("SADD", [Template::text(KEY), member]);
    let draws = std::iter::once(0..members).collect();
    Driver::sweep(server.endpoint(), &Operation { draws, request, reply: Template::integer(1) })?;

    let mut last = Reading::take(&mut watcher)?;
    let half_full = empty.used_memory + (last.used_memory - empty.used_memory) / 2.0;
    let (start, mut longest, mut last_full) = (Instant::now(), Duration::ZERO, Instant::now());
    let mut asked = start;
    deleter.send(deletion)?;
    while last_full.elapsed() < AFTERMATH || last.used_memory > half_full {
        ensure!(start.elapsed() < TIMEOUT, "the set's memory was not freed");
        let reading = Reading::take(&mut watcher)?;
        longest = longest.max(reading.cpu.saturating_sub(last.cpu).min(asked.elapsed()));
        if last.used_memory > half_full {
            last_full = Instant::now();
        }
        (last, asked) = (reading, Instant::now());
    }
    let reply = deleter.read()?;
    ensure!(deleter.call(["DBSIZE"])?.as_integer() == Some(0), "{deletion:?} gave {reply:?}");
    Ok(longest)
}

pub(super) struct Reading {
    pub(super) cpu: Duration,
    used_memory: f64,
}

impl Reading {
    /// The server reads its own clock: from outside, that of a running process lags by a tick.
    pub(super) fn take(client: &mut Client) -> Result<Self> {
        let info = client.call(["INFO", "cpu", "memory"])?;
        let number = |name: &str| -> Result<f64> {
            let mut lines = info.as_str().unwrap_or_default().lines();
            let text = lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
            Ok(text.with_context(|| format!("INFO has no {name}"))?.parse()?)
        };
        let cpu = number("used_cpu_sys_main_thread")? + number("used_cpu_user_main_thread")?;
        Ok(Self { cpu: Duration::from_secs_f64(cpu), used_memory: number("used_memory")? })
    }
}
