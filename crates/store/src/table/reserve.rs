//! Giving an empty table the segments that it would grow, so that a load splits hardly any.

use super::{SPLIT_AT, Table, position_of};

/// One evenly spaced hash stands for this many keys.
const KEYS_PER_SAMPLE: usize = 32;
/// Well within what the directory and the slots can address.
const MOST_KEYS: usize = 1 << 29;

impl Table {
    /// It then does not shrink until `end_reservation`.
    pub(crate) fn reserve(&mut self, keys: usize) {
        if !self.directory.is_empty() || keys <= SPLIT_AT {
            return;
        }
        let samples = (keys.min(MOST_KEYS) / KEYS_PER_SAMPLE) as u64;
        let positions = (0..samples).map(|index| position_of(index * (u64::MAX / samples)));
        let mut depths = Vec::new();
        divide(&Vec::from_iter(positions), 0, &mut depths);
        self.depth = depths.iter().copied().fold(0, u8::max);
        for depth in depths {
            let link = self.add_segment(depth, 0);
            self.directory.extend(std::iter::repeat_n(link, self.span_of(link)));
        }
        self.is_reserved = true;
    }

    pub(crate) fn end_reservation(&mut self) {
        self.is_reserved = false;
    }
}

/// Lists the depths of the segments for these positions, which share their first `depth` bits.
fn divide(positions: &[u32], depth: u8, depths: &mut Vec<u8>) {
    if positions.len() * KEYS_PER_SAMPLE <= SPLIT_AT {
        return depths.push(depth);
    }
    let (lower, upper) = positions.split_at(positions.partition_point(|at| at << depth >> 31 == 0));
    divide(lower, depth + 1, depths);
    divide(upper, depth + 1, depths);
}
