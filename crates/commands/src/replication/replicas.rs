//! The replicas of this server: how far each has got, and what it is sent next.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use potsherd_resp::Output;
use potsherd_settings::{OutputLimit, Settings};
use tracing::{info, warn};

use super::backlog::BLOCK;
use super::transfer::{Pipe, Transfer};
use super::{Replication, State};
use crate::prelude::*;
use crate::{Client, Counter, Letter, Mail};

/// About how much a replica's connection is given at a time. It must stay under the amount of
/// unsent output that would keep the connection's acknowledgements from running.
const PIECE: usize = 128 << 10;

/// What a connection has said of itself with REPLCONF.
#[derive(Clone, Default)]
pub(crate) struct Handshake {
    pub(crate) host: Option<String>,
    pub(crate) port: u16,
    /// It takes a snapshot that ends in a mark, whose length is not known in advance.
    pub(crate) takes_mark: bool,
    /// It can be told that the history has a new name.
    pub(crate) takes_new_id: bool,
    /// It has checked for itself that this server has not lost the data that it has.
    pub(crate) guards_itself: bool,
    pub(crate) wants_snapshot_only: bool,
    pub(crate) wants_no_keys: bool,
    pub(crate) wants_no_functions: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Request<'a> {
    /// SYNC, which gets no greeting and sends no acknowledgements.
    Everything,
    /// PSYNC. The offset is of the first byte that it lacks, counting from one.
    From { id: &'a [u8], offset: i64 },
}

#[derive(Default)]
pub(super) struct Syncs {
    pub(super) full: u64,
    pub(super) partial: u64,
    pub(super) partial_refused: u64,
}

pub(super) enum Phase {
    /// Its snapshot has yet to come out of the pipe.
    Waiting(Pipe),
    Receiving(Pipe),
    /// It looks for the snapshot's mark at the end of a read, so nothing follows until it speaks.
    Loading,
    Online,
}

pub(super) struct Replica {
    pub(super) client: Arc<Client>,
    pub(super) host: String,
    pub(super) handshake: Handshake,
    pub(super) speaks_psync: bool,
    pub(super) phase: Phase,
    /// To be sent before anything else.
    pub(super) greeting: Vec<u8>,
    /// The offset up to which it has been sent the history, or is getting it in its snapshot.
    pub(super) sent: Option<u64>,
    pub(super) acknowledged: Option<u64>,
    /// How much of that is in its append-only file, if it keeps one.
    pub(super) on_disk: Option<u64>,
    /// When it last spoke or took some of its snapshot; or while it waits, was last kept alive.
    pub(super) last_heard: u64,
    /// Whether its core has found nothing to send, and will not look again unless it gets mail.
    is_idle: bool,
    overfull_since: Option<u64>,
}

impl Replica {
    pub(super) fn name(&self) -> String {
        format!("{}:{}", self.host, self.handshake.port)
    }

    pub(super) fn rouse(&mut self, outbox: &mut Vec<Mail>) {
        if std::mem::take(&mut self.is_idle) {
            outbox.push(Mail { to: self.client.address, letter: Letter::Replicate });
        }
    }

    pub(super) fn is_online(&self) -> bool {
        matches!(self.phase, Phase::Online)
    }

    pub(super) fn lag_seconds(&self, now: u64) -> u64 {
        now.saturating_sub(self.last_heard) / 1000
    }

    fn dismiss(&self, reason: &str, outbox: &mut Vec<Mail>) {
        warn!(replica = self.name(), "disconnecting a replica, because {reason}");
        outbox.push(Mail { to: self.client.address, letter: Letter::Close });
    }
}

/// How far a replica may fall behind. What it has yet to read counts towards `maxmemory`, so a
/// larger share of that could have a slow replica evict the whole cache.
pub(super) fn limit(settings: &Settings) -> OutputLimit {
    let OutputLimit { hard, soft, seconds } = settings.client_output_buffer_limit.replica;
    let hard = [hard, settings.maxmemory / 4].into_iter().filter(|bytes| *bytes > 0).min();
    // A replica that has just come back may be a whole backlog behind.
    let backlog = settings.repl_backlog_size.saturating_add(2 * BLOCK as u64);
    OutputLimit { hard: hard.map_or(0, |hard| hard.max(backlog)), soft, seconds }
}

impl State {
    pub(super) fn replica(&mut self, id: u64) -> Option<&mut Replica> {
        self.replicas.iter_mut().find(|replica| replica.client.address.id == id)
    }

    pub(super) fn drop_replicas(&mut self, outbox: &mut Vec<Mail>) {
        for replica in self.replicas.drain(..) {
            replica.dismiss("this server's history has changed", outbox);
        }
    }

    /// Does what is due after the history has grown.
    pub(super) fn pass_on(&mut self, cx: &mut Context) {
        let (now, settings, outbox) = (cx.now, cx.settings, &mut *cx.outbox);
        self.aim_waits();
        let Some(history) = &mut self.history else { return };
        let (end, limit) = (history.backlog.end(), limit(settings));
        let mut needed_from = end.saturating_sub(settings.repl_backlog_size);
        self.replicas.retain_mut(|replica| {
            let sent = replica.sent.unwrap_or(end);
            if limit.is_exceeded(end - sent, &mut replica.overfull_since, now) {
                cx.counters.add(Counter::OutputLimitDisconnections, 1);
                replica.dismiss(
                    "it is too far behind for client-output-buffer-limit or maxmemory",
                    outbox,
                );
                return false;
            }
            if sent < end && replica.is_online() {
                replica.rouse(outbox);
            }
            needed_from = needed_from.min(sent);
            true
        });
        history.backlog.trim(needed_from);
    }

