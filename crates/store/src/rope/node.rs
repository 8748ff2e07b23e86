//! The tree's nodes, and how they split and merge.

use std::ops::Range;

use triomphe::Arc;

use super::Layout;
use super::leaf::{Leaf, SLOT};
use crate::allocation::{
    ARC_HEADER, allocated, insert_tightly, shrink_if_sparse, vec_bytes, with_room,
};
use crate::blocks::Mover;

pub(super) const FANOUT: usize = if cfg!(test) { 8 } else { 32 };

/// A subtree. Its totals lie in its parent, so a search reads only the nodes that it enters.
#[derive(Clone)]
pub(super) struct Node<L: Layout> {
    pub(super) len: usize,
    /// What the allocator holds for it.
    pub(super) bytes: usize,
    /// The key of its first record.
    pub(super) first: L::Key,
    pub(super) body: Body<L>,
}

#[derive(Clone)]
pub(super) enum Body<L: Layout> {
    Leaf(Leaf),
    Branch(Arc<Vec<Node<L>>>),
}

/// The child with the record at `rank`, and its rank there. It counts from the nearer end.
#[inline(always)]
pub(super) fn locate<L: Layout>(children: &[Node<L>], len: usize, rank: usize) -> (usize, usize) {
    if rank < len / 2 {
        let (mut index, mut rank) = (0, rank);
        while rank >= children[index].len {
            rank -= children[index].len;
            index += 1;
        }
        return (index, rank);
    }
    let (mut index, mut start) = (children.len(), len);
    while start > rank {
        index -= 1;
        start -= children[index].len;
    }
    (index, rank - start)
}

#[inline(always)]
fn own_bytes<L: Layout>(children: &Vec<Node<L>>) -> usize {
    allocated(ARC_HEADER + size_of::<Vec<Node<L>>>()) + vec_bytes(children)
}

impl<L: Layout> Node<L> {
    pub(super) fn branch(children: Vec<Self>) -> Self {
        Self::of(Body::Branch(Arc::new(children)))
    }

    pub(super) fn leaf_with_room_for(size: usize) -> Self {
        Self::of(Body::Leaf(Leaf::with_room_for(size)))
    }

    fn of(body: Body<L>) -> Self {
        let mut node = Self { len: 0, bytes: 0, first: L::Key::default(), body };
        node.recount();
        node
    }

    #[inline(always)]
    pub(super) fn children(&self) -> &[Self] {
        match &self.body {
            Body::Leaf(_) => &[],
            Body::Branch(children) => children,
        }
    }

    /// The leaf with the record at `rank`, and its index there.
    #[inline(always)]
    pub(super) fn leaf_at(&self, mut rank: usize) -> (&Leaf, usize) {
        let mut node = self;
        loop {
            match &node.body {
                Body::Leaf(leaf) => return (leaf, rank),
                Body::Branch(children) => {
                    let (index, within) = locate(children, node.len, rank);
                    (node, rank) = (&children[index], within);
                }
            }
        }
    }

    /// Adds a record to a branch, which may leave it with too many children.
    pub(super) fn insert(&mut self, rank: usize, new: &NewRecord) {
        let len = self.len;
        let children = self.children_mut();
        // A record between two children joins the earlier one.
        let (index, within) = match rank {
            0 => (0, 0),
            _ => {
                let (index, previous) = locate(children, len, rank - 1);
                (index, previous + 1)
            }
        };
        if !children[index].has_room_for(new) {
            let (index, within) = make_room(children, index, within, new);
            children[index].insert_in_leaf(within, new);
            return self.recount();
        }
        let child = &mut children[index];
        let before = child.bytes;
        match child.body {
            Body::Leaf(_) => child.insert_in_leaf(within, new),
            Body::Branch(_) => child.insert(within, new),
        }
        if child.children().len() > FANOUT {
            let later = child.split_off(child.children().len() / 2);
            insert_tightly(children, index + 1, later);
            return self.recount();
        }
        let (after, first) = (child.bytes, children[0].first);
        (self.len, self.bytes, self.first) = (len + 1, self.bytes + after - before, first);
    }

