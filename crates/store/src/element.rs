//! One string of a collection, and how it is packed.
//!
//! | First byte | Meaning |
//! |---|---|
//! | 0 to 199 | that many bytes of text follow |
//! | 200 to 245 | the integers 0 to 45 |
//! | 246 to 253 | an integer of one to eight bytes follows |
//! | 254, 255 | two or four bytes of length follow, and then the text |
//!
//! Text that spells an integer is always packed as one, so equal strings pack to equal bytes.

use core::fmt::NumBuffer;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use potsherd_resp::parse_integer;

pub(crate) const TINY_INTEGER: u8 = 200;
pub(crate) const INTEGER: u8 = 246;
const MEDIUM_TEXT: u8 = 254;
pub(crate) const LONG_TEXT: u8 = 255;

/// A string, in whichever form it was found. Compare elements by their `text`.
#[derive(Clone, Copy, Debug)]
pub enum Element<'a> {
    Bytes(&'a [u8]),
    Integer(i64),
}

impl<'a> Element<'a> {
    #[inline(always)]
    pub fn text(self) -> Text<'a> {
        match self {
            Self::Bytes(bytes) => Text(Spelling::Borrowed(bytes)),
            Self::Integer(number) => Text::of_integer(number),
        }
    }

    #[inline]
    pub fn integer(self) -> Option<i64> {
        match self {
            Self::Bytes(bytes) => parse_integer(bytes),
            Self::Integer(number) => Some(number),
        }
    }

    #[inline(always)]
    pub(crate) fn pack(self) -> Packed<'a> {
        let (first, rest, rest_len, text): (_, _, _, &[u8]) = match (self.integer(), self) {
            (Some(number), _) if (0..i64::from(INTEGER - TINY_INTEGER)).contains(&number) => {
                (TINY_INTEGER + number as u8, 0, 0, &[])
            }
            (Some(number), _) | (_, Self::Integer(number)) => {
                let width = width_of(number);
                (INTEGER + width as u8 - 1, number, width, &[])
            }
            (None, Self::Bytes(text)) => match text.len() {
                len if len < usize::from(TINY_INTEGER) => (len as u8, 0, 0, text),
                len @ ..=0xffff => (MEDIUM_TEXT, len as i64, 2, text),
                len => (LONG_TEXT, len as i64, 4, text),
            },
        };
        let mut head = [first; 9];
        head[1..].copy_from_slice(&rest.to_le_bytes());
        Packed { head, head_len: 1 + rest_len, text }
    }

    /// Reads the element that `bytes` starts with, and returns what follows it too.
    #[inline(always)]
    pub(crate) fn unpack(bytes: &'a [u8]) -> (Self, &'a [u8]) {
        let (packed, rest) = bytes.split_at(packed_len(bytes));
        let element = match packed[0] {
            ..TINY_INTEGER => Self::Bytes(&packed[1..]),
            first @ TINY_INTEGER..INTEGER => Self::Integer((first - TINY_INTEGER).into()),
            INTEGER..MEDIUM_TEXT => Self::Integer(read_integer(&packed[1..])),
            MEDIUM_TEXT => Self::Bytes(&packed[3..]),
            LONG_TEXT => Self::Bytes(&packed[5..]),
        };
        (element, rest)
    }
}

/// The size of the packed element that `bytes` starts with.
#[inline(always)]
pub(crate) fn packed_len(bytes: &[u8]) -> usize {
    match bytes[0] {
        len @ ..TINY_INTEGER => 1 + usize::from(len),
        TINY_INTEGER..INTEGER => 1,
        first @ INTEGER..MEDIUM_TEXT => 2 + usize::from(first - INTEGER),
        MEDIUM_TEXT => 3 + usize::from(u16::from_le_bytes([bytes[1], bytes[2]])),
        LONG_TEXT => 5 + u32::from_le_bytes([bytes[1], bytes[2], bytes[3], bytes[4]]) as usize,
    }
}

/// How many bytes `number` needs, with its sign.
#[inline]
pub(crate) fn width_of(number: i64) -> usize {
    (72 - (number ^ (number >> 63)).leading_zeros() as usize) / 8
}

