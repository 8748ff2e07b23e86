//! A field in a large hash's table.
//!
//! ```text
//! head:1  [name length:4]  name  [deadline:6]  value
//! ```
//!
//! The head's top bit says whether there is a deadline, and the rest is the name's length.

use super::{DEADLINE, Field, deadline_bytes, read_deadline};
use crate::element::Element;
use crate::members::{Format, Members, Probe};

const HAS_DEADLINE: u8 = 0x80;
const LONG_NAME: u8 = 0x7f;

#[derive(Clone)]
pub(crate) struct Fields;

impl Format for Fields {
    #[inline(always)]
    fn member(record: &[u8]) -> &[u8] {
        split(record).0
    }

    #[inline]
    fn deadline(record: &[u8]) -> Option<u64> {
        read(record).deadline
    }
}

/// The name, and what follows it.
#[inline(always)]
fn split(record: &[u8]) -> (&[u8], &[u8]) {
    match record[0] & !HAS_DEADLINE {
        LONG_NAME => {
            let len = u32::from_le_bytes([record[1], record[2], record[3], record[4]]);
            record[5..].split_at(len as usize)
        }
        len => record[1..].split_at(len.into()),
    }
}

#[inline(always)]
pub(super) fn read(record: &[u8]) -> Field<'_> {
    let (name, rest) = split(record);
    let (deadline, value) = match record[0] & HAS_DEADLINE {
        0 => (None, rest),
        _ => (Some(read_deadline(rest)), &rest[DEADLINE..]),
    };
    Field { name: Element::Bytes(name), value: Element::Bytes(value), deadline }
}

#[inline]
pub(super) fn write(
    table: &mut Members<Fields>,
    probe: Probe,
    name: &[u8],
    value: &[u8],
    deadline: Option<u64>,
) {
    let short_len = name.len().min(LONG_NAME.into()) as u8;
    let mut head = [short_len | deadline.map_or(0, |_| HAS_DEADLINE); 5];
    head[1..].copy_from_slice(&(name.len() as u32).to_le_bytes());
    let head = &head[..if short_len == LONG_NAME { 5 } else { 1 }];
    match deadline {
        Some(time) => table.put(probe, &[head, name, &deadline_bytes(time), value], deadline),
        None => table.put(probe, &[head, name, value], None),
    }
}
