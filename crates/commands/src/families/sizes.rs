//! Limits on what a short request can make a command build.

use potsherd_resp::Mark;
use potsherd_settings::Settings;

use crate::prelude::*;
use crate::{Counter, Letter, Mail, largest_request};

const MAX_RESULT: usize = 512 << 20;

/// What a reply adds to a short string.
pub(super) const FRAMING: usize = "$1\r\n\r\n".len();

/// Refuses a value that no eviction could make room for.
#[inline]
pub(super) fn check_room(len: usize, settings: &Settings) -> Result {
    if (1..len as u64).contains(&settings.maxmemory) { Err(Error::OutOfMemory) } else { Ok(()) }
}

/// The bytes that a command may build, where the size of its keys is no bound. HMGET, for one, can
/// name a large field any number of times.
#[derive(Clone, Copy)]
pub(super) struct Allowance(usize);

impl Allowance {
    #[inline]
    pub(super) fn of(cx: &Context) -> Self {
        Self(match cx.settings.maxmemory {
            0 => MAX_RESULT,
            maxmemory => largest_request(maxmemory as usize).min(MAX_RESULT),
        })
    }

    #[inline]
    pub(super) fn check(self, bytes: usize) -> Result {
        if bytes > self.0 {
            return Err(Error::Plain("the result would be too large; ask for less at a time"));
        }
        Ok(())
    }

    /// Call this before each item, so that one alone is never refused.
    #[inline]
    pub(super) fn check_reply(self, reply: &Reply, start: Mark) -> Result {
        self.check(reply.since(start).len())
    }

    /// Checks strings of these lengths before any is written, or any key is changed.
    pub(super) fn check_ahead(self, mut lengths: impl Iterator<Item = usize>) -> Result {
        let mut total = 0;
        lengths.try_for_each(|len| {
            total += FRAMING + len;
            self.check(total)
        })
    }
}

/// An MGET or a transaction can ask for one value any number of times, and cannot stop half way.
/// So past a limit its replies are dropped, and its connection is closed.
#[derive(Default)]
pub struct ReplyLimit {
    first: Mark,
    is_passed: bool,
}

impl ReplyLimit {
    #[inline]
    pub fn starting(reply: &Reply) -> Self {
        Self { first: reply.mark(), is_passed: false }
    }

    /// Call it after each reply but the first, with where that starts.
    #[inline]
    pub fn apply(&mut self, cx: &mut Context, latest: Mark, reply: &mut Reply) {
        let maxmemory @ 1.. = cx.settings.maxmemory as usize else { return };
        if self.is_passed || reply.since(self.first).len() > largest_request(maxmemory) {
            reply.truncate(latest);
            reply.integer(0);
            if !std::mem::replace(&mut self.is_passed, true) {
                cx.counters.add(Counter::OutputLimitDisconnections, 1);
                cx.outbox.push(Mail { to: cx.client, letter: Letter::Close });
            }
        }
    }
}
