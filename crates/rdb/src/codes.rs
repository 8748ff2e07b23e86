//! The numbers that the format gives to its versions, records and encodings.

use potsherd_store::{Dict, Type};

use crate::error::{Error, Result};

const NEWEST_REDIS: u16 = 14;
const VALKEY_9: u16 = 80;
/// Earlier files end without a checksum.
pub(crate) const FIRST_CHECKSUMMED: u16 = 5;

/// We write the oldest version that will do, so that as many servers as possible can read it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    /// Redis 5's.
    #[default]
    Plain = 9,
    /// Redis 7.0's.
    Functions = 10,
    /// Redis 7.2's, which has the counters of streams and of their groups.
    StreamHistory = 11,
    /// Redis 7.4's.
    TimedFields = 12,
}

impl Version {
    pub fn for_dict(dict: &Dict) -> Self {
        match (dict.may_have_timed_fields(), dict.may_have_stream_history()) {
            (true, _) => Self::TimedFields,
            (_, true) => Self::StreamHistory,
            _ => Self::Plain,
        }
    }

    pub(crate) fn for_code(code: u8) -> Self {
        match code {
            TIMED_HASH => Self::TimedFields,
            STREAM_WITH_HISTORY => Self::StreamHistory,
            _ => Self::Plain,
        }
    }
}

/// After version 11, the two projects give different meanings to the same numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Redis,
    Valkey,
}

impl Dialect {
    pub(crate) fn of(version: u16) -> Result<Self> {
        match version {
            0 => Err(Error::NotRdb),
            1..=NEWEST_REDIS => Ok(Self::Redis),
            VALKEY_9 => Ok(Self::Valkey),
            _ => Err(Error::Version(version)),
        }
    }
}

/// The first byte of a record that is not a key.
pub(crate) mod op {
    /// In Redis a module's data on a key; in Valkey a slot that is being imported.
    pub(crate) const EXTENSION: u8 = 243;
    pub(crate) const SLOT_INFO: u8 = 244;
    pub(crate) const FUNCTION: u8 = 245;
    pub(crate) const EARLY_FUNCTION: u8 = 246;
    pub(crate) const MODULE_AUX: u8 = 247;
    pub(crate) const IDLE: u8 = 248;
    pub(crate) const FREQUENCY: u8 = 249;
    pub(crate) const AUX: u8 = 250;
    pub(crate) const DB_SIZE: u8 = 251;
    pub(crate) const DEADLINE_MILLIS: u8 = 252;
    pub(crate) const DEADLINE_SECONDS: u8 = 253;
    pub(crate) const SELECT_DB: u8 = 254;
    pub(crate) const END: u8 = 255;
}

/// The first byte of a length, or of a string in a special form, beyond those of 14 bits.
pub(crate) mod prefix {
    pub(crate) const LENGTH_32: u8 = 0x80;
    pub(crate) const LENGTH_64: u8 = 0x81;
    pub(crate) const INTEGER_8: u8 = 0xc0;
    pub(crate) const INTEGER_16: u8 = 0xc1;
    pub(crate) const INTEGER_32: u8 = 0xc2;
    pub(crate) const LZF: u8 = 0xc3;
}

pub(crate) const STRING: u8 = 0;
pub(crate) const LIST: u8 = 1;
pub(crate) const SET: u8 = 2;
pub(crate) const HASH: u8 = 4;
pub(crate) const SORTED_SET: u8 = 5;
pub(crate) const STREAM: u8 = 15;
pub(crate) const STREAM_WITH_HISTORY: u8 = 21;
pub(crate) const TIMED_HASH: u8 = 24;

/// Each encoding of a stream adds something to the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Edition {
    First,
    /// Counts of the entries that were added and read.
    Counters,
    /// When each consumer was last active.
    Activity,
    /// What producers have added lately, so that they cannot add it twice.
    Producers,
    /// Pending entries that have no consumer.
    Releases,
}

/// One string that holds many elements.
#[derive(Clone, Copy)]
pub(crate) enum Container {
    Zipmap,
    Ziplist,
    Listpack,
    Intset,
}

#[derive(Clone, Copy)]
pub(crate) enum Layout {
    /// One string; or a count, and then each item's strings.
    Plain,
    /// The same, with scores as text.
    TextScores,
    Compact(Container),
    /// A count, and then that many ziplists.
    Ziplists,
    /// A count, and then that many listpacks or lone elements.
    Listpacks,
    /// The earliest deadline and a count; then each field after its distance from that deadline.
    TimedFields,
    /// The earliest deadline, and a listpack of names, values and deadlines.
    TimedListpack,
    /// A count, and then each field before its deadline.
    ValkeyTimedFields,
    Stream(Edition),
}

pub(crate) type Encoding = (Type, Layout);

pub(crate) fn encoding(code: u8, dialect: Dialect) -> Result<Encoding> {
    use Container::{Intset, Listpack, Ziplist, Zipmap};
    Ok(match (code, dialect) {
        (STRING, _) => (Type::String, Layout::Plain),
        (LIST, _) => (Type::List, Layout::Plain),
        (SET, _) => (Type::Set, Layout::Plain),
        (3, _) => (Type::SortedSet, Layout::TextScores),
        (HASH, _) => (Type::Hash, Layout::Plain),
        (SORTED_SET, _) => (Type::SortedSet, Layout::Plain),
        (6 | 7, _) => return Err(Error::Unsupported("a value of a module's type")),
        (9, _) => (Type::Hash, Layout::Compact(Zipmap)),
        (10, _) => (Type::List, Layout::Compact(Ziplist)),
        (11, _) => (Type::Set, Layout::Compact(Intset)),
        (12, _) => (Type::SortedSet, Layout::Compact(Ziplist)),
        (13, _) => (Type::Hash, Layout::Compact(Ziplist)),
        (14, _) => (Type::List, Layout::Ziplists),
        (STREAM, _) => (Type::Stream, Layout::Stream(Edition::First)),
        (16, _) => (Type::Hash, Layout::Compact(Listpack)),
        (17, _) => (Type::SortedSet, Layout::Compact(Listpack)),
        (18, _) => (Type::List, Layout::Listpacks),
        (19, _) => (Type::Stream, Layout::Stream(Edition::Counters)),
        (20, _) => (Type::Set, Layout::Compact(Listpack)),
        (STREAM_WITH_HISTORY, _) => (Type::Stream, Layout::Stream(Edition::Activity)),
        (22, Dialect::Valkey) => (Type::Hash, Layout::ValkeyTimedFields),
        (TIMED_HASH, Dialect::Redis) => (Type::Hash, Layout::TimedFields),
        (25, Dialect::Redis) => (Type::Hash, Layout::TimedListpack),
        (26, Dialect::Redis) => (Type::Stream, Layout::Stream(Edition::Producers)),
        (27, Dialect::Redis) => (Type::Stream, Layout::Stream(Edition::Releases)),
        (28, Dialect::Redis) => return Err(Error::Unsupported("an array")),
        _ => return Err(Error::UnknownType(code)),
    })
}
