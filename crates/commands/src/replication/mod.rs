//! Replication, without its sockets.
//!
//! On a primary, commands leave `effects`, which are put in one `order` and become the `history`.
//! The `replicas` read it from its `backlog`. On a replica, the link to the primary is `upstream`,
//! and what arrives is cut into `passage`s, which are applied and then join the history unchanged.

mod backlog;
mod effects;
mod failover;
mod guard;
mod history;
mod order;
mod passage;
mod replicas;
mod restart;
pub(crate) mod restate;
mod status;
mod transfer;
mod upstream;
mod waits;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard};

use crossbeam_channel::{Receiver, Sender, unbounded};
use potsherd_keyspace::{Role, Shard, Turn};
use potsherd_settings::{Endpoint, Settings};

pub use self::effects::{Effects, Rank};
pub(crate) use self::failover::Failover;
pub use self::guard::is_empty_after_restart;
pub use self::history::Bookmark;
use self::history::{Author, History};
use self::order::Order;
pub use self::passage::{Passage, Step, Stream, StreamError};
use self::replicas::Replica;
pub(crate) use self::replicas::{Handshake, Request};
pub(crate) use self::restate::{Outcome, Restate};
pub use self::transfer::Transfer;
use self::upstream::Upstream;
pub use self::upstream::{Link, Stage};
pub(crate) use self::waits::Quorum;
use crate::Mail;
use crate::prelude::*;
use crate::state::lock;

pub struct Replication {
    state: Mutex<State>,
    author: Author,
    /// Whether this is a primary that keeps a history.
    is_feeding: AtomicBool,
    /// Whether this is a replica whose link is down.
    is_stale: AtomicBool,
    /// How many replicas count towards `min-replicas-to-write`.
    good_replicas: AtomicUsize,
    seeks_failover_until: AtomicU64,
    /// Whether the server may stop without waiting for its replicas.
    is_hurried: AtomicBool,
    /// While this holds, writes wait.
    is_failing_over: AtomicBool,
    /// The work for the threads that have sockets and files.
    pub links: Receiver<Arc<Link>>,
    pub transfers: Receiver<Transfer>,
    pub failovers: (Sender<u64>, Receiver<u64>),
}

struct State {
    /// Absent until a replica needs one, or the primary has sent its snapshot.
    history: Option<History>,
    order: Order,
    replicas: Vec<Replica>,
    waits: Vec<waits::Wait>,
    upstream: Option<Upstream>,
    failover: Option<Failover>,
    /// Whether the server started with keys, or has been given a primary's.
    has_inherited: bool,
    last_ping: u64,
    last_had_replicas: u64,
    syncs: replicas::Syncs,
    links: Sender<Arc<Link>>,
    transfers: Sender<Transfer>,
}

impl Replication {
    pub(crate) fn new(settings: &Settings) -> Self {
        let ((link_sender, links), (transfer_sender, transfers)) = (unbounded(), unbounded());
        let mut state = State {
            history: None,
            order: Order::default(),
            replicas: Vec::new(),
            waits: Vec::new(),
            upstream: None,
            failover: None,
            has_inherited: false,
            last_ping: 0,
            last_had_replicas: 0,
            syncs: replicas::Syncs::default(),
            links: link_sender,
            transfers: transfer_sender,
        };
        state.follow(settings.replicaof.clone(), false);
        Self {
            state: Mutex::new(state),
            author: Author::new(settings.main_port()),
            is_feeding: false.into(),
            is_stale: settings.replicaof.is_some().into(),
            good_replicas: 0.into(),
            seeks_failover_until: 0.into(),
            is_hurried: false.into(),
            is_failing_over: false.into(),
            failovers: unbounded(),
            links,
            transfers,
        }
    }

    /// While this holds, every round needs a number.
    #[inline]
    pub fn is_feeding(&self) -> bool {
        self.is_feeding.load(Acquire)
    }

    /// The memory that a primary leaves unused, so that its keys also fit a replica with the same
    /// limit. That one has other overheads, and cannot evict.
    #[inline]
    pub(crate) fn margin(&self, maxmemory: usize) -> usize {
        if self.is_feeding() { maxmemory / 32 + (maxmemory / 16).min(4 << 20) } else { 0 }
    }

    /// Whether `admit` can refuse anything.
    #[inline]
    pub fn restricts(settings: &Settings) -> bool {
        settings.replicaof.is_some() || settings.min_replicas_to_write > 0
    }

    /// Whether a client may run a command with these flags now.
    #[inline]
    pub fn admit(&self, flags: Flags, settings: &Settings) -> Result {
        let (writes, is_replica) = (flags.contains(Flags::WRITE), settings.replicaof.is_some());
        if writes && is_replica {
            Err(Error::ReadOnly)
        } else if writes
            && settings.min_replicas_max_lag > 0
            && self.good_replicas.load(Relaxed) < settings.min_replicas_to_write
        {
            Err(Error::Coded("NOREPLICAS Not enough good replicas to write."))
        } else if !settings.replica_serve_stale_data
            && !flags.contains(Flags::STALE)
            && self.is_stale.load(Relaxed)
        {
            Err(Error::PrimaryDown)
        } else {
            Ok(())
        }
    }

