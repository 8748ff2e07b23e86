//! A shard's share of a snapshot: its databases as they were at one instant.

use std::ops::ControlFlow::{Break, Continue};

use potsherd_store::{Copies, Dict, Entry};

use crate::{Db, Shard};

/// Entries beyond this size are shared with whoever writes the snapshot, instead of being encoded.
const LARGE_BYTES: usize = 32 << 10;
/// Looking at some buckets costs about as much as encoding this many bytes, and so does an entry.
const GROUP_COST: usize = 2048;
const ENTRY_COST: usize = 64;

/// Some keys of one database, as they were at the cut.
pub struct Portion {
    /// The number that the database had then.
    pub db: Db,
    pub encoded: Vec<u8>,
    /// Large keys, and those that changed before the walk reached them.
    pub copies: Copies,
}

impl Portion {
    pub fn bytes(&self) -> usize {
        self.encoded.capacity() + self.copies.bytes()
    }
}

impl Shard {
    /// The last cut must have ended. `walk_cut` must then be called until this one has.
    pub fn begin_cut(&mut self) {
        for (db, dict) in self.dbs.iter_mut().enumerate().filter(|(_, dict)| !dict.is_empty()) {
            dict.begin_cut(db as Db);
        }
        self.has_cut = true;
    }

    #[inline]
    pub fn has_cut(&self) -> bool {
        self.has_cut
    }

    /// The memory of flushed databases, which cannot go back until the walk has passed them.
    pub fn bytes_held_by_cut(&self) -> usize {
        self.flushed_in_cut.iter().map(Dict::used_bytes).sum()
    }

    /// Takes the entries that writes have preserved, wherever they come to `least` bytes.
    pub fn take_preserved(&mut self, least: usize, mut take: impl FnMut(Portion)) {
        for cut in self.flushed_in_cut.iter_mut().chain(&mut self.dbs).filter_map(Dict::cut) {
            if cut.preserved.bytes() >= least {
                let copies = std::mem::take(&mut cut.preserved);
                take(Portion { db: cut.db, encoded: Vec::new(), copies });
            }
        }
    }

    /// Does one step of the walk, of about `budget` bytes. `has_cut` says if there are more.
    pub fn walk_cut(
        &mut self,
        budget: usize,
        mut encode: impl FnMut(&mut Vec<u8>, Entry),
        mut take: impl FnMut(Portion),
    ) {
        let mut dicts = self.flushed_in_cut.iter_mut().chain(&mut self.dbs);
        let Some((db, dict)) = dicts.find_map(|dict| Some((dict.cut()?.db, dict))) else {
            self.has_cut = false;
            return;
        };
        let encoded = Vec::with_capacity(budget.min(dict.totals().bytes));
        let (mut portion, mut work) = (Portion { db, encoded, copies: Copies::default() }, 0);
        let ended = loop {
            work += GROUP_COST;
            let ended = dict.walk_cut(|entry| {
                let bytes = entry.footprint();
                if bytes > LARGE_BYTES {
                    portion.copies.push(entry, false);
                } else {
                    encode(&mut portion.encoded, entry);
                }
                work += bytes.min(LARGE_BYTES) + ENTRY_COST;
                if work < budget { Continue(()) } else { Break(()) }
            });
            if ended.is_some() || work >= budget {
                break ended;
            }
        };
        take(portion);
        if let Some(cut) = ended {
            take(Portion { db, encoded: Vec::new(), copies: cut.preserved });
            for dict in std::mem::take(&mut self.flushed_in_cut) {
                self.retire(dict);
            }
        }
    }
}
