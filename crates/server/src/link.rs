//! A client's socket, with or without TLS, as both drivers use it.

use std::io::{self, ErrorKind, Read, Write};

use potsherd_engine::Core;
use potsherd_resp::Output;
use socket2::Socket;
use tracing::debug;

use crate::tls::Session;

/// The size of a driver's buffer, and about the most that is read from one connection in a turn.
pub(crate) const READ_BYTES: usize = 256 << 10;
/// What is read at first where a long argument is expected, so that the rest need not be copied.
const GLANCE: usize = 4096;

pub(crate) struct Link {
    pub(crate) socket: Socket,
    tls: Option<Box<Session>>,
}

impl Link {
    pub(crate) fn new(socket: Socket, tls: Option<Box<Session>>) -> Self {
        Self { socket, tls }
    }

    /// Gives the core what came with the end of the handshake.
    pub(crate) fn opened(&self, core: &mut Core, slot: usize, input: &[u8]) {
        if !input.is_empty() {
            core.received(slot, input);
        }
        if self.tls.as_ref().is_some_and(|tls| tls.has_peer_closed()) {
            core.input_ended(slot);
        }
    }

    /// Gives the core what the socket has received.
    #[inline]
    pub(crate) fn received(&mut self, core: &mut Core, slot: usize, bytes: &mut [u8]) {
        let Some(tls) = &mut self.tls else { return core.received(slot, bytes) };
        match tls.receive(bytes, |content| core.received(slot, content)) {
            Ok(()) if tls.has_peer_closed() => core.input_ended(slot),
            Ok(()) => {}
            Err(error) => fail(core, slot, &error),
        }
    }

    /// Reads what has arrived, or about `READ_BYTES` of it, and gives that to the core.
    /// Returns how many bytes came, and whether the socket may have more.
    #[inline]
    pub(crate) fn read(
        &mut self,
        core: &mut Core,
        slot: usize,
        buffer: &mut [u8],
    ) -> (usize, bool) {
        let mut total = 0;
        loop {
            match self.read_once(core, slot, buffer) {
                Ok((0, _)) => core.input_ended(slot),
                Ok((len, wanted)) => {
                    total += len;
                    if len == wanted && total < READ_BYTES && core.room(slot).is_some() {
                        continue;
                    }
                    return (total, len == wanted);
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(_) => core.broken(slot),
            }
            return (total, false);
        }
    }

    /// Returns how many bytes came, and how many could have.
    #[inline]
    fn read_once(
        &mut self,
        core: &mut Core,
        slot: usize,
        buffer: &mut [u8],
    ) -> io::Result<(usize, usize)> {
        if let Some(tls) = &mut self.tls {
            let kept = tls.incomplete().len();
            let len = self.socket.read(&mut buffer[kept..])?;
            buffer[..kept].copy_from_slice(&std::mem::take(tls.incomplete()));
            self.received(core, slot, &mut buffer[..kept + len]);
            Ok((len, buffer.len() - kept))
        } else if let Some(room) = core.room(slot) {
            let (len, wanted) = (self.socket.read(room)?, room.len());
            core.filled(slot, len);
            Ok((len, wanted))
        } else {
            let glances = core.expects_long_input(slot) && core.is_between_requests(slot);
            let wanted = if glances { GLANCE } else { buffer.len() };
            let len = self.socket.read(&mut buffer[..wanted])?;
            core.received(slot, &buffer[..len]);
            Ok((len, wanted))
        }
    }

    /// Takes the core's output, and gives the first of what the socket is to send.
    #[inline]
    pub(crate) fn send(&mut self, core: &mut Core, slot: usize, output: Output) -> Option<Output> {
        let Some(tls) = &mut self.tls else { return Some(output) };
        tls.begin_sending(output);
        self.sent(core, slot)
    }

    /// The socket has sent all that it was given. Gives it more, or tells the core.
    #[inline]
    pub(crate) fn sent(&mut self, core: &mut Core, slot: usize) -> Option<Output> {
        match self.tls.as_mut().map_or(Ok(None), |tls| tls.next_piece()) {
            Ok(Some(piece)) => return Some(piece),
            Ok(None) => core.sent(slot),
            Err(error) => fail(core, slot, &error),
        }
        None
    }

    /// Closes it, with whatever of its last words fits in the socket.
    pub(crate) fn close(mut self, last_words: &[u8]) {
        let bytes = self.tls.as_mut().map_or(last_words, |tls| tls.last_records(last_words));
        let _ = self.socket.write_all(bytes);
    }
}

#[cold]
fn fail(core: &mut Core, slot: usize, error: &dyn std::error::Error) {
    debug!(%error, "a TLS connection failed");
    core.broken(slot);
}
