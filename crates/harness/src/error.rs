use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::ExitStatus;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot run {program}: {cause}")]
    Spawn { program: PathBuf, cause: io::Error },
    #[error("the server stopped before it answered ({status}); its log:\n{log}")]
    Exited { status: ExitStatus, log: String },
    #[error("the server did not {expected} in time; its log:\n{log}")]
    Stuck { expected: &'static str, log: String },
    #[error("the connection was closed")]
    Closed,
    #[error("the connection timed out")]
    TimedOut,
    #[error("malformed reply: {0}")]
    Protocol(String),
    #[error("no field named {0}")]
    MissingField(String),
    #[error(transparent)]
    Certificate(#[from] rcgen::Error),
    #[error(transparent)]
    Tls(#[from] rustls::Error),
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
                Self::Closed
            }
            ErrorKind::WouldBlock | ErrorKind::TimedOut => Self::TimedOut,
            _ => Self::Io(error),
        }
    }
}

impl From<nix::Error> for Error {
    fn from(errno: nix::Error) -> Self {
        Self::Io(errno.into())
    }
}
