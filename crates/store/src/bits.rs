//! A string as an array of bits. The first is the highest bit of the first byte.

use std::ops::Range;

use crate::prefetch::prefetch;
use crate::simd::widest;

const CACHE_LINE: usize = 64;
/// The CPU's own prefetching stops at the end of each page.
const READ_AHEAD: usize = 4 << 10;
/// A result is made a piece at a time, so that the piece stays in the cache for all of its sources.
const PIECE: usize = 8 << 10;

/// How many bits of `range` are set. It must lie within the string.
pub fn count(bytes: &[u8], range: Range<usize>) -> usize {
    if range.is_empty() {
        return 0;
    }
    let covering = &bytes[range.start / 8..range.end.div_ceil(8)];
    let before = covering[0] & !(0xff >> (range.start % 8));
    let after = covering[covering.len() - 1] & (0x7f >> ((range.end - 1) % 8));
    widest(
        #[inline(always)]
        || {
            let (head, rest) = split_at_line(covering);
            let (blocks, tail) = rest.as_chunks::<{ 8 * CACHE_LINE }>();
            let mut total = ones(head) + ones(tail);
            for block in blocks {
                for line in 0..8 {
                    prefetch(block.as_ptr().wrapping_add(READ_AHEAD + line * CACHE_LINE));
                }
                total += ones(block);
            }
            total - (before.count_ones() + after.count_ones()) as usize
        },
    )
}

/// The first bit of `range` that equals `bit`. The range must lie within the string.
pub fn find(bytes: &[u8], range: Range<usize>, bit: bool) -> Option<usize> {
    let (mut index, other) = (range.start / 8, if bit { 0 } else { 0xff });
    let mut matches = (bytes.get(index)? ^ other) & (0xff >> (range.start % 8));
    if matches == 0 {
        index += 1 + first_other_than(bytes.get(index + 1..range.end.div_ceil(8))?, other)?;
        matches = bytes[index] ^ other;
    }
    Some(8 * index + matches.leading_zeros() as usize).filter(|found| *found < range.end)
}

/// The `width` bits from `offset` on, of which there are at most 64. Those past the end are zero.
#[inline]
pub fn field(bytes: &[u8], offset: usize, width: u32) -> u64 {
    (window(bytes.get(offset / 8..).unwrap_or_default()) << (offset % 8) >> (128 - width)) as u64
}

/// Writes the low `width` bits of `value`, which must lie within the string.
#[inline]
pub fn set_field(bytes: &mut [u8], offset: usize, width: u32, value: u64) {
    let flipped = u128::from(field(bytes, offset, width) ^ value) << (128 - width) >> (offset % 8);
    let covering = &mut bytes[offset / 8..(offset + width as usize).div_ceil(8)];
    covering.iter_mut().zip(flipped.to_be_bytes()).for_each(|(byte, flips)| *byte ^= flips);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    And,
    Or,
    Xor,
    Not,
}

/// Writes the whole of `result`. There is at least one source, and a short one ends in zeros.
pub fn combine(operation: Operation, sources: &[&[u8]], result: &mut [u8]) {
    match operation {
        Operation::And => fold(sources, result, |first, second| first & second),
        Operation::Or => fold(sources, result, |first, second| first | second),
        Operation::Xor => fold(sources, result, |first, second| first ^ second),
        Operation::Not => fold(&[sources[0]; 2], result, |first, _| !first),
    }
}