    /// Removes the records at `ranks`, of which there must be some, and hands over whole subtrees.
    pub(super) fn remove(&mut self, ranks: Range<usize>, detach: &mut impl FnMut(Self)) {
        if let Body::Leaf(leaf) = &mut self.body {
            leaf.remove(ranks);
            return self.recount();
        }
        let len = self.len;
        let children = self.children_mut();
        let (first, start) = locate(children, len, ranks.start);
        let child = &mut children[first];
        if start + ranks.len() <= child.len && ranks.len() < child.len {
            let before = child.bytes;
            child.remove(start..start + ranks.len(), detach);
            let after = child.bytes;
            if merge_if_sparse(children, first) {
                return self.recount();
            }
            self.first = children[0].first;
            (self.len, self.bytes) = (len - ranks.len(), self.bytes + after - before);
            return;
        }
        let (mut index, mut start, mut left) = (first, start, ranks.len());
        while left > 0 {
            let taken = left.min(children[index].len - start);
            if taken == children[index].len {
                detach(children.remove(index));
            } else {
                children[index].remove(start..start + taken, detach);
                index += 1;
            }
            (start, left) = (0, left - taken);
        }
        for index in [first + 1, first] {
            _ = index < children.len() && merge_if_sparse(children, index);
        }
        shrink_if_sparse(children);
        self.recount();
    }

    #[inline]
    pub(super) fn edit(&mut self, rank: usize, change: impl FnOnce(&mut [u8])) {
        if let Body::Leaf(leaf) = &mut self.body {
            return change(leaf.get_mut(rank));
        }
        let (index, within) = locate(self.children(), self.len, rank);
        let child = &mut self.children_mut()[index];
        let before = child.bytes;
        child.edit(within, change);
        let after = child.bytes;
        self.bytes = self.bytes + after - before;
    }

    /// Frees the last leaf, or lets go of a shared branch. Returns how many nodes that was.
    pub(super) fn shed(&mut self) -> usize {
        let Body::Branch(children) = &mut self.body else { return 0 };
        let Some(children) = Arc::get_mut(children) else { return 0 };
        let freed = match children.last_mut().map(Self::shed) {
            Some(0) => children.pop().map_or(0, |_| 1),
            freed => freed.unwrap_or(0),
        };
        self.recount();
        freed
    }

    pub(super) fn evacuate(&mut self, mover: &mut Mover, rank: usize) {
        match &mut self.body {
            Body::Leaf(leaf) => mover.evacuate(&mut leaf.buffer),
            Body::Branch(children) => {
                let (index, within) = locate(children, self.len, rank);
                let room = children.capacity();
                with_room(Arc::make_mut(children), room)[index].evacuate(mover, within);
            }
        }
    }

    pub(super) fn split_off(&mut self, index: usize) -> Self {
        let later = match &mut self.body {
            Body::Leaf(leaf) => Self::of(Body::Leaf(leaf.split_off(index))),
            Body::Branch(children) => {
                let children = Arc::make_mut(children);
                let later = children.split_off(index);
                children.shrink_to_fit();
                Self::branch(later)
            }
        };
        self.recount();
        later
    }

    #[inline(always)]
    pub(super) fn has_room_for(&self, new: &NewRecord) -> bool {
        match &self.body {
            Body::Leaf(leaf) => leaf.size() + new.len + SLOT <= L::LEAF_SIZE,
            Body::Branch(_) => true,
        }
    }

    #[inline(always)]
    pub(super) fn insert_in_leaf(&mut self, index: usize, new: &NewRecord) {
        let Body::Leaf(leaf) = &mut self.body else { unreachable!("the node is a leaf") };
        leaf.insert(index, new.parts, new.len);
        (self.len, self.bytes) = (leaf.len(), leaf.bytes());
        if index == 0 {
            self.first = L::key(leaf.get(0));
        }
    }

