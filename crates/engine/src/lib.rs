//! The server without its I/O. A driver gives each [`Core`] bytes, and takes bytes from it.
//!
//! In each turn a core parses a batch of commands from every ready connection, and sorts them into
//! a round: one part for each shard. The router puts the parts in the shards' inboxes, in an order
//! that all shards agree on. When the parts come back, their replies are put back in request order.
#![forbid(unsafe_code)]

mod applier;
pub mod bare;
mod budget;
mod connection;
mod core;
mod input;
mod loading;
mod plan;
mod round;
mod router;
mod saving;
#[cfg(test)]
mod simulation;
mod stitch;
mod sync;

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use potsherd_commands::{Host, Placement, Server};
use potsherd_keyspace::Shard;
use potsherd_settings::Settings;
use potsherd_store::KeyHasher;

pub use crate::applier::{Applier, ApplyError};
pub use crate::connection::Intent;
pub use crate::core::{Chore, Core, Traffic, Update};
pub use crate::loading::{LoadError, Loaded, Loading, Origin};
use crate::{budget::Budget, router::Router};

/// What the cores share.
pub struct Engine {
    pub server: Server,
    router: Router,
    budget: Budget,
    /// Held by whoever is loading a snapshot.
    loader: Mutex<()>,
    this: Weak<Self>,
}

impl Engine {
    pub fn new(
        settings: Settings,
        count: usize,
        hasher: KeyHasher,
        host: Arc<dyn Host>,
    ) -> Arc<Self> {
        let shards = (0..count).map(|index| Shard::new(index, hasher.clone(), &settings));
        let router = Router::new(shards, host.clone());
        let placement = Placement { hasher, shards: count, by_slot: settings.cluster_enabled };
        Arc::new_cyclic(|this| Self {
            router,
            budget: Budget::new(count),
            server: Server::new(host, placement, settings),
            loader: Mutex::default(),
            this: this.clone(),
        })
    }

    /// How long the ordering lock has been held for rounds, estimated from a sample of them.
    pub fn time_under_lock(&self) -> Duration {
        self.router.time_under_lock()
    }

    /// A coroutine cannot borrow, so it keeps the engine through this.
    fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("an engine is only ever made in an Arc")
    }
}
