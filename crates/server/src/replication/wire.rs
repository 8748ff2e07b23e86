//! A replica's connection to its primary.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use potsherd_commands::{Client, Counter, Link, Server};
use potsherd_resp::{Output, Protocol, Reply};

use super::failure::Failure;
use crate::outbound::{Socket, connect};
use crate::tls::Tls;

/// How often a connection that is waiting for input checks whether it is still wanted.
const POLL: Duration = Duration::from_millis(100);
const HEARTBEAT: Duration = Duration::from_secs(1);
const READ_BYTES: usize = 256 << 10;
const MAX_LINE: u64 = 4096;
const MAX_INFO: u64 = 1 << 20;

/// What tells the primary, every second, that the replica is alive.
#[derive(Clone, Copy)]
pub(super) enum Heartbeat {
    Silent,
    EmptyLine,
    Offset(u64),
}

/// The socket, with the duties that go on while it is read.
pub(super) struct Line {
    socket: Box<dyn Socket>,
    server: &'static Server,
    link: Arc<Link>,
    pub(super) client: Arc<Client>,
    pub(super) heartbeat: Heartbeat,
    last_beat: Instant,
}

impl Line {
    fn send(&mut self, words: &[&str]) -> io::Result<()> {
        let mut output = Output::default();
        let mut command = Reply::new(&mut output, Protocol::Resp2);
        command.array(words.len());
        words.iter().for_each(|word| command.bulk(word));
        output.slices(0).try_for_each(|bytes| self.socket.write_all(bytes))?;
        self.socket.flush()
    }

    pub(super) fn beat(&mut self) -> io::Result<()> {
        self.last_beat = Instant::now();
        match self.heartbeat {
            Heartbeat::Silent => Ok(()),
            Heartbeat::EmptyLine => self.socket.write_all(b"\n").and_then(|()| self.socket.flush()),
            Heartbeat::Offset(offset) => self.send(&["REPLCONF", "ACK", &offset.to_string()]),
        }
    }

    pub(super) fn beat_if_due(&mut self) -> io::Result<()> {
        if self.last_beat.elapsed() >= HEARTBEAT { self.beat() } else { Ok(()) }
    }
}

impl Read for Line {
    /// The primary never ends a stream, so the end of input is an error too.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = Instant::now();
        loop {
            if self.link.is_retired() || !self.server.is_registered(self.client.address) {
                return Err(io::Error::other("a command has closed the link"));
            }
            self.beat_if_due()?;
            match self.socket.read(buffer) {
                Ok(0) => return Err(io::Error::other("the primary has closed the connection")),
                Ok(len) => {
                    let now = self.server.host.millis();
                    self.link.last_heard.store(now, Relaxed);
                    self.client.last_active.store(now, Relaxed);
                    self.server.counters(0).add(Counter::BytesIn, len);
                    return Ok(len);
                }
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                Err(error) => return Err(error),
            }
            if start.elapsed().as_secs() >= self.server.settings().repl_timeout.into() {
                return Err(io::Error::other("the primary has been silent for `repl-timeout`"));
            }
        }
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.server.unregister(self.client.address.id);
    }
}

pub(super) struct Wire {
    pub(super) input: BufReader<Line>,
}

impl Wire {
    pub(super) fn open(server: &'static Server, tls: &Tls, link: &Arc<Link>) -> io::Result<Self> {
        let settings = server.settings();
        let timeout = Duration::from_secs(settings.repl_timeout.into());
        let socket = connect(&link.primary, timeout, settings.tls_replication.then_some(tls))?;
        socket.tcp().set_read_timeout(Some(POLL))?;
        let client = server.register_primary(socket.peer()?, server.host.millis());
        let (link, heartbeat, last_beat) = (link.clone(), Heartbeat::Silent, Instant::now());
        let line = Line { socket, server, link, client, heartbeat, last_beat };
        Ok(Self { input: BufReader::with_capacity(READ_BYTES, line) })
    }

    pub(super) fn line(&mut self) -> &mut Line {
        self.input.get_mut()
    }

    /// A primary that is making a snapshot sends empty lines, which this passes over.
    pub(super) fn read_line(&mut self) -> io::Result<String> {
        let mut line = Vec::new();
        while line.trim_ascii().is_empty() {
            line.clear();
            self.input.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)?;
        }
        Ok(String::from_utf8_lossy(line.trim_ascii()).into_owned())
    }

    /// Returns the first line of the reply.
    pub(super) fn call(&mut self, words: &[&str]) -> io::Result<String> {
        self.line().send(words)?;
        self.read_line()
    }

    /// The same, for a command that must succeed. Returns its status.
    pub(super) fn require(
        &mut self,
        request: &'static str,
        args: &[&str],
    ) -> Result<String, Failure> {
        let reply = self.call(&[&[request], args].concat())?;
        match reply.strip_prefix('+') {
            Some(status) => Ok(status.to_owned()),
            None => Err(Failure::Refused { request, reply }),
        }
    }

    /// `None` if the primary will not say.
    pub(super) fn info(&mut self) -> io::Result<Option<String>> {
        let header = self.call(&["INFO"])?;
        let Some(len) = header.strip_prefix('$').and_then(|len| len.parse::<u64>().ok()) else {
            return Ok(None);
        };
        let (mut text, mut info) = (self.input.by_ref().take(len.saturating_add(2)), Vec::new());
        text.by_ref().take(MAX_INFO).read_to_end(&mut info)?;
        io::copy(&mut text, &mut io::sink())?;
        Ok(Some(String::from_utf8_lossy(&info).into_owned()))
    }
}
