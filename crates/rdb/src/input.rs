//! The format's numbers and strings, read from a stream.

use std::io::{BufRead, ErrorKind};

use potsherd_store::Element;

use crate::codes::prefix;
use crate::error::{Error, Result};
use crate::{lzf, new_checksum};

/// A buffer that one long string has grown beyond this is not kept for the next.
const KEPT_BYTES: usize = 1 << 20;

/// It takes nothing from its source beyond what it is asked for.
pub(crate) struct Input<R> {
    source: R,
    /// How much of the source's buffer has been read. That is summed and consumed in one go.
    used: usize,
    checksum: crc_fast::Digest,
    longest: usize,
    compressed: Vec<u8>,
}

impl<R: BufRead> Input<R> {
    /// A string of more than `longest` bytes is an error.
    pub(crate) fn new(source: R, longest: usize) -> Self {
        Self { source, used: 0, checksum: new_checksum(), longest, compressed: Vec::new() }
    }

    pub(crate) fn offset(&self) -> u64 {
        self.checksum.get_amount() + self.used as u64
    }

    /// Consumes what has been read, and returns the checksum of all of it.
    pub(crate) fn settle(&mut self) -> Result<u64> {
        if self.used > 0 {
            self.checksum.update(&self.source.fill_buf()?[..self.used]);
            self.source.consume(std::mem::take(&mut self.used));
        }
        Ok(self.checksum.finalize())
    }

    /// Shows `take` the next `len` bytes, in pieces.
    #[inline(always)]
    fn read(&mut self, mut len: usize, mut take: impl FnMut(&[u8])) -> Result {
        while len > 0 {
            let buffer = match self.source.fill_buf() {
                Ok([]) => return Err(Error::Truncated),
                Ok(buffer) => &buffer[self.used..],
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => return Err(error.into()),
            };
            if let Some(all) = buffer.get(..len) {
                take(all);
                self.used += len;
                break;
            }
            take(buffer);
            (self.used, len) = (self.used + buffer.len(), len - buffer.len());
            self.settle()?;
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (mut bytes, mut filled) = ([0; N], 0);
        self.read(N, |piece| {
            bytes[filled..filled + piece.len()].copy_from_slice(piece);
            filled += piece.len();
        })?;
        Ok(bytes)
    }

    #[inline]
    pub(crate) fn byte(&mut self) -> Result<u8> {
        self.array().map(|[byte]| byte)
    }

    pub(crate) fn millis(&mut self) -> Result<i64> {
        self.array().map(i64::from_le_bytes)
    }

    pub(crate) fn length(&mut self) -> Result<u64> {
        let first = self.byte()?;
        self.length_from(first)
    }

    /// Replaces the contents of `buffer` with the next `len` bytes.
    #[inline]
    pub(crate) fn bytes(&mut self, len: u64, buffer: &mut Vec<u8>) -> Result {
        let len = self.allow(len)?;
        reset(buffer);
        self.read(len, |piece| {
            if buffer.capacity() - buffer.len() < piece.len() {
                buffer.reserve_exact((buffer.len() * 3).max(piece.len()).min(len - buffer.len()));
            }
            buffer.extend_from_slice(piece);
        })
    }

    /// Reads a string, into `buffer` unless it is kept as an integer.
    #[inline]
    pub(crate) fn element<'b>(&mut self, buffer: &'b mut Vec<u8>) -> Result<Element<'b>> {
        Ok(self.integer_or_text(buffer)?.map_or(Element::Bytes(buffer), Element::Integer))
    }

    #[inline]
    pub(crate) fn string(&mut self, buffer: &mut Vec<u8>) -> Result {
        if let Some(number) = self.integer_or_text(buffer)? {
            reset(buffer);
            buffer.extend_from_slice(&Element::Integer(number).text());
        }
        Ok(())
    }

    #[inline]
    fn integer_or_text(&mut self, buffer: &mut Vec<u8>) -> Result<Option<i64>> {
        match self.byte()? {
            prefix::INTEGER_8 => Ok(Some(i8::from_le_bytes(self.array()?).into())),
            prefix::INTEGER_16 => Ok(Some(i16::from_le_bytes(self.array()?).into())),
            prefix::INTEGER_32 => Ok(Some(i32::from_le_bytes(self.array()?).into())),
            prefix::LZF => self.decompress(buffer).map(|()| None),
            first => {
                let len = self.length_from(first)?;
                self.bytes(len, buffer).map(|()| None)
            }
        }
    }

    fn decompress(&mut self, buffer: &mut Vec<u8>) -> Result {
        let (compressed_len, len) = (self.length()?, self.length()?);
        let (len, mut compressed) = (self.allow(len)?, std::mem::take(&mut self.compressed));
        self.bytes(compressed_len, &mut compressed)?;
        reset(buffer);
        let outcome = lzf::decompress(&compressed, len, buffer);
        reset(&mut compressed);
        self.compressed = compressed;
        outcome.ok_or(Error::Damaged("a compressed string is invalid"))
    }

    #[inline]
    fn length_from(&mut self, first: u8) -> Result<u64> {
        Ok(match first {
            ..0x40 => first.into(),
            0x40..0x80 => u16::from_be_bytes([first & 0x3f, self.byte()?]).into(),
            prefix::LENGTH_32 => u32::from_be_bytes(self.array()?).into(),
            prefix::LENGTH_64 => u64::from_be_bytes(self.array()?),
            _ => return Err(Error::Damaged("a length is invalid")),
        })
    }

    #[inline]
    fn allow(&self, len: u64) -> Result<usize> {
        let limit = self.longest;
        if len <= limit as u64 { Ok(len as usize) } else { Err(Error::TooLong { len, limit }) }
    }
}

#[inline]
fn reset(buffer: &mut Vec<u8>) {
    if buffer.capacity() > KEPT_BYTES { *buffer = Vec::new() } else { buffer.clear() }
}
