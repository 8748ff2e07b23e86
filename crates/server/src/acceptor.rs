//! The main thread: it accepts connections, deals them to the cores, and waits for the end.

use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use nix::sys::signalfd::SignalFd;
use potsherd_commands::{Peer, Server};
use socket2::Socket;
use tracing::{debug, info, warn};

use crate::admission::{Admission, Arrival};
use crate::host::Process;
use crate::link::Link;
use crate::listeners::Listener;
use crate::pinning::Pins;
use crate::tls::Handshakes;

const STOP: Token = Token(0);
const CONNECTION: Token = Token(1);
const SIGNAL: Token = Token(2);
/// Also how long accepting pauses when descriptors or memory run out.
const TICK: Duration = Duration::from_millis(100);
/// A flood of connections must not keep the thread from noticing a signal.
const ACCEPTS_AT_ONCE: usize = 1024;

/// Why a run of the acceptor has ended.
#[derive(PartialEq, Eq)]
pub(crate) enum Stop {
    Signal,
    Command,
    Done,
}

pub(crate) struct Acceptor<'a> {
    server: &'a Server,
    process: &'a Process,
    poll: Poll,
    listeners: Vec<Listener>,
    signals: SignalFd,
    is_backing_off: bool,
    admission: Admission,
    handshakes: Option<Handshakes>,
}

impl<'a> Acceptor<'a> {
    pub(crate) fn new(
        server: &'static Server,
        process: &'a Arc<Process>,
        listeners: Vec<Listener>,
        signals: SignalFd,
    ) -> io::Result<Self> {
        let poll = Poll::new()?;
        let watch = |descriptor: RawFd, token| {
            poll.registry().register(&mut SourceFd(&descriptor), token, Interest::READABLE)
        };
        watch(signals.as_raw_fd(), SIGNAL)?;
        watch(process.shutdown_bell.as_raw_fd(), STOP)?;
        listeners.iter().try_for_each(|listener| watch(listener.as_raw_fd(), CONNECTION))?;
        let admission = Admission::new(server, process.clone())?;
        let has_tls = listeners.iter().any(Listener::is_tls);
        let handshakes = has_tls.then(|| Handshakes::start(admission.clone())).transpose()?;
        Ok(Self {
            server,
            process,
            poll,
            listeners,
            signals,
            is_backing_off: false,
            admission,
            handshakes,
        })
    }

    /// Returns when the server is told to stop, or soon after `is_done` holds.
    pub(crate) fn run(&mut self, pins: &mut Pins, is_done: impl Fn() -> bool) -> io::Result<Stop> {
        let (mut events, mut wait) = (Events::with_capacity(16), TICK);
        while !is_done() {
            match self.poll.poll(&mut events, Some(wait)) {
                Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
                _ if events.iter().any(|event| event.token() == STOP) => return Ok(Stop::Command),
                _ if events.iter().any(|event| event.token() == SIGNAL) => {
                    // Until it is read, another of its kind would go unnoticed.
                    self.signals.read_signal()?;
                    return Ok(Stop::Signal);
                }
                _ => {}
            }
            if !events.is_empty() || wait.is_zero() || self.is_backing_off {
                wait = if self.accept_waiting() { Duration::ZERO } else { TICK };
            }
            pins.review();
            self.process.tls.review();
        }
        Ok(Stop::Done)
    }

    /// New connections are refused from now on.
    pub(crate) fn close_listeners(&mut self) {
        self.accept_waiting();
        self.listeners.clear();
    }

    /// Returns whether more connections may be waiting.
    fn accept_waiting(&mut self) -> bool {
        let (settings, mut accepted, mut shortage) = (self.server.settings(), 0, None);
        for listener in &self.listeners {
            for _ in 0..ACCEPTS_AT_ONCE {
                accepted += 1;
                match listener
                    .accept(&settings)
                    .and_then(|accepted| self.pass_on(listener, accepted))
                {
                    Ok(()) => {}
                    Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                    Err(error) if is_shortage(&error) => {
                        shortage = Some(error);
                        break;
                    }
                    Err(error) => debug!(%error, "a connection failed as it opened"),
                }
            }
        }
        match (&shortage, self.is_backing_off) {
            (Some(error), false) => warn!(%error, "cannot accept connections; they will wait"),
            (None, true) => info!("accepting connections again"),
            _ => {}
        }
        self.is_backing_off = shortage.is_some();
        accepted >= ACCEPTS_AT_ONCE
    }

    fn pass_on(&self, listener: &Listener, (socket, peer): (Socket, Peer)) -> io::Result<()> {
        if let Some(handshakes) = self.handshakes.as_ref().filter(|_| listener.is_tls()) {
            return handshakes.begin(socket, peer);
        }
        self.admission.admit(Arrival { link: Link::new(socket, None), peer, input: Vec::new() });
        Ok(())
    }
}

fn is_shortage(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOBUFS | libc::ENOMEM))
}
