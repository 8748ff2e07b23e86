//! What a key can hold.

use crate::blob::Blob;
use crate::blocks::Mover;
use crate::hashes::Fields;
use crate::lists::LongList;
use crate::members::Members;
use crate::prefetch::{prefetch, prefetch_whole};
use crate::sets::Bare;
use crate::sorted_sets::LargeSortedSet;
use crate::streams::Stream;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    String,
    Hash,
    Set,
    List,
    SortedSet,
    Stream,
}

impl Type {
    /// The name that TYPE reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Hash => "hash",
            Self::Set => "set",
            Self::List => "list",
            Self::SortedSet => "zset",
            Self::Stream => "stream",
        }
    }
}

/// A value's type, and the encoding that Redis would give it. That is only a label: whether a
/// collection is packed is decided apart. From 1 to 15, as zero marks a free slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    String = 1,
    /// A string that was changed in place, which Redis reports as `raw` at any length.
    EditedString,
    HashListpack,
    HashListpackEx,
    HashTable,
    SetIntset,
    SetListpack,
    SetTable,
    ListListpack,
    ListQuicklist,
    SortedSetListpack,
    SortedSetSkiplist,
    Stream,
}

impl Kind {
    #[inline(always)]
    pub(crate) fn from_bits(bits: u8) -> Self {
        match bits {
            1 => Self::String,
            2 => Self::EditedString,
            3 => Self::HashListpack,
            4 => Self::HashListpackEx,
            5 => Self::HashTable,
            6 => Self::SetIntset,
            7 => Self::SetListpack,
            8 => Self::SetTable,
            9 => Self::ListListpack,
            10 => Self::ListQuicklist,
            11 => Self::SortedSetListpack,
            12 => Self::SortedSetSkiplist,
            13 => Self::Stream,
            _ => unreachable!("every entry has a kind"),
        }
    }

    #[inline(always)]
    pub fn value_type(self) -> Type {
        match self {
            Self::String | Self::EditedString => Type::String,
            Self::HashListpack | Self::HashListpackEx | Self::HashTable => Type::Hash,
            Self::SetIntset | Self::SetListpack | Self::SetTable => Type::Set,
            Self::ListListpack | Self::ListQuicklist => Type::List,
            Self::SortedSetListpack | Self::SortedSetSkiplist => Type::SortedSet,
            Self::Stream => Type::Stream,
        }
    }

    /// The name that OBJECT ENCODING reports, unless that depends on a string's bytes.
    pub fn encoding(self) -> Option<&'static str> {
        Some(match self {
            Self::String => return None,
            Self::EditedString => "raw",
            Self::HashListpack
            | Self::SetListpack
            | Self::ListListpack
            | Self::SortedSetListpack => "listpack",
            Self::HashListpackEx => "listpackex",
            Self::HashTable | Self::SetTable => "hashtable",
            Self::SetIntset => "intset",
            Self::ListQuicklist => "quicklist",
            Self::SortedSetSkiplist => "skiplist",
            Self::Stream => "stream",
        })
    }
}

/// A value apart from any key, on its way to another.
#[derive(Debug)]
pub struct Value {
    pub(crate) kind: Kind,
    pub(crate) body: Body,
}

impl Value {
    pub(crate) fn packed(kind: Kind, bytes: Vec<u8>) -> Option<Self> {
        (bytes.len() <= crate::packed::MAX_BYTES)
            .then_some(Self { kind, body: Body::Packed(bytes) })
    }

    /// For a string that is too long for a slot.
    pub fn large_string(bytes: &[u8]) -> Self {
        Self { kind: Kind::String, body: Body::Object(Object::Blob(Blob::copy_of(bytes))) }
    }

    /// A string that is worked out where it will lie, if it is large. `fill` must write every byte.
    pub fn edited_string(len: usize, fill: impl FnOnce(&mut [u8])) -> Self {
        let body = if len > crate::heap::MAX_SLOT {
            Body::Object(Object::Blob(Blob::filled(len, fill)))
        } else {
            let mut bytes = vec![0; len];
            fill(&mut bytes);
            Body::Packed(bytes)
        };
        Self { kind: Kind::EditedString, body }
    }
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
    Hash(Box<Members<Fields>>),
    Set(Box<Members<Bare>>),
    List(Box<LongList>),
    SortedSet(Box<LargeSortedSet>),
    Stream(Box<Stream>),
}

impl Object {
    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Blob(blob) => blob.block.footprint(),
                Self::Hash(table) => table.bytes(),
                Self::Set(table) => table.bytes(),
                Self::List(list) => list.bytes(),
                Self::SortedSet(set) => set.bytes(),
                Self::Stream(stream) => stream.bytes(),
            }
    }

    /// The other kinds are fetched by `Dict::prefetch_member`.
    #[inline]
    pub(crate) fn prefetch(&self) {
        match self {
            Self::Blob(blob) => prefetch(blob.block.as_ptr()),
            Self::List(list) => prefetch_whole(&**list),
            Self::Stream(stream) => prefetch_whole(&**stream),
            Self::Hash(_) | Self::Set(_) | Self::SortedSet(_) => {}
        }
    }

    /// Frees a small piece of an object that nobody will read again.
    /// Returns how many allocations that was, or zero once the rest is quick to drop.
    pub(crate) fn shed(&mut self) -> usize {
        match self {
            Self::Blob(_) => 0,
            Self::Hash(table) => table.shed(),
            Self::Set(table) => table.shed(),
            Self::List(list) => list.shed(),
            Self::SortedSet(set) => set.shed(),
            Self::Stream(stream) => stream.shed(),
        }
    }

    /// Moves what must move of one small piece. Returns false once the last has been passed.
    pub(crate) fn evacuate(&mut self, mover: &mut Mover, at: &mut Piece) -> bool {
        let next = match (self, at.part) {
            (Self::Blob(blob), 0) => {
                mover.evacuate(&mut blob.block);
                None
            }
            (Self::Hash(table), 0) => table.evacuate(mover, at.index),
            (Self::Set(table), 0) => table.evacuate(mover, at.index),
            (Self::List(list), 0) => list.rope.evacuate(mover, at.index),
            (Self::SortedSet(set), 0) => set.order.evacuate(mover, at.index),
            (Self::SortedSet(set), 1) => set.scores.evacuate(mover, at.index),
            (Self::Stream(stream), ..Stream::ROPES) => stream.evacuate(mover, at.part, at.index),
            _ => return false,
        };
        *at = next.map_or(Piece { part: at.part + 1, index: 0 }, |index| Piece { index, ..*at });
        true
    }
}

/// A place in an object: one of its structures, and an index there.
#[derive(Clone, Copy, Default)]
pub(crate) struct Piece {
    part: u8,
    index: usize,
}
