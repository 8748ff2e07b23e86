//! The event loop. A pipeline costs one write and, if its replies come together, one read.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::time::{Duration, Instant};

use mio::event::Event;
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Registry, Token};
use potsherd_harness::{Endpoint, Stream};

use super::checker::{Checker, Mismatch};
use super::workload::{Operation, Pipeline, RandomMix, Source, Sweep};

const READ_BUFFER_LEN: usize = 256 * 1024;
const STALL_TIMEOUT: Duration = Duration::from_secs(30);
const SWEEP_CONNECTIONS: usize = 4;
const SWEEP_DEPTH: usize = 128;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Mismatch(#[from] Mismatch),
    #[error("the server closed a connection")]
    Closed,
    #[error("the server sent nothing for {STALL_TIMEOUT:?} while replies were due")]
    Stalled,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Client(#[from] potsherd_harness::Error),
}

/// Connections to one server. Each sends its next pipeline when the last one is fully answered.
pub struct Driver {
    poll: Poll,
    connections: Vec<Connection>,
    depth: usize,
    pipeline: Pipeline,
    read_buffer: Vec<u8>,
}

impl Driver {
    pub fn connect(
        server: impl Into<Endpoint>,
        connections: usize,
        depth: usize,
    ) -> io::Result<Self> {
        let (server, poll) = (server.into(), Poll::new()?);
        let connections = (0..connections)
            .map(|index| Connection::open(&server, poll.registry(), Token(index)))
            .collect::<io::Result<_>>()?;
        let read_buffer = vec![0; READ_BUFFER_LEN];
        Ok(Self { poll, connections, depth, pipeline: Pipeline::default(), read_buffer })
    }

    /// Runs an operation once for every combination of its draws, on connections of its own.
    pub fn sweep(server: impl Into<Endpoint>, operation: &Operation) -> Result<u64, LoadError> {
        Self::connect(server, SWEEP_CONNECTIONS, SWEEP_DEPTH)?.drive(Sweep::new(operation), None)
    }

    /// Sends random operations for `time`, awaits the last replies, and returns their count.
    pub fn run(
        &mut self,
        mix: &[(usize, Operation)],
        seed: u64,
        time: Duration,
    ) -> Result<u64, LoadError> {
        self.drive(RandomMix::new(mix, seed), Some(Instant::now() + time))
    }

    /// Sends every connection one pipeline of an operation.
    pub fn on_each_connection(&mut self, operation: Operation) -> Result<u64, LoadError> {
        self.run(&[(1, operation)], 0, Duration::ZERO)
    }

    /// Sweeps an operation, with a pipeline due at each interval however slow the server is.
    /// Returns each one's time from when it was due. `on_send` is told how many went before it.
    pub fn run_at_intervals(
        &mut self,
        operation: &Operation,
        interval: Duration,
        mut on_send: impl FnMut(usize) -> potsherd_harness::Result<()>,
    ) -> Result<Vec<Duration>, LoadError> {
        let (mut source, mut has_more) = (Sweep::new(operation), true);
        let mut idle = VecDeque::from_iter(0..self.connections.len());
        let mut events = Events::with_capacity(self.connections.len());
        let (mut latencies, mut sent) = (Vec::new(), 0);
        let (mut next_due, mut last_reply) = (Instant::now(), Instant::now());
        let mut due = vec![next_due; self.connections.len()];
        while has_more || idle.len() < self.connections.len() {
            if let Some(index) = idle.pop_front_if(|_| has_more && next_due <= Instant::now()) {
                on_send(sent)?;
                has_more = self.start_pipeline(index, &mut source)? > 0;
                idle.extend((!has_more).then_some(index));
                (due[index], next_due, sent) = (next_due, next_due + interval, sent + 1);
            }
            // It spins, because a sleep ends much later than asked.
            self.wait(&mut events, Duration::ZERO)?;
            for event in &events {
                if self.handle(event)? {
                    last_reply = Instant::now();
                    latencies.push(last_reply - due[event.token().0]);
                    idle.push_back(event.token().0);
                }
            }
            if last_reply.elapsed() > STALL_TIMEOUT {
                return Err(LoadError::Stalled);
            }
        }
        Ok(latencies)
    }

    fn drive(&mut self, mut source: impl Source, end: Option<Instant>) -> Result<u64, LoadError> {
        let mut events = Events::with_capacity(self.connections.len());
        let (mut operations, mut in_flight) = (0, 0);
        for index in 0..self.connections.len() {
            let count = self.start_pipeline(index, &mut source)?;
            (operations, in_flight) = (operations + count, in_flight + usize::from(count > 0));
        }
        while in_flight > 0 {
            self.wait(&mut events, STALL_TIMEOUT)?;
            if events.is_empty() {
                return Err(LoadError::Stalled);
            }
            let time_is_up = end.is_some_and(|end| Instant::now() >= end);
            for event in &events {
                if self.handle(event)? {
                    let count = match time_is_up {
                        true => 0,
                        false => self.start_pipeline(event.token().0, &mut source)?,
                    };
                    (operations, in_flight) =
                        (operations + count, in_flight - usize::from(count == 0));
                }
            }
        }
        Ok(operations as u64)
    }

    /// Returns how many operations are in it.
    fn start_pipeline(&mut self, index: usize, source: &mut impl Source) -> io::Result<usize> {
        let connection = &mut self.connections[index];
        let count = self.pipeline.refill(source, self.depth, &mut connection.checker);
        connection.send(&self.pipeline.requests, self.poll.registry()).map(|()| count)
    }

    fn wait(&mut self, events: &mut Events, timeout: Duration) -> io::Result<()> {
        loop {
            match self.poll.poll(events, Some(timeout)) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                outcome => return outcome,
            }
        }
    }

    /// Returns whether the connection's pipeline is now answered.
    fn handle(&mut self, event: &Event) -> Result<bool, LoadError> {
        let connection = &mut self.connections[event.token().0];
        if event.is_writable() {
            connection.send_backlog(self.poll.registry())?;
        }
        // TLS reads nothing while it has records to send, so room is a reason to read too.
        let is_answered = connection.receive(&mut self.read_buffer)?;
        if event.is_read_closed() { Err(LoadError::Closed) } else { Ok(is_answered) }
    }
}

