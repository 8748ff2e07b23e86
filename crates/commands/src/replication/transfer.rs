//! A snapshot on its way from the thread that makes it to a replica's connection.

use crossbeam_channel::{Receiver, Sender, TryRecvError, bounded};
use potsherd_resp::Output;

use super::replicas::{Handshake, Phase, Replica};
use crate::prelude::*;

/// How many pieces may wait for a slow replica, before the snapshot has to.
const PIECES_AHEAD: usize = 8;

/// A pipe that closes before its last piece has failed.
pub(super) type Pipe = Receiver<Piece>;

pub(super) struct Piece {
    bytes: Vec<u8>,
    is_last: bool,
}

/// The sending end.
pub struct Transfer {
    id: u64,
    pub replica: String,
    /// Whether the snapshot may end in a mark. Otherwise its length must come first.
    pub takes_mark: bool,
    pub wants_no_keys: bool,
    /// Set only together with that.
    pub wants_no_functions: bool,
    pipe: Sender<Piece>,
}

impl Transfer {
    pub(super) fn new(replica: &Replica) -> (Self, Pipe) {
        let Handshake { takes_mark, wants_no_keys, wants_no_functions, .. } = replica.handshake;
        let id = replica.client.address.id;
        let (pipe, outlet) = bounded(PIECES_AHEAD);
        (
            Self {
                id,
                replica: replica.name(),
                takes_mark,
                wants_no_keys,
                wants_no_functions,
                pipe,
            },
            outlet,
        )
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    /// Waits for room. Returns false if the replica has gone. Its connection must then be roused.
    pub fn send(&self, bytes: Vec<u8>, is_last: bool) -> bool {
        self.pipe.send(Piece { bytes, is_last }).is_ok()
    }
}

impl Replica {
    /// Returns whether there was a piece, or `None` once the connection should close.
    pub(super) fn pull_snapshot(&mut self, now: u64, output: &mut Output) -> Option<bool> {
        let (Phase::Waiting(pipe) | Phase::Receiving(pipe)) = &self.phase else {
            return Some(false);
        };
        let Piece { bytes, is_last } = match pipe.try_recv() {
            Ok(piece) => piece,
            Err(TryRecvError::Empty) => return Some(false),
            Err(TryRecvError::Disconnected) => return None,
        };
        output.extend(&bytes);
        self.phase = match self.handshake {
            _ if !is_last => Phase::Receiving(pipe.clone()),
            Handshake { wants_snapshot_only: true, .. } => return None,
            Handshake { takes_mark: true, .. } => Phase::Loading,
            _ => Phase::Online,
        };
        self.last_heard = now;
        Some(true)
    }
}

impl Context<'_> {
    /// Returns false if the replica has gone.
    pub fn rouse_replica(&mut self, id: u64) -> bool {
        let mut state = self.server.replication.state();
        state.replica(id).map(|replica| replica.rouse(self.outbox)).is_some()
    }

    /// Call this at a snapshot's cut, with every shard in hand. The replica gets all that follows.
    pub fn cut_for_replica(&mut self, id: u64) {
        let replication = &self.server.replication;
        let state = &mut *replication.state();
        let Some(index) = state.replicas.iter().position(|it| it.client.address.id == id) else {
            return;
        };
        let follows = !state.replicas[index].handshake.wants_snapshot_only;
        if follows && state.history.is_none() {
            replication.start_feeding(state, self.shards, self.now);
        }
        // Not every replica reads the database from the snapshot.
        if let Some(history) = state.history.as_mut().filter(|_| replication.is_feeding()) {
            history.db = None;
        }
        let (history_id, offset) = (state.history_id(self.server).to_owned(), state.offset());
        let replica = &mut state.replicas[index];
        replica.sent = follows.then_some(offset);
        if replica.speaks_psync {
            replica.greeting.extend(format!("+FULLRESYNC {history_id} {offset}\r\n").bytes());
            replica.rouse(self.outbox);
        }
    }
}
