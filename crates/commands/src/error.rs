//! Error replies. Their texts are Redis's, because clients match on them.

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("ERR syntax error")]
    Syntax,
    #[error("WRONGTYPE Operation against a key holding the wrong kind of value")]
    WrongType,
    #[error("ERR value is not an integer or out of range")]
    NotInteger,
    #[error("ERR value is not a valid float")]
    NotFloat,
    #[error("ERR value is out of range, value must between {0} and {1}")]
    OutOfRange(i64, i64),
    #[error("ERR increment or decrement would overflow")]
    Overflow,
    #[error("ERR increment would produce NaN or Infinity")]
    NotFinite,
    #[error("ERR wrong number of arguments for '{0}' command")]
    Arity(&'static str),
    #[error("ERR invalid expire time in '{0}' command")]
    InvalidExpiry(&'static str),
    #[error("ERR the system has no randomness")]
    NoRandomness,
    #[error("ERR no such key")]
    NoSuchKey,
    #[error("NOGROUP {0}")]
    NoGroup(String),
    #[error("ERR DB index is out of range")]
    NoSuchDb,
    #[error("ERR source and destination objects are the same")]
    SameObject,
    #[error("ERR string exceeds maximum allowed size (proto-max-bulk-len)")]
    StringTooLong,
    #[error("OOM command not allowed when used memory > 'maxmemory'.")]
    OutOfMemory,
    #[error("EXECABORT Transaction discarded because of: {}", .0.to_string().trim_start_matches("ERR "))]
    ExecRefused(Box<Error>),
    #[error(
        "ERR Can't execute '{0}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are \
         allowed in this context"
    )]
    Subscribed(&'static str),
    #[error("READONLY You can't write against a read only replica.")]
    ReadOnly,
    #[error("MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.")]
    PrimaryDown,
    #[error("NOAUTH Authentication required.")]
    NoAuth,
    #[error("WRONGPASS invalid username-password pair or user is disabled.")]
    WrongPassword,
    #[error("NOPERM {0}")]
    NoPermission(String),
    #[error("ERR Protocol error: {0}")]
    Protocol(#[from] potsherd_resp::ProtocolError),
    #[error("LOADING Redis is loading the dataset in memory")]
    Loading,
    #[error(
        "MISCONF Redis is configured to save RDB snapshots, but it's currently unable to persist to \
         disk. Commands that may modify the data set are disabled, because this instance is \
         configured to report errors during writes if RDB snapshotting fails \
         (stop-writes-on-bgsave-error option). Please check the Redis logs for details about the \
         RDB error."
    )]
    CannotSave,
    #[error("NOSCRIPT No matching script. Please use EVAL.")]
    NoScript,
    #[error("BUSY Redis is busy running a script. You can only call {0} KILL or SHUTDOWN NOSAVE.")]
    Busy(&'static str),
    #[error("MOVED {slot} {host}:{port}")]
    Moved { slot: u16, host: Box<str>, port: u16 },
    #[error("CROSSSLOT Keys in request don't hash to the same slot")]
    CrossSlot,
    #[error("ERR {0} is not allowed in cluster mode")]
    NotInCluster(&'static str),
    #[error(transparent)]
    Script(#[from] potsherd_script::Error),
    /// A message that only one place gives.
    #[error("ERR {0}")]
    Plain(&'static str),
    /// The same, with a code other than `ERR` at its start.
    #[error("{0}")]
    Coded(&'static str),
    /// The same, with details filled in.
    #[error("ERR {0}")]
    Worded(String),
}

impl Error {
    pub(crate) fn worded(error: impl std::fmt::Display) -> Self {
        Self::Worded(error.to_string())
    }
}

/// A client's word as it is quoted back in an error: as text, and cut short.
pub(crate) fn quoted(word: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(&word[..word.len().min(128)])
}
