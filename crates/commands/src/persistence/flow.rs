//! The queue between the shards and a snapshot's sink, and what happens as it fills.
//!
//! The walk stops at a small window, but writes go on preserving entries. Beyond a second mark,
//! writes wait for a sink that may slow them. At the last, the snapshot is given up.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Condvar, Mutex};

use potsherd_keyspace::{Access, Portion};

use super::{Sink, SnapshotError};
use crate::Host;
use crate::state::lock;

const WINDOW: usize = 2 << 20;
/// A quarter of the keys' memory may wait for a sink, and at least this much without `maxmemory`.
const LEAST_LIMIT: usize = 64 << 20;
/// No write waits for a sink that has taken nothing for this long.
const PATIENCE_MS: u64 = 1000;

/// What cores look at without a lock.
pub(super) struct Signals {
    /// By shard: whether it has a cut.
    is_walking: Box<[AtomicBool]>,
    is_window_full: AtomicBool,
    pub(super) holds_writes_until: AtomicU64,
}

impl Signals {
    pub(super) fn new(shards: usize) -> Self {
        Self {
            is_walking: (0..shards).map(|_| false.into()).collect(),
            is_window_full: false.into(),
            holds_writes_until: 0.into(),
        }
    }

    #[inline]
    pub(super) fn may_walk(&self, shard: usize) -> bool {
        self.is_walking[shard].load(Acquire) && !self.is_window_full.load(Acquire)
    }
}

/// With the policy by which to read its access records.
pub(super) type Piece = (Portion, Access);

#[derive(Default)]
struct Queue {
    pieces: VecDeque<Piece>,
    /// Those of the pieces, and of the one that the sink is writing.
    bytes: usize,
    /// The largest value so far. One value must not count as a backlog, whatever its size.
    largest: usize,
    walking_shards: usize,
    last_progress: u64,
    has_failed: bool,
    failure: Option<SnapshotError>,
}

pub(super) struct Flow {
    queue: Mutex<Queue>,
    has_news: Condvar,
    signals: Arc<Signals>,
    host: Arc<dyn Host>,
    window: usize,
    holds_writes_at: Option<usize>,
    pub(super) limit: usize,
    /// Whether the eviction policy has a use for the keys' access records.
    pub(super) keeps_usage: bool,
}

impl Flow {
    /// No shard may be walking.
    pub(super) fn start(
        (signals, host): (Arc<Signals>, Arc<dyn Host>),
        sink: Sink,
        (used, maxmemory): (usize, usize),
        keeps_usage: bool,
    ) -> Self {
        let limit = match maxmemory {
            0 => LEAST_LIMIT.max(used / 4),
            _ => (maxmemory / 4).max(WINDOW),
        };
        let window = WINDOW.min(limit / 8);
        let queue = Queue {
            walking_shards: signals.is_walking.len(),
            last_progress: host.millis(),
            ..Queue::default()
        };
        signals.is_walking.iter().for_each(|is_walking| is_walking.store(true, Release));
        (0..signals.is_walking.len()).for_each(|core| host.wake(core));
        Self {
            queue: Mutex::new(queue),
            has_news: Condvar::new(),
            signals,
            host,
            window,
            holds_writes_at: (sink == Sink::Local).then_some((window * 3).max(used / 100)),
            limit,
            keeps_usage,
        }
    }

    /// How many bytes a shard encodes in one step.
    pub(super) fn step(&self) -> usize {
        (self.window / 2 / self.signals.is_walking.len()).clamp(16 << 10, 256 << 10)
    }

    pub(super) fn is_walking(&self) -> bool {
        lock(&self.queue).walking_shards > 0
    }

    pub(super) fn has_failed(&self) -> bool {
        lock(&self.queue).has_failed
    }

    pub(super) fn push(&self, portion: Portion, access: Access) {
        let mut queue = lock(&self.queue);
        if queue.has_failed || (portion.encoded.is_empty() && portion.copies.is_empty()) {
            return;
        }
        queue.bytes += portion.bytes();
        queue.largest = queue.largest.max(portion.copies.largest());
        queue.pieces.push_back((portion, access));
        if queue.bytes - queue.largest.min(queue.bytes) > self.limit {
            (queue.has_failed, queue.failure) = (true, Some(SnapshotError::FellBehind));
        }
        self.signal(&queue);
        self.has_news.notify_one();
    }

    pub(super) fn end_walk(&self, shard: usize) {
        let mut queue = lock(&self.queue);
        self.signals.is_walking[shard].store(false, Release);
        queue.walking_shards -= 1;
        self.signal(&queue);
        self.has_news.notify_one();
    }

    /// The shards still finish their walks, to leave every entry marked, but encode nothing.
    pub(super) fn fail(&self, error: SnapshotError) {
        let mut queue = lock(&self.queue);
        if !std::mem::replace(&mut queue.has_failed, true) {
            queue.failure = Some(error);
        }
        if queue.walking_shards > 0 {
            self.signal(&queue);
        }
        self.has_news.notify_one();
    }

    /// Frees what is queued, which may take long, so this is for the sink's thread.
    pub(super) fn discard(&self) {
        let pieces = std::mem::take(&mut lock(&self.queue).pieces);
        drop(pieces);
    }

    /// Waits for the next piece. `written` is the size of the last one.
    pub(super) fn next(&self, written: usize) -> Result<Option<Piece>, SnapshotError> {
        let mut queue = lock(&self.queue);
        queue.bytes -= written;
        loop {
            if let Some(error) = queue.failure.take() {
                return Err(error);
            }
            // Once the walks have ended, the signals may be another snapshot's.
            if queue.walking_shards > 0 {
                queue.last_progress = self.host.millis();
                self.signal(&queue);
            }
            if !queue.pieces.is_empty() || queue.walking_shards == 0 {
                return Ok(queue.pieces.pop_front());
            }
            queue = self.has_news.wait(queue).expect("a panic ends the process");
        }
    }

    fn signal(&self, queue: &Queue) {
        let is_flowing = !queue.has_failed && queue.walking_shards > 0;
        let bytes = if is_flowing { queue.bytes } else { 0 };
        let is_behind = self.holds_writes_at.is_some_and(|mark| bytes > mark + queue.largest);
        let until = if is_behind { queue.last_progress + PATIENCE_MS } else { 0 };
        self.signals.holds_writes_until.store(until, Relaxed);
        if bytes >= self.window {
            self.signals.is_window_full.store(true, Release);
        } else if bytes <= self.window / 2 && self.signals.is_window_full.swap(false, Release) {
            (0..self.signals.is_walking.len()).for_each(|core| self.host.wake(core));
        }
    }
}
