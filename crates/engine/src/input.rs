//! What a connection has received and not yet planned.
//!
//! A request with a long argument is kept apart, in memory that the driver can read straight into
//! and a shard can keep as a value. All else is one run of bytes, which follows any such requests.

use std::collections::VecDeque;
use std::ops::{Range, RangeInclusive};

use potsherd_resp::{LONG_ARGUMENT, Limits, Parsed, Parser};
use potsherd_store::Inbound;

use crate::round::Requests;

/// From this size, input is moved into a round of its own instead of being copied.
pub(crate) const LARGE_INPUT: usize = 64 << 10;
/// Input of these lengths is likely the start of a large value. Its buffer then grows sixteenfold,
/// which saves most of the copying and costs only address space until the bytes come.
const FAST_GROWTH: RangeInclusive<usize> = 16 << 10..=256 << 10;
/// Room for the arguments after a long one, and for the start of the next request.
const TAIL_ROOM: usize = 192;
/// No more is set aside than this many times what the client has really sent.
const TRUST: usize = 64;
/// Shorter input is not searched for a long argument, unless one is expected.
const WORTH_A_LOOK: usize = 4096;
/// How many batches may pass without a long argument before none is expected.
const PATIENCE: u8 = 16;

/// What a connection may keep apart just now.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub(crate) limits: Limits,
    pub(crate) most_apart: usize,
}

#[derive(Default)]
pub(crate) struct Input {
    parser: Parser,
    bytes: Vec<u8>,
    /// How much of `bytes` has been planned.
    consumed: usize,
    /// Whether `bytes` may hold a whole request that has not been.
    may_have_more: bool,
    apart: VecDeque<Inbound>,
    /// If the last of those is still arriving, the least that its length will be. `bytes` is then empty.
    awaited: Option<usize>,
    apart_bytes: usize,
    /// The length of the last request that arrived apart.
    latest_len: usize,
    /// For how many more batches a long argument is expected.
    patience: u8,
}

impl Input {
    /// The memory that waits to be planned.
    #[inline]
    pub(crate) fn backlog(&self) -> usize {
        self.held() - self.consumed
    }

    #[inline]
    pub(crate) fn held(&self) -> usize {
        self.bytes.len() + self.apart_bytes
    }

    #[inline]
    pub(crate) fn may_have_request(&self) -> bool {
        self.may_have_more || self.has_whole_apart()
    }

    #[inline]
    fn has_whole_apart(&self) -> bool {
        self.apart.len() > usize::from(self.awaited.is_some())
    }

    #[inline]
    pub(crate) fn expects_long(&self) -> bool {
        self.patience > 0 || self.awaited.is_some()
    }

    #[inline]
    pub(crate) fn wants_own_round(&self) -> bool {
        self.backlog() >= LARGE_INPUT || self.has_whole_apart()
    }

    #[inline]
    pub(crate) fn add(&mut self, mut bytes: &[u8], bounds: impl Fn() -> Bounds) {
        while let Some(room) = self.room() {
            let len = room.len().min(bytes.len());
            if len == 0 {
                return;
            }
            room[..len].copy_from_slice(bytes.split_off(..len).expect("it is long enough"));
            self.filled(len, bounds());
        }
        let len = self.bytes.len();
        if FAST_GROWTH.contains(&len) && len + bytes.len() > self.bytes.capacity() {
            self.bytes.reserve_exact(bytes.len().max(len * 15));
        }
        self.bytes.extend_from_slice(bytes);
        self.may_have_more = !self.bytes.is_empty();
        self.look_ahead(bounds);
    }

    /// Where the next bytes belong, if that is in a request that is kept apart.
    #[inline]
    pub(crate) fn room(&mut self) -> Option<&mut [u8]> {
        self.awaited.and(self.apart.back_mut()).map(Inbound::room)
    }

