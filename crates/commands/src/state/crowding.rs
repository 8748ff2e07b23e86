//! Which clients are dropped when their buffers take too much memory.

use std::cmp::Reverse;
use std::sync::atomic::Ordering::Relaxed;

use super::{Client, Server};
use crate::ClientAddress;

/// A client with no more than this in its buffers is never dropped.
const ORDINARY_BYTES: usize = 64 << 10;
/// A transfer that has been still for this long has stalled.
const STALL_MS: u64 = 2000;

#[derive(Default)]
pub struct Verdict {
    pub dropped: Vec<ClientAddress>,
    /// The size so far of the one large request that was let through.
    pub excused_input: usize,
}

impl Client {
    fn buffer_bytes(&self) -> [usize; 3] {
        [&self.input_bytes, &self.output_bytes, &self.queued_bytes].map(|bytes| bytes.load(Relaxed))
    }

    /// A replica has limits of its own.
    fn is_spared(&self) -> bool {
        let profile = self.profile();
        profile.no_evict || profile.is_replica
    }

    /// Whether all that it holds is one large request on its way in, or a reply on its way out.
    fn is_transferring(&self, now: u64) -> bool {
        let ([input, output, queued], profile) = (self.buffer_bytes(), self.profile());
        let takes_turns = !(profile.is_subscribed() || profile.is_monitor || profile.is_blocked());
        let is_moving = now.saturating_sub(self.last_active.load(Relaxed)) < STALL_MS;
        takes_turns && is_moving && input.min(output) + queued <= ORDINARY_BYTES
    }
}

impl Server {
    /// Chooses the clients that hold the most, until the rest fit in `room`. The very largest is let
    /// off while it transfers up to `largest` bytes, or no value over `room` could be set or read.
    pub fn thin_out_clients(&self, room: usize, largest: usize, now: u64) -> Verdict {
        let mut clients: Vec<_> = (self.clients().into_iter())
            .map(|client| (client.buffer_bytes().iter().sum::<usize>(), client))
            .filter(|(bytes, client)| *bytes > ORDINARY_BYTES && !client.is_spared())
            .collect();
        clients.sort_unstable_by_key(|(bytes, _)| Reverse(*bytes));

        let (mut total, mut verdict) = (self.client_bytes(), Verdict::default());
        for (index, (bytes, client)) in clients.into_iter().enumerate() {
            if total <= room {
                break;
            }
            total = total.saturating_sub(bytes);
            if index == 0 && bytes <= largest && client.is_transferring(now) {
                verdict.excused_input = client.input_bytes.load(Relaxed);
            } else if !client.is_dropped.swap(true, Relaxed) {
                verdict.dropped.push(client.address);
            }
        }
        verdict
    }
}
