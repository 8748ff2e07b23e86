//! One consumer's visit to its group, to read or to claim, and what replicas are told of it.

use core::fmt::NumBuffer;

use potsherd_store::{Consumer, Group, Groups, Log, Pending, StreamId, StreamMut};

use super::ids::IdText;
use crate::prelude::*;
use crate::replication::Effects;

/// The group and the consumer are copies, which are stored when the visit ends.
pub(super) struct Visit<'a> {
    pub(super) log: &'a Log,
    pub(super) groups: &'a mut Groups,
    pub(super) group: Group,
    pub(super) consumer: Consumer,
    pub(super) now: u64,
    changes: &'a mut Changes,
}

impl Visit<'_> {
    /// The key's stream must have this group. The consumer is added if it is missing.
    #[inline]
    pub(super) fn run<T>(
        cx: &mut Context,
        (key, group): (Key, Group),
        [group_name, name]: [&[u8]; 2],
        act: impl FnOnce(&mut Visit) -> T,
    ) -> T {
        let (now, mut changes) = (cx.now, Changes::default());
        changes.are_listed = cx.states_effects();
        let mut place = cx.write_again(key);
        let result = place.edit_stream(|StreamMut { log, groups, .. }| {
            let consumer;
            (consumer, changes.is_new_consumer) = groups.enrol(&group, name, now);
            let mut visit = Visit { log, groups, group, consumer, now, changes: &mut changes };
            let result = act(&mut visit);
            visit.consumer.seen = now;
            if visit.consumer != consumer {
                visit.groups.save_consumer(&visit.consumer);
            }
            if visit.group.last_id != group.last_id {
                visit.groups.save(&visit.group);
                visit.changes.moved = Some(visit.group);
            }
            result
        });
        if changes.is_new_consumer || changes.has_changed_pending || changes.moved.is_some() {
            let event = changes.is_new_consumer.then_some("xgroup-createconsumer");
            place.notify_quietly(EventClass::Stream, event);
            cx.state_effects(|effects| changes.state([key.name, group_name, name], effects));
        }
        result
    }

    /// Makes an entry pending for this consumer. `time` must be the same throughout a visit.
    #[inline]
    pub(super) fn take(&mut self, id: StreamId, time: u64, deliveries: u64) {
        let deliveries = deliveries.min(i64::MAX as u64);
        let pending = Pending { id, owner: self.consumer.number, time, deliveries };
        self.groups.assign(&self.group, pending);
        self.changes.has_changed_pending = true;
        self.changes.taken.extend(self.changes.are_listed.then_some(pending));
    }

    /// For an entry that has been deleted.
    pub(super) fn forget(&mut self, id: StreamId) {
        if self.groups.acknowledge(&self.group, id) {
            self.changes.has_changed_pending = true;
            self.changes.forgotten.extend(self.changes.are_listed.then_some(id));
        }
    }
}

#[derive(Default)]
struct Changes {
    is_new_consumer: bool,
    has_changed_pending: bool,
    /// False if there is no replica to tell, and then these two stay empty.
    are_listed: bool,
    taken: Vec<Pending>,
    forgotten: Vec<StreamId>,
    /// The group, if it has moved on.
    moved: Option<Group>,
}

impl Changes {
    /// In terms that do not depend on the replica's clock.
    fn state(&self, [key, group, consumer]: [&[u8]; 3], effects: &mut Effects) {
        if self.is_new_consumer {
            effects.add(&[b"XGROUP", b"CREATECONSUMER", key, group, consumer]);
        }
        if !self.forgotten.is_empty() {
            effects
                .add_with(&[b"XACK", key, group], self.forgotten.iter().copied().map(IdText::new));
        }
        for alike in self.taken.chunk_by(|one, other| one.deliveries == other.deliveries) {
            let ids = Vec::from_iter(alike.iter().map(|pending| IdText::new(pending.id)));
            let (mut time, mut count) = (NumBuffer::new(), NumBuffer::new());
            let mut words: Vec<&[u8]> = vec![b"XCLAIM", key, group, consumer, b"0"];
            words.extend(ids.iter().map(IdText::as_ref));
            words.extend([
                &b"TIME"[..],
                (alike[0].time).format_into(&mut time).as_bytes(),
                b"RETRYCOUNT",
            ]);
            words.extend([
                (alike[0].deliveries).format_into(&mut count).as_bytes(),
                b"FORCE",
                b"JUSTID",
            ]);
            effects.add(&words);
        }
        if let Some(Group { last_id, entries_read, .. }) = self.moved {
            let (id, mut digits) = (IdText::new(last_id), NumBuffer::new());
            let read = entries_read.and_then(|read| i64::try_from(read).ok()).unwrap_or(-1);
            let read = read.format_into(&mut digits).as_bytes();
            effects.add(&[b"XGROUP", b"SETID", key, group, id.as_ref(), b"ENTRIESREAD", read]);
        }
    }
}
