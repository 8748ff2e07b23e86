//! Sets.

mod algebra;
mod members;

use potsherd_store::{SetRef, Type};

use super::collection::of_type;
use crate::prelude::*;

pub(super) const FILES: &[&[Command]] = &[members::COMMANDS, algebra::COMMANDS];

/// A missing key counts as an empty set, and any other type is refused.
#[inline(always)]
fn view(entry: Option<Entry>) -> Result<SetRef> {
    Ok(of_type(entry, Type::Set)?.map_or_else(SetRef::default, SetRef::new))
}
