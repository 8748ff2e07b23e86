use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct StreamId {
    pub millis: u64,
    pub sequence: u64,
}

impl StreamId {
    /// No entry has it.
    pub const MIN: Self = Self { millis: 0, sequence: 0 };
    pub const MAX: Self = Self { millis: u64::MAX, sequence: u64::MAX };

    #[inline]
    pub fn next(self) -> Option<Self> {
        self.number().checked_add(1).map(Self::from_number)
    }

    #[inline]
    pub fn previous(self) -> Option<Self> {
        self.number().checked_sub(1).map(Self::from_number)
    }

    #[inline]
    pub fn number(self) -> u128 {
        u128::from(self.millis) << 64 | u128::from(self.sequence)
    }

    #[inline]
    pub fn from_number(number: u128) -> Self {
        Self { millis: (number >> 64) as u64, sequence: number as u64 }
    }
}
