//! Queues commands after MULTI, and plans them at EXEC.

use std::ops::ControlFlow::Continue;
use std::ops::Range;

use potsherd_commands::{Args, Command, Error, Flags, Route, Transaction};

use super::{Flow, Planner, Request};

impl Planner<'_, '_> {
    pub(super) fn begin(&mut self, multi: &'static Command) {
        let args = Args::new(&[], &[], &self.placement.hasher, None);
        self.round.add_reply(self.session.protocol, |reply| {
            self.worker.run_directly(multi, &args, self.session, reply);
        });
    }

    pub(super) fn enqueue(
        &mut self,
        command: &'static Command,
        request: &Request,
        args: Range<usize>,
    ) {
        if command.flags.contains(Flags::NO_MULTI) {
            return self.reject(command, Error::Plain("Command not allowed inside a transaction"));
        }
        let transaction = self.session.transaction.as_mut().expect("the caller has checked");
        let (first, queued) = (transaction.args.spans.len(), &mut transaction.args);
        self.round.requests.spans[args].iter().for_each(|span| queued.push(span.of(request.bytes)));
        transaction.commands.push((command, first..queued.spans.len()));
        // A limit may be set between now and EXEC.
        transaction.memory += request.memory(command);
        self.round.add_reply(self.session.protocol, |reply| reply.queued());
        self.last_command = Some(command);
        self.cost += 1;
    }

    pub(super) fn exec(
        &mut self,
        exec: &'static Command,
        request: &Request,
        args: Range<usize>,
    ) -> Flow {
        let Some(transaction) = self.session.transaction.as_ref().filter(|t| !t.is_doomed) else {
            return self.run_directly(exec, request, args);
        };
        let is_plain = !self.session.is_watching()
            && self.has_rights_to(transaction)
            && transaction.commands.iter().all(|(command, args)| self.needs_no_loan(command, args));
        let memory = self.worker.limit.map_or(0, |_| transaction.memory);
        let may_pause = |(command, _): &(&Command, _)| command.may_pause();
        self.round.requests.has_scripts |= !is_plain && transaction.commands.iter().any(may_pause);
        if !self.has_room(memory)? {
            self.refuse_exec(Error::OutOfMemory);
            return Continue(());
        }
        let flow = if is_plain {
            self.add_in_one_batch();
            Continue(())
        } else {
            let shards = self.session.shards_for_exec(&self.worker.engine.server);
            self.add_with_session(shards, self.job(exec, request, args, None))
        };
        self.spend(if is_plain || self.round.is_loan { memory } else { 0 });
        flow
    }

    pub(super) fn refuse_exec(&mut self, error: Error) {
        self.session.end_transaction();
        self.refuse(Error::ExecRefused(Box::new(error)));
    }

    fn needs_no_loan(&self, command: &Command, args: &Range<usize>) -> bool {
        let stays_on_one_shard = command.has_one_key || command.has_no_keys();
        let is_splittable = match command.route {
            Route::Keys => stays_on_one_shard,
            Route::PerKey(_) => args.len().is_multiple_of(command.key_step()),
            Route::EveryShard(_) => true,
            _ => false,
        };
        is_splittable && !self.may_end_batch(command.flags)
    }

    /// A batch runs as if at one instant, so that is all the atomicity that these commands need.
    fn add_in_one_batch(&mut self) {
        // An empty one stays behind meanwhile, so that the jobs are marked as unable to block.
        let open = self.session.transaction.as_deref_mut().expect("the caller has checked");
        let Transaction { args, commands, .. } = std::mem::take(open);
        self.round.add_reply(self.session.protocol, |reply| reply.array(commands.len()));
        let request = self.import(&args);
        for (command, range) in commands {
            let args = request.spans.start + range.start..request.spans.start + range.end;
            if self.is_screened {
                self.show_monitors(command, &request, args.clone());
            }
            if command.has_one_key {
                self.add_keyed(command, &request, args);
            } else {
                let flow = self.route(command, &request, args);
                debug_assert!(flow.is_continue());
            }
            self.count(command);
        }
        self.session.end_transaction();
    }
}
