//! State outside the keyspace: the server's, and each connection's.

mod allotment;
mod channels;
mod client;
mod command_stats;
mod counters;
mod crowding;
mod host;
mod roster;
mod server;

pub use allotment::{GAP_FRACTION, largest_request, room_for_clients};
pub(crate) use channels::{Message, Topic};
pub(crate) use client::Profile;
pub use client::{Client, Peer, ReplyMode, Session};
pub(crate) use command_stats::CommandSummary;
pub use counters::{Counter, Counters};
pub use crowding::Verdict;
pub use host::{Host, HostFacts, Usage};
pub use server::Server;
pub(crate) use server::lock;
