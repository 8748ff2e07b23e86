//! Replication between two of us, and against a primary and a replica that the tests play.

mod effects;
mod failover;
mod faults;
mod guard;
mod links;
mod played;

use potsherd_harness::Server;

use crate::support::SETUPS;

/// Each setup differs from the next in its driver or its shards.
fn start(setup: usize, flags: &str) -> Server {
    SETUPS[setup].builder().args(flags.split_whitespace()).start().unwrap()
}
