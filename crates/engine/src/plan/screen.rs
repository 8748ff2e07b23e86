//! The checks that only some connections, or some moments, call for. Others skip them all at once.

use std::ops::ControlFlow::{self, Break, Continue};
use std::ops::Range;

use potsherd_commands::{Command, Error, Flags, Replication, Route};

use super::{Flow, Planner, Request, Stop};

impl Planner<'_, '_> {
    #[inline]
    pub(super) fn needs_screening(&self) -> bool {
        let (session, worker) = (&*self.session, &*self.worker);
        !session.is_authenticated()
            || session.is_subscribed()
            || session.is_tracking()
            || worker.sees_long_scripts
            || worker.pause.is_some()
            || worker.is_loading
            || worker.cannot_save
            || Replication::restricts(&worker.settings)
            || worker.engine.server.is_monitored()
    }

    #[inline(never)]
    pub(super) fn take_screened(
        &mut self,
        command: &'static Command,
        request: &Request,
        args: Range<usize>,
    ) -> Flow {
        if !self.is_allowed(command, request, args.clone())? {
            return Continue(());
        }
        let before = self.commands;
        let flow = self.accept(command, request, args.clone());
        if self.commands == before {
            return flow;
        }
        // An EXEC that has yet to run shows itself, after its commands.
        if !(matches!(command.route, Route::Exec) && flow.is_break()) {
            self.show_monitors(command, request, args);
        }
        // Mail that a client causes for itself must come before its later replies.
        let causes_mail = (self.session.is_tracking() || self.session.is_subscribed())
            && (command.flags.intersects(Flags::WRITE | Flags::MAY_REPLICATE)
                || matches!(command.route, Route::Exec | Route::Script(_)));
        self.uses_exception = self.session.has_caching_exception()
            && !command.name.starts_with("client|")
            && !matches!(command.route, Route::Multi);
        if causes_mail || self.uses_exception { Break(Stop::Complete) } else { flow }
    }

    pub(super) fn show_monitors(
        &mut self,
        command: &Command,
        request: &Request,
        args: Range<usize>,
    ) {
        let args = request.args(self.round, args, self.placement);
        let server = &self.worker.engine.server;
        self.session.show_monitors(server, command, &args, &mut self.worker.outbox);
    }

    /// If not, the command has been answered.
    fn is_allowed(
        &mut self,
        command: &'static Command,
        request: &Request,
        args: Range<usize>,
    ) -> ControlFlow<Stop, bool> {
        let flags = command.flags;
        let refusal = if !self.session.is_authenticated() && !flags.contains(Flags::NO_AUTH) {
            Error::NoAuth
        } else if !self.has_right(command, request, args.clone()) {
            return Continue(false);
        } else if self.session.only_listens() && !flags.contains(Flags::WHILE_SUBSCRIBED) {
            Error::Subscribed(command.name)
        } else if self.session.is_monitor && flags.intersects(Flags::WRITE | Flags::READONLY) {
            Error::Plain("Replica can't interact with the keyspace")
        } else if let Some(refusal) = self.refusal_by_state(command) {
            if matches!(command.route, Route::Exec) {
                self.refuse_exec(refusal);
                return Continue(false);
            }
            refusal
        } else if self.is_paused_for(command, request, args.clone()) {
            return Break(Stop::Starved(0));
        } else if self.worker.sees_long_scripts {
            return self.passes_long_scripts(command, request, args);
        } else {
            return Continue(true);
        };
        self.reject(command, refusal);
        Continue(false)
    }

    /// EXEC is judged by its commands.
    fn refusal_by_state(&self, command: &Command) -> Option<Error> {
        let replication = &self.worker.engine.server.replication;
        let refusal_of = |command: &Command| {
            let is_write = || command.flags.contains(Flags::WRITE) || command.name == "ping";
            if self.worker.is_loading && !command.flags.contains(Flags::LOADING) {
                return Some(Error::Loading);
            }
            let admitted = replication.admit(command.flags, &self.worker.settings);
            admitted.err().or((self.worker.cannot_save && is_write()).then_some(Error::CannotSave))
        };
        match (command.route, &self.session.transaction) {
            (Route::Exec, Some(queued)) => queued.commands.iter().find_map(|it| refusal_of(it.0)),
            _ => refusal_of(command),
        }
    }

    fn is_paused_for(&self, command: &Command, request: &Request, args: Range<usize>) -> bool {
        let Some(pause) = self.worker.pause else { return false };
        let server = &self.worker.engine.server;
        let args = request.args(self.round, args, self.placement);
        let to_run =
            self.session.transaction.as_ref().filter(|_| matches!(command.route, Route::Exec));
        pause.holds(command, &args, server)
            || to_run.is_some_and(|queued| {
                queued.commands.iter().any(|(command, range)| {
                    pause.holds(
                        command,
                        &queued.args.part(range.clone(), &self.placement.hasher),
                        server,
                    )
                })
            })
    }
}
