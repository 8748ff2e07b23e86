//! The thread that makes handshakes, whose signatures would stall a shard for up to milliseconds.
//!
//! Anyone can begin one, so their time, number and bytes are bounded. The oldest gives way first,
//! and so stalled ones cannot keep a real client out.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token, Waker};
use potsherd_commands::Peer;
use socket2::Socket;
use tracing::debug;

use super::Session;
use crate::admission::{Admission, Arrival};
use crate::link::Link;

const TIME_LIMIT: Duration = Duration::from_secs(10);
const MAX_AT_ONCE: usize = 4096;
/// What one handshake, and all that are under way, may have received.
const MAX_BYTES_EACH: usize = 128 << 10;
const MAX_BYTES: usize = 16 << 20;

const NEWCOMERS: Token = Token(0);

pub(crate) struct Handshakes {
    newcomers: Sender<(Socket, Peer)>,
    waker: Waker,
}

impl Handshakes {
    /// The thread lasts until the process ends.
    pub(crate) fn start(admission: Admission) -> io::Result<Self> {
        let (poll, (newcomers, queue)) = (Poll::new()?, crossbeam_channel::bounded(MAX_AT_ONCE));
        let waker = Waker::new(poll.registry(), NEWCOMERS)?;
        let worker = Worker { admission, poll, under_way: BTreeMap::new(), last: 0, bytes: 0 };
        crate::spawn("tls", move || worker.run(&queue))?;
        Ok(Self { newcomers, waker })
    }

    pub(crate) fn begin(&self, socket: Socket, peer: Peer) -> io::Result<()> {
        self.newcomers
            .try_send((socket, peer))
            .map_err(|_| io::Error::other("too many handshakes"))?;
        self.waker.wake()
    }
}

struct Worker {
    admission: Admission,
    poll: Poll,
    /// By token, which is in order of age.
    under_way: BTreeMap<usize, Handshake>,
    last: usize,
    bytes: usize,
}

impl Worker {
    fn run(mut self, queue: &Receiver<(Socket, Peer)>) {
        let mut events = Events::with_capacity(256);
        loop {
            let oldest = self.under_way.first_key_value();
            let wait = oldest.map(|(_, it)| TIME_LIMIT.saturating_sub(it.began.elapsed()));
            if let Err(error) = self.poll.poll(&mut events, wait) {
                assert_eq!(error.kind(), ErrorKind::Interrupted, "epoll failed: {error}");
            }
            events.iter().for_each(|event| self.advance(event.token().0));
            for (socket, peer) in queue.try_iter().take(queue.len()) {
                if let Err(error) = self.add(socket, peer) {
                    debug!(%error, "a connection failed as it opened");
                }
            }
            self.drop_excess();
        }
    }

    fn add(&mut self, socket: Socket, peer: Peer) -> io::Result<()> {
        let config = self.admission.process.tls.for_clients();
        let session = Box::new(Session::new(config).map_err(io::Error::other)?);
        self.last += 1;
        let both = Interest::READABLE | Interest::WRITABLE;
        self.poll.registry().register(
            &mut SourceFd(&socket.as_raw_fd()),
            Token(self.last),
            both,
        )?;
        let began = Instant::now();
        let handshake = Handshake { socket, peer, session, input: Vec::new(), bytes: 0, began };
        self.under_way.insert(self.last, handshake);
        Ok(())
    }

    fn advance(&mut self, token: usize) {
        let Some(mut handshake) = self.under_way.remove(&token) else { return };
        self.bytes -= handshake.bytes;
        let descriptor = handshake.socket.as_raw_fd();
        match handshake
            .advance()
            .and_then(|()| self.poll.registry().deregister(&mut SourceFd(&descriptor)))
        {
            Ok(()) => {
                let Handshake { socket, peer, session, input, .. } = handshake;
                self.admission.admit(Arrival {
                    link: Link::new(socket, Some(session)),
                    peer,
                    input,
                });
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.bytes += handshake.bytes;
                self.under_way.insert(token, handshake);
                self.drop_excess();
            }
            Err(error) => debug!(%error, client = %handshake.peer.remote, "a TLS handshake failed"),
        }
    }

    fn drop_excess(&mut self) {
        while let Some((_, oldest)) = self.under_way.first_key_value()
            && (self.under_way.len() > MAX_AT_ONCE
                || self.bytes > MAX_BYTES
                || oldest.began.elapsed() >= TIME_LIMIT)
        {
            debug!(client = %oldest.peer.remote, "a TLS handshake was too slow");
            self.bytes -= oldest.bytes;
            self.under_way.pop_first();
        }
    }
}

struct Handshake {
    socket: Socket,
    peer: Peer,
    session: Box<Session>,
    /// Requests that came right behind its last message.
    input: Vec<u8>,
    bytes: usize,
    began: Instant,
}

impl Handshake {
    /// Succeeds once it is complete.
    fn advance(&mut self) -> io::Result<()> {
        let mut buffer = [0; 16 << 10];
        loop {
            self.flush()?;
            if !self.session.is_handshaking() {
                return Ok(());
            }
            let len = self.socket.read(&mut buffer)?;
            self.bytes += len;
            if len == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            } else if self.bytes > MAX_BYTES_EACH {
                return Err(io::Error::other("it is too long"));
            }
            let keep = |content: &[u8]| self.input.extend_from_slice(content);
            if let Err(error) = self.session.receive(&mut buffer[..len], keep) {
                let _ = self.flush();
                return Err(io::Error::other(error));
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        let sealed = &mut self.session.sealed;
        while !sealed.is_empty() {
            *sealed = sealed[self.socket.write(sealed)?..].to_vec();
        }
        Ok(())
    }
}
