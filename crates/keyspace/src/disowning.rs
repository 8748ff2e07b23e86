//! Getting rid of keys that now belong to another member of the cluster.

use potsherd_store::Position;

use crate::{Db, EventClass, Shard};

/// About how many keys, or empty buckets, one step of a walk looks at.
const STEP: usize = 1024;

impl Shard {
    /// Visits the names of a few keys of the first database, which is a cluster's only one.
    /// Returns the next cursor, which is zero after the last key.
    pub fn walk_some<'a>(&'a self, mut cursor: u32, mut visit: impl FnMut(&'a [u8])) -> u32 {
        let Some(dict) = self.dict(0) else { return 0 };
        let mut work = 0;
        loop {
            cursor = dict.scan(cursor, |entry| {
                work += 1;
                visit(entry.name());
            });
            work += 1;
            if cursor == 0 || work >= STEP {
                return cursor;
            }
        }
    }

    /// The same step, removing the keys that are not to be kept.
    pub fn disown_some(&mut self, cursor: u32, keeps: impl Fn(&[u8]) -> bool) -> u32 {
        let mut unwanted = Vec::new();
        let next = self.walk_some(cursor, |name| {
            if !keeps(name) {
                unwanted.extend(self.dbs[0].find(self.hasher.key(name)));
            }
        });
        unwanted.into_iter().for_each(|at| self.disown(0, at));
        next
    }

    pub(crate) fn disown(&mut self, db: Db, at: Position) {
        self.changed_at(db, at, EventClass::Generic, "del");
        self.dbs[usize::from(db)].remove(at, None);
    }
}
