//! The eviction sampler: it ranks a few keys at a time, and keeps the lowest in a pool.

mod adaptive;
mod curve;
mod ghost;
mod hazards;
mod miniature;
mod order;
mod turnover;

use potsherd_settings::{Policy, Settings};
use potsherd_store::{Dict, Entry, Position, Walk};

pub(crate) use adaptive::Used;
pub(crate) use curve::Curve;
pub use curve::{FACTORS, Misses, Room};
pub(crate) use miniature::Item;
use order::Order;
pub use turnover::Turnover;

use crate::{Db, EventClass, Shard};

const POOL: usize = 16;
/// The adaptive policies learn from their samples too.
const ADAPTIVE_SAMPLES: usize = 8;
/// About how many keys one step evicts, and the most that one sample looks at.
const STEP: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    Nothing,
    Volatile,
    All,
}

impl Scope {
    fn of(policy: Policy) -> Self {
        match policy {
            Policy::NoEviction => Self::Nothing,
            _ if policy.is_volatile() => Self::Volatile,
            _ => Self::All,
        }
    }

    fn keys_in(self, dict: &Dict) -> usize {
        match self {
            Self::Nothing => 0,
            Self::Volatile => dict.totals().volatile,
            Self::All => dict.len(),
        }
    }

    fn keys_of(self, dbs: &[Dict]) -> usize {
        dbs.iter().map(|dict| self.keys_in(dict)).sum()
    }

    fn bytes_in(self, dict: &Dict) -> usize {
        match self {
            _ if self.keys_in(dict) == 0 => 0,
            Self::All => dict.used_bytes() - dict.garbage().bytes(),
            _ => dict.totals().volatile_bytes,
        }
    }
}

#[derive(Clone, Copy)]
struct Candidate {
    rank: u64,
    db: Db,
    at: Position,
    /// What the rank came from. If it has changed, the key has been used since.
    basis: (u32, Option<u64>),
}

pub(crate) struct Evictor {
    pub(crate) policy: Policy,
    scope: Scope,
    pub(crate) order: Order,
    samples: usize,
    /// From the highest rank to the lowest.
    pool: Vec<Candidate>,
    /// By database.
    walks: Vec<Walk>,
    /// The latest reading of the turnover.
    ticks: u32,
    /// How many keys of the usual size the last victim was worth.
    last_victim: usize,
}

impl Evictor {
    pub(crate) fn new(settings: &Settings, ticks: u32) -> Self {
        let policy = settings.maxmemory_policy;
        let samples = settings.maxmemory_samples as usize;
        Self {
            policy,
            scope: Scope::of(policy),
            order: Order::of(policy, ticks),
            samples,
            pool: Vec::new(),
            walks: Vec::new(),
            ticks,
            last_victim: 0,
        }
    }

    /// What a policy has learnt outlasts changes to other settings.
    pub(crate) fn configure(&mut self, settings: &Settings) {
        if settings.maxmemory_policy != self.policy {
            *self = Self::new(settings, self.ticks);
        }
        self.samples = settings.maxmemory_samples as usize;
    }

    pub(crate) fn bytes(&self) -> usize {
        self.order.bytes()
    }

    pub(crate) fn forget(&mut self) {
        self.pool.clear();
    }
}

#[inline]
fn offer(pool: &mut Vec<Candidate>, candidate: Candidate) {
    if pool.len() == POOL && candidate.rank >= pool[0].rank {
        return;
    }
    pool.retain(|known| (known.db, known.at) != (candidate.db, candidate.at));
    if pool.len() == POOL {
        pool.remove(0);
    }
    pool.insert(pool.partition_point(|known| known.rank >= candidate.rank), candidate);
}

impl Shard {
    #[inline]
    pub fn set_turnover(&mut self, turnover: &Turnover) {
        let Evictor { scope, order, pool, ticks, .. } = &mut self.evictor;
        *ticks = turnover.ticks();
        if order.set_time(turnover, || scope.keys_of(&self.dbs)) {
            pool.clear();
        }
    }

    /// The memory that the policy itself will take when it first evicts.
    pub fn bytes_to_come(&self) -> usize {
        let Evictor { scope, order: Order::Adaptive(adaptive), .. } = &self.evictor else {
            return 0;
        };
        adaptive.bytes_to_come(scope.keys_of(&self.dbs))
    }

