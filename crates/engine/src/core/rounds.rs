//! A round's life at its origin: built, published, awaited and answered.

use std::sync::Arc;

use potsherd_keyspace::{Db, Shard};
use potsherd_resp::Output;

use super::{Core, TURN_OUTPUT};
use crate::plan::{Stop, plan};
use crate::round::{Part, Round};
use crate::router::{Stamp, Work};
use crate::stitch::stitch;
use crate::sync::{Rule, follows};

/// A shared value takes no memory of its own unless its key changes, so batches may have more.
const SHARED_DISCOUNT: usize = 16;

impl Core<'_> {
    /// Gives each ready connection one batch.
    pub(super) fn plan_ready(&mut self) {
        self.worker.refresh_settings();
        let (mut round, mut borrowers, mut wanted) = (None, Vec::new(), None);
        for _ in 0..self.ready.len() {
            let slot = self.ready.pop_front().expect("only this loop removes connections");
            match self.plan_one(slot, &mut round, false) {
                Stop::NeedsLoan => borrowers.push(slot),
                Stop::Starved(need) => wanted = wanted.or(Some(need)),
                _ => {}
            }
            if self.turn_output > TURN_OUTPUT {
                break;
            }
        }
        self.publish(round.take());
        // A loan stops its shards, so only the batches that need one share it.
        for slot in borrowers {
            if let Stop::Starved(need) = self.plan_one(slot, &mut round, true) {
                wanted = wanted.or(Some(need));
            }
        }
        self.publish(round);
        self.worker.return_credit();
        if wanted.is_some() || self.starved.is_empty() {
            self.worker.engine.budget.want(self.worker.index, wanted.unwrap_or(0));
        }
    }

    pub(super) fn serve_own_shard(&mut self) {
        self.worker.serve(self.worker.index);
        self.take_notices();
        self.worker.relieve_pressure();
    }

    #[inline]
    fn plan_one(&mut self, slot: usize, round: &mut Option<Round>, is_loan: bool) -> Stop {
        if self.connections.get(slot).is_some_and(|connection| connection.input.wants_own_round()) {
            self.publish(round.take());
        }
        let Some(connection) = self.connections.get_mut(slot) else { return Stop::Abort };
        connection.is_ready = false;
        connection.note_activity(self.worker.now.millis());
        connection.session.catch_up(&self.worker.engine.server);
        if !connection.can_run() {
            // Catching up may have ended it.
            self.attend(slot);
            return Stop::Abort;
        }
        let shards = self.worker.engine.server.placement.shards;
        let building = round.get_or_insert_with(|| Round {
            is_loan,
            ..self.spare_rounds.pop().unwrap_or_else(|| Round::new(shards))
        });
        let stop = plan(&mut self.worker, building, connection);
        match stop {
            Stop::Abort => connection.abort(),
            Stop::NeedsLoan => connection.is_ready = true,
            Stop::Starved(_) if !connection.is_busy => {
                connection.is_ready = true;
                self.starved.push(slot);
            }
            _ => {}
        }
        self.attend(slot);
        if building.is_full(self.round_size) {
            self.publish(round.take());
            self.serve_own_shard();
        }
        stop
    }

    /// Serves a key's waiters with several shards in hand.
    pub(super) fn borrow_to_serve(&mut self, db: Db, name: Box<[u8]>, shards: Vec<usize>) {
        let round = Round::new(self.worker.engine.server.placement.shards);
        self.publish(Some(Round { is_loan: true, shards, ready_key: Some((db, name)), ..round }));
    }

    pub(super) fn publish(&mut self, round: Option<Round>) {
        let Some(mut round) = round else { return };
        let requests = Arc::new(std::mem::take(&mut round.requests));
        round.shards.sort_unstable();
        round.shards.dedup();
        round.awaited = round.shards.len();
        let id = self.in_flight.insert(round);
        let Round { shards, parts, pieces, shared, is_loan, .. } = &mut self.in_flight[id];
        let (core, requests) = (self.worker.index, shared.insert(requests));
        let mut part_for = |shard: usize| {
            let mut part = parts[shard].take().expect("a shard of the round has a part");
            (part.core, part.round, part.shard) = (core, id, shard);
            part.requests = Some(requests.clone());
            part
        };
        if shards.is_empty() {
            return self.finish(id);
        }
        if !follows(Rule::DrainFirst)
            && !*is_loan
            && *shards == [core]
            && let Some(shard) = &mut self.worker.engine.router.station(core).shard
        {
            return self.worker.run_part(shard, part_for(core), self.worker.now);
        }
        let is_fed = self.worker.engine.server.replication.is_feeding();
        self.worker.engine.router.publish(shards, is_fed, |shard| match is_loan {
            true => Work::Lend { core, round: id },
            false => Work::Run(part_for(shard)),
        });
        let jobs_each = if *is_loan { 0 } else { pieces.len() / shards.len() };
        shards.iter().for_each(|shard| self.worker.summon(*shard, jobs_each));
    }

    pub(super) fn part_returned(&mut self, part: Box<Part>) {
        let (id, shard) = (part.round, part.shard);
        let round = &mut self.in_flight[id];
        round.parts[shard] = Some(part);
        round.awaited -= 1;
        if round.awaited == 0 { self.finish(id) } else { self.answer(id, Some(shard)) }
    }

    pub(super) fn shard_arrived(&mut self, id: usize, shard: Box<Shard>, stamp: Stamp) {
        let round = &mut self.in_flight[id];
        round.borrowed.push(shard);
        round.awaited -= 1;
        if round.awaited == 0 && round.shared.as_ref().is_some_and(|shared| shared.has_scripts) {
            self.run_loan_with_scripts(id, stamp);
        } else if round.awaited == 0 {
            self.worker.run_loan(round, stamp, &mut self.connections);
            self.finish_loan(id);
        }
    }

    /// A connection must hear that it is blocked, and get the mail that it has caused for itself,
    /// before it is free to plan its next batch.
    pub(super) fn finish_loan(&mut self, id: usize) {
        self.take_notices();
        self.finish(id);
    }

    fn finish(&mut self, id: usize) {
        self.answer(id, None);
        let mut round = self.in_flight.remove(id);
        if let Some(relay) = round.shared.as_ref().and_then(|shared| shared.relay.as_ref()) {
            return relay.done.clone().send(round).expect("the applier waits for its round");
        }
        self.worker.engine.budget.release(round.reserved);
        let output = round.copied_output();
        self.turn_output += output;
        self.round_size = round.size_for_next(output);
        round.clear();
        self.spare_rounds.push(round);
    }

    /// Answers the batches that lie wholly in one part, or all that are left.
    fn answer(&mut self, id: usize, part: Option<usize>) {
        let mut batches = std::mem::take(&mut self.in_flight[id].batches);
        let discount = if self.worker.has_spare_room() { SHARED_DISCOUNT } else { 1 };
        let weigh = |it: &Output| it.copied_len() + (it.len() - it.copied_len()) / discount;
        for batch in batches.extract_if(.., |batch| part.is_none() || batch.sole_part == part) {
            let connection = &mut self.connections[batch.slot];
            let before = weigh(&connection.output);
            if !batch.is_muted && !connection.is_broken() {
                stitch(&self.in_flight[id], &batch, &mut connection.output);
            }
            connection.adapt_allowance(batch.cost, weigh(&connection.output) - before);
            connection.is_busy = false;
            let held = std::mem::take(&mut connection.held);
            if !connection.session.is_subscribed() {
                self.limit_output(
                    batch.slot,
                    self.worker.settings.client_output_buffer_limit.normal,
                );
            }
            held.into_iter().for_each(|letter| self.read_out(batch.slot, letter));
            self.attend(batch.slot);
        }
        self.in_flight[id].batches = batches;
    }
}