    /// This much has been written to the start of `room`.
    pub(crate) fn filled(&mut self, len: usize, bounds: Bounds) {
        let request = self.apart.back_mut().expect("there was room");
        request.set_len(request.len() + len);
        if Some(request.len()) < self.awaited {
            return;
        }
        let end = match Parser::default().parse(request, bounds.limits, &mut Vec::new()) {
            Ok(Parsed::Request { end }) => end,
            Ok(Parsed::Incomplete) if !request.room().is_empty() => return,
            // It is longer than it seemed, or malformed, so it goes the usual way.
            _ => 0,
        };
        (self.bytes, self.awaited, self.latest_len) = (request[end..].to_vec(), None, end);
        self.may_have_more = !self.bytes.is_empty();
        request.set_len(end);
        if end == 0 {
            self.apart_bytes -= request.footprint();
            self.apart.pop_back();
        }
        self.set_apart(bounds);
    }

    /// The bytes to plan from, where to start in them, and their parser.
    #[inline]
    pub(crate) fn unplanned<'a>(
        &'a mut self,
        fresh: &'a mut Parser,
    ) -> (&'a [u8], usize, &'a mut Parser) {
        match self.has_whole_apart() {
            true => (&self.apart[0], 0, fresh),
            false => (&self.bytes, self.consumed, &mut self.parser),
        }
    }

    /// Ends a batch that was planned as far as the end of `needed`, the bytes that its jobs refer to.
    #[inline]
    pub(crate) fn hand_over(
        &mut self,
        needed: Range<usize>,
        to: &mut Requests,
        first_span: usize,
        ran_out: bool,
    ) {
        if self.has_whole_apart() {
            let request = self.apart.pop_front_if(|_| needed.end > 0);
            self.apart_bytes -= request.as_ref().map_or(0, Inbound::footprint);
            (to.inbound, self.patience) = (request.filter(|_| !needed.is_empty()), PATIENCE);
            return;
        }
        let had_long =
            needed.len() >= LONG_ARGUMENT && to.spans[first_span..].iter().any(|it| it.is_long());
        self.patience = if had_long { PATIENCE } else { self.patience.saturating_sub(1) };
        let is_most = needed.start == 0 && needed.end >= LARGE_INPUT.max(self.bytes.len() / 2);
        if is_most && to.bytes.is_empty() {
            let rest = self.bytes.split_off(needed.end);
            to.bytes = std::mem::replace(&mut self.bytes, rest);
        } else {
            to.bytes.extend_from_slice(&self.bytes[needed.clone()]);
            self.consumed = needed.end;
        }
        // An idle connection holds no buffer.
        if 2 * self.consumed >= self.bytes.len() {
            (self.bytes, self.consumed) = (self.bytes[self.consumed..].to_vec(), 0);
        }
        self.may_have_more = !ran_out && !self.bytes.is_empty();
    }

    #[inline]
    pub(crate) fn look_ahead(&mut self, bounds: impl Fn() -> Bounds) {
        if self.bytes.len() - self.consumed >= WORTH_A_LOOK || self.patience > 0 {
            self.set_apart(bounds());
        }
    }

    /// Gives the next request memory of its own, if a long argument of it has yet to arrive.
    fn set_apart(&mut self, Bounds { limits, most_apart }: Bounds) {
        let start = &self.bytes[self.consumed..];
        let Some(end) = self.parser.end_of_long_argument(start, limits) else { return };
        let most = most_apart.saturating_sub(self.apart_bytes);
        if end <= start.len() || end > most.min(TRUST * (start.len() + self.latest_len)) {
            return;
        }
        let mut request = Inbound::with_capacity(end + TAIL_ROOM);
        request.room()[..start.len()].copy_from_slice(start);
        request.set_len(start.len());
        (self.awaited, self.apart_bytes) = (Some(end), self.apart_bytes + request.footprint());
        self.apart.push_back(request);
        (self.parser, self.bytes, self.consumed, self.may_have_more) = Default::default();
    }
}
