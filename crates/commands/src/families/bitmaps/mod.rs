//! Strings as arrays of bits.

mod fields;
mod whole;

use potsherd_resp::parse_integer;
use potsherd_settings::Settings;

use super::sizes::check_room;
use super::strings::bytes_or_empty;
use crate::prelude::*;

pub(super) const FILES: &[&[Command]] = &[fields::COMMANDS, whole::COMMANDS];

/// The offset of a bit, given in steps of `unit` bits. It must lie within the longest string.
#[inline]
fn parse_offset(text: &[u8], unit: u32, settings: &Settings) -> Result<usize> {
    let offset =
        parse_integer(text).and_then(|it| u64::try_from(it).ok()?.checked_mul(unit.into()));
    match offset {
        Some(offset) if offset / 8 < settings.proto_max_bulk_len => Ok(offset as usize),
        _ => Err(Error::Plain("bit offset is not an integer or out of range")),
    }
}

/// Pads a string with zeros until it has this many bits. Returns whether it had fewer.
#[inline]
fn extend(place: &mut Place, bits: usize, settings: &Settings) -> Result<bool> {
    let (len, needed) = (bytes_or_empty(place.get())?.len(), bits.div_ceil(8));
    if needed > len {
        check_room(needed, settings)?;
        place.splice(Kind::EditedString, len..len, needed - len, |gap| gap.fill(0));
    }
    Ok(needed > len)
}
