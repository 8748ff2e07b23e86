//! Points, and distances on a sphere. Each formula keeps the order of operations that gives Redis's
//! numbers to the last bit.

use std::f64::consts::PI;

use crate::families::sorted_sets::parse_score;
use crate::prelude::*;

pub(super) const MAX_LONGITUDE: f64 = 180.0;
/// Where a square map in Mercator's projection ends.
pub(super) const MAX_LATITUDE: f64 = 85.051_128_78;
/// In metres.
pub(super) const EARTH_RADIUS: f64 = 6_372_797.560_856;
/// In radians.
pub(super) const DEGREE: f64 = PI / 180.0;

/// In degrees.
#[derive(Clone, Copy, Default)]
pub(super) struct Point {
    pub(super) longitude: f64,
    pub(super) latitude: f64,
}

impl Point {
    #[inline]
    pub(super) fn parse(args: &Args, index: usize) -> Result<Self> {
        let number = |index| parse_score(args.at(index)).ok_or(Error::NotFloat);
        let (longitude, latitude) = (number(index)?, number(index + 1)?);
        if longitude.abs() > MAX_LONGITUDE || latitude.abs() > MAX_LATITUDE {
            let pair = format!("{longitude:.6},{latitude:.6}");
            return Err(Error::Worded(format!("invalid longitude,latitude pair {pair}")));
        }
        Ok(Self { longitude, latitude })
    }

    pub(super) fn reply(self, reply: &mut Reply) {
        reply.array(2);
        reply.double(self.longitude);
        reply.double(self.latitude);
    }

    /// In metres, along a meridian.
    #[inline]
    pub(super) fn rise_to(self, other: Self) -> f64 {
        EARTH_RADIUS * (other.latitude * DEGREE - self.latitude * DEGREE).abs()
    }

    /// In metres, by the haversine formula.
    #[inline]
    pub(super) fn distance_to(self, other: Self) -> f64 {
        self.distance_given(self.parallel(), other, other.parallel())
    }

    /// The radius of the point's circle of latitude, as a share of the equator's.
    #[inline]
    pub(super) fn parallel(self) -> f64 {
        (self.latitude * DEGREE).cos()
    }

    /// The same as `distance_to`, for a caller that has each point's `parallel`.
    #[inline]
    pub(super) fn distance_given(self, parallel: f64, other: Self, others_parallel: f64) -> f64 {
        let half_chord = |from: f64, to: f64| ((to * DEGREE - from * DEGREE) / 2.0).sin();
        let across = half_chord(self.longitude, other.longitude);
        if across == 0.0 {
            return self.rise_to(other);
        }
        let up = half_chord(self.latitude, other.latitude);
        let haversine = up * up + parallel * others_parallel * across * across;
        2.0 * EARTH_RADIUS * haversine.sqrt().min(1.0).asin()
    }
}
