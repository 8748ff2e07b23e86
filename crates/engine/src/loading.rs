//! Replacing the keyspace with a snapshot's.
//!
//! The calling thread decodes, and deals the keys out in parcels. Each shard's core stores its own.

use std::io::BufRead;
use std::sync::MutexGuard;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use potsherd_commands::{Context, Libraries, LoadProgress};
use potsherd_keyspace::{Db, Label, Parcel};
use potsherd_rdb::{Aux, KeyFacts, Reader};
use potsherd_store::Key;

use crate::Engine;
use crate::budget::{Admission, Limit};
use crate::sync::lock;

const PARCEL_PIECES: usize = 2048;
/// A collection of more items than this is spread over several parcels.
const PART_ITEMS: usize = 2048;
const PARCEL_BYTES: usize = 256 << 10;
/// How many parcels may be on their way, for each shard.
const PARCELS_AHEAD: usize = 4;
/// A snapshot is believed to have no more keys than one for each this many of its bytes.
const SMALL_KEY_BYTES: u64 = 16;
/// No setting allows a longer string.
const LONGEST_STRING: u64 = 2 << 30;
/// The same keys take a little more or less memory each time, and a full server must be able to
/// load its own snapshot. So keys that cannot be evicted may pass the limit by this fraction.
const SLACK_FRACTION: u64 = 32;
const EVICTION_WAIT: Duration = Duration::from_micros(200);

/// Where a snapshot comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The server's own file. Keys that have expired are left out.
    File,
    /// Every key is kept, and counts as a change that has yet to be saved.
    Primary,
}

/// Each text is a clause about the snapshot.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("{cause} (at byte {offset}{})", key_clause(.key))]
    Unreadable { cause: potsherd_rdb::Error, offset: u64, key: Vec<u8> },
    #[error(transparent)]
    Invalid(#[from] potsherd_rdb::Error),
    #[error("it has keys in database {db}, and `databases` is {databases}")]
    NoSuchDb { db: u64, databases: u16 },
    #[error("it does not fit in `maxmemory` ({0} bytes), and the policy can evict no more of it")]
    TooLarge(u64),
    #[error("it has more keys than a shard can hold, so it needs more `shards`")]
    ShardFull,
    #[error("it has a library of functions that does not load: {0}")]
    Library(potsherd_commands::Error),
    /// By the caller's check of its aux fields.
    #[error("{0}")]
    Refused(String),
}

fn key_clause(key: &[u8]) -> String {
    let shown = key[..key.len().min(100)].escape_ascii();
    if key.is_empty() { String::new() } else { format!(", in the key \"{shown}\"") }
}

pub struct Loaded {
    pub aux: Aux,
    pub keys: u64,
    pub expired_keys: u64,
    /// Whether it had settings of Redis's modules, which were passed over.
    pub had_module_settings: bool,
}

/// While this lasts, clients get LOADING, nothing expires by itself, and no snapshot can begin.
pub struct Loading<'e> {
    engine: &'e Engine,
    _turn: MutexGuard<'e, ()>,
}

impl Engine {
    /// Waits for any other load to end. Call it from a thread that is no core's, and then call
    /// `Loading::replace_keyspace`. `total_bytes` is zero if it is not known.
    pub fn begin_loading(&self, total_bytes: u64) -> Loading<'_> {
        let (turn, persistence) = (lock(&self.loader), &self.server.persistence);
        let started = self.server.host.millis();
        persistence.history().load = LoadProgress { started, total_bytes, ..Default::default() };
        persistence.set_loading(true);
        Loading { engine: self, _turn: turn }
    }
}

impl Drop for Loading<'_> {
    fn drop(&mut self) {
        self.engine.server.persistence.set_loading(false);
    }
}

