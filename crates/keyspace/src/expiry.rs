//! The expiry sampler. It looks only where the table says that something is due.

use potsherd_store::Position;

use crate::{Db, Shard};

/// About how many entries one step looks at.
const STEP: usize = 2048;

impl Shard {
    /// Does one bounded step of a pass over the databases. Returns whether the pass goes on.
    pub fn expire_some(&mut self) -> bool {
        let (mut work, mut due) = (0, Vec::new());
        while work < STEP {
            let Some(dict) = self.dbs.get_mut(self.sweeping) else {
                self.sweeping = 0;
                return false;
            };
            match dict.find_due(self.now, &mut due) {
                Some(done) => work += done,
                None => self.sweeping += 1,
            }
            due.drain(..).for_each(|at| self.expire(self.sweeping as Db, at));
        }
        true
    }

    pub(crate) fn expire(&mut self, db: Db, at: Position) {
        self.dbs[usize::from(db)].remove(at, None);
        self.stats.expired += 1;
    }
}
