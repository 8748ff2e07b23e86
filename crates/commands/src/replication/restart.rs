//! A snapshot says where in the history it was cut, so that a restart needs no full sync.

use potsherd_keyspace::Role;
use potsherd_rdb::Aux;

use super::Bookmark;
use super::history::History;
use crate::prelude::*;

impl Bookmark {
    pub fn of_snapshot(aux: &Aux) -> Option<Self> {
        Self::new(aux.get("repl-id")?, aux.get("repl-offset")?.parse().ok()?, Self::db_of(aux))
    }

    /// The database that the stream had selected at a snapshot's cut.
    pub fn db_of(aux: &Aux) -> potsherd_keyspace::Db {
        aux.get("repl-stream-db").and_then(|db| db.parse().ok()).unwrap_or(0)
    }
}

impl Context<'_> {
    /// For a cut, with every shard in hand.
    pub(crate) fn add_bookmark(&mut self, aux: &mut Aux) {
        self.report_early();
        if let Some(Bookmark { id, offset, db }) = self.server.replication.bookmark() {
            aux.add("repl-stream-db", db);
            aux.add("repl-id", id);
            aux.add("repl-offset", offset);
        }
    }

    /// For the snapshot that the server has started from, with every shard in hand.
    pub fn resume_history(&mut self, bookmark: Option<Bookmark>, keys: u64) {
        let replication = &self.server.replication;
        let state = &mut *replication.state();
        state.has_inherited = keys > 0;
        let is_whole =
            self.shards.iter().all(|shard| shard.stats.evicted + shard.stats.expired == 0);
        let bookmark = bookmark.filter(|it| is_whole && it.db < self.settings.databases);
        state.history = bookmark.map(History::starting_at);
        if state.history.is_some() && self.role != Role::Replica {
            replication.start_feeding(state, self.shards, self.now);
        }
    }
}
