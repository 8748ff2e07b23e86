//! Redis's commands.
//!
//! Each is a row in its family's table and one function of a [`Context`], its [`Args`] and a reply
//! writer. The row's [`Route`] tells the engine which shards to put in the context, so the function
//! knows nothing of shards, sockets or protocol versions.
#![forbid(unsafe_code)]

mod acl;
mod args;
mod blocking;
mod cluster;
mod command;
mod context;
mod deadline;
mod error;
mod families;
mod key_spec;
mod long_double;
mod migration;
mod news;
mod persistence;
mod placement;
#[cfg(test)]
mod reference;
mod replication;
pub mod report;
mod state;
mod table;

pub use acl::{AclFileError, Denial, Occasion, User, Visit, check_acl_file};
pub use args::{Args, OwnedArgs};
pub use blocking::Waiter;
pub use cluster::{Cluster, Provenance};
pub use command::{Command, Flags, Join, Reach, Route};
pub use context::{Context, Letter, Mail};
pub use error::Error;
pub use families::{Catalog, Libraries, LongRuns, Overseer, ReplyLimit, Source, Transaction};
pub use families::{Page, Switches, as_metrics};
pub use families::{Pause, Purges};
pub use migration::{Migration, Receipt, Requests, Shipment, Target};
pub use persistence::{Asker, LoadProgress, SaveRequest, Sink, Snapshot, SnapshotError};
pub use placement::Placement;
pub use potsherd_keyspace::ClientAddress;
pub use potsherd_script::STACK_BYTES;
pub use replication::{
    Bookmark, Effects, Link, Passage, Rank, Replication, Stage, Step, Stream, StreamError,
    Transfer, is_empty_after_restart,
};
pub use state::{
    Client, Counter, Counters, GAP_FRACTION, Host, HostFacts, Peer, ReplyMode, Server, Session,
    Usage, Verdict, largest_request, room_for_clients,
};
pub use table::Table;

use potsherd_keyspace::glob;

/// What a family's file needs.
mod prelude {
    pub(crate) use potsherd_keyspace::{EventClass, Place};
    pub(crate) use potsherd_resp::Reply;
    pub(crate) use potsherd_store::{Entry, Key, Kind};

    pub(crate) use crate::command::{Categories, Command, Flags, Join, Reach, Route};
    pub(crate) use crate::error::{Error, Result};
    pub(crate) use crate::key_spec::{KeySpec, KeyUse};
    pub(crate) use crate::replication::restate;
    pub(crate) use crate::{Args, Context};
}
