//! Writes replies by meaning; the protocol version decides their shape.

use core::fmt::NumBuffer;
use std::fmt::Display;
use std::io::Write;

use bytes::Bytes;

use crate::{DoubleText, Mark, Output};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    #[default]
    Resp2 = 2,
    Resp3 = 3,
}

pub struct Reply<'a> {
    output: &'a mut Output,
    protocol: Protocol,
}

impl<'a> Reply<'a> {
    #[inline]
    pub fn new(output: &'a mut Output, protocol: Protocol) -> Self {
        Self { output, protocol }
    }

    #[inline]
    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    pub fn set_protocol(&mut self, protocol: Protocol) {
        self.protocol = protocol;
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        self.output.mark()
    }

    /// What has been written since `mark`, without any shared values.
    #[inline]
    pub fn since(&self, mark: Mark) -> &[u8] {
        self.output.copied(mark, self.mark())
    }

    /// The text of the one reply written since `mark`, if that is an error.
    #[inline]
    pub fn error_since(&self, mark: Mark) -> Option<&[u8]> {
        self.since(mark).strip_prefix(b"-")?.strip_suffix(b"\r\n")
    }

    /// Takes back everything written since `mark`.
    pub fn truncate(&mut self, mark: Mark) {
        self.output.truncate(mark);
    }

    #[inline]
    pub fn ok(&mut self) {
        self.put(b"+OK\r\n");
    }

    #[inline]
    pub fn queued(&mut self) {
        self.put(b"+QUEUED\r\n");
    }

    pub fn status(&mut self, text: impl Display) {
        self.line(b'+', text);
    }

    /// A status that is known to have no line break.
    #[inline]
    pub fn word(&mut self, word: &'static str) {
        self.put(b"+");
        self.put(word.as_bytes());
        self.put(b"\r\n");
    }

    /// `message` starts with its code, such as `ERR`.
    pub fn error(&mut self, message: impl Display) {
        self.line(b'-', message);
    }

    #[inline]
    pub fn integer(&mut self, value: i64) {
        match usize::try_from(value) {
            Ok(value) => self.header(b':', value),
            Err(_) => self.long_header(b':', value.format_into(&mut NumBuffer::new())),
        }
    }

    #[inline]
    pub fn count(&mut self, count: usize) {
        self.header(b':', count);
    }

    /// 1 or 0, in both protocols.
    #[inline]
    pub fn flag(&mut self, flag: bool) {
        self.count(flag.into());
    }

    #[inline(always)]
    pub fn bulk(&mut self, value: impl AsRef<[u8]>) {
        let value = value.as_ref();
        self.header(b'$', value.len());
        self.put(value);
        self.put(b"\r\n");
    }

    /// A bulk string that is sent from where it lies.
    pub fn shared_bulk(&mut self, value: Bytes) {
        self.header(b'$', value.len());
        self.output.share(value);
        self.put(b"\r\n");
    }

    #[inline]
    pub fn bulk_or_null(&mut self, value: Option<impl AsRef<[u8]>>) {
        match value {
            Some(value) => self.bulk(value),
            None => self.null(),
        }
    }

    /// Text that a client should show as it is.
    pub fn verbatim(&mut self, text: &str) {
        self.verbatim_as(b"txt", text.as_bytes());
    }

    /// The format's name is cut or padded to three letters.
    pub fn verbatim_as(&mut self, format: &[u8], text: &[u8]) {
        if self.protocol == Protocol::Resp2 {
            return self.bulk(text);
        }
        self.header(b'=', text.len() + 4);
        self.output.bytes.extend(format.iter().chain(b"   ").take(3));
        self.put(b":");
        self.put(text);
        self.put(b"\r\n");
    }

    pub fn boolean(&mut self, truth: bool) {
        match self.protocol {
            Protocol::Resp2 => self.flag(truth),
            Protocol::Resp3 => self.put(if truth { b"#t\r\n" } else { b"#f\r\n" }),
        }
    }

    pub fn big_number(&mut self, digits: &[u8]) {
        let digits = String::from_utf8_lossy(digits).replace(['\r', '\n'], " ");
        match self.protocol {
            Protocol::Resp2 => self.bulk(digits),
            Protocol::Resp3 => self.line(b'(', digits),
        }
    }

    #[inline]
    pub fn double(&mut self, value: f64) {
        let text = DoubleText::new(value);
        if self.protocol == Protocol::Resp2 {
            return self.bulk(&*text);
        }
        self.put(b",");
        self.put(&text);
        self.put(b"\r\n");
    }

