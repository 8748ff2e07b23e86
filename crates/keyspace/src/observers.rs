//! Who is told when a key changes: transactions that watch it, clients that wait for it or have
//! cached it, and subscribers to its events.
//!
//! A client that loses interest tells no shard. Its leftovers go in the next `forget_departed`.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use potsherd_store::{Entry, Key, Position};

use crate::key_map::KeyMap;
use crate::leases::Leases;
use crate::tracking::Readers;
use crate::{ClientAddress, Db, EventClass, Shard};

/// A blocked command. It may be queued on several keys, and on several shards.
pub trait Waiter: Any + Send + Sync {
    fn is_waiting(&self) -> bool;
    /// Whether the command would end its wait, now that this key holds this.
    fn is_served_by(&self, name: &[u8], held: Option<Entry>) -> bool;
    /// Whether it waits instead for the key to have any value, or no lease.
    fn awaits_fill(&self) -> bool;
}

/// Something that clients must be told, which the shard cannot do itself.
pub struct Change {
    pub db: Db,
    pub name: Box<[u8]>,
    /// Absent if the key is only being forgotten, to keep the table of readers within its limit.
    pub event: Option<(EventClass, &'static str)>,
    /// Those who may have cached it.
    pub readers: Vec<ClientAddress>,
    /// False if the key did not change, or has just been reported under another event.
    pub is_first_for_key: bool,
}

#[derive(Default)]
pub(crate) struct Observers {
    /// False if there are no `changes` and no `ready` keys.
    has_news: bool,
    wants_every_change: bool,
    changes: Vec<Change>,
    /// Where the latest change that was the first for its key is, unless that has been taken.
    latest_first: usize,
    readers: Readers,
    /// False if changes concern nobody, which is all that a write then has to check.
    pub(crate) is_active: bool,
    pub(crate) leases: Leases,
    watches: KeyMap<Vec<Weak<AtomicBool>>>,
    /// Oldest first.
    waiters: KeyMap<VecDeque<Arc<dyn Waiter>>>,
    /// Keys that have waiters and have changed.
    ready: VecDeque<(Db, Box<[u8]>)>,
}

fn trip(watches: &[Weak<AtomicBool>]) {
    watches.iter().filter_map(Weak::upgrade).for_each(|tripped| tripped.store(true, Relaxed));
}

impl Observers {
    #[inline(never)]
    fn tell(&mut self, db: Db, key: Key, class: EventClass, event: &'static str) {
        self.watches.remove(db, key).inspect(|watches| trip(watches));
        self.leases.remove((db, key.hash));
        self.signal(db, key);
        let readers = self.readers.take(key);
        if self.wants_every_change || !readers.is_empty() {
            let previous = self.changes.get(self.latest_first).filter(|it| it.is_first_for_key);
            let is_first_for_key = previous.is_none_or(|change| *change.name != *key.name);
            let (name, event) = (key.name.into(), Some((class, event)));
            self.log(Change { db, name, event, readers, is_first_for_key });
        }
    }

    pub(crate) fn void_leases(&mut self, db: Db) {
        if !self.leases.is_empty() {
            self.leases.void(db);
            self.signal_all(|other, _| other == db);
        }
    }

    fn trip_all(&mut self, is_chosen: impl Fn(Db, Key) -> bool) {
        self.watches.retain(|db, key, watches| is_chosen(db, key).then(|| trip(watches)).is_none());
    }

    fn signal_all(&mut self, is_chosen: impl Fn(Db, Key) -> bool) {
        let chosen = self.waiters.keys().filter(|(db, key)| is_chosen(*db, *key));
        self.ready.extend(chosen.map(|(db, key)| (db, key.name.into())));
        self.has_news |= !self.ready.is_empty();
    }

    fn log(&mut self, change: Change) {
        if change.is_first_for_key {
            self.latest_first = self.changes.len();
        }
        self.changes.push(change);
        self.has_news = true;
    }

    fn signal(&mut self, db: Db, key: Key) {
        if self.waiters.get_mut(db, key).is_some() {
            self.ready.push_back((db, key.name.into()));
            self.has_news = true;
        }
    }
}

impl Shard {
    /// Sets `tripped` when the key next changes.
    pub fn watch(&mut self, db: Db, key: Key, tripped: &Arc<AtomicBool>) {
        self.observers.watches.get_or_default(db, key).push(Arc::downgrade(tripped));
        self.observers.is_active = true;
    }

    /// Fails the transactions that watch any of these keys.
    pub fn trip_watches(&mut self, is_chosen: impl Fn(&[u8]) -> bool) {
        self.observers.trip_all(|_, key| is_chosen(key.name));
    }

    pub fn add_waiter(&mut self, db: Db, key: Key, waiter: Arc<dyn Waiter>) {
        self.observers.waiters.get_or_default(db, key).push_back(waiter);
        self.observers.is_active = true;
    }

    /// Has a key's waiters looked at again.
    pub fn signal(&mut self, db: Db, key: Key) {
        self.observers.signal(db, key);
    }

    /// Remembers that a client has read a key, and forgets others if there are over `max_keys`.
    pub fn track(&mut self, key: Key, client: ClientAddress, max_keys: usize) {
        self.observers.readers.add(key, client);
        self.observers.is_active = true;
        self.limit_readers(max_keys);
    }

