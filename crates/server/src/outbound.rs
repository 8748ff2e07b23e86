//! Connections that this server makes: to its primary, and to the targets of MIGRATE.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::fd::AsRawFd;
use std::time::Duration;

use potsherd_commands::Peer;
use potsherd_settings::Endpoint;

use crate::tls::Tls;

pub(crate) trait Socket: Read + Write {
    fn tcp(&self) -> &TcpStream;

    fn peer(&self) -> io::Result<Peer> {
        let (remote, local) = (self.tcp().peer_addr()?, self.tcp().local_addr()?);
        Ok(Peer { remote, local, descriptor: self.tcp().as_raw_fd(), path: None })
    }

    fn set_timeout(&self, timeout: Duration) -> io::Result<()> {
        self.tcp().set_read_timeout(Some(timeout))?;
        self.tcp().set_write_timeout(Some(timeout))
    }
}

impl Socket for TcpStream {
    fn tcp(&self) -> &TcpStream {
        self
    }
}

impl Socket for rustls::StreamOwned<rustls::ClientConnection, TcpStream> {
    fn tcp(&self) -> &TcpStream {
        &self.sock
    }
}

pub(crate) fn connect(
    to: &Endpoint,
    timeout: Duration,
    tls: Option<&Tls>,
) -> io::Result<Box<dyn Socket>> {
    let mut outcome = Err(io::Error::other("the host's name has no address"));
    for address in (&*to.host, to.port).to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, timeout));
    }
    let stream = outcome?;
    stream.set_nodelay(true)?;
    stream.set_timeout(timeout)?;
    Ok(match tls {
        Some(tls) => Box::new(tls.connect(&to.host, stream)?),
        None => Box::new(stream),
    })
}