    #[inline]
    pub fn null(&mut self) {
        match self.protocol {
            Protocol::Resp2 => self.put(b"$-1\r\n"),
            Protocol::Resp3 => self.put(b"_\r\n"),
        }
    }

    /// The null of a command that would otherwise reply with an array.
    pub fn null_array(&mut self) {
        match self.protocol {
            Protocol::Resp2 => self.put(b"*-1\r\n"),
            Protocol::Resp3 => self.null(),
        }
    }

    #[inline]
    pub fn array(&mut self, len: usize) {
        self.header(b'*', len);
    }

    /// Makes an array of the `len` replies written since `mark`.
    pub fn array_since(&mut self, mark: Mark, len: usize) {
        self.output.insert(mark, format!("*{len}\r\n").as_bytes());
    }

    /// Makes a map of the `len` pairs written since `mark`; or in RESP2, an array of as many replies.
    pub fn keyed_since(&mut self, mark: Mark, len: usize) {
        match self.protocol {
            Protocol::Resp2 => self.array_since(mark, len),
            Protocol::Resp3 => self.output.insert(mark, format!("%{len}\r\n").as_bytes()),
        }
    }

    pub fn set(&mut self, len: usize) {
        self.header(self.set_marker(), len);
    }

    /// Makes a set of the `len` replies written since `mark`.
    pub fn set_since(&mut self, mark: Mark, len: usize) {
        self.output.insert(mark, format!("{}{len}\r\n", char::from(self.set_marker())).as_bytes());
    }

    /// The header of a message that answers no request.
    #[inline]
    pub fn push(&mut self, len: usize) {
        self.header(if self.protocol == Protocol::Resp2 { b'*' } else { b'>' }, len);
    }

    /// Replies that were written earlier.
    #[inline]
    pub fn encoded(&mut self, replies: &Output) {
        self.output.append(replies, Mark::default(), replies.mark());
    }

    pub fn map(&mut self, pairs: usize) {
        match self.protocol {
            Protocol::Resp2 => self.header(b'*', pairs * 2),
            Protocol::Resp3 => self.header(b'%', pairs),
        }
    }

    /// The header of pairs that annotate the next reply. Only RESP3 has them.
    pub fn attributes(&mut self, pairs: usize) {
        self.header(b'|', pairs);
    }

    fn set_marker(&self) -> u8 {
        if self.protocol == Protocol::Resp2 { b'*' } else { b'~' }
    }

    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) {
        self.output.bytes.extend_from_slice(bytes);
    }

    #[inline(always)]
    fn header(&mut self, marker: u8, number: usize) {
        let digit = |place: usize| b'0' + (number / place % 10) as u8;
        match number {
            0..10 => self.put(&[marker, digit(1), b'\r', b'\n']),
            10..100 => self.put(&[marker, digit(10), digit(1), b'\r', b'\n']),
            _ => self.long_header(marker, number.format_into(&mut NumBuffer::new())),
        }
    }

    #[inline(never)]
    fn long_header(&mut self, marker: u8, number: &str) {
        self.put(&[marker]);
        self.put(number.as_bytes());
        self.put(b"\r\n");
    }

    /// A line break in the text would let a client's words pass for another reply.
    fn line(&mut self, marker: u8, text: impl Display) {
        self.put(&[marker]);
        let bytes = &mut self.output.bytes;
        let start = bytes.len();
        write!(bytes, "{text}").expect("writing to memory cannot fail");
        bytes[start..].iter_mut().filter(|byte| b"\r\n".contains(byte)).for_each(|end| *end = b' ');
        self.put(b"\r\n");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(protocol: Protocol, write: impl Fn(&mut Reply)) -> String {
        let mut output = Output::default();
        write(&mut Reply::new(&mut output, protocol));
        String::from_utf8(output.bytes).unwrap()
    }

    #[test]
    fn shapes_follow_the_protocol() {
        let write = |reply: &mut Reply| {
            reply.map(1);
            reply.verbatim("a");
            reply.null();
        };
        assert_eq!(written(Protocol::Resp2, write), "*2\r\n$1\r\na\r\n$-1\r\n");
        assert_eq!(written(Protocol::Resp3, write), "%1\r\n=5\r\ntxt:a\r\n_\r\n");
    }

    #[test]
    fn integers_of_every_width() {
        for value in [0, 9, 10, 99, 100, -1, i64::MIN, i64::MAX] {
            assert_eq!(written(Protocol::Resp2, |r| r.integer(value)), format!(":{value}\r\n"));
        }
    }

    #[test]
    fn an_error_stays_on_one_line() {
        assert_eq!(written(Protocol::Resp2, |r| r.error("ERR a\r\n+OK")), "-ERR a  +OK\r\n");
    }
}
