//! A stream's entries, oldest first. Each has a rank, which counts from the oldest that is left.

use std::ops::Range;

use super::StreamId;
use super::nodes::{Measures, NodeLimits, Nodes};
use super::record::{NO_SHAPE, Records, Shapes, StreamEntry};
use crate::allocation::allocated;
use crate::element::Element;
use crate::rope::{Layout, Rope};

/// What trimming is to keep.
#[derive(Clone, Copy, Debug)]
pub enum Threshold {
    MaxLen(usize),
    MinId(StreamId),
}

#[derive(Clone, Debug)]
pub struct Log {
    pub(super) records: Rope<Records>,
    /// The milliseconds that the records count from.
    base: u64,
    shapes: Shapes,
    pub(super) nodes: Nodes,
    /// No entry has had a greater ID.
    pub last_id: StreamId,
    /// The greatest ID that was deleted, other than by trimming.
    pub max_deleted: StreamId,
    /// How many entries there have ever been.
    pub added: u64,
}

impl Default for Log {
    fn default() -> Self {
        Self::of(Rope::new(), Nodes::default())
    }
}

impl Log {
    fn of(records: Rope<Records>, nodes: Nodes) -> Self {
        let (shapes, last_id, max_deleted) = Default::default();
        Self { records, base: 0, shapes, nodes, last_id, max_deleted, added: 0 }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.records.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Zero if there is no entry.
    #[inline]
    pub fn first_id(&self) -> StreamId {
        let id = self.records.first_key();
        if self.is_empty() {
            StreamId::MIN
        } else {
            StreamId { millis: id.millis + self.base, ..id }
        }
    }

    /// How many entries have a lesser ID.
    #[inline]
    pub fn rank(&self, id: StreamId) -> usize {
        if id <= self.first_id() || self.is_empty() {
            return 0;
        }
        if id > self.last_id {
            return self.len();
        }
        let key = StreamId { millis: id.millis - self.base, ..id };
        self.records.partition_point(|other| Some(other < key), |it| Records::key(it) < key)
    }

    /// How many entries have this ID or a lesser one.
    #[inline]
    pub fn rank_after(&self, id: StreamId) -> usize {
        id.next().map_or(self.len(), |next| self.rank(next))
    }

    #[inline]
    pub fn find(&self, id: StreamId) -> Option<StreamEntry<'_>> {
        self.get(self.rank(id)).filter(|entry| entry.id == id)
    }

