//! Finds the requests in a stream of bytes, without copying their arguments.

use crate::{inline, parse_integer};

/// The longest inline request, and the longest header line.
const MAX_LINE: usize = 64 * 1024;
/// From this length, an argument is worth a system call of its own to save copying it.
pub const LONG_ARGUMENT: usize = 17_000;
/// How far into a request such an argument is looked for.
const HEAD: usize = 1024;
const UNAUTHENTICATED_ARGUMENTS: usize = 10;
const UNAUTHENTICATED_BULK: usize = 16 * 1024;

/// Where one argument lies in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Span {
    #[inline]
    pub fn new(start: usize, len: usize) -> Self {
        Self { start: start as u32, end: (start + len) as u32 }
    }

    #[inline]
    pub fn is_long(self) -> bool {
        (self.end - self.start) as usize >= LONG_ARGUMENT
    }

    #[inline]
    pub fn of(self, buffer: &[u8]) -> &[u8] {
        &buffer[self.start as usize..self.end as usize]
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub max_bulk: usize,
    pub authenticated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProtocolError {
    #[error("invalid multibulk length")]
    BadCount,
    #[error("invalid bulk length")]
    BadLength,
    #[error("unauthenticated multibulk length")]
    UnauthenticatedCount,
    #[error("unauthenticated bulk length")]
    UnauthenticatedLength,
    #[error("too big mbulk count string")]
    LongCount,
    #[error("too big bulk count string")]
    LongLength,
    #[error("too big inline request")]
    LongInline,
    #[error("unbalanced quotes in request")]
    UnbalancedQuotes,
    #[error("expected '$', got '{}'", char::from(*.0))]
    NotBulk(u8),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Parsed {
    /// A request that ends at this offset. Its arguments, if any, were added to the spans.
    Request {
        end: usize,
    },
    /// An inline request that ends at this offset. Unquoting changes its words, so they are copies.
    Inline {
        end: usize,
        words: Vec<Vec<u8>>,
    },
    Incomplete,
}

/// Remembers how far an incomplete request was checked, so that a huge one costs linear time.
#[derive(Debug, Default)]
pub struct Parser {
    checked: usize,
    arguments_left: usize,
    /// Whether the request is being thrown away. `checked` may then lie beyond the input.
    is_skipping: bool,
}

impl Parser {
    /// Parses the request at the front of `input`. Spans are offsets into `input`.
    /// After `Incomplete`, the next call must be for the same request.
    #[inline]
    pub fn parse(
        &mut self,
        input: &[u8],
        limits: Limits,
        spans: &mut Vec<Span>,
    ) -> Result<Parsed, ProtocolError> {
        match input.first() {
            None => return Ok(Parsed::Incomplete),
            Some(_) if self.is_skipping => return self.skip_some(input, limits),
            Some(b'*') => {}
            Some(_) => return parse_inline(input),
        }
        if self.arguments_left > 0 && !self.has_the_rest(input, limits)? {
            return Ok(Parsed::Incomplete);
        }
        let Some((count, mut at)) = argument_count(input, limits)? else {
            return Ok(Parsed::Incomplete);
        };
        for done in 0..count {
            let Some((span, next)) = bulk(input, at, limits)? else {
                spans.truncate(spans.len() - done);
                *self = Self { checked: at, arguments_left: count - done, is_skipping: false };
                return Ok(Parsed::Incomplete);
            };
            spans.push(span);
            at = next;
        }
        Ok(Parsed::Request { end: at })
    }

    /// After `Incomplete`: the request's first argument, and the least that its length will be.
    pub fn announced<'a>(&self, input: &'a [u8], limits: Limits) -> Option<(&'a [u8], usize)> {
        let is_within_request = self.arguments_left > 0 && !self.is_skipping;
        let (_, first) = is_within_request.then(|| argument_count(input, limits))?.ok()??;
        let name = bulk(input, first, limits).ok()?.map_or(&[][..], |(span, _)| span.of(input));
        let awaited = bulk_header(input, self.checked, limits).ok()?;
        Some((name, awaited.map_or(input.len(), |(len, start)| start + len + 2)))
    }

    /// Has the request that was `announced` come out as empty ones, so that nobody keeps its bytes.
    pub fn skip(&mut self) {
        self.is_skipping = true;
    }

    /// If `input` starts a request in which a long argument comes early, this gives where that ends.
    #[inline]
    pub fn end_of_long_argument(&self, input: &[u8], limits: Limits) -> Option<usize> {
        let head = &input[..input.len().min(HEAD)];
        let starts_request = head.first() == Some(&b'*') && !self.is_skipping;
        let (count, mut at) = starts_request.then(|| argument_count(head, limits))?.ok()??;
        for _ in 0..count {
            let Some((_, next)) = bulk(head, at, limits).ok()? else {
                let (len, start) = bulk_header(head, at, limits).ok()??;
                return (len >= LONG_ARGUMENT).then_some(start + len + 2);
            };
            at = next;
        }
        None
    }

    #[cold]
    fn skip_some(&mut self, input: &[u8], limits: Limits) -> Result<Parsed, ProtocolError> {
        while self.arguments_left > 0
            && self.checked < input.len()
            && let Some((len, start)) = bulk_header(input, self.checked, limits)?
        {
            self.checked = start + len + 2;
            self.arguments_left -= 1;
        }
        let end = self.checked.min(input.len());
        self.checked -= end;
        self.is_skipping = self.arguments_left > 0 || self.checked > 0;
        Ok(if end == 0 { Parsed::Incomplete } else { Parsed::Request { end } })
    }

    #[cold]
    fn has_the_rest(&mut self, input: &[u8], limits: Limits) -> Result<bool, ProtocolError> {
        while self.arguments_left > 0 {
            let Some((_, next)) = bulk(input, self.checked, limits)? else {
                return Ok(false);
            };
            self.checked = next;
            self.arguments_left -= 1;
        }
        Ok(true)
    }
}

/// A value and the offset after it, or `None` until more input arrives.
type Step<T> = Result<Option<(T, usize)>, ProtocolError>;

#[inline(always)]
fn argument_count(input: &[u8], limits: Limits) -> Step<usize> {
    let (count, next) = match short_header(input, 0, b'*') {
        Some(header) => header,
        None => match any_header(input, 0, ProtocolError::LongCount)? {
            None => return Ok(None),
            Some((Some(count), next)) if count <= i32::MAX.into() => (count.max(0) as usize, next),
            Some(_) => return Err(ProtocolError::BadCount),
        },
    };
    if count > UNAUTHENTICATED_ARGUMENTS && !limits.authenticated {
        return Err(ProtocolError::UnauthenticatedCount);
    }
    Ok(Some((count, next)))
}

#[inline(always)]
fn bulk(input: &[u8], at: usize, limits: Limits) -> Step<Span> {
    let (len, start) = match short_header(input, at, b'$') {
        Some(header) => header,
        None => match bulk_header(input, at, limits)? {
            Some(header) => header,
            None => return Ok(None),
        },
    };
    let next = start + len + 2;
    Ok((next <= input.len()).then(|| (Span::new(start, len), next)))
}

#[inline(never)]
fn bulk_header(input: &[u8], at: usize, limits: Limits) -> Step<usize> {
    let Some((len, next)) = any_header(input, at, ProtocolError::LongLength)? else {
        return Ok(None);
    };
    if input[at] != b'$' {
        return Err(ProtocolError::NotBulk(input[at]));
    }
    let len = len.and_then(|len| usize::try_from(len).ok()).filter(|len| *len <= limits.max_bulk);
    let len = len.ok_or(ProtocolError::BadLength)?;
    if len > UNAUTHENTICATED_BULK && !limits.authenticated {
        return Err(ProtocolError::UnauthenticatedLength);
    }
    Ok(Some((len, next)))
}

/// Nearly every header has three digits or fewer, which is under every limit on lengths.
#[inline(always)]
fn short_header(input: &[u8], at: usize, marker: u8) -> Option<(usize, usize)> {
    let digit = |byte: u8| usize::from(byte - b'0');
    match *input.get(at..)?.first_chunk::<6>()? {
        [first, ..] if first != marker => None,
        [_, a @ b'0'..=b'9', b'\r', ..] => Some((digit(a), at + 4)),
        [_, a @ b'1'..=b'9', b @ b'0'..=b'9', b'\r', ..] => {
            Some((digit(a) * 10 + digit(b), at + 5))
        }
        [_, a @ b'1'..=b'9', b @ b'0'..=b'9', c @ b'0'..=b'9', b'\r', _] => {
            Some((digit(a) * 100 + digit(b) * 10 + digit(c), at + 6))
        }
        _ => None,
    }
}

/// Like Redis, this takes the byte after a carriage return to be the line feed.
#[inline(never)]
fn any_header(input: &[u8], at: usize, too_long: ProtocolError) -> Step<Option<i64>> {
    let Some(line) = line_before(b'\r', &input[at..], too_long)? else { return Ok(None) };
    let next = at + line.len() + 2;
    Ok((next <= input.len()).then(|| (line.get(1..).and_then(parse_integer), next)))
}

#[inline(never)]
fn parse_inline(input: &[u8]) -> Result<Parsed, ProtocolError> {
    Ok(match line_before(b'\n', input, ProtocolError::LongInline)? {
        Some(line) => Parsed::Inline { end: line.len() + 1, words: inline::split_words(line)? },
        None => Parsed::Incomplete,
    })
}

fn line_before(
    terminator: u8,
    input: &[u8],
    too_long: ProtocolError,
) -> Result<Option<&[u8]>, ProtocolError> {
    match memchr::memchr(terminator, &input[..input.len().min(MAX_LINE + 1)]) {
        Some(len) => Ok(Some(&input[..len])),
        None if input.len() > MAX_LINE => Err(too_long),
        None => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::collection::vec;
    use proptest::prelude::*;

    type Requests = Vec<Vec<Vec<u8>>>;
    const LIMITS: Limits = Limits { max_bulk: 1 << 20, authenticated: true };

    /// Parses a stream that arrives `step` bytes at a time.
    fn parse_stream(
        stream: &[u8],
        step: usize,
        limits: Limits,
    ) -> (Requests, Option<ProtocolError>) {
        let (mut parser, mut requests) = (Parser::default(), Vec::new());
        let (mut start, mut arrived) = (0, 0);
        loop {
            let mut spans = Vec::new();
            match parser.parse(&stream[start..arrived], limits, &mut spans) {
                Ok(Parsed::Request { end }) => {
                    requests.push(
                        spans.iter().map(|span| span.of(&stream[start..]).to_vec()).collect(),
                    );
                    start += end;
                }
                Ok(Parsed::Inline { end, words }) => {
                    requests.push(words);
                    start += end;
                }
                Ok(Parsed::Incomplete) if arrived == stream.len() => return (requests, None),
                Ok(Parsed::Incomplete) => {
                    assert!(spans.is_empty());
                    arrived = stream.len().min(arrived + step);
                }
                Err(error) => return (requests, Some(error)),
            }
        }
    }

    #[test]
    fn malformed_frames() {
        use ProtocolError::*;
        let long = "1".repeat(MAX_LINE + 1);
        for (stream, expected) in [
            ("*x\r\n", BadCount),
            ("*01\r\n$1\r\n", BadCount),
            ("*2147483648\r\n", BadCount),
            ("*1\r\n$-1\r\n", BadLength),
            ("*1\r\n$04\r\nPING\r\n", BadLength),
            ("*1\r\n$1048577\r\n", BadLength),
            ("*1\r\n+OK\r\n", NotBulk(b'+')),
            ("*1\r\n\r\n", NotBulk(b'\r')),
            (&format!("*{long}"), LongCount),
            (&format!("*1\r\n${long}"), LongLength),
            (&long, LongInline),
        ] {
            assert_eq!(parse_stream(stream.as_bytes(), 4096, LIMITS).1, Some(expected));
        }
    }

    #[test]
    fn strangers_may_send_little() {
        let limits = Limits { authenticated: false, ..LIMITS };
        let error = |stream: &str| parse_stream(stream.as_bytes(), 64, limits).1;
        assert_eq!(error("*10\r\n$16384\r\n"), None);
        assert_eq!(error("*11\r\n$1\r\n"), Some(ProtocolError::UnauthenticatedCount));
        assert_eq!(error("*1\r\n$16385\r\n"), Some(ProtocolError::UnauthenticatedLength));
    }

    proptest! {
        #[test]
        fn requests_survive_any_fragmentation(
            requests in vec(vec(vec(any::<u8>(), 0..1200), 0..12), 0..4),
            step in 1..300usize,
        ) {
            let mut stream = Vec::new();
            for request in &requests {
                stream.extend(format!("*{}\r\n", request.len()).bytes());
                for argument in request {
                    stream.extend(format!("${}\r\n", argument.len()).bytes());
                    stream.extend(argument.iter().chain(b"\r\n"));
                }
            }
            prop_assert_eq!(parse_stream(&stream, step, LIMITS), (requests, None));
        }

        #[test]
        fn garbage_parses_alike_however_it_arrives(
            stream in r#"([*$]-?[0-9]{0,2}\r\n|[a"' \r\n]){0,24}"#,
            step in 1..8usize,
        ) {
            let parse = |step| parse_stream(stream.as_bytes(), step, LIMITS);
            prop_assert_eq!(parse(step), parse(4096));
        }
    }

    #[test]
    fn a_skipped_request_ends_where_it_would_have_however_it_arrives() {
        let limits = Limits { max_bulk: 100, authenticated: true };
        let stream = b"*4\r\n$3\r\nSET\r\n$12\r\n*1\r\n$2\r\nno\r\n\r\n$0\r\n\r\n$1\r\nx\r\n*1\r\n$2\r\nhi\r\n";
        for step in 1..stream.len() {
            let (mut parser, mut spans) = (Parser::default(), Vec::new());
            let (mut start, mut end) = (0, 20);
            assert_eq!(parser.parse(&stream[..end], limits, &mut spans), Ok(Parsed::Incomplete));
            assert_eq!(parser.announced(&stream[..end], limits), Some((&b"SET"[..], 32)));
            parser.skip();
            while spans.is_empty() {
                match parser.parse(&stream[start..end], limits, &mut spans).unwrap() {
                    Parsed::Request { end } if spans.is_empty() => start += end,
                    _ => end = (end + step).min(stream.len()),
                }
            }
            assert_eq!((spans.len(), spans[0].of(&stream[start..])), (1, &b"hi"[..]));
        }
    }
}
