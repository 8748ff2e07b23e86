//! Sends a command's jobs where its route says.

use std::ops::ControlFlow::{Break, Continue};
use std::ops::Range;

use potsherd_commands::{Command, Join, Route};
use potsherd_store::Key;

use super::{Flow, Planner, Request, Stop};
use crate::round::{Job, Piece};

impl Planner<'_, '_> {
    #[inline(never)]
    pub(super) fn route(
        &mut self,
        command: &'static Command,
        request: &Request,
        args: Range<usize>,
    ) -> Flow {
        self.has_patterns |= matches!(command.route, Route::KeysAndPatterns(_));
        match command.route {
            Route::Session => self.run_directly(command, request, args)?,
            Route::Script(source) => self.add_script(command, source, request, args)?,
            Route::Keys if self.session.only_listens() => {
                self.run_directly(command, request, args)?
            }
            Route::Multi => self.begin(command),
            Route::Exec => self.exec(command, request, args)?,
            Route::PerKey(join) if args.len().is_multiple_of(command.key_step()) => {
                let step = command.key_step();
                self.add_join(join, args.len() / step);
                args.step_by(step)
                    .for_each(|key| self.add_keyed(command, request, key..key + step));
            }
            Route::EveryShard(join) if !self.round.is_loan => {
                self.add_join(join, self.placement.shards);
                let job = self.job(command, request, args, None);
                (0..self.placement.shards).for_each(|shard| self.add_job(shard, job));
            }
            Route::Keys | Route::KeysAndPatterns(_) if self.placement.shards == 1 => {
                self.add_job(0, self.job(command, request, args, None));
            }
            route => {
                let view = request.args(self.round, args.clone(), self.placement);
                let mut shards = command.shards_needed(&view, &self.worker.engine.server);
                shards.dedup();
                let job = self.job(command, request, args.clone(), None);
                match (route, &shards[..]) {
                    (Route::SessionOrAll(_), []) => self.run_directly(command, request, args)?,
                    (Route::SessionAndKeys | Route::SessionOrAll(_), _) => {
                        return self.add_with_session(shards, job);
                    }
                    (_, []) => self.add_job(self.any_shard(), job),
                    (_, [shard]) => self.add_job(*shard, job),
                    _ => self.add_borrowing(shards, job)?,
                }
            }
        }
        Continue(())
    }

    /// The job may change the session, so nothing more is planned until it has run.
    pub(super) fn add_with_session(&mut self, shards: Vec<usize>, job: Job) -> Flow {
        self.add_borrowing(shards, job)?;
        Break(Stop::Complete)
    }

    pub(super) fn add_borrowing(&mut self, mut shards: Vec<usize>, job: Job) -> Flow {
        if !self.round.is_loan {
            return Break(if self.is_empty() { Stop::NeedsLoan } else { Stop::Cut });
        }
        self.add_job(shards.pop().unwrap_or(self.any_shard()), job);
        self.round.shards.extend(shards);
        Continue(())
    }

    pub(super) fn any_shard(&self) -> usize {
        self.last_shard.unwrap_or(self.worker.index)
    }

    fn add_join(&mut self, join: Join, pieces: usize) {
        if join == Join::Elements {
            self.round.add_reply(self.session.protocol, |reply| reply.array(pieces));
        } else if pieces > 1 {
            self.round.pieces.push(Piece::Join { join, pieces: pieces as u32 });
        }
    }

    #[inline(always)]
    pub(super) fn add_keyed(
        &mut self,
        command: &'static Command,
        request: &Request,
        args: Range<usize>,
    ) {
        let key =
            self.placement.hasher.key(self.round.requests.spans[args.start].of(request.bytes));
        let shard = match self.slot {
            Some(slot) => self.placement.shard_of_slot(slot),
            None => self.placement.shard_of(key),
        };
        self.add_job(shard, self.job(command, request, args, Some(key)));
    }

    #[inline(always)]
    pub(super) fn job(
        &self,
        command: &'static Command,
        request: &Request,
        args: Range<usize>,
        key: Option<Key>,
    ) -> Job {
        Job {
            command,
            hash: key.map_or(0, |key| key.hash),
            base: request.base as u32,
            first_span: args.start as u32,
            spans: args.len() as u32,
            batch: self.round.batches.len() as u16,
            is_keyed: key.is_some(),
            may_block: self.session.transaction.is_none(),
        }
    }

    #[inline(always)]
    pub(super) fn add_job(&mut self, shard: usize, job: Job) {
        self.round.add_job(shard, job);
        self.last_shard = Some(shard);
    }
}
