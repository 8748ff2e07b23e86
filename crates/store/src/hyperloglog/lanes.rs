//! A word as eight lanes of one byte.

pub(super) const ONES: u64 = u64::from_le_bytes([1; 8]);
pub(super) const EVEN: u64 = 0x00ff_00ff_00ff_00ff;

#[inline(always)]
pub(super) fn sum(lanes: u64) -> usize {
    let pairs = (lanes & EVEN) + (lanes >> 8 & EVEN);
    (pairs.wrapping_mul(ONES & EVEN) >> 48) as usize
}
