//! A core's part in holding the process to `maxmemory` while its connections' buffers grow.

use potsherd_commands::{Counter, GAP_FRACTION, Letter, Mail, Session};
use potsherd_resp::Limits;

use super::{Chore, Core, Worker};
use crate::budget::survey_step;
use crate::input::Bounds;

/// One step of making room frees at least about this much.
const STEP_BYTES: usize = 16 << 10;
/// The most that one connection sets aside for requests with long arguments.
const MOST_APART: usize = 64 << 20;
const SPARE_ROOM: usize = 8 << 20;

impl Worker<'_> {
    /// If so, connections take in no more than they must.
    #[inline]
    pub(super) fn has_many_buffers(&self) -> bool {
        self.room_for_buffers() == 0
    }

    #[inline]
    pub(super) fn has_spare_room(&self) -> bool {
        self.room_for_buffers() >= SPARE_ROOM
    }

    #[inline]
    fn room_for_buffers(&self) -> usize {
        match self.settings.maxmemory as usize {
            0 => usize::MAX,
            limit => (limit / GAP_FRACTION + 1).saturating_sub(self.engine.server.client_bytes()),
        }
    }

    pub(crate) fn input_bounds(&self, session: &Session) -> Bounds {
        let max_bulk = self.settings.proto_max_bulk_len as usize;
        let well_within_limit = self.settings.client_query_buffer_limit as usize / 4;
        Bounds {
            limits: Limits { max_bulk, authenticated: session.is_authenticated() },
            most_apart: self.room_for_buffers().min(well_within_limit).min(MOST_APART),
        }
    }
}

impl Core<'_> {
    /// Ends a turn in which the connections have taken in or given out `traffic` bytes.
    #[inline]
    pub(super) fn mind_memory(&mut self, traffic: usize) {
        self.unsurveyed += traffic;
        if self.unsurveyed >= survey_step(&self.worker.settings) {
            self.survey();
        }
        if self.worker.has_many_buffers() {
            self.catch_up(traffic);
        }
    }

    pub(super) fn survey(&mut self) {
        self.unsurveyed = 0;
        let worker = &mut self.worker;
        let (engine, now) = (worker.engine, worker.now.millis());
        for to in engine.budget.survey(&engine.server, &worker.settings, now) {
            worker.counters().add(Counter::EvictedClients, 1);
            worker.outbox.push(Mail { to, letter: Letter::Close });
        }
        worker.post_mail();
        worker.refresh_settings();
    }

    /// Makes room for what the last turn took in before the next takes more. Sockets can fill
    /// buffers much faster than background work frees memory.
    #[cold]
    fn catch_up(&mut self, traffic: usize) {
        let (budget, shards) =
            (&self.worker.engine.budget, self.worker.engine.server.placement.shards);
        for _ in 0..traffic / STEP_BYTES {
            if !self.starved.is_empty() {
                self.run_ready();
            }
            let Some(limit) = self.worker.limit.filter(|limit| budget.is_behind(*limit)) else {
                return;
            };
            let reclaiming = (0..shards).filter(|shard| budget.must_reclaim(*shard, Some(limit)));
            let chores = (reclaiming.map(|shard| (shard, Chore::Reclaim)))
                .chain(budget.next_to_evict(Some(limit)).map(|shard| (shard, Chore::Evict)));
            if chores.filter_map(|(shard, chore)| self.worker.do_chore(shard, chore)).count() == 0 {
                return;
            }
        }
    }
}