struct Connection {
    stream: Stream,
    token: Token,
    checker: Checker,
    /// The part of a pipeline that did not fit in the socket, and how much of that has gone since.
    backlog: Vec<u8>,
    backlog_sent: usize,
}

impl Connection {
    fn open(server: &Endpoint, registry: &Registry, token: Token) -> io::Result<Self> {
        let stream = server.connect()?;
        stream.socket().set_nonblocking(true)?;
        registry.register(&mut SourceFd(&stream.as_fd().as_raw_fd()), token, Interest::READABLE)?;
        Ok(Self { stream, token, checker: Checker::default(), backlog: vec![], backlog_sent: 0 })
    }

    fn watch(&self, registry: &Registry, interest: Interest) -> io::Result<()> {
        registry.reregister(&mut SourceFd(&self.stream.as_fd().as_raw_fd()), self.token, interest)
    }

    fn send(&mut self, requests: &[u8], registry: &Registry) -> io::Result<()> {
        let mut sent = 0;
        if write_what_fits(&mut self.stream, requests, &mut sent)? {
            return Ok(());
        }
        self.backlog.clear();
        self.backlog.extend_from_slice(&requests[sent..]);
        self.backlog_sent = 0;
        self.watch(registry, Interest::READABLE | Interest::WRITABLE)
    }

    fn send_backlog(&mut self, registry: &Registry) -> io::Result<()> {
        if write_what_fits(&mut self.stream, &self.backlog, &mut self.backlog_sent)? {
            self.watch(registry, Interest::READABLE)?;
        }
        Ok(())
    }

    /// Checks what has arrived, and returns whether that completes the pipeline.
    fn receive(&mut self, buffer: &mut [u8]) -> Result<bool, LoadError> {
        loop {
            let len = match self.stream.read(buffer) {
                Ok(0) => return Err(LoadError::Closed),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
                outcome => outcome?,
            };
            self.checker.check(&buffer[..len])?;
            // A short read has emptied the socket, so more bytes will bring a new event.
            let is_drained = len < buffer.len() && !matches!(self.stream, Stream::Tls(_));
            if self.checker.is_satisfied() || is_drained {
                return Ok(self.checker.is_satisfied());
            }
        }
    }
}

/// Writes from `sent` on, and returns whether everything has gone.
fn write_what_fits(stream: &mut Stream, bytes: &[u8], sent: &mut usize) -> io::Result<bool> {
    let mut write = || {
        while *sent < bytes.len() {
            *sent += stream.write(&bytes[*sent..])?;
        }
        stream.flush()
    };
    match write() {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
        outcome => outcome.map(|()| true),
    }
}
