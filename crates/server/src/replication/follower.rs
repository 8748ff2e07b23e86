//! Follows a primary: connects, catches up, applies its stream, and starts again when that fails.

use std::convert::Infallible;
use std::io::{self, BufRead, Read};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use potsherd_commands::{Bookmark, Link, Passage, Stage, Stream, is_empty_after_restart};
use potsherd_engine::{Applier, ApplyError, Engine, Origin};
use potsherd_settings::{DisklessLoad, Settings};
use tracing::{error, info};

use super::failure::Failure;
use super::payload::{self, Attended};
use super::wire::{Heartbeat, Wire};
use crate::tls::Tls;

const FIRST_DELAY: Duration = Duration::from_millis(50);
const LONGEST_DELAY: Duration = Duration::from_secs(1);
const LONGEST_SYNC_DELAY: Duration = Duration::from_secs(60);
/// A failure that goes on is logged again this often.
const REMINDER: Duration = Duration::from_secs(30);
const PASSAGE_BYTES: usize = 128 << 10;
/// How long a passage waits for memory that is being freed, and how often it looks.
const ROOM_PATIENCE: Duration = Duration::from_secs(5);
const ROOM_POLL: Duration = Duration::from_millis(1);

pub(super) struct Follower {
    engine: &'static Engine,
    tls: &'static Tls,
    link: Arc<Link>,
    /// Whether the keys may be replaced by those of any primary at all.
    may_discard: bool,
    /// When the primary last streamed, in milliseconds.
    last_streamed: Option<u64>,
    /// Whether the stream has stopped at something that it will meet again. The link then counts as
    /// down until it has got past that.
    is_stuck: bool,
    delay: Duration,
    /// The same, after a failure that costs the primary another snapshot.
    sync_delay: Duration,
}

impl Follower {
    pub(super) fn new(engine: &'static Engine, tls: &'static Tls, link: Arc<Link>) -> Self {
        let may_discard = link.was_commanded;
        let (delay, sync_delay) = (FIRST_DELAY, FIRST_DELAY);
        Self {
            engine,
            tls,
            link,
            may_discard,
            last_streamed: None,
            is_stuck: false,
            delay,
            sync_delay,
        }
    }

    pub(super) fn run(mut self) {
        let mut logged: Option<(String, Instant)> = None;
        // The snapshot that the server starts from may say where to go on.
        while self.engine.server.persistence.is_loading() {
            thread::sleep(FIRST_DELAY);
        }
        while !self.link.is_retired() {
            let Err(failure) = self.follow();
            let text = failure.to_string();
            let is_news = self.delay == FIRST_DELAY
                || logged.as_ref().is_none_or(|(old, at)| *old != text || at.elapsed() > REMINDER);
            if is_news && !self.link.is_retired() {
                error!(primary = %self.link.primary, "the link to the primary is down: {text}");
                logged = Some((text.clone(), Instant::now()));
            }
            self.engine.act(|cx| cx.set_stage(&self.link, Stage::Down, Some(text)));
            thread::sleep(self.recover_from(&failure));
        }
    }

    /// Returns how long to wait before the next try.
    fn recover_from(&mut self, failure: &Failure) -> Duration {
        let has_diverged = matches!(failure, Failure::Apply(ApplyError::Failed { .. }));
        if has_diverged {
            self.engine.act(|cx| cx.restart_history(&self.link, None));
        }
        self.is_stuck |= matches!(failure, Failure::Stream(_) | Failure::Apply(_));
        let (delay, longest) =
            match has_diverged || matches!(failure, Failure::Load(_) | Failure::Spool(_)) {
                true => (&mut self.sync_delay, LONGEST_SYNC_DELAY),
                false => (&mut self.delay, LONGEST_DELAY),
            };
        std::mem::replace(delay, (*delay * 2).min(longest))
    }

