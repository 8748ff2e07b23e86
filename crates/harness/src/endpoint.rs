//! The ways to reach a server.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustls::{ClientConfig, ClientConnection, StreamOwned};
use socket2::SockRef;

use crate::certificates::NAME;

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub enum Endpoint {
    Tcp(SocketAddr),
    Tls(SocketAddr, Arc<ClientConfig>),
    Unix(PathBuf),
}

impl From<SocketAddr> for Endpoint {
    fn from(address: SocketAddr) -> Self {
        Self::Tcp(address)
    }
}

impl Endpoint {
    /// Gives a blocking stream with timeouts. With TLS, its side of the handshake is done.
    pub fn connect(&self) -> io::Result<Stream> {
        let tcp =
            |address| TcpStream::connect(address).and_then(|it| it.set_nodelay(true).and(Ok(it)));
        let mut stream = match self {
            Self::Tcp(address) => Stream::Tcp(tcp(address)?),
            Self::Unix(path) => Stream::Unix(UnixStream::connect(path)?),
            Self::Tls(address, config) => {
                let name = NAME.try_into().expect("it is a DNS name");
                let session =
                    ClientConnection::new(config.clone(), name).map_err(io::Error::other)?;
                Stream::Tls(Box::new(StreamOwned::new(session, tcp(address)?)))
            }
        };
        stream.socket().set_read_timeout(Some(TIMEOUT))?;
        stream.socket().set_write_timeout(Some(TIMEOUT))?;
        stream.flush()?;
        Ok(stream)
    }
}

/// With TLS, what is written may not all go until it is flushed.
#[derive(Debug)]
pub enum Stream {
    Tcp(TcpStream),
    Tls(Box<StreamOwned<ClientConnection, TcpStream>>),
    Unix(UnixStream),
}

trait Duplex: Read + Write {}
impl<T: Read + Write> Duplex for T {}

impl Stream {
    pub fn socket(&self) -> SockRef<'_> {
        self.into()
    }

    fn duplex(&mut self) -> &mut dyn Duplex {
        match self {
            Self::Tcp(stream) => stream,
            Self::Tls(stream) => stream,
            Self::Unix(stream) => stream,
        }
    }
}

impl AsFd for Stream {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match self {
            Self::Tcp(stream) => stream.as_fd(),
            Self::Tls(stream) => stream.sock.as_fd(),
            Self::Unix(stream) => stream.as_fd(),
        }
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.duplex().read(buffer)
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.duplex().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.duplex().flush()
    }
}
