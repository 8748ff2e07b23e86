//! A shard: one slice of every database, with its own expiry and eviction samplers.
//!
//! A shard is `Send`, reads no clock and does no I/O. Its background work comes in bounded steps.
#![forbid(unsafe_code)]

mod access;
mod collections;
mod cut;
mod eviction;
mod expiry;
pub mod glob;
mod insight;
mod key_map;
mod leases;
mod observers;
mod parcel;
mod place;
mod purge;
mod reclaim;
mod replication;
mod shard;
#[cfg(test)]
mod tests;
mod tracking;
mod ttl_rules;

pub use access::Access;
pub use cut::Portion;
pub use eviction::{FACTORS, Misses, Room, Turnover};
pub use insight::{
    Census, Due, Heat, HotKey, MAX_NAME_LEN, Measure, Moment, Prefix, Tallies, Tally,
};
pub use leases::Token;
pub use observers::{Change, Waiter};
pub use parcel::{Label, Parcel};
pub use place::{EventClass, Place};
pub use purge::Purge;
pub use replication::{Lapse, Role, Turn};
pub use shard::{Db, Shard, Stats, swapped};
pub use tracking::ClientAddress;
