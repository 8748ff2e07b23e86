//! Consumer groups, their consumers, and the entries that those have yet to acknowledge.
//!
//! All groups of a stream share five indexes, so however many there are, each is found, copied and
//! cut out in logarithmic time. Groups and consumers go by numbers that are never used again.

use std::ops::RangeInclusive;

use bytemuck::{Pod, Zeroable};

use super::StreamId;
use super::index::{Index, Row};
use crate::allocation::allocated;
use crate::blocks::Mover;

/// In place of a number that is not known.
const UNKNOWN: u64 = u64::MAX;
/// The owner of an entry that has just been loaded.
pub(super) const NOBODY: u64 = 0;

/// A copy, which holds until a group is added or removed. `Groups::save` stores a change.
#[derive(Clone, Copy, Debug)]
pub struct Group {
    rank: usize,
    number: u64,
    /// The last entry that it has delivered.
    pub last_id: StreamId,
    pub entries_read: Option<u64>,
}

/// A copy, which holds until a consumer is added or removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Consumer {
    rank: usize,
    group: u64,
    pub number: u64,
    /// When it last asked for entries, and last got any.
    pub seen: u64,
    pub active: Option<u64>,
}

/// An entry that has been delivered, and not acknowledged.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Pending {
    pub id: StreamId,
    /// The number of its consumer.
    pub owner: u64,
    /// When it was last delivered, and how often it has been.
    pub time: u64,
    pub deliveries: u64,
}

macro_rules! row {
    ($name:ident { $($field:ident: $kind:ty),+ }, |$row:ident| -> $key_kind:ty $key:block) => {
        #[derive(Clone, Copy, Debug, Pod, Zeroable)]
        #[repr(C)]
        struct $name { $($field: $kind),+ }

        impl Row for $name {
            type Key = $key_kind;

            #[inline(always)]
            fn key(&self) -> $key_kind {
                let $row = self;
                $key
            }
        }
    };
}

row!(GroupRow { number: u64, last_id: StreamId, entries_read: u64 }, |_row| -> () {});
row!(ConsumerRow { group: u64, number: u64, seen: u64, active: u64 }, |row| -> u64 { row.group });
row!(NameRow { group: u64, number: u64 }, |row| -> (u64, u64) { (row.group, row.number) });
row!(PendingRow { group: u64, pending: Pending }, |row| -> (u64, StreamId) {
    (row.group, row.pending.id)
});
row!(OwnedRow { group: u64, owner: u64, id: StreamId }, |row| -> (u64, u64, StreamId) {
    (row.group, row.owner, row.id)
});

impl Group {
    #[inline]
    fn at(rank: usize, GroupRow { number, last_id, entries_read }: GroupRow) -> Self {
        Self { rank, number, last_id, entries_read: Some(entries_read).filter(|it| *it != UNKNOWN) }
    }
}

impl Consumer {
    #[inline]
    fn at(rank: usize, ConsumerRow { group, number, seen, active }: ConsumerRow) -> Self {
        Self { rank, group, number, seen, active: Some(active).filter(|it| *it != UNKNOWN) }
    }
}

#[derive(Clone, Debug, Default)]
struct Indexes {
    /// These two have their rows' names, in order.
    groups: Index<GroupRow>,
    consumers: Index<ConsumerRow>,
    /// The consumers' names again, by number.
    names: Index<NameRow>,
    pending: Index<PendingRow>,
    owned: Index<OwnedRow>,
    /// The numbers of the newest group and the newest consumer.
    newest: (u64, u64),
}

#[derive(Clone, Debug, Default)]
pub struct Groups(Option<Box<Indexes>>);

