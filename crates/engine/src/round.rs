//! The commands that one core gathered in one turn, sorted by shard.

use std::ops::Range;
use std::sync::Arc;

use potsherd_commands::{ClientAddress, Command, Join, Rank, User};
use potsherd_keyspace::{Db, Shard};
use potsherd_resp::{Mark, Output, Protocol, Reply, Span};
use potsherd_store::Inbound;

/// A round is published once it is this large, so that it still fits the CPU's cache when it runs.
pub(crate) const FULL_PIECES: usize = 1024;
const FULL_BYTES: usize = 256 << 10;
const FULL_OUTPUT: usize = 512 << 10;

/// What a batch's commands need to know of their connection.
pub(crate) struct Caller {
    /// Only for a restricted user's scripts: all else has been checked already.
    pub(crate) user: Option<Arc<User>>,
    pub(crate) client: ClientAddress,
    pub(crate) db: Db,
    pub(crate) protocol: Protocol,
    pub(crate) touch: bool,
    pub(crate) tracks_reads: bool,
}

/// A round's input, which all of its parts read.
#[derive(Default)]
pub(crate) struct Requests {
    pub(crate) bytes: Vec<u8>,
    /// In place of `bytes`, in a round that is just one large request.
    pub(crate) inbound: Option<Inbound>,
    pub(crate) spans: Vec<Span>,
    /// By batch.
    pub(crate) callers: Vec<Caller>,
    pub(crate) has_scripts: bool,
    /// Set if they come from this server's primary.
    pub(crate) relay: Option<crate::applier::Relay>,
}

impl Requests {
    #[inline(always)]
    pub(crate) fn bytes_of(&self, job: &Job) -> &[u8] {
        self.inbound.as_deref().unwrap_or_else(|| &self.bytes[job.base as usize..])
    }

    #[inline(always)]
    pub(crate) fn spans_of(&self, job: &Job) -> &[Span] {
        &self.spans[job.first_span as usize..][..job.spans as usize]
    }
}

/// One run of a command's function.
#[derive(Clone, Copy)]
pub(crate) struct Job {
    pub(crate) command: &'static Command,
    /// The hash of its first argument, or of a script's first key, if `is_keyed`.
    pub(crate) hash: u64,
    /// Where its request starts in the round's bytes. Its spans are relative to that.
    /// The jobs of one command or transaction have this in common.
    pub(crate) base: u32,
    pub(crate) first_span: u32,
    pub(crate) spans: u32,
    pub(crate) batch: u16,
    pub(crate) is_keyed: bool,
    pub(crate) may_block: bool,
}

impl Job {
    /// The sum of where its spans start and end rises even past a job that has none.
    #[inline(always)]
    pub(crate) fn rank(&self) -> Rank {
        let order = 2 * u64::from(self.first_span) + u64::from(self.spans);
        Rank { order, unit: self.base, served: 0 }
    }
}

/// One shard's share of a round. It goes out with jobs, and comes back with their replies.
#[derive(Default)]
pub(crate) struct Part {
    pub(crate) core: usize,
    pub(crate) round: usize,
    pub(crate) shard: usize,
    pub(crate) requests: Option<Arc<Requests>>,
    pub(crate) jobs: Vec<Job>,
    pub(crate) output: Output,
    /// Where each reply ends.
    pub(crate) ends: Vec<Mark>,
}

impl Part {
    pub(crate) fn has_scripts(&self) -> bool {
        self.requests.as_ref().is_some_and(|requests| requests.has_scripts)
    }

    /// Where the reply with this index starts and ends.
    #[inline(always)]
    pub(crate) fn reply(&self, index: u32) -> (Mark, Mark) {
        let index = index as usize;
        let start = self.ends.get(index.wrapping_sub(1)).copied().unwrap_or_default();
        (start, self.ends[index])
    }

    fn clear(&mut self) {
        self.jobs.clear();
        self.output.clear();
        self.ends.clear();
    }
}

/// One step in putting a batch's replies together.
#[derive(Clone, Copy)]
pub(crate) enum Piece {
    Reply {
        part: u16,
        index: u32,
    },
    /// The next `pieces` replies make one.
    Join {
        join: Join,
        pieces: u32,
    },
}

/// The commands that a connection has in flight.
pub(crate) struct Batch {
    pub(crate) slot: usize,
    pub(crate) pieces: Range<usize>,
    /// The part that has all of its replies, if one does. Then it need not wait for the others.
    pub(crate) sole_part: Option<usize>,
    pub(crate) is_muted: bool,
    /// How much of the connection's allowance it used.
    pub(crate) cost: usize,
}

