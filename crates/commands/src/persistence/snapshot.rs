//! One snapshot: its cut, the shards' steps, and the writing of its bytes.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use potsherd_keyspace::{Access, Db, Shard};
use potsherd_rdb::{Aux, FileWriter, Version, write_entry};
use potsherd_settings::Policy;

use super::Persistence;
use super::flow::Flow;
use crate::families::REDIS_VERSION;
use crate::prelude::*;
use crate::state::lock;

/// Preserved entries are handed over, and copies are encoded, in pieces of about this size.
const PIECE_BYTES: usize = 48 << 10;

/// What a snapshot is written to, which decides what happens when that falls behind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sink {
    /// The server's own disk. Writes are slowed to its pace.
    Local,
    /// Another program, which must not slow anyone. The snapshot fails instead.
    Remote,
}

#[derive(Debug, thiserror::Error)]
pub enum SnapshotError {
    #[error("keys changed faster than the snapshot could be written")]
    FellBehind,
    #[error("a flush needed the memory that the snapshot was holding")]
    Flushed,
    #[error("a script that has written would not end")]
    Script,
    #[error("the server is stopping")]
    Cancelled,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The keyspace as it was at one instant. Dropping it gives it up.
pub struct Snapshot {
    /// Add any fields before `write_to`.
    pub aux: Aux,
    /// The shards' count of changes at the cut.
    pub changes: u64,
    /// By database: how many keys, and how many with deadlines.
    sizes: BTreeMap<Db, (usize, usize)>,
    version: Version,
    flow: Arc<Flow>,
}

impl Context<'_> {
    /// Makes the cut, at this place in the order of commands. Every shard must be in hand, as in a
    /// command with `Route::ALL_SHARDS` or an errand, so whatever else the caller does now happens
    /// exactly at the cut. Give the result to a thread that may block, for `Snapshot::write_to`.
    ///
    /// Returns `None` while the server is loading, or the shards are still walking for another
    /// snapshot. Other threads call it through `Engine::try_snapshot`.
    pub fn begin_snapshot(&mut self, sink: Sink) -> Option<Snapshot> {
        let (server, persistence) = (self.server, &self.server.persistence);
        assert_eq!(self.shards.len(), server.placement.shards);
        if persistence.is_loading() || persistence.is_cut() {
            return None;
        }
        let (mut sizes, mut version) = (BTreeMap::new(), Version::Plain);
        for shard in self.shards.iter_mut() {
            for (db, dict) in shard.dicts().iter().enumerate().filter(|(_, it)| !it.is_empty()) {
                let (keys, volatile): &mut (usize, usize) = sizes.entry(db as Db).or_default();
                (*keys, *volatile) = (*keys + dict.len(), *volatile + dict.totals().volatile);
                version = version.max(Version::for_dict(dict));
            }
            shard.begin_cut();
        }
        let used = self.shards.iter().map(|shard| shard.used_bytes()).sum();
        let flow = Arc::new(Flow::start(
            (persistence.signals.clone(), server.host.clone()),
            sink,
            (used, self.settings.maxmemory as usize),
            self.settings.maxmemory_policy != Policy::NoEviction,
        ));
        *lock(&persistence.flow) = Some(flow.clone());
        let (aux, changes) = (self.aux_fields(used), self.changes());
        Some(Snapshot { aux, changes, sizes, version, flow })
    }

    /// The same for the snapshot file, which INFO then reports as being written.
    pub fn begin_save(&mut self) -> Option<Snapshot> {
        let snapshot = self.begin_snapshot(Sink::Local)?;
        let mut history = self.server.persistence.history();
        (history.saving_since, history.is_scheduled) = (Some(self.now), false);
        Some(snapshot)
    }

    pub(crate) fn changes(&self) -> u64 {
        self.shards.iter().map(|shard| shard.stats.changes).sum()
    }

