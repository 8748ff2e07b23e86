//! One `maxmemory` for all shards.
//!
//! A core reserves a write's bytes before it publishes it, so a write that spans shards never half
//! applies. Shards evict a little ahead of need, and whichever has the poorest key goes first.

use std::cmp::Reverse;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crossbeam_utils::CachePadded;
use potsherd_commands::Server;
use potsherd_keyspace::Shard;

/// A core reserves this much at a time, so that it seldom touches the shared count.
const CREDIT_STEP: usize = 16 << 10;
/// The room that eviction keeps free for each shard's writes in flight.
const HEADROOM_PER_SHARD: usize = 256 << 10;
/// With less room than this, memory is full for a script.
const SMALLEST_WRITE: usize = 64;
/// The most keys that one step evicts.
const EVICTION_STEP: usize = 1024;

/// What a shard, and its core, last said about themselves.
#[derive(Default)]
struct Gauge {
    used: AtomicUsize,
    evictable: AtomicUsize,
    freeing: AtomicUsize,
    victim_rank: AtomicU64,
    /// The size of the write that the core is waiting to make room for.
    wanted: AtomicUsize,
}

pub(crate) struct Budget {
    used: CachePadded<AtomicUsize>,
    reserved: CachePadded<AtomicUsize>,
    /// How many gauges have a `wanted`.
    starving: AtomicUsize,
    gauges: Vec<CachePadded<Gauge>>,
}

pub(crate) enum Admission {
    Granted(usize),
    /// There will be room once shards have evicted, or writes in flight have landed.
    Wait,
    Refused,
}

/// The room that keys may take.
#[derive(Clone, Copy)]
pub(crate) struct Limit(usize);

impl Limit {
    /// Clients' buffers count, but only so far: a burst of them must not wipe the cache.
    #[inline]
    pub(crate) fn of(server: &Server, maxmemory: u64) -> Option<Self> {
        let maxmemory = maxmemory as usize;
        (maxmemory > 0).then(|| Self(maxmemory - server.client_bytes().min(maxmemory / 8)))
    }
}

impl Budget {
    pub(crate) fn new(shards: usize) -> Self {
        Self {
            used: CachePadded::default(),
            reserved: CachePadded::default(),
            starving: 0.into(),
            gauges: (0..shards).map(|_| CachePadded::default()).collect(),
        }
    }

    pub(crate) fn used(&self) -> usize {
        self.used.load(Acquire)
    }

    /// Reserves at least `need` bytes, if they fit.
    pub(crate) fn reserve(&self, need: usize, Limit(limit): Limit) -> Admission {
        let step = need.max(CREDIT_STEP.min(limit / 1024));
        // Shards report a write before its reservation ends, so this order never misses one.
        let reserved = self.reserved.fetch_add(step, AcqRel);
        let room = limit.saturating_sub(reserved + self.used());
        if room >= need {
            self.release(step - room.min(step));
            return Admission::Granted(room.min(step));
        }
        self.release(step);
        if self.kept() + need > limit { Admission::Refused } else { Admission::Wait }
    }

    /// What a script stores is not known in advance, so the shards catch up before each one.
    /// Returns whether it may store more.
    pub(crate) fn admit_script(
        &self,
        shards: &mut [Box<Shard>],
        limit: Limit,
        may_evict: bool,
    ) -> bool {
        shards.iter().for_each(|shard| self.report(shard, Some(limit)));
        let mut before = usize::MAX;
        while may_evict && (limit.0..before).contains(&self.used()) {
            before = self.used();
            shards.iter_mut().for_each(|shard| self.settle(shard, Some(limit)));
        }
        self.used() + SMALLEST_WRITE <= limit.0 || self.kept() + SMALLEST_WRITE <= limit.0
    }

    /// The memory that neither eviction nor freeing will give back.
    fn kept(&self) -> usize {
        self.sum(|gauge| {
            let reclaimable = gauge.evictable.load(Acquire) + gauge.freeing.load(Acquire);
            gauge.used.load(Acquire).saturating_sub(reclaimable)
        })
    }

