//! The sparse encoding: runs of registers that have the same value.
//!
//! | Bits | Run |
//! |---|---|
//! | `00nnnnnn` | n + 1 zeros |
//! | `01nnnnnn nnnnnnnn` | the same, for up to all of the registers |
//! | `1vvvvvnn` | n + 1 times the value v + 1 |
//!
//! The same registers can be cut into runs in many ways. Replicas repeat commands, so a change here
//! must leave the very bytes that it leaves in Redis.

use std::borrow::Cow;

use super::lanes::{EVEN, ONES, sum};
use super::{Corrupt, HEADER, Mark, REGISTERS};

const LONG_ZEROS: u8 = 0x40;
const VALUE: u8 = 0x80;
const MAX_SHORT_ZEROS: usize = 64;
const MAX_VALUE: u8 = 32;
const MAX_REPEATS: usize = 4;
/// How many runs are looked at after a change, to be joined with the next.
const JOIN_STEPS: usize = 5;

/// The value and the length of each run of one byte. Looking them up spares a branch.
static SHORT_RUNS: [(u8, u8); 256] = {
    let (mut runs, mut code) = ([(0, 0); 256], 0);
    while code < VALUE {
        runs[code as usize] = (0, code + 1);
        runs[(VALUE + code) as usize] = (code / 4 + 1, code % 4 + 1);
        code += 1;
    }
    runs
};

#[derive(Clone, Copy)]
pub struct Run {
    pub value: u8,
    pub len: usize,
    /// How many bytes it takes.
    pub size: usize,
}

impl Run {
    #[inline(always)]
    fn at(bytes: &[u8], offset: usize) -> Option<Self> {
        let first = *bytes.get(offset)?;
        if first & 0xc0 == LONG_ZEROS {
            let extra = u16::from_be_bytes([first - LONG_ZEROS, *bytes.get(offset + 1)?]);
            return Some(Self { value: 0, len: usize::from(extra) + 1, size: 2 });
        }
        let (value, len) = SHORT_RUNS[usize::from(first)];
        Some(Self { value, len: len.into(), size: 1 })
    }
}

/// The code of up to three runs, which replace one or two.
#[derive(Default)]
struct Patch {
    bytes: [u8; 5],
    size: usize,
}

impl Patch {
    fn of(runs: &[(u8, usize)]) -> Self {
        let mut patch = Self::default();
        for &(value, len) in runs {
            match (value, len.wrapping_sub(1)) {
                _ if len == 0 => {}
                (1.., extra) => patch.push(VALUE | (value - 1) << 2 | extra as u8),
                (0, extra @ ..MAX_SHORT_ZEROS) => patch.push(extra as u8),
                (0, extra) => {
                    patch.push(LONG_ZEROS | (extra >> 8) as u8);
                    patch.push(extra as u8);
                }
            }
        }
        patch
    }

    fn push(&mut self, byte: u8) {
        self.bytes[self.size] = byte;
        self.size += 1;
    }
}

#[inline(always)]
pub(super) fn visit_runs(body: &[u8], mut visit: impl FnMut(usize, Run)) -> Result<(), Corrupt> {
    let (mut offset, mut first) = (0, 0);
    while let Some(run) = Run::at(body, offset).filter(|run| first + run.len <= REGISTERS) {
        visit(first, run);
        (offset, first) = (offset + run.size, first + run.len);
        // Most of a large sketch is pairs of a short gap and a single value.
        while let Some(&[gap, code]) = body.get(offset..offset + 2)
            && u16::from_be_bytes([gap, code]) & 0xc083 == u16::from(VALUE)
            && let len = usize::from(gap) + 1
            && first + len < REGISTERS
        {
            visit(first, Run { value: 0, len, size: 1 });
            visit(first + len, Run { value: SHORT_RUNS[usize::from(code)].0, len: 1, size: 1 });
            (offset, first) = (offset + 2, first + len + 1);
        }
    }
    if (offset, first) == (body.len(), REGISTERS) { Ok(()) } else { Err(Corrupt) }
}

/// Where a run starts, among a sketch's bytes and among its registers.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Cursor {
    offset: usize,
    first: usize,
}

const START: Cursor = Cursor { offset: HEADER, first: 0 };

/// A sketch that is copied when it first changes, so that an error later on loses nothing.
pub(super) struct Editor<'a> {
    bytes: Cow<'a, [u8]>,
    limit: usize,
    /// Just before the last mark. Marks that come in order take one pass between them.
    recent: Cursor,
}

