//! Checks commands against the rights of their connection's user.

use std::ops::Range;

use potsherd_commands::{Command, Denial, Route, Transaction};

use super::{Planner, Request};

impl Planner<'_, '_> {
    /// If not, the command has been answered.
    #[inline(always)]
    pub(super) fn has_right(
        &mut self,
        command: &'static Command,
        request: &Request,
        args: Range<usize>,
    ) -> bool {
        let (user, spans) = (&*self.session.user, &self.round.requests.spans);
        !user.is_restricted()
            || (command.has_one_key
                && user.plainly_allows(command, spans[args.start].of(request.bytes)))
            || self.check_right(command, request, args)
    }

    #[inline(never)]
    fn check_right(
        &mut self,
        command: &'static Command,
        request: &Request,
        args: Range<usize>,
    ) -> bool {
        let view = request.args(self.round, args.clone(), self.placement);
        let denial = self.session.user.denial(command, &view);
        denial.map(|denial| self.deny(command, request, args, denial)).is_none()
    }

    #[cold]
    fn deny(
        &mut self,
        command: &'static Command,
        request: &Request,
        args: Range<usize>,
        denial: Denial,
    ) {
        self.last_command = Some(command);
        self.note_command(command);
        let args = request.args(self.round, args, self.placement);
        let mut cx = self.worker.context(&mut [], self.worker.now);
        cx.client = self.session.client.address;
        let error = cx.deny(&self.session.user, (command, &args), denial, self.session.occasion());
        match command.route {
            Route::Exec => self.refuse_exec(error),
            _ => self.reject(command, error),
        }
    }

    /// Whether every queued command is still allowed. If not, EXEC refuses them one by one.
    pub(super) fn has_rights_to(&self, Transaction { args, commands, .. }: &Transaction) -> bool {
        let (user, hasher) = (&self.session.user, &self.placement.hasher);
        !user.is_restricted()
            || commands.iter().all(|(command, range)| {
                user.denial(command, &args.part(range.clone(), hasher)).is_none()
            })
    }
}
