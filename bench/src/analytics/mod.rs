//! What the analytics suite loads and runs: bitmaps, HyperLogLogs, geo commands and SORT.

mod bitmaps;
mod places;
mod sketches;
mod sorts;

use crate::groups::{Group, array, integer, joined};

pub(crate) fn groups() -> Vec<Group> {
    [bitmaps::groups, sketches::groups, places::groups, sorts::groups]
        .iter()
        .flat_map(|of| of())
        .collect()
}
