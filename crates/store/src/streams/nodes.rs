//! How Redis would divide a stream into nodes. That says where approximate trimming stops, and is
//! only a label: the entries lie in the leaves of a rope.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::StreamId;
use super::index::{Index, Row};
use super::record::NO_SHAPE;
use crate::allocation::allocated;
use crate::blocks::Mover;
use crate::element::Element;
use crate::lists::listpack_len;

/// A listpack's header and end, and the element that ends a node's list of names.
const FRAME: usize = 9;

/// When a node is full.
#[derive(Clone, Copy, Debug)]
pub struct NodeLimits {
    entries: usize,
    bytes: usize,
}

impl NodeLimits {
    /// No node is larger, whatever the settings say.
    pub const MAX_BYTES: usize = 1 << 30;
    /// Once a node's first entry has gone, a snapshot may spell out the names of all the others.
    /// With this many, the node still stays under the longest string that a snapshot may have.
    const MAX_ENTRIES: usize = 100_000;

    /// Zero stands for no limit.
    #[inline]
    pub fn new(entries: usize, bytes: usize) -> Self {
        let within = |limit: usize, most| if limit == 0 { most } else { limit.min(most) };
        Self { entries: within(entries, Self::MAX_ENTRIES), bytes: within(bytes, Self::MAX_BYTES) }
    }
}

/// What is needed of a new entry's names, or of its values.
#[derive(Clone, Copy, Default)]
pub(super) struct Weight {
    text: usize,
    pub(super) packed: usize,
    listpack: usize,
}

impl Weight {
    #[inline(always)]
    pub(super) fn add(&mut self, element: Element) {
        self.text += match element {
            Element::Bytes(text) => text.len(),
            Element::Integer(_) => element.text().len(),
        };
        let element = element.integer().map_or(element, Element::Integer);
        self.packed += element.pack().len();
        self.listpack += listpack_len(element);
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Measures {
    pub(super) fields: usize,
    pub(super) shape: u8,
    pub(super) names: Weight,
    pub(super) values: Weight,
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Node {
    /// Either entry may have been deleted since.
    first: StreamId,
    pub(super) last: StreamId,
    pub(super) live: u32,
    deleted: u32,
    /// The size of its listpack, without the two counts.
    bytes: u32,
    /// That of its first entry. Those that have it too leave out their names.
    shape: u32,
}

impl Row for Node {
    type Key = StreamId;

    #[inline(always)]
    fn key(&self) -> StreamId {
        self.last
    }
}

#[inline(always)]
fn number_len(number: u64) -> usize {
    listpack_len(Element::Integer(number as i64))
}

#[derive(Clone, Debug, Default)]
pub(super) struct Nodes {
    /// All but the newest. A short stream has none.
    earlier: Option<Box<Index<Node>>>,
    /// It has a live entry, as every node does, unless the stream is empty.
    newest: Node,
}

impl Nodes {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.earlier_len() + usize::from(self.newest.live > 0)
    }

    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = Node> {
        let earlier = self.earlier.iter().flat_map(|nodes| nodes.range(0..nodes.len()));
        earlier.map(|(node, _)| node).chain((self.newest.live > 0).then_some(self.newest))
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> Node {
        match &self.earlier {
            Some(nodes) if index < nodes.len() => nodes.get(index).0,
            _ => self.newest,
        }
    }

    /// The index of the node with this entry.
    pub(super) fn find(&self, id: StreamId) -> usize {
        self.earlier.as_ref().map_or(0, |nodes| nodes.rank(id))
    }

    /// Whether the newest node can take such an entry.
    #[inline]
    fn has_room(&self, entry: &Measures, limits: NodeLimits) -> bool {
        let Node { live, deleted, bytes, .. } = self.newest;
        let bytes = bytes as usize + number_len(live.into()) + number_len(deleted.into());
        bytes + entry.names.text + entry.values.text < limits.bytes
            && (live as usize + deleted as usize) < limits.entries
    }

    #[inline]
    pub(super) fn push(&mut self, id: StreamId, entry: &Measures, limits: NodeLimits) {
        let (fields, mut bytes) = (entry.fields as u64, entry.values.listpack + number_len(0));
        let names = number_len(fields) + entry.names.listpack;
        if self.newest.live == 0 || !self.has_room(entry, limits) {
            self.start(Node { first: id, shape: entry.shape.into(), ..Node::default() });
            bytes += FRAME + names + number_len(fields + 3);
        } else if entry.shape != NO_SHAPE && self.newest.shape == entry.shape.into() {
            bytes += number_len(fields + 3);
        } else {
            bytes += names + number_len(2 * fields + 4);
        }
        let node = &mut self.newest;
        bytes += number_len(id.millis - node.first.millis);
        bytes += number_len(id.sequence.wrapping_sub(node.first.sequence));
        (node.last, node.live) = (id, node.live + 1);
        node.bytes = node.bytes.saturating_add(bytes as u32);
    }

    /// Notes that a node has lost `count` entries, and removes it if that left none.
    #[inline]
    pub(super) fn shrink(&mut self, index: usize, count: usize) {
        let mut node = self.get(index);
        (node.live, node.deleted) = (node.live - count as u32, node.deleted + count as u32);
        match &mut self.earlier {
            _ if node.live == 0 => drop(self.detach(index..index + 1)),
            Some(nodes) if index < nodes.len() => nodes.set(index, node),
            _ => self.newest = node,
        }
    }

    /// Removes nodes. What it returns is fit only to `shed`.
    pub(super) fn detach(&mut self, indexes: Range<usize>) -> Self {
        let loses_newest = indexes.end > self.earlier_len();
        if loses_newest {
            self.newest = Node::default();
        }
        let Some(nodes) = &mut self.earlier else { return Self::default() };
        let detached = Index(nodes.0.detach(indexes.start..indexes.end.min(nodes.len())));
        if let Some(last) = nodes.len().checked_sub(1).filter(|_| loses_newest) {
            self.newest = nodes.get(last).0;
            nodes.remove(last);
        }
        self.earlier.take_if(|nodes| nodes.len() == 0);
        Self { earlier: Some(Box::new(detached)), newest: Node::default() }
    }

    #[inline]
    pub(super) fn bytes(&self) -> usize {
        let bytes = |nodes: &Index<Node>| allocated(size_of_val(nodes)) + nodes.0.bytes();
        self.earlier.as_deref().map_or(0, bytes)
    }

    pub(super) fn shed(&mut self) -> usize {
        self.earlier.as_mut().map_or(0, |nodes| nodes.0.shed())
    }

    pub(super) fn evacuate(&mut self, mover: &mut Mover, rank: usize) -> Option<usize> {
        self.earlier.as_mut()?.0.evacuate(mover, rank)
    }

    #[inline]
    fn earlier_len(&self) -> usize {
        self.earlier.as_ref().map_or(0, |nodes| nodes.len())
    }

    #[cold]
    fn start(&mut self, node: Node) {
        let mut full = std::mem::replace(&mut self.newest, node);
        if full.live > 0 {
            // XSETID can go back past a deleted entry, and nodes must not overlap.
            full.last = full.last.min(node.first.previous().expect("no entry has the least ID"));
            let nodes = self.earlier.get_or_insert_default();
            nodes.insert(nodes.len(), full, &[]);
        }
    }
}
