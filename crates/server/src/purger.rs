//! Gives the allocator's free pages back to the system, away from the shards.
//!
//! mimalloc does that itself four seconds after a page is freed, all at once, on whichever thread
//! next calls it. After a huge value has gone, that would stall a shard for tens of milliseconds.
//! Purging sooner from here leaves it nothing to do.

use std::time::Duration;
use std::{io, thread};

const INTERVAL: Duration = Duration::from_secs(1);

/// The thread lasts until the process ends.
pub(crate) fn start() -> io::Result<()> {
    let purge = || {
        loop {
            thread::sleep(INTERVAL);
            mimalloc::collect(true);
        }
    };
    thread::Builder::new().name("purger".into()).spawn(purge).map(drop)
}
