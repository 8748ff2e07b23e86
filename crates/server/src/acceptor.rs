//! The main thread: it accepts connections, deals them to the cores, and waits for the end.

use std::io::{self, ErrorKind, Write};
use std::net::{IpAddr, TcpListener, TcpStream};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use nix::sys::signalfd::SignalFd;
use nix::unistd::{SysconfVar, sysconf};
use potsherd_commands::{Counter, Peer, Server};
use potsherd_settings::Settings;
use socket2::{SockRef, TcpKeepalive};
use tracing::{debug, info, warn};

use crate::host::Process;
use crate::pinning::Pins;

const STOP: Token = Token(0);
const CONNECTION: Token = Token(1);
const SIGNAL: Token = Token(2);
/// Also how long accepting pauses when descriptors or memory run out.
const TICK: Duration = Duration::from_millis(100);
/// A flood of connections must not keep the thread from noticing a signal.
const ACCEPTS_AT_ONCE: usize = 1024;

const TOO_MANY_CLIENTS: &str = "-ERR max number of clients reached\r\n";
const PROTECTED: &str = "-DENIED This server is in protected mode: it has no password, so it takes \
    connections from its own machine only. Set `requirepass`, or `protected-mode no` if the \
    network is private.\r\n";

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
    listeners: Vec<TcpListener>,
    signals: SignalFd,
    is_backing_off: bool,
    /// Whether the shards take every CPU of the machine. A local client needs one too, so one core
    /// gets no local connections, and sleeps unless its shard has a lot to do.
    shares_cpus: bool,
}

impl<'a> Acceptor<'a> {
    pub(crate) fn new(
        server: &'a Server,
        process: &'a Process,
        listeners: Vec<TcpListener>,
        signals: SignalFd,
    ) -> io::Result<Self> {
        let poll = Poll::new()?;
        let watch = |descriptor: RawFd, token| {
            poll.registry().register(&mut SourceFd(&descriptor), token, Interest::READABLE)
        };
        watch(signals.as_raw_fd(), SIGNAL)?;
        watch(process.shutdown_bell.as_raw_fd(), STOP)?;
        listeners.iter().try_for_each(|listener| watch(listener.as_raw_fd(), CONNECTION))?;
        let cores = process.doors.len();
        let shares_cpus = cores > 1 && sysconf(SysconfVar::_NPROCESSORS_ONLN)? == Some(cores as _);
        Ok(Self { server, process, poll, listeners, signals, is_backing_off: false, shares_cpus })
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
            for outcome in listener.incoming().take(ACCEPTS_AT_ONCE) {
                accepted += 1;
                match outcome.and_then(|stream| self.admit(stream, &settings)) {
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

    fn admit(&self, mut stream: TcpStream, settings: &Settings) -> io::Result<()> {
        let (remote, local) = (stream.peer_addr()?, stream.local_addr()?);
        stream.set_nonblocking(true)?;
        let doors = &self.process.doors;
        let open = self.process.connections();
        if let Some(message) = refusal(settings, remote.ip(), open) {
            self.server.counters(0).add(Counter::RejectedConnections, 1);
            return stream.write_all(message.as_bytes());
        }
        stream.set_nodelay(true)?;
        if settings.tcp_keepalive > 0 {
            // The kernel takes at most 32,767 seconds.
            let idle = Duration::from_secs(settings.tcp_keepalive.min(32_767).into());
            let interval = (idle / 3).max(Duration::from_secs(1));
            let keepalive = TcpKeepalive::new().with_time(idle).with_interval(interval);
            SockRef::from(&stream).set_tcp_keepalive(&keepalive.with_retries(3))?;
        }
        let peer = Peer { remote, local, descriptor: stream.as_raw_fd() };
        let spared = usize::from(self.shares_cpus && remote.ip().to_canonical().is_loopback());
        let door =
            doors[..doors.len() - spared].iter().min_by_key(|door| door.connections.load(Relaxed));
        door.expect("there is at least one core").admit(stream, peer);
        Ok(())
    }
}

fn is_shortage(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOBUFS | libc::ENOMEM))
}

fn refusal(settings: &Settings, remote: IpAddr, open: usize) -> Option<&'static str> {
    let is_protected = settings.protected_mode && settings.requirepass.is_empty();
    if open >= settings.maxclients as usize {
        Some(TOO_MANY_CLIENTS)
    } else {
        (is_protected && !remote.to_canonical().is_loopback()).then_some(PROTECTED)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_a_password_only_this_machine_may_connect() {
        let refuse = |settings: &Settings, ip: &str| refusal(settings, ip.parse().unwrap(), 0);
        let defaults = Settings::default();
        for local in ["127.0.0.1", "::1", "::ffff:127.0.0.1"] {
            assert_eq!(refuse(&defaults, local), None);
        }
        let remote = "192.0.2.1";
        assert_eq!(refuse(&defaults, remote), Some(PROTECTED));
        assert_eq!(refuse(&Settings { requirepass: "x".into(), ..defaults.clone() }, remote), None);
        assert_eq!(refuse(&Settings { protected_mode: false, ..defaults }, remote), None);
    }
}
