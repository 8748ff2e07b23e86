//! A stream is its nodes, its counters and its groups. A node is its first ID and a listpack:
//!
//! ```text
//! live  deleted  count  names  0                               once
//! flags  millis  sequence  values                   elements   an entry with those names
//! flags  millis  sequence  count  names and values  elements   any other
//! ```
//!
//! An entry's ID counts from the node's, and `elements` is how many the entry has before that.

mod listpack;
mod read;
mod write;

pub(crate) use read::read;
pub(crate) use write::write;

const DELETED: u64 = 1;
const SAME_NAMES: u64 = 2;
/// In place of a count or a time.
const UNKNOWN: u64 = u64::MAX;

/// How many elements an entry has before its last.
fn elements_in(fields: u64, has_same_names: bool) -> u64 {
    if has_same_names { fields + 3 } else { 2 * fields + 4 }
}
