use wide::u8x16;

use crate::heap::Handle;

pub(super) const LANES: usize = 12;

/// One cache line of the table.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Bucket {
    /// A byte of each key's hash, or zero for an empty lane.
    pub(super) tags: [u8; LANES],
    /// How many keys found this bucket full and went on to the next. It sticks at its maximum.
    pub(super) passed: u8,
    /// No entry here is due before this coarse time; zero if none has a deadline.
    due: [u8; 3],
    pub(super) handles: [Handle; LANES],
}

/// A set of a bucket's lanes.
#[derive(Clone, Copy)]
pub(super) struct Lanes(pub(super) u32);

impl Iterator for Lanes {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let lane = (self.0 != 0).then(|| self.0.trailing_zeros() as usize)?;
        self.0 &= self.0 - 1;
        Some(lane)
    }
}

const ALL_LANES: u32 = (1 << LANES) - 1;
const DUE_UNIT_MS: u64 = 16;
const MAX_DUE: u64 = (1 << 24) - 1;

impl Bucket {
    #[inline(always)]
    pub(super) fn lanes_tagged(&self, tag: u8) -> Lanes {
        let [head, ..]: [[u8; 16]; 4] = bytemuck::cast(*self);
        Lanes(u8x16::from_array(head).simd_eq(u8x16::splat(tag)).to_bitmask() & ALL_LANES)
    }

    #[inline]
    pub(super) fn occupied(&self) -> Lanes {
        Lanes(!self.lanes_tagged(0).0 & ALL_LANES)
    }

    #[inline]
    pub(super) fn has_due(&self) -> bool {
        self.due != [0; 3]
    }

    /// A lower bound on the bucket's deadlines. Times are stored relative to the segment's `base`.
    #[inline]
    pub(super) fn due(&self, base: u64) -> Option<u64> {
        match u32::from_le_bytes([self.due[0], self.due[1], self.due[2], 0]) {
            0 => None,
            1 => Some(0),
            units => Some(base + u64::from(units - 1) * DUE_UNIT_MS),
        }
    }

    #[inline]
    pub(super) fn note_due(&mut self, base: u64, due: u64) {
        if self.due(base).is_none_or(|known| due < known) {
            let units = (due.saturating_sub(base) / DUE_UNIT_MS + 1).min(MAX_DUE);
            self.due.copy_from_slice(&units.to_le_bytes()[..3]);
        }
    }

    pub(super) fn clear_due(&mut self) {
        self.due = [0; 3];
    }
}
