//! State outside the keyspace: the server's, and each connection's.

mod client;
mod counters;
mod host;
mod server;

pub(crate) use client::Profile;
pub use client::{Client, ClientAddress, Peer, ReplyMode, Session};
pub use counters::{Counter, Counters};
pub use host::{Host, HostFacts, Usage};
pub use server::Server;
