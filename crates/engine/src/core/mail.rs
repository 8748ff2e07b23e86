//! What reaches a connection outside the replies to its batches.

use std::time::Duration;

use potsherd_commands::{Letter, Mail};

use super::Core;

impl Core<'_> {
    pub(super) fn deliver_mail(&mut self, Mail { to, letter }: Mail) {
        let is_addressee = |id| id == to.id;
        let connection = self.connections.get_mut(to.slot);
        let connection = connection.filter(|c| is_addressee(c.session.client.address.id));
        match (letter, connection) {
            (Letter::Ready { db, name, shards }, _) => {
                return self.borrow_to_serve(db, name, shards);
            }
            (_, None) => return,
            (Letter::Close, Some(connection)) => connection.abort(),
            (Letter::Block(waiter), Some(connection)) => {
                self.timeouts.extend(waiter.deadline.map(|deadline| (deadline, to.slot)));
                connection.set_waiter(Some(waiter));
            }
            (Letter::Unblock(reply), Some(connection)) => {
                connection.push(&reply);
                self.end_wait(to.slot);
            }
        }
        self.attend(to.slot);
    }

    /// Makes sure that no shard will serve the connection, and forgets its timeout.
    pub(super) fn end_wait(&mut self, slot: usize) {
        if let Some(waiter) = self.connections[slot].set_waiter(None) {
            waiter.claim(&self.worker.engine.server);
            waiter.deadline.inspect(|deadline| _ = self.timeouts.remove(&(*deadline, slot)));
        }
    }

    pub(super) fn time_out_waiters(&mut self) {
        while let Some(&(deadline, slot)) = self.timeouts.first()
            && deadline < self.worker.now.millis()
        {
            self.timeouts.pop_first();
            let waiter = self.connections[slot].waiter();
            // If a shard has claimed it first, the reply is on its way.
            if let Some(mail) = waiter.and_then(|w| w.give_up(&self.worker.engine.server, None)) {
                self.deliver_mail(mail);
            }
        }
    }

    pub(super) fn until_next_timeout(&self) -> Duration {
        let millis = self.timeouts.first().map_or(u64::MAX, |(deadline, _)| deadline + 1);
        Duration::from_millis(millis.saturating_sub(self.worker.now.millis()))
    }
}