    /// What every snapshot says about itself, as of its cut.
    fn aux_fields(&mut self, used: usize) -> Aux {
        let mut aux = Aux::default();
        aux.add("redis-ver", REDIS_VERSION);
        aux.add("potsherd-ver", env!("CARGO_PKG_VERSION"));
        aux.add("redis-bits", usize::BITS);
        aux.add("ctime", self.now / 1000);
        aux.add("used-mem", used);
        self.server.cluster.iter().for_each(|cluster| cluster.sign(&mut aux));
        self.add_bookmark(&mut aux);
        aux.libraries = self.server.functions.sources();
        aux
    }
}

impl Snapshot {
    /// Writes the whole snapshot in the RDB format, and flushes `sink`. It blocks, waiting for the
    /// shards, which stay a few megabytes ahead of it at most. A large string comes in one write.
    pub fn write_to(&self, sink: impl Write) -> std::result::Result<(), SnapshotError> {
        let mut out = FileWriter::new(BufWriter::new(sink), self.version, &self.aux)?;
        for (db, (keys, volatile)) in &self.sizes {
            out.announce(*db, *keys, *volatile)?;
        }
        let mut written = 0;
        while let Some((portion, access)) = self.flow.next(written)? {
            out.select(portion.db)?;
            out.write_all(&portion.encoded)?;
            if !portion.copies.is_empty() {
                let mut out = BufWriter::with_capacity(4 * PIECE_BYTES, &mut out);
                portion.copies.iter().try_for_each(|it| self.flow.encode(&mut out, it, access))?;
                out.flush()?;
            }
            written = portion.bytes();
        }
        Ok(out.finish()?)
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        self.flow.fail(SnapshotError::Cancelled);
        self.flow.discard();
    }
}

impl Flow {
    #[inline]
    fn encode(&self, out: &mut impl Write, entry: Entry, access: Access) -> io::Result<()> {
        write_entry(out, entry, self.keeps_usage.then(|| access.usage(entry.access())))
    }
}

impl Persistence {
    /// Whether any shard has yet to finish its walk.
    pub fn is_cut(&self) -> bool {
        self.flow().is_some_and(|flow| flow.is_walking())
    }

    /// Whether `walk` has something to do, and room for it.
    #[inline]
    pub fn may_walk(&self, shard: usize) -> bool {
        self.signals.may_walk(shard)
    }

    /// A shard's chore: it publishes its count of changes, and does a step of any walk.
    pub fn walk(&self, shard: &mut Shard) {
        self.changes[shard.index()].store(shard.stats.changes, Relaxed);
        let Some(flow) = self.flow().filter(|_| self.may_walk(shard.index())) else { return };
        let (access, is_wanted) = (shard.access(), !flow.has_failed());
        let encode = |out: &mut Vec<u8>, entry: Entry| {
            if is_wanted {
                flow.encode(out, entry, access).expect("a vector takes everything");
            }
        };
        shard.walk_cut(flow.step(), encode, |portion| flow.push(portion, access));
        if !shard.has_cut() {
            flow.end_walk(shard.index());
        }
    }

    /// Passes on what writes have preserved. Call it after any work on a shard that has a cut.
    #[cold]
    pub fn collect(&self, shard: &mut Shard, maxmemory: u64) {
        let (flow, access) = (|| self.flow().expect("the shard has a cut"), shard.access());
        shard.take_preserved(PIECE_BYTES, |portion| flow().push(portion, access));
        let held = shard.bytes_held_by_cut() * self.changes.len();
        if maxmemory > 0 && held > 0 && held > flow().limit {
            flow().fail(SnapshotError::Flushed);
        }
    }

    /// Makes the latest snapshot fail, unless it has been written.
    pub fn cancel_snapshot(&self) {
        self.flow().inspect(|flow| flow.fail(SnapshotError::Cancelled));
    }

    fn flow(&self) -> Option<Arc<Flow>> {
        lock(&self.flow).clone()
    }
}
