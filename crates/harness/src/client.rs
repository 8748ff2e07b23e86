use std::io::{BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use crate::{Endpoint, Error, Result, Stream, Value, encode_command, read_reply};

/// A blocking connection. An error reply is a [`Value`], not an `Err`.
#[derive(Debug)]
pub struct Client {
    reader: BufReader<Stream>,
}

impl Client {
    pub fn connect(server: impl Into<Endpoint>) -> Result<Self> {
        Ok(Self { reader: BufReader::with_capacity(64 * 1024, server.into().connect()?) })
    }

    /// The TCP socket, for half-closing it or cloning it for a writer thread.
    pub fn stream(&self) -> &TcpStream {
        match self.reader.get_ref() {
            Stream::Tcp(stream) => stream,
            Stream::Tls(stream) => &stream.sock,
            Stream::Unix(_) => panic!("the client is on a Unix socket"),
        }
    }

    /// For reading replies that need no parsing, once all earlier ones have been read.
    pub fn unbuffered(&mut self) -> &mut Stream {
        self.reader.get_mut()
    }

    /// A read that waits longer gives [`Error::TimedOut`], and drops any part of a reply that it got.
    pub fn set_read_timeout(&self, timeout: Duration) -> Result<()> {
        Ok(self.reader.get_ref().socket().set_read_timeout(Some(timeout))?)
    }

    pub fn send(&mut self, command: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<()> {
        self.send_all([command]).map(drop)
    }

    /// Sends the commands in one write, and returns how many there were.
    pub fn send_all(
        &mut self,
        commands: impl IntoIterator<Item: IntoIterator<Item: AsRef<[u8]>>>,
    ) -> Result<usize> {
        let mut request = Vec::new();
        let mut count = 0;
        for command in commands {
            encode_command(&mut request, command);
            count += 1;
        }
        self.send_raw(request)?;
        Ok(count)
    }

    pub fn send_raw(&mut self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.reader.get_mut().write_all(bytes.as_ref())?;
        Ok(self.reader.get_mut().flush()?)
    }

    pub fn read(&mut self) -> Result<Value> {
        Ok(read_reply(&mut self.reader)?.0)
    }

    /// Reads one reply, as it was on the wire.
    pub fn read_raw(&mut self) -> Result<Vec<u8>> {
        Ok(read_reply(&mut self.reader)?.1)
    }

    /// Reads everything up to the server's closing or resetting the connection.
    pub fn read_until_closed(&mut self) -> Result<Vec<u8>> {
        let mut rest = Vec::new();
        match self.reader.read_to_end(&mut rest).map_err(Error::from) {
            Ok(_) | Err(Error::Closed) => Ok(rest),
            Err(error) => Err(error),
        }
    }

    pub fn call(&mut self, command: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Value> {
        self.send(command)?;
        self.read()
    }

    pub fn call_raw(&mut self, command: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<u8>> {
        self.send(command)?;
        self.read_raw()
    }

    /// Sends all the commands, then reads a reply for each.
    pub fn pipeline(
        &mut self,
        commands: impl IntoIterator<Item: IntoIterator<Item: AsRef<[u8]>>>,
    ) -> Result<Vec<Value>> {
        (0..self.send_all(commands)?).map(|_| self.read()).collect()
    }

    /// One field of `INFO everything`.
    pub fn info_field(&mut self, name: &str) -> Result<String> {
        let reply = self.call(["INFO", "everything"])?;
        let info = reply.as_str().ok_or_else(|| Error::Protocol(format!("INFO gave {reply:?}")))?;
        info.lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
            .map(str::to_owned)
            .ok_or_else(|| Error::MissingField(name.into()))
    }

    /// One field of INFO that holds a whole number.
    pub fn info_number(&mut self, name: &str) -> Result<u64> {
        let field = self.info_field(name)?;
        field.parse().map_err(|_| Error::Protocol(format!("{name} is {field:?}, not a number")))
    }
}
