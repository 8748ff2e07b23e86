//! What reaches a connection outside the replies to its batches.

use std::time::Duration;

use potsherd_commands::{Counter, Letter, Mail};
use potsherd_resp::Reply;
use potsherd_settings::OutputLimit;

use super::Core;
use crate::router::Notice;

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
                connection.set_waiter(Some(waiter.clone()));
                if waiter.is_for_replicas() {
                    self.worker.act(|cx| cx.begin_waiting_for_replicas(waiter));
                }
            }
            (Letter::Replicate, Some(_)) => self.supply_replica(to.slot),
            (letter, Some(connection)) if connection.is_busy => {
                return connection.held.push(letter);
            }
            (letter, Some(_)) => self.read_out(to.slot, letter),
        }
        self.attend(to.slot);
    }

    #[inline]
    pub(super) fn read_out(&mut self, slot: usize, letter: Letter) {
        let limits = &self.worker.settings.client_output_buffer_limit;
        let is_reply = matches!(letter, Letter::Unblock(_));
        let limit = if is_reply { limits.normal } else { limits.pubsub };
        if is_reply {
            self.end_wait(slot);
        }
        let (engine, connection) = (self.worker.engine, &mut self.connections[slot]);
        connection.session.catch_up(&engine.server);
        if connection.is_ending() {
            return;
        }
        let before = connection.output.copied_len();
        let mut reply = Reply::new(&mut connection.output, connection.session.protocol);
        if let Some(mail) = connection.session.read_out(letter, &engine.server, &mut reply) {
            engine.router.send(mail.to.core, Notice::Mail(vec![mail]));
        }
        self.turn_output += connection.output.copied_len() - before;
        self.limit_output(slot, limit);
    }

    #[inline]
    pub(super) fn limit_output(&mut self, slot: usize, limit: OutputLimit) {
        if self.connections[slot].exceeds(limit, self.worker.now.millis()) {
            self.worker.counters().add(Counter::OutputLimitDisconnections, 1);
            self.connections[slot].abort();
        }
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
