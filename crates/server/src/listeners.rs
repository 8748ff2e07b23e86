//! Opening the listening sockets.

use std::io;
use std::net::{SocketAddr, TcpListener};

use potsherd_settings::Settings;
use socket2::{Domain, Socket, Type};

use crate::error::Error;

/// The objections that need no socket.
pub(crate) fn check(settings: &Settings) -> Result<(), Error> {
    match settings.port {
        0 => Err(Error::NoListener),
        port if port == settings.admin_port => Err(Error::SharedPort(port)),
        _ => Ok(()),
    }
}

pub(crate) fn bind_all(settings: &Settings) -> Result<Vec<TcpListener>, Error> {
    check(settings)?;
    let listeners = bind_port(settings, settings.port)?;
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