impl Loading<'_> {
    /// Reads one snapshot, and not a byte more, so the source can be a connection that goes on.
    /// Wrap any other `Read` in a large `BufReader`.
    ///
    /// `check` sees the aux fields before anything changes, and may refuse the snapshot with a
    /// clause about it. An error until then leaves the old keys; a later one leaves none at all.
    pub fn replace_keyspace(
        &self,
        source: impl BufRead,
        origin: Origin,
        check: impl FnOnce(&Aux) -> Result<(), String>,
    ) -> Result<Loaded, LoadError> {
        let (engine, maxmemory) = (self.engine, self.engine.server.settings().maxmemory);
        let longest = if maxmemory > 0 { maxmemory.min(LONGEST_STRING) } else { LONGEST_STRING };
        let mut reader = Reader::new(source, longest as usize)?;
        let first = reader.next_key().map_err(|cause| locate(cause.into(), &reader))?;
        let library_count = reader.aux().libraries.len();
        let libraries = Libraries::load(&reader.aux().libraries, &engine.server.settings());
        let libraries = libraries.map_err(LoadError::Library)?;
        check(reader.aux()).map_err(LoadError::Refused)?;

        engine.catch_up();
        engine.with_all_shards(|cx| cx.flush_all());
        let mut dealer = Dealer::new(engine);
        let outcome = dealer.deal_all(&mut reader, first, origin);
        // Whatever has gone wrong, no parcel may arrive after the flush.
        engine.catch_up();
        let LoadProgress { keys, expired_keys, .. } = dealer.progress;
        let outcome = outcome.and_then(|()| match reader.aux().libraries.len() == library_count {
            true => dealer.make_room(),
            false => Err(potsherd_rdb::Error::Damaged("a library comes after a key").into()),
        });
        let has_failed = outcome.is_err();
        engine.with_all_shards(move |cx| {
            if has_failed {
                cx.flush_all();
            }
            cx.server.functions.replace(if has_failed { Libraries::default() } else { libraries });
            cx.shards.iter_mut().for_each(|shard| shard.end_load());
            cx.shards[0].stats.changes += if origin == Origin::Primary { keys } else { 0 };
        });
        outcome?;
        let had_module_settings = reader.has_module_settings();
        Ok(Loaded { aux: reader.aux().clone(), keys, expired_keys, had_module_settings })
    }
}

/// Says where the reader is, if that is where the fault lies.
fn locate(error: LoadError, reader: &Reader<impl BufRead>) -> LoadError {
    match error {
        LoadError::Invalid(cause) => {
            LoadError::Unreadable { cause, offset: reader.offset(), key: reader.name().into() }
        }
        other => other,
    }
}

type Receipt = Result<(), LoadError>;

struct Dealer<'e> {
    engine: &'e Engine,
    /// By shard.
    parcels: Vec<Parcel>,
    parcel_bytes: usize,
    /// How many more keys the tables may be prepared for, on the word of the snapshot.
    credible_keys: u64,
    on_their_way: usize,
    receipts: (Sender<Receipt>, Receiver<Receipt>),
    progress: LoadProgress,
}

impl<'e> Dealer<'e> {
    fn new(engine: &'e Engine) -> Self {
        let (server, shards) = (&engine.server, engine.server.placement.shards);
        let (maxmemory, progress) =
            (server.settings().maxmemory, server.persistence.history().load);
        let may_fit = maxmemory == 0 || progress.total_bytes <= maxmemory;
        let parcel_bytes = match maxmemory as usize {
            0 => PARCEL_BYTES,
            limit => (limit / 64 / PARCELS_AHEAD / shards).clamp(4 << 10, PARCEL_BYTES),
        };
        Self {
            engine,
            parcels: (0..shards).map(|_| Parcel::default()).collect(),
            parcel_bytes,
            credible_keys: if may_fit { progress.total_bytes / SMALL_KEY_BYTES } else { 0 },
            on_their_way: 0,
            receipts: crossbeam_channel::unbounded(),
            progress,
        }
    }

    fn deal_all(
        &mut self,
        reader: &mut Reader<impl BufRead>,
        mut next: Option<KeyFacts>,
        origin: Origin,
    ) -> Receipt {
        let server = &self.engine.server;
        let (databases, mut name) = (server.settings().databases, Vec::new());
        // Replicas that go on from this snapshot must hear of each key that expires.
        let keeps_all = origin == Origin::Primary || reader.aux().get("repl-id").is_some();
        let expired_by = if keeps_all { 0 } else { self.progress.started };
        while let Some(KeyFacts { db, kind, deadline, usage }) = next {
            while let Some((db, keys)) = reader.take_size().filter(|(db, _)| *db < databases) {
                self.expect_keys(db, keys);
            }
            let Some(db) = Db::try_from(db).ok().filter(|db| *db < databases) else {
                return Err(LoadError::NoSuchDb { db, databases });
            };
            if deadline.is_some_and(|deadline| deadline < expired_by) {
                reader.value(|_| Ok(())).map_err(|error| locate(error, reader))?;
                self.progress.expired_keys += 1;
            } else {
                reader.name().clone_into(&mut name);
                let label = Label { db, kind, deadline, usage, is_continued: false };
                self.deal(reader, server.placement.hasher.key(&name), label)?;
            }
            self.progress.read_bytes = reader.offset();
            next = reader.next_key().map_err(|cause| locate(cause.into(), reader))?;
        }
        (0..self.parcels.len()).try_for_each(|shard| self.send(shard))?;
        self.await_receipts(0)
    }