impl Groups {
    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |all| all.groups.len())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<Group> {
        let (rank, row) = self.0.as_ref()?.groups.find_named((), name);
        Some(Group::at(rank, row?))
    }

    /// In the order of their names.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], Group)> {
        let rows = self.0.iter().flat_map(|all| all.groups.range(0..all.groups.len()));
        rows.enumerate().map(|(rank, (row, name))| (name, Group::at(rank, row)))
    }

    /// Returns false if the name is taken.
    pub fn create(&mut self, name: &[u8], last_id: StreamId, entries_read: Option<u64>) -> bool {
        let all = self.0.get_or_insert_default();
        let (rank, None) = all.groups.find_named((), name) else { return false };
        all.newest.0 += 1;
        let (number, entries_read) = (all.newest.0, entries_read.unwrap_or(UNKNOWN));
        all.groups.insert(rank, GroupRow { number, last_id, entries_read }, name);
        true
    }

    #[inline]
    pub fn save(&mut self, &Group { rank, number, last_id, entries_read }: &Group) {
        let entries_read = entries_read.unwrap_or(UNKNOWN);
        self.all_mut().groups.set(rank, GroupRow { number, last_id, entries_read });
    }

    #[inline]
    pub fn consumer(&self, group: &Group, name: &[u8]) -> Option<Consumer> {
        let (rank, row) = self.all().consumers.find_named(group.number, name);
        Some(Consumer::at(rank, row?))
    }

    /// In the order of their names.
    pub fn consumers(&self, group: &Group) -> impl ExactSizeIterator<Item = (&[u8], Consumer)> {
        let consumers = &self.all().consumers;
        consumers.ranks(group.number, group.number).map(|rank| {
            let (row, name) = consumers.get(rank);
            (name, Consumer::at(rank, row))
        })
    }

    pub fn name_of_owner(&self, group: &Group, pending: &Pending) -> &[u8] {
        let names = &self.all().names;
        names.get(names.rank((group.number, pending.owner))).1
    }

    /// The consumer of this name, and whether it is new. One that is new was seen `now`.
    #[inline]
    pub fn enrol(&mut self, group: &Group, name: &[u8], now: u64) -> (Consumer, bool) {
        self.enrol_in(group.number, name, now)
    }

    #[inline]
    pub fn save_consumer(&mut self, &Consumer { rank, group, number, seen, active }: &Consumer) {
        let active = active.unwrap_or(UNKNOWN);
        self.all_mut().consumers.set(rank, ConsumerRow { group, number, seen, active });
    }

    /// Its pending entries go with it. Returns how many those were.
    pub fn remove_consumer(&mut self, &Consumer { rank, group, number, .. }: &Consumer) -> usize {
        let Indexes { consumers, names, pending, owned, .. } = self.all_mut();
        let ranks = owned.ranks((group, number, StreamId::MIN), (group, number, StreamId::MAX));
        let of_group = pending.ranks((group, StreamId::MIN), (group, StreamId::MAX));
        if of_group.len() == ranks.len() {
            pending.0.remove(of_group);
        } else {
            for (row, _) in owned.range(ranks.clone()) {
                pending.remove(pending.rank((group, row.id)));
            }
        }
        owned.0.remove(ranks.clone());
        names.remove(names.rank((group, number)));
        consumers.remove(rank);
        ranks.len()
    }

    #[inline]
    pub fn find_pending(&self, group: &Group, id: StreamId) -> Option<Pending> {
        self.find_pending_in(group.number, id)
    }

    /// In the order of their IDs.
    #[inline]
    pub fn pending(
        &self,
        group: &Group,
        ids: RangeInclusive<StreamId>,
    ) -> impl ExactSizeIterator<Item = Pending> + DoubleEndedIterator {
        let pending = &self.all().pending;
        let ranks = pending.ranks((group.number, *ids.start()), (group.number, *ids.end()));
        pending.range(ranks).map(|(row, _)| row.pending)
    }

    /// The same for one consumer.
    #[inline]
    pub fn pending_for(
        &self,
        &Consumer { group, number, .. }: &Consumer,
        ids: RangeInclusive<StreamId>,
    ) -> impl ExactSizeIterator<Item = Pending> {
        let Indexes { pending, owned, .. } = self.all();
        let ranks = owned.ranks((group, number, *ids.start()), (group, number, *ids.end()));
        owned.range(ranks).map(move |(row, _)| pending.get(pending.rank((group, row.id))).0.pending)
    }

    /// Adds a pending entry, or replaces the one with its ID.
    #[inline]
    pub fn assign(&mut self, group: &Group, pending: Pending) {
        self.assign_in(group.number, pending);
    }

    /// Returns whether the entry was pending.
    #[inline]
    pub fn acknowledge(&mut self, group: &Group, id: StreamId) -> bool {
        let Indexes { pending, owned, .. } = self.all_mut();
        let (rank, Some(row)) = pending.find((group.number, id)) else { return false };
        pending.remove(rank);
        owned.remove(owned.rank((group.number, row.pending.owner, id)));
        true
    }

    #[inline]
    pub(super) fn enrol_in(&mut self, group: u64, name: &[u8], now: u64) -> (Consumer, bool) {
        let all = self.all_mut();
        let (rank, found) = all.consumers.find_named(group, name);
        let row = found.unwrap_or_else(|| {
            all.newest.1 += 1;
            let row = ConsumerRow { group, number: all.newest.1, seen: now, active: UNKNOWN };
            let name_row = NameRow { group, number: row.number };
            all.consumers.insert(rank, row, name);
            all.names.insert(all.names.rank(name_row.key()), name_row, name);
            row
        });
        (Consumer::at(rank, row), found.is_none())
    }

    #[inline]
    pub(super) fn assign_in(&mut self, group: u64, new: Pending) {
        let Indexes { pending, owned, .. } = self.all_mut();
        let (row, (rank, old)) =
            (PendingRow { group, pending: new }, pending.find((group, new.id)));
        match old {
            Some(_) => pending.set(rank, row),
            None => pending.insert(rank, row, &[]),
        }
        let old_owner = old.map_or(NOBODY, |old| old.pending.owner);
        if old_owner != new.owner {
            if old_owner != NOBODY {
                owned.remove(owned.rank((group, old_owner, new.id)));
            }
            let row = OwnedRow { group, owner: new.owner, id: new.id };
            owned.insert(owned.rank(row.key()), row, &[]);
        }
    }

    /// The numbers of the newest group and the newest consumer.
    pub(super) fn newest(&self) -> (u64, u64) {
        self.all().newest
    }

    #[inline]
    pub(super) fn find_pending_in(&self, group: u64, id: StreamId) -> Option<Pending> {
        Some(self.all().pending.find((group, id)).1?.pending)
    }

    pub(super) fn has_unowned_entries(&self) -> bool {
        self.0.as_ref().is_some_and(|all| all.pending.len() != all.owned.len())
    }

    /// Removes a group. What it returns is fit only to `shed`.
    pub(super) fn detach(&mut self, &Group { rank, number, .. }: &Group) -> Self {
        if self.len() == 1 {
            return std::mem::take(self);
        }
        let (all, min, max) = (self.all_mut(), StreamId::MIN, StreamId::MAX);
        all.groups.remove(rank);
        Self(Some(Box::new(Indexes {
            consumers: all.consumers.detach(number, number),
            names: all.names.detach((number, 0), (number, u64::MAX)),
            pending: all.pending.detach((number, min), (number, max)),
            owned: all.owned.detach((number, 0, min), (number, u64::MAX, max)),
            ..Indexes::default()
        })))
    }

    #[inline]
    pub(super) fn bytes(&self) -> usize {
        let Some(all) = &self.0 else { return 0 };
        let named = all.groups.0.bytes() + all.consumers.0.bytes() + all.names.0.bytes();
        allocated(size_of::<Indexes>()) + named + all.pending.0.bytes() + all.owned.0.bytes()
    }

    pub(super) fn shed(&mut self) -> usize {
        let Some(all) = &mut self.0 else { return 0 };
        let named = all.groups.0.shed() + all.consumers.0.shed() + all.names.0.shed();
        named + all.pending.0.shed() + all.owned.0.shed()
    }

    pub(super) fn evacuate(&mut self, mover: &mut Mover, index: u8, rank: usize) -> Option<usize> {
        let all = self.0.as_mut()?;
        match index {
            0 => all.groups.0.evacuate(mover, rank),
            1 => all.consumers.0.evacuate(mover, rank),
            2 => all.names.0.evacuate(mover, rank),
            3 => all.pending.0.evacuate(mover, rank),
            _ => all.owned.0.evacuate(mover, rank),
        }
    }

    #[inline(always)]
    fn all(&self) -> &Indexes {
        self.0.as_ref().expect("there is a group")
    }

    #[inline(always)]
    fn all_mut(&mut self) -> &mut Indexes {
        self.0.as_mut().expect("there is a group")
    }
}
