//! CACHE: what this server has beyond Redis's commands.

mod leases;
mod purge;
mod reports;

pub(crate) use leases::reply_wait;
pub use purge::Purges;

use super::server::help;
use crate::prelude::*;

pub(super) const FILES: &[&[Command]] =
    &[COMMANDS, reports::COMMANDS, leases::COMMANDS, purge::COMMANDS];

/// The version of Redis that we report, since clients hide commands that are newer.
const SINCE: &str = super::REDIS_VERSION;

const COMMANDS: &[Command] = &[
    Command::parent("cache").doc(SINCE, "", "Explains the cache, purges keys and gives leases."),
    help("cache|help"),
];