pub(crate) struct Round {
    /// Whether it borrows its shards and runs here, instead of going out to them.
    pub(crate) is_loan: bool,
    /// Until the round is published, when they move to `shared`.
    pub(crate) requests: Requests,
    pub(crate) shared: Option<Arc<Requests>>,
    /// By shard, and absent while they are away. A loan keeps all of its jobs in the first.
    /// One more at the end holds the replies that needed no shard.
    pub(crate) parts: Vec<Option<Box<Part>>>,
    pub(crate) shards: Vec<usize>,
    pub(crate) batches: Vec<Batch>,
    pub(crate) pieces: Vec<Piece>,
    /// How many parts or lent shards have yet to arrive.
    pub(crate) awaited: usize,
    #[expect(clippy::vec_box, reason = "shards travel between cores in their boxes")]
    pub(crate) borrowed: Vec<Box<Shard>>,
    /// The memory set aside for its writes.
    pub(crate) reserved: usize,
    /// A key whose waiters it is to serve.
    pub(crate) ready_key: Option<(Db, Box<[u8]>)>,
    pub(crate) errand: Option<crate::core::Errand>,
}

impl Round {
    pub(crate) fn new(shards: usize) -> Self {
        Self {
            is_loan: false,
            requests: Requests::default(),
            shared: None,
            parts: (0..=shards).map(|_| None).collect(),
            shards: Vec::new(),
            batches: Vec::new(),
            pieces: Vec::new(),
            awaited: 0,
            borrowed: Vec::new(),
            reserved: 0,
            ready_key: None,
            errand: None,
        }
    }

    pub(crate) fn is_full(&self, size: usize) -> bool {
        self.pieces.len().max(self.batches.len()) >= size
            || self.requests.bytes.len() >= FULL_BYTES
            || self.requests.inbound.is_some()
    }

    /// The length of the replies, less any values that they share with their keys.
    pub(crate) fn copied_output(&self) -> usize {
        let parts = if self.is_loan { &[0][..] } else { &self.shards };
        parts
            .iter()
            .flat_map(|index| &self.parts[*index])
            .map(|part| part.output.copied_len())
            .sum()
    }

    pub(crate) fn size_for_next(&self, output: usize) -> usize {
        (self.pieces.len().max(1) * FULL_OUTPUT / output.max(1)).clamp(1, FULL_PIECES)
    }

    #[inline(always)]
    pub(crate) fn add_job(&mut self, shard: usize, job: Job) {
        let part = if self.is_loan { 0 } else { shard };
        let jobs = &mut self.parts[part].get_or_insert_default().jobs;
        if jobs.is_empty() || self.is_loan {
            self.shards.push(shard);
        }
        self.pieces.push(Piece::Reply { part: part as u16, index: jobs.len() as u32 });
        jobs.push(job);
    }

    /// Adds a reply that needs no shard.
    #[inline]
    pub(crate) fn add_reply(&mut self, protocol: Protocol, write: impl FnOnce(&mut Reply)) {
        let own = self.parts.len() - 1;
        let part = self.parts[own].get_or_insert_default();
        self.pieces.push(Piece::Reply { part: own as u16, index: part.ends.len() as u32 });
        write(&mut Reply::new(&mut part.output, protocol));
        part.ends.push(part.output.mark());
    }

    #[inline(always)]
    pub(crate) fn part(&self, index: impl Into<usize>) -> &Part {
        self.parts[index.into()].as_ref().expect("the part has come back")
    }

    pub(crate) fn sole_part(&self, pieces: Range<usize>) -> Option<usize> {
        let part_of = |piece: &Piece| match piece {
            Piece::Reply { part, .. } => Some(usize::from(*part)),
            Piece::Join { .. } => None,
        };
        let first = part_of(&self.pieces[pieces.start]);
        first.filter(|_| self.pieces[pieces].iter().all(|piece| part_of(piece) == first))
    }

    /// Empties the round for reuse, and keeps its buffers.
    pub(crate) fn clear(&mut self) {
        self.requests = self.shared.take().and_then(Arc::into_inner).unwrap_or_default();
        self.requests.bytes.clear();
        self.requests.spans.clear();
        self.requests.callers.clear();
        (self.requests.has_scripts, self.requests.relay, self.requests.inbound) =
            Default::default();
        for index in self.shards.drain(..).chain([0, self.parts.len() - 1]) {
            self.parts[index].iter_mut().for_each(|part| part.clear());
        }
        self.batches.clear();
        self.pieces.clear();
        self.reserved = 0;
    }
}
