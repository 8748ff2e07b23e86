//! Saving and loading a snapshot, and what BGSAVE costs a server that is being written to.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use potsherd_harness::{Client, Server, Value, encode_command, on_cpus};

use super::pauses::thread_cpu;
use crate::Options;
use crate::contenders::{Contender, Placement};
use crate::load::{Driver, FIRST_STAMP};
use crate::stats::{Better, Summary};
use crate::table::{Row, Table};
use crate::workloads::Strings;

const VALUE_SIZE: usize = 100;
const DEPTH: usize = 64;
const READINGS: usize = 128;
const BATCHES_AHEAD: usize = 32;
const LOAD_SLICE: Duration = Duration::from_millis(50);
const MEMORY_INTERVAL: Duration = Duration::from_millis(20);

/// A row's name, and its goal against the better peer.
type Figure = (&'static str, Option<f64>);

struct Case {
    name: &'static str,
    placement: fn() -> Result<Placement>,
    figures: &'static [Figure],
    /// Gives one round's figures, on a server that has the keys.
    measure: fn(&Trial) -> Result<Vec<f64>>,
}

const CASES: &[Case] = &[
    Case {
        name: "time",
        placement: Placement::shared,
        figures: &[("SAVE, in ms", Some(0.5)), ("Start-up with the file, in ms", Some(0.5))],
        measure: save_and_load,
    },
    Case {
        name: "memory",
        placement: Placement::shared,
        figures: &[
            ("Extra memory in BGSAVE under SETs, in %; the goal is under 5", None),
            ("That BGSAVE, in ms", None),
        ],
        measure: extra_memory,
    },
    Case {
        name: "pause",
        placement: Placement::separate,
        figures: &[("Longest pause, in us of shard CPU; the goal is under 2000", None)],
        measure: longest_pause,
    },
];

struct Trial<'a> {
    contender: &'a Contender,
    placement: &'a Placement,
    server: &'a Server,
    strings: &'a Strings,
    options: &'a Options,
}

pub(super) fn run(contenders: &[Contender], options: &Options) -> Result<()> {
    let keys = 0..options.snapshot_keys;
    let strings = &Strings { keys, value_size: VALUE_SIZE, ..Strings::new(options) };
    let mut rows = Vec::new();
    for case in CASES.iter().filter(|case| options.selects(case.name)) {
        let placement = &(case.placement)()?;
        let measure = |contender: &Contender| {
            contender.start(placement)?.with(|server| {
                Driver::sweep(server.endpoint(), &strings.set())?;
                let trial = Trial { contender, placement, server, strings, options };
                let rounds = (0..options.rounds).map(|_| (case.measure)(&trial));
                rounds.inspect(|figures| eprintln!("{}: {figures:.1?}", case.name)).collect()
            })
        };
        let by_server: Vec<Vec<Vec<f64>>> = on_cpus(&placement.client_cpus, || {
            contenders.iter().map(measure).collect::<Result<_>>()
        })??;
        rows.extend(case.figures.iter().enumerate().map(|(index, (name, goal))| {
            let summary = |rounds: &Vec<Vec<f64>>| Summary::of(rounds.iter().map(|it| it[index]));
            Row {
                name: (*name).into(),
                figures: by_server.iter().map(summary).collect(),
                goal: *goal,
            }
        }));
    }
    ensure!(!rows.is_empty(), "--only matches no case of this suite");

    let products = contenders.iter().map(|contender| contender.product).collect();
    let caption = "Each figure is the median, with the lowest and the highest";
    let table = Table { caption, products, better: Some(Better::Lower), rows };
    println!("## Snapshots of {} keys of {VALUE_SIZE} B\n\n{table}", options.snapshot_keys);
    Ok(())
}

fn millis_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e3
}

