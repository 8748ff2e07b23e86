//! The other end of a link, played by a test.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use potsherd_harness::{Server, encode_command, read_reply};

use crate::support::{PATIENCE, Talk, notation};

pub(super) const HISTORY: &str = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";
/// With no checksum.
pub(super) const EMPTY_SNAPSHOT: &[u8] = b"REDIS0009\xff\0\0\0\0\0\0\0\0";

pub(super) struct End(BufReader<TcpStream>);

impl End {
    fn new(stream: TcpStream) -> Self {
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(stream))
    }

    /// Becomes a replica of the server with this request, and returns the first line of the answer.
    pub(super) fn ask(server: &Server, request: &str) -> (Self, String) {
        let mut end = Self::new(TcpStream::connect(server.address()).unwrap());
        end.send(&[request]);
        let line = end.line();
        (end, line)
    }

    /// A replica that has been through its full sync.
    pub(super) fn replica_of(server: &Server) -> Self {
        let (mut end, greeting) = Self::ask(server, "PSYNC ? -1");
        assert!(greeting.starts_with("+FULLRESYNC "), "{greeting}");
        let header = end.line();
        end.snapshot(&header);
        end
    }

    /// Takes a replica's next connection as far as its PSYNC, which it returns.
    pub(super) fn accept(listener: &TcpListener) -> (Self, String) {
        let mut end = Self::new(listener.accept().unwrap().0);
        loop {
            match end.next() {
                request if request.starts_with("PSYNC") => return (end, request),
                _ => end.write(b"+OK\r\n"),
            }
        }
    }

    /// A primary that has given the server an empty snapshot.
    pub(super) fn primary_of(server: &Server) -> (Self, TcpListener) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        server.client().unwrap().check(&format!("REPLICAOF 127.0.0.1 {port}"), "+OK");
        let (mut end, _) = Self::accept(&listener);
        end.write(format!("+FULLRESYNC {HISTORY} 0\r\n\n${}\r\n", EMPTY_SNAPSHOT.len()).as_bytes());
        end.write(EMPTY_SNAPSHOT);
        assert_eq!(end.next(), "REPLCONF ACK 0");
        (end, listener)
    }

    pub(super) fn snapshot(&mut self, header: &str) -> Vec<u8> {
        let mut snapshot = vec![0; header[1..].parse().unwrap()];
        self.0.read_exact(&mut snapshot).unwrap();
        snapshot
    }

    pub(super) fn write(&mut self, bytes: &[u8]) {
        self.0.get_mut().write_all(bytes).unwrap();
    }

    /// Returns how many bytes that took.
    pub(super) fn send(&mut self, commands: &[&str]) -> usize {
        let mut bytes = Vec::new();
        commands.iter().for_each(|command| encode_command(&mut bytes, notation::words(command)));
        self.write(&bytes);
        bytes.len()
    }

    /// The next command, with spaces between its words.
    pub(super) fn next(&mut self) -> String {
        while self.0.fill_buf().unwrap().starts_with(b"\n") {
            self.0.consume(1);
        }
        let (command, _) = read_reply(&mut self.0).unwrap();
        let words = command.as_items().unwrap().iter().map(|word| word.as_bytes().unwrap());
        Vec::from_iter(words.map(String::from_utf8_lossy)).join(" ")
    }

    fn line(&mut self) -> String {
        let mut lines = self.0.by_ref().lines().map(Result::unwrap);
        lines.find(|line| !line.is_empty()).unwrap()
    }
}
