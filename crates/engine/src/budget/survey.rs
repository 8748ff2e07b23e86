//! Measures what the process holds besides keys: code, stacks, buffers, scripts and the allocator's
//! own waste. Asking the system leaves nothing out.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use potsherd_commands::{
    ClientAddress, GAP_FRACTION, Server, Verdict, largest_request, room_for_clients,
};
use potsherd_settings::Settings;

use super::Budget;

/// About how long overhead must last to count in full, and how long it counts once it has gone.
/// Evicting for one huge reply would gain nothing, and a burst that has come may well come again.
const RISE_MS: u64 = 3000;
const FALL_MS: u64 = 1000;
/// A core surveys whenever it has moved this fraction of the limit, within these bounds.
const STEP_FRACTION: u64 = 256;
const STEPS: (u64, u64) = (256 << 10, 8 << 20);

#[derive(Default)]
pub(super) struct Survey {
    time: u64,
    /// The overhead, less any that is recent.
    lasting: Option<usize>,
    /// The overhead when clients last held little.
    uncrowded: usize,
}

impl Survey {
    /// The memory that buffers of this length take. That may be less, as replies share large values
    /// with their keys, and is more while they grow.
    fn weigh_buffers(&mut self, length: usize, overhead: usize, for_clients: usize) -> usize {
        if length < for_clients / 8 {
            self.uncrowded = overhead;
        }
        overhead.saturating_sub(self.uncrowded).clamp(length, 2 * length).min(overhead)
    }

    /// How much overhead counts from now on, if at most `surge` of it may be recent.
    fn charge(&mut self, charged: usize, overhead: usize, surge: usize, now: u64) -> usize {
        let elapsed = now.saturating_sub(std::mem::replace(&mut self.time, now));
        let part = |gap: usize, span: u64| (gap as u64 * elapsed.min(span / 8) / span) as usize;
        let before = self.lasting.unwrap_or(overhead).min(overhead);
        let lasting = *self.lasting.insert(before + part(overhead - before, RISE_MS));
        let faded = charged - part(charged.saturating_sub(overhead), FALL_MS);
        faded.max(overhead.min(lasting + surge))
    }
}

/// How many bytes a core may take in or give out between surveys.
#[inline]
pub(crate) fn survey_step(settings: &Settings) -> usize {
    (settings.maxmemory / STEP_FRACTION).clamp(STEPS.0, STEPS.1) as usize
}

impl Budget {
    /// Renews the server's overhead. Returns the clients to drop.
    pub(crate) fn survey(
        &self,
        server: &Server,
        settings: &Settings,
        now: u64,
    ) -> Vec<ClientAddress> {
        let Some(for_clients) = room_for_clients(settings) else { return Vec::new() };
        let Ok(mut survey) = self.survey.try_lock() else { return Vec::new() };
        let (maxmemory, charged) = (settings.maxmemory as usize, server.overhead.load(Relaxed));
        let is_within = |overhead, margin| self.used() + overhead + margin < maxmemory;

        let mut overhead = self.measure(server);
        let step = survey_step(settings);
        if maxmemory > 0 && overhead > charged + step && !is_within(overhead, maxmemory / 8) {
            // No key should go for memory that is free. But if more keeps being freed, it is in
            // constant use, and the charge must rise to end this.
            server.host.release_free_memory();
            overhead = self.measure(server).max(charged + step);
        }

        let length = server.client_bytes();
        let taken = survey.weigh_buffers(length, overhead, for_clients);
        let mut verdict = Verdict::default();
        if taken > for_clients && !is_within(overhead, maxmemory / GAP_FRACTION) {
            let room = (for_clients as f64 * length as f64 / taken as f64) as usize;
            let largest = if maxmemory > 0 { largest_request(maxmemory) } else { 0 };
            verdict = server.thin_out_clients(room, largest, now);
        }
        // Buffers are not freed the moment that their clients are dropped.
        let surge = for_clients + for_clients / 4 + verdict.excused_input;
        server.overhead.store(survey.charge(charged, overhead, surge, now), Relaxed);
        verdict.dropped
    }

    fn measure(&self, server: &Server) -> usize {
        self.note_block_slack();
        // Writes in flight may have taken their memory, and not yet been reported.
        let for_keys = self.reserved.load(Acquire) + self.used() + self.spare();
        let to_come = self.sum(|gauge| gauge.to_come.load(Relaxed));
        (server.host.resident_bytes() + to_come).saturating_sub(for_keys)
    }
}
