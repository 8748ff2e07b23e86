//! The layout of one slot.
//!
//! ```text
//! flags:1  access:3  key length:1  key  [deadline:8]  payload  [padding]
//! ```
//!
//! The payload's length is not stored: it is what the slot has left, less any padding, which ends
//! with its own length.

use bytes::Bytes;
use slab::Slab;

use crate::hashes::HashRef;
use crate::value::{Body, Kind, Object, Value};

/// The width of the record that eviction policies keep on each key.
pub const ACCESS_BITS: u32 = 24;

const KIND: u8 = 0x0f;
const HAS_DEADLINE: u8 = 0x10;
const PADDED: u8 = 0x20;
/// The payload is the index of an object.
pub(crate) const EXTERNAL: u8 = 0x40;
/// Differs from its dict's while the entry is owed to a cut.
pub(crate) const MARK: u8 = 0x80;

pub(crate) const HEADER: usize = 5;
pub(crate) const DEADLINE: usize = 8;
pub(crate) const INDEX: usize = 4;

/// In place of a key's length: two bytes of length follow.
const LONG_KEY: u8 = 254;
/// In place of a key's length: the key is kept outside, and its index follows.
const OUTSIZED_KEY: u8 = 255;
const MAX_KEY_IN_SLOT: usize = 4096;
/// In place of the padding's length: that is in the two bytes before.
const LONG_PADDING: u8 = 255;

/// Keys and values that do not fit in their slots.
#[derive(Default)]
pub(crate) struct Outside {
    pub(crate) keys: Slab<Box<[u8]>>,
    pub(crate) objects: Slab<Object>,
}

/// A view of one key with its value.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub(crate) slot: &'a [u8],
    pub(crate) outside: &'a Outside,
}

impl<'a> Entry<'a> {
    #[inline(always)]
    pub fn name(&self) -> &'a [u8] {
        match self.slot[4] {
            len @ ..LONG_KEY => &self.slot[HEADER..HEADER + usize::from(len)],
            _ => self.long_name(),
        }
    }

    #[inline(always)]
    pub fn kind(&self) -> Kind {
        Kind::from_bits(self.slot[0] & KIND)
    }

    #[inline(always)]
    pub fn access(&self) -> u32 {
        u32::from_le_bytes(array(self.slot, 0)) >> 8
    }

    /// When the key expires, in milliseconds since the Unix epoch.
    #[inline(always)]
    pub fn deadline(&self) -> Option<u64> {
        (self.slot[0] & HAS_DEADLINE != 0)
            .then(|| u64::from_le_bytes(array(self.slot, self.key_end())))
    }

    /// The earliest time after which some part of the entry expires.
    #[inline(always)]
    pub fn due(&self) -> Option<u64> {
        const HASHES: std::ops::RangeInclusive<u8> =
            Kind::HashListpack as u8..=Kind::HashTable as u8;
        if HASHES.contains(&(self.slot[0] & KIND)) { self.hash_due() } else { self.deadline() }
    }

    /// A string, or a packed collection.
    #[inline(always)]
    pub fn bytes(&self) -> &'a [u8] {
        match self.object() {
            Some(Object::Blob(blob)) => blob.as_ref(),
            _ => self.payload(),
        }
    }

    /// The same as `bytes`, for a value large enough to be shared.
    #[inline(always)]
    pub fn shared(&self) -> Option<Bytes> {
        match self.object()? {
            Object::Blob(blob) => Some(Bytes::from_owner(blob.clone())),
            _ => None,
        }
    }

    pub fn to_value(&self) -> Value {
        let body = match self.object() {
            Some(object) => Body::Object(object.clone()),
            None => Body::Packed(self.payload().to_vec()),
        };
        Value { kind: self.kind(), body }
    }

    /// The memory that removing the entry would free.
    #[inline]
    pub fn footprint(&self) -> usize {
        let key = self.outsized_key().map_or(0, |index| self.outside.keys[index].len());
        self.slot.len() + key + self.object().map_or(0, Object::bytes)
    }

    /// The same, with a key's share of a table at its usual load.
    #[inline]
    pub fn cost(&self) -> usize {
        self.footprint() + 8
    }

    #[inline(always)]
    pub(crate) fn object_index(&self) -> Option<usize> {
        (self.slot[0] & EXTERNAL != 0).then(|| index(self.slot, self.payload_start()))
    }

    #[inline(always)]
    pub(crate) fn outsized_key(&self) -> Option<usize> {
        (self.slot[4] == OUTSIZED_KEY).then(|| index(self.slot, HEADER))
    }

    #[inline(always)]
    pub(crate) fn key_end(&self) -> usize {
        match self.slot[4] {
            LONG_KEY => HEADER + 2 + usize::from(u16::from_le_bytes(array(self.slot, HEADER))),
            OUTSIZED_KEY => HEADER + INDEX,
            len => HEADER + usize::from(len),
        }
    }

    #[inline(always)]
    pub(crate) fn payload_start(&self) -> usize {
        self.key_end() + if self.slot[0] & HAS_DEADLINE == 0 { 0 } else { DEADLINE }
    }

    #[inline(always)]
    pub(crate) fn payload(&self) -> &'a [u8] {
        let size = self.slot.len();
        let padding = match self.slot[size - 1] {
            _ if self.slot[0] & PADDED == 0 => 0,
            LONG_PADDING => u16::from_le_bytes(array(self.slot, size - 3)).into(),
            short => usize::from(short),
        };
        &self.slot[self.payload_start()..size - padding]
    }

    #[inline(always)]
    pub(crate) fn object(&self) -> Option<&'a Object> {
        self.object_index().map(|index| &self.outside.objects[index])
    }

    #[inline(never)]
    fn hash_due(self) -> Option<u64> {
        match (self.deadline(), HashRef::new(self, 0).due()) {
            (Some(key), Some(field)) => Some(key.min(field)),
            (key, field) => key.or(field),
        }
    }

    #[cold]
    fn long_name(&self) -> &'a [u8] {
        match self.outsized_key() {
            Some(index) => &self.outside.keys[index],
            None => &self.slot[HEADER + 2..self.key_end()],
        }
    }
}