    fn follow(&mut self) -> Result<Infallible, Failure> {
        let server = &self.engine.server;
        let mut wire = Wire::open(server, self.tls, &self.link)?;
        self.enter(Stage::Greeting);
        let bookmark = server.replication.bookmark();
        self.greet(&mut wire, bookmark.as_ref(), &server.settings())?;
        let bookmark = self.catch_up(&mut wire, bookmark)?;
        self.may_discard = false;
        let start = Instant::now();
        let outcome = self.apply_stream(&mut wire, bookmark);
        if start.elapsed() > LONGEST_SYNC_DELAY {
            self.sync_delay = FIRST_DELAY;
        }
        self.last_streamed = Some(self.link.last_heard.load(Relaxed));
        outcome
    }

    fn enter(&mut self, stage: Stage) {
        if stage == Stage::Up {
            info!(primary = %self.link.primary, "the link to the primary is up");
            (self.is_stuck, self.delay) = (false, FIRST_DELAY);
        }
        self.engine.act(|cx| cx.set_stage(&self.link, stage, None));
    }

    fn greet(
        &self,
        wire: &mut Wire,
        bookmark: Option<&Bookmark>,
        settings: &Settings,
    ) -> Result<(), Failure> {
        let reply = wire.call(&["PING"])?;
        if !["+", "-NOAUTH", "-NOPERM"].iter().any(|start| reply.starts_with(start)) {
            return Err(Failure::Refused { request: "PING", reply });
        }
        match (&*settings.masteruser, &*settings.masterauth) {
            (_, "") => {}
            ("", password) => _ = wire.require("AUTH", &[password])?,
            (user, password) => _ = wire.require("AUTH", &[user, password])?,
        }
        let is_checked = match bookmark {
            Some(bookmark) if settings.repl_empty_primary_guard && !self.may_discard => {
                self.check_primary(wire, bookmark)?
            }
            _ => true,
        };
        // A primary that knows none of these can still be followed.
        wire.call(&["REPLCONF", "listening-port", &settings.replica_port().to_string()])?;
        if !settings.replica_announce_ip.is_empty() {
            wire.call(&["REPLCONF", "ip-address", &settings.replica_announce_ip])?;
        }
        let guarded: &[_] = if is_checked { &["capa", "guarded"] } else { &[] };
        wire.call(&[&["REPLCONF", "capa", "eof", "capa", "psync2"], guarded].concat())?;
        Ok(())
    }

    /// Returns false if the primary would not say enough to tell whether it has lost its keys.
    fn check_primary(&self, wire: &mut Wire, bookmark: &Bookmark) -> Result<bool, Failure> {
        let Some(info) = wire.info()? else { return Ok(false) };
        let now = self.engine.server.host.now();
        let silence =
            self.last_streamed.map(|then| now.saturating_sub(Duration::from_millis(then)));
        if is_empty_after_restart(&info, bookmark, silence) && self.has_keys() {
            wire.call(&["REPLCONF", "capa", "orphaned"])?;
            return Err(Failure::EmptyPrimary);
        }
        Ok(true)
    }

    /// Returns where the stream starts.
    fn catch_up(&mut self, wire: &mut Wire, known: Option<Bookmark>) -> Result<Bookmark, Failure> {
        let reply = match &known {
            Some(Bookmark { id, offset, .. }) => {
                let is_handing_over = self.engine.server.replication.is_failing_over();
                let args = [id, &(offset + 1).to_string(), "FAILOVER"];
                wire.require("PSYNC", &args[..2 + usize::from(is_handing_over)])
            }
            None => wire.require("PSYNC", &["?", "-1"]),
        }?;
        let start = match (&Vec::from_iter(reply.split(' '))[..], known) {
            (["CONTINUE"], Some(known)) => Some(known),
            (["CONTINUE", id], Some(known)) => Bookmark::new(id, known.offset, known.db),
            (["FULLRESYNC", id, offset], _) => {
                let start = offset.parse().ok().and_then(|offset| Bookmark::new(id, offset, 0));
                start.map(|start| self.load(wire, start)).transpose()?
            }
            _ => None,
        };
        let start = start.ok_or(Failure::Refused { request: "PSYNC", reply })?;
        self.engine.act(|cx| cx.continue_history(&self.link, &start.id));
        Ok(start)
    }

