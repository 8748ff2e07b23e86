//! The strings in which Redis packs small collections. Each is checked as it is read.

use potsherd_store::Element;

use crate::codes::Container;
use crate::error::{Error, Result};

const END: u8 = 0xff;

#[derive(Clone)]
pub(crate) struct Elements<'a> {
    container: Container,
    /// Without the end marker.
    rest: &'a [u8],
    /// The count in the header, unless that was too large for it.
    promised: Option<usize>,
    seen: usize,
    /// The size of a ziplist's previous entry, or of any of an intset's.
    size: usize,
}

fn invalid(container: Container) -> Error {
    Error::Damaged(match container {
        Container::Zipmap => "a zipmap is invalid",
        Container::Ziplist => "a ziplist is invalid",
        Container::Listpack => "a listpack is invalid",
        Container::Intset => "an intset is invalid",
    })
}

impl<'a> Elements<'a> {
    pub(crate) fn new(container: Container, bytes: &'a [u8]) -> Result<Self> {
        let mut elements = Self { container, rest: bytes, promised: None, seen: 0, size: 0 };
        elements.read_header().ok_or(invalid(container))?;
        Ok(elements)
    }

    pub(crate) fn next(&mut self) -> Result<Option<Element<'a>>> {
        if self.rest.is_empty() && self.promised.is_none_or(|count| count == self.seen) {
            return Ok(None);
        }
        self.expect().map(Some)
    }

    /// An element without which an item would be incomplete.
    pub(crate) fn expect(&mut self) -> Result<Element<'a>> {
        let element = match self.container {
            Container::Zipmap => self.zipmap_entry(),
            Container::Ziplist => self.ziplist_entry(),
            Container::Listpack => self.listpack_entry(),
            Container::Intset => self.integer(self.size),
        };
        self.seen += 1;
        element.ok_or_else(|| invalid(self.container))
    }

    fn read_header(&mut self) -> Option<()> {
        let len = self.rest.len();
        self.promised = match self.container {
            Container::Intset => {
                self.size = self.number(4).filter(|size| matches!(size, 2 | 4 | 8))?;
                self.promised = Some(self.number(4)?);
                return Some(());
            }
            Container::Zipmap => Some(self.number(1)? * 2).filter(|count| *count < 254 * 2),
            Container::Ziplist | Container::Listpack => {
                self.number(4).filter(|total| *total == len)?;
                if let Container::Ziplist = self.container {
                    let _last_entry = self.number(4)?;
                }
                Some(self.number(2)?).filter(|count| *count < 0xffff)
            }
        };
        (*self.rest.split_off_last()? == END).then_some(())
    }

    fn zipmap_entry(&mut self) -> Option<Element<'a>> {
        let (len, is_value) = (self.short_or_long()?, self.seen % 2 == 1);
        let padding = if is_value { self.number(1)? } else { 0 };
        let text = self.text(len)?;
        self.text(padding).and(Some(text))
    }

    fn ziplist_entry(&mut self) -> Option<Element<'a>> {
        let before = self.rest.len();
        self.short_or_long().filter(|previous| *previous == self.size)?;
        let element = match self.number(1)? {
            len @ ..0x40 => self.text(len),
            first @ 0x40..0x80 => {
                self.number(1).and_then(|low| self.text((first & 0x3f) << 8 | low))
            }
            0x80 => self.number(4).and_then(|len| self.text((len as u32).swap_bytes() as usize)),
            0xc0 => self.integer(2),
            0xd0 => self.integer(4),
            0xe0 => self.integer(8),
            0xf0 => self.integer(3),
            0xfe => self.integer(1),
            first @ 0xf1..=0xfd => Some(Element::Integer(first as i64 - 0xf1)),
            _ => None,
        };
        self.size = before - self.rest.len();
        element
    }

    fn listpack_entry(&mut self) -> Option<Element<'a>> {
        let before = self.rest.len();
        let element = match self.number(1)? {
            number @ ..0x80 => Element::Integer(number as i64),
            first @ 0x80..0xc0 => self.text(first & 0x3f)?,
            first @ 0xc0..0xe0 => {
                let thirteen_bits = (first << 8 | self.number(1)?) as i16;
                Element::Integer((thirteen_bits << 3 >> 3).into())
            }
            first @ 0xe0..0xf0 => {
                self.number(1).and_then(|low| self.text((first & 0x0f) << 8 | low))?
            }
            0xf0 => self.number(4).and_then(|len| self.text(len))?,
            0xf1 => self.integer(2)?,
            0xf2 => self.integer(3)?,
            0xf3 => self.integer(4)?,
            0xf4 => self.integer(8)?,
            _ => return None,
        };
        // The entry's size follows, seven bits to a byte, with the top bit set in all but the first.
        // Writers differ on how many bytes a size of all ones takes, so this reads until it matches.
        let (size, mut stated) = (before - self.rest.len(), self.number(1)?);
        for _ in 0..4 {
            if stated < size {
                stated = stated << 7 | self.number(1)?.checked_sub(0x80)?;
            }
        }
        (stated == size).then_some(element)
    }

    /// A length of one byte, or of four after a marker.
    fn short_or_long(&mut self) -> Option<usize> {
        match self.number(1)? {
            254 => self.number(4),
            255 => None,
            short => Some(short),
        }
    }

    #[inline]
    fn text(&mut self, len: usize) -> Option<Element<'a>> {
        self.rest.split_off(..len).map(Element::Bytes)
    }

    #[inline]
    fn integer(&mut self, size: usize) -> Option<Element<'a>> {
        let unused = 64 - 8 * size;
        Some(Element::Integer((self.number(size)? as i64) << unused >> unused))
    }

    /// Unsigned, and little-endian.
    #[inline]
    fn number(&mut self, size: usize) -> Option<usize> {
        let bytes = self.rest.split_off(..size)?;
        Some(bytes.iter().rev().fold(0, |number, byte| number << 8 | usize::from(*byte)))
    }
}
