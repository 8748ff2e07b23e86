//! The loop that runs a part's commands.

use potsherd_commands::{Args, Context, ReplyLimit};
use potsherd_resp::{Mark, Output, Reply};
use potsherd_store::PREFETCH_GROUP;

use super::prefetch;
use crate::round::{Job, Requests};

pub(super) struct Runner<'a> {
    requests: &'a Requests,
    output: &'a mut Output,
    ends: &'a mut Vec<Mark>,
    /// Where the last job's request starts, and the limit on the replies to that request.
    base: Option<u32>,
    limit: ReplyLimit,
}

impl<'a> Runner<'a> {
    pub(super) fn new(
        requests: &'a Requests,
        output: &'a mut Output,
        ends: &'a mut Vec<Mark>,
    ) -> Self {
        Self { requests, output, ends, base: None, limit: ReplyLimit::default() }
    }

    /// For the one shard that the context has in hand.
    pub(super) fn run_prefetching(&mut self, cx: &mut Context, jobs: &[Job]) {
        for group in jobs.chunks(PREFETCH_GROUP) {
            prefetch::for_part(
                &mut cx.shards[0],
                self.requests,
                group,
                &cx.server.placement.hasher,
            );
            for batch in group.chunk_by(|first, second| first.batch == second.batch) {
                self.run_batch(cx, batch);
            }
        }
    }

    /// The jobs must be of one batch.
    #[inline(never)]
    pub(super) fn run_batch(&mut self, cx: &mut Context, jobs: &[Job]) {
        let requests = self.requests;
        let caller = &requests.callers[usize::from(jobs[0].batch)];
        let (hasher, mut is_set_up) = (&cx.server.placement.hasher, false);
        let mut reply = Reply::new(self.output, caller.protocol);
        for job in jobs {
            let is_first = self.base.replace(job.base) != Some(job.base);
            if is_first {
                self.limit = ReplyLimit::starting(&reply);
                // Blocked clients are served between commands, and never within a transaction.
                if cx.has_news() {
                    cx.spread_news();
                    is_set_up = false;
                }
            }
            if !std::mem::replace(&mut is_set_up, true) {
                (cx.client, cx.touch, cx.tracks_reads) =
                    (caller.client, caller.touch, caller.tracks_reads);
                cx.user.clone_from(&caller.user);
            }
            (cx.db, cx.may_block, cx.effects.rank) = (caller.db, job.may_block, job.rank());
            let (bytes, hash) = (requests.bytes_of(job), job.is_keyed.then_some(job.hash));
            let args = Args::new(bytes, requests.spans_of(job), hasher, hash);
            reply.set_protocol(caller.protocol);
            let start = reply.mark();
            job.command.execute(cx, &args, &mut reply);
            if !is_first {
                self.limit.apply(cx, start, &mut reply);
            }
            self.ends.push(reply.mark());
        }
    }
}
