//! In cluster mode, turns away the commands whose keys belong elsewhere.

use std::ops::ControlFlow::{self, Break, Continue};
use std::ops::Range;

use potsherd_commands::{Args, Cluster, Command, Error, Route};
use potsherd_store::{HashSlot, slot_of};

use super::{Planner, Request, Stop};

impl Planner<'_, '_> {
    /// If not, the command has been answered.
    #[inline(always)]
    pub(super) fn is_served(
        &mut self,
        cluster: &Cluster,
        command: &'static Command,
        request: &Request,
        args: Range<usize>,
    ) -> ControlFlow<Stop, bool> {
        if command.has_one_key {
            let slot = slot_of(self.round.requests.spans[args.start].of(request.bytes));
            if cluster.serves(slot) {
                self.slot = Some(slot);
                return Continue(true);
            }
        }
        self.check_slots(cluster, command, request, args)
    }

    #[inline(never)]
    fn check_slots(
        &mut self,
        cluster: &Cluster,
        command: &'static Command,
        request: &Request,
        args: Range<usize>,
    ) -> ControlFlow<Stop, bool> {
        let refusal = match self.find_slot(command, request, args) {
            Ok(Some(slot)) if !cluster.serves(slot) => match cluster.redirection(slot) {
                Some(moved) => moved,
                None => return Break(Stop::Starved(0)),
            },
            Ok(slot) => {
                self.slot = slot;
                return Continue(true);
            }
            Err(error) => error,
        };
        if matches!(command.route, Route::Exec) {
            self.session.end_transaction();
        }
        self.reject(command, refusal);
        Continue(false)
    }

    /// The keys of EXEC are those of all its commands.
    fn find_slot(
        &self,
        command: &Command,
        request: &Request,
        args: Range<usize>,
    ) -> Result<Option<HashSlot>, Error> {
        let hasher = &self.placement.hasher;
        match (command.route, &self.session.transaction) {
            (Route::Exec, Some(queued)) => {
                queued.commands.iter().try_fold(None, |slot, (command, range)| {
                    command.common_slot(&queued.args.part(range.clone(), hasher), slot)
                })
            }
            _ => {
                let spans = &self.round.requests.spans[args];
                command.common_slot(&Args::new(request.bytes, spans, hasher, None), None)
            }
        }
    }
}
