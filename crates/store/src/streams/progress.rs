//! How far a group has read, as a count of entries. Deletions can make that unknowable.

use super::{Group, Log, StreamId};

impl Log {
    /// How many entries had been added when the one with this ID was, if that can be told.
    pub(super) fn added_up_to(&self, id: StreamId) -> Option<u64> {
        if self.added == 0 || (self.is_empty() && id <= self.last_id) {
            return Some(self.added);
        }
        if id != StreamId::MIN && id < self.max_deleted {
            return None;
        }
        if id == self.last_id {
            return Some(self.added);
        }
        let (first, gone) = (self.first_id(), self.added.wrapping_sub(self.len() as u64));
        let is_unbroken = id < self.last_id && self.max_deleted < first;
        (is_unbroken && id <= first).then_some(gone.wrapping_add((id == first).into()))
    }

    /// How many entries a group has yet to read, if that can be told.
    pub fn lag_of(&self, group: &Group) -> Option<i64> {
        let first = self.first_id();
        if self.added == 0 || self.is_empty() {
            return Some(0);
        }
        if group.last_id < first && self.max_deleted < first {
            return Some(self.len() as i64);
        }
        let read = group.entries_read.filter(|_| !self.has_gap_from(group.last_id));
        Some(self.added.wrapping_sub(read.or_else(|| self.added_up_to(group.last_id))?) as i64)
    }

    /// Moves a group on to the next entry, which has this ID.
    #[inline]
    pub fn advance(&self, group: &mut Group, id: StreamId) {
        let skips_none = group.last_id >= self.first_id() && !self.has_gap_from(group.last_id);
        group.entries_read = match group.entries_read {
            Some(read) if skips_none => Some(read.wrapping_add(1)),
            _ => self.added_up_to(id),
        };
        group.last_id = id;
    }

    #[inline]
    fn has_gap_from(&self, id: StreamId) -> bool {
        self.max_deleted != StreamId::MIN && id <= self.max_deleted
    }
}
