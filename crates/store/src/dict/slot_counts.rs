//! How many keys each hash slot has. Only a member of a cluster keeps count.

use super::Dict;
use crate::slots::{HashSlot, SLOTS, slot_of};

#[derive(Default)]
pub(super) struct SlotCounts(Option<Box<[u32; SLOTS]>>);

impl SlotCounts {
    #[inline(always)]
    pub(super) fn add<'a>(&mut self, name: impl FnOnce() -> &'a [u8], change: i32) {
        if let Some(counts) = &mut self.0 {
            let count = &mut counts[usize::from(slot_of(name()))];
            *count = count.wrapping_add_signed(change);
        }
    }
}

impl Dict {
    /// The dict must be empty.
    pub fn count_slots(&mut self) {
        self.slot_counts.0 = Some(Box::new([0; SLOTS]));
    }

    #[inline]
    pub fn keys_in_slot(&self, slot: HashSlot) -> usize {
        self.slot_counts.0.as_ref().map_or(0, |counts| counts[usize::from(slot)] as usize)
    }
}
