//! The thread that loads the snapshot file at start-up, and saves it from then on.

use std::io::BufRead;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use potsherd_commands::{
    self as commands, Asker, Bookmark, Provenance, SaveRequest, Snapshot, SnapshotError,
};
use potsherd_engine::{Engine, Loading, Origin};
use tracing::{error, info, warn};

use crate::error::Error;
use crate::snapshot_file::SnapshotFile;

/// How often the schedule is looked at.
const INTERVAL: Duration = Duration::from_millis(500);

/// The main thread's end.
pub(crate) struct Saver {
    engine: &'static Engine,
    file: Arc<SnapshotFile>,
    /// Sent just before the thread stops the server.
    outcome: Receiver<Result<(), Error>>,
}

impl Saver {
    /// If there is a file, the server is loading by the time that this returns.
    pub(crate) fn start(engine: &'static Engine, file: SnapshotFile) -> Result<Self, Error> {
        let file = Arc::new(file);
        let source = file.open().map_err(|cause| Error::Open(file.path.clone(), cause))?;
        let (begun, has_begun) = crossbeam_channel::bounded::<()>(0);
        let (report, outcome) = crossbeam_channel::bounded(1);
        let work = Work { engine, file: file.clone() };
        crate::spawn("saver", move || {
            let loading = source.map(|(source, bytes)| (engine.begin_loading(bytes), source));
            drop(begun);
            work.file.remove_abandoned();
            let loaded = loading.map_or(Ok(()), |(loading, source)| work.load(loading, source));
            _ = report.send(loaded.and_then(|()| work.serve()));
            engine.server.host.shut_down();
        })?;
        _ = has_begun.recv();
        Ok(Self { engine, file, outcome })
    }

    /// Does the save that a signal calls for, if any. The cores must still be running.
    pub(crate) fn finish(self, is_signalled: bool) -> Result<(), Error> {
        let (server, persistence) = (&self.engine.server, &self.engine.server.persistence);
        if is_signalled && server.settings().saves_on_stop() && !persistence.is_loading() {
            persistence.request_stop(None, true);
            loop {
                if let Ok(outcome) = self.outcome.recv_timeout(INTERVAL) {
                    return outcome;
                }
                let now = server.host.millis();
                if server.long_runs.refusal(now, server.settings().busy_reply_threshold).is_some()
                    && server.long_runs.kill().is_err()
                {
                    self.file.remove_unfinished();
                    return Err(Error::Save(self.file.path.clone(), SnapshotError::Script));
                }
            }
        }
        persistence.cancel_snapshot();
        self.file.remove_unfinished();
        self.outcome.try_recv().unwrap_or(Ok(()))
    }
}

struct Work {
    engine: &'static Engine,
    file: Arc<SnapshotFile>,
}

impl Work {
    fn load(&self, loading: Loading, source: impl BufRead) -> Result<(), Error> {
        let (path, start) = (&self.file.path, Instant::now());
        info!(?path, "loading the snapshot");
        let (cluster, mut is_stale) = (self.engine.server.cluster.as_ref(), false);
        let outcome = loading
            .replace_keyspace(source, Origin::File, |aux| match cluster.map(|it| it.judge(aux)) {
                None | Some(Provenance::Current) => Ok(()),
                Some(Provenance::Foreign) => {
                    Err("it was not saved by a member of a cluster".into())
                }
                Some(Provenance::Stale(reason)) => {
                    warn!(?path, reason, "the snapshot may be stale, so this member starts empty");
                    is_stale = true;
                    Err(reason)
                }
            })
            .map(Some)
            .or_else(
                |cause| if is_stale { Ok(None) } else { Err(Error::Load(path.clone(), cause)) },
            )
            .and_then(|loaded| {
                if self.engine.server.settings().warm_restart {
                    self.file.retire().map_err(|cause| Error::Retire(path.clone(), cause))?;
                }
                if let Some(loaded) = &loaded {
                    let (bookmark, keys) = (Bookmark::of_snapshot(&loaded.aux), loaded.keys);
                    self.engine.with_all_shards(move |cx| cx.resume_history(bookmark, keys));
                }
                Ok(loaded)
            });
        // After a failure, no client may see the empty keyspace, and nothing may save it.
        let Some(loaded) = outcome.inspect_err(|_| std::mem::forget(loading))? else {
            return Ok(());
        };
        if loaded.had_module_settings {
            warn!("the snapshot had settings of Redis's modules, which were left out");
        }
        let (keys, expired) = (loaded.keys, loaded.expired_keys);
        info!(keys, expired, millis = start.elapsed().as_millis(), "loaded the snapshot");
        Ok(())
    }

