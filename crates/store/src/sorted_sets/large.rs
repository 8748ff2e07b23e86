//! A sorted set that is too large for its entry: the same records in a rope and in a table.

use std::ops::Range;

use super::{Scored, score};
use crate::allocation::allocated;
use crate::element::{Element, packed_len};
use crate::hash::KeyHasher;
use crate::members::{Format, Members, Probe};
use crate::rope::{Layout, Rope};
use crate::sequence::Items;

/// A record is a packed score and then the member. A packed item is a member and then its score.
#[derive(Clone)]
pub(crate) struct Ranked;

impl Format for Ranked {
    #[inline(always)]
    fn member(record: &[u8]) -> &[u8] {
        &record[packed_len(record)..]
    }
}

impl Layout for Ranked {
    const LEAF_SIZE: usize = 1016;
    type Key = f64;

    #[inline(always)]
    fn key(record: &[u8]) -> f64 {
        score::unpack(record).0
    }
}

impl Items for Ranked {
    type Item<'a> = Scored<'a>;

    #[inline(always)]
    fn unpack(bytes: &[u8]) -> (Scored<'_>, &[u8]) {
        let (member, rest) = Element::unpack(bytes);
        let (score, rest) = score::unpack(rest);
        (Scored { member, score }, rest)
    }

    #[inline(always)]
    fn from_record(record: &[u8]) -> Scored<'_> {
        let (score, member) = score::unpack(record);
        Scored { member: Element::Bytes(member), score }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct LargeSortedSet {
    pub(crate) order: Rope<Ranked>,
    pub(crate) scores: Box<Members<Ranked>>,
}

impl LargeSortedSet {
    /// The items must be in order, and their members distinct.
    pub(super) fn of<'a>(items: impl Iterator<Item = Scored<'a>>, hasher: &KeyHasher) -> Self {
        let mut set = Self { order: Rope::new(), scores: Box::new(Members::new(hasher.clone())) };
        for (rank, Scored { member, score }) in items.enumerate() {
            let member = member.text();
            set.put(set.scores.probe(&member).0, rank, &member, score);
        }
        set
    }

    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        allocated(size_of::<Self>()) + self.order.bytes() + self.scores.bytes()
    }

    pub(crate) fn shed(&mut self) -> usize {
        self.order.shed() + self.scores.shed()
    }

    /// The rank that this member has with this score, or would have.
    #[inline]
    pub(super) fn rank(&self, member: &[u8], score: f64) -> usize {
        let by_score = |other: f64| (other != score).then_some(other < score);
        self.order.partition_point(by_score, |record| {
            let (other, other_member) = score::unpack(record);
            by_score(other).unwrap_or_else(|| other_member < member)
        })
    }

    /// Gives the probed member a score in place of `old`.
    #[inline]
    pub(super) fn set(&mut self, probe: Probe, member: &[u8], old: Option<f64>, score: f64) {
        if let Some(old) = old {
            self.unrank(member, old);
        }
        self.put(probe, self.rank(member, score), member, score);
    }

    #[inline]
    pub(super) fn unrank(&mut self, member: &[u8], score: f64) {
        let rank = self.rank(member, score);
        self.order.remove(rank..rank + 1);
    }

    #[inline]
    pub(super) fn remove_range(&mut self, ranks: Range<usize>) {
        for record in self.order.range(ranks.clone()) {
            let place = self.scores.probe(Ranked::member(record)).0.place;
            self.scores.remove(place.expect("every ranked member is in the table"));
        }
        self.order.remove(ranks);
    }

    #[inline]
    fn put(&mut self, probe: Probe, rank: usize, member: &[u8], score: f64) {
        let score = score::pack(score);
        self.scores.put(probe, &[score.head(), member], None);
        self.order.insert(rank, &[score.head(), member]);
    }
}
