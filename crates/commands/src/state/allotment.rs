//! How `maxmemory` divides between keys, clients' buffers and the rest of the process.

use std::sync::atomic::Ordering::Relaxed;

use potsherd_settings::Settings;

use super::Server;

/// A limit this low cannot bound a process, so it is all for keys.
const SMALL_LIMIT: usize = 16 << 20;
/// This fraction of memory may lie in gaps between keys, which new ones fill.
pub const GAP_FRACTION: usize = 64;
/// Clients' buffers get this fraction of the limit by default, and at least so many bytes.
const CLIENT_FRACTION: u64 = 5;
const LEAST_FOR_CLIENTS: u64 = 4 << 20;

impl Server {
    /// The memory that keys may take, once clients' buffers have grown by `more`.
    #[inline]
    pub fn room_for_keys(&self, maxmemory: usize, more: usize) -> usize {
        let rest = self.overhead.load(Relaxed) + more + maxmemory / GAP_FRACTION;
        let buffers = (self.client_bytes() + more).min(maxmemory / 8);
        let least = (maxmemory / 2).max(SMALL_LIMIT);
        let room = maxmemory.saturating_sub(rest).max(least).min(maxmemory - buffers);
        room - self.replication.margin(maxmemory)
    }
}

/// The largest request of any kind under a limit. One that stores must fit beside its own copy.
pub fn largest_request(maxmemory: usize) -> usize {
    (maxmemory / 2).max(SMALL_LIMIT)
}

/// The most that clients' buffers may take from keys.
pub fn room_for_clients(settings: &Settings) -> Option<usize> {
    match (settings.maxmemory_clients.of(settings.maxmemory), settings.maxmemory) {
        (0, 0) => None,
        (0, maxmemory) => Some((maxmemory / CLIENT_FRACTION).max(LEAST_FOR_CLIENTS) as usize),
        (chosen, _) => Some(chosen.min(u64::MAX / 4) as usize),
    }
}
