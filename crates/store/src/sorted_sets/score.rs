//! How a score is packed: as an integer if it is one, and otherwise as text of four or eight bytes.

use crate::element::{Element, Packed};

#[inline(always)]
pub(super) fn pack(score: f64) -> Packed<'static> {
    let (integer, single) = (score as i64, score as f32);
    if (integer as f64).to_bits() == score.to_bits() {
        Element::Integer(integer).pack()
    } else if f64::from(single) == score {
        Packed::verbatim(single.to_le_bytes())
    } else {
        Packed::verbatim(score.to_le_bytes())
    }
}

/// Reads the score that `bytes` starts with, and returns what follows it too.
#[inline(always)]
pub(super) fn unpack(bytes: &[u8]) -> (f64, &[u8]) {
    let (element, rest) = Element::unpack(bytes);
    let score = match element {
        Element::Integer(integer) => integer as f64,
        Element::Bytes(&[a, b, c, d]) => f32::from_le_bytes([a, b, c, d]).into(),
        Element::Bytes(bytes) => f64::from_le_bytes(bytes.try_into().expect("a score is packed")),
    };
    (score, rest)
}
