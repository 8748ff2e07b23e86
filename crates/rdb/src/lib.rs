//! RDB, the format of Redis's snapshots and of DUMP's payloads.
//!
//! We write each type in its plain encoding, which every version reads. We read every encoding
//! that Redis 6.2 to 8.8 and Valkey 9 use for the types that we have. No length in the input is
//! trusted: memory is taken only as the bytes that fill it arrive.
//!
//! A new type needs an [`Item`], a row in `codes::encoding`, and an arm in each of
//! `values::read` and `write::value`.
#![forbid(unsafe_code)]

mod codes;
mod compact;
mod error;
mod file;
mod functions;
mod input;
mod lzf;
mod payload;
mod streams;
mod values;
mod write;

pub use codes::Version;
pub use error::Error;
pub use file::{Aux, KeyFacts, Reader};
pub use functions::{dump_libraries, libraries_in};
pub use payload::{Payload, dump};
pub use values::Item;
pub use write::{FileWriter, write_entry};

/// How a key has been used, for the eviction policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    IdleSeconds(u64),
    Frequency(u8),
}

fn new_checksum() -> crc_fast::Digest {
    crc_fast::Digest::new(crc_fast::CrcAlgorithm::Crc64Redis)
}
