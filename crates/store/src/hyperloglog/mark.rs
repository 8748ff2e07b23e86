//! What an element leaves in a sketch.

use super::{INDEX_BITS, REGISTERS};

/// The bits of a hash that do not choose the register.
pub(super) const RANK_BITS: u32 = 64 - INDEX_BITS;

/// A register, and a value that it must have at least.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub(super) index: usize,
    pub(super) value: u8,
}

impl Mark {
    #[inline]
    pub fn of(element: &[u8]) -> Self {
        let hash = murmur_64a(element);
        let zeros = (hash >> INDEX_BITS | 1 << RANK_BITS).trailing_zeros();
        Self { index: hash as usize % REGISTERS, value: zeros as u8 + 1 }
    }
}

/// Austin Appleby's MurmurHash64A, with the seed that the format fixes.
#[inline]
fn murmur_64a(bytes: &[u8]) -> u64 {
    const SEED: u64 = 0xadc8_3b19;
    let scramble = |word: u64| word.wrapping_mul(0xc6a4_a793_5bd1_e995);
    let fold = |word: u64| word ^ word >> 47;
    let (words, tail) = bytes.as_chunks();
    let mut hash = words.iter().fold(SEED ^ scramble(bytes.len() as u64), |hash, word| {
        scramble(hash ^ scramble(fold(scramble(u64::from_le_bytes(*word)))))
    });
    if !tail.is_empty() {
        hash = scramble(hash ^ tail.iter().rfold(0, |word, byte| word << 8 | u64::from(*byte)));
    }
    fold(scramble(fold(hash)))
}
