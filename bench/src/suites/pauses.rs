//! The longest that another client waits while a huge set is deleted.
//!
//! That client asks for INFO in a loop. What the shard's thread spent while a request waited is no
//! more than the round trip, nor than the growth in its own CPU time since the request before. The
//! lesser of the two counts, so that a stall of the machine or of the client is not blamed on it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use potsherd_harness::{Client, Server, Value};

use super::measure_each;
use crate::Options;
use crate::contenders::{Contender, Placement};
use crate::load::{Driver, Operation, Template};
use crate::stats::Better;
use crate::table::{Row, Table};

const KEY: &str = "huge";
const DELETIONS: &[&[&str]] =
    &[&["DEL", KEY], &["UNLINK", KEY], &["PEXPIRE", KEY, "10"], &["FLUSHALL"]];
/// The allocator may hand the memory back to the system some time after it is freed.
const AFTERMATH: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) fn run(contenders: &[Contender], options: &Options) -> Result<()> {
    let mut rows = Vec::new();
    for deletion in DELETIONS.iter().filter(|deletion| options.selects(deletion[0])) {
        let pauses = measure_each(contenders, &Placement::separate()?, |server| {
            Ok(longest_pause(server, deletion, options.huge_set)?.as_secs_f64() * 1e6)
        })?;
        rows.push(Row::of(deletion[0], pauses, None));
    }
    let caption = "Microseconds of shard CPU in the longest pause; the goal is under 2000";
    let table = Table::new(caption, contenders, Some(Better::Lower), rows)?;
    println!("## Deleting a set of {} members, on one shard\n\n{table}", options.huge_set);
    Ok(())
}

fn longest_pause(server: &Server, deletion: &[&str], members: u32) -> Result<Duration> {
    let mut deleter = server.client()?;
    let empty = Reading::take(&mut deleter)?.used_memory;
    let member = Template::text("m:").then(Template::digits(0));
    let request = Template::command("SADD", [Template::text(KEY), member]);
    let draws = std::iter::once(0..members).collect();
    Driver::sweep(server.endpoint(), &Operation { draws, request, reply: Template::integer(1) })?;

    let mut watcher = Watcher::new(server)?;
    let half_full = empty.midpoint(watcher.last.used_memory);
    let (start, mut last_full) = (Instant::now(), Instant::now());
    deleter.send(deletion)?;
    while last_full.elapsed() < AFTERMATH {
        ensure!(start.elapsed() < TIMEOUT, "the set's memory was not freed");
        if watcher.ask()?.used_memory > half_full {
            last_full = Instant::now();
        }
    }
    let reply = deleter.read()?;
    ensure!(deleter.call(["DBSIZE"])?.as_integer() == Some(0), "{deletion:?} gave {reply:?}");
    Ok(watcher.longest_pause)
}

/// The client that asks.
pub(super) struct Watcher {
    client: Client,
    last: Reading,
    answered: Instant,
    pub(super) longest_pause: Duration,
}

impl Watcher {
    pub(super) fn new(server: &Server) -> Result<Self> {
        let mut client = server.client()?;
        let last = Reading::take(&mut client)?;
        Ok(Self { client, last, answered: Instant::now(), longest_pause: Duration::ZERO })
    }

    pub(super) fn ask(&mut self) -> Result<&Reading> {
        let reading = Reading::take(&mut self.client)?;
        let pause = reading.cpu.saturating_sub(self.last.cpu).min(self.answered.elapsed());
        self.longest_pause = self.longest_pause.max(pause);
        (self.last, self.answered) = (reading, Instant::now());
        Ok(&self.last)
    }
}

pub(super) struct Reading {
    pub(super) cpu: Duration,
    used_memory: f64,
    pub(super) is_empty: bool,
}

impl Reading {
    /// The server reads its own clock: from outside, that of a running process lags by a tick.
    pub(super) fn take(client: &mut Client) -> Result<Self> {
        let info = client.call(["INFO", "cpu", "memory", "keyspace"])?;
        let is_empty = !info.as_str().unwrap_or_default().contains("db0:");
        Ok(Self { cpu: thread_cpu(&info)?, used_memory: number(&info, "used_memory")?, is_empty })
    }
}

/// The CPU time of the thread that gave this reply to INFO.
pub(super) fn thread_cpu(info: &Value) -> Result<Duration> {
    let [system, user] =
        ["sys", "user"].map(|it| number(info, &format!("used_cpu_{it}_main_thread")));
    Ok(Duration::from_secs_f64(system? + user?))
}

fn number(info: &Value, name: &str) -> Result<f64> {
    let mut lines = info.as_str().unwrap_or_default().lines();
    let text = lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    Ok(text.with_context(|| format!("INFO has no {name}"))?.parse()?)
}