    #[inline]
    pub fn get(&self, rank: usize) -> Option<StreamEntry<'_>> {
        (rank < self.len()).then(|| self.read(self.records.get(rank)))
    }

    #[inline]
    pub fn last(&self) -> Option<StreamEntry<'_>> {
        self.get(self.len().checked_sub(1)?)
    }

    /// The entries at `ranks`, which must be there.
    #[inline(always)]
    pub fn range(
        &self,
        ranks: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = StreamEntry<'_>> + ExactSizeIterator {
        self.records.range(ranks).map(
            #[inline(always)]
            |record| self.read(record),
        )
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// How many entries each node has.
    pub fn node_lens(&self) -> impl Iterator<Item = usize> {
        self.nodes.iter().map(|node| node.live as usize)
    }

    /// How many of the oldest entries lie beyond a threshold.
    #[inline]
    pub fn excess(&self, threshold: Threshold) -> usize {
        match threshold {
            Threshold::MaxLen(len) => self.len().saturating_sub(len),
            Threshold::MinId(id) => self.rank(id),
        }
    }

    /// The same in whole nodes, and no more than `limit`.
    #[inline]
    pub fn excess_in_nodes(&self, threshold: Threshold, limit: usize) -> usize {
        let (most, min_id) = match threshold {
            Threshold::MaxLen(_) => (limit.min(self.excess(threshold)), None),
            Threshold::MinId(id) => (limit, Some(id)),
        };
        let mut count = 0;
        for node in (most > 0).then(|| self.nodes.iter()).into_iter().flatten() {
            if count + node.live as usize > most || min_id.is_some_and(|id| node.last >= id) {
                break;
            }
            count += node.live as usize;
        }
        count
    }

    /// `id` must be greater than `last_id`. `fields` are names and values in turn, and not empty.
    #[inline]
    pub fn push<'a>(
        &mut self,
        id: StreamId,
        fields: impl Iterator<Item = Element<'a>> + Clone,
        limits: NodeLimits,
    ) {
        let measures = self.store(id, fields);
        self.nodes.push(id, &measures, limits);
    }

    /// Returns whether there was such an entry.
    pub fn delete(&mut self, id: StreamId) -> bool {
        let rank = self.rank(id);
        let exists = self.get(rank).is_some_and(|entry| entry.id == id);
        if exists {
            self.records.remove(rank..rank + 1);
            self.nodes.shrink(self.nodes.find(id), 1);
            self.max_deleted = self.max_deleted.max(id);
        }
        exists
    }

    /// Adds an entry, which must then be added to the nodes.
    #[inline]
    fn store<'a>(
        &mut self,
        id: StreamId,
        fields: impl Iterator<Item = Element<'a>> + Clone,
    ) -> Measures {
        let (mut measures, mut pairs) = (Measures::default(), fields.clone());
        while let Some((name, value)) = pairs.next().zip(pairs.next()) {
            measures.fields += 1;
            measures.names.add(name);
            measures.values.add(value);
        }
        if self.is_empty() {
            self.base = id.millis;
        }
        measures.shape = self.shapes.intern(measures.fields, fields.clone().step_by(2));

        let [millis, sequence, count] =
            [id.millis - self.base, id.sequence, measures.fields as u64]
                .map(|number| Element::Integer(number as i64).pack());
        let has_names = measures.shape == NO_SHAPE;
        let head = [millis.head(), sequence.head(), &[measures.shape]];
        let names = if has_names { count.len() + measures.names.packed } else { 0 };
        let (rank, body) = (self.len(), names + measures.values.packed);
        self.records.insert_with_room(rank, &head, body);
        self.records.edit(rank, |record| {
            let start = record.len() - body;
            let mut room = &mut record[start..];
            if has_names {
                room = count.write(room);
            }
            let stored = fields.enumerate().filter(|(index, _)| has_names || index % 2 == 1);
            stored.fold(room, |room, (_, element)| element.pack().write(room));
        });
        (self.last_id, self.added) = (id, self.added.wrapping_add(1));
        measures
    }

    #[inline]
    pub(super) fn remove_oldest(&mut self, count: usize) {
        self.records.remove(0..count);
        if count < self.nodes.get(0).live as usize {
            self.nodes.shrink(0, count);
        } else {
            self.detach_passed_nodes();
        }
    }

    /// What it returns is fit only to `shed`.
    pub(super) fn detach_oldest(&mut self, count: usize) -> Self {
        let records = self.records.detach(0..count);
        Self::of(records, self.detach_passed_nodes())
    }

    #[inline]
    pub(super) fn bytes(&self) -> usize {
        self.records.bytes() + self.nodes.bytes() + allocated(self.shapes.0.len())
    }

    pub(super) fn shed(&mut self) -> usize {
        match self.records.shed() {
            0 => self.nodes.shed(),
            freed => freed,
        }
    }

    /// Brings the nodes up to date, after the oldest entries have gone.
    fn detach_passed_nodes(&mut self) -> Nodes {
        if self.is_empty() {
            return std::mem::take(&mut self.nodes);
        }
        let passed = self.nodes.detach(0..self.nodes.find(self.first_id()));
        let first = self.nodes.get(0);
        self.nodes.shrink(0, first.live as usize - self.rank_after(first.last));
        passed
    }

    #[inline(always)]
    fn read<'a>(&'a self, record: &'a [u8]) -> StreamEntry<'a> {
        StreamEntry::read(record, self.base, &self.shapes)
    }
}
