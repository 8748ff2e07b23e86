//! The loop that runs a part's commands.

use potsherd_commands::{Args, Context, Counter, Letter, Mail, largest_request};
use potsherd_resp::{Mark, Output, Reply};
use potsherd_store::PREFETCH_GROUP;

use super::prefetch;
use crate::round::{Job, Requests};

pub(super) struct Runner<'a> {
    pub(super) requests: &'a Requests,
    pub(super) output: &'a mut Output,
    pub(super) ends: &'a mut Vec<Mark>,
    /// Where the last job's request starts.
    pub(super) base: u32,
    /// Where its replies start, and whether they have been given up.
    pub(super) unit: (Mark, bool),
}

impl Runner<'_> {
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
            let is_first = std::mem::replace(&mut self.base, job.base) != job.base;
            if is_first {
                self.unit = (reply.mark(), false);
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
            if !is_first && cx.settings.maxmemory > 0 {
                limit_replies(cx, &mut self.unit, start, &mut reply);
            }
            self.ends.push(reply.mark());
        }
    }
}

/// An MGET or a transaction can ask for one value any number of times, and cannot stop half way.
/// So past a limit its replies are dropped, and its connection is closed.
#[inline]
fn limit_replies(cx: &mut Context, unit: &mut (Mark, bool), latest: Mark, reply: &mut Reply) {
    let (first, is_given_up) = unit;
    if *is_given_up || reply.since(*first).len() > largest_request(cx.settings.maxmemory as usize) {
        reply.truncate(latest);
        reply.integer(0);
        if !std::mem::replace(is_given_up, true) {
            cx.counters.add(Counter::OutputLimitDisconnections, 1);
            cx.outbox.push(Mail { to: cx.client, letter: Letter::Close });
        }
    }
}
