//! Starting and stopping the shards' threads.

use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;

use crossbeam_channel::{Sender, bounded};
use nix::unistd::{Pid, gettid};
use potsherd_engine::{Core, Engine};
use potsherd_settings::IoDriver;
use tracing::warn;

use crate::driver::Driver;
use crate::error::Error;
use crate::host::Process;
use crate::pinning::first_cpu;

pub(crate) struct Cores(Vec<Thread>);

struct Thread {
    handle: JoinHandle<()>,
    id: Pid,
    /// Sending starts it, and dropping this instead ends it.
    go: Sender<()>,
}

pub(crate) fn start(
    engine: &'static Engine,
    process: &Arc<Process>,
    choice: IoDriver,
) -> Result<Cores, Error> {
    let prepare = |use_uring| -> io::Result<Vec<Thread>> {
        (0..process.doors.len()).map(|core| prepare(engine, process, core, use_uring)).collect()
    };
    // A limit can let some rings be made and not the rest, so no core starts until all have one.
    let (threads, name) = match (choice != IoDriver::Epoll).then(|| prepare(true)) {
        Some(Ok(threads)) => (threads, "io_uring"),
        Some(Err(error)) if choice == IoDriver::Uring => return Err(Error::Uring(error)),
        refused => {
            if let Some(Err(error)) = refused {
                warn!(%error, "io_uring is refused or too old, so the epoll driver takes over");
            }
            (prepare(false)?, "epoll")
        }
    };
    process.driver.get_or_init(|| name);
    threads.iter().for_each(|thread| thread.go.send(()).expect("the thread is waiting"));
    Ok(Cores(threads))
}

fn prepare(
    engine: &'static Engine,
    process: &Arc<Process>,
    core: usize,
    use_uring: bool,
) -> io::Result<Thread> {
    let ((report, outcome), (go, start)) = (bounded(1), bounded(1));
    let process = process.clone();
    let handle = std::thread::Builder::new().name(format!("shard-{core}")).spawn(move || {
        let mode = engine.server.settings().pin_shards;
        if let Some(id) = first_cpu(mode, &process.machine, core, process.doors.len()) {
            core_affinity::set_for_current(core_affinity::CoreId { id });
        }
        match Driver::new(process, core, use_uring) {
            Err(error) => _ = report.send(Err(error)),
            Ok(driver) => {
                if report.send(Ok(gettid())).is_ok() && start.recv().is_ok() {
                    driver.run(Core::new(engine, core));
                }
            }
        }
    })?;
    Ok(Thread { handle, id: outcome.recv().expect("the thread reports")?, go })
}

impl Cores {
    pub(crate) fn thread_ids(&self) -> Vec<Pid> {
        self.0.iter().map(|thread| thread.id).collect()
    }

    /// Each core finishes its turn, and sends the replies that it has.
    pub(crate) fn stop(self, process: &Process) {
        process.stop_cores();
        for thread in self.0 {
            thread.handle.join().expect("a panic ends the process");
        }
    }
}
