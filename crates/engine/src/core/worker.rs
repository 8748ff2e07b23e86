//! Runs commands on the shards that a core has in hand.

use std::sync::Arc;

use potsherd_commands::{
    Args, ClientAddress, Command, Context, Counters, Effects, Mail, Overseer, Pause, Route,
    Session, Table,
};
use potsherd_keyspace::{Role, Shard};
use potsherd_resp::Reply;
use potsherd_settings::Settings;

use slab::Slab;

use super::jobs::Runner;
use super::prefetch::{self, LOAN_GROUP};
use super::scripts::{Coroutines, Sessions};
use crate::Engine;
use crate::budget::{Admission, Limit};
use crate::connection::Connection;
use crate::round::{Part, Requests, Round};
use crate::router::{Notice, Stamp, Station, Work};
use crate::sync::{Rule, follows, preemption_point};

/// Up to this many jobs take less time than waking the core whose shard they are for.
const CHEAPER_THAN_WAKING: usize = 256;
/// So many jobs could bring keys faster than the expiry sampler's share of the core takes them.
const WORTH_A_STEP: usize = 128;

pub(crate) struct Worker<'e> {
    pub(crate) engine: &'e Engine,
    pub(crate) table: &'static Table,
    pub(crate) index: usize,
    pub(crate) now: Stamp,
    pub(crate) settings: Arc<Settings>,
    settings_version: u64,
    pub(crate) limit: Option<Limit>,
    /// Reserved memory that no write has claimed yet.
    pub(crate) credit: usize,
    /// Commands that have yet to be added to the shared count.
    pub(crate) commands: usize,
    pub(crate) outbox: Vec<Mail>,
    effects: Effects,
    /// Whether the jobs in hand come from the primary.
    is_applying: bool,
    pub(crate) pause: Option<Pause>,
    pub(crate) is_loading: bool,
    /// Whether writes are refused because the last save failed.
    pub(crate) cannot_save: bool,
    /// Whether a script is paused on any core.
    pub(crate) sees_long_scripts: bool,
    pub(super) coroutines: Coroutines,
    /// Only the worker inside a coroutine has one.
    pub(super) overseer: Option<&'e dyn Overseer>,
}

impl<'e> Worker<'e> {
    pub(crate) fn new(engine: &'e Engine, index: usize) -> Self {
        Self {
            engine,
            table: Table::get(),
            index,
            now: engine.router.read_clock(),
            settings_version: engine.server.settings_version(),
            settings: engine.server.settings(),
            limit: None,
            credit: 0,
            commands: 0,
            outbox: Vec::new(),
            effects: Effects::default(),
            is_applying: false,
            pause: None,
            is_loading: false,
            cannot_save: false,
            sees_long_scripts: false,
            coroutines: Coroutines::default(),
            overseer: None,
        }
    }

