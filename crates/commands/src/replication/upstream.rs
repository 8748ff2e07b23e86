//! A replica's link to its primary, as the thread that holds the socket reports it.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use potsherd_keyspace::Db;
use potsherd_settings::Endpoint;

use super::history::History;
use super::{Bookmark, Passage, Replication, State, Step};
use crate::prelude::*;
use crate::{Client, ClientAddress, Peer, Server};

/// One spell of following one primary, over any number of connections.
pub struct Link {
    pub primary: Endpoint,
    /// Whether REPLICAOF asked for it, which is consent to losing the present keys.
    pub was_commanded: bool,
    /// When bytes last arrived.
    pub last_heard: AtomicU64,
    /// It is set with every shard in hand, so all the parts of a round agree on it.
    is_retired: AtomicBool,
}

impl Link {
    pub fn is_retired(&self) -> bool {
        self.is_retired.load(Acquire)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Down,
    Greeting,
    Syncing,
    Up,
}

pub(super) struct Upstream {
    pub(super) link: Arc<Link>,
    pub(super) stage: Stage,
    /// When it was last up, if ever.
    pub(super) went_down: Option<u64>,
    pub(super) failure: Option<String>,
}

impl State {
    pub(super) fn follow(&mut self, primary: Option<Endpoint>, was_commanded: bool) {
        self.upstream.take().inspect(|old| old.link.is_retired.store(true, Release));
        let Some(primary) = primary else { return };
        let link = Link { primary, was_commanded, last_heard: 0.into(), is_retired: false.into() };
        let link = Arc::new(link);
        self.links.send(link.clone()).expect("the receiver is kept beside the state");
        self.upstream = Some(Upstream { link, stage: Stage::Down, went_down: None, failure: None });
    }
}

impl Replication {
    pub fn has_never_synced(&self) -> bool {
        let state = self.state();
        state.upstream.is_some() && state.history.is_none()
    }

    /// Where the keys are in their history, if they have one.
    pub fn bookmark(&self) -> Option<Bookmark> {
        self.state().history.as_ref().map(History::bookmark)
    }
}

impl Server {
    /// Lists the link among the clients, where CLIENT KILL can end it. It is in no core's slot.
    pub fn register_primary(&self, peer: Peer, now: u64) -> Arc<Client> {
        let client = self.register(0, usize::MAX, peer, now);
        client.profile().is_primary = true;
        client
    }

    pub fn is_registered(&self, client: ClientAddress) -> bool {
        self.client(client.id).is_some()
    }
}

impl Context<'_> {
    /// Returns false, having done nothing, if the link is retired.
    fn for_link(&mut self, link: &Link, change: impl FnOnce(&mut Self, &mut State)) -> bool {
        let state = &mut *self.server.replication.state();
        (!link.is_retired()).then(|| change(self, state)).is_some()
    }

    /// `failure` is why the link is down, for INFO.
    pub fn set_stage(&mut self, link: &Link, stage: Stage, failure: Option<String>) {
        self.for_link(link, |cx, state| {
            let upstream = state.upstream.as_mut().expect("the link is not retired");
            if std::mem::replace(&mut upstream.stage, stage) == Stage::Up {
                upstream.went_down = Some(cx.now);
            }
            upstream.failure = failure.or(upstream.failure.take()).filter(|_| stage != Stage::Up);
            cx.server.replication.is_stale.store(stage != Stage::Up, Relaxed);
            if matches!(stage, Stage::Syncing | Stage::Up) {
                cx.server.replication.end_failover(state);
            }
        });
    }

    /// With no bookmark, the keys are at no point of any history.
    pub fn restart_history(&mut self, link: &Link, bookmark: Option<Bookmark>) -> bool {
        self.for_link(link, |cx, state| {
            state.has_inherited |= bookmark.is_some();
            state.history = bookmark.map(History::starting_at);
            state.drop_replicas(cx.outbox);
        })
    }

    /// The primary goes on from where the history ends, under this name.
    pub fn continue_history(&mut self, link: &Link, id: &str) {
        self.for_link(link, |cx, state| {
            if let Some(history) = state.history.as_mut().filter(|history| history.id != id) {
                history.rename(id.to_owned());
                state.drop_replicas(cx.outbox);
            }
        });
    }

    /// Shows a passage's commands to any monitors.
    pub fn show_passage(&mut self, primary: ClientAddress, passage: &Passage) {
        let server = self.server;
        let Some(client) = server.is_monitored().then(|| server.client(primary.id)).flatten()
        else {
            return;
        };
        for Step { command, db, base, args } in &passage.steps {
            let (bytes, spans) = (&passage.bytes[*base..], &passage.spans[args.clone()]);
            let args = Args::new(bytes, spans, &server.placement.hasher, None);
            server.show_monitors((*db, &client.peer), command, &args, self.outbox);
        }
    }

    /// Adds bytes from the primary to the history. `db` is the database selected at their end.
    pub fn relay(&mut self, link: &Link, bytes: &[u8], db: Db) {
        self.for_link(link, |cx, state| {
            let history = state.history.as_mut().expect("a link that streams has a history");
            history.backlog.append(bytes);
            (history.db, history.last_effect) = (Some(db), history.backlog.end());
            state.pass_on(cx);
        });
    }
}
