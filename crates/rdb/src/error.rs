use std::io;

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;

/// Why some input cannot be read. Each text is a clause about it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is not in the RDB format")]
    NotRdb,
    #[error("it has RDB version {0}, which is newer than this server reads")]
    Version(u16),
    #[error("it is cut short")]
    Truncated,
    #[error("it is damaged: its checksum does not match")]
    Checksum,
    #[error("it is damaged: {0}")]
    Damaged(&'static str),
    #[error("it has a value of type {0}, which is unknown; it may be damaged")]
    UnknownType(u8),
    #[error("it has {0}, which this server does not support")]
    Unsupported(&'static str),
    #[error("it has a string of {len} bytes, and there is room for {limit}")]
    TooLong { len: u64, limit: usize },
    #[error(transparent)]
    Io(#[from] io::Error),
}
