//! The sequence behind streams, large lists and large sorted sets: a counted B+tree with packed leaves.
//!
//! It holds records, which are byte strings, and finds them by rank. Nodes are shared between
//! clones and copied on write. A record too long for a leaf has one to itself, so that changes
//! around it never move it.

mod leaf;
mod node;
#[cfg(test)]
mod tests;

use std::ops::Range;

use leaf::Leaf;
use node::{Body, FANOUT, NewRecord, Node};

use crate::blocks::Mover;

pub(crate) trait Layout: Clone {
    /// A leaf of several records is no larger.
    const LEAF_SIZE: usize;
    /// What a branch remembers of each child's first record, to guide a search.
    type Key: Copy + Default;

    fn key(record: &[u8]) -> Self::Key;
}

#[derive(Clone)]
pub(crate) struct Rope<L: Layout> {
    /// The only node that may be empty.
    root: Node<L>,
}

impl<L: Layout> std::fmt::Debug for Rope<L> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Rope").field("len", &self.len()).finish_non_exhaustive()
    }
}

impl<L: Layout> Rope<L> {
    pub(crate) fn new() -> Self {
        Self { root: Node::leaf_with_room_for(0) }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.root.len
    }

    /// What the allocator holds for the nodes. Those shared with a clone count in both.
    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.root.bytes
    }

    /// The default key if there is no record.
    #[inline]
    pub(crate) fn first_key(&self) -> L::Key {
        self.root.first
    }

    #[inline]
    pub(crate) fn get(&self, rank: usize) -> &[u8] {
        let (leaf, index) = self.root.leaf_at(rank);
        leaf.get(index)
    }

    /// Changes a record in place. Its key must stay the same.
    #[inline]
    pub(crate) fn edit(&mut self, rank: usize, change: impl FnOnce(&mut [u8])) {
        self.root.edit(rank, change);
    }

    #[inline]
    pub(crate) fn range(&self, ranks: Range<usize>) -> Iter<'_, L> {
        Iter { root: &self.root, ranks, leaf: None, leaf_start: 0 }
    }

    /// How many records at the front satisfy `is_before`.
    /// `by_key` gives the same answer from a record's key, when that is enough.
    #[inline]
    pub(crate) fn partition_point(
        &self,
        by_key: impl Fn(L::Key) -> Option<bool>,
        is_before: impl Fn(&[u8]) -> bool,
    ) -> usize {
        let starts_before = |node: &Node<L>| {
            by_key(node.first).unwrap_or_else(|| is_before(node.leaf_at(0).0.get(0)))
        };
        let (mut node, mut rank) = (&self.root, 0);
        loop {
            match &node.body {
                Body::Leaf(leaf) => {
                    leaf.prefetch();
                    return rank + leaf.partition_point(is_before);
                }
                Body::Branch(children) => {
                    let entered = &children[..children.partition_point(starts_before)];
                    let Some((last, passed)) = entered.split_last() else { return rank };
                    rank += passed.iter().map(|child| child.len).sum::<usize>();
                    node = last;
                }
            }
        }
    }

    /// Adds the record that `parts` make up.
    #[inline]
    pub(crate) fn insert(&mut self, rank: usize, parts: &[&[u8]]) {
        self.insert_with_room(rank, parts, 0);
    }

    /// The same, followed by `room` arbitrary bytes for `edit` to fill. The key must be in `parts`.
    #[inline]
    pub(crate) fn insert_with_room(&mut self, rank: usize, parts: &[&[u8]], room: usize) {
        let len = parts.iter().map(|part| part.len()).sum::<usize>() + room;
        let is_outermost = rank == 0 || rank == self.len();
        let new = NewRecord { parts, len, is_outermost };
        if let Body::Leaf(leaf) = &self.root.body {
            if leaf.len() == 0 || self.root.has_room_for(&new) {
                return self.root.insert_in_leaf(rank, &new);
            }
            self.root = Node::branch(vec![self.root.clone()]);
        }
        self.root.insert(rank, &new);
        if self.root.children().len() > FANOUT {
            let later = self.root.split_off(FANOUT / 2);
            self.root = Node::branch(vec![self.root.clone(), later]);
        }
    }

    #[inline]
    pub(crate) fn remove(&mut self, ranks: Range<usize>) {
        self.remove_into(ranks, &mut drop);
    }

    /// Removes records without freeing whole nodes. What it returns is fit only to `shed`.
    pub(crate) fn detach(&mut self, ranks: Range<usize>) -> Self {
        let mut detached = Vec::new();
        self.remove_into(ranks, &mut |node| detached.push(node));
        Self { root: Node::branch(detached) }
    }

    /// Frees a piece of a rope that nobody will read again.
    /// Returns how many allocations that was, which is zero once nothing is left.
    pub(crate) fn shed(&mut self) -> usize {
        self.root.shed()
    }

    /// Moves the leaf with the record at `rank` if it must. Returns the rank after that leaf.
    pub(crate) fn evacuate(&mut self, mover: &mut Mover, rank: usize) -> Option<usize> {
        let (leaf, index) = (rank < self.len()).then(|| self.root.leaf_at(rank))?;
        let next = rank - index + leaf.len();
        if mover.must_move(&leaf.buffer) {
            self.root.evacuate(mover, rank);
        }
        Some(next)
    }

    #[inline]
    fn remove_into(&mut self, ranks: Range<usize>, detach: &mut impl FnMut(Node<L>)) {
        if ranks.len() == self.len() {
            detach(std::mem::replace(self, Self::new()).root);
        } else if !ranks.is_empty() {
            self.root.remove(ranks, detach);
        }
        while let [only] = self.root.children() {
            self.root = only.clone();
        }
    }
}

#[derive(Clone)]
pub(crate) struct Iter<'a, L: Layout> {
    root: &'a Node<L>,
    ranks: Range<usize>,
    /// The leaf that was read last, and the rank of its first record.
    leaf: Option<&'a Leaf>,
    leaf_start: usize,
}

impl<'a, L: Layout> Iter<'a, L> {
    #[inline(always)]
    fn get(&mut self, rank: usize) -> &'a [u8] {
        let index = rank.wrapping_sub(self.leaf_start);
        match self.leaf {
            Some(leaf) if index < leaf.len() => leaf.get(index),
            _ => self.enter(rank),
        }
    }

    #[inline(never)]
    fn enter(&mut self, rank: usize) -> &'a [u8] {
        let (leaf, index) = self.root.leaf_at(rank);
        (self.leaf, self.leaf_start) = (Some(leaf), rank - index);
        leaf.get(index)
    }
}

impl<'a, L: Layout> Iterator for Iter<'a, L> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        let rank = self.ranks.next()?;
        Some(self.get(rank))
    }

    #[inline(always)]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.ranks.size_hint()
    }
}

impl<L: Layout> ExactSizeIterator for Iter<'_, L> {}

impl<'a, L: Layout> DoubleEndedIterator for Iter<'a, L> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<&'a [u8]> {
        let rank = self.ranks.next_back()?;
        Some(self.get(rank))
    }
}
