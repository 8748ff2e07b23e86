//! The expiry sampler. It looks only where the table says that something is due.

use potsherd_store::{HashMut, HashRef, Position};

use crate::{Db, EventClass, Shard};

/// About how many entries or fields one step looks at.
const STEP: usize = 400;
/// A pass that has lasted this long has fallen behind.
const LONG_PASS_MS: u64 = 100;
/// A lookup clears the expired fields of a hash up to this size. A larger one only hides them.
const CLEARED_ON_ACCESS: usize = 512;

impl Shard {
    /// Does one bounded step of a pass over the databases. Returns whether the pass goes on.
    pub fn expire_some(&mut self) -> bool {
        if self.journal.is_replica {
            return false;
        }
        self.pass_started.get_or_insert(self.now);
        let (mut work, mut field_work, mut due) = (0, 0, Vec::new());
        while work + field_work < STEP {
            let Some(dict) = self.dbs.get_mut(self.sweeping) else {
                (self.sweeping, self.pass_started) = (0, None);
                return std::mem::take(&mut self.has_fields_due);
            };
            match dict.find_due(self.now, &mut due) {
                Some(done) => work += done,
                None => self.sweeping += 1,
            }
            let db = self.sweeping as Db;
            for at in due.drain(..) {
                let entry = self.dbs[self.sweeping].get(at);
                if !self.is_live(&entry) {
                    self.expire(db, at);
                } else if field_work < STEP {
                    field_work += HashRef::new(entry, self.now).len();
                    self.expire_fields(db, at);
                } else {
                    self.dbs[self.sweeping].postpone(at);
                    self.has_fields_due = true;
                }
            }
        }
        true
    }

    /// If the sampler has fallen behind, has it take about as many keys as these commands could add.
    #[inline]
    pub fn keep_up_with_expiry(&mut self, commands: usize) {
        if self.pass_started.is_some_and(|started| started + LONG_PASS_MS < self.now) {
            (0..commands.div_ceil(STEP)).all(|_| self.expire_some());
        }
    }

    /// About how many keys are past their deadline, and have yet to be removed.
    pub fn expiry_backlog(&self) -> usize {
        self.dbs.iter().map(|dict| dict.count_expired(self.now)).sum()
    }

    /// Deals with a due entry that a lookup came upon. Returns where it is, if it still counts.
    #[cold]
    pub(crate) fn expire_or_hide(&mut self, db: Db, at: Position) -> Option<Position> {
        let entry = self.dbs[usize::from(db)].get(at);
        if self.journal.is_replica {
            return self.is_live(&entry).then_some(at);
        }
        if !self.is_live(&entry) {
            self.expire(db, at);
            return None;
        }
        let is_small = HashRef::new(entry, self.now).len() <= CLEARED_ON_ACCESS;
        if is_small { self.expire_fields(db, at) } else { Some(at) }
    }

    pub(crate) fn expire(&mut self, db: Db, at: Position) {
        self.changed_at(db, at, EventClass::Expired, "expired");
        self.dbs[usize::from(db)].remove(at, None);
        self.stats.expired += 1;
    }

    /// Does one step on a hash, and removes its key along with its last field.
    fn expire_fields(&mut self, db: Db, mut at: Position) -> Option<Position> {
        let dict = &mut self.dbs[usize::from(db)];
        let mut hash = HashMut::new(dict, &mut at, self.thresholds.hash, self.now);
        let before = self.stats.expired_fields;
        hash.expire(|name| {
            self.stats.expired_fields += 1;
            self.journal.note_field(&name.text());
        });
        let is_empty = hash.get().is_empty();
        self.has_fields_due |= !is_empty && hash.get().may_hide_fields();
        if self.stats.expired_fields > before {
            self.changed_at(db, at, EventClass::Hash, "hexpired");
        }
        if is_empty {
            self.changed_at(db, at, EventClass::Generic, "del");
            self.dbs[usize::from(db)].remove(at, None);
            return None;
        }
        Some(at)
    }
}
