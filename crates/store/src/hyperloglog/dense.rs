//! The dense encoding, which packs four registers of six bits in three bytes, lowest bit first.

use super::estimate::{self, Histogram};
use super::lanes::{self, ONES};
use super::{Mark, REGISTERS, Run};
use crate::simd::widest;

pub(super) const LEN: usize = REGISTERS / 4 * 3;
const MASK: u8 = 0x3f;

/// Returns whether the register was lower.
#[inline]
pub(super) fn raise(packed: &mut [u8], Mark { index, value }: Mark) -> bool {
    let (group, shift) = (&mut packed.as_chunks_mut::<3>().0[index / 4], index % 4 * 6);
    let bits = u32::from_le_bytes([group[0], group[1], group[2], 0]);
    let old = (bits >> shift) as u8 & MASK;
    if value > old {
        group.copy_from_slice(&(bits ^ u32::from(old ^ value) << shift).to_le_bytes()[..3]);
    }
    value > old
}

/// A byte for each register. The default ones are empty.
#[repr(align(64))]
pub struct Registers([u8; REGISTERS]);

impl Default for Registers {
    #[inline]
    fn default() -> Self {
        Self([0; _])
    }
}

impl Registers {
    pub fn values(&self) -> &[u8] {
        &self.0
    }

    /// A mark for each register that is not empty, in order.
    pub fn marks(&self) -> impl Iterator<Item = Mark> {
        const BLOCK: usize = 16;
        let blocks = self.0.as_chunks::<BLOCK>().0.iter().enumerate();
        blocks.flat_map(|(block, values)| {
            let mut rest = u128::from_le_bytes(*values);
            std::iter::from_fn(move || {
                let lane = (rest != 0).then(|| rest.trailing_zeros() as usize / 8)?;
                rest &= !(0xff << (8 * lane));
                Some(Mark { index: block * BLOCK + lane, value: values[lane] })
            })
        })
    }

    pub fn count(&self) -> u64 {
        estimate::count(&self.histogram())
    }

    #[inline]
    pub(super) fn merge_run(&mut self, first: usize, Run { value, len, .. }: Run) {
        // Zeros and values come in no pattern, so they take the same path. Few values repeat.
        self.0[first] = self.0[first].max(value);
        if usize::from(value) * (len - 1) > 0 {
            self.0[first..first + len].iter_mut().for_each(|it| *it = value.max(*it));
        }
    }

    pub(super) fn merge_packed(&mut self, packed: &[u8]) {
        widest(
            #[inline(always)]
            || {
                for (four, [a, b, c]) in
                    self.0.as_chunks_mut::<4>().0.iter_mut().zip(packed.as_chunks().0)
                {
                    four[0] = four[0].max(a & MASK);
                    four[1] = four[1].max((a >> 6 | b << 2) & MASK);
                    four[2] = four[2].max((b >> 4 | c << 4) & MASK);
                    four[3] = four[3].max(c >> 2);
                }
            },
        );
    }

    pub(super) fn pack(&self, packed: &mut [u8]) {
        widest(
            #[inline(always)]
            || {
                for (three, [a, b, c, d]) in
                    packed.as_chunks_mut().0.iter_mut().zip(self.0.as_chunks().0)
                {
                    *three = [a | b << 6, b >> 2 | c << 4, c >> 4 | d << 2];
                }
            },
        );
    }

    /// A block's registers hold about a dozen different values. A pass of vector sums for each is
    /// quicker than one pass of increments, which wait for each other.
    fn histogram(&self) -> Histogram {
        // With this few words, no lane can count past a byte.
        const BLOCK: usize = 128 * 8;
        let mut histogram: Histogram = [0; _];
        widest(
            #[inline(always)]
            || {
                for block in self.0.as_chunks::<BLOCK>().0 {
                    let (mut value, mut left) = (0, BLOCK);
                    while left > 0 {
                        // This carries into the top bit of each register that is higher.
                        let (lift, mut lanes) = (ONES * (0x7f - value as u64), 0);
                        for word in block.as_chunks().0 {
                            lanes += (u64::from_ne_bytes(*word) + lift) >> 7 & ONES;
                        }
                        let higher = lanes::sum(lanes);
                        histogram[value] += (left - higher) as u32;
                        (value, left) = (value + 1, higher);
                    }
                }
            },
        );
        histogram
    }
}
