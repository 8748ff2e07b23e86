//! One value on its own, as DUMP gives it and RESTORE takes it.
//!
//! ```text
//! encoding:1  value  version:2  checksum:8
//! ```

use potsherd_store::{Entry, Type};

use crate::codes::{self, Dialect, Encoding, Version};
use crate::error::{Error, Result};
use crate::input::Input;
use crate::values::{self, Buffers, Item};
use crate::{new_checksum, write};

fn checksum_of(bytes: &[u8]) -> [u8; 8] {
    let mut checksum = new_checksum();
    checksum.update(bytes);
    checksum.finalize().to_le_bytes()
}

/// Leaves out the fields that had expired by `now`.
pub fn dump(entry: Entry, now: u64) -> Vec<u8> {
    let code = write::code_of(entry);
    let mut bytes = Vec::with_capacity(entry.footprint() + 32);
    bytes.push(code);
    write::value(&mut bytes, entry, now).expect("a vector takes everything");
    seal(bytes, Version::for_code(code))
}

pub(crate) fn seal(mut body: Vec<u8>, version: Version) -> Vec<u8> {
    body.extend((version as u16).to_le_bytes());
    body.extend(checksum_of(&body));
    body
}

/// Checks the version and the checksum, and gives what comes before them.
pub(crate) fn unseal(bytes: &[u8]) -> Result<(&[u8], Dialect)> {
    let (summed, stated) = bytes.split_last_chunk().ok_or(Error::Checksum)?;
    let (body, version) = summed.split_last_chunk().ok_or(Error::Checksum)?;
    let dialect = Dialect::of(u16::from_le_bytes(*version))?;
    if checksum_of(summed) == *stated { Ok((body, dialect)) } else { Err(Error::Checksum) }
}

pub struct Payload<'a> {
    encoding: Encoding,
    value: &'a [u8],
}

impl<'a> Payload<'a> {
    /// Checks the version, the checksum and the type.
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let (body, dialect) = unseal(bytes)?;
        let (code, value) = body.split_first().ok_or(Error::Truncated)?;
        Ok(Self { encoding: codes::encoding(*code, dialect)?, value })
    }

    pub fn kind(&self) -> Type {
        self.encoding.0
    }

    /// Shows `visit` each item. A string of more than `longest` bytes is an error.
    pub fn read<E: From<Error>>(
        &self,
        longest: usize,
        mut visit: impl FnMut(Item) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let mut input = Input::new(self.value, longest);
        values::read(&mut input, &mut Buffers::default(), self.encoding, &mut visit)
    }
}
