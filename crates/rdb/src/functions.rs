//! Libraries of functions. Each is a record with its source, in a snapshot or in a payload.

use std::io::{self, BufRead, Write};
use std::sync::Arc;

use crate::codes::{Version, op};
use crate::error::{Error, Result};
use crate::input::Input;
use crate::payload::{seal, unseal};

pub(crate) const EARLY_FORMAT: Error =
    Error::Unsupported("functions from a release candidate of Redis 7.0");
/// About what a library takes beside its source.
const OVERHEAD: usize = 64;

pub(crate) fn write(out: &mut impl Write, libraries: &[Arc<[u8]>]) -> io::Result<()> {
    libraries.iter().try_for_each(|source| {
        out.write_all(&[op::FUNCTION])?;
        crate::write::string(out, source)
    })
}

/// Reads what follows the record's first byte, and takes its size from `room`.
pub(crate) fn read(input: &mut Input<impl BufRead>, room: &mut usize) -> Result<Arc<[u8]>> {
    let mut source = Vec::new();
    input.string(&mut source)?;
    let too_long = Error::TooLong { len: source.len() as u64, limit: *room };
    *room = room.checked_sub(source.len() + OVERHEAD).ok_or(too_long)?;
    Ok(source.into())
}

/// The payload of FUNCTION DUMP.
pub fn dump_libraries(libraries: &[Arc<[u8]>]) -> Vec<u8> {
    let mut body = Vec::new();
    write(&mut body, libraries).expect("a vector takes everything");
    seal(body, Version::Functions)
}

/// The sources in such a payload, which may take `room` bytes in all.
pub fn libraries_in(payload: &[u8], mut room: usize) -> Result<Vec<Arc<[u8]>>> {
    let (body, _) = unseal(payload)?;
    let (mut input, mut libraries) = (Input::new(body, room), Vec::new());
    while input.offset() < body.len() as u64 {
        match input.byte()? {
            op::FUNCTION => libraries.push(read(&mut input, &mut room)?),
            op::EARLY_FUNCTION => return Err(EARLY_FORMAT),
            other => return Err(Error::UnknownType(other)),
        }
    }
    Ok(libraries)
}
