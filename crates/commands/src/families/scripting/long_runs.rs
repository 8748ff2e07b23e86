//! The scripts that have run for long enough to be paused, as every core sees them.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use potsherd_keyspace::Shard;

use crate::error::{Error, Result};

/// A script writes or is killed, whichever comes first, and never both.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Wrote,
    Killed,
}

pub(super) struct LongRun {
    started: Duration,
    shards: Vec<usize>,
    fate: OnceLock<Fate>,
}

impl LongRun {
    /// Returns false if it was killed first.
    pub(super) fn start_writing(&self) -> bool {
        self.settle(Fate::Wrote)
    }

    pub(super) fn is_killed(&self) -> bool {
        self.fate.get() == Some(&Fate::Killed)
    }

    fn settle(&self, fate: Fate) -> bool {
        *self.fate.get_or_init(|| fate) == fate
    }
}

#[derive(Default)]
pub struct LongRuns {
    runs: Mutex<Vec<Arc<LongRun>>>,
    has_any: AtomicBool,
}

impl LongRuns {
    #[inline]
    pub fn has_any(&self) -> bool {
        self.has_any.load(Relaxed)
    }

    pub fn holds(&self, shard: usize) -> bool {
        self.runs().iter().any(|run| run.shards.contains(&shard))
    }

    /// Whether one has outlasted `busy-reply-threshold`. One that was killed is about to end.
    pub fn is_busy(&self, now: u64, threshold: u64) -> bool {
        let is_overdue =
            |run: &LongRun| now.saturating_sub(run.started.as_millis() as u64) >= threshold;
        threshold > 0 && self.runs().iter().any(|run| is_overdue(run) && !run.is_killed())
    }

    pub(super) fn begin(
        &self,
        started: Duration,
        shards: &[Box<Shard>],
        has_written: bool,
    ) -> Arc<LongRun> {
        let shards = shards.iter().map(|shard| shard.index()).collect();
        let fate = if has_written { Fate::Wrote.into() } else { OnceLock::new() };
        let run = Arc::new(LongRun { started, shards, fate });
        self.edit(|runs| runs.push(run.clone()));
        run
    }

    pub(super) fn end(&self, ended: &Arc<LongRun>) {
        self.edit(|runs| runs.retain(|run| !Arc::ptr_eq(run, ended)));
    }

    /// Kills all that have not written.
    pub fn kill(&self) -> Result {
        let runs = self.runs();
        match runs.iter().filter(|run| run.settle(Fate::Killed)).count() {
            0 if runs.is_empty() => Err(Error::Coded("NOTBUSY No scripts in execution right now.")),
            0 => Err(Error::Coded(
                "UNKILLABLE Sorry the script already executed write commands against the dataset. \
                 You can either wait the script termination or kill the server in a hard way \
                 using the SHUTDOWN NOSAVE command.",
            )),
            _ => Ok(()),
        }
    }

    fn edit(&self, change: impl FnOnce(&mut Vec<Arc<LongRun>>)) {
        let mut runs = self.runs();
        change(&mut runs);
        self.has_any.store(!runs.is_empty(), Relaxed);
    }

    fn runs(&self) -> MutexGuard<'_, Vec<Arc<LongRun>>> {
        self.runs.lock().expect("a panic ends the process")
    }
}
