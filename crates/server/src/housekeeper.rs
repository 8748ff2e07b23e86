//! The slow calls on memory, made away from the shards.

use std::time::Duration;
use std::{io, thread};

use potsherd_commands::Server;

const INTERVAL: Duration = Duration::from_secs(1);

/// The thread lasts until the process ends.
pub(crate) fn start(server: &'static Server) -> io::Result<()> {
    let work = move || {
        loop {
            thread::sleep(INTERVAL);
            // mimalloc gives free pages back four seconds after they are freed, all at once, on
            // whichever thread next calls it. After a huge value has gone, that would stall a shard
            // for tens of milliseconds. Doing it sooner from here leaves it nothing to do.
            mimalloc::collect(true);
            // A load needs every CPU, and fresh pages, which wait while this copies.
            if !server.persistence.is_loading() {
                potsherd_store::promote_filled_memory();
            }
        }
    };
    crate::spawn("housekeeper", work)
}
