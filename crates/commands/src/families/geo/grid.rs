//! The map as a grid, halved both ways at each level. A cell's code interleaves the bits of its
//! column and its row, so the points within any cell have one range of scores.

use std::ops::Range;

use super::point::{MAX_LATITUDE, MAX_LONGITUDE, Point};

/// The level of a score, at which a cell is under a metre wide.
pub(super) const FINEST: u32 = 26;

/// A point on the map's last edge lies one cell beyond the grid.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Cell {
    column: u32,
    row: u32,
    level: u32,
}

impl Cell {
    #[inline]
    pub(super) fn around(point: Point, level: u32) -> Self {
        Self::on_map(point, level, MAX_LATITUDE)
    }

    /// ZADD can give a member any score. One that is out of range wraps as it does in Redis.
    #[inline]
    pub(super) fn of_score(score: f64) -> Self {
        let code = match score {
            ..0.0 => score as i64 as u64,
            _ if score >= u64::MAX as f64 => 0,
            _ => score as u64,
        };
        Self { column: gather(code >> 1), row: gather(code), level: FINEST }
    }

    #[inline]
    pub(super) fn scores(self) -> Range<f64> {
        let (code, shift) = (self.code(), 2 * (FINEST - self.level));
        (code << shift) as f64..((code + 1) << shift) as f64
    }

    /// The cell so many steps to the east and to the north. The grid wraps round both ways.
    pub(super) fn beside(self, east: i32, north: i32) -> Self {
        let step = |index: u32, steps| match steps {
            0 => index,
            _ => index.wrapping_add_signed(steps) % (1 << self.level),
        };
        Self { column: step(self.column, east), row: step(self.row, north), ..self }
    }

    #[inline]
    pub(super) fn longitudes(self) -> Range<f64> {
        self.edges(self.column, MAX_LONGITUDE)
    }

    #[inline]
    pub(super) fn latitudes(self) -> Range<f64> {
        self.edges(self.row, MAX_LATITUDE)
    }

    #[inline]
    pub(super) fn centre(self) -> Point {
        let middle =
            |edges: Range<f64>, max: f64| ((edges.start + edges.end) / 2.0).clamp(-max, max);
        Point {
            longitude: middle(self.longitudes(), MAX_LONGITUDE),
            latitude: middle(self.latitudes(), MAX_LATITUDE),
        }
    }

    #[inline]
    fn on_map(point: Point, level: u32, max_latitude: f64) -> Self {
        let index = |at: f64, max: f64| ((at + max) / (2.0 * max) * f64::from(1 << level)) as u32;
        let (column, row) =
            (index(point.longitude, MAX_LONGITUDE), index(point.latitude, max_latitude));
        Self { column, row, level }
    }

    #[inline]
    fn code(self) -> u64 {
        spread(self.column) << 1 | spread(self.row)
    }

    #[inline]
    fn edges(self, index: u32, max: f64) -> Range<f64> {
        let edge = |index: u32| -max + f64::from(index) / f64::from(1 << self.level) * (2.0 * max);
        edge(index)..edge(index.wrapping_add(1))
    }
}

/// A standard geohash, whose map reaches the poles. A score has too few bits for the last letter.
pub(super) fn geohash(point: Point) -> [u8; 11] {
    const LETTERS: &[u8; 32] = b"0123456789bcdefghjkmnpqrstuvwxyz";
    let code = Cell::on_map(point, FINEST, 90.0).code();
    std::array::from_fn(|place| match (2 * FINEST as usize).checked_sub(5 * (place + 1)) {
        Some(shift) => LETTERS[(code >> shift) as usize % 32],
        None => LETTERS[0],
    })
}

/// The masks that keep every other run of 1, 2, 4, 8, 16 and 32 bits.
const RUNS: [u64; 6] = [
    0x5555_5555_5555_5555,
    0x3333_3333_3333_3333,
    0x0f0f_0f0f_0f0f_0f0f,
    0x00ff_00ff_00ff_00ff,
    0x0000_ffff_0000_ffff,
    0x0000_0000_ffff_ffff,
];

/// Moves each bit to twice its place.
#[inline]
fn spread(index: u32) -> u64 {
    (0..5).rfold(index.into(), |bits: u64, step| (bits | bits << (1 << step)) & RUNS[step])
}

/// Moves each even bit to half its place.
#[inline]
fn gather(code: u64) -> u32 {
    (0..5).fold(code & RUNS[0], |bits, step| (bits | bits >> (1 << step)) & RUNS[step + 1]) as u32
}
