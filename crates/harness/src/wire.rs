//! The protocol's framing. Reading is strict, so that a sloppy reply fails a test.

use std::io::{BufRead, Read};
use std::str::FromStr;

use crate::{Error, Result, Value};

/// Appends a command to `out` as an array of bulk strings.
pub fn encode_command(out: &mut Vec<u8>, command: impl IntoIterator<Item: AsRef<[u8]>>) {
    let arguments: Vec<_> = command.into_iter().collect();
    out.extend_from_slice(format!("*{}\r\n", arguments.len()).as_bytes());
    for argument in &arguments {
        let argument = argument.as_ref();
        out.extend_from_slice(format!("${}\r\n", argument.len()).as_bytes());
        out.extend_from_slice(argument);
        out.extend_from_slice(b"\r\n");
    }
}

/// Reads one reply, and returns it both decoded and as it was on the wire.
pub fn read_reply(source: &mut impl BufRead) -> Result<(Value, Vec<u8>)> {
    let mut reader = ReplyReader { source, raw: Vec::new() };
    Ok((reader.value()?, reader.raw))
}

struct ReplyReader<'a, R> {
    source: &'a mut R,
    raw: Vec<u8>,
}

impl<R: BufRead> ReplyReader<'_, R> {
    fn value(&mut self) -> Result<Value> {
        let line = self.line()?;
        let (&kind, rest) = line.split_first().ok_or_else(|| malformed("an empty line", b""))?;
        Ok(match (kind, rest) {
            (b'+', _) => Value::Simple(lossy(rest)),
            (b'-', _) => Value::Error(lossy(rest)),
            (b':', _) => Value::Integer(number(rest)?),
            (b',', _) => Value::Double(number(rest)?),
            (b'(', _) => Value::BigNumber(lossy(rest)),
            (b'_', b"") => Value::Null,
            (b'#', b"t") => Value::Boolean(true),
            (b'#', b"f") => Value::Boolean(false),
            (b'$', b"-1") => Value::NullBulk,
            (b'*', b"-1") => Value::NullArray,
            (b'$', _) => Value::Bulk(self.blob(rest)?),
            (b'!', _) => Value::BulkError(self.blob(rest)?),
            (b'=', _) => verbatim(&self.blob(rest)?)?,
            (b'*', _) => Value::Array(self.items(rest)?),
            (b'~', _) => Value::Set(self.items(rest)?),
            (b'>', _) => Value::Push(self.items(rest)?),
            (b'%', _) => Value::Map(self.pairs(rest)?),
            (b'|', _) => {
                Value::Attributed { attributes: self.pairs(rest)?, value: Box::new(self.value()?) }
            }
            _ => return Err(malformed("an unknown type", &line)),
        })
    }

    fn line(&mut self) -> Result<Vec<u8>> {
        let start = self.raw.len();
        self.source.read_until(b'\n', &mut self.raw)?;
        match &self.raw[start..] {
            [line @ .., b'\r', b'\n'] if !line.contains(&b'\r') => Ok(line.to_vec()),
            line @ [.., b'\n'] => Err(malformed("a stray CR or LF", line)),
            _ => Err(Error::Closed),
        }
    }

    fn blob(&mut self, length: &[u8]) -> Result<Vec<u8>> {
        let framed = u64::from(number::<u32>(length)?) + 2;
        let start = self.raw.len();
        if (self.source.take(framed).read_to_end(&mut self.raw)? as u64) < framed {
            return Err(Error::Closed);
        }
        match &self.raw[start..] {
            [blob @ .., b'\r', b'\n'] => Ok(blob.to_vec()),
            blob => Err(malformed("no CRLF after a string", blob)),
        }
    }

    fn items(&mut self, count: &[u8]) -> Result<Vec<Value>> {
        (0..number::<usize>(count)?).map(|_| self.value()).collect()
    }

    fn pairs(&mut self, count: &[u8]) -> Result<Vec<(Value, Value)>> {
        (0..number::<usize>(count)?).map(|_| Ok((self.value()?, self.value()?))).collect()
    }
}

fn verbatim(blob: &[u8]) -> Result<Value> {
    match blob.split_at_checked(3) {
        Some((format, [b':', text @ ..])) => {
            Ok(Value::Verbatim { format: lossy(format), text: text.to_vec() })
        }
        _ => Err(malformed("a verbatim string with no format", blob)),
    }
}

fn number<T: FromStr>(digits: &[u8]) -> Result<T> {
    lossy(digits).parse().map_err(|_| malformed("a bad number", digits))
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn malformed(problem: &str, bytes: &[u8]) -> Error {
    Error::Protocol(format!("{problem}: \"{}\"", bytes[..bytes.len().min(200)].escape_ascii()))
}
