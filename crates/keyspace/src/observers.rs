//! Who is told when a key changes: transactions that watch it, and clients that wait for it.
//!
//! A client that loses interest tells no shard. Its leftovers go in the next `forget_departed`.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use potsherd_store::{Key, Position, Type};

use crate::key_map::KeyMap;
use crate::{Db, EventClass, Shard};

/// A blocked command. It may be queued on several keys, and on several shards.
pub trait Waiter: Any + Send + Sync {
    fn is_waiting(&self) -> bool;
    fn wants(&self) -> Type;
}

#[derive(Default)]
pub(crate) struct Observers {
    /// False if changes concern nobody, which is all that a write then has to check.
    is_active: bool,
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
    fn tell(&mut self, db: Db, key: Key, _class: EventClass, _event: &'static str) {
        self.watches.remove(db, key).inspect(|watches| trip(watches));
        self.signal(db, key);
    }

    fn signal(&mut self, db: Db, key: Key) {
        if self.waiters.get_mut(db, key).is_some() {
            self.ready.push_back((db, key.name.into()));
        }
    }
}

impl Shard {
    /// Sets `tripped` when the key next changes.
    pub fn watch(&mut self, db: Db, key: Key, tripped: &Arc<AtomicBool>) {
        self.observers.watches.get_or_default(db, key).push(Arc::downgrade(tripped));
        self.observers.is_active = true;
    }

    pub fn add_waiter(&mut self, db: Db, key: Key, waiter: Arc<dyn Waiter>) {
        self.observers.waiters.get_or_default(db, key).push_back(waiter);
        self.observers.is_active = true;
    }

    /// Has a key's waiters looked at again.
    pub fn signal(&mut self, db: Db, key: Key) {
        self.observers.signal(db, key);
    }

    #[inline(always)]
    pub fn has_ready_keys(&self) -> bool {
        !self.observers.ready.is_empty()
    }

    pub fn next_ready_key(&mut self) -> Option<(Db, Box<[u8]>)> {
        self.observers.ready.pop_front()
    }

    /// The oldest waiter that the key's value could serve.
    pub fn first_waiter(&mut self, db: Db, key: Key) -> Option<Arc<dyn Waiter>> {
        let held = self.peek(db, key)?.kind().value_type();
        let queue = self.observers.waiters.get_mut(db, key)?;
        while queue.pop_front_if(|waiter| !waiter.is_waiting()).is_some() {}
        queue.iter().find(|waiter| waiter.is_waiting() && waiter.wants() == held).cloned()
    }

    pub fn forget_departed(&mut self) {
        let Observers { is_active, watches, waiters, .. } = &mut self.observers;
        watches.retain(|_, _, watches| {
            watches.retain(|watch| watch.strong_count() > 0);
            !watches.is_empty()
        });
        waiters.retain(|_, _, queue| {
            queue.retain(|waiter| waiter.is_waiting());
            !queue.is_empty()
        });
        *is_active = !watches.is_empty() || !waiters.is_empty();
    }

    /// The one place that every change to a key passes through.
    #[inline(always)]
    pub(crate) fn changed(&mut self, db: Db, key: Key, class: EventClass, event: &'static str) {
        self.stats.changes += 1;
        if self.observers.is_active {
            self.observers.tell(db, key, class, event);
        }
    }

    /// The same, for a sampler, which knows an entry by its position.
    #[inline]
    pub(crate) fn changed_at(
        &mut self,
        db: Db,
        at: Position,
        class: EventClass,
        event: &'static str,
    ) {
        self.stats.changes += 1;
        if self.observers.is_active {
            let key = self.hasher.key(self.dbs[usize::from(db)].get(at).name());
            self.observers.tell(db, key, class, event);
        }
    }

    /// Announces that the contents of these databases are about to go, or to change places.
    pub(crate) fn replacing(&mut self, dbs: &[Db]) {
        let Observers { watches, waiters, ready, .. } = &mut self.observers;
        let is_affected = |db: Db, key: Key| {
            let mut dicts = dbs.iter().filter_map(|db| self.dbs.get(usize::from(*db)));
            dbs.contains(&db) && dicts.any(|dict| dict.find(key).is_some())
        };
        watches.retain(|db, key, watches| is_affected(db, key).then(|| trip(watches)).is_none());
        waiters.retain(|db, key, _| {
            ready.extend(is_affected(db, key).then(|| (db, key.name.into())));
            true
        });
    }
}
