//! One `maxmemory` for all shards.
//!
//! A core reserves a write's bytes before it publishes it, so a write that spans shards never half
//! applies. Shards evict a little ahead of need, and whichever has the poorest key goes first.

mod reclaim;
mod survey;

use std::cmp::Reverse;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, Weak};

use crossbeam_utils::CachePadded;
use potsherd_commands::Server;
use potsherd_keyspace::{Room, Shard, Turnover};
use potsherd_store::Evacuation;

pub(crate) use survey::survey_step;

/// A core reserves this much at a time, so that it seldom touches the shared count.
const CREDIT_STEP: usize = 16 << 10;
/// The room that eviction keeps free for each shard's writes in flight.
const HEADROOM_PER_SHARD: usize = 256 << 10;
/// With less room than this, memory is full for a script.
const SMALLEST_WRITE: usize = 64;
/// Leases cannot be evicted, so they get no more than this fraction of the room.
const LEASE_FRACTION: usize = 8;

/// What a shard, and its core, last said about themselves.
#[derive(Default)]
struct Gauge {
    used: AtomicUsize,
    evictable: AtomicUsize,
    freeing: AtomicUsize,
    spare: AtomicUsize,
    to_come: AtomicUsize,
    /// Whether the shard has found nothing to reclaim, and nothing has been freed since.
    is_tidy: AtomicBool,
    /// One that the shard has yet to join.
    evacuation: Mutex<Option<Arc<Evacuation>>>,
    victim_rank: AtomicU64,
    /// The size of the write that the core is waiting to make room for.
    wanted: AtomicUsize,
}

/// They change together, so they share a cache line.
#[derive(Default)]
struct Totals {
    used: AtomicUsize,
    spare: AtomicUsize,
    block_slack: AtomicUsize,
    /// How far over a lowered limit writes may still go on.
    grace: AtomicUsize,
    turnover: Turnover,
}

pub(crate) struct Budget {
    totals: CachePadded<Totals>,
    reserved: CachePadded<AtomicUsize>,
    /// How many gauges have a `wanted`.
    starving: AtomicUsize,
    gauges: Vec<CachePadded<Gauge>>,
    /// The latest. It lasts until every shard has done its part.
    evacuation: Mutex<Weak<Evacuation>>,
    survey: Mutex<survey::Survey>,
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
    #[inline]
    pub(crate) fn of(server: &Server, maxmemory: u64) -> Option<Self> {
        (maxmemory > 0).then(|| Self::with_more_buffers(server, maxmemory as usize, 0))
    }

    #[inline]
    pub(crate) fn with_more_buffers(server: &Server, maxmemory: usize, more: usize) -> Self {
        Self(server.room_for_keys(maxmemory, more))
    }
}

impl Budget {
    pub(crate) fn new(shards: usize) -> Self {
        Self {
            totals: CachePadded::default(),
            reserved: CachePadded::default(),
            starving: 0.into(),
            gauges: (0..shards).map(|_| CachePadded::default()).collect(),
            evacuation: Mutex::default(),
            survey: Mutex::default(),
        }
    }

    pub(crate) fn used(&self) -> usize {
        self.totals.used.load(Acquire)
    }

    pub(crate) fn turnover(&self) -> &Turnover {
        &self.totals.turnover
    }

    /// Reserves at least `need` bytes, if they fit.
    pub(crate) fn reserve(&self, need: usize, limit: Limit) -> Admission {
        let step = need.max(CREDIT_STEP.min(limit.0 / 1024));
        // Shards report a write before its reservation ends, so this order never misses one.
        let reserved = self.reserved.fetch_add(step, AcqRel);
        let (held, grace) = (self.held(), self.grace(limit));
        let granted = (limit.0 + grace).saturating_sub(reserved + held).min(step);
        if granted >= need && (grace == 0 || self.could_fit(need, limit)) {
            self.release(step - granted);
            if grace > 0 {
                // Each byte that is written then takes two to be freed, so the limit is reached.
                self.totals.grace.fetch_min(grace.saturating_sub(granted), Relaxed);
            }
            return Admission::Granted(granted);
        }
        self.release(step);
        if self.could_fit(need, limit) { Admission::Wait } else { Admission::Refused }
    }