    /// How much memory the policy could free here.
    pub fn evictable_bytes(&self) -> usize {
        let scope = if self.journal.is_replica { Scope::Nothing } else { self.evictor.scope };
        self.dbs.iter().map(|dict| scope.bytes_in(dict)).sum()
    }

    /// The rank of the next victim, for comparing with other shards. The lowest should go first.
    pub fn victim_rank(&mut self) -> Option<u64> {
        let rank = self.best_of_pool().or_else(|| self.choose_victim())?.rank;
        Some(if matches!(self.evictor.order, Order::Random) { 0 } else { rank })
    }

    /// Looks at more keys, on a shard that may not have evicted for a long time.
    pub fn review_victims(&mut self) {
        self.sample();
    }

    /// Does one step towards freeing `bytes`.
    pub fn evict_some(&mut self, mut bytes: usize) {
        let usual = self.evictable_bytes() / self.evictor.scope.keys_of(&self.dbs).max(1);
        let mut work = 0;
        while bytes > 0
            && work < STEP
            && let Some(freed) = self.evict_one()
        {
            bytes = bytes.saturating_sub(freed);
            self.evictor.last_victim = if freed < 2 * usual { 1 } else { freed / usual.max(1) };
            work += self.evictor.last_victim;
        }
    }

    /// Returns the bytes that the key held.
    pub(crate) fn evict_one(&mut self) -> Option<usize> {
        let Candidate { db, at, .. } = self.choose_victim().filter(|_| !self.journal.is_replica)?;
        self.evictor.pool.pop();
        let entry = self.dbs[usize::from(db)].get(at);
        let bytes = entry.footprint();
        if self.is_live(&entry) {
            let (hash, keys) =
                (self.hasher.hash(entry.name()), self.evictor.scope.keys_of(&self.dbs));
            self.evictor.order.evicted(hash, entry.access(), &self.access, keys);
            self.note_eviction(db, at);
            self.changed_at(db, at, EventClass::Evicted, "evicted");
            self.dbs[usize::from(db)].remove(at, Some(hash));
        } else {
            self.expire(db, at);
        }
        Some(bytes)
    }

    /// Leaves the victim at the end of the pool.
    fn choose_victim(&mut self) -> Option<Candidate> {
        loop {
            self.sample()?;
            if let Some(victim) = self.best_of_pool() {
                return Some(victim);
            }
        }
    }

    fn best_of_pool(&mut self) -> Option<Candidate> {
        loop {
            let candidate = *self.evictor.pool.last()?;
            let (dict, at) = (&self.dbs[usize::from(candidate.db)], candidate.at);
            if dict.holds(at) && basis_of(&dict.get(at)) == candidate.basis {
                return Some(candidate);
            }
            self.evictor.pool.pop();
        }
    }

    /// Offers the pool some keys of one database, chosen in proportion to its size.
    fn sample(&mut self) -> Option<()> {
        let Evictor { scope, ref mut order, samples, ref mut pool, ref mut walks, .. } =
            self.evictor;
        // A few large keys can hold most of the bytes. To keep finding them, the walk must go as far
        // for each byte as it would among small ones.
        let weight = std::mem::take(&mut self.evictor.last_victim);
        let samples = match order {
            Order::Adaptive(_) => (samples.max(ADAPTIVE_SAMPLES) * weight.max(1)).min(STEP),
            _ => samples,
        };
        let keys = scope.keys_of(&self.dbs);
        let mut chosen = (keys > 0).then(|| self.random.usize(..keys))?;
        let db = self.dbs.iter().position(|dict| {
            let passed = chosen.checked_sub(scope.keys_in(dict));
            passed.map(|rest| chosen = rest).is_none()
        })?;
        walks.resize(self.dbs.len(), Walk::default());
        if let Order::Rarest = order {
            // A steady walk would reach new keys twice as soon, before they have had their chance.
            self.dbs[db].scatter(&mut walks[db], &mut self.random);
        }
        self.dbs[db].sample(&mut walks[db], samples, scope == Scope::Volatile, |at, entry| {
            let is_expired = entry.deadline().is_some_and(|deadline| deadline < self.now);
            let rank =
                if is_expired { 0 } else { order.rank(&entry, &self.access, &mut self.random) };
            offer(pool, Candidate { rank, db: db as Db, at, basis: basis_of(&entry) });
        });
        Some(())
    }
}

#[inline]
fn basis_of(entry: &Entry) -> (u32, Option<u64>) {
    (entry.access(), entry.deadline())
}
