//! A primary that stops first lets its replicas catch up.

use std::thread;
use std::time::{Duration, Instant};

use potsherd_engine::Engine;
use tracing::{info, warn};

const POLL: Duration = Duration::from_millis(10);

/// Holds writes from now on, if there is any replica to wait for.
pub(crate) fn wait_for_replicas(engine: &Engine) {
    let (server, start) = (&engine.server, Instant::now());
    // A script that may never end holds up the effects after it.
    if !server.replication.must_wait_at_stop() || server.long_runs.has_any() {
        return;
    }
    server.persistence.set_stopping(true);
    engine.catch_up();
    info!("waiting for replicas");
    engine.act(|cx| cx.ask_for_acknowledgements());
    while !server.replication.have_all_caught_up() {
        if start.elapsed().as_secs() >= server.settings().shutdown_timeout {
            return warn!("stopping, though a replica has not caught up");
        }
        thread::sleep(POLL);
    }
}
