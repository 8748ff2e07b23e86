use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Clone, Copy)]
pub enum Counter {
    Connections,
    RejectedConnections,
    Commands,
    Errors,
    EvictedScripts,
    BytesIn,
    BytesOut,
    QueryLimitDisconnections,
}

const COUNTERS: usize = Counter::QueryLimitDisconnections as usize + 1;

/// One core's statistics. It adds to them in bulk, and any core may read them.
#[derive(Default)]
pub struct Counters([AtomicU64; COUNTERS]);

impl Counters {
    #[inline]
    pub fn add(&self, counter: Counter, amount: usize) {
        self.0[counter as usize].fetch_add(amount as u64, Relaxed);
    }

    pub(crate) fn get(&self, counter: Counter) -> u64 {
        self.0[counter as usize].load(Relaxed)
    }

    pub(crate) fn reset(&self) {
        self.0.iter().for_each(|counter| counter.store(0, Relaxed));
    }
}
