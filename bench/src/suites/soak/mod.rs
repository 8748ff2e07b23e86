//! A long run at the memory limit, with clients that come, go, reset and read slowly, and with saves.

mod clients;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;
use std::{fs, thread};

use anyhow::{Result, ensure};
use potsherd_harness::Server;

use crate::Options;
use crate::contenders::{Contender, Placement};

const READINGS: u32 = 20;
/// How far resident memory may pass the limit.
const MOST_MEMORY: f64 = 1.05;

struct Soak<'a> {
    server: &'a Server,
    is_over: AtomicBool,
    checked_replies: AtomicU64,
}

pub(super) fn run(contender: &Contender, options: &Options) -> Result<()> {
    let running = contender.limited(options).start(&Placement::shared()?)?;
    println!("## Soak: {:?} at a limit of {} MiB\n", options.soak_time, options.maxmemory >> 20);
    running.with(|server| {
        let idle = descriptors(server)?;
        let soak = &Soak { server, is_over: false.into(), checked_replies: 0.into() };
        thread::scope(|scope| {
            let start = |(id, role): (u64, clients::Role)| {
                scope.spawn(move || soak.until_failure(clients::play(soak, id, role)))
            };
            let players = Vec::from_iter((0..).zip(clients::ROLES).map(start));
            let watched = soak.until_failure(watch(soak, options));
            soak.is_over.store(true, Relaxed);
            players.into_iter().try_for_each(|it| it.join().expect("no client panics")).and(watched)
        })?;
        check_at_rest(server, idle, options)
    })
}

impl Soak<'_> {
    fn until_failure(&self, outcome: Result<()>) -> Result<()> {
        outcome.inspect_err(|_| self.is_over.store(true, Relaxed))
    }
}

fn descriptors(server: &Server) -> Result<usize> {
    Ok(fs::read_dir(format!("/proc/{}/fd", server.pid()))?.count())
}

fn watch(soak: &Soak, options: &Options) -> Result<()> {
    let (server, start) = (soak.server, Instant::now());
    println!(
        "| Seconds | Replies checked | Connections made | Evicted | Saves | Resident, MiB | Descriptors |"
    );
    println!("|---|---|---|---|---|---|---|");
    for reading in 1..=READINGS {
        thread::sleep((options.soak_time * reading / READINGS).saturating_sub(start.elapsed()));
        if soak.is_over.load(Relaxed) {
            break;
        }
        let mut client = server.client()?;
        let [connections, evicted, saves] =
            ["total_connections_received", "evicted_keys", "rdb_saves"]
                .map(|it| client.info_number(it));
        println!(
            "| {} | {} | {} | {} | {} | {:.1} | {} |",
            start.elapsed().as_secs(),
            soak.checked_replies.load(Relaxed),
            connections?,
            evicted?,
            saves?,
            server.resident_bytes()? as f64 / f64::from(1 << 20),
            descriptors(server)?,
        );
    }
    Ok(())
}

fn check_at_rest(server: &Server, idle_descriptors: usize, options: &Options) -> Result<()> {
    let mut client = server.client()?;
    ensure!(client.info_number("evicted_keys")? > 0, "the limit was never reached");
    // It waits for any save, which has a file open.
    client.call(["SAVE"])?;
    ensure!(client.info_field("rdb_last_bgsave_status")? == "ok", "a save failed");
    drop(client);
    thread::sleep(std::time::Duration::from_secs(2));
    let (open, peak) = (descriptors(server)?, server.peak_resident_bytes()? as f64);
    let ratio = peak / options.maxmemory as f64;
    println!(
        "\nPeak memory: {ratio:.3} of the limit. Descriptors: {idle_descriptors} before, {open} after.\n"
    );
    ensure!(open <= idle_descriptors, "descriptors have leaked");
    ensure!(ratio <= MOST_MEMORY, "memory has passed the limit");
    Ok(())
}
