//! Choosing a collection's items at random, each with equal chance.

use std::collections::HashSet;

use crate::members::{Format, Members};

#[derive(Clone, Copy, Debug)]
pub struct Picks {
    /// Distinct picks stop short when the collection runs out.
    pub count: usize,
    pub distinct: bool,
}

impl Picks {
    pub const ONE: Self = Self { count: 1, distinct: false };

    /// How many a collection of `len` items gives.
    #[inline]
    pub fn total(self, len: usize) -> usize {
        if self.distinct || len == 0 { self.count.min(len) } else { self.count }
    }

    /// Whether probing a table is quicker than walking it.
    #[inline]
    pub(crate) fn are_few_of(self, len: usize) -> bool {
        !self.distinct || self.count <= len / 8
    }
}

pub(crate) fn from_table<'a, F: Format>(
    table: &'a Members<F>,
    picks: Picks,
    random: &mut fastrand::Rng,
    visit: impl FnMut(&'a [u8]),
) {
    let mut seen = HashSet::new();
    std::iter::from_fn(|| table.random(random))
        .filter(|place| !picks.distinct || seen.insert(*place))
        .take(picks.total(table.len()))
        .map(|place| table.record(place))
        .for_each(visit);
}

/// Picks among the `len` items of `items`.
pub(crate) fn from_iter<T: Copy>(
    mut items: impl Iterator<Item = T>,
    len: usize,
    picks: Picks,
    random: &mut fastrand::Rng,
    mut visit: impl FnMut(T),
) {
    match picks.total(len) {
        0 => {}
        1 => items.nth(random.usize(..len)).into_iter().for_each(visit),
        mut wanted if picks.distinct => {
            for (item, left) in items.zip((1..=len).rev()) {
                if random.usize(..left) < wanted {
                    wanted -= 1;
                    visit(item);
                }
            }
        }
        count => {
            let items: Vec<T> = items.collect();
            (0..count).for_each(|_| visit(items[random.usize(..len)]));
        }
    }
}
