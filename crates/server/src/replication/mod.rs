//! The threads of replication: to follow the primary, to make snapshots, and to fail over.

mod failure;
mod follower;
mod parting;
mod payload;
mod sender;
mod wire;

use std::time::Duration;
use std::{io, thread};

use potsherd_engine::Engine;
use tracing::error;

use self::follower::Follower;
pub(crate) use self::parting::wait_for_replicas;
use crate::tls::Tls;

const FAILOVER_POLL: Duration = Duration::from_millis(10);

/// The threads last until the process ends.
pub(crate) fn start(engine: &'static Engine, tls: &'static Tls) -> io::Result<()> {
    let replication = &engine.server.replication;
    // Each link has a thread, so that one that hangs as it connects does not hold up the next.
    crate::spawn("links", move || {
        for link in &replication.links {
            if let Err(error) = crate::spawn("link", move || Follower::new(engine, tls, link).run())
            {
                error!(%error, "cannot follow the primary");
            }
        }
    })?;
    crate::spawn("failover", move || {
        for id in &replication.failovers.1 {
            engine.catch_up();
            while engine.with_all_shards(move |cx| cx.advance_failover(id)) {
                thread::sleep(FAILOVER_POLL);
            }
        }
    })?;
    crate::spawn("full-sync", move || {
        replication.transfers.iter().for_each(|it| sender::send(engine, it))
    })
}
