//! How a score is packed, so that it can be skipped like any element.
//!
//! A whole number is an integer. Any other is text: eight bytes are a double, and fewer are a
//! decimal, as its digits above two bits that choose the divisor.

use crate::element::{Element, INTEGER, Packed, TINY_INTEGER, read_integer, width_of};

const DOUBLE: usize = 8;
const DIVISORS: [f64; 4] = [1e1, 1e2, 1e3, 1e6];
/// A double holds every integer below this.
const MAX_DIGITS: f64 = (1u64 << 53) as f64;

#[inline(always)]
pub(super) fn pack(score: f64) -> Packed<'static> {
    let integer = score as i64;
    if (integer as f64).to_bits() == score.to_bits() {
        return Element::Integer(integer).pack();
    }
    let decimal = DIVISORS.iter().zip(0..).find_map(|(divisor, choice)| {
        let scaled = Some(score * divisor).filter(|scaled| scaled.abs() < MAX_DIGITS)?;
        let decimal = ((scaled + 0.5f64.copysign(scaled)) as i64) << 2 | choice;
        (from_decimal(decimal).to_bits() == score.to_bits()).then_some(decimal)
    });
    match decimal.filter(|decimal| width_of(*decimal) < DOUBLE) {
        Some(decimal) => Packed::verbatim(decimal.to_le_bytes(), width_of(decimal)),
        None => Packed::verbatim(score.to_le_bytes(), DOUBLE),
    }
}

/// Reads the score that `bytes` starts with, and returns what follows it too.
#[inline(always)]
pub(super) fn unpack(bytes: &[u8]) -> (f64, &[u8]) {
    let (first, bytes) = (bytes[0], &bytes[1..]);
    let width = match first {
        ..TINY_INTEGER => first.into(),
        TINY_INTEGER..INTEGER => return ((first - TINY_INTEGER).into(), bytes),
        INTEGER.. => usize::from(first - INTEGER) + 1,
    };
    // Where eight bytes follow, one load is quicker than a loop.
    let number = match bytes.first_chunk() {
        Some(word) => i64::from_le_bytes(*word) << (64 - 8 * width) >> (64 - 8 * width),
        None => read_integer(&bytes[..width]),
    };
    let score = match (first, width) {
        (INTEGER.., _) => number as f64,
        (_, DOUBLE) => f64::from_bits(number as u64),
        _ => from_decimal(number),
    };
    (score, &bytes[width..])
}

#[inline(always)]
fn from_decimal(decimal: i64) -> f64 {
    (decimal >> 2) as f64 / DIVISORS[decimal as usize & 3]
}
