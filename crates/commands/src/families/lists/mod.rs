//! Lists.

mod blocking;
mod ends;
mod indexes;

use potsherd_store::{ListRef, Type};

use super::collection::of_type;
use crate::prelude::*;

pub(super) const FILES: &[&[Command]] = &[ends::COMMANDS, indexes::COMMANDS, blocking::COMMANDS];

/// A missing key counts as an empty list, and any other type is refused.
#[inline(always)]
fn view(entry: Option<Entry>) -> Result<ListRef> {
    Ok(of_type(entry, Type::List)?.map_or_else(ListRef::default, ListRef::new))
}
