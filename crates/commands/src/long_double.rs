//! The 80-bit arithmetic that gives INCRBYFLOAT its digits in Redis on x86-64.

use std::fmt;

use num_bigint::BigUint;
use rustc_apfloat::ieee::X87DoubleExtended;
use rustc_apfloat::{Float, Round, Status};

use crate::error::{Error, Result};

/// Redis refuses longer numbers.
const MAX_TEXT: usize = 5 * 1024 - 1;
const DECIMALS: u32 = 17;

#[derive(Clone, Copy)]
pub(crate) struct LongDouble(X87DoubleExtended);

impl LongDouble {
    pub(crate) const ZERO: Self = Self(X87DoubleExtended::ZERO);

    /// Accepts what C's `strtold` reads in full, except NaN and what is out of range.
    pub(crate) fn parse(text: &[u8]) -> Option<Self> {
        let mut text = str::from_utf8(text).ok().filter(|t| t.len() <= MAX_TEXT)?.to_lowercase();
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
        if matches!(unsigned, "inf" | "infinity") {
            let infinity = X87DoubleExtended::INFINITY;
            return Some(Self(if text.starts_with('-') { -infinity } else { infinity }));
        }
        if unsigned.starts_with("0x") {
            text += if text.contains('p') { "" } else { "p0" };
        } else {
            // The standard library is strict about the syntax, where the other parser is not.
            text.parse::<f64>().ok()?;
        }
        let parsed = X87DoubleExtended::from_str_r(&text, Round::NearestTiesToEven).ok()?;
        let vanished = parsed.status.contains(Status::UNDERFLOW) && parsed.value.is_zero();
        (parsed.value.is_finite() && !vanished).then_some(Self(parsed.value))
    }

    /// It saturates.
    pub(crate) fn thousandths_rounded_up(self) -> i128 {
        let scaled = (self.0 * X87DoubleExtended::from_u128(1000).value).value;
        scaled.to_i128_r(128, Round::TowardPositive, &mut false).value
    }

    pub(crate) fn add(self, other: Self) -> Result<Self> {
        Some((self.0 + other.0).value)
            .filter(|sum| sum.is_finite())
            .map(Self)
            .ok_or(Error::NotFinite)
    }
}

/// Seventeen decimals, less any trailing zeros.
impl fmt::Display for LongDouble {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        const SCALE: u128 = 10u128.pow(DECIMALS);
        let bits = self.0.to_bits();
        let (mantissa, exponent) = (bits as u64, ((bits >> 64) & 0x7fff) as i32 - 16383 - 63);
        let sign = if self.0.is_negative() { "-" } else { "" };
        if exponent >= 0 {
            return write!(out, "{sign}{}", BigUint::from(mantissa) << exponent);
        }
        let (exact, shift) = (u128::from(mantissa) * SCALE, exponent.unsigned_abs().min(127));
        let rounds_half_up = (exact >> shift) & 1;
        let scaled = (exact + (1 << (shift - 1)) - 1 + rounds_half_up) >> shift;
        if scaled == 0 {
            return out.write_str("0");
        }
        let text = format!("{sign}{}.{:017}", scaled / SCALE, (scaled % SCALE) as u64);
        out.write_str(text.trim_end_matches('0').trim_end_matches('.'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_print_as_in_redis() {
        let parse = |text: &str| LongDouble::parse(text.as_bytes()).unwrap();
        for (first, second, sum) in [
            ("0.1", "0.2", "0.3"),
            ("5.0e3", "1000.1", "6000.10000000000000009"),
            ("0x10", "-.5", "15.5"),
            ("0", "-1e-30", "0"),
            ("1e25", "0", "10000000000000000000000000"),
        ] {
            assert_eq!(parse(first).add(parse(second)).unwrap().to_string(), sum);
        }
    }

    #[test]
    fn refuses_what_is_not_a_number() {
        for text in ["", " 1", "1 ", "nan", "1e", "e1", ".", "1e5000", "1e-5000", "0x", "--1"] {
            assert!(LongDouble::parse(text.as_bytes()).is_none(), "{text}");
        }
    }
}
