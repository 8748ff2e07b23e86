//! Snapshots without their I/O: the cut, the way from the shards to a sink, and how saving stands.

mod flow;
mod snapshot;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard};

use crossbeam_channel::{Receiver, Sender};
use potsherd_settings::Settings;

use flow::{Flow, Signals};
pub use snapshot::{Sink, Snapshot, SnapshotError};

use crate::prelude::*;
use crate::state::lock;
use crate::{Mail, Server, Waiter};

/// Work for the thread that writes the snapshot file.
pub enum SaveRequest {
    Save {
        /// Absent if the cut could not be made when it was asked for.
        snapshot: Option<Snapshot>,
        client: Option<Asker>,
    },
    /// Save, and load what was saved, with writes held throughout.
    Reload(Asker),
    /// Save, with writes held from then on, and stop the server.
    Stop {
        /// Absent for a signal. Unless it forces the stop, a failure leaves the server running.
        client: Option<Asker>,
        is_forced: bool,
    },
}

/// A client that is blocked until a thread has done its work.
pub struct Asker(pub(crate) Arc<Waiter>);

impl Asker {
    /// The mail must be posted by this core, which has then heard that the client is blocked.
    pub fn core(&self) -> usize {
        self.0.core()
    }

    pub fn is_waiting(&self) -> bool {
        potsherd_keyspace::Waiter::is_waiting(&*self.0)
    }

    pub fn answer(self, server: &Server, outcome: Result) -> Option<Mail> {
        self.0.answer(server, |reply| match outcome {
            Ok(()) => reply.ok(),
            Err(error) => reply.error(error),
        })
    }
}

/// What INFO reports. Times are in milliseconds since the Unix epoch.
#[derive(Clone, Default)]
pub struct History {
    /// When the cut was made for the file that is being written.
    pub saving_since: Option<u64>,
    pub(crate) is_scheduled: bool,
    pub(crate) last_save: u64,
    /// When the latest attempt ended, and how long it took.
    pub(crate) last_attempt: Option<(u64, u64)>,
    /// Why it failed, if it did.
    pub(crate) last_error: Option<String>,
    pub(crate) saves: u64,
    /// The shards' count of changes at the cut of the last save.
    pub(crate) saved_changes: u64,
    pub load: LoadProgress,
}

#[derive(Clone, Copy, Default)]
pub struct LoadProgress {
    pub started: u64,
    /// Zero if it is not known.
    pub total_bytes: u64,
    pub read_bytes: u64,
    pub keys: u64,
    pub expired_keys: u64,
}

pub struct Persistence {
    pub requests: Receiver<SaveRequest>,
    requester: Sender<SaveRequest>,
    history: Mutex<History>,
    /// The latest snapshot's.
    flow: Mutex<Option<Arc<Flow>>>,
    signals: Arc<Signals>,
    /// By shard, as of its last tick.
    changes: Box<[AtomicU64]>,
    is_loading: AtomicBool,
    is_stopping: AtomicBool,
    has_disk_failed: AtomicBool,
}

impl Persistence {
    pub(crate) fn new(shards: usize, now: u64) -> Self {
        let (requester, requests) = crossbeam_channel::unbounded();
        Self {
            requests,
            requester,
            history: Mutex::new(History { last_save: now, ..History::default() }),
            flow: Mutex::default(),
            signals: Arc::new(Signals::new(shards)),
            changes: (0..shards).map(|_| 0.into()).collect(),
            is_loading: false.into(),
            is_stopping: false.into(),
            has_disk_failed: false.into(),
        }
    }

    pub fn history(&self) -> MutexGuard<'_, History> {
        lock(&self.history)
    }

    /// Whether the keyspace is being replaced, at start-up or later. Clients then get LOADING.
    #[inline]
    pub fn is_loading(&self) -> bool {
        self.is_loading.load(Acquire)
    }

    pub fn set_loading(&self, is_loading: bool) {
        self.is_loading.store(is_loading, Release);
    }

    /// While it is set, writes wait, so that none is acknowledged after the last save's cut.
    pub fn set_stopping(&self, is_stopping: bool) {
        self.is_stopping.store(is_stopping, Release);
    }

    #[inline]
    pub(crate) fn holds_writes(&self, now: u64) -> bool {
        self.signals.holds_writes_until.load(Relaxed) > now || self.is_stopping.load(Acquire)
    }

    /// Whether clients' writes get MISCONF.
    #[inline]
    pub fn refuses_writes(&self, settings: &Settings) -> bool {
        self.has_disk_failed.load(Relaxed)
            && settings.stop_writes_on_bgsave_error
            && !settings.save_points().is_empty()
    }

    /// Any save in progress gives way to it.
    pub fn request_stop(&self, client: Option<Asker>, is_forced: bool) {
        self.cancel_snapshot();
        self.request(SaveRequest::Stop { client, is_forced });
    }

    /// Asks for a save as soon as one can start.
    pub(crate) fn schedule_save(&self) {
        if !std::mem::replace(&mut self.history().is_scheduled, true) {
            self.request(SaveRequest::Save { snapshot: None, client: None });
        }
    }

    pub(crate) fn request(&self, request: SaveRequest) {
        assert!(self.requester.send(request).is_ok(), "the receiver is beside the sender");
    }

    /// Whether the schedule calls for a save.
    pub fn is_save_due(&self, settings: &Settings, now: u64) -> bool {
        /// As in Redis.
        const RETRY_MS: u64 = 5000;
        let history = self.history();
        let total: u64 = self.changes.iter().map(|changes| changes.load(Relaxed)).sum();
        let changes = total.saturating_sub(history.saved_changes);
        let seconds = now.abs_diff(history.last_save) / 1000;
        let points = settings.save_points();
        match history.last_error.as_ref().and(history.last_attempt) {
            // Writes may be refused until a save succeeds, so this cannot wait for changes.
            Some((ended, _)) => !points.is_empty() && now.abs_diff(ended) >= RETRY_MS,
            None => points.iter().any(|point| seconds >= point.seconds && changes >= point.changes),
        }
    }

    /// Records the end of a save, with the `changes` of its snapshot if it succeeded.
    pub fn end_save(&self, outcome: std::result::Result<u64, &SnapshotError>, now: u64) {
        let mut history = self.history();
        let started = history.saving_since.take().unwrap_or(now);
        match outcome {
            Err(SnapshotError::Cancelled) => return,
            Err(error) => history.last_error = Some(error.to_string()),
            Ok(changes) => {
                (history.last_error, history.last_save, history.saved_changes) =
                    (None, now, changes);
                history.saves += 1;
            }
        }
        history.last_attempt = Some((now, now.saturating_sub(started)));
        self.has_disk_failed.store(matches!(outcome, Err(SnapshotError::Io(_))), Relaxed);
    }
}