    #[inline]
    pub(crate) fn release(&self, bytes: usize) {
        if bytes > 0 {
            self.reserved.fetch_sub(bytes, Release);
        }
    }

    /// Asks the shards for room for a write. Zero withdraws the request.
    pub(crate) fn want(&self, core: usize, bytes: usize) {
        let wanted = &self.gauges[core].wanted;
        if wanted.load(Relaxed) != bytes {
            let change =
                usize::from(bytes > 0).wrapping_sub((wanted.swap(bytes, Release) > 0).into());
            self.starving.fetch_add(change, Release);
        }
    }

    pub(crate) fn is_freeing(&self, shard: usize) -> bool {
        self.gauges[shard].freeing.load(Relaxed) > 0
    }

    /// The shard that should evict now, if any should.
    pub(crate) fn next_to_evict(&self, limit: Option<Limit>) -> Option<usize> {
        (self.deficit(limit?) > 0).then(|| self.poorest())?
    }

    /// Publishes a shard's size, and has it evict for one step if it is its turn.
    pub(crate) fn settle(&self, shard: &mut Shard, limit: Option<Limit>) {
        self.report(shard, limit);
        let mut goal = limit.map_or(0, |limit| self.deficit(limit));
        if goal == 0 {
            return;
        }
        if self.gauges.len() > 1 {
            self.rank(shard);
            if self.poorest() != Some(shard.index()) {
                return;
            }
            // Beyond a small share, other shards may well have poorer keys.
            goal = goal.min(shard.evictable_bytes() / 32 + 1);
        }
        for _ in 0..EVICTION_STEP {
            match shard.evict_one() {
                Some(freed) if freed < goal => goal -= freed,
                _ => break,
            }
        }
        self.rank(shard);
        self.report(shard, limit);
    }

    /// Renews the rank of a shard that may see no writes, since keys grow stale there too.
    pub(crate) fn review(&self, shard: &mut Shard, limit: Option<Limit>) {
        if limit.is_some_and(|Limit(limit)| self.used() > limit - limit / 8) {
            self.rank(shard);
        }
    }

    fn rank(&self, shard: &mut Shard) {
        if self.gauges.len() > 1 {
            let rank = shard.victim_rank().unwrap_or(0);
            self.gauges[shard.index()].victim_rank.store(rank, Relaxed);
        }
    }

    fn report(&self, shard: &Shard, limit: Option<Limit>) {
        let (gauge, used) = (&self.gauges[shard.index()], shard.used_bytes());
        // While the size rises or falls, readers must not see more kept than there is.
        let before = gauge.used.load(Relaxed);
        gauge.used.store(used.min(before), Release);
        gauge.evictable.store(limit.map_or(0, |_| shard.evictable_bytes()), Release);
        gauge.freeing.store(shard.freeing_bytes(), Release);
        gauge.used.store(used, Release);
        if used != before {
            self.used.fetch_add(used.wrapping_sub(before), Release);
        }
    }

    fn deficit(&self, Limit(limit): Limit) -> usize {
        let headroom = (limit / 128).min(HEADROOM_PER_SHARD * self.gauges.len());
        let wanted = match self.starving.load(Acquire) {
            0 => None,
            _ => self.gauges.iter().map(|gauge| gauge.wanted.load(Acquire)).max(),
        };
        match (self.used() + headroom.max(wanted.unwrap_or(0))).saturating_sub(limit) {
            0 => 0,
            over => over.saturating_sub(self.sum(|gauge| gauge.freeing.load(Relaxed))),
        }
    }

    /// Among equally poor keys, the largest shard's go first.
    fn poorest(&self) -> Option<usize> {
        let standing = |(shard, gauge): (usize, &CachePadded<Gauge>)| {
            let evictable = gauge.evictable.load(Relaxed);
            (evictable > 0).then(|| (gauge.victim_rank.load(Relaxed), Reverse(evictable), shard))
        };
        self.gauges.iter().enumerate().filter_map(standing).min().map(|(_, _, shard)| shard)
    }

    fn sum(&self, read: impl Fn(&Gauge) -> usize) -> usize {
        self.gauges.iter().map(|gauge| read(gauge)).sum()
    }
}