/// Where the key field of a new entry will end.
#[inline]
pub(crate) fn key_end_for(name: &[u8]) -> usize {
    match name.len() {
        len if len < usize::from(LONG_KEY) => HEADER + len,
        len @ ..=MAX_KEY_IN_SLOT => HEADER + 2 + len,
        _ => HEADER + INDEX,
    }
}

#[inline]
pub(crate) fn write_key(slot: &mut [u8], name: &[u8], outside: &mut Outside) {
    let field = &mut slot[4..key_end_for(name)];
    if name.len() < usize::from(LONG_KEY) {
        field[0] = name.len() as u8;
        field[1..].copy_from_slice(name);
    } else if name.len() <= MAX_KEY_IN_SLOT {
        field[0] = LONG_KEY;
        field[1..3].copy_from_slice(&(name.len() as u16).to_le_bytes());
        field[3..].copy_from_slice(name);
    } else {
        field[0] = OUTSIZED_KEY;
        field[1..].copy_from_slice(&index_bytes(outside.keys.insert(name.into())));
    }
}

#[inline(always)]
pub(crate) fn write_access(slot: &mut [u8], access: u32) {
    slot[1..4].copy_from_slice(&access.to_le_bytes()[..3]);
}

/// Writes the flags, the deadline and the padding of an entry that takes `len` bytes of its slot.
#[inline(always)]
pub(crate) fn write_frame(
    slot: &mut [u8],
    mut flags: u8,
    key_end: usize,
    deadline: Option<u64>,
    len: usize,
) {
    flags &= KIND | EXTERNAL | MARK;
    if let Some(deadline) = deadline {
        flags |= HAS_DEADLINE;
        slot[key_end..key_end + DEADLINE].copy_from_slice(&deadline.to_le_bytes());
    }
    let (size, padding) = (slot.len(), slot.len() - len);
    if padding > 0 {
        flags |= PADDED;
        slot[size - 1] = padding.min(LONG_PADDING.into()) as u8;
        if padding >= LONG_PADDING.into() {
            slot[size - 3..size - 1].copy_from_slice(&(padding as u16).to_le_bytes());
        }
    }
    slot[0] = flags;
}

pub(crate) fn with_kind(flags: u8, kind: Kind) -> u8 {
    flags & !KIND | kind as u8
}

pub(crate) fn index_bytes(index: usize) -> [u8; INDEX] {
    (index as u32).to_le_bytes()
}

fn index(slot: &[u8], at: usize) -> usize {
    u32::from_le_bytes(array(slot, at)) as usize
}

#[inline(always)]
fn array<const N: usize>(slot: &[u8], at: usize) -> [u8; N] {
    *slot[at..].first_chunk().expect("the field lies within its slot")
}
