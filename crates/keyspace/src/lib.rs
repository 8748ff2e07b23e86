//! A shard: one slice of every database, with its own expiry and eviction samplers.
//!
//! A shard is `Send`, reads no clock and does no I/O. Its background work comes in bounded steps.
#![forbid(unsafe_code)]

mod access;
mod collections;
mod cut;
mod disowning;
mod eviction;
mod expiry;
mod key_map;
mod observers;
mod parcel;
mod place;
mod reclaim;
mod replication;
mod shard;
#[cfg(test)]
mod tests;
mod tracking;

pub use access::Access;
pub use cut::Portion;
pub use eviction::Turnover;
pub use observers::{Change, Waiter};
pub use parcel::{Label, Parcel};
pub use place::{EventClass, Place};
pub use replication::{Lapse, Role, Turn};
pub use shard::{Db, Shard, Stats};
pub use tracking::ClientAddress;
