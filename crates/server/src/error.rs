use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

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
    #[error(
        "cannot write snapshots in {0:?}: {1}. Set `dir` to a folder that can be written, or turn saving off with `save \"\"` and `warm-restart no`"
    )]
    Unwritable(PathBuf, io::Error),
    #[error("cannot open the snapshot {0:?}: {1}")]
    Open(PathBuf, io::Error),
    #[error(
        "cannot load the snapshot {0:?}: {1}. The file is unchanged; move it away to start empty"
    )]
    Load(PathBuf, potsherd_engine::LoadError),
    #[error("cannot remove the snapshot {0:?} now that it is loaded, as `warm-restart` must: {1}")]
    Retire(PathBuf, io::Error),
    #[error("stopped without saving the snapshot {0:?}: {1}")]
    Save(PathBuf, potsherd_commands::SnapshotError),
    #[error(transparent)]
    System(#[from] io::Error),
}