    pub(crate) fn counters(&self) -> &'e Counters {
        self.engine.server.counters(self.index)
    }

    pub(crate) fn refresh(&mut self) {
        self.now = self.engine.router.read_clock();
        self.refresh_settings();
    }

    #[inline]
    pub(super) fn refresh_settings(&mut self) {
        let server = &self.engine.server;
        let version = server.settings_version();
        if version != self.settings_version {
            (self.settings_version, self.settings) = (version, server.settings());
            self.engine.budget.settings_changed();
        }
        self.sees_long_scripts = server.long_runs.has_any();
        self.is_loading = server.persistence.is_loading();
        self.cannot_save = server.persistence.refuses_writes(&self.settings);
        self.pause = server.pause(self.now.millis());
        self.limit = Limit::of(server, self.settings.maxmemory);
    }

    /// Whether the sampler may run. It could find a value of which only a part has been loaded.
    pub(super) fn may_expire(&self) -> bool {
        !self.pause.is_some_and(Pause::holds_all_writes)
            && !self.is_loading
            && self.engine.server.switches.samples_expiry()
    }

    /// Replaces the core's credit with at least `need`, if that fits.
    pub(crate) fn reserve(&mut self, need: usize) -> Admission {
        self.return_credit();
        let reserve = |limit| self.engine.budget.reserve(need, limit);
        let admission = self.limit.map_or(Admission::Refused, reserve);
        if let Admission::Granted(credit) = admission {
            self.credit = credit;
            self.engine.budget.granted(self.index, credit);
        }
        admission
    }

    pub(crate) fn return_credit(&mut self) {
        self.engine.budget.release(std::mem::take(&mut self.credit));
    }

    /// Sees that another core's shard will do the `jobs` that it has just been given.
    pub(super) fn summon(&mut self, shard: usize, jobs: usize) {
        let router = &self.engine.router;
        if shard == self.index || !router.is_asleep(shard) {
            return;
        }
        if jobs > CHEAPER_THAN_WAKING {
            return router.ring(shard);
        }
        self.serve(shard);
        if self.engine.budget.must_reclaim(shard, self.limit) {
            router.ring(shard);
        }
    }

    pub(super) fn relieve_pressure(&mut self) {
        let Engine { budget, router, server, .. } = self.engine;
        if budget.is_pressed(self.limit) {
            let others = (0..server.placement.shards).filter(|shard| *shard != self.index);
            others.filter(|it| budget.must_reclaim(*it, self.limit)).for_each(|it| router.ring(it));
        }
        let Some(shard) = budget.next_to_evict(self.limit) else { return };
        if shard != self.index && router.is_asleep(shard) {
            if let Station { shard: Some(shard), time, .. } = &mut *router.station(shard) {
                self.settle(std::slice::from_mut(shard), *time);
            }
            budget.next_to_evict(self.limit).inspect(|shard| router.ring(*shard));
        }
    }

    pub(super) fn serve(&mut self, shard: usize) {
        if self.engine.router.queued(shard) > 0 {
            self.drain(shard, &mut self.engine.router.station(shard));
        }
    }

    /// Does the work that is in a shard's inbox now, or as far as a request to lend the shard.
    pub(super) fn drain(&mut self, index: usize, station: &mut Station) {
        let router = &self.engine.router;
        for _ in 0..router.queued(index) {
            let Some(shard) = &mut station.shard else {
                if !follows(Rule::Lend)
                    && let Some((work, ..)) = router.take_work(index)
                {
                    let mut work = Some(work);
                    router.publish(&[index], false, |_| work.take().expect("there is one shard"));
                }
                break;
            };
            let Some((work, stamp, turn)) = router.take_work(index) else { break };
            if turn.round > 0 {
                *shard.turn() = turn;
            }
            station.time = station.time.max(stamp);
            match work {
                Work::Run(part) if part.has_scripts() => self.run_part_with_scripts(station, part),
                Work::Run(part) => self.run_part(shard, part, station.time),
                Work::Lend { core, round } => {
                    let shard = station.shard.take().expect("it was here a moment ago");
                    router.send(core, Notice::Loan { round, shard, stamp: station.time });
                }
            }
        }
    }

    pub(super) fn run_part(&mut self, shard: &mut Box<Shard>, mut part: Box<Part>, now: Stamp) {
        let requests = part.requests.take().expect("a published part has its requests");
        self.run_jobs(std::slice::from_mut(shard), &requests, &mut part, now, None);
        drop(requests);
        self.engine.router.send(part.core, Notice::Done(part));
    }

    /// Runs a round whose shards have all arrived, and gives them back.
    pub(super) fn run_loan(
        &mut self,
        round: &mut Round,
        now: Stamp,
        connections: &mut Slab<Connection>,
    ) {
        let Round { borrowed, shared: Some(requests), parts, shards, ready_key, .. } = round else {
            unreachable!("the round was published")
        };
        borrowed.sort_unstable_by_key(|shard| shard.index());
        if let Some((db, name)) = ready_key.take() {
            let key = self.engine.server.placement.hasher.key(&name);
            borrowed.iter_mut().for_each(|shard| shard.signal(db, key));
        }
        if let Some(errand) = round.errand.take() {
            self.run_errand(borrowed, now, errand);
        }
        self.run_jobs(borrowed, requests, parts[0].get_or_insert_default(), now, Some(connections));
        self.give_back(borrowed, shards);
    }

    #[expect(clippy::vec_box, reason = "shards travel between cores in their boxes")]
    pub(super) fn give_back(&mut self, borrowed: &mut Vec<Box<Shard>>, shards: &[usize]) {
        for shard in borrowed.drain(..) {
            let index = shard.index();
            let mut station = self.engine.router.station(index);
            station.shard = Some(shard);
            if std::mem::take(&mut station.is_missed) {
                self.engine.router.send(index, Notice::Returned);
            }
        }
        preemption_point();
        shards.iter().for_each(|shard| self.summon(*shard, 0));
    }

    pub(super) fn run_errand(&mut self, shards: &mut [Box<Shard>], now: Stamp, run: super::Errand) {
        self.refresh_settings();
        shards.iter_mut().for_each(|shard| self.prepare(shard, now));
        run(&mut self.context(shards, now));
    }

    /// Runs something that needs no shard and no connection.
    pub(crate) fn act<T>(&mut self, action: impl FnOnce(&mut Context) -> T) -> T {
        let outcome = action(&mut self.context(&mut [], self.now));
        self.post_mail();
        outcome
    }

    pub(crate) fn run_directly(
        &mut self,
        command: &'static Command,
        args: &Args,
        session: &mut Session,
        reply: &mut Reply,
    ) {
        let mut cx = self.context(&mut [], self.now);
        (cx.client, cx.db, cx.session) = (session.client.address, session.db, Some(session));
        cx.may_block = true;
        command.execute(&mut cx, args, reply);
    }

    pub(super) fn run_jobs(
        &mut self,
        shards: &mut [Box<Shard>],
        requests: &Requests,
        part: &mut Part,
        now: Stamp,
        sessions: Option<&mut dyn Sessions>,
    ) {
        self.refresh_settings();
        shards.iter_mut().for_each(|shard| self.prepare(shard, now));
        let Part { jobs, output, ends, .. } = part;
        if let Some(relay) = &requests.relay {
            if !relay.record(&requests.bytes, &mut self.context(shards, now)) {
                jobs.clear();
            }
            shards.iter_mut().for_each(|shard| shard.suspend_deadlines());
            self.is_applying = true;
        }
        ends.reserve(jobs.len());
        shards.iter_mut().for_each(|shard| shard.inbound.clone_from(&requests.inbound));
        let mut runner = Runner::new(requests, output, ends);
        match sessions {
            None => runner.run_prefetching(&mut self.context(shards, now), jobs),
            Some(sessions) => {
                let mut client = ClientAddress::default();
                for group in jobs.chunks(LOAN_GROUP) {
                    prefetch::for_loan(shards, requests, group, &self.engine.server.placement);
                    for job in group {
                        let slot = requests.callers[usize::from(job.batch)].client.slot;
                        let session = sessions.of(slot);
                        let mut cx = Context { session, client, ..self.context(shards, now) };
                        runner.run_batch(&mut cx, std::slice::from_ref(job));
                        client = cx.client;
                        if !matches!(job.command.route, Route::Keys) {
                            sessions.of(slot).inspect(|session| session.publish());
                        }
                    }
                }
            }
        }
        self.is_applying = false;
        shards.iter_mut().for_each(|shard| shard.inbound = None);
        let author = jobs.last().map(|job| requests.callers[usize::from(job.batch)].client);
        self.spread_news(shards, now, author.unwrap_or_default());
        if jobs.len() >= WORTH_A_STEP && self.may_expire() {
            shards.iter_mut().for_each(|shard| shard.keep_up_with_expiry(jobs.len()));
        }
        self.refresh_settings();
        self.settle(shards, now);
    }

    #[inline]
    pub(super) fn prepare(&self, shard: &mut Shard, now: Stamp) {
        shard.set_time(now.millis());
        shard.set_turnover(self.engine.budget.turnover());
        shard.note_every_change(self.engine.server.wants_every_change(&self.settings));
    }

    /// Ends a spell of work on some shards. Their mail goes out before anyone else can use them.
    pub(super) fn settle(&mut self, shards: &mut [Box<Shard>], now: Stamp) {
        shards.iter_mut().for_each(|shard| self.engine.budget.settle(shard, self.limit));
        self.spread_news(shards, now, ClientAddress::default());
        if shards.iter().any(|shard| shard.role() == Role::Primary) {
            self.context(shards, now).report_effects();
        }
        for shard in shards.iter_mut().filter(|shard| shard.has_cut()) {
            self.engine.server.persistence.collect(shard, self.settings.maxmemory);
        }
        self.post_mail();
    }

    #[inline]
    fn spread_news(&mut self, shards: &mut [Box<Shard>], now: Stamp, client: ClientAddress) {
        if shards.iter().any(|shard| shard.has_news()) {
            Context { client, ..self.context(shards, now) }.spread_news();
        }
    }

    pub(crate) fn context<'a>(
        &'a mut self,
        shards: &'a mut [Box<Shard>],
        now: Stamp,
    ) -> Context<'a> {
        let role = match shards.first() {
            Some(_) if self.is_applying => Role::Alone,
            Some(shard) => shard.role(),
            None if self.engine.server.replication.is_feeding() => Role::Primary,
            None => Role::Alone,
        };
        Context {
            shards,
            role,
            effects: &mut self.effects,
            server: &self.engine.server,
            settings: &self.settings,
            counters: self.engine.server.counters(self.index),
            session: None,
            outbox: &mut self.outbox,
            overseer: self.overseer,
            command: &self.table.commands()[0],
            client: ClientAddress::default(),
            user: None,
            may_block: false,
            is_in_script: false,
            tracks_reads: false,
            times_all: (0..1000).contains(&self.settings.slowlog_log_slower_than),
            wait: None,
            db: 0,
            touch: true,
            now: now.millis(),
        }
    }

    /// Sends each core its mail in one notice.
    #[inline]
    pub(crate) fn post_mail(&mut self) {
        while let Some(core) = self.outbox.first().map(|mail| mail.to.core) {
            let mut mail = std::mem::take(&mut self.outbox);
            self.outbox.extend(mail.extract_if(.., |mail| mail.to.core != core));
            self.engine.router.send(core, Notice::Mail(mail));
        }
    }
}
