//! Commands for keys of any type.

mod basics;
mod dump;
mod expiry;
pub(super) mod migrate;
pub(super) mod object;
mod scan;

use crate::prelude::*;

pub(super) const FILES: &[&[Command]] = &[
    basics::COMMANDS,
    dump::COMMANDS,
    expiry::COMMANDS,
    scan::COMMANDS,
    object::COMMANDS,
    migrate::COMMANDS,
];
