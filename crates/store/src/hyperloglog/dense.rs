//! The dense encoding, which packs four registers of six bits in three bytes, lowest bit first.

use std::ops::Range;

use super::estimate::{self, Histogram};
use super::{Mark, REGISTERS};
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
    pub(super) fn raise(&mut self, indexes: Range<usize>, value: u8) {
        self.0[indexes].iter_mut().for_each(|register| *register = value.max(*register));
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

    /// The registers hold some twenty different values. A pass of vector compares for each is
    /// quicker than one pass of increments, which wait for each other.
    fn histogram(&self) -> Histogram {
        // With this many lanes, none can count past a byte.
        const LANES: usize = 128;
        let (mut histogram, mut left): (Histogram, _) = ([0; _], REGISTERS as u32);
        widest(
            #[inline(always)]
            || {
                for (value, total) in (0..).zip(&mut histogram) {
                    let mut lanes = [0u8; LANES];
                    for row in self.0.as_chunks::<LANES>().0 {
                        for (lane, register) in lanes.iter_mut().zip(row) {
                            *lane += u8::from(*register == value);
                        }
                    }
                    *total = lanes.iter().map(|lane| u32::from(*lane)).sum();
                    left -= *total;
                    if left == 0 {
                        break;
                    }
                }
            },
        );
        histogram
    }
}
