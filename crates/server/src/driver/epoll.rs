//! The driver for where io_uring is refused: readiness from epoll, and a call for each transfer.

use std::io::{self, ErrorKind, IoSlice, Write};
use std::os::fd::AsRawFd;
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use potsherd_engine::{Core, Intent, Update};
use potsherd_resp::Output;

use super::{MAX_SLICES, Network, Sockets, TURN_INPUT};
use crate::link::{Link, READ_BYTES};

const BELL: Token = Token(usize::MAX);

pub(super) struct Socket {
    link: Link,
    /// What is being sent, and how much of it has gone.
    outgoing: Option<(Output, usize)>,
    wants_input: bool,
    /// Readiness is reported once, so it is remembered until a read shows that it has passed.
    has_input: bool,
    /// Whether the client has closed its side. Then only a read of nothing shows the end.
    is_ending: bool,
    is_queued: bool,
    awaits_room: bool,
}

impl From<Socket> for Link {
    fn from(socket: Socket) -> Self {
        socket.link
    }
}

pub(super) struct Epoll {
    poll: Poll,
    events: Events,
    sockets: Sockets<Socket>,
    /// The sockets to read in the next turn.
    readable: Vec<usize>,
    buffer: Vec<u8>,
}

impl Epoll {
    pub(super) fn new(sockets: Sockets<Socket>) -> io::Result<Self> {
        let poll = Poll::new()?;
        // Edge-triggered, so each ring is an event and the bell need never be read.
        let bell = sockets.door().bell.as_raw_fd();
        poll.registry().register(&mut SourceFd(&bell), BELL, Interest::READABLE)?;
        let (events, buffer) = (Events::with_capacity(1024), vec![0; READ_BYTES]);
        Ok(Self { poll, events, sockets, readable: Vec::new(), buffer })
    }

    fn adopt_arrivals(&mut self, core: &mut Core) {
        let new_socket = |link| Socket {
            link,
            outgoing: None,
            wants_input: true,
            has_input: false,
            is_ending: false,
            is_queued: false,
            awaits_room: false,
        };
        while let Some(slot) = self.sockets.adopt(core, new_socket) {
            let source = &mut SourceFd(&self.sockets[slot].link.socket.as_raw_fd());
            if self.poll.registry().register(source, Token(slot), Interest::READABLE).is_err() {
                core.broken(slot);
            }
        }
    }

    /// Returns how many bytes came.
    fn read(&mut self, core: &mut Core, slot: usize) -> usize {
        let socket = &mut self.sockets[slot];
        socket.is_queued = false;
        if !socket.wants_input || !std::mem::take(&mut socket.has_input) {
            return 0;
        }
        let (len, may_have_more) = socket.link.read(core, slot, &mut self.buffer);
        socket.has_input = may_have_more || (len > 0 && socket.is_ending);
        socket.queue_for_reading(slot, &mut self.readable);
        len
    }
}

impl Socket {
    fn queue_for_reading(&mut self, slot: usize, readable: &mut Vec<usize>) {
        if self.wants_input && self.has_input && !std::mem::replace(&mut self.is_queued, true) {
            readable.push(slot);
        }
    }

    fn flush(&mut self, core: &mut Core, slot: usize, poll: &Poll) {
        while let Some((output, sent)) = &mut self.outgoing {
            let written = match output.contiguous() {
                Some(bytes) => self.link.socket.write(&bytes[*sent..]),
                None => {
                    let slices: Vec<_> =
                        output.slices(*sent).take(MAX_SLICES).map(IoSlice::new).collect();
                    self.link.socket.write_vectored(&slices)
                }
            };
            match written {
                Ok(len) if *sent + len < output.len() => *sent += len,
                Ok(_) => self.outgoing = self.link.sent(core, slot).map(|more| (more, 0)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    // Few sockets ever fill, so the others are spared events about having room.
                    let both = Interest::READABLE | Interest::WRITABLE;
                    let source = &mut SourceFd(&self.link.socket.as_raw_fd());
                    let is_watched = std::mem::replace(&mut self.awaits_room, true)
                        || poll.registry().reregister(source, Token(slot), both).is_ok();
                    return if is_watched { core.congested(slot) } else { core.broken(slot) };
                }
                Err(_) => return core.broken(slot),
            }
        }
    }
}

impl Network for Epoll {
    fn send(&mut self, core: &mut Core) {
        while let Some(Update { slot, output, intent }) = core.next_update() {
            if intent == Intent::Close {
                self.sockets.close(core, slot);
                continue;
            }
            let socket = &mut self.sockets[slot];
            socket.wants_input = intent == Intent::Read;
            socket.queue_for_reading(slot, &mut self.readable);
            if let Some(output) = output.and_then(|it| socket.link.send(core, slot, it)) {
                socket.outgoing = Some((output, 0));
                socket.flush(core, slot, &self.poll);
            }
        }
    }

    fn receive(&mut self, core: &mut Core, wait: Option<Duration>) {
        let wait = wait.filter(|_| self.readable.is_empty()).unwrap_or_default();
        let outcome = self.poll.poll(&mut self.events, Some(wait));
        core.woke();
        if let Err(error) = outcome {
            assert_eq!(error.kind(), ErrorKind::Interrupted, "epoll failed: {error}");
        }
        for event in self.events.iter().filter(|event| event.token() != BELL) {
            let (slot, socket) = (event.token().0, &mut self.sockets[event.token().0]);
            socket.is_ending |= event.is_read_closed() || event.is_error();
            socket.has_input |= event.is_readable() || socket.is_ending;
            socket.queue_for_reading(slot, &mut self.readable);
            socket.flush(core, slot, &self.poll);
        }
        let (mut served, mut input) = (0, 0);
        while let Some(&slot) = self.readable.get(served).filter(|_| input < TURN_INPUT) {
            input += if self.sockets.contains(slot) { self.read(core, slot) } else { 0 };
            served += 1;
        }
        self.readable.drain(..served);
        self.adopt_arrivals(core);
    }
}
