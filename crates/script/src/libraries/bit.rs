//! The `bit` library: operations on signed 32-bit numbers.

use std::ops::{BitAnd, BitOr, BitXor};

use mlua::Result;

use super::{Arguments, Library};

/// Adding this to a double leaves it, rounded and modulo 2^32, in the low bits of the sum.
const ROUNDING_BIAS: f64 = (3u64 << 51) as f64;

pub(super) fn fill(library: &Library) -> Result<()> {
    library.add("tobit", |args| bits(&args, 1))?;
    library.add("bnot", |args| Ok(!bits(&args, 1)?))?;
    library.add("bswap", |args| Ok(bits(&args, 1)?.swap_bytes()))?;
    library.add("band", |args| fold(&args, i32::bitand))?;
    library.add("bor", |args| fold(&args, i32::bitor))?;
    library.add("bxor", |args| fold(&args, i32::bitxor))?;
    library.add("lshift", |args| shift(&args, i32::wrapping_shl))?;
    library.add("arshift", |args| shift(&args, i32::wrapping_shr))?;
    library.add("rshift", |args| shift(&args, |bits, by| (bits as u32).wrapping_shr(by) as i32))?;
    library.add("rol", |args| shift(&args, i32::rotate_left))?;
    library.add("ror", |args| shift(&args, i32::rotate_right))?;
    library.add("tohex", tohex)
}

fn bits(args: &Arguments, position: usize) -> Result<i32> {
    Ok((args.number(position)? + ROUNDING_BIAS).to_bits() as i32)
}

fn fold(args: &Arguments, combine: fn(i32, i32) -> i32) -> Result<i32> {
    (2..=args.len()).try_fold(bits(args, 1)?, |all, next| Ok(combine(all, bits(args, next)?)))
}

fn shift(args: &Arguments, shift: fn(i32, u32) -> i32) -> Result<i32> {
    Ok(shift(bits(args, 1)?, bits(args, 2)? as u32))
}

/// A negative number of digits asks for capitals.
fn tohex(args: Arguments) -> Result<String> {
    let value = bits(&args, 1)?;
    let digits = if args.len() > 1 { bits(&args, 2)? } else { 8 };
    let all = if digits < 0 { format!("{value:08X}") } else { format!("{value:08x}") };
    Ok(all[8 - digits.unsigned_abs().min(8) as usize..].into())
}
