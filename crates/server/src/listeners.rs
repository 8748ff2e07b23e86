//! The listening sockets.

use std::fmt;
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use potsherd_commands::Peer;
use potsherd_settings::Settings;
use socket2::{Domain, SockAddr, Socket, TcpKeepalive, Type};

use crate::error::Error;

pub(crate) struct Listener {
    socket: Socket,
    place: Place,
}

enum Place {
    Tcp(SocketAddr),
    Tls(SocketAddr),
    Unix(&'static Path),
}

/// The objections that need no socket.
pub(crate) fn check(settings: &Settings) -> Result<(), Error> {
    let mut ports = [settings.port, settings.tls_port, settings.admin_port];
    ports.sort_unstable();
    if let Some([port, _]) = ports.array_windows().find(|[port, next]| *port != 0 && port == next) {
        return Err(Error::SharedPort(*port));
    }
    let listens = settings.port != 0 || settings.tls_port != 0 || settings.unixsocket.is_some();
    if listens { Ok(()) } else { Err(Error::NoListener) }
}

pub(crate) fn bind_all(settings: &Settings) -> Result<Vec<Listener>, Error> {
    check(settings)?;
    let mut listeners = Vec::new();
    let ports: [(_, fn(_) -> _); 2] =
        [(settings.port, Place::Tcp), (settings.tls_port, Place::Tls)];
    for (port, place) in ports {
        for bound in bind_port(settings, port)? {
            listeners.push(Listener { place: place(bound.local_addr()?), socket: bound.into() });
        }
    }
    if let Some(path) = settings.unixsocket.clone() {
        let socket = listen_at(&path, settings);
        let socket = socket.map_err(|source| Error::ListenAt { path: path.clone(), source })?;
        listeners.push(Listener { socket, place: Place::Unix(path.leak()) });
    }
    if listeners.is_empty() { Err(Error::NoListener) } else { Ok(listeners) }
}

pub(crate) fn bind_port(settings: &Settings, port: u16) -> Result<Vec<TcpListener>, Error> {
    let mut listeners = Vec::new();
    // As in Redis, port 0 turns TCP off.
    for bind in settings.bind.iter().filter(|_| port != 0) {
        let address = SocketAddr::new(bind.ip, port);
        match listen(address, settings.tcp_backlog) {
            Ok(listener) => listeners.push(listener),
            Err(error) if bind.optional && is_absent(&error) => {}
            Err(source) => return Err(Error::Listen { address, source }),
        }
    }
    Ok(listeners)
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EADDRNOTAVAIL | libc::EAFNOSUPPORT))
}

/// Without `SO_REUSEPORT`, so that a second server cannot silently share the port.
fn listen(address: SocketAddr, backlog: u32) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None)?;
    socket.set_reuse_address(true)?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    socket.bind(&address.into())?;
    socket.listen(backlog.try_into().unwrap_or(i32::MAX))?;
    Ok(socket.into())
}

fn listen_at(path: &Path, settings: &Settings) -> io::Result<Socket> {
    let new_socket = || Socket::new(Domain::UNIX, Type::STREAM.nonblocking(), None);
    let address = SockAddr::unix(path)?;
    // A server that was killed leaves its socket behind. Any other file is somebody's.
    if let Ok(file) = fs::symlink_metadata(path) {
        if !file.file_type().is_socket() {
            return Err(io::Error::other("a file that is not a socket is in the way"));
        }
        if new_socket()?
            .connect(&address)
            .is_err_and(|it| it.kind() == ErrorKind::ConnectionRefused)
        {
            fs::remove_file(path)?;
        }
    }
    let socket = new_socket()?;
    socket.bind(&address)?;
    // Nobody can connect until it listens, so nobody gets in by the first permissions.
    if settings.unixsocketperm != 0 {
        fs::set_permissions(path, Permissions::from_mode(settings.unixsocketperm))?;
    }
    socket.listen(settings.tcp_backlog.try_into().unwrap_or(i32::MAX))?;
    Ok(socket)
}

impl Listener {
    pub(crate) fn is_tls(&self) -> bool {
        matches!(self.place, Place::Tls(_))
    }

    pub(crate) fn accept(&self, settings: &Settings) -> io::Result<(Socket, Peer)> {
        let (socket, remote) = self.socket.accept4(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC)?;
        let descriptor = socket.as_raw_fd();
        if let Place::Unix(path) = self.place {
            let here = (Ipv4Addr::LOCALHOST, 0).into();
            return Ok((socket, Peer { remote: here, local: here, descriptor, path: Some(path) }));
        }
        socket.set_tcp_nodelay(true)?;
        if settings.tcp_keepalive > 0 {
            // The kernel takes at most 32,767 seconds.
            let idle = Duration::from_secs(settings.tcp_keepalive.min(32_767).into());
            let interval = (idle / 3).max(Duration::from_secs(1));
            let keepalive = TcpKeepalive::new().with_time(idle).with_interval(interval);
            socket.set_tcp_keepalive(&keepalive.with_retries(3))?;
        }
        let [remote, local] =
            [remote, socket.local_addr()?].map(|it| it.as_socket().expect("it is a TCP socket"));
        Ok((socket, Peer { remote, local, descriptor, path: None }))
    }
}

impl AsRawFd for Listener {
    fn as_raw_fd(&self) -> RawFd {
        self.socket.as_raw_fd()
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place {
            Place::Tcp(address) => write!(f, "{address}"),
            Place::Tls(address) => write!(f, "tls:{address}"),
            Place::Unix(path) => write!(f, "unix:{}", path.display()),
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Place::Unix(path) = self.place {
            let _ = fs::remove_file(path);
        }
    }
}
