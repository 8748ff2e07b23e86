//! What comes between a signal and the end: load balancers get notice, and clients their replies.

use std::io;
use std::time::{Duration, Instant};

use potsherd_commands::Server;
use tracing::{info, warn};

use crate::acceptor::{Acceptor, Stop};
use crate::host::Process;
use crate::pinning::Pins;

/// Another signal, or SHUTDOWN, cuts it short. Returns how it ended.
pub(crate) fn drain(
    acceptor: &mut Acceptor,
    pins: &mut Pins,
    process: &Process,
    server: &Server,
) -> io::Result<Stop> {
    let settings = server.settings();
    // Replicas stay to the end.
    let clients = || process.connections().saturating_sub(server.replication.replicas());
    let (delay, timeout) = (settings.shutdown_delay, settings.shutdown_timeout);
    let has_passed = |start: Instant, seconds| start.elapsed() >= Duration::from_secs(seconds);
    info!(delay, timeout, "draining");
    process.start_leaving();
    let start = Instant::now();
    let mut stop = acceptor.run(pins, || has_passed(start, delay))?;
    if stop == Stop::Done {
        acceptor.close_listeners();
        process.start_draining();
        let start = Instant::now();
        stop = acceptor.run(pins, || clients() == 0 || has_passed(start, timeout))?;
    }
    if let connections @ 1.. = clients() {
        warn!(connections, "some connections have not finished");
    }
    if stop == Stop::Signal {
        server.replication.set_hurried(true);
    }
    Ok(stop)
}
