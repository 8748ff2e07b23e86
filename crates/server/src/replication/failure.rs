use std::io;

use potsherd_commands::StreamError;
use potsherd_engine::{ApplyError, LoadError};

/// Why a connection to the primary has ended.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the primary answered {request} with: {}", .reply.escape_debug())]
    Refused { request: &'static str, reply: String },
    #[error(
        "the primary has restarted empty, so this replica keeps its keys. Promote it, or to give \
         them up send it REPLICAOF NO ONE and then REPLICAOF again"
    )]
    EmptyPrimary,
    #[error("cannot keep the primary's snapshot in `dir` (see `repl-diskless-load`): {0}")]
    Spool(io::Error),
    #[error("cannot load the primary's snapshot: {0}")]
    Load(#[from] LoadError),
    #[error(transparent)]
    Stream(#[from] StreamError),
    #[error(transparent)]
    Apply(#[from] ApplyError),
}
