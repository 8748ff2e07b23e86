//! The engine with no sockets, files or system clock, for the simulation, fuzzers and benchmarks.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use potsherd_commands::{Host, HostFacts, Peer, Usage};
use potsherd_settings::Settings;
use potsherd_store::KeyHasher;

use crate::{Core, Engine, Intent};

pub struct BareHost {
    /// The time, which moves only when this is changed.
    pub millis: AtomicU64,
    /// By core: whether it has been told to wake.
    pub bells: Vec<AtomicBool>,
}

impl BareHost {
    pub fn with_engine(settings: Settings, shards: usize, seed: u64) -> (Arc<Self>, Arc<Engine>) {
        let bells = (0..shards).map(|_| false.into()).collect();
        let host = Arc::new(Self { millis: 1_800_000_000_000.into(), bells });
        (host.clone(), Engine::new(settings, shards, KeyHasher::from_seed(seed), host))
    }
}

impl Host for BareHost {
    fn now(&self) -> Duration {
        Duration::from_millis(self.millis.load(Relaxed))
    }

    fn wake(&self, core: usize) {
        self.bells[core].store(true, Relaxed);
    }

    fn is_connected(&self, _: i32) -> bool {
        true
    }

    fn read_file(&self, _: &Path) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn replace_file(&self, _: &Path, _: &[u8]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn reload_tls(&self, _: &Settings) -> bool {
        true
    }

    fn facts(&self) -> HostFacts {
        HostFacts::default()
    }

    fn usage(&self) -> Usage {
        Usage::default()
    }

    fn resident_bytes(&self) -> usize {
        0
    }

    fn release_free_memory(&self) {}

    fn rewrite_settings(&self, _: &Settings) -> Result<(), String> {
        Err("there are no files".into())
    }

    fn shut_down(&self) {}
}

/// Returns the slot of a new connection.
pub fn connect(core: &mut Core) -> usize {
    let address = ([127, 0, 0, 1], 0).into();
    core.open(Peer { remote: address, local: address, descriptor: 0, path: None })
}

/// Shows `receive` all output with its connections' slots, and returns the slots that have closed.
pub fn deliver(core: &mut Core, mut receive: impl FnMut(usize, &[u8])) -> Vec<usize> {
    let mut closed = Vec::new();
    while let Some(update) = core.next_update() {
        if update.intent == Intent::Close {
            core.release(update.slot);
            closed.push(update.slot);
        } else if let Some(output) = update.output {
            core.sent(update.slot);
            match output.contiguous() {
                Some(bytes) => receive(update.slot, bytes),
                None => receive(update.slot, &Vec::from_iter(output.slices(0)).concat()),
            }
        }
    }
    closed
}
