//! The `potsherd` binary: settings, listeners, signals, and a driver for each core.

mod acceptor;
mod admin;
mod admission;
mod cores;
mod draining;
mod driver;
mod error;
mod host;
mod housekeeper;
mod link;
mod listeners;
mod logging;
mod members_file;
mod migrator;
mod outbound;
mod pinning;
mod replication;
mod saver;
mod snapshot_file;
mod tls;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::SignalFd;
use potsherd_engine::Engine;
use potsherd_settings::{Invocation, Machine, Settings};
use potsherd_store::KeyHasher;
use tracing::info;

use crate::acceptor::{Acceptor, Stop};
use crate::error::Error;
use crate::host::Process;
use crate::pinning::Pins;
use crate::saver::Saver;
use crate::snapshot_file::SnapshotFile;
use crate::tls::Tls;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let machine = Machine::detect();
    let outcome = match potsherd_settings::from_command_line(std::env::args_os().skip(1), &machine)
    {
        Ok(Invocation::Serve { settings, file }) => serve(settings, file, machine),
        Ok(Invocation::Check(settings)) => check(&settings),
        Ok(Invocation::Print(text)) => {
            print!("{text}");
            Ok(())
        }
        Err(error) => Err(error.into()),
    };
    outcome.map_or_else(report, |()| ExitCode::SUCCESS)
}

fn report(error: Error) -> ExitCode {
    eprintln!("potsherd: {error}");
    ExitCode::FAILURE
}

/// Everything that start-up would object to, short of opening the ports.
fn check(settings: &Settings) -> Result<(), Error> {
    listeners::check(settings)?;
    Tls::new(settings)?;
    potsherd_commands::check_acl_file(settings, host::read_file)?;
    SnapshotFile::new(settings)?;
    println!("The settings are valid.");
    Ok(())
}

fn serve(settings: Settings, file: Option<PathBuf>, machine: Machine) -> Result<(), Error> {
    logging::start(&settings);
    let signals = prepare_process(&settings)?;
    let snapshot_file = SnapshotFile::new(&settings)?;
    let tls: &'static Tls = Box::leak(Box::new(Tls::new(&settings)?));
    let listeners = listeners::bind_all(&settings)?;
    let admin_listeners = listeners::bind_port(&settings, settings.admin_port)?;
    let shards = if settings.shards == 0 { machine.usable_cores() } else { settings.shards };
    let mut secret = [0; 192];
    getrandom::fill(&mut secret).map_err(std::io::Error::other)?;

    let process = Arc::new(Process::new(shards, file, machine, tls)?);
    let engine = Engine::new(settings.clone(), shards, KeyHasher::new(secret), process.clone());
    // The executors' tasks must be `'static`, and the engine lasts until the process ends anyway.
    let engine: &'static Engine = Box::leak(Box::new(engine));
    engine.server.load_first_users()?;
    housekeeper::start(&engine.server)?;
    let cores = cores::start(engine, &process, settings.io)?;
    let saver = Saver::start(engine, snapshot_file)?;
    replication::start(engine, tls)?;
    migrator::start(engine, tls)?;
    members_file::follow(engine)?;
    admin::start(engine, process.clone(), admin_listeners)?;
    let mut pins = Pins::new(settings.pin_shards, &process, cores.thread_ids());

    let (driver, maxmemory) = (process.driver(), settings.maxmemory);
    info!(version = env!("CARGO_PKG_VERSION"), shards, driver, maxmemory, addresses = ?listeners, "ready");
    let mut acceptor = Acceptor::new(&engine.server, &process, listeners, signals)?;
    let mut stop = acceptor.run(&mut pins, || false)?;
    if stop == Stop::Signal {
        stop = draining::drain(&mut acceptor, &mut pins, &process, &engine.server)?;
    }
    saver.finish(stop != Stop::Command)?;
    replication::wait_for_replicas(engine);
    cores.stop(&process);
    info!("stopped");
    Ok(())
}

/// Must run before any thread starts, since threads inherit the signal mask.
fn prepare_process(settings: &Settings) -> std::io::Result<SignalFd> {
    // In any build, a panic must not leave a server that is up with a dead shard.
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print_panic(panic);
        std::process::abort();
    }));
    std::env::set_current_dir(&settings.dir)?;
    let (_, most_descriptors) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_descriptors, most_descriptors)?;
    // mimalloc has turned huge pages off for the whole process, because they would inflate its heap.
    // The store asks for them only for memory that is full.
    nix::sys::prctl::set_thp_disable(!settings.huge_pages)?;

    // A save that passes a limit on file sizes then fails, instead of ending the process.
    SigSet::from(Signal::SIGXFSZ).thread_block()?;
    let signals = SigSet::from_iter([Signal::SIGTERM, Signal::SIGINT]);
    signals.thread_block()?;
    Ok(SignalFd::new(&signals)?)
}

/// Starts a thread that lasts until the process ends.
fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    std::thread::Builder::new().name(name.into()).spawn(work).map(drop)
}