fn save_and_load(trial: &Trial) -> Result<Vec<f64>> {
    let (mut client, start) = (trial.server.client()?, Instant::now());
    let reply = client.call(["SAVE"])?;
    let save = millis_since(start);
    ensure!(reply == Value::ok(), "SAVE gave {reply:?}");

    // Both servers then read from the page cache, whatever they left there.
    let dir = trial.server.dir();
    std::io::copy(&mut std::fs::File::open(dir.join("dump.rdb"))?, &mut std::io::sink())?;
    let start = Instant::now();
    let loaded = trial.contender.start_with(trial.placement, &["--dir".as_ref(), dir.as_ref()])?;
    let load = millis_since(start);
    loaded.with(|server| Ok(Driver::sweep(server.endpoint(), &trial.strings.get())?))?;
    Ok(vec![save, load])
}

/// Goes by a reply to `INFO persistence`.
fn has_saved(info: &Value) -> Result<bool> {
    let has = |field| info.as_str().is_some_and(|info| info.contains(field));
    ensure!(!has("rdb_last_bgsave_status:err"), "BGSAVE failed");
    Ok(has("rdb_bgsave_in_progress:0"))
}

fn peak_during_save(server: &Server) -> Result<u64> {
    let (mut client, mut peak) = (server.client()?, 0);
    let reply = client.call(["BGSAVE"])?;
    ensure!(reply.as_error().is_none(), "BGSAVE gave {reply:?}");
    while !has_saved(&client.call(["INFO", "persistence"])?)? {
        thread::sleep(MEMORY_INTERVAL);
        peak = server.family_bytes()?.max(peak);
    }
    Ok(peak)
}

fn extra_memory(Trial { server, strings, options, .. }: &Trial) -> Result<Vec<f64>> {
    let (mix, is_done) = ([(1, strings.set())], AtomicBool::new(false));
    let mut driver = Driver::connect(server.endpoint(), options.connections, DEPTH)?;
    driver.run(&mix, 0, LOAD_SLICE)?;
    let (before, start) = (server.family_bytes()?, Instant::now());
    let peak = thread::scope(|scope| {
        let load = scope.spawn(|| {
            let mut seeds = (1..).take_while(|_| !is_done.load(Relaxed));
            seeds.try_for_each(|seed| driver.run(&mix, seed, LOAD_SLICE).map(drop))
        });
        let peak = peak_during_save(server);
        is_done.store(true, Relaxed);
        load.join().expect("the load generator does not panic")?;
        peak
    })?;
    Ok(vec![peak.saturating_sub(before) as f64 / before as f64 * 100.0, millis_since(start)])
}

/// The most CPU time that the shard's thread spends between two of a stream of INFOs, with a SET
/// between each pair. Many are in flight, so that the server never waits for a client that stalls.
fn longest_pause(Trial { server, strings, .. }: &Trial) -> Result<Vec<f64>> {
    let (mut client, value) = (server.client()?, "v".repeat(VALUE_SIZE));
    let mut batch = Vec::new();
    let mut send_batch = |client: &mut Client, last: &[&str]| {
        batch.clear();
        for _ in 0..READINGS {
            let number = FIRST_STAMP + fastrand::u32(strings.keys.clone());
            encode_command(
                &mut batch,
                ["SET", &format!("{}{number}", strings.key_prefix()), &value],
            );
            encode_command(&mut batch, ["INFO", "cpu"]);
        }
        encode_command(&mut batch, last);
        client.send_raw(&batch)
    };
    for _ in 0..BATCHES_AHEAD {
        send_batch(&mut client, &["PING"])?;
    }
    send_batch(&mut client, &["BGSAVE"])?;
    let (mut last, mut longest) = (Duration::MAX, Duration::ZERO);
    loop {
        for _ in 0..READINGS {
            ensure!(client.read()? == Value::ok(), "a SET failed");
            let cpu = thread_cpu(&client.read()?)?;
            longest = longest.max(cpu.saturating_sub(std::mem::replace(&mut last, cpu)));
        }
        let reply = client.read()?;
        ensure!(reply.as_error().is_none(), "the server said {reply:?}");
        if has_saved(&reply)? {
            return Ok(vec![longest.as_secs_f64() * 1e6]);
        }
        send_batch(&mut client, &["INFO", "persistence"])?;
    }
}