    pub(super) fn review_replicas(
        &mut self,
        now: u64,
        settings: &Settings,
        outbox: &mut Vec<Mail>,
    ) {
        self.replicas.retain_mut(|replica| {
            if let Phase::Loading = replica.phase {
                // It sends empty lines, which are no requests.
                replica.last_heard = replica.client.last_active.load(Relaxed);
            }
            let silence = replica.lag_seconds(now);
            match replica.phase {
                Phase::Waiting(_) if silence > 0 => {
                    replica.last_heard = now;
                    replica.greeting.push(b'\n');
                    replica.rouse(outbox);
                }
                Phase::Online if replica.acknowledged.is_none() => {}
                _ if silence > settings.repl_timeout.into() => {
                    replica.dismiss("it has been silent for longer than repl-timeout", outbox);
                    return false;
                }
                _ => {}
            }
            true
        });
    }
}

impl Replication {
    /// Writes out what a replica's connection should send next. Returns false once it should close.
    pub fn pull(&self, id: u64, now: u64, output: &mut Output) -> bool {
        let State { replicas, history, .. } = &mut *self.state();
        let Some(replica) = replicas.iter_mut().find(|replica| replica.client.address.id == id)
        else {
            return false;
        };
        output.extend(&std::mem::take(&mut replica.greeting));
        while output.len() < PIECE
            && matches!(replica.phase, Phase::Waiting(_) | Phase::Receiving(_))
        {
            match replica.pull_snapshot(now, output) {
                Some(true) => {}
                Some(false) => break,
                None => return false,
            }
        }
        if let (Phase::Online, Some(sent), Some(history)) =
            (&replica.phase, &mut replica.sent, history)
        {
            output.reserve(((history.backlog.end() - *sent) as usize).min(PIECE + BLOCK));
            for bytes in history.backlog.read(*sent) {
                if output.len() >= PIECE {
                    break;
                }
                output.extend(bytes);
                *sent += bytes.len() as u64;
            }
        }
        replica.is_idle = output.is_empty();
        true
    }

    pub fn replicas(&self) -> usize {
        self.state().replicas.len()
    }

    pub(crate) fn detach(&self, id: u64) {
        for replica in
            self.state().replicas.extract_if(.., |replica| replica.client.address.id == id)
        {
            info!(replica = replica.name(), "a replica has gone");
        }
    }

    pub(super) fn count_good_replicas(&self, state: &State, now: u64, settings: &Settings) {
        let most = u64::from(settings.min_replicas_max_lag);
        let good = state.replicas.iter().filter(|it| it.is_online() && it.lag_seconds(now) <= most);
        self.good_replicas.store(good.count(), Relaxed);
    }
}

impl Context<'_> {
    /// Makes the connection a replica.
    pub(crate) fn attach_replica(&mut self, request: Request) -> Result {
        let (replication, client) = (&self.server.replication, self.session().client.clone());
        let handshake = client.profile().handshake.as_deref().cloned().unwrap_or_default();
        let state = &mut *replication.state();
        if state.failover.is_some() {
            return Err(Error::Coded("NOMASTERLINK Can't SYNC while failing over"));
        }
        if replication.is_stale.load(Relaxed) {
            return Err(Error::Coded("NOMASTERLINK Can't SYNC while not connected with my master"));
        }
        let mut replica = Replica {
            host: handshake.host.clone().unwrap_or_else(|| client.peer.remote.ip().to_string()),
            client,
            handshake,
            speaks_psync: request != Request::Everything,
            phase: Phase::Online,
            greeting: Vec::new(),
            sent: None,
            acknowledged: None,
            on_disk: None,
            last_heard: self.now,
            is_idle: true,
            overfull_since: None,
        };
        if let Request::From { id, offset } = request
            && !replica.handshake.wants_snapshot_only
        {
            let offset = u64::try_from(offset).ok().and_then(|offset| offset.checked_sub(1));
            match state.history.as_ref().zip(offset) {
                Some((history, offset)) if history.continues(id, offset) => {
                    let id = if replica.handshake.takes_new_id { &*history.id } else { "" };
                    replica.greeting =
                        [format!("+CONTINUE {id}").trim_end(), "\r\n"].concat().into();
                    replica.sent = Some(offset);
                }
                _ if !replica.handshake.guards_itself => self.guard_replica(state, id, &replica)?,
                _ => {}
            }
            state.syncs.partial_refused += u64::from(replica.sent.is_none() && id != b"?");
        }
        if replica.sent.is_some() {
            info!(replica = replica.name(), "a replica goes on where it left off");
            state.syncs.partial += 1;
            replica.rouse(self.outbox);
        } else {
            info!(replica = replica.name(), "a replica needs a snapshot");
            state.syncs.full += 1;
            let (transfer, pipe) = Transfer::new(&replica);
            replica.phase = Phase::Waiting(pipe);
            state.transfers.send(transfer).expect("the receiver is kept beside the state");
        }
        state.replicas.push(replica);
        Ok(())
    }

    /// For REPLCONF ACK.
    pub(crate) fn acknowledge(&mut self, offset: u64, on_disk: Option<u64>) {
        let (id, replication) = (self.session().client.address.id, &self.server.replication);
        let state = &mut *replication.state();
        let Some(replica) = state.replica(id) else { return };
        if matches!(replica.phase, Phase::Loading) {
            info!(replica = replica.name(), "a replica has loaded its snapshot");
            replica.phase = Phase::Online;
            replica.rouse(self.outbox);
        }
        if replica.is_online() {
            (replica.acknowledged, replica.last_heard) =
                (replica.acknowledged.max(Some(offset)), self.now);
            replica.on_disk = replica.on_disk.max(on_disk);
        }
        replication.count_good_replicas(state, self.now, self.settings);
        state.settle_waits(self);
    }
}
