//! Work that a thread with no shard of its own asks a core to do.

use potsherd_commands::Context;

use super::Core;
use crate::Engine;
use crate::round::Round;
use crate::router::Notice;

pub(crate) type Errand = Box<dyn FnOnce(&mut Context) + Send>;

impl Engine {
    /// Runs something that needs no shard, on the calling thread.
    pub fn act<T>(&self, action: impl FnOnce(&mut Context) -> T) -> T {
        super::Worker::new(self, 0).act(action)
    }

    /// Has `core` borrow these shards, in their place in the order of commands, and run `errand`.
    /// Other shards stand still while it waits for one that a long script has.
    pub fn send_errand(
        &self,
        core: usize,
        shards: impl IntoIterator<Item = usize>,
        errand: impl FnOnce(&mut Context) + Send + 'static,
    ) {
        self.router.send(core, Notice::Errand(shards.into_iter().collect(), Box::new(errand)));
    }
}

impl Core<'_> {
    pub(super) fn start_errand(&mut self, shards: Vec<usize>, errand: Errand) {
        if shards.is_empty() {
            return self.worker.run_errand(&mut [], self.worker.now, errand);
        }
        let round = Round::new(self.worker.engine.server.placement.shards);
        self.publish(Some(Round { is_loan: true, shards, errand: Some(errand), ..round }));
    }
}