    fn load(&mut self, wire: &mut Wire, start: Bookmark) -> Result<Bookmark, Failure> {
        info!(primary = %self.link.primary, "receiving the primary's snapshot");
        self.enter(Stage::Syncing);
        wire.line().heartbeat = Heartbeat::EmptyLine;
        let is_direct = match self.engine.server.settings().repl_diskless_load {
            DisklessLoad::Disabled => false,
            DisklessLoad::OnEmptyDb => !self.has_keys(),
            DisklessLoad::FlushDb => true,
        };
        let mut snapshot = payload::open(wire)?;
        let start = if is_direct {
            let start = self.replace_keys(&mut snapshot, 0, start)?;
            io::copy(&mut snapshot, &mut io::sink())?;
            start
        } else {
            let file = payload::spool(snapshot)?;
            payload::check(Attended::new(&file, wire.line())?)?;
            self.replace_keys(Attended::new(&file, wire.line())?, file.metadata()?.len(), start)?
        };
        self.is_stuck = false;
        Ok(start)
    }

    /// `len` is zero if it is not known.
    fn replace_keys(
        &self,
        snapshot: impl Read,
        len: u64,
        start: Bookmark,
    ) -> Result<Bookmark, Failure> {
        let (engine, loading) = (self.engine, self.engine.begin_loading(len));
        let loaded =
            loading.replace_keyspace(payload::buffered(snapshot), Origin::Primary, |_| {
                // After this, REPLICAOF has either run or will be refused until the load is over.
                engine.catch_up();
                let is_wanted = engine.act(|cx| cx.restart_history(&self.link, None));
                is_wanted.then_some(()).ok_or_else(|| "it is no longer wanted".into())
            })?;
        info!(keys = loaded.keys, "loaded the primary's snapshot");
        let start = Bookmark { db: Bookmark::db_of(&loaded.aux), ..start };
        engine.act(|cx| cx.restart_history(&self.link, Some(start.clone())));
        Ok(start)
    }

    fn apply_stream(
        &mut self,
        wire: &mut Wire,
        Bookmark { mut offset, db, .. }: Bookmark,
    ) -> Result<Infallible, Failure> {
        let mut applier = Applier::new(self.engine, self.link.clone(), wire.line().client.address);
        let (mut stream, mut passage) = (Stream::new(db), Passage::default());
        if !self.is_stuck {
            self.enter(Stage::Up);
        }
        wire.line().heartbeat = Heartbeat::Offset(offset);
        wire.line().beat()?;
        loop {
            let bytes = wire.input.fill_buf()?;
            let (len, settings) = (bytes.len(), self.engine.server.settings());
            stream.receive(bytes);
            wire.input.consume(len);
            while stream.take(&mut passage, self.passage_bytes(&settings), &settings)? {
                offset += passage.bytes.len() as u64;
                apply_when_it_fits(&mut applier, &mut passage)?;
                if self.link.is_retired() {
                    break;
                }
                if self.is_stuck {
                    self.enter(Stage::Up);
                }
                wire.line().heartbeat = Heartbeat::Offset(offset);
                if passage.asks_for_acknowledgement {
                    wire.line().beat()?;
                }
            }
        }
    }

    /// A passage fits whole or not at all, so near the limit it must be small.
    fn passage_bytes(&self, settings: &Settings) -> usize {
        match settings.maxmemory {
            _ if self.is_stuck => 0,
            0 => PASSAGE_BYTES,
            limit => PASSAGE_BYTES.min(limit as usize / 1024),
        }
    }

    fn has_keys(&self) -> bool {
        self.engine.with_all_shards(|cx| {
            cx.shards.iter().flat_map(|shard| shard.dicts()).any(|dict| !dict.is_empty())
        })
    }
}

fn apply_when_it_fits(applier: &mut Applier, passage: &mut Passage) -> Result<(), ApplyError> {
    let start = Instant::now();
    loop {
        match applier.apply(passage) {
            Err(ApplyError::NoRoomYet) if start.elapsed() < ROOM_PATIENCE => {
                thread::sleep(ROOM_POLL)
            }
            outcome => return outcome,
        }
    }
}