impl<'a> Editor<'a> {
    pub(super) fn new(sketch: &'a [u8], limit: usize) -> Result<Self, Corrupt> {
        if sketch.len() > HEADER + 2 * REGISTERS {
            return Err(Corrupt);
        }
        Ok(Self { bytes: sketch.into(), limit, recent: START })
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(super) fn into_changed(self) -> Option<Vec<u8>> {
        matches!(self.bytes, Cow::Owned(_)).then(|| self.bytes.into_owned())
    }

    /// Returns false, having changed nothing, if the mark needs the dense encoding.
    pub(super) fn raise(&mut self, Mark { index, value }: Mark) -> Result<bool, Corrupt> {
        if value > MAX_VALUE {
            return Ok(false);
        }
        let (at, run) = self.seek(index).ok_or(Corrupt)?;
        if run.value >= value {
            return Ok(true);
        }
        let before = index - at.first;
        let patch =
            Patch::of(&[(run.value, before), (value, 1), (run.value, run.len - before - 1)]);
        if patch.size > run.size && self.bytes.len() + patch.size - run.size > self.limit {
            return Ok(false);
        }
        self.replace(at.offset, run.size, &patch);
        self.join_from(self.recent.offset);
        Ok(true)
    }

    /// Finds a register's run, and leaves `recent` at the run before it, if there is one.
    fn seek(&mut self, index: usize) -> Option<(Cursor, Run)> {
        let is_later = self.recent.first + Run::at(&self.bytes, self.recent.offset)?.len <= index;
        let mut at = skip_towards(&self.bytes, if is_later { self.recent } else { START }, index);
        self.recent = at;
        loop {
            let run = Run::at(&self.bytes, at.offset)?;
            if index < at.first + run.len {
                return Some((at, run));
            }
            self.recent = at;
            at = Cursor { offset: at.offset + run.size, first: at.first + run.len };
        }
    }

    fn join_from(&mut self, mut offset: usize) {
        for _ in 0..JOIN_STEPS {
            let Some(run) = Run::at(&self.bytes, offset) else { return };
            let Some(next) = Run::at(&self.bytes, offset + run.size) else { return };
            if run.value > 0 && run.value == next.value && run.len + next.len <= MAX_REPEATS {
                self.replace(offset, 2, &Patch::of(&[(run.value, run.len + next.len)]));
            } else {
                offset += run.size;
            }
        }
    }

    fn replace(&mut self, offset: usize, size: usize, patch: &Patch) {
        if let Cow::Borrowed(original) = self.bytes {
            let mut copy = Vec::with_capacity(original.len() + 64);
            copy.extend_from_slice(original);
            self.bytes = copy.into();
        }
        let bytes = self.bytes.to_mut();
        let (tail, len) = (offset + size..bytes.len(), bytes.len() + patch.size - size);
        bytes.extend_from_slice(&patch.bytes);
        bytes.copy_within(tail, offset + patch.size);
        bytes[offset..][..patch.size].copy_from_slice(&patch.bytes[..patch.size]);
        bytes.truncate(len);
    }
}

/// Goes on from a run, eight bytes at a time, to one that is a little before that of `index`.
fn skip_towards(bytes: &[u8], from: Cursor, index: usize) -> Cursor {
    let lanes_of = |flags: u64| (flags & ONES) * 0xff;
    let (mut behind, mut at) = (from, from);
    // The first byte of a long run that the last word ended with, and a full lane to say so.
    let (mut carried, mut carried_lane) = (0, 0);
    for (count, word) in (1..).zip(bytes[from.offset..].as_chunks().0) {
        let word = u64::from_le_bytes(*word);
        // A long run's second byte can look like a first. So in a stretch of bytes that do, every
        // other one is. Adding one where a stretch starts in an even lane carries through it.
        let alike = lanes_of(word >> 6 & !(word >> 7)) & !carried_lane;
        let starts = alike & !(alike << 8) & ONES & EVEN;
        let starts_odd = alike & alike.wrapping_add(starts);
        let firsts = alike & (EVEN ^ starts_odd);
        let seconds = firsts << 8 | carried_lane;

        let values = lanes_of(word >> 7) & !seconds;
        let extras = word & !firsts & !(values & !(3 * ONES));
        let highs = (word << 8 | carried) & seconds & (0x3f * ONES);
        let len = sum(extras) + sum(ONES & !firsts) + (sum(highs) << 8);
        if at.first + len > index {
            break;
        }
        (carried, carried_lane) = (word >> 56, firsts >> 56);
        let offset = from.offset + 8 * count - usize::from(carried_lane != 0);
        (behind, at) = (at, Cursor { offset, first: at.first + len });
    }
    behind
}
