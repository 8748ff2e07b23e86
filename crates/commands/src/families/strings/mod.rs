//! Strings.

mod edit;
mod get;
mod lcs;
mod set;

pub(super) use set::store_string;

use crate::prelude::*;

pub(super) const FILES: &[&[Command]] =
    &[get::COMMANDS, set::COMMANDS, edit::COMMANDS, lcs::COMMANDS];

#[inline(always)]
pub(super) fn is_string(entry: &Entry) -> bool {
    matches!(entry.kind(), Kind::String | Kind::EditedString)
}

/// Passes on a string or a missing key, and refuses any other type.
#[inline(always)]
pub(super) fn string(entry: Option<Entry>) -> Result<Option<Entry>> {
    match entry {
        Some(entry) if !is_string(&entry) => Err(Error::WrongType),
        _ => Ok(entry),
    }
}

/// A string's bytes, where a missing key counts as empty.
#[inline]
pub(super) fn bytes_or_empty(entry: Option<Entry<'_>>) -> Result<&[u8]> {
    Ok(string(entry)?.map_or(&[], |entry| entry.bytes()))
}

#[inline(always)]
pub(super) fn reply_value(reply: &mut Reply, entry: Option<Entry>) {
    let Some(entry) = entry else { return reply.null() };
    match entry.shared() {
        Some(large) => reply.shared_bulk(large),
        None => reply.bulk(entry.bytes()),
    }
}
