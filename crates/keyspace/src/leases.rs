//! Leases: the right to fill a missing key, which one caller has at a time.
//!
//! Any change to the key ends its lease, so a fill never overwrites something newer.

use std::collections::{BTreeMap, BTreeSet};

use potsherd_store::Key;

use crate::{Db, Shard};

/// How many leases one step looks at.
const STEP: usize = 512;
/// A lease's share of the two trees, at their usual load.
const NODE_BYTES: usize = 160;

pub type Token = [u8; 16];
/// A key's hash stands for its name. Two that collided would only take turns.
type Name = (Db, u64);

struct Lease {
    name: Box<[u8]>,
    token: Token,
    end: u64,
    serial: u64,
}

#[derive(Default)]
pub(crate) struct Leases {
    by_name: BTreeMap<Name, Lease>,
    by_end: BTreeSet<(u64, Name)>,
    granted: u64,
    /// By database: leases with a lower serial are void, so that a flush need not visit them.
    first_valid: Vec<u64>,
    pub(crate) bytes: usize,
    lacks_room: bool,
}

impl Leases {
    pub(crate) fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    fn live(&self, db: Db, key: Key, now: u64) -> Option<&Lease> {
        let first_valid = self.first_valid.get(usize::from(db)).copied().unwrap_or(0);
        self.by_name.get(&(db, key.hash)).filter(|it| it.serial >= first_valid && it.end > now)
    }

    /// Returns the name of the key, if it had a lease.
    pub(crate) fn remove(&mut self, name: Name) -> Option<Box<[u8]>> {
        let lease = self.by_name.remove(&name)?;
        self.by_end.remove(&(lease.end, name));
        self.bytes -= NODE_BYTES + lease.name.len();
        Some(lease.name)
    }

    pub(crate) fn void(&mut self, db: Db) {
        self.first_valid.resize(self.first_valid.len().max(usize::from(db) + 1), 0);
        self.first_valid[usize::from(db)] = self.granted;
    }
}

impl Shard {
    /// When the key's lease ends, if it has one.
    pub fn lease_end(&self, db: Db, key: Key) -> Option<u64> {
        self.observers.leases.live(db, key, self.now).map(|lease| lease.end)
    }

    pub fn holds_lease(&self, db: Db, key: Key, token: &Token) -> bool {
        self.observers.leases.live(db, key, self.now).is_some_and(|lease| lease.token == *token)
    }

    /// Returns false if there is no memory for it.
    pub fn grant_lease(&mut self, db: Db, key: Key, token: Token, end: u64) -> bool {
        self.open(db);
        let (leases, name) = (&mut self.observers.leases, (db, key.hash));
        leases.remove(name);
        if leases.lacks_room && !leases.is_empty() {
            return false;
        }
        leases
            .by_name
            .insert(name, Lease { name: key.name.into(), token, end, serial: leases.granted });
        leases.by_end.insert((end, name));
        leases.granted += 1;
        leases.bytes += NODE_BYTES + key.name.len();
        self.observers.is_active = true;
        true
    }

    /// `has_room` is told what the shard's leases take, and says whether there may be more.
    #[inline]
    pub fn limit_leases(&mut self, has_room: impl FnOnce(usize) -> bool) {
        let leases = &mut self.observers.leases;
        leases.lacks_room = !leases.is_empty() && !has_room(leases.bytes);
    }

    /// Counts those that are void or over too, until they are dropped.
    pub fn leases(&self) -> usize {
        self.observers.leases.by_name.len()
    }

    /// Drops some leases that are over. Returns whether there may be more.
    pub fn drop_ended_leases(&mut self) -> bool {
        (0..STEP).all(|_| {
            let first = self.observers.leases.by_end.first().filter(|(end, _)| *end <= self.now);
            first.copied().map(|(_, name)| self.cancel_lease(name)).is_some()
        })
    }

    pub fn cancel_all_leases(&mut self) {
        (0..self.dbs.len() as Db).for_each(|db| self.observers.void_leases(db));
    }

    /// Does one step of a walk that starts at zero. Returns where it goes on, unless it is over.
    pub(crate) fn cancel_some_leases(
        &mut self,
        db: Db,
        from: u64,
        is_chosen: impl Fn(&[u8]) -> bool,
    ) -> Option<u64> {
        let mut rest = self.observers.leases.by_name.range((db, from)..=(db, u64::MAX));
        let chosen = rest.by_ref().take(STEP).filter(|(_, lease)| is_chosen(&lease.name));
        let chosen = Vec::from_iter(chosen.map(|(name, _)| *name));
        let next = rest.next().map(|((_, hash), _)| *hash);
        chosen.into_iter().for_each(|name| self.cancel_lease(name));
        next
    }

    /// The oldest waiter then gets its turn.
    pub(crate) fn cancel_lease(&mut self, (db, hash): Name) {
        if let Some(name) = self.observers.leases.remove((db, hash)) {
            self.signal(db, Key { name: &name, hash });
        }
    }
}
