//! The commands, a family to a module.

mod bitmaps;
mod cache;
mod client;
mod cluster;
mod collection;
mod connection;
mod cursors;
mod geo;
mod hashes;
mod hyperloglog;
mod keys;
mod lists;
mod pause;
mod pubsub;
mod rows;
mod scripting;
mod sequence;
mod server;
mod sets;
mod sizes;
mod sort;
mod sorted_sets;
mod streams;
mod strings;
mod tracking;
mod transactions;

pub use cache::Purges;
pub(crate) use cache::reply_wait;
pub(crate) use client::describe as describe_client;
pub use pause::Pause;
pub(crate) use scripting::ScriptCache;
pub use scripting::{Catalog, Libraries, LongRuns, Overseer, Source};
pub(crate) use server::Reading;
pub use server::{Page, Switches, as_metrics};
pub(crate) use server::{REDIS_VERSION, SlowLog};
pub(crate) use tracking::{Invalidation, Tracking};
pub use transactions::Transaction;
pub(crate) use transactions::Watch;

pub use sizes::ReplyLimit;

use crate::command::{Categories, Command};

pub(crate) struct Family {
    /// As COMMAND DOCS reports it.
    pub(crate) group: &'static str,
    pub(crate) categories: Categories,
    files: &'static [&'static [Command]],
}

impl Family {
    pub(crate) fn rows(&self) -> impl Iterator<Item = &'static Command> {
        self.files.iter().copied().flatten()
    }
}

pub(crate) const FAMILIES: &[Family] = &[
    Family { group: "string", categories: Categories::STRING, files: strings::FILES },
    Family { group: "bitmap", categories: Categories::BITMAP, files: bitmaps::FILES },
    Family {
        group: "hyperloglog",
        categories: Categories::HYPERLOGLOG,
        files: &[hyperloglog::COMMANDS],
    },
    Family { group: "geo", categories: Categories::GEO, files: geo::FILES },
    Family { group: "generic", categories: sort::CATEGORIES, files: &[sort::COMMANDS] },
    Family { group: "hash", categories: Categories::HASH, files: hashes::FILES },
    Family { group: "set", categories: Categories::SET, files: sets::FILES },
    Family { group: "list", categories: Categories::LIST, files: lists::FILES },
    Family { group: "sorted-set", categories: Categories::SORTEDSET, files: sorted_sets::FILES },
    Family { group: "stream", categories: Categories::STREAM, files: streams::FILES },
    Family { group: "generic", categories: Categories::KEYSPACE, files: keys::FILES },
    Family {
        group: "connection",
        categories: Categories::CONNECTION,
        files: &[connection::COMMANDS, client::COMMANDS, pause::COMMANDS, tracking::COMMANDS],
    },
    Family {
        group: "transactions",
        categories: Categories::TRANSACTION,
        files: &[transactions::COMMANDS],
    },
    Family {
        group: "scripting",
        categories: Categories::SCRIPTING,
        files: &[scripting::COMMANDS, scripting::functions::COMMANDS],
    },
    Family { group: "pubsub", categories: Categories::empty(), files: &[pubsub::COMMANDS] },
    Family { group: "cluster", categories: Categories::empty(), files: &[cluster::COMMANDS] },
    Family { group: "server", categories: Categories::empty(), files: cache::FILES },
    Family { group: "server", categories: Categories::empty(), files: server::FILES },
];
