use potsherd_settings::Settings;
use potsherd_store::{Dict, Entry, Inbound, Key, KeyHasher, Position};

use crate::collections::Thresholds;
use crate::eviction::{Evictor, Used};
use crate::insight::{Insight, Lookup};
use crate::observers::Observers;
use crate::reclaim::Evacuating;
use crate::replication::Journal;
use crate::ttl_rules::TtlRules;
use crate::{Access, EventClass, Place};

/// A database's number.
pub type Db = u16;

/// Where the keys of `db` are, once `first` and `second` have been swapped.
pub fn swapped(db: Db, first: Db, second: Db) -> Db {
    if db == first || db == second { first ^ second ^ db } else { db }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Stats {
    pub hits: u64,
    pub misses: u64,
    pub expired: u64,
    pub expired_fields: u64,
    pub evicted: u64,
    pub ttls_cleared: u64,
    pub changes: u64,
}

pub struct Shard {
    index: usize,
    /// Grows to the highest database that has been used.
    pub(crate) dbs: Vec<Dict>,
    /// Flushed databases whose memory has yet to go back.
    pub(crate) flushed: Vec<Dict>,
    pub(crate) evacuating: Option<Evacuating>,
    /// Flushed databases that a snapshot has yet to walk.
    pub(crate) flushed_in_cut: Vec<Dict>,
    pub(crate) has_cut: bool,
    pub(crate) hasher: KeyHasher,
    pub(crate) observers: Observers,
    pub(crate) journal: Journal,
    /// Milliseconds since the Unix epoch.
    pub(crate) now: u64,
    pub(crate) access: Access,
    pub(crate) evictor: Evictor,
    pub(crate) insight: Insight,
    pub(crate) ttl_rules: TtlRules,
    /// The database that the expiry sampler has reached.
    pub(crate) sweeping: usize,
    pub(crate) pass_started: Option<u64>,
    /// Whether its pass has left expired fields behind, so that another must follow at once.
    pub(crate) has_fields_due: bool,
    pub(crate) thresholds: Thresholds,
    pub(crate) random: fastrand::Rng,
    counts_slots: bool,
    /// The request that is running, if a value may keep its memory.
    pub inbound: Option<Inbound>,
    pub stats: Stats,
}

impl Shard {
    pub fn new(index: usize, hasher: KeyHasher, settings: &Settings) -> Self {
        Self {
            index,
            dbs: Vec::new(),
            flushed: Vec::new(),
            evacuating: None,
            flushed_in_cut: Vec::new(),
            has_cut: false,
            inbound: None,
            random: fastrand::Rng::with_seed(hasher.hash(&index.to_le_bytes())),
            hasher,
            observers: Observers::default(),
            journal: Journal::new(settings),
            now: 0,
            access: Access::new(settings, 0),
            evictor: Evictor::new(settings, 0),
            insight: Insight::new(settings),
            ttl_rules: TtlRules::new(settings),
            sweeping: 0,
            pass_started: None,
            has_fields_due: false,
            thresholds: Thresholds::new(settings),
            counts_slots: settings.cluster_enabled,
            stats: Stats::default(),
        }
    }

    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    pub fn configure(&mut self, settings: &Settings) {
        self.access.configure(settings, settings.maxmemory_policy == self.evictor.policy);
        self.evictor.configure(settings);
        self.insight.curve.configure(settings, &self.stats);
        self.ttl_rules = TtlRules::new(settings);
        // Another primary may take writes that a lease would never hear of.
        if settings.replicaof.is_some() {
            self.cancel_all_leases();
        }
        self.journal.is_replica = settings.replicaof.is_some();
        self.thresholds = Thresholds::new(settings);
    }

    #[inline]
    pub fn set_time(&mut self, now: u64) {
        self.now = now;
        self.access.set_time(now);
    }

    /// The time by which deadlines have passed.
    #[inline]
    pub fn now(&self) -> u64 {
        self.now
    }

    pub fn access(&self) -> Access {
        self.access
    }

    pub fn random(&mut self) -> &mut fastrand::Rng {
        &mut self.random
    }

    /// A database as it is, expired keys included.
    #[inline(always)]
    pub fn dict(&self, db: Db) -> Option<&Dict> {
        self.dbs.get(usize::from(db))
    }

    /// Prepares for lookups of these hashes.
    #[inline]
    pub fn prefetch(&mut self, db: Db, hashes: &[u64]) {
        if let Some(dict) = self.dbs.get_mut(usize::from(db)) {
            dict.prefetch(hashes);
        }
    }

    pub fn dicts(&self) -> &[Dict] {
        &self.dbs
    }

    /// In all databases.
    pub fn key_count(&self) -> usize {
        self.dbs.iter().map(Dict::len).sum()
    }

    /// Looks a key up for reading, and counts the hit or miss.
    #[inline(always)]
    pub fn read(&mut self, db: Db, key: Key, touch: bool) -> Option<Entry<'_>> {
        let Some((at, record)) = self.find(db, key, touch) else {
            self.miss(db, key, Lookup::Read);
            return None;
        };
        self.stats.hits += 1;
        self.note_lookup(db, key, Some(at), Lookup::Read);
        Some(self.dbs[usize::from(db)].set_access(at, record))
    }

    /// A read that is no use of the key, and whose miss is counted but not announced.
    pub fn read_quietly(&mut self, db: Db, key: Key) -> Option<Entry<'_>> {
        if self.find(db, key, false).is_none() {
            self.stats.misses += 1;
            self.note_lookup(db, key, None, Lookup::Read);
            return None;
        }
        self.read(db, key, false)
    }

    #[inline]
    pub(crate) fn miss(&mut self, db: Db, key: Key, lookup: Lookup) {
        self.stats.misses += 1;
        self.note_lookup(db, key, None, lookup);
        self.remark(db, key, EventClass::Miss, "keymiss");
    }

    /// Looks a key up without leaving any trace. An expired key is hidden, but stays.
    #[inline]
    pub fn peek(&self, db: Db, key: Key) -> Option<Entry<'_>> {
        let dict = self.dict(db)?;
        dict.find_entry(key).map(|(_, entry)| entry).filter(|entry| self.is_live(entry))
    }

    /// Looks a key up for writing.
    #[inline(always)]
    pub fn place<'a>(&'a mut self, db: Db, key: Key<'a>, touch: bool) -> Place<'a> {
        self.open(db);
        let found = self.find(db, key, touch);
        if let Some((at, record)) = found {
            self.dbs[usize::from(db)].set_access(at, record);
        }
        let at = found.map(|(at, _)| at);
        self.note_lookup(db, key, at, Lookup::Write);
        Place { shard: self, db, key, at }
    }

    #[inline(always)]
    pub fn is_live(&self, entry: &Entry) -> bool {
        entry.deadline().is_none_or(|deadline| deadline >= self.now)
    }

    /// Removes any key that it comes upon and is not to keep.
    pub fn random_key(&mut self, db: Db, keeps: impl Fn(&[u8]) -> bool) -> Option<&[u8]> {
        let at = loop {
            let dict = self.dbs.get(usize::from(db))?;
            let at = dict.random(&mut self.random)?;
            if !keeps(dict.get(at).name()) {
                self.purge(db, at);
                continue;
            }
            if self.is_live(&dict.get(at)) {
                break at;
            }
            if self.journal.is_replica {
                return None;
            }
            self.expire(db, at);
            // Random picks alone would be slow to get through a mass of expired keys.
            self.expire_some();
        };
        Some(self.dbs[usize::from(db)].get(at).name())
    }

    /// Empties a database at once. Its memory goes back through `reclaim_some`.
    pub fn flush(&mut self, db: Db) {
        self.observers.void_leases(db);
        if self.dict(db).is_some_and(|dict| !dict.is_empty()) {
            self.insight.curve.retain(|other| other != db);
            self.replacing(&[db]);
            let empty = self.new_dict();
            let old = std::mem::replace(&mut self.dbs[usize::from(db)], empty);
            self.stats.changes += old.len() as u64;
            self.retire(old);
            self.evictor.forget();
        }
    }

    pub(crate) fn retire(&mut self, mut dict: Dict) {
        if dict.cut().is_some() {
            return self.flushed_in_cut.push(dict);
        }
        dict.discard();
        self.flushed.push(dict);
    }

    pub fn swap(&mut self, first: Db, second: Db) {
        if first == second {
            return;
        }
        self.expire_watched_names([first, second]);
        self.replacing(&[first, second]);
        self.observers.void_leases(first);
        self.observers.void_leases(second);
        self.note_swap(first, second);
        self.open(first.max(second));
        self.dbs.swap(first.into(), second.into());
        self.stats.changes += 1;
        self.evictor.forget();
    }

    /// Returns the key's position and the access record that it should now have. Storing that costs
    /// less than guessing wrongly whether it has changed.
    #[inline(always)]
    fn find(&mut self, db: Db, key: Key, touch: bool) -> Option<(Position, u32)> {
        let (mut at, entry) = self.dbs.get(usize::from(db))?.find_entry(key)?;
        let used = Used { record: entry.access(), has_deadline: entry.deadline().is_some() };
        if let Some(due) = entry.due()
            && due < self.now
        {
            at = self.expire_or_hide(db, at)?;
        }
        let record = match touch {
            true => self.evictor.order.after_use(used, &self.access, &mut self.random),
            false => used.record,
        };
        Some((at, record))
    }

    #[inline(always)]
    pub(crate) fn open(&mut self, db: Db) {
        while usize::from(db) >= self.dbs.len() {
            self.dbs.push(self.new_dict());
        }
    }

    #[cold]
    fn new_dict(&self) -> Dict {
        let mut dict = Dict::new(self.hasher.clone());
        if self.counts_slots {
            dict.count_slots();
        }
        dict
    }
}
