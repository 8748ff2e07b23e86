//! What a thread that writes or reads snapshots needs of the cores. Each of these blocks.

use std::time::Duration;

use potsherd_commands::{Context, Snapshot};

use crate::Engine;

const BUSY_RETRY: Duration = Duration::from_millis(5);

impl Engine {
    /// Makes a cut if one can be made now, and otherwise waits a moment, so it can be called in a
    /// loop. `begin` has every shard in hand, and calls `Context::begin_snapshot`. Whatever else it
    /// does once that succeeds, such as adding aux fields, is exactly at the cut.
    pub fn try_snapshot(
        &self,
        begin: impl FnOnce(&mut Context) -> Option<Snapshot> + Send + 'static,
    ) -> Option<Snapshot> {
        let server = &self.server;
        // A loan of all shards would make the others wait for one that a long script has.
        let is_busy = server.persistence.is_cut()
            || server.persistence.is_loading()
            || server.long_runs.has_any();
        let snapshot = if is_busy { None } else { self.with_all_shards(begin) };
        if snapshot.is_none() {
            std::thread::sleep(BUSY_RETRY);
        }
        snapshot
    }

    pub fn with_all_shards<T: Send + 'static>(
        &self,
        errand: impl FnOnce(&mut Context) -> T + Send + 'static,
    ) -> T {
        self.await_errand(0, 0..self.server.placement.shards, errand)
    }

    /// Returns once every core has published what it planned before this was called.
    pub fn catch_up(&self) {
        (0..self.server.placement.shards).for_each(|core| self.await_errand(core, [core], |_| ()));
    }

    pub fn await_errand<T: Send + 'static>(
        &self,
        core: usize,
        shards: impl IntoIterator<Item = usize>,
        errand: impl FnOnce(&mut Context) -> T + Send + 'static,
    ) -> T {
        let (report, outcome) = crossbeam_channel::bounded(1);
        // If the core stops first, this waits for the process to end.
        let _kept = report.clone();
        self.send_errand(core, shards, move |cx| _ = report.send(errand(cx)));
        outcome.recv().expect("a sender is kept")
    }
}
