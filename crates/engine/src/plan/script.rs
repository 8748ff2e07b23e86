//! Plans scripts, and holds other commands back while a long one has their shards.

use std::ops::ControlFlow::{self, Break, Continue};
use std::ops::Range;

use potsherd_commands::{Command, Flags, Route, Source};

use super::{Flow, Planner, Request, Stop};

impl Planner<'_, '_> {
    pub(super) fn add_script(
        &mut self,
        command: &'static Command,
        source: Source,
        request: &Request,
        args: Range<usize>,
    ) -> Flow {
        // Like a write, it waits for eviction. Only when it runs is it known whether to refuse it.
        let may_write = self.worker.limit.is_some() && !command.flags.contains(Flags::READONLY);
        let memory = if may_write { request.bytes.len() } else { 0 };
        let memory = if self.has_room(memory)? { memory } else { 0 };

        let view = request.args(self.round, args.clone(), self.placement);
        let keys = source.confined_keys(&view, &self.worker.engine.server);
        let placement = self.placement;
        let first = keys.filter(|keys| !keys.is_empty()).map(|keys| keys.key(0));
        let shard = first.map_or(self.any_shard(), |key| placement.shard_of(key));
        let is_there = |key| placement.shard_of(key) == shard;
        if keys.is_some_and(|keys| keys.skip(1).keys().all(is_there)) {
            self.add_job(shard, self.job(command, request, args, first));
        } else {
            let shards = match keys {
                Some(keys) => keys.keys().map(|key| placement.shard_of(key)).collect(),
                None => (0..placement.shards).collect(),
            };
            self.add_borrowing(shards, self.job(command, request, args, None))?;
        }
        self.round.requests.has_scripts = true;
        self.spend(memory);
        Continue(())
    }

    /// Whether a command may be planned while a script is paused. One that waits stays out of the
    /// shard's inbox, so that it can still be answered with BUSY.
    #[cold]
    pub(super) fn passes_long_scripts(
        &mut self,
        command: &'static Command,
        request: &Request,
        args: Range<usize>,
    ) -> ControlFlow<Stop, bool> {
        let server = &self.worker.engine.server;
        let threshold = self.worker.settings.busy_reply_threshold;
        let refusal = server.long_runs.refusal(self.worker.now.millis(), threshold);
        if let Some(busy) = refusal.filter(|_| !command.flags.contains(Flags::ALLOW_BUSY)) {
            match command.route {
                Route::Exec => self.refuse_exec(busy),
                _ => self.refuse(busy),
            }
            return Continue(false);
        }
        let is_queued =
            self.session.transaction.is_some() && !command.flags.contains(Flags::NEVER_QUEUED);
        let view = request.args(self.round, args, self.placement);
        let mut shards = match command.route {
            _ if is_queued => return Continue(true),
            Route::Session | Route::Multi => return Continue(true),
            Route::Exec => self.session.shards_for_exec(server),
            _ => command.shards_needed(&view, server),
        };
        if shards.is_empty() {
            shards.push(self.any_shard());
        }
        let must_wait = shards.into_iter().any(|shard| server.long_runs.holds(shard));
        if must_wait { Break(Stop::Starved(0)) } else { Continue(true) }
    }
}
