//! One connection's records, with no I/O. While it is idle it holds no buffer.

use std::sync::Arc;

use potsherd_resp::Output;
use rustls::ServerConfig;
use rustls::server::{ServerConnectionData, UnbufferedServerConnection};
use rustls::unbuffered::{
    ConnectionState, EncodeError, EncodeTlsData, EncryptError, InsufficientSizeError,
};

/// The most that is kept of a record or a handshake message that has not all arrived.
const MAX_INCOMPLETE: usize = 64 << 10;
/// Output is sealed this much at a time, so that a huge value is never held twice.
const PIECE_BYTES: usize = 256 << 10;

#[derive(Debug, thiserror::Error)]
pub(crate) enum SessionError {
    #[error(transparent)]
    Protocol(#[from] rustls::Error),
    #[error(transparent)]
    Encrypt(#[from] EncryptError),
    #[error("a message is too long")]
    TooLong,
    #[error("the session has ended")]
    Ended,
}

pub(crate) struct Session {
    connection: UnbufferedServerConnection,
    incomplete: Vec<u8>,
    /// Records that must go out before any later ones.
    pub(super) sealed: Vec<u8>,
    /// The output that is on its way, and how much of it has been sealed.
    sending: Option<(Output, usize)>,
    has_peer_closed: bool,
    has_failed: bool,
}

impl Session {
    pub(super) fn new(config: Arc<ServerConfig>) -> Result<Self, SessionError> {
        Ok(Self {
            connection: UnbufferedServerConnection::new(config)?,
            incomplete: Vec::new(),
            sealed: Vec::new(),
            sending: None,
            has_peer_closed: false,
            has_failed: false,
        })
    }

    pub(super) fn is_handshaking(&self) -> bool {
        self.connection.is_handshaking()
    }

    pub(crate) fn has_peer_closed(&self) -> bool {
        self.has_peer_closed
    }

    /// The start of a record. A caller may take it, to put it in front of what it has received.
    pub(crate) fn incomplete(&mut self) -> &mut Vec<u8> {
        &mut self.incomplete
    }

    /// Gives `deliver` the content of each record that `bytes` completes. It overwrites them.
    pub(crate) fn receive(
        &mut self,
        bytes: &mut [u8],
        deliver: impl FnMut(&[u8]),
    ) -> Result<(), SessionError> {
        if self.has_failed {
            return Err(SessionError::Ended);
        }
        let outcome = self.open_records(bytes, deliver);
        self.has_failed = outcome.is_err();
        // The alert that tells the peer why.
        while self.has_failed
            && self.connection.wants_write()
            && let Ok(ConnectionState::EncodeTlsData(alert)) =
                self.connection.process_tls_records(&mut []).state
        {
            encode(alert, &mut self.sealed);
        }
        outcome
    }

    fn open_records(
        &mut self,
        bytes: &mut [u8],
        deliver: impl FnMut(&[u8]),
    ) -> Result<(), SessionError> {
        let mut kept = std::mem::take(&mut self.incomplete);
        if kept.is_empty() {
            let used = self.process(bytes, deliver)?;
            kept.extend_from_slice(&bytes[used..]);
        } else {
            kept.extend_from_slice(bytes);
            if let used @ 1.. = self.process(&mut kept, deliver)? {
                kept = kept[used..].to_vec();
            }
        }
        self.incomplete = kept;
        if self.incomplete.len() > MAX_INCOMPLETE { Err(SessionError::TooLong) } else { Ok(()) }
    }

    /// Returns how many of the bytes it is done with.
    fn process(
        &mut self,
        bytes: &mut [u8],
        mut deliver: impl FnMut(&[u8]),
    ) -> Result<usize, SessionError> {
        let mut used = 0;
        loop {
            let status = self.connection.process_tls_records(&mut bytes[used..]);
            used += status.discard;
            match status.state? {
                ConnectionState::ReadTraffic(mut records) => {
                    while let Some(record) = records.next_record().transpose()? {
                        used += record.discard;
                        deliver(record.payload);
                    }
                }
                ConnectionState::EncodeTlsData(record) => encode(record, &mut self.sealed),
                ConnectionState::TransmitTlsData(records) => records.done(),
                ConnectionState::PeerClosed => self.has_peer_closed = true,
                _ => return Ok(used),
            }
        }
    }

    pub(crate) fn begin_sending(&mut self, output: Output) {
        self.sending = Some((output, 0));
    }

    /// The next records of the output, once the last have gone. There are none at its end.
    pub(crate) fn next_piece(&mut self) -> Result<Option<Output>, SessionError> {
        let Some((output, done)) = self.sending.take().filter(|(it, done)| *done < it.len()) else {
            return Ok(None);
        };
        let mut room = PIECE_BYTES;
        for slice in output.slices(done) {
            let part = &slice[..slice.len().min(room)];
            self.seal(Some(part))?;
            room -= part.len();
            if room == 0 {
                break;
            }
        }
        self.sending = Some((output, done + PIECE_BYTES - room));
        Ok(Some(std::mem::take(&mut self.sealed).into()))
    }

    /// What is left to send when the connection closes. Nothing can follow half of a record.
    pub(crate) fn last_records(&mut self, last_words: &[u8]) -> &[u8] {
        if self.sending.is_some() {
            return &[];
        }
        let _ = self.seal(Some(last_words)).and_then(|()| self.seal(None));
        &self.sealed
    }

    /// Seals some content, or with none, the notice that there will be no more.
    fn seal(&mut self, content: Option<&[u8]>) -> Result<(), SessionError> {
        if self.has_failed {
            return Err(SessionError::Ended);
        }
        let state = self.connection.process_tls_records(&mut self.incomplete).state?;
        let ConnectionState::WriteTraffic(mut writer) = state else {
            return Err(SessionError::Ended);
        };
        let (start, len) = (self.sealed.len(), content.map_or(0, <[u8]>::len));
        // A record of 16 KiB gains at most 29 bytes.
        let mut room = len + len / 512 + 32;
        loop {
            self.sealed.resize(start + room, 0);
            let outcome = match content {
                Some(content) => writer.encrypt(content, &mut self.sealed[start..]),
                None => writer.queue_close_notify(&mut self.sealed[start..]),
            };
            self.sealed.truncate(start + outcome.as_ref().map_or(0, |written| *written));
            match outcome {
                Err(EncryptError::InsufficientSize(error)) => room = error.required_size,
                outcome => return Ok(outcome.map(drop)?),
            }
        }
    }
}

fn encode(mut record: EncodeTlsData<ServerConnectionData>, sealed: &mut Vec<u8>) {
    if let Err(EncodeError::InsufficientSize(InsufficientSizeError { required_size })) =
        record.encode(&mut [])
    {
        let start = sealed.len();
        sealed.resize(start + required_size, 0);
        record.encode(&mut sealed[start..]).expect("it has the room that it asked for");
    }
}
