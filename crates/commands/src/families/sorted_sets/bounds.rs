//! The three ways to name a range of a sorted set. Each comes down to a range of ranks.

use std::ops::Range;

use potsherd_store::{End, SortedSetRef};

use super::score::parse_limit;
use crate::args::integer;
use crate::families::sequence::index_range;
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum By {
    Rank,
    Score,
    Lex,
}

/// A place between members.
#[derive(Clone, Copy)]
pub(super) enum Cut<T> {
    Start,
    Before(T),
    After(T),
    Finish,
}

impl<T> Cut<T> {
    /// The cut that leaves `value` inside a range or outside it, at this end of the range.
    fn beside(value: T, end: End, is_inside: bool) -> Self {
        if (end == End::Front) == is_inside { Self::Before(value) } else { Self::After(value) }
    }
}

impl Cut<f64> {
    #[inline]
    fn of_score(text: &[u8], end: End) -> Result<Self> {
        let excluded = text.strip_prefix(b"(");
        let score = parse_limit(excluded.unwrap_or(text));
        let score = score.ok_or(Error::Plain("min or max is not a float"))?;
        Ok(match Self::beside(score, end, excluded.is_none()) {
            Self::Before(f64::NEG_INFINITY) => Self::Start,
            Self::After(f64::INFINITY) => Self::Finish,
            cut => cut,
        })
    }

    #[inline]
    fn rank(self, set: SortedSetRef) -> usize {
        match self {
            Self::Start => 0,
            Self::Before(bound) => set.count_by_score(|score| score < bound),
            Self::After(bound) => set.count_by_score(|score| score <= bound),
            Self::Finish => set.len(),
        }
    }
}

impl<'a> Cut<&'a [u8]> {
    fn of_member(text: &'a [u8], end: End) -> Result<Self> {
        match text {
            b"-" => Ok(Self::Start),
            b"+" => Ok(Self::Finish),
            [b'[', member @ ..] => Ok(Self::beside(member, end, true)),
            [b'(', member @ ..] => Ok(Self::beside(member, end, false)),
            _ => Err(Error::Plain("min or max not valid string range item")),
        }
    }

    fn rank(self, set: SortedSetRef) -> usize {
        match self {
            Self::Start => 0,
            Self::Before(bound) => set.count_by_member(|member| member < bound),
            Self::After(bound) => set.count_by_member(|member| member <= bound),
            Self::Finish => set.len(),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Bounds<'a> {
    /// Counted from this end.
    Ranks(i64, i64, End),
    Scores(Cut<f64>, Cut<f64>),
    Members(Cut<&'a [u8]>, Cut<&'a [u8]>),
}

impl<'a> Bounds<'a> {
    /// Reads the two arguments after the key, of which the first is nearer to `from`.
    #[inline]
    pub(super) fn parse(args: &Args<'a>, by: By, from: End) -> Result<Self> {
        let (first, last) = (args.at(1), args.at(2));
        let (min, max) = if from == End::Front { (first, last) } else { (last, first) };
        Ok(match by {
            By::Rank => Self::Ranks(integer(first)?, integer(last)?, from),
            By::Score => {
                Self::Scores(Cut::of_score(min, End::Front)?, Cut::of_score(max, End::Back)?)
            }
            By::Lex => {
                Self::Members(Cut::of_member(min, End::Front)?, Cut::of_member(max, End::Back)?)
            }
        })
    }

    #[inline]
    pub(super) fn ranks(self, set: SortedSetRef) -> Range<usize> {
        let (start, end) = match self {
            Self::Ranks(start, stop, from) => {
                return within(0..set.len(), index_range(start, stop, set.len()), from);
            }
            Self::Scores(min, max) => (min.rank(set), max.rank(set)),
            Self::Members(min, max) => (min.rank(set), max.rank(set)),
        };
        start..end.max(start)
    }
}

/// The part of `ranks` at `offsets` from one of its ends.
#[inline]
pub(super) fn within(ranks: Range<usize>, offsets: Range<usize>, from: End) -> Range<usize> {
    let (near, far) = (offsets.start.min(ranks.len()), offsets.end.min(ranks.len()));
    match from {
        End::Front => ranks.start + near..ranks.start + far,
        End::Back => ranks.end - far..ranks.end - near,
    }
}
