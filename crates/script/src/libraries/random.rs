//! `math.random`, on POSIX's `lrand48` as in Redis, but with a state for each run.

use mlua::Result;

use super::{Arguments, Library};

const MULTIPLIER: u64 = 0x5_deec_e66d;
const INCREMENT: u64 = 0xb;
const SEED_LOW_BITS: u64 = 0x330e;

pub(super) fn fill(library: &Library) -> Result<()> {
    library.add("random", random)?;
    library.add("randomseed", |args| {
        let seed = args.number(1)? as i64 as u32;
        args.run.random.set(Some(u64::from(seed) << 16 | SEED_LOW_BITS));
        Ok(())
    })
}

fn random(args: Arguments) -> Result<f64> {
    let state = args.run.random.get().unwrap_or_else(|| fastrand::u64(..));
    let state = state.wrapping_mul(MULTIPLIER).wrapping_add(INCREMENT) % (1 << 48);
    args.run.random.set(Some(state));
    let fraction = ((state >> 17) % i32::MAX as u64) as f64 / f64::from(i32::MAX);
    let (low, high) = match args.len() {
        0 => return Ok(fraction),
        1 => (1.0, args.number(1)?.trunc()),
        2 => (args.number(1)?.trunc(), args.number(2)?.trunc()),
        _ => return Err(args.error("wrong number of arguments")),
    };
    if low > high {
        return Err(args.bad(args.len(), "interval is empty"));
    }
    Ok((fraction * (high - low + 1.0)).floor() + low)
}
