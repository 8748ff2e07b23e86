//! The scripts that have run for long enough to be paused, as every core sees them.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use potsherd_keyspace::Shard;

use crate::Context;
use crate::error::{Error, Result};
use crate::state::lock;

/// A script writes or is killed, whichever comes first, and never both.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Wrote,
    Killed,
}

/// Each has a KILL of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Runner {
    Script,
    Function,
}

/// An FCALL, as FUNCTION STATS shows it.
pub(super) struct Call {
    pub(super) name: String,
    pub(super) words: Vec<Vec<u8>>,
}

pub(super) struct LongRun {
    started: Duration,
    call: Option<Arc<Call>>,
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

    fn runner(&self) -> Runner {
        if self.call.is_some() { Runner::Function } else { Runner::Script }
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

    /// BUSY, if one has outlasted `busy-reply-threshold`. One that was killed is about to end.
    pub fn refusal(&self, now: u64, threshold: u64) -> Option<Error> {
        let is_overdue =
            |run: &LongRun| now.saturating_sub(run.started.as_millis() as u64) >= threshold;
        let runs = self.runs();
        let busy = runs.iter().find(|run| threshold > 0 && is_overdue(run) && !run.is_killed())?;
        Some(Error::Busy(if busy.runner() == Runner::Script { "SCRIPT" } else { "FUNCTION" }))
    }

    /// With the time when it started.
    pub(super) fn oldest_call(&self) -> Option<(Arc<Call>, Duration)> {
        self.runs().iter().find_map(|run| Some((run.call.clone()?, run.started)))
    }

    pub(super) fn begin(
        &self,
        started: Duration,
        call: Option<Call>,
        shards: &[Box<Shard>],
        has_written: bool,
    ) -> Arc<LongRun> {
        let shards = shards.iter().map(|shard| shard.index()).collect();
        let fate = if has_written { Fate::Wrote.into() } else { OnceLock::new() };
        let run = Arc::new(LongRun { started, call: call.map(Arc::new), shards, fate });
        self.edit(|runs| runs.push(run.clone()));
        run
    }

    pub(super) fn end(&self, ended: &Arc<LongRun>) {
        self.edit(|runs| runs.retain(|run| !Arc::ptr_eq(run, ended)));
    }

    /// Kills all that have not written.
    pub fn kill(&self) -> Result {
        Self::kill_among(&self.runs())
    }

    fn kill_among(runs: &[Arc<LongRun>]) -> Result {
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
        lock(&self.runs)
    }
}

impl Context<'_> {
    pub(crate) fn check_not_busy(&self) -> Result {
        let refusal = self.server.long_runs.refusal(self.now, self.settings.busy_reply_threshold);
        refusal.map_or(Ok(()), Err)
    }

    pub(super) fn kill_long_runs(&self, runner: Runner) -> Result {
        let mut runs = self.server.long_runs.runs().clone();
        runs.retain(|run| run.runner() == runner);
        if runs.is_empty() {
            self.check_not_busy()?;
        }
        LongRuns::kill_among(&runs)
    }
}
