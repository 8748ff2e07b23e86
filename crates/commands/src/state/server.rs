use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicIsize, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard};

use crossbeam_utils::CachePadded;
use potsherd_settings::Settings;

use super::channels::Channels;
use super::command_stats::CommandSummary;
use super::roster::Roster;
use super::{Client, Counter, Counters, Host, Peer};
use crate::acl::Acl;
use crate::families::{Catalog, LongRuns, Purges, ScriptCache};
use crate::families::{SlowLog, Switches};
use crate::{ClientAddress, Command, Placement, Replication};

/// The counters whose rates INFO reports, over about this many milliseconds.
const RATED: [Counter; 3] = [Counter::Commands, Counter::BytesIn, Counter::BytesOut];
const RATE_WINDOW_MS: u64 = 1600;

/// What all cores share. None of it is touched once per command.
pub struct Server {
    pub host: Arc<dyn Host>,
    pub placement: Placement,
    pub cluster: Option<crate::Cluster>,
    pub persistence: crate::persistence::Persistence,
    pub(crate) run_id: String,
    pub(crate) started: u64,
    pub(crate) peak_memory: AtomicUsize,
    /// The memory in all connections' buffers.
    pub client_bytes: CachePadded<AtomicIsize>,
    /// What counts against `maxmemory` for the memory that is not the keys'.
    pub overhead: CachePadded<AtomicUsize>,
    /// How many blocked clients wait for keys on more than one shard.
    pub spanning_waiters: CachePadded<AtomicUsize>,
    pub acl: Acl,
    pub(crate) scripts: ScriptCache,
    /// It reads the CPU's own counter where that is steady, in a third of the system clock's time.
    pub(crate) stopwatch: quanta::Clock,
    pub functions: Catalog,
    pub long_runs: LongRuns,
    pub purges: Purges,
    pub replication: Replication,
    pub migrations: crate::migration::Migrations,
    pub switches: Switches,
    pub(crate) channels: Channels,
    pub(crate) monitors: Roster,
    /// Every connection that tracks keys, and the prefixes of those that track by prefix.
    pub(crate) trackers: Roster,
    pub(crate) prefixes: Roster<Box<[u8]>>,
    /// By kind of pause.
    pub(crate) paused_until: [AtomicU64; 2],
    slow_log: Mutex<SlowLog>,
    settings: Mutex<Arc<Settings>>,
    settings_version: AtomicU64,
    counters: Vec<CachePadded<Counters>>,
    history: Mutex<VecDeque<(u64, [u64; RATED.len()])>>,
    clients: Mutex<BTreeMap<u64, Arc<Client>>>,
    last_client_id: AtomicU64,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the process")
}

impl Server {
    pub fn new(host: Arc<dyn Host>, placement: Placement, settings: Settings) -> Self {
        let started = host.millis();
        Self {
            cluster: placement.by_slot.then(|| crate::Cluster::new(&settings, placement.shards)),
            persistence: crate::persistence::Persistence::new(placement.shards, started),
            run_id: std::iter::repeat_with(|| fastrand::digit(16)).take(40).collect(),
            started,
            peak_memory: 0.into(),
            client_bytes: CachePadded::default(),
            overhead: CachePadded::default(),
            spanning_waiters: CachePadded::default(),
            migrations: crate::migration::Migrations::new(),
            switches: Switches::default(),
            channels: Channels::default(),
            monitors: Roster::default(),
            trackers: Roster::default(),
            prefixes: Roster::default(),
            paused_until: Default::default(),
            slow_log: Mutex::default(),
            acl: Acl::new(&settings),
            scripts: ScriptCache::new(),
            stopwatch: quanta::Clock::new(),
            functions: Catalog::new(),
            long_runs: LongRuns::default(),
            purges: Purges::new(placement.shards),
            replication: Replication::new(&settings),
            settings: Mutex::new(Arc::new(settings)),
            settings_version: 0.into(),
            counters: (0..placement.shards).map(|_| CachePadded::default()).collect(),
            history: Mutex::default(),
            clients: Mutex::default(),
            last_client_id: 0.into(),
            host,
            placement,
        }
    }

    pub fn settings(&self) -> Arc<Settings> {
        lock(&self.settings).clone()
    }

    /// Changes whenever the settings do, so that a core can keep its own copy.
    #[inline]
    pub fn settings_version(&self) -> u64 {
        self.settings_version.load(Acquire)
    }

    pub(crate) fn replace_settings(&self, settings: Settings) {
        *lock(&self.settings) = Arc::new(settings);
        self.settings_version.fetch_add(1, Release);
    }

    #[inline]
    pub fn counters(&self, core: usize) -> &Counters {
        &self.counters[core]
    }

    pub(crate) fn total(&self, counter: Counter) -> u64 {
        self.counters.iter().map(|counters| counters.get(counter)).sum()
    }

    pub(crate) fn summary(&self, command: &Command) -> CommandSummary {
        CommandSummary::of(self.counters.iter().map(|counters| counters.of(command)))
    }

    pub(crate) fn errors_by_code(&self) -> BTreeMap<String, u64> {
        let mut totals = BTreeMap::new();
        for (code, count) in self.counters.iter().flat_map(|core| lock(&core.errors).clone()) {
            *totals.entry(code).or_default() += count;
        }
        totals
    }

    pub(crate) fn slow_log(&self) -> MutexGuard<'_, SlowLog> {
        lock(&self.slow_log)
    }

    pub(crate) fn reset_statistics(&self) {
        self.counters.iter().for_each(|counters| counters.reset());
        lock(&self.history).clear();
        self.replication.reset_statistics();
        self.peak_memory.store(0, Relaxed);
    }

    /// Takes the periodic readings behind INFO's rates and peak.
    pub fn take_readings(&self, now: u64, used_memory: usize) {
        self.peak_memory.fetch_max(used_memory, Relaxed);
        let mut history = lock(&self.history);
        history.retain(|(then, _)| now.abs_diff(*then) <= RATE_WINDOW_MS);
        history.push_back((now, RATED.map(|counter| self.total(counter))));
    }

    /// Commands, bytes in and bytes out, per second.
    pub(crate) fn rates(&self) -> [u64; RATED.len()] {
        let history = lock(&self.history);
        std::array::from_fn(|index| {
            let ((start, first), (end, last)) = history.front().zip(history.back())?;
            (last[index].saturating_sub(first[index]) * 1000).checked_div(end.abs_diff(*start))
        })
        .map(Option::unwrap_or_default)
    }

    pub fn client_bytes(&self) -> usize {
        self.client_bytes.load(Relaxed).max(0) as usize
    }

    pub fn register(&self, core: usize, slot: usize, peer: Peer, now: u64) -> Arc<Client> {
        let id = self.last_client_id.fetch_add(1, Relaxed) + 1;
        let address = ClientAddress { id, core, slot, descriptor: peer.descriptor };
        let client = Arc::new(Client::new(address, peer, now));
        lock(&self.clients).insert(id, client.clone());
        client
    }

    pub fn unregister(&self, id: u64) {
        lock(&self.clients).remove(&id);
    }

    pub(crate) fn client(&self, id: u64) -> Option<Arc<Client>> {
        lock(&self.clients).get(&id).cloned()
    }

    /// Every open connection, oldest first.
    pub(crate) fn clients(&self) -> Vec<Arc<Client>> {
        lock(&self.clients).values().cloned().collect()
    }
}
