//! What the admin port asks of the cores.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use potsherd_commands::report::Report;
use potsherd_commands::{Cluster, Context, as_metrics};
use potsherd_engine::Engine;
use tokio::sync::{Mutex, oneshot};

use crate::host::Process;

/// A shard that takes longer than this to answer is stuck.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub(super) enum Unwell {
    #[error("a shard does not answer")]
    Stuck,
    #[error("a script is running")]
    Busy,
    #[error("loading")]
    Loading,
    #[error("draining")]
    Draining,
    #[error("a replica that has yet to sync")]
    Unsynced,
    #[error("not among the cluster's members")]
    Unlisted,
}

pub(super) struct Probes {
    pub(super) engine: &'static Engine,
    process: Arc<Process>,
    /// An errand holds one of these until it has run, so that none pile up behind a stuck one. One
    /// that needs shards may be waiting for a script, which must not hold up the others.
    with_shards: Arc<Mutex<()>>,
    without_shards: Arc<Mutex<()>>,
}

impl Probes {
    pub(super) fn new(engine: &'static Engine, process: Arc<Process>) -> Self {
        Self { engine, process, with_shards: Arc::default(), without_shards: Arc::default() }
    }

    /// Each core must take its shard from the shard's inbox, as a command would.
    pub(super) async fn liveness(&self) -> Result<(), Unwell> {
        for core in 0..self.engine.server.placement.shards {
            self.ask(core, core..core + 1, |_| ()).await?;
        }
        Ok(())
    }

    pub(super) fn readiness(&self) -> Result<(), Unwell> {
        let server = &self.engine.server;
        match () {
            _ if self.process.is_leaving() => Err(Unwell::Draining),
            _ if server.persistence.is_loading() => Err(Unwell::Loading),
            _ if server.replication.has_never_synced() => Err(Unwell::Unsynced),
            _ if !server.cluster.iter().all(Cluster::is_listed) => Err(Unwell::Unlisted),
            _ => Ok(()),
        }
    }

    pub(super) async fn metrics(&self) -> Result<String, Unwell> {
        Ok(as_metrics(&self.ask_all(|cx| cx.info_pages()).await?))
    }

    pub(super) async fn report(&self) -> Result<Report, Unwell> {
        self.ask_all(|cx| (!cx.shards.is_empty()).then(|| Report::of(cx)))
            .await?
            .ok_or(Unwell::Busy)
    }

    async fn ask_all<T: Send + 'static>(&self, errand: fn(&mut Context) -> T) -> Result<T, Unwell> {
        // Borrowing every shard would stop them all for as long as one was stuck.
        self.liveness().await?;
        self.ask(0, 0..self.engine.server.placement.shards, errand).await
    }

    /// While a long script runs, the errand gets no shards, and only its core has to answer.
    async fn ask<T: Send + 'static>(
        &self,
        core: usize,
        shards: Range<usize>,
        errand: fn(&mut Context) -> T,
    ) -> Result<T, Unwell> {
        let has_script = || self.engine.server.long_runs.has_any();
        if !has_script() {
            let outcome = self.send(core, shards, errand).await;
            if outcome.is_ok() || !has_script() {
                return outcome;
            }
        }
        self.send(core, 0..0, errand).await
    }

    async fn send<T: Send + 'static>(
        &self,
        core: usize,
        shards: Range<usize>,
        errand: fn(&mut Context) -> T,
    ) -> Result<T, Unwell> {
        let lane = if shards.is_empty() { &self.without_shards } else { &self.with_shards };
        let exchange = async {
            let (turn, (answer, answered)) = (lane.clone().lock_owned().await, oneshot::channel());
            self.engine.send_errand(core, shards, move |cx| {
                let _ = answer.send(errand(cx));
                drop(turn);
            });
            answered.await.ok()
        };
        tokio::time::timeout(PATIENCE, exchange).await.ok().flatten().ok_or(Unwell::Stuck)
    }
}
