//! Reading scores, which Redis does with C's `strtod`.

use potsherd_resp::parse_integer;
use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round};

/// A score or a weight. It may be infinite, but not by overflowing, and must not underflow to zero.
#[inline]
pub(crate) fn parse_score(text: &[u8]) -> Option<f64> {
    let score = parse(text)?;
    let is_in_range = match score.abs() {
        0.0 => !has_nonzero_digit(text),
        f64::INFINITY => !text.iter().any(u8::is_ascii_digit),
        _ => true,
    };
    is_in_range.then_some(score)
}

/// An end of a range. It may overflow or follow spaces, and no text at all is zero.
#[inline]
pub(super) fn parse_limit(text: &[u8]) -> Option<f64> {
    if text.is_empty() { Some(0.0) } else { parse(text.trim_ascii_start()) }
}

#[inline]
fn parse(text: &[u8]) -> Option<f64> {
    if let Some(integer) = parse_integer(text) {
        return Some(integer as f64);
    }
    let text = str::from_utf8(text).ok()?;
    text.parse().ok().or_else(|| parse_hexadecimal(text)).filter(|number: &f64| !number.is_nan())
}

#[cold]
fn parse_hexadecimal(text: &str) -> Option<f64> {
    let mut text = text.to_lowercase();
    text.strip_prefix(['+', '-']).unwrap_or(&text).strip_prefix("0x")?;
    text += if text.contains('p') { "" } else { "p0" };
    let parsed = Double::from_str_r(&text, Round::NearestTiesToEven).ok()?;
    Some(f64::from_bits(parsed.value.to_bits() as u64))
}

fn has_nonzero_digit(text: &[u8]) -> bool {
    let is_hexadecimal = text.iter().any(|byte| byte.eq_ignore_ascii_case(&b'x'));
    let exponent = if is_hexadecimal { b'p' } else { b'e' };
    let mut mantissa = text.iter().take_while(|byte| !byte.eq_ignore_ascii_case(&exponent));
    mantissa.any(|byte| byte.is_ascii_hexdigit() && *byte != b'0')
}
