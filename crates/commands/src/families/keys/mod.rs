//! Commands for keys of any type.

mod basics;
mod expiry;
mod object;
pub(super) mod scan;

use crate::prelude::*;

pub(super) const FILES: &[&[Command]] =
    &[basics::COMMANDS, expiry::COMMANDS, scan::COMMANDS, object::COMMANDS];
