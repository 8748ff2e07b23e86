//! Redis's spelling of a double.

use core::fmt::NumBuffer;
use std::ops::Deref;

/// Whole numbers up to this size are written as integers.
const MAX_INTEGER: f64 = (1u64 << 62) as f64;

/// The fewest digits that read back as the same number, laid out as Redis does.
pub struct DoubleText {
    bytes: [u8; 32],
    len: usize,
}

impl DoubleText {
    #[inline]
    pub fn new(value: f64) -> Self {
        let mut text = Self { bytes: [0; 32], len: 0 };
        if (value as i64 as f64).to_bits() == value.to_bits() && value.abs() <= MAX_INTEGER {
            text.push((value as i64).format_into(&mut NumBuffer::new()).as_bytes());
        } else {
            text.push_other(value);
        }
        text
    }

    fn push_other(&mut self, value: f64) {
        if value.is_nan() {
            return self.push(b"nan");
        }
        if value.is_sign_negative() {
            self.push(b"-");
        }
        match value.abs() {
            0.0 => self.push(b"0"),
            f64::INFINITY => self.push(b"inf"),
            magnitude => self.push_decimal(zmij::Buffer::new().format_finite(magnitude)),
        }
    }

    fn push_decimal(&mut self, shortest: &str) {
        let (mantissa, exponent) = shortest.split_once('e').unwrap_or((shortest, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let mut all = Self { bytes: [0; 32], len: 0 };
        all.push(whole.as_bytes());
        all.push(fraction.as_bytes());
        let start = all.iter().take_while(|digit| **digit == b'0').count();
        let digits = &all[start..=all.iter().rposition(|digit| *digit != b'0').unwrap_or(start)];
        let exponent: isize = exponent.parse().expect("an exponent is a number");

        // How many places of the digits are before the point, and how many after it.
        let before = whole.len() as isize - start as isize + exponent;
        let after = digits.len() as isize - before;
        let zeros = |count: isize| &b"0000000"[..count.unsigned_abs()];
        if (-7..=0).contains(&after) {
            self.push(digits);
            self.push(zeros(after));
        } else if after > 0 && (after < 7 || (before - 1).abs() < 4) {
            let (whole, fraction) = digits.split_at(before.max(0) as usize);
            let whole = if whole.is_empty() { b"0" } else { whole };
            [whole, b".", zeros(before.min(0)), fraction].iter().for_each(|part| self.push(part));
        } else {
            self.push(&digits[..1]);
            if digits.len() > 1 {
                self.push(b".");
                self.push(&digits[1..]);
            }
            self.push(if before > 0 { b"e+" } else { b"e" });
            self.push((before - 1).format_into(&mut NumBuffer::new()).as_bytes());
        }
    }

    #[inline]
    fn push(&mut self, bytes: &[u8]) {
        self.bytes[self.len..][..bytes.len()].copy_from_slice(bytes);
        self.len += bytes.len();
    }
}

impl Deref for DoubleText {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn text(value: f64) -> String {
        String::from_utf8(DoubleText::new(value).to_vec()).unwrap()
    }

    #[test]
    fn each_layout_is_that_of_redis() {
        let spellings = "0 -0 inf -inf -7 4000000000000000000 5e+18 123456789012345680000 \
            1.2345678901234568e+24 0.1 -2.25 0.000001 1e-7 1.234e-5 0.00123456789012 \
            1.23456789e-4 1234.56789012345 1.23456789012345e+4 1700000000.123456 5e-324";
        for spelling in spellings.split(' ') {
            assert_eq!(text(spelling.parse().unwrap()), spelling);
        }
    }

    proptest! {
        #[test]
        fn reads_back_as_the_same_number(any: f64, digits: i32, exponent in -30..30) {
            for value in [any, format!("{digits}e{exponent}").parse().unwrap()] {
                prop_assert_eq!(text(value).parse::<f64>().unwrap().to_bits(), value.to_bits());
            }
        }
    }
}
