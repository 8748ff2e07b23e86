//! FAILOVER: a primary holds writes until a replica has them all, and then changes places with it.

use std::sync::atomic::Ordering::{Acquire, Release};

use potsherd_settings::Endpoint;
use tracing::{info, warn};

use super::replicas::Replica;
use super::{Replication, State};
use crate::prelude::*;

#[derive(Default)]
pub(crate) struct Failover {
    /// Absent if any replica will do.
    pub(crate) target: Option<Endpoint>,
    pub(crate) deadline: Option<u64>,
    /// Whether to go ahead at the deadline.
    pub(crate) is_forced: bool,
    pub(crate) id: u64,
}

impl Replica {
    fn endpoint(&self) -> Endpoint {
        Endpoint { host: self.host.clone(), port: self.handshake.port }
    }
}

impl State {
    pub(super) fn failover_state(&self) -> &'static str {
        match (&self.failover, &self.upstream) {
            (None, _) => "no-failover",
            (Some(_), None) => "waiting-for-sync",
            (Some(_), Some(_)) => "failover-in-progress",
        }
    }
}

impl Replication {
    #[inline]
    pub fn is_failing_over(&self) -> bool {
        self.is_failing_over.load(Acquire)
    }

    pub(super) fn end_failover(&self, state: &mut State) {
        state.failover = None;
        self.is_failing_over.store(false, Release);
    }
}

impl Context<'_> {
    pub(crate) fn start_failover(&mut self, failover: Failover) -> Result {
        let replication = &self.server.replication;
        let state = &mut *replication.state();
        let is_target = |it: &&Replica| Some(it.endpoint()) == failover.target;
        let refusal = match (&failover.target, state.replicas.iter().find(is_target)) {
            _ if state.failover.is_some() => "FAILOVER already in progress.",
            _ if state.upstream.is_some() => "FAILOVER is not valid when server is a replica.",
            _ if state.replicas.is_empty() => "FAILOVER requires connected replicas.",
            (target, _)
                if failover.is_forced && (target.is_none() || failover.deadline.is_none()) =>
            {
                "FAILOVER with force option requires both a timeout and target HOST and IP."
            }
            (Some(_), None) => "FAILOVER target HOST and PORT is not a replica.",
            (_, Some(replica)) if !replica.is_online() => "FAILOVER target replica is not online.",
            _ => {
                info!("holding writes for a failover");
                let id = fastrand::u64(..);
                state.failover = Some(Failover { id, ..failover });
                replication.is_failing_over.store(true, Release);
                _ = replication.failovers.0.send(id);
                return Ok(());
            }
        };
        Err(Error::Plain(refusal))
    }

    /// Returns whether that failover is still under way. Every shard must be in hand, and no write
    /// that was planned before it started may be still to come.
    pub fn advance_failover(&mut self, id: u64) -> bool {
        self.report_early();
        let state = self.server.replication.state();
        let Some(failover) = state.failover.as_ref().filter(|it| it.id == id) else { return false };
        let is_late = failover.deadline.is_some_and(|deadline| self.now >= deadline);
        let has_everything =
            |it: &&Replica| it.handshake.port > 0 && it.acknowledged == Some(state.offset());
        let mut ready = state.replicas.iter().filter(has_everything).map(Replica::endpoint);
        let successor = ready
            .find(|it| failover.target.as_ref().is_none_or(|target| target == it))
            .or(failover.target.clone().filter(|_| is_late && failover.is_forced));
        let step = match (&state.upstream, successor) {
            (Some(upstream), _) => upstream.failure.clone().map_or(Ok(None), Err),
            (None, None) if is_late => Err("no replica has caught up in time".into()),
            (None, successor) => Ok(successor),
        };
        drop(state);
        match step {
            Ok(None) => {}
            Ok(Some(primary)) => {
                info!(%primary, "handing over to a replica");
                self.change_primary(Some(primary));
            }
            Err(reason) => _ = self.abort_failover(&reason),
        }
        true
    }

    /// Every shard must be in hand.
    pub(crate) fn abort_failover(&mut self, reason: &str) -> Result {
        let replication = &self.server.replication;
        let mut state = replication.state();
        state.failover.as_ref().ok_or(Error::Plain("No failover in progress."))?;
        let has_stepped_down = state.upstream.is_some();
        replication.end_failover(&mut state);
        drop(state);
        warn!(reason, "the failover is off, and this server stays the primary");
        if has_stepped_down {
            self.change_primary(None);
        }
        Ok(())
    }

    /// For the PSYNC of a primary that is handing over. Every shard must be in hand.
    pub(crate) fn take_over(&mut self, history: &[u8]) -> Result {
        let state = self.server.replication.state();
        if state.upstream.is_none() {
            return Err(Error::Plain("PSYNC FAILOVER can't be sent to a master."));
        }
        if state.history_id(self.server).as_bytes() != history {
            return Err(Error::Plain("PSYNC FAILOVER replid must match my replid."));
        }
        drop(state);
        info!("becoming a primary, as the old one has asked");
        self.change_primary(None);
        Ok(())
    }
}
