//! The four ways to state a deadline.

use crate::Context;
use crate::args::integer;
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TimeForm {
    Seconds,
    Millis,
    UnixSeconds,
    UnixMillis,
}

impl TimeForm {
    /// The form that an option such as `EX` introduces.
    #[inline]
    pub(crate) fn of_option(word: &[u8]) -> Option<Self> {
        match word {
            b"EX" => Some(Self::Seconds),
            b"PX" => Some(Self::Millis),
            b"EXAT" => Some(Self::UnixSeconds),
            b"PXAT" => Some(Self::UnixMillis),
            _ => None,
        }
    }

    /// The deadline for any amount that does not overflow. One before 1970 becomes zero.
    #[inline]
    pub(crate) fn deadline(self, cx: &Context, amount: i64) -> Result<u64> {
        let deadline =
            amount.checked_mul(self.unit()).and_then(|ms| ms.checked_add(self.origin(cx.now)));
        match deadline {
            Some(deadline) => Ok(deadline.max(0) as u64),
            None => Err(Error::InvalidExpiry(cx.command.name)),
        }
    }

    /// The deadline for an amount that must be above zero, as SET's must.
    #[inline]
    pub(crate) fn positive_deadline(self, cx: &Context, text: &[u8]) -> Result<u64> {
        match integer(text)? {
            amount @ 1.. => self.deadline(cx, amount),
            _ => Err(Error::InvalidExpiry(cx.command.name)),
        }
    }

    /// States a deadline in this form, to the nearest unit.
    pub(crate) fn amount(self, cx: &Context, deadline: u64) -> i64 {
        let (millis, unit) =
            (deadline.saturating_sub(self.origin(cx.now) as u64), self.unit() as u64);
        ((millis + unit / 2) / unit) as i64
    }

    /// The same, as the commands on hash fields do it.
    pub(crate) fn amount_rounded_up(self, now: u64, deadline: u64) -> i64 {
        deadline.saturating_sub(self.origin(now) as u64).div_ceil(self.unit() as u64) as i64
    }

    fn unit(self) -> i64 {
        if matches!(self, Self::Seconds | Self::UnixSeconds) { 1000 } else { 1 }
    }

    fn origin(self, now: u64) -> i64 {
        if matches!(self, Self::Seconds | Self::Millis) { now as i64 } else { 0 }
    }
}
