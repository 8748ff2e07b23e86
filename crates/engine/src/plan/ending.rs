//! Which commands a batch must end with, or before.

use std::ops::ControlFlow::{self, Break, Continue};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use potsherd_commands::{Command, Flags};

use super::{Planner, Request, Stop};

/// A batch may store this much that was not reserved, or else one result of any size.
const UNRESERVED_BYTES: usize = 64 << 10;

/// What a batch's commands could store beyond their arguments.
#[derive(Default)]
pub(super) struct Growth {
    bytes: usize,
    /// The hash of the key that grew last.
    key: Option<u64>,
}

impl Planner<'_, '_> {
    /// Cuts the batch if the command must wait for the next.
    #[inline]
    pub(super) fn must_be_last(
        &mut self,
        command: &Command,
        request: &Request,
        args: Range<usize>,
    ) -> ControlFlow<Stop, bool> {
        let (flags, args) = (command.flags, request.args(self.round, args, self.placement));
        if flags.contains(Flags::AMPLIFIES) && self.worker.limit.is_some() {
            let Some(bytes) = command.most_growth(&args) else { return Continue(true) };
            let key = Some(args.key(0).hash);
            let total = self.growth.bytes.saturating_add(bytes);
            self.growth = match self.growth.key {
                _ if self.growth.key == key => Growth { bytes: self.growth.bytes.max(bytes), key },
                Some(_) if total > UNRESERVED_BYTES => return Break(Stop::Cut),
                _ => Growth { bytes: total, key },
            };
        }
        Continue(
            self.may_overtake(flags)
                || (flags.contains(Flags::ENDS_BATCH) && command.may_wait(&args)),
        )
    }

    /// The same, whatever the arguments are.
    pub(super) fn may_end_batch(&self, flags: Flags) -> bool {
        flags.contains(Flags::ENDS_BATCH)
            || (flags.contains(Flags::AMPLIFIES) && self.worker.limit.is_some())
            || self.may_overtake(flags)
    }

    /// Shards run their parts side by side. If two could serve the same blocked client, the later
    /// push might get there first.
    #[inline]
    fn may_overtake(&self, flags: Flags) -> bool {
        flags.contains(Flags::FEEDS) && self.worker.engine.server.spanning_waiters.load(Relaxed) > 0
    }
}
