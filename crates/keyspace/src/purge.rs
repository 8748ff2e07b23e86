//! Removing keys by name, a few at a time: those that match a pattern, or that now belong to another
//! member of the cluster.

use potsherd_store::Position;

use crate::{Db, EventClass, Shard, glob};

/// About how many keys, or empty buckets, one step of a walk looks at.
const STEP: usize = 1024;
/// Removing a key takes about as long as looking at this many.
const REMOVAL_COST: usize = 2;

/// One shard's part in removing the keys that match a pattern.
pub struct Purge {
    pub db: Db,
    pub removed: usize,
    /// The leases go first, so that the walk over the keys finds whatever they have filled.
    lease_cursor: Option<u64>,
    cursor: u32,
}

impl Purge {
    pub fn new(db: Db) -> Self {
        Self { db, removed: 0, lease_cursor: Some(0), cursor: 0 }
    }

    /// Does one bounded step. Returns whether there is more to do.
    pub fn advance(&mut self, shard: &mut Shard, pattern: &[u8]) -> bool {
        let matches = |name: &[u8]| glob::matches(pattern, name);
        self.lease_cursor =
            self.lease_cursor.and_then(|from| shard.cancel_some_leases(self.db, from, matches));
        if self.lease_cursor.is_some() {
            return true;
        }
        self.removed += shard.remove_some(self.db, &mut self.cursor, matches);
        self.cursor != 0
    }
}

impl Shard {
    /// Shows the names of a few keys to `choose`. Returns the next cursor, which is zero after the
    /// last key.
    pub fn walk_some(&self, db: Db, mut cursor: u32, mut choose: impl FnMut(&[u8]) -> bool) -> u32 {
        let Some(dict) = self.dict(db) else { return 0 };
        let mut work = 0;
        loop {
            cursor = dict.scan(cursor, |entry| {
                work += 1 + REMOVAL_COST * usize::from(choose(entry.name()));
            });
            work += 1;
            if cursor == 0 || work >= STEP {
                return cursor;
            }
        }
    }

    /// The same step, removing the keys that are chosen. Returns how many had not expired.
    pub fn remove_some(
        &mut self,
        db: Db,
        cursor: &mut u32,
        is_chosen: impl Fn(&[u8]) -> bool,
    ) -> usize {
        let mut chosen = Vec::new();
        *cursor = self.walk_some(db, *cursor, |name| {
            let found =
                is_chosen(name).then(|| self.dbs[usize::from(db)].find(self.hasher.key(name)));
            found.flatten().map(|at| chosen.push(at)).is_some()
        });
        chosen.into_iter().filter(|at| self.purge(db, *at)).count()
    }

    /// Returns whether the key had not expired.
    pub(crate) fn purge(&mut self, db: Db, at: Position) -> bool {
        let entry = self.dbs[usize::from(db)].get(at);
        if !self.is_live(&entry) {
            self.expire(db, at);
            return false;
        }
        let hash = self.hasher.hash(entry.name());
        self.insight.curve.remove((db, hash));
        self.changed_at(db, at, EventClass::Generic, "del");
        self.dbs[usize::from(db)].remove(at, Some(hash));
        true
    }
}
