//! The server's settings.
//!
//! Each setting is one row of the table in `table.rs`. That row drives the TOML file, the flags,
//! `--help`, CONFIG GET, SET and REWRITE, and `docs/settings.md`.

#![forbid(unsafe_code)]

mod bind;
mod cgroup;
mod change;
mod choices;
mod cluster;
mod command_line;
mod error;
mod events;
mod file;
mod machine;
mod output_limits;
mod reference;
mod replication;
mod rewrite;
mod saving;
mod secrets;
mod setting;
mod share;
mod syntax;
mod table;
mod transports;
mod ttl_rules;

pub use bind::BindAddress;
pub use change::ChangeError;
pub use choices::{
    Audience, ChannelDefault, ClientCertificates, DisklessLoad, IoDriver, LogFormat, LogLevel,
    Pinning, Policy, TlsVersion,
};
pub use cluster::{ClusterError, MAX_MEMBERS, Member, Membership};
pub use command_line::{Invocation, from_command_line};
pub use error::{Origin, Problem, StartError};
pub use events::KeyspaceEvents;
pub use file::read_file;
pub use machine::Machine;
pub use output_limits::{OutputLimit, OutputLimits};
pub use reference::reference_table;
pub use replication::Endpoint;
pub use rewrite::{RewriteError, replace_file, rewrite};
pub use saving::SavePoint;
pub use share::Share;
pub use syntax::BadValue;
pub use table::Settings;
pub use ttl_rules::TtlRule;