    fn expect_keys(&mut self, db: Db, claimed: u64) {
        let keys = claimed.min(self.credible_keys);
        self.credible_keys -= keys;
        let each = keys as usize / self.parcels.len();
        for shard in 0..self.parcels.len() {
            self.engine.send_errand(shard, [shard], move |cx| cx.shards[0].expect_keys(db, each));
        }
    }

    #[inline]
    fn deal(&mut self, reader: &mut Reader<impl BufRead>, key: Key, mut label: Label) -> Receipt {
        let shard = self.engine.server.placement.shard_of(key);
        let (mut items, mut start, mut sent) = (0, self.parcels[shard].bytes(), Ok(()));
        let read = reader.value(|item| {
            let parcel = &mut self.parcels[shard];
            if items == 0 {
                parcel.begin(key, label);
                self.progress.keys += u64::from(!label.is_continued);
            }
            parcel.push(item);
            items += 1;
            if items >= PART_ITEMS || parcel.bytes() - start >= self.parcel_bytes {
                (items, start, label.is_continued) = (0, 0, true);
                sent = self.send(shard);
            }
            // Any error will do to stop the reader.
            if sent.is_ok() { Ok(()) } else { Err(potsherd_rdb::Error::Truncated) }
        });
        sent?;
        read.map_err(|cause| locate(cause.into(), reader))?;
        let parcel = &self.parcels[shard];
        if parcel.pieces() >= PARCEL_PIECES || parcel.bytes() >= self.parcel_bytes {
            self.send(shard)?;
        }
        Ok(())
    }

    fn send(&mut self, shard: usize) -> Receipt {
        self.engine.server.persistence.history().load = self.progress;
        self.await_receipts(self.parcels.len() * PARCELS_AHEAD - 1)?;
        self.make_room()?;
        let (parcel, receipts) =
            (std::mem::take(&mut self.parcels[shard]), self.receipts.0.clone());
        self.on_their_way += 1;
        self.engine.send_errand(shard, [shard], move |cx| _ = receipts.send(store(cx, parcel)));
        Ok(())
    }

    fn await_receipts(&mut self, left: usize) -> Receipt {
        while self.on_their_way > left {
            self.on_their_way -= 1;
            self.receipts.1.recv().expect("the sender is beside the receiver")?;
        }
        Ok(())
    }

    /// Waits until the shards have evicted enough to be within the limit.
    fn make_room(&self) -> Receipt {
        let Engine { server, budget, router, .. } = self.engine;
        let maxmemory = server.settings().maxmemory;
        for allowed in [maxmemory, maxmemory.saturating_add(maxmemory / SLACK_FRACTION)] {
            loop {
                match Limit::of(server, allowed).map(|limit| budget.reserve(1, limit)) {
                    None => return Ok(()),
                    Some(Admission::Granted(bytes)) => {
                        budget.release(bytes);
                        return Ok(());
                    }
                    Some(Admission::Refused) => break,
                    Some(Admission::Wait) => {
                        (0..self.parcels.len()).for_each(|core| router.ring(core));
                        std::thread::sleep(EVICTION_WAIT);
                    }
                }
            }
        }
        Err(LoadError::TooLarge(maxmemory))
    }
}

fn store(cx: &mut Context, parcel: Parcel) -> Receipt {
    let shard = &mut cx.shards[0];
    if shard.dicts().iter().any(|dict| dict.is_full()) {
        return Err(LoadError::ShardFull);
    }
    shard.note_every_change(false);
    Ok(shard.unpack(parcel)?)
}
