//! Building a stream from what a snapshot says of it, none of which is trusted.

use super::groups::NOBODY;
use super::{Consumer, Groups, Log, NodeLimits, Pending, StreamId};
use crate::packed::ElementBuffer;

/// A clause about parts that contradict each other.
pub type Fault = &'static str;

/// They come in this order. Those of a group follow it, and those of a consumer follow that.
pub enum StreamPart {
    /// `fields` are names and values in turn, and not empty.
    Entry {
        id: StreamId,
        starts_node: bool,
        fields: ElementBuffer,
    },
    Counters {
        len: u64,
        last_id: StreamId,
        max_deleted: StreamId,
        added: u64,
    },
    /// Before Redis 7, nothing counted the entries that were read.
    UncountedGroup {
        name: Box<[u8]>,
        last_id: StreamId,
    },
    Group {
        name: Box<[u8]>,
        last_id: StreamId,
        entries_read: Option<u64>,
    },
    Pending {
        id: StreamId,
        time: u64,
        deliveries: u64,
    },
    Consumer {
        name: Box<[u8]>,
        seen: u64,
        active: Option<u64>,
    },
    Owned(StreamId),
    /// A pending entry that its consumer has given up. It goes to the one whose name is empty.
    Released(StreamId),
    End,
}

impl StreamPart {
    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Entry { fields, .. } => fields.bytes(),
                Self::UncountedGroup { name, .. }
                | Self::Group { name, .. }
                | Self::Consumer { name, .. } => name.len(),
                _ => 0,
            }
    }

    /// After a fault, the stream is fit only to be dropped.
    pub fn add_to(self, log: &mut Log, groups: &mut Groups) -> Result<(), Fault> {
        match self {
            Self::Pending { .. } | Self::Consumer { .. } | Self::Owned(_) | Self::Released(_)
                if groups.is_empty() =>
            {
                return Err("a part of a stream has no group");
            }
            Self::Entry { id, starts_node, fields } => {
                check(id > log.last_id, "a stream's entries are out of order")?;
                check(fields.bytes() <= 2 * NodeLimits::MAX_BYTES, "a stream's entry is too long")?;
                let most_entries = if starts_node { 1 } else { usize::MAX };
                log.push(id, fields.iter(), NodeLimits::new(most_entries, usize::MAX));
            }
            Self::Counters { len, last_id, max_deleted, added } => {
                check(len == log.len() as u64, "a stream's length is wrong")?;
                check(last_id >= log.last_id, "a stream's last ID is below its entries")?;
                (log.last_id, log.max_deleted, log.added) = (last_id, max_deleted, added);
            }
            Self::UncountedGroup { name, last_id } => {
                let entries_read = log.added_up_to(last_id);
                Self::Group { name, last_id, entries_read }.add_to(log, groups)?;
            }
            Self::Group { name, last_id, entries_read } => {
                let is_new = groups.create(&name, last_id, entries_read);
                check(is_new, "a stream has the same group twice")?;
            }
            Self::Pending { id, time, deliveries } => {
                let (group, _) = groups.newest();
                let is_new = groups.find_pending_in(group, id).is_none();
                check(is_new, "a group has the same pending entry twice")?;
                groups.assign_in(group, Pending { id, owner: NOBODY, time, deliveries });
            }
            Self::Consumer { name, seen, active } => {
                let (mut consumer, is_new) = groups.enrol_in(groups.newest().0, &name, seen);
                check(is_new, "a group has the same consumer twice")?;
                consumer.active = active;
                groups.save_consumer(&consumer);
            }
            Self::Owned(id) => give(groups, id, groups.newest().1)?,
            Self::Released(id) => {
                let (Consumer { number, .. }, _) = groups.enrol_in(groups.newest().0, b"", 0);
                give(groups, id, number)?;
            }
            Self::End => check(!groups.has_unowned_entries(), "a pending entry has no consumer")?,
        }
        Ok(())
    }
}

fn give(groups: &mut Groups, id: StreamId, owner: u64) -> Result<(), Fault> {
    let (group, _) = groups.newest();
    let pending = groups.find_pending_in(group, id).filter(|pending| pending.owner == NOBODY);
    let pending = pending.ok_or("a consumer has an entry that is not pending, or is another's")?;
    groups.assign_in(group, Pending { owner, ..pending });
    Ok(())
}

fn check(holds: bool, fault: Fault) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(fault) }
}
