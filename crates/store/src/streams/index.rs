//! Rows of a fixed size in a rope, in the order of their keys and then of the names that follow them.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::{Pod, bytes_of, pod_read_unaligned};

use crate::rope::{Layout, Rope};

pub(super) trait Row: Pod {
    type Key: Copy + Default + Ord;

    fn key(&self) -> Self::Key;
}

#[derive(Clone)]
pub(super) struct Rows<R>(PhantomData<R>);

impl<R: Row> Layout for Rows<R> {
    const LEAF_SIZE: usize = 1016;
    type Key = R::Key;

    #[inline(always)]
    fn key(record: &[u8]) -> R::Key {
        split::<R>(record).0.key()
    }
}

#[inline(always)]
fn split<R: Row>(record: &[u8]) -> (R, &[u8]) {
    let (row, name) = record.split_at(size_of::<R>());
    (pod_read_unaligned(row), name)
}

#[derive(Clone, Debug)]
pub(super) struct Index<R: Row>(pub(super) Rope<Rows<R>>);

impl<R: Row> Default for Index<R> {
    fn default() -> Self {
        Self(Rope::new())
    }
}

impl<R: Row> Index<R> {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub(super) fn get(&self, rank: usize) -> (R, &[u8]) {
        split(self.0.get(rank))
    }

    #[inline]
    pub(super) fn range(
        &self,
        ranks: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = (R, &[u8])> + ExactSizeIterator {
        self.0.range(ranks).map(split)
    }

    /// How many rows have a lesser key.
    #[inline]
    pub(super) fn rank(&self, key: R::Key) -> usize {
        self.0.partition_point(|other| Some(other < key), |row| Rows::<R>::key(row) < key)
    }

    /// The ranks of the rows with keys from `first` to `last`.
    #[inline]
    pub(super) fn ranks(&self, first: R::Key, last: R::Key) -> Range<usize> {
        let end =
            self.0.partition_point(|other| Some(other <= last), |row| Rows::<R>::key(row) <= last);
        self.rank(first).min(end)..end
    }

    /// Where the row with this key is or belongs, and the row.
    #[inline]
    pub(super) fn find(&self, key: R::Key) -> (usize, Option<R>) {
        let rank = self.rank(key);
        (rank, (rank < self.len()).then(|| self.get(rank).0).filter(|row| row.key() == key))
    }

    /// The same, among rows that share a key.
    #[inline]
    pub(super) fn find_named(&self, key: R::Key, name: &[u8]) -> (usize, Option<R>) {
        let compare = |(row, other): (R, &[u8])| (row.key(), other).cmp(&(key, name));
        let by_key = |other| (other != key).then_some(other < key);
        let rank = self.0.partition_point(by_key, |record| compare(split(record)).is_lt());
        let found = (rank < self.len()).then(|| self.get(rank)).filter(|it| compare(*it).is_eq());
        (rank, found.map(|(row, _)| row))
    }

    #[inline]
    pub(super) fn insert(&mut self, rank: usize, row: R, name: &[u8]) {
        self.0.insert(rank, &[bytes_of(&row), name]);
    }

    /// The key must stay the same.
    #[inline]
    pub(super) fn set(&mut self, rank: usize, row: R) {
        self.0.edit(rank, |record| record[..size_of::<R>()].copy_from_slice(bytes_of(&row)));
    }

    #[inline]
    pub(super) fn remove(&mut self, rank: usize) {
        self.0.remove(rank..rank + 1);
    }

    /// Removes the rows with keys from `first` to `last`. What it returns is fit only to shed.
    pub(super) fn detach(&mut self, first: R::Key, last: R::Key) -> Self {
        Self(self.0.detach(self.ranks(first, last)))
    }
}