/// Reads a signed little-endian integer of one to eight bytes.
#[inline(always)]
pub(crate) fn read_integer(bytes: &[u8]) -> i64 {
    let sign = i64::from(bytes[bytes.len() - 1] as i8) >> 7;
    bytes.iter().rev().fold(sign, |number, byte| number << 8 | i64::from(*byte))
}

/// An element that is ready to be written, or compared with those already packed.
#[derive(Clone, Copy)]
pub(crate) struct Packed<'a> {
    head: [u8; 9],
    head_len: usize,
    text: &'a [u8],
}

impl Packed<'_> {
    /// The first `len` bytes, packed as text whatever they spell.
    #[inline(always)]
    pub(crate) fn verbatim(bytes: [u8; 8], len: usize) -> Self {
        let mut head = [len as u8; 9];
        head[1..].copy_from_slice(&bytes);
        Self { head, head_len: 1 + len, text: &[] }
    }

    /// The whole of an integer, or of something verbatim.
    #[inline(always)]
    pub(crate) fn head(&self) -> &[u8] {
        &self.head[..self.head_len]
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.head_len + self.text.len()
    }

    /// Writes the element at the start of `room`, and returns the rest of it.
    #[inline(always)]
    pub(crate) fn write<'a>(&self, room: &'a mut [u8]) -> &'a mut [u8] {
        let (room, rest) = room.split_at_mut(self.len());
        match self.head_len {
            1 => room[0] = self.head[0],
            len => room[..len].copy_from_slice(&self.head[..len]),
        }
        room[self.head_len..].copy_from_slice(self.text);
        rest
    }

    pub(crate) fn append_to(&self, bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(&self.head[..self.head_len]);
        bytes.extend_from_slice(self.text);
    }

    /// Whether `packed` is this element. Similar names tend to differ at their ends.
    #[inline(always)]
    pub(crate) fn matches(&self, packed: &[u8]) -> bool {
        let last = self.text.last().unwrap_or(&self.head[self.head_len - 1]);
        (packed[0] == self.head[0]) & (packed[packed.len() - 1] == *last)
            && packed.len() == self.len()
            && match self.text {
                [] => *packed == self.head[..self.head_len],
                text => packed[self.head_len..] == *text,
            }
    }
}

/// An element's bytes, which for an integer are written out on the stack.
#[derive(Clone, Copy)]
pub struct Text<'a>(Spelling<'a>);

#[derive(Clone, Copy)]
enum Spelling<'a> {
    Borrowed(&'a [u8]),
    Digits([u8; 20], u8),
}

impl Text<'_> {
    fn of_integer(number: i64) -> Self {
        let (mut digits, mut buffer) = ([0; 20], NumBuffer::new());
        let text = number.format_into(&mut buffer).as_bytes();
        digits[..text.len()].copy_from_slice(text);
        Self(Spelling::Digits(digits, text.len() as u8))
    }
}

impl Deref for Text<'_> {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Spelling::Borrowed(bytes) => bytes,
            Spelling::Digits(digits, len) => &digits[..usize::from(*len)],
        }
    }
}

impl PartialEq for Text<'_> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Text<'_> {}

impl Hash for Text<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(self);
    }
}

impl AsRef<[u8]> for Text<'_> {
    #[inline(always)]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn text() -> impl Strategy<Value = Vec<u8>> {
        prop_oneof![
            (any::<i64>(), 0..64u32)
                .prop_map(|(number, shift)| (number >> shift).to_string().into()),
            "[-+]?[0-9]{0,21}".prop_map(Vec::from),
            prop_oneof![0..300usize, 65_530..65_540usize].prop_map(|len| vec![b'x'; len]),
        ]
    }

    proptest! {
        #[test]
        fn packing_keeps_the_text_and_its_identity(first in text(), second in text()) {
            let mut bytes = Vec::new();
            Element::Bytes(&first).pack().append_to(&mut bytes);
            let (element, rest) = Element::unpack(&bytes);
            prop_assert_eq!((&*element.text(), rest), (&first[..], &[][..]));
            prop_assert!(element.pack().matches(&bytes));
            prop_assert_eq!(Element::Bytes(&second).pack().matches(&bytes), first == second);
        }
    }
}
