//! State outside the keyspace: the server's, and each connection's.

mod channels;
mod client;
mod command_stats;
mod counters;
mod host;
mod roster;
mod server;

pub(crate) use channels::{Message, Topic};
pub(crate) use client::Profile;
pub use client::{Client, Peer, ReplyMode, Session};
pub(crate) use command_stats::CommandSummary;
pub use counters::{Counter, Counters};
pub use host::{Host, HostFacts, Usage};
pub use server::Server;
pub(crate) use server::lock;