fn fold(sources: &[&[u8]], result: &mut [u8], join: impl Fn(u8, u8) -> u8) {
    let [first, second, others @ ..] = sources else { return result.copy_from_slice(sources[0]) };
    let ends_in_zeros = join(0xff, 0) == 0;
    let (head, rest) = result.split_at_mut(split_at_line(result).0.len());
    let mut start = 0;
    for piece in std::iter::once(head).chain(rest.chunks_mut(PIECE)) {
        let range = start..start + piece.len();
        let (first, second) = (part(first, &range), part(second, &range));
        start = range.end;
        widest(
            #[inline(always)]
            || {
                let (common, tail) = piece.split_at_mut(first.len().min(second.len()));
                for (to, (first, second)) in common.iter_mut().zip(first.iter().zip(second)) {
                    *to = join(*first, *second);
                }
                if !tail.is_empty() {
                    tail.fill(0);
                    let longer = if first.len() > second.len() { first } else { second };
                    for (to, from) in tail.iter_mut().zip(&longer[common.len()..]) {
                        *to = join(*from, 0);
                    }
                }
                for other in others.iter().map(|other| part(other, &range)) {
                    for (to, from) in piece.iter_mut().zip(other) {
                        *to = join(*to, *from);
                    }
                    if ends_in_zeros {
                        piece[other.len()..].fill(0);
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn part<'a>(bytes: &'a [u8], range: &Range<usize>) -> &'a [u8] {
    &bytes[range.start.min(bytes.len())..range.end.min(bytes.len())]
}

/// A vector that straddles two cache lines takes two loads, which matters in a long string.
#[inline(always)]
fn split_at_line(bytes: &[u8]) -> (&[u8], &[u8]) {
    let is_long = bytes.len() >= 32 * CACHE_LINE;
    bytes.split_at(if is_long { bytes.as_ptr().addr().wrapping_neg() % CACHE_LINE } else { 0 })
}

#[inline(always)]
fn ones(bytes: &[u8]) -> usize {
    let (words, tail) = bytes.as_chunks();
    let mut ones = tail.iter().fold(0, |word, byte| word << 8 | u64::from(*byte)).count_ones() as _;
    for word in words {
        ones += u64::from_ne_bytes(*word).count_ones() as usize;
    }
    ones
}

fn first_other_than(bytes: &[u8], filler: u8) -> Option<usize> {
    widest(
        #[inline(always)]
        || {
            let (head, rest) = split_at_line(bytes);
            let mut passed = filled::<8>(head, filler);
            if head[passed..].iter().take(8).all(|byte| *byte == filler) {
                passed = head.len() + filled::<256>(rest, filler);
                passed += filled::<8>(&bytes[passed..], filler);
            }
            Some(passed + bytes[passed..].iter().position(|byte| *byte != filler)?)
        },
    )
}

/// The length of the whole blocks of `N` bytes at the front that hold nothing but `filler`.
#[inline(always)]
fn filled<const N: usize>(bytes: &[u8], filler: u8) -> usize {
    let (filler, mut passed) = (u64::from_ne_bytes([filler; 8]), 0);
    for block in bytes.as_chunks::<N>().0 {
        let mut others = 0;
        for word in block.as_chunks().0 {
            others |= u64::from_ne_bytes(*word) ^ filler;
        }
        if others != 0 {
            break;
        }
        passed += N;
    }
    passed
}

/// The first sixteen bytes as one number, with zeros for any that are missing.
#[inline(always)]
fn window(bytes: &[u8]) -> u128 {
    u128::from_be_bytes(bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    }))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    /// Long runs of one byte, so that searches go far.
    fn string() -> impl Strategy<Value = Vec<u8>> {
        let run =
            (prop_oneof![Just(0), Just(0xff), any::<u8>()], prop_oneof![0..20usize, 0..6000usize]);
        vec(run, 0..4).prop_map(|runs| runs.iter().flat_map(|run| vec![run.0; run.1]).collect())
    }

    fn bit(bytes: &[u8], index: usize) -> bool {
        bytes.get(index / 8).is_some_and(|byte| byte << (index % 8) >= 0x80)
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(100))]

        #[test]
        fn counts_and_searches_agree_with_a_walk(bytes in string(), ends: [usize; 2], wanted: bool) {
            let [first, second] = ends.map(|end| end % (8 * bytes.len() + 1));
            let range = first.min(second)..first.max(second);
            let ones = range.clone().filter(|index| bit(&bytes, *index)).count();
            prop_assert_eq!(count(&bytes, range.clone()), ones);
            let found = range.clone().find(|index| bit(&bytes, *index) == wanted);
            prop_assert_eq!(find(&bytes, range, wanted), found);
        }

        #[test]
        fn a_field_changes_only_its_own_bits(
            old: [u8; 20], offset in 0..=96usize, width in 1..=64u32, value: u64,
        ) {
            let (mut new, inside) = (old, offset..offset + width as usize);
            set_field(&mut new, offset, width, value);
            let written = inside.clone().fold(0, |bits, at| bits << 1 | u64::from(bit(&new, at)));
            prop_assert_eq!(written, value << (64 - width) >> (64 - width));
            prop_assert_eq!(field(&new, offset, width), written);
            prop_assert!((0..160).all(|at| inside.contains(&at) || bit(&new, at) == bit(&old, at)));
        }

        #[test]
        fn sources_of_any_lengths_combine_byte_by_byte(sources in vec(string(), 1..5)) {
            let sources = Vec::from_iter(sources.iter().map(Vec::as_slice));
            let mut result = vec![0x5a; sources.iter().map(|source| source.len()).max().unwrap()];
            let joins: [fn(u8, u8) -> u8; 3] = [|a, b| a & b, |a, b| a | b, |a, b| a ^ b];
            for (operation, join) in [Operation::And, Operation::Or, Operation::Xor].iter().zip(joins) {
                combine(*operation, &sources, &mut result);
                let at = |at| sources.iter().map(|it| *it.get(at).unwrap_or(&0)).reduce(join);
                prop_assert!((0..result.len()).all(|index| at(index) == Some(result[index])));
            }
        }
    }
}
