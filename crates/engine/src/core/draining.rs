//! Closing connections between requests, as the server stops.

use super::Core;

impl Core<'_> {
    /// Has each connection close after its replies, unless it is in the middle of a request or a
    /// transaction. A blocked client is not: it may wait for ever. Replicas stay to the end.
    #[cold]
    pub fn dismiss_finished(&mut self) {
        let (server, mut finished) = (&self.worker.engine.server, Vec::new());
        for (slot, connection) in self.connections.iter().filter(|(_, it)| !it.is_ending()) {
            let is_finished = !connection.is_busy
                && !connection.session.is_replica
                && match connection.waiter() {
                    // If a shard has claimed it first, the reply is on its way.
                    Some(waiter) => waiter.claim(server),
                    None => {
                        connection.input.backlog() == 0 && connection.session.transaction.is_none()
                    }
                };
            finished.extend(is_finished.then_some(slot));
        }
        for slot in finished {
            self.connections[slot].session.closing = true;
            self.attend(slot);
        }
    }
}
