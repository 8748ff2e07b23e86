//! What a key can hold.

use bytes::Bytes;

/// How to read a value's bytes. Never zero, which marks a free slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    String = 1,
    /// A string that was changed in place, which Redis reports as `raw` at any length.
    EditedString,
}

impl Kind {
    #[inline]
    pub(crate) fn from_bits(bits: u8) -> Self {
        match bits {
            1 => Self::String,
            2 => Self::EditedString,
            _ => unreachable!("every entry has a kind"),
        }
    }
}

/// A value apart from any key, on its way to another.
#[derive(Debug)]
pub struct Value {
    pub(crate) kind: Kind,
    pub(crate) body: Body,
}

#[derive(Debug)]
pub(crate) enum Body {
    Packed(Vec<u8>),
    Object(Object),
}

/// A value that is too large to lie in its key's slot.
#[derive(Clone, Debug)]
pub(crate) enum Object {
    Blob(Blob),
}

impl Object {
    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Blob(blob) => blob.capacity,
            }
    }
}

/// Bytes that replies share. A change copies them only while a reply is still being sent.
#[derive(Clone, Debug)]
pub(crate) struct Blob {
    pub(crate) bytes: Bytes,
    capacity: usize,
}

impl Blob {
    pub(crate) fn edit<T>(&mut self, change: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let mut bytes = Vec::from(std::mem::take(&mut self.bytes));
        let result = change(&mut bytes);
        *self = bytes.into();
        result
    }
}

impl From<Vec<u8>> for Blob {
    fn from(bytes: Vec<u8>) -> Self {
        Self { capacity: bytes.capacity(), bytes: bytes.into() }
    }
}