    /// Whether `need` bytes would fit once everything that may go has gone.
    pub(crate) fn could_fit(&self, need: usize, Limit(limit): Limit) -> bool {
        self.kept() + need <= limit
    }

    /// If the limit has been lowered, writes do not wait for all the evictions that this takes.
    pub(crate) fn settings_changed(&self) {
        self.totals.grace.store(usize::MAX, Relaxed);
    }

    /// Whether more is held than should be, or a write waits for room.
    pub(crate) fn is_behind(&self, limit: Limit) -> bool {
        self.held() + self.wanted() > limit.0 + self.grace(limit)
    }

    #[inline]
    fn held(&self) -> usize {
        self.used() + self.excess_gaps()
    }

    /// It shrinks to what is needed, and never grows again.
    #[inline]
    fn grace(&self, limit: Limit) -> usize {
        if self.totals.grace.load(Relaxed) == 0 {
            return 0;
        }
        let over = (self.held() + self.headroom(limit)).saturating_sub(limit.0);
        self.totals.grace.fetch_min(over, Relaxed).min(over)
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
        self.used() + SMALLEST_WRITE <= limit.0 || self.could_fit(SMALLEST_WRITE, limit)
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

    /// Or the shards would make room for a large write again as soon as it had landed.
    #[inline]
    pub(crate) fn granted(&self, core: usize, bytes: usize) {
        if bytes >= self.gauges[core].wanted.load(Relaxed) {
            self.want(core, 0);
        }
    }

    /// The shard that should evict now, if any should.
    pub(crate) fn next_to_evict(&self, limit: Option<Limit>) -> Option<usize> {
        (self.deficit(limit?) > 0).then(|| self.poorest())?
    }

    /// Publishes a shard's size, and has it make room for one step if it should.
    pub(crate) fn settle(&self, shard: &mut Shard, limit: Option<Limit>) {
        self.report(shard, limit);
        limit.inspect(|limit| _ = self.grace(*limit));
        let shards = self.gauges.len();
        shard.set_room(limit.map(|Limit(limit)| Room { limit, used: self.used(), shards }));
        shard.limit_leases(|bytes| {
            limit.is_none_or(|it| {
                bytes * shards * LEASE_FRACTION < it.0 && self.could_fit(SMALLEST_WRITE, it)
            })
        });
        self.evict(shard, limit);
        if self.is_pressed(limit) && self.must_reclaim(shard.index(), limit) {
            self.reclaim(shard, limit);
            self.report(shard, limit);
        }
    }

    fn evict(&self, shard: &mut Shard, limit: Option<Limit>) {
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
        shard.evict_some(goal);
        self.rank(shard);
        self.report(shard, limit);
    }

    /// Renews the rank of a shard that may see no writes, since keys grow stale there too.
    pub(crate) fn review(&self, shard: &mut Shard, limit: Option<Limit>) {
        if limit.is_some_and(|Limit(limit)| self.used() > limit - limit / 8) {
            shard.review_victims();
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
        gauge.to_come.store(shard.bytes_to_come(), Relaxed);
        let spare = limit.map_or(0, |_| shard.spare_bytes());
        let spare_before = gauge.spare.swap(spare, Relaxed);
        if spare != spare_before {
            self.totals.spare.fetch_add(spare.wrapping_sub(spare_before), Release);
        }
        if used < before || spare > spare_before {
            gauge.is_tidy.store(false, Relaxed);
        }
        if used != before {
            let total = self.totals.used.fetch_add(used.wrapping_sub(before), Release);
            if used > before {
                self.totals.turnover.advance(used - before, total + used - before);
            }
        }
    }

    fn headroom(&self, Limit(limit): Limit) -> usize {
        (limit / 128).min(HEADROOM_PER_SHARD * self.gauges.len())
    }

    /// The size of the largest write that waits for room.
    fn wanted(&self) -> usize {
        match self.starving.load(Acquire) {
            0 => 0,
            _ => self.gauges.iter().fold(0, |most, gauge| most.max(gauge.wanted.load(Acquire))),
        }
    }

    fn deficit(&self, limit: Limit) -> usize {
        match (self.used() + self.headroom(limit).max(self.wanted())).saturating_sub(limit.0) {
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
