//! What a shard holds, and giving back what it does not need.

use std::sync::Arc;

use potsherd_store::{Dict, Evacuation, Search};

use crate::Shard;

/// A shard's search for the blocks that an evacuation covers.
pub(crate) struct Evacuating {
    evacuation: Arc<Evacuation>,
    db: usize,
    search: Search,
}

impl Shard {
    /// What the keys need, and what is yet to be freed.
    pub fn used_bytes(&self) -> usize {
        let dicts = self.dbs.iter().chain(&self.flushed).chain(&self.flushed_in_cut);
        dicts.map(Dict::used_bytes).sum::<usize>()
            + self.evictor.bytes()
            + self.observers.leases.bytes
    }

    /// The part of `used_bytes` that `reclaim_some` will free.
    pub fn freeing_bytes(&self) -> usize {
        let removed = self.dbs.iter().map(|dict| dict.garbage().bytes());
        removed.chain(self.flushed.iter().map(Dict::used_bytes)).sum()
    }

    /// How many large values and flushed databases those bytes are in.
    pub fn freeing_objects(&self) -> usize {
        self.dbs.iter().map(|dict| dict.garbage().objects()).sum::<usize>() + self.flushed.len()
    }

    /// The memory beyond `used_bytes` that `reclaim_some` could give back.
    pub fn spare_bytes(&self) -> usize {
        self.dbs.iter().chain(&self.flushed).map(Dict::spare_bytes).sum()
    }

    pub fn resident_bytes(&self) -> usize {
        self.dbs
            .iter()
            .chain(&self.flushed)
            .chain(&self.flushed_in_cut)
            .map(Dict::resident_bytes)
            .sum()
    }

    /// Adds an evacuation to the work of `reclaim_some`, which drops it when it has done its part.
    pub fn join(&mut self, evacuation: Arc<Evacuation>) {
        self.evacuating = Some(Evacuating { evacuation, db: 0, search: Search::default() });
    }

    /// Does one bounded step of giving memory back. Returns whether there may be more to do.
    pub fn reclaim_some(&mut self) -> bool {
        let Some(dict) = self.flushed.last_mut() else {
            // Under a stream of evictions there is always more of the others.
            return self.evacuate_some()
                | (self.dbs.iter_mut().any(Dict::collect_garbage)
                    || self.dbs.iter_mut().any(|dict| dict.tidy(&mut self.random)));
        };
        if !dict.discard() {
            self.flushed.pop();
        }
        true
    }

    fn evacuate_some(&mut self) -> bool {
        let Some(Evacuating { evacuation, db, search }) = &mut self.evacuating else {
            return false;
        };
        match self.dbs.get_mut(*db).map(|dict| dict.evacuate_some(evacuation, search)) {
            Some(true) => {}
            Some(false) => (*db, *search) = (*db + 1, Search::default()),
            None => self.evacuating = None,
        }
        true
    }
}