    /// Returns when the server should stop.
    fn serve(&self) -> Result<(), Error> {
        let (server, persistence) = (&self.engine.server, &self.engine.server.persistence);
        // Whether a save is wanted that has no cut yet, and who waits for it.
        let (mut is_wanted, mut waiting) = (false, Vec::new());
        loop {
            let wait = if is_wanted { Duration::ZERO } else { INTERVAL };
            let snapshot = match persistence.requests.recv_timeout(wait) {
                Ok(SaveRequest::Save { snapshot, client }) => {
                    is_wanted = true;
                    waiting.extend(client);
                    snapshot
                }
                Ok(SaveRequest::Reload(client)) => {
                    let outcome = self.reload();
                    persistence.set_stopping(false);
                    self.answer(
                        client,
                        outcome.map_err(|error| {
                            commands::Error::Worded(format!("Cannot reload: {error}"))
                        }),
                    );
                    None
                }
                Ok(SaveRequest::Stop { client, is_forced }) => match (self.save_last(), client) {
                    (Err(cause), None) => return Err(Error::Save(self.file.path.clone(), cause)),
                    (Err(_), Some(client)) if !is_forced => {
                        persistence.set_stopping(false);
                        server.replication.set_hurried(false);
                        let refusal = "Errors trying to SHUTDOWN. Check logs.";
                        self.answer(client, Err(commands::Error::Plain(refusal)));
                        None
                    }
                    _ => return Ok(()),
                },
                Err(_) if is_wanted || persistence.is_save_due(&server.settings(), self.now()) => {
                    is_wanted = true;
                    // One that a command has just begun is older, and must not be written after it.
                    self.engine.try_snapshot(|cx| {
                        let is_free = cx.server.persistence.history().saving_since.is_none();
                        is_free.then(|| cx.begin_save())?
                    })
                }
                Err(_) => None,
            };
            if let Some(snapshot) = snapshot {
                let outcome = self.save(snapshot);
                for client in waiting.drain(..) {
                    let refusal = |error| commands::Error::Worded(format!("Cannot save: {error}"));
                    self.answer(client, outcome.as_ref().copied().map_err(refusal));
                }
                is_wanted = false;
            }
        }
    }

    /// Holds writes for good, so that the file has every one that was acknowledged.
    fn save_last(&self) -> Result<(), SnapshotError> {
        self.hold_writes();
        crate::replication::wait_for_replicas(self.engine);
        self.save_now()
    }

    fn hold_writes(&self) {
        self.engine.server.persistence.set_stopping(true);
        self.engine.catch_up();
    }

    /// Leaves writes held.
    fn reload(&self) -> Result<(), Box<dyn std::error::Error>> {
        self.hold_writes();
        self.save_now()?;
        let (source, bytes) = self.file.open()?.ok_or("the file has gone")?;
        let server = &self.engine.server;
        self.engine.begin_loading(bytes).replace_keyspace(source, Origin::File, |_| {
            self.engine.catch_up();
            server
                .settings()
                .replicaof
                .as_ref()
                .map_or(Ok(()), |_| Err("this is now a replica".into()))
        })?;
        Ok(())
    }

    fn save_now(&self) -> Result<(), SnapshotError> {
        let persistence = &self.engine.server.persistence;
        loop {
            // A replica may have begun to load, and half of a keyspace is not worth the last file.
            if persistence.is_loading() {
                return Ok(());
            }
            persistence.cancel_snapshot();
            let snapshot = self.engine.try_snapshot(|cx| cx.begin_save());
            match snapshot.map(|snapshot| self.save(snapshot)) {
                None | Some(Err(SnapshotError::Cancelled)) => {}
                Some(outcome) => return outcome,
            }
        }
    }

    fn save(&self, snapshot: Snapshot) -> Result<(), SnapshotError> {
        let (path, start, changes) = (&self.file.path, Instant::now(), snapshot.changes);
        let outcome = self.file.save(&snapshot);
        drop(snapshot);
        match &outcome {
            Ok(()) => info!(?path, millis = start.elapsed().as_millis(), "saved the snapshot"),
            Err(SnapshotError::Cancelled) => {}
            Err(error) => error!(?path, %error, "cannot save the snapshot"),
        }
        self.engine.server.persistence.end_save(outcome.as_ref().map(|()| changes), self.now());
        outcome
    }

    fn answer(&self, client: Asker, outcome: Result<(), commands::Error>) {
        let core = client.core();
        self.engine.send_errand(core, [core], move |cx| {
            cx.outbox.extend(client.answer(cx.server, outcome));
        });
    }

    fn now(&self) -> u64 {
        self.engine.server.host.millis()
    }
}
