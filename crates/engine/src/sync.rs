//! The points at which one core can overtake another. The simulation takes control at each.

use std::sync::{Mutex, MutexGuard};

/// The rules that keep Redis's order across shards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    /// A round that spans shards is pushed to all of them under one lock.
    Order,
    /// No shard starts its part until every part is queued.
    Publish,
    /// A core's own commands wait behind what is already in its shard's inbox.
    DrainFirst,
    /// So does its expiry sampler.
    DrainBeforeExpiring,
    /// While a shard is lent, its inbox is left alone.
    Lend,
}

/// Always, except where the simulation proves that it would notice a rule's absence.
#[inline(always)]
pub(crate) fn follows(_rule: Rule) -> bool {
    cfg_select! {
        test => !crate::simulation::is_dropped(_rule),
        _ => true,
    }
}

#[inline(always)]
pub(crate) fn preemption_point() {
    #[cfg(test)]
    crate::simulation::let_others_run();
}

#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    // Simulated cores share one thread, which must not block.
    #[cfg(test)]
    while mutex.try_lock().is_err() {
        preemption_point();
    }
    mutex.lock().expect("a panic ends the process")
}
