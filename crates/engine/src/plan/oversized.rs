//! Refuses a request that can never fit while it is still arriving, so that no key is evicted to
//! make room for its buffer.

use std::ops::ControlFlow::{Break, Continue};

use potsherd_commands::{Error, Flags, largest_request};
use potsherd_resp::Parser;

use super::{Flow, Planner, Stop};
use crate::budget::Limit;

impl Planner<'_, '_> {
    #[cold]
    pub(super) fn turn_away_if_oversized(&mut self, parser: &mut Parser, input: &[u8]) -> Flow {
        let Some((name, len)) = parser.announced(input, self.limits()) else {
            return Break(Stop::NeedsInput);
        };
        let (engine, maxmemory) = (self.worker.engine, self.worker.settings.maxmemory as usize);
        let command = self.worker.table.find(name);
        let stores = command.is_some_and(|command| command.flags.contains(Flags::DENYOOM));
        let limit = Limit::with_more_buffers(&engine.server, maxmemory, len - input.len());
        if len <= largest_request(maxmemory) && (!stores || engine.budget.could_fit(len, limit)) {
            return Break(Stop::NeedsInput);
        }
        if len <= largest_request(maxmemory).min(maxmemory) && !self.is_empty() {
            // The commands before it may free memory.
            return Break(Stop::Cut);
        }
        match command {
            Some(command) => self.reject(command, Error::OutOfMemory),
            None => self.refuse(Error::OutOfMemory),
        }
        parser.skip();
        Continue(())
    }
}