    /// Does one bounded step. Returns whether there may be more to do.
    pub fn limit_readers(&mut self, max_keys: usize) -> bool {
        (0..256).all(|_| {
            let excess = self.observers.readers.take_excess(max_keys, &mut self.random);
            let change = |(name, readers)| Change {
                db: 0,
                name,
                event: None,
                readers,
                is_first_for_key: false,
            };
            excess.map(|excess| self.observers.log(change(excess))).is_some()
        })
    }

    pub fn forget_readers(&mut self) {
        self.observers.readers = Readers::default();
    }

    /// How many keys are tracked, and how many readers they have in all.
    pub fn tracked(&self) -> (usize, usize) {
        (self.observers.readers.keys(), self.observers.readers.total)
    }

    #[inline]
    pub fn note_every_change(&mut self, is_wanted: bool) {
        self.observers.wants_every_change = is_wanted;
        self.observers.is_active |= is_wanted;
    }

    /// Whether there may be changes to take, or ready keys.
    #[inline(always)]
    pub fn has_news(&self) -> bool {
        self.observers.has_news
    }

    pub fn take_changes(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.observers.changes)
    }

    pub fn next_ready_key(&mut self) -> Option<(Db, Box<[u8]>)> {
        let Observers { has_news, ready, changes, .. } = &mut self.observers;
        *has_news = !ready.is_empty() || !changes.is_empty();
        ready.pop_front()
    }

    /// The oldest waiter that the key could serve, beyond those that earlier calls have `passed`.
    pub fn next_waiter(&mut self, db: Db, key: Key, passed: &mut usize) -> Option<Arc<dyn Waiter>> {
        let mut queue = std::mem::take(self.observers.waiters.get_mut(db, key)?);
        let (held, mut found) = (self.peek(db, key), None);
        let is_leased = held.is_none() && self.lease_end(db, key).is_some();
        while let Some(waiter) = queue.get(*passed).filter(|_| found.is_none()) {
            if !waiter.is_waiting() {
                queue.remove(*passed);
            } else if waiter.is_served_by(key.name, held) || (waiter.awaits_fill() && !is_leased) {
                found = Some(waiter.clone());
            } else {
                *passed += 1;
            }
        }
        *self.observers.waiters.get_or_default(db, key) = queue;
        found
    }

    pub fn forget_departed(&mut self) {
        let Observers { is_active, wants_every_change, readers, watches, waiters, leases, .. } =
            &mut self.observers;
        watches.retain(|_, _, watches| {
            watches.retain(|watch| watch.strong_count() > 0);
            !watches.is_empty()
        });
        waiters.retain(|_, _, queue| {
            queue.retain(|waiter| waiter.is_waiting());
            !queue.is_empty()
        });
        *is_active = *wants_every_change
            || readers.total > 0
            || !watches.is_empty()
            || !waiters.is_empty()
            || !leases.is_empty();
    }

    /// The one place that every change to a key passes through.
    #[inline(always)]
    pub(crate) fn changed(&mut self, db: Db, key: Key, class: EventClass, event: &'static str) {
        self.stats.changes += 1;
        if self.observers.is_active {
            self.observers.tell(db, key, class, event);
        }
    }

    /// An event that changes nothing by itself.
    #[inline(always)]
    pub(crate) fn remark(&mut self, db: Db, key: Key, class: EventClass, event: &'static str) {
        if self.observers.wants_every_change {
            let (name, event) = (key.name.into(), Some((class, event)));
            self.observers.log(Change {
                db,
                name,
                event,
                readers: vec![],
                is_first_for_key: false,
            });
        }
    }

    /// The same as `changed`, for a sampler, which knows an entry by its position.
    #[inline]
    pub(crate) fn changed_at(
        &mut self,
        db: Db,
        at: Position,
        class: EventClass,
        event: &'static str,
    ) {
        self.stats.changes += 1;
        if self.journal.is_kept {
            self.note_lapse(db, at);
        }
        if self.observers.is_active {
            let key = self.hasher.key(self.dbs[usize::from(db)].get(at).name());
            self.observers.tell(db, key, class, event);
        }
    }

    /// A key that has already expired must not pass for a change, when it is swapped in.
    pub(crate) fn expire_watched_names(&mut self, dbs: [Db; 2]) {
        let watched = self.observers.watches.keys().filter(|(db, _)| dbs.contains(db));
        let watched = Vec::from_iter(watched.map(|(_, key)| (key.name.to_vec(), key.hash)));
        for (name, hash) in watched {
            dbs.into_iter().for_each(|db| _ = self.place(db, Key { name: &name, hash }, false));
        }
    }

    /// Announces that the contents of these databases are about to go, or to change places.
    pub(crate) fn replacing(&mut self, dbs: &[Db]) {
        let is_affected = |db: Db, key: Key| {
            let mut dicts = dbs.iter().filter_map(|db| self.dbs.get(usize::from(*db)));
            dbs.contains(&db) && dicts.any(|dict| dict.find(key).is_some())
        };
        self.observers.trip_all(is_affected);
        self.observers.signal_all(is_affected);
    }
}
