use std::io;
use std::net::SocketAddr;

/// Why the server cannot start, or cannot go on.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Settings(#[from] potsherd_settings::StartError),
    #[error("cannot load the users: {0}")]
    Users(#[from] potsherd_commands::AclFileError),
    #[error("cannot listen on {address}: {source}")]
    Listen { address: SocketAddr, source: io::Error },
    #[error("cannot listen on {}: {source}", .path.display())]
    ListenAt { path: std::path::PathBuf, source: io::Error },
    #[error(transparent)]
    Tls(#[from] crate::tls::SetupError),
    #[error("there is nothing to listen on: check `bind`, `port`, `tls-port` and `unixsocket`")]
    NoListener,
    #[error("two settings give the port {0}")]
    SharedPort(u16),
    #[error(
        "cannot use io_uring: {0}. It needs Linux 6.1, and is refused in most containers; `--io auto` falls back to epoll"
    )]
    Uring(io::Error),
    #[error(transparent)]
    System(#[from] io::Error),
}
