//! Sorted sets: packed members and scores in order, or a rope beside a table.

mod edit;
mod large;
mod score;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use edit::SortedSetMut;
pub(crate) use large::LargeSortedSet;
use large::Ranked;

use crate::element::Element;
use crate::entry::Entry;
use crate::members::Format;
use crate::packed::{self, HEADER};
use crate::picks::{self, Picks};
use crate::rope::Layout;
use crate::sequence::{End, Items, Walk};
use crate::value::Object;

/// Elements to a packed item.
const WIDTH: usize = 2;

/// A member with its score, which is never NaN.
#[derive(Clone, Copy, Debug)]
pub struct Scored<'a> {
    pub member: Element<'a>,
    pub score: f64,
}

impl Scored<'_> {
    /// The order of a sorted set: by score, and then by member.
    #[inline(always)]
    pub fn compare(&self, other: &Scored) -> std::cmp::Ordering {
        let by_score = self.score.partial_cmp(&other.score).expect("a score is a number");
        by_score.then_with(|| self.member.text().cmp(&other.member.text()))
    }
}

#[derive(Clone, Copy)]
enum Form<'a> {
    Packed(&'a [u8]),
    Large(&'a LargeSortedSet),
}

/// A sorted set to read. The default one is empty.
#[derive(Clone, Copy)]
pub struct SortedSetRef<'a>(Form<'a>);

impl Default for SortedSetRef<'_> {
    fn default() -> Self {
        Self(Form::Packed(packed::EMPTY_COLLECTION))
    }
}

impl<'a> SortedSetRef<'a> {
    /// The entry must hold a sorted set.
    #[inline(always)]
    pub fn new(entry: Entry<'a>) -> Self {
        Self(match entry.object() {
            Some(Object::SortedSet(set)) => Form::Large(set),
            _ => Form::Packed(entry.bytes()),
        })
    }

    #[inline]
    pub fn len(self) -> usize {
        match self.0 {
            Form::Packed(bytes) => packed::count(bytes),
            Form::Large(set) => set.order.len(),
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn score(self, member: Element) -> Option<f64> {
        match self.0 {
            Form::Packed(bytes) => find_packed(bytes, member).map(|(_, score)| score),
            Form::Large(set) => set.scores.get(&member.text()).map(Ranked::key),
        }
    }

    /// A member's rank from the front, and its score.
    #[inline]
    pub fn rank(self, member: &[u8]) -> Option<(usize, f64)> {
        match self.0 {
            Form::Packed(bytes) => {
                let (wanted, mut at) = (Element::Bytes(member).pack(), HEADER);
                (0..self.len()).find_map(|rank| {
                    let (start, middle) = (at, packed::skip(bytes, at, 1));
                    at = packed::skip(bytes, middle, 1);
                    let is_wanted = wanted.matches(&bytes[start..middle]);
                    is_wanted.then(|| (rank, score::unpack(&bytes[middle..]).0))
                })
            }
            Form::Large(set) => {
                let score = Ranked::key(set.scores.get(member)?);
                Some((set.rank(member, score), score))
            }
        }
    }

    /// How many members have a score that `is_before` a bound.
    #[inline]
    pub fn count_by_score(self, is_before: impl Fn(f64) -> bool) -> usize {
        match self.0 {
            Form::Packed(_) => self.iter().take_while(|item| is_before(item.score)).count(),
            Form::Large(set) => set.order.partition_point(
                |score| Some(is_before(score)),
                |record| is_before(Ranked::key(record)),
            ),
        }
    }

    /// How many members come before a bound. That has a meaning only if all scores are equal.
    pub fn count_by_member(self, is_before: impl Fn(&[u8]) -> bool) -> usize {
        match self.0 {
            Form::Packed(_) => {
                self.iter().take_while(|item| is_before(&item.member.text())).count()
            }
            Form::Large(set) => {
                set.order.partition_point(|_| None, |record| is_before(Ranked::member(record)))
            }
        }
    }

    /// The members at `ranks`, which must be within the set.
    #[inline]
    pub fn range(self, ranks: Range<usize>, from: End) -> impl Iterator<Item = Scored<'a>> + Clone {
        match self.0 {
            Form::Packed(bytes) => Walk::<Ranked>::packed(bytes, WIDTH, ranks, from),
            Form::Large(set) => Walk::Rope(set.order.range(ranks), from),
        }
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Scored<'a>> + Clone {
        self.range(0..self.len(), End::Front)
    }

    /// Visits the members at `cursor`, which in a packed set is all of them. Returns the next one.
    pub fn scan(self, cursor: u32, mut visit: impl FnMut(Scored<'a>)) -> u32 {
        if let Form::Large(set) = self.0 {
            return set.scores.scan(cursor, |record| visit(Ranked::from_record(record)));
        }
        self.iter().for_each(visit);
        0
    }

    /// Visits members chosen at random.
    pub fn pick(self, picks: Picks, random: &mut fastrand::Rng, mut visit: impl FnMut(Scored<'a>)) {
        match self.0 {
            Form::Large(set) if picks.are_few_of(self.len()) => {
                let visit = |record| visit(Ranked::from_record(record));
                picks::from_table(&set.scores, picks, random, visit);
            }
            _ => picks::from_iter(self.iter(), self.len(), picks, random, visit),
        }
    }
}

/// Where a member's item lies, and its score.
#[inline(always)]
fn find_packed(bytes: &[u8], member: Element) -> Option<(Range<usize>, f64)> {
    let wanted = member.pack();
    let span = packed::find(bytes, HEADER, WIDTH, &wanted)?;
    let score = score::unpack(&bytes[span.start + wanted.len()..]).0;
    Some((span, score))
}