    /// Has effects join the history from now on. Every shard must be in hand.
    fn start_feeding(&self, state: &mut State, shards: &mut [Box<Shard>], now: u64) {
        let id = self.author.new_id();
        match &mut state.history {
            Some(history) => history.rename(id),
            None => state.history = Some(History::starting_at(Bookmark { id, offset: 0, db: 0 })),
        }
        state.history.iter_mut().for_each(|history| history.db = None);
        state.order = Order::after(shards[0].turn().round);
        (state.last_ping, state.last_had_replicas) = (now, now);
        shards.iter_mut().for_each(|shard| shard.keep_journal(true));
        self.is_feeding.store(true, Release);
    }

    /// Each shard learns of it when it next reports.
    fn forget_history(&self, state: &mut State, outbox: &mut Vec<Mail>) {
        self.is_feeding.store(false, Release);
        (state.history, state.order) = (None, Order::default());
        state.drop_replicas(outbox);
        state.waits.iter_mut().for_each(waits::Wait::start_over);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl Context<'_> {
    /// Keeps the links alive and within their limits. Call it several times a second.
    pub fn tend_replicas(&mut self) {
        let (replication, now, settings) = (&self.server.replication, self.now, self.settings);
        let state = &mut *replication.state();
        state.review_replicas(now, settings, self.outbox);
        state.settle_waits(self);
        replication.count_good_replicas(state, now, settings);
        if !state.replicas.is_empty() {
            state.last_had_replicas = now;
        }
        let has_passed = |then: u64, seconds: u32| now.abs_diff(then) >= u64::from(seconds) * 1000;
        let ttl = settings.repl_backlog_ttl;
        if let Some(history) = state.history.as_mut().filter(|_| replication.is_feeding()) {
            if ttl > 0 && has_passed(state.last_had_replicas, ttl) {
                replication.forget_history(state, self.outbox);
            } else if has_passed(state.last_ping, settings.repl_ping_replica_period) {
                state.last_ping = now;
                // During a pause the offset stands still, so that it can be compared.
                if !self.server.holds_all_writes(now) && !state.replicas.is_empty() {
                    history.backlog.append(b"*1\r\n$4\r\nPING\r\n");
                }
            }
        }
        state.pass_on(self);
    }

    /// Ends a primary's spell of work on the shards in hand, before anyone else can use them.
    pub fn report_effects(&mut self) {
        let mut turn = None;
        for shard in self.shards.iter_mut() {
            turn = Some(*shard.turn());
            shard.turn().reports = 0;
        }
        self.effects.rank = Rank::AFTERWARDS;
        self.effects.add_lapses(self.shards);
        self.report_at(turn);
    }

    /// Brings the history up to this very job. Every shard must be in hand.
    fn report_early(&mut self) {
        self.effects.add_lapses(self.shards);
        self.report_at(None);
    }

    /// With no turn, the effects follow all that have been reported.
    fn report_at(&mut self, turn: Option<Turn>) {
        let (replication, report) = (&self.server.replication, &mut self.effects.report);
        if report.effects.is_empty() && turn.is_none_or(|turn| turn.reports == 0) {
            return;
        }
        let state = &mut *replication.state();
        let Some(history) = state.history.as_mut().filter(|_| replication.is_feeding()) else {
            report.clear();
            return self.shards.iter_mut().for_each(|shard| shard.keep_journal(false));
        };
        state.order.take(turn.unwrap_or(state.order.last_turn()), report, history);
        // A script that never ends holds up every round after its own.
        if (1..=state.order.waiting_bytes() as u64).contains(&replicas::limit(self.settings).hard) {
            tracing::warn!("too many writes wait behind a long script, so the replicas start over");
            replication.forget_history(state, self.outbox);
        }
        state.pass_on(self);
    }

    /// Becomes a replica, or a primary. Every shard must be in hand.
    pub(crate) fn change_primary(&mut self, primary: Option<Endpoint>) {
        let (server, replication) = (self.server, &self.server.replication);
        self.report_early();
        let settings =
            Settings { replicaof: primary.clone(), ..Settings::clone(&server.settings()) };
        self.configure(settings);
        self.shards.iter_mut().for_each(|shard| shard.keep_journal(false));
        replication.is_stale.store(primary.is_some(), Relaxed);
        replication.seeks_failover_until.store(0, Relaxed);

        let mut state = replication.state();
        replication.is_feeding.store(false, Release);
        // They come back at once, and learn the history's new name.
        state.drop_replicas(self.outbox);
        if primary.is_none() && state.history.is_some() {
            replication.start_feeding(&mut state, self.shards, self.now);
        }
        state.follow(primary, true);
        drop(state);
        self.role = self.shards[0].role();
        if self.role == Role::Replica {
            self.dismiss_blocked_clients();
        }
    }

    fn dismiss_blocked_clients(&mut self) {
        const REASON: &str = "UNBLOCKED force unblock from blocking operation, instance state \
                              changed (master -> replica?)";
        for client in self.server.clients() {
            let waiter = client.profile().waiter.clone();
            let error = Some(Error::Coded(REASON));
            self.outbox.extend(waiter.and_then(|waiter| waiter.give_up(self.server, error)));
        }
        self.server.replication.state().waits.clear();
    }
}
