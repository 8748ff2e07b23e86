//! Changing one key.

use std::ops::Range;

use potsherd_store::{Dict, Entry, Key, Kind, Position, Value};

use crate::insight::Lookup;
use crate::{Db, Shard};

/// The groups of keyspace events that `notify-keyspace-events` chooses among.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventClass {
    Generic,
    String,
    List,
    Set,
    Hash,
    SortedSet,
    Stream,
    Expired,
    Evicted,
    New,
    Miss,
}

/// A key that has been looked up for writing, whether or not it exists.
pub struct Place<'a> {
    pub(crate) shard: &'a mut Shard,
    pub(crate) db: Db,
    pub(crate) key: Key<'a>,
    pub(crate) at: Option<Position>,
}

impl Place<'_> {
    #[inline(always)]
    pub fn get(&self) -> Option<Entry<'_>> {
        self.at.map(|at| self.shard.dbs[usize::from(self.db)].get(at))
    }

    #[inline]
    pub fn exists(&self) -> bool {
        self.at.is_some()
    }

    #[inline]
    pub fn deadline(&self) -> Option<u64> {
        self.get()?.deadline()
    }

    #[inline(always)]
    pub fn put(&mut self, kind: Kind, bytes: &[u8], deadline: Option<u64>) {
        if let Some(value) = self.shard.inbound.as_ref().and_then(|it| it.share(kind, bytes)) {
            return self.put_value(value, deadline);
        }
        let deadline = self.deadline_for_new_value(deadline);
        self.store(|dict, key, at| dict.put(key, at, kind, bytes, deadline));
    }

    pub fn put_value(&mut self, value: Value, deadline: Option<u64>) {
        let deadline = self.deadline_for_new_value(deadline);
        self.store(|dict, key, at| dict.put_value(key, at, value, deadline));
    }

    /// The same, but the key counts as new even if it replaces one.
    pub fn put_as_new(&mut self, value: Value, deadline: Option<u64>) {
        let deadline = self.deadline_for_new_value(deadline);
        self.remove();
        self.put_value(value, deadline);
    }

    pub(crate) fn set_deadline(&mut self, deadline: Option<u64>) {
        if let Some(at) = &mut self.at {
            self.shard.dbs[usize::from(self.db)].set_deadline(at, deadline);
        }
    }

    /// Replaces `range` of the value with `len` bytes that `fill` writes. A missing key is empty.
    pub fn splice(
        &mut self,
        kind: Kind,
        range: Range<usize>,
        len: usize,
        fill: impl FnOnce(&mut [u8]),
    ) {
        self.store(|dict, key, at| {
            let mut at = at.unwrap_or_else(|| dict.put(key, None, kind, &[], None));
            dict.splice(&mut at, kind, range, len, fill);
            at
        });
    }

    /// A string's bytes, to change where they lie. A missing key has none.
    #[inline]
    pub fn string_mut(&mut self) -> &mut [u8] {
        let Some(at) = self.at else { return &mut [] };
        self.shard.dbs[usize::from(self.db)].bytes_mut(at, Kind::EditedString)
    }

    /// Returns whether the key existed.
    #[inline]
    pub fn remove(&mut self) -> bool {
        let dict = &mut self.shard.dbs[usize::from(self.db)];
        self.at.take().map(|at| dict.remove(at, Some(self.key.hash))).is_some()
    }

    pub fn take(&mut self) -> Option<Value> {
        let dict = &mut self.shard.dbs[usize::from(self.db)];
        self.at.take().map(|at| dict.take(at, self.key.hash))
    }

    /// Announces a change under Redis's name for it. Every write that succeeds ends here.
    #[inline(always)]
    pub fn notify(&mut self, class: EventClass, event: &'static str) {
        self.shard.changed(self.db, self.key, class, event);
        if !self.shard.ttl_rules.is_empty() {
            self.follow_ttl_rules(event);
        }
        self.shard.note_write(self.db, self.key, self.at, class);
        self.record_change();
    }

    /// The same for a change that Redis keeps from watches and clients' caches, such as one to a
    /// consumer group. Some have no event either.
    #[inline]
    pub fn notify_quietly(&mut self, class: EventClass, event: Option<&'static str>) {
        self.shard.stats.changes += 1;
        event.inspect(|event| self.shard.remark(self.db, self.key, class, event));
        self.record_change();
    }

    /// Has those who wait for the key look at it again.
    pub fn signal(&mut self) {
        self.shard.signal(self.db, self.key);
    }

    /// Makes a change that is part of one already counted, as the end of an emptied list is.
    #[inline]
    pub fn uncounted<T>(&mut self, change: impl FnOnce(&mut Self) -> T) -> T {
        let changes = self.shard.stats.changes;
        let result = change(self);
        self.shard.stats.changes = changes;
        result
    }

    /// Counts a change of form but not of meaning. Snapshots and replicas need it, and nobody else.
    pub fn note_recoding(&mut self) {
        self.shard.stats.changes += 1;
    }

    /// Removes the key as DEL does. Returns whether it existed.
    #[inline]
    pub fn delete(&mut self) -> bool {
        let existed = self.remove();
        if existed {
            self.notify(EventClass::Generic, "del");
        } else {
            // It says that the source has changed, which a fill or a larger cache would need to know.
            self.shard.cancel_lease((self.db, self.key.hash));
            self.shard.note_write(self.db, self.key, None, EventClass::Generic);
        }
        existed
    }

    /// Sets the deadline of an existing key as EXPIRE does: one in the past deletes it.
    pub fn expire_at(&mut self, deadline: u64) {
        if self.has_passed(deadline) {
            self.delete();
        } else {
            self.set_deadline(Some(deadline));
            self.notify(EventClass::Generic, "expire");
        }
    }

    /// Clears the deadline as PERSIST does. Returns whether there was one.
    pub fn persist(&mut self) -> bool {
        let had_deadline = self.deadline().is_some();
        if had_deadline {
            self.set_deadline(None);
            self.notify(EventClass::Generic, "persist");
        }
        had_deadline
    }

    #[inline]
    pub fn has_passed(&self, deadline: u64) -> bool {
        deadline <= self.shard.now
    }

    /// Counts the lookup as a hit or a miss, for a command that reads what it changes.
    #[inline]
    pub fn counted(self) -> Self {
        match self.at {
            Some(_) => {
                self.shard.stats.hits += 1;
                self.shard.note_lookup(self.db, self.key, self.at, Lookup::AlsoRead);
            }
            None => self.shard.miss(self.db, self.key, Lookup::AlsoRead),
        }
        self
    }

    #[inline(always)]
    fn record_change(&mut self) {
        if let Some((record, at)) = self.shard.access.after_change().zip(self.at) {
            self.shard.dbs[usize::from(self.db)].set_access(at, record);
        }
    }

    #[inline(always)]
    fn store(&mut self, write: impl FnOnce(&mut Dict, Key, Option<Position>) -> Position) {
        let dict = &mut self.shard.dbs[usize::from(self.db)];
        let at = write(dict, self.key, self.at);
        if self.at.replace(at).is_none() {
            let record = self.shard.evictor.order.of_new_key(self.key.hash, &self.shard.access);
            dict.set_access(at, record);
            self.shard.remark(self.db, self.key, EventClass::New, "new");
        }
    }
}