    #[inline(always)]
    fn children_mut(&mut self) -> &mut Vec<Self> {
        let Body::Branch(children) = &mut self.body else { unreachable!("the node is a branch") };
        if !children.is_unique() {
            self.bytes -= own_bytes(children);
            self.bytes += own_bytes(Arc::make_mut(children));
        }
        Arc::make_mut(children)
    }

    #[inline]
    fn recount(&mut self) {
        let first;
        (self.len, self.bytes, first) = match &self.body {
            Body::Leaf(leaf) => {
                (leaf.len(), leaf.bytes(), (leaf.len() > 0).then(|| L::key(leaf.get(0))))
            }
            Body::Branch(children) => (
                children.iter().map(|child| child.len).sum(),
                children.iter().map(|child| child.bytes).sum::<usize>() + own_bytes(children),
                children.first().map(|child| child.first),
            ),
        };
        self.first = first.unwrap_or_default();
    }

    /// How full the node is, and how full it may be.
    #[inline(always)]
    fn load(&self) -> (usize, usize) {
        match &self.body {
            Body::Leaf(leaf) => (leaf.size(), L::LEAF_SIZE),
            Body::Branch(children) => (children.len(), FANOUT),
        }
    }
}

pub(super) struct NewRecord<'a> {
    pub(super) parts: &'a [&'a [u8]],
    pub(super) len: usize,
    /// Whether it comes first or last of all. More tend to follow, so it leaves a full leaf whole.
    pub(super) is_outermost: bool,
}

/// Splits or adds leaves until one can take a record at this place. Returns the place anew.
#[cold]
fn make_room<L: Layout>(
    leaves: &mut Vec<Node<L>>,
    mut index: usize,
    mut within: usize,
    new: &NewRecord,
) -> (usize, usize) {
    loop {
        let leaf = &leaves[index];
        if leaf.has_room_for(new) {
            return (index, within);
        }
        if within == leaf.len && leaves.get(index + 1).is_some_and(|next| next.has_room_for(new)) {
            return (index + 1, 0);
        }
        let splits_here = new.is_outermost || leaf.len == 1 || new.len > L::LEAF_SIZE / 2;
        let split = if splits_here { within } else { leaf.len / 2 };
        if split == 0 || split == leaf.len {
            index += usize::from(split > 0);
            break;
        }
        let later = leaves[index].split_off(split);
        insert_tightly(leaves, index + 1, later);
        if within > split {
            (index, within) = (index + 1, within - split);
        }
    }
    insert_tightly(leaves, index, Node::leaf_with_room_for(new.len + SLOT));
    (index, 0)
}

/// Joins a child that is under a quarter full with a neighbour, if they leave room to grow.
#[inline(always)]
fn merge_if_sparse<L: Layout>(children: &mut Vec<Node<L>>, index: usize) -> bool {
    let (load, limit) = children[index].load();
    if load > limit / 4 {
        return false;
    }
    let fits = |other: &usize| {
        children.get(*other).is_some_and(|other| other.load().0 + load <= limit * 3 / 4)
    };
    let neighbour = [index.wrapping_sub(1), index + 1].into_iter().find(fits);
    neighbour.map(|neighbour| merge(children, index.min(neighbour))).is_some()
}

#[cold]
fn merge<L: Layout>(children: &mut Vec<Node<L>>, index: usize) {
    let later = children.remove(index + 1);
    match (&mut children[index].body, &later.body) {
        (Body::Leaf(leaf), Body::Leaf(later)) => leaf.extend(later, 0),
        (Body::Branch(nodes), Body::Branch(later)) => {
            let nodes = Arc::make_mut(nodes);
            nodes.reserve_exact(later.len());
            nodes.extend_from_slice(later);
        }
        _ => unreachable!("all leaves are at one depth"),
    }
    children[index].recount();
    shrink_if_sparse(children);
}
