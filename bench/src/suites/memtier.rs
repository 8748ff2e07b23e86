//! The core suite's load, from memtier_benchmark.

use std::fs;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use potsherd_harness::Server;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::describe_load;
use crate::Options;
use crate::contenders::{Contender, Placement};
use crate::load::FIRST_STAMP;
use crate::options::Via;
use crate::rounds::{Case, EFFICIENCY, Sample, THROUGHPUT, TimedSuite};
use crate::workloads::Strings;

pub(super) fn run(contenders: &[Contender], options: &Options) -> Result<()> {
    ensure!(options.transport == Via::Tcp, "the memtier suite runs over plain TCP only");
    let case = |&depth| Case {
        name: format!("depth {depth}"),
        goal: None,
        measure: Box::new(move |server, _seed| measure(server, depth, options)),
    };
    let suite = TimedSuite {
        title: format!("memtier_benchmark, one shard on its own core: {}", describe_load(options)),
        placement: Placement::separate()?,
        setup: &[Strings::new(options).set()],
        cases: options.depths.iter().map(case).collect(),
        metrics: &[THROUGHPUT, EFFICIENCY],
    };
    suite.run(contenders, options).map(drop)
}

fn measure(server: &Server, depth: usize, options: &Options) -> Result<Sample> {
    let report = NamedTempFile::new()?;
    let mut memtier = command(server, depth, options);
    memtier.arg("--json-out-file").arg(report.path());

    let server_before = server.cpu_time()?;
    let output = memtier.output().context("cannot run memtier_benchmark from PATH")?;
    let server_cpu = server.cpu_time()? - server_before;

    // It exits with success after error replies and lost connections, and only logs them.
    let log = String::from_utf8_lossy(&output.stderr);
    let complaint = log.lines().find(|line| line.to_lowercase().contains("error"));
    ensure!(
        output.status.success() && complaint.is_none(),
        "memtier_benchmark failed: {}",
        complaint.unwrap_or(&log)
    );

    let report: Value = serde_json::from_slice(&fs::read(report.path())?)?;
    let number = |path: &str| {
        let field = report.pointer(&format!("/ALL STATS/{path}")).and_then(Value::as_f64);
        field.with_context(|| format!("memtier_benchmark's report has no {path}"))
    };
    // A JSON pointer writes a slash within a name as ~1.
    ensure!(number("Totals/Misses~1sec")? == 0.0, "memtier_benchmark missed keys that were loaded");
    Ok(Sample {
        operations: number("Totals/Count")? as u64,
        wall: Duration::from_millis(number("Runtime/Total duration")? as u64),
        server_cpu,
        generator_cpu: None,
    })
}

fn command(server: &Server, depth: usize, options: &Options) -> Command {
    let mut command = Command::new("memtier_benchmark");
    command.args(["--threads=1", "--hide-histogram", "--distinct-client-seed"]).args([
        format!("--server={}", server.address().ip()),
        format!("--port={}", server.port()),
        format!("--clients={}", options.connections),
        format!("--pipeline={depth}"),
        format!("--test-time={}", options.run_time.as_secs_f64().ceil()),
        format!("--ratio={}:{}", 100 - options.get_percent, options.get_percent),
        format!("--data-size={}", options.value_size),
        format!("--key-prefix={}", Strings::new(options).key_prefix()),
        format!("--key-minimum={FIRST_STAMP}"),
        format!("--key-maximum={}", FIRST_STAMP + options.keys - 1),
    ]);
    command
}
