//! The circle or box that a search covers.
//!
//! An unsorted search replies cell by cell, and one with ANY stops early. So which cells are read,
//! and in which order, shows in replies, and both are as in Redis.

use std::ops::Range;

use super::grid::{Cell, FINEST};
use super::point::{DEGREE, EARTH_RADIUS, MAX_LATITUDE, Point};

/// In metres: half the width of a map in Mercator's projection.
const HALF_MAP: f64 = 20_037_726.37;

/// Steps to the east and to the north.
const NEIGHBOURS: [(i32, i32); 9] =
    [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)];

/// Lengths are in metres.
#[derive(Clone, Copy, Default)]
pub(super) struct Shape {
    pub(super) is_box: bool,
    half_width: f64,
    half_height: f64,
    /// From the centre to the furthest point.
    reach: f64,
}

impl Shape {
    pub(super) fn circle(radius: f64, unit: f64) -> Self {
        let reach = radius * unit;
        Self { is_box: false, half_width: reach, half_height: reach, reach }
    }

    pub(super) fn rectangle(width: f64, height: f64, unit: f64) -> Self {
        let (across, up) = (width / 2.0, height / 2.0);
        let reach = (across * across + up * up).sqrt() * unit;
        Self { is_box: true, half_width: across * unit, half_height: up * unit, reach }
    }
}

pub(super) struct Area {
    centre: Point,
    parallel: f64,
    shape: Shape,
    /// No point inside differs from the centre by more in either coordinate.
    slack: Point,
}

impl Area {
    pub(super) fn new(centre: Point, shape: Shape) -> Self {
        let in_degrees = |radians: f64| radians / DEGREE * 1.000_001 + 1e-9;
        let latitude = in_degrees(shape.half_height / EARTH_RADIUS);
        let shortest_parallel =
            ((centre.latitude.abs() + latitude).min(MAX_LATITUDE) * DEGREE).cos();
        let half_chord = shape.half_width / (2.0 * EARTH_RADIUS) / shortest_parallel;
        let slack = Point { longitude: in_degrees(2.0 * half_chord.min(1.0).asin()), latitude };
        Self { centre, parallel: centre.parallel(), shape, slack }
    }

    /// How far from the centre a point is, if it is inside.
    #[inline]
    pub(super) fn distance_to(&self, point: Point) -> Option<f64> {
        let Self { centre, shape, slack, .. } = *self;
        // Most points of the cells around are ruled out here, with no trigonometry.
        let apart = (point.longitude - centre.longitude).abs();
        if (apart.min(360.0 - apart) > slack.longitude)
            | ((point.latitude - centre.latitude).abs() > slack.latitude)
        {
            return None;
        }
        let parallel = point.parallel();
        let abreast = Point { longitude: centre.longitude, ..point };
        if shape.is_box
            && (point.rise_to(centre) > shape.half_height
                || point.distance_given(parallel, abreast, parallel) > shape.half_width)
        {
            return None;
        }
        let distance = centre.distance_given(self.parallel, point, parallel);
        (shape.is_box || distance <= shape.reach).then_some(distance)
    }

    /// The centre's cell and those around it, at a level where they cover the area.
    pub(super) fn cells(&self) -> impl Iterator<Item = Cell> {
        let ((longitudes, latitudes), mut level) = (self.bounds(), self.likely_level());
        let mut middle = Cell::around(self.centre, level);
        let is_too_fine = middle.beside(0, 1).latitudes().end < latitudes.end
            || middle.beside(0, -1).latitudes().start > latitudes.start
            || middle.beside(1, 0).longitudes().end < longitudes.end
            || middle.beside(-1, 0).longitudes().start > longitudes.start;
        if is_too_fine && level > 1 {
            level -= 1;
            middle = Cell::around(self.centre, level);
        }
        let is_needless = move |step: i32, own: Range<f64>, wanted: &Range<f64>| {
            level > 1 && (step < 0 && own.start < wanted.start || step > 0 && own.end > wanted.end)
        };
        // In the coarsest grid, both neighbours are the same cell.
        let mut previous = None;
        NEIGHBOURS
            .into_iter()
            .filter(move |(east, _)| !is_needless(*east, middle.longitudes(), &longitudes))
            .filter(move |(_, north)| !is_needless(*north, middle.latitudes(), &latitudes))
            .map(move |(east, north)| middle.beside(east, north))
            .filter(move |cell| previous.replace(*cell) != Some(*cell))
    }

    /// The longitudes and the latitudes of a box round the area, which is widest towards the pole.
    fn bounds(&self) -> (Range<f64>, Range<f64>) {
        let Point { longitude, latitude } = self.centre;
        let up = self.shape.half_height / EARTH_RADIUS / DEGREE;
        let poleward = if latitude < 0.0 { latitude - up } else { latitude + up };
        let across = self.shape.half_width / EARTH_RADIUS / (poleward * DEGREE).cos() / DEGREE;
        (longitude - across..longitude + across, latitude - up..latitude + up)
    }

    fn likely_level(&self) -> u32 {
        if self.shape.reach == 0.0 {
            return FINEST;
        }
        let doubled = std::iter::successors(Some(self.shape.reach), |reach| Some(reach * 2.0));
        let doublings = doubled.take_while(|reach| *reach < HALF_MAP).count() as u32;
        // Cells get narrower towards the poles.
        let narrowings = [66.0, 80.0].iter().filter(|it| self.centre.latitude.abs() > **it).count();
        doublings.saturating_sub(1 + narrowings as u32).clamp(1, FINEST)
    }
}
