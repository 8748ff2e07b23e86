//! Streams: a log of entries, and the consumer groups that read it. Both are made of ropes.

mod groups;
mod id;
mod index;
mod load;
mod log;
mod nodes;
mod progress;
mod record;
#[cfg(test)]
mod tests;

pub use groups::{Consumer, Group, Groups, Pending};
pub use id::StreamId;
pub use load::{Fault, StreamPart};
pub use log::{Log, Threshold};
pub use nodes::NodeLimits;
pub use record::StreamEntry;

use crate::allocation::allocated;
use crate::blocks::Mover;
use crate::entry::Entry;
use crate::garbage::Garbage;
use crate::value::{Body, Kind, Object, Value};

/// Up to this many records are freed at once. More are cut out, to be freed in steps.
const FEW: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct Stream {
    pub log: Log,
    pub groups: Groups,
}

impl Stream {
    /// How many ropes `evacuate` can be asked for.
    pub(crate) const ROPES: u8 = 7;

    /// The entry's stream, if that is what it holds.
    #[inline(always)]
    pub fn of(entry: Entry<'_>) -> Option<&Self> {
        match entry.object()? {
            Object::Stream(stream) => Some(stream),
            _ => None,
        }
    }

    /// Whether it has more to it than its entries and its last ID.
    #[inline]
    pub fn has_history(&self) -> bool {
        let log = &self.log;
        log.added != log.len() as u64 || log.max_deleted != StreamId::MIN || !self.groups.is_empty()
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        allocated(size_of::<Self>()) + self.log.bytes() + self.groups.bytes()
    }

    pub(crate) fn shed(&mut self) -> usize {
        match self.log.shed() {
            0 => self.groups.shed(),
            freed => freed,
        }
    }

    pub(crate) fn evacuate(&mut self, mover: &mut Mover, rope: u8, rank: usize) -> Option<usize> {
        match rope {
            0 => self.log.records.evacuate(mover, rank),
            1 => self.log.nodes.evacuate(mover, rank),
            _ => self.groups.evacuate(mover, rope - 2, rank),
        }
    }
}

impl From<Box<Stream>> for Value {
    fn from(stream: Box<Stream>) -> Self {
        Self { kind: Kind::Stream, body: Body::Object(Object::Stream(stream)) }
    }
}

/// A stream to change. It stays, even when it has no entries.
pub struct StreamMut<'a> {
    pub log: &'a mut Log,
    pub groups: &'a mut Groups,
    garbage: &'a mut Garbage,
}

impl<'a> StreamMut<'a> {
    #[inline]
    pub(crate) fn new(stream: &'a mut Stream, garbage: &'a mut Garbage) -> Self {
        Self { log: &mut stream.log, groups: &mut stream.groups, garbage }
    }

    /// Removes the oldest `count` entries, which must be there.
    #[inline]
    pub fn trim(&mut self, count: usize) {
        if count > FEW {
            let log = self.log.detach_oldest(count);
            self.discard(Stream { log, groups: Groups::default() });
        } else if count > 0 {
            self.log.remove_oldest(count);
        }
    }

    pub fn destroy_group(&mut self, group: &Group) {
        let groups = self.groups.detach(group);
        self.discard(Stream { log: Log::default(), groups });
    }

    fn discard(&mut self, remains: Stream) {
        self.garbage.add(Object::Stream(Box::new(remains)));
    }
}
