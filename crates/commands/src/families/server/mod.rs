//! Commands about the server as a whole.

mod acl;
mod admin;
mod config;
mod debug;
mod docs;
mod info;
mod introspection;
mod lolwut;
mod memory;
mod metrics;
mod monitor;
mod page;
mod replication;
mod saving;
mod slowlog;
mod vestiges;

pub(crate) use admin::{check_flush_mode, reply_time};
pub use debug::Switches;
pub(super) use docs::help;
pub use metrics::as_metrics;
pub use page::Page;
pub(crate) use page::Reading;

pub(crate) use slowlog::SlowLog;

use crate::prelude::*;

/// Clients choose their commands by this.
pub(crate) const REDIS_VERSION: &str = "7.4.0";

pub(super) const FILES: &[&[Command]] = &[
    acl::COMMANDS,
    admin::COMMANDS,
    config::COMMANDS,
    debug::COMMANDS,
    info::COMMANDS,
    introspection::COMMANDS,
    lolwut::COMMANDS,
    memory::COMMANDS,
    monitor::COMMANDS,
    saving::COMMANDS,
    replication::COMMANDS,
    slowlog::COMMANDS,
    vestiges::COMMANDS,
];
