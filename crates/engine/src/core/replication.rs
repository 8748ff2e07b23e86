//! A core's part in replication.

use potsherd_commands::Command;

use super::Core;
use crate::round::Round;

impl Core<'_> {
    pub(super) fn publish_passage(&mut self, round: Round, commands: &[&Command]) {
        commands.iter().for_each(|command| self.worker.counters().of(command).count_call());
        self.worker.commands += commands.len();
        self.publish(Some(round));
    }

    /// A replica's connection takes a piece of the stream once it has sent the last.
    #[inline(never)]
    pub(super) fn supply_replica(&mut self, slot: usize) {
        let (connection, now) = (&mut self.connections[slot], self.worker.now.millis());
        let (id, replication) =
            (connection.session.client.address.id, &self.worker.engine.server.replication);
        if !connection.is_ending() && !replication.pull(id, now, &mut connection.output) {
            connection.session.closing = true;
        }
    }
}
