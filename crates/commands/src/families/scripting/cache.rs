//! The scripts that the server knows, and each thread's index of those that it has used.

use std::rc::Rc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};

use foldhash::HashMap;
use potsherd_script::{Digest, Script, digest_of};

use super::generation::{Generation, Stamped};
use super::route::is_confined;
use crate::error::Result;
use crate::state::lock;
use crate::{Counter, Counters};

/// How many scripts that came with EVAL are kept.
const MAX_EVICTABLE: usize = 500;

thread_local! {
    static INDEX: Stamped<Index> = Stamped::default();
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Retention {
    WhileUsed,
    UntilFlushed,
}

struct Entry {
    script: Arc<Script>,
    /// The cache's `clock` when it last ran.
    last_used: AtomicU64,
}

/// A thread's handle on an entry. It is counted by an `Rc`, so a call writes to nothing shared.
pub(super) struct Cached(Arc<Entry>);

impl Cached {
    pub(super) fn script(&self) -> &Arc<Script> {
        &self.0.script
    }
}

#[derive(Default)]
struct Index {
    by_digest: HashMap<Digest, Rc<Cached>>,
    /// Hashing a body for this is much quicker than taking its SHA-1.
    by_body: HashMap<Box<[u8]>, Rc<Cached>>,
}

#[derive(Default)]
struct Entries {
    all: HashMap<Digest, Arc<Entry>>,
    /// Oldest first.
    evictable: Vec<Arc<Entry>>,
    bytes: usize,
}

pub(crate) struct ScriptCache {
    entries: Mutex<Entries>,
    /// Changes when a script is removed, which voids the threads' indexes.
    generation: Generation,
    /// Advances with each new script. Only then does the order of use matter.
    clock: AtomicU64,
}

impl ScriptCache {
    pub(crate) fn new() -> Self {
        Self { entries: Mutex::default(), generation: Generation::new(), clock: 0.into() }
    }

    /// How many scripts there are, and the bytes of their bodies.
    pub(crate) fn size(&self) -> (usize, usize) {
        let entries = self.entries();
        (entries.all.len(), entries.bytes)
    }

    /// `digest` may be in either letter case.
    #[inline]
    pub(super) fn find(&self, digest: &[u8]) -> Option<Rc<Cached>> {
        let mut digest = Digest::try_from(digest).ok()?;
        digest.make_ascii_lowercase();
        self.generation.with(&INDEX, |index| {
            if let Some(cached) = index.by_digest.get(&digest) {
                return Some(cached.clone());
            }
            let cached = Rc::new(Cached(self.entries().all.get(&digest)?.clone()));
            index.by_digest.insert(digest, cached.clone());
            Some(cached)
        })
    }

    #[inline]
    pub(super) fn find_body(&self, body: &[u8]) -> Option<Rc<Cached>> {
        self.generation.with(&INDEX, |index| {
            if let Some(cached) = index.by_body.get(body) {
                return Some(cached.clone());
            }
            // SHA-1 has known collisions, and a body must never run under another's proof.
            let entry = self.entries().all.get(&digest_of(body)).cloned();
            let cached = Rc::new(Cached(entry.filter(|entry| entry.script.body() == body)?));
            index.by_body.insert(body.into(), cached.clone());
            Some(cached)
        })
    }

    #[inline]
    pub(super) fn load(
        &self,
        body: &[u8],
        retention: Retention,
        counters: &Counters,
    ) -> Result<Rc<Cached>> {
        let script = match self.find_body(body) {
            Some(cached) if retention == Retention::WhileUsed => return Ok(cached),
            Some(cached) => cached.script().clone(),
            None => Script::compile(body, is_confined)?,
        };
        Ok(Rc::new(Cached(self.insert(script, retention, counters))))
    }

    #[inline]
    pub(super) fn mark_used<'a>(&self, cached: &'a Cached) -> &'a Arc<Script> {
        let now = self.clock.load(Relaxed);
        if cached.0.last_used.load(Relaxed) != now {
            cached.0.last_used.store(now, Relaxed);
        }
        cached.script()
    }

    pub(super) fn tidy(&self) {
        self.generation.with(&INDEX, |_| ());
    }

    pub(super) fn flush(&self) {
        let mut entries = self.entries();
        *entries = Entries::default();
        self.generation.advance();
    }

    #[cold]
    fn insert(&self, script: Arc<Script>, retention: Retention, counters: &Counters) -> Arc<Entry> {
        let (digest, mut entries) = (*script.digest(), self.entries());
        let entry = Arc::new(Entry { script, last_used: 0.into() });
        if entries.all.contains_key(&digest) {
            if retention == Retention::UntilFlushed {
                entries.evictable.retain(|kept| *kept.script.digest() != digest);
            }
            return entry;
        }
        if retention == Retention::WhileUsed {
            if entries.evictable.len() == MAX_EVICTABLE {
                self.evict_one(&mut entries);
                counters.add(Counter::EvictedScripts, 1);
            }
            entries.evictable.push(entry.clone());
        }
        entry.last_used.store(self.clock.fetch_add(1, Relaxed) + 1, Relaxed);
        entries.bytes += entry.script.body().len();
        entries.all.insert(digest, entry.clone());
        entry
    }

    fn evict_one(&self, entries: &mut Entries) {
        let last_used = |index: &usize| entries.evictable[*index].last_used.load(Relaxed);
        let Some(oldest) = (0..entries.evictable.len()).min_by_key(last_used) else { return };
        let script = &entries.evictable.remove(oldest).script;
        entries.all.remove(script.digest());
        entries.bytes -= script.body().len();
        self.generation.advance();
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        lock(&self.entries)
    }
}
