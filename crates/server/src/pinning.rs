//! Pinning pays on a core of one's own and costs on a shared one, so by default it adapts.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use nix::sched::{CpuSet, sched_setaffinity};
use nix::unistd::Pid;
use potsherd_settings::{Machine, Pinning};
use tracing::{debug, warn};

use crate::host::Process;

const REVIEW_PERIOD: Duration = Duration::from_millis(200);
/// A shard that waits for its CPU for this share of the time has company there.
const CONTENDED: f64 = 0.1;
/// How long the CPUs must be free of contention before the shards are pinned again.
const CALM: Duration = Duration::from_secs(30);

/// The CPU that a core's thread pins itself to as it starts.
pub(crate) fn first_cpu(
    mode: Pinning,
    machine: &Machine,
    core: usize,
    cores: usize,
) -> Option<usize> {
    let cpus = &machine.cpus;
    let has_own_cpus =
        cores <= cpus.len() && machine.cpu_quota.is_none_or(|quota| quota >= cpus.len() as f64);
    let pins = mode == Pinning::Yes || (mode == Pinning::Auto && has_own_cpus);
    (pins && !cpus.is_empty()).then(|| cpus[core % cpus.len()])
}

/// Lets the threads go while other work contends for their CPUs.
pub(crate) struct Pins<'a> {
    process: &'a Process,
    /// Empty unless the pinning adapts.
    threads: Vec<Pid>,
    /// By thread: its time in the run queue, at the last review.
    waits: Vec<Duration>,
    reviewed: Instant,
    contended: Instant,
}

impl<'a> Pins<'a> {
    pub(crate) fn new(mode: Pinning, process: &'a Process, mut threads: Vec<Pid>) -> Self {
        let is_pinned = first_cpu(mode, &process.machine, 0, threads.len()).is_some();
        process.is_pinned.store(is_pinned, Relaxed);
        if !is_pinned || mode != Pinning::Auto || process.machine.cpus.len() == 1 {
            threads.clear();
        }
        let (waits, now) = (threads.iter().map(run_queue_time).collect(), Instant::now());
        Self { process, threads, waits, reviewed: now, contended: now }
    }

    pub(crate) fn review(&mut self) {
        let period = self.reviewed.elapsed();
        if period < REVIEW_PERIOD || self.threads.is_empty() {
            return;
        }
        self.reviewed = Instant::now();
        for (thread, before) in self.threads.iter().zip(&mut self.waits) {
            let total = run_queue_time(thread);
            if total.saturating_sub(std::mem::replace(before, total)) > period.mul_f64(CONTENDED) {
                self.contended = self.reviewed;
            }
        }
        let was_pinned = self.process.is_pinned.load(Relaxed);
        let pin = match was_pinned {
            true => self.contended != self.reviewed,
            false => self.contended.elapsed() >= CALM,
        };
        if pin != was_pinned {
            debug!(pinned = pin, "the contention for CPUs has changed");
            self.process.is_pinned.store(pin, Relaxed);
            self.apply(pin).unwrap_or_else(|error| warn!(%error, "cannot change CPU affinity"));
        }
    }

    fn apply(&self, pin: bool) -> nix::Result<()> {
        let cpus = &self.process.machine.cpus;
        for (core, thread) in self.threads.iter().enumerate() {
            let mut mask = CpuSet::new();
            let allowed = if pin { &cpus[core..=core] } else { cpus };
            allowed.iter().try_for_each(|cpu| mask.set(*cpu))?;
            sched_setaffinity(*thread, &mask)?;
        }
        Ok(())
    }
}

/// The second field of `schedstat`. It is zero where the kernel keeps no such count.
fn run_queue_time(thread: &Pid) -> Duration {
    let text = std::fs::read_to_string(format!("/proc/self/task/{thread}/schedstat"));
    let nanos = text.ok().and_then(|text| text.split(' ').nth(1)?.parse().ok());
    Duration::from_nanos(nanos.unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn auto_pins_only_where_each_shard_has_a_cpu_of_its_own() {
        let machine =
            Machine { cpus: vec![2, 5, 7], cpu_quota: None, memory_limit: None, total_memory: 0 };
        let throttled = Machine { cpu_quota: Some(2.0), ..machine.clone() };
        assert_eq!(first_cpu(Pinning::Auto, &machine, 1, 3), Some(5));
        assert_eq!(first_cpu(Pinning::Auto, &machine, 1, 4), None);
        assert_eq!(first_cpu(Pinning::Auto, &throttled, 1, 2), None);
        assert_eq!(first_cpu(Pinning::Yes, &throttled, 3, 4), Some(2));
        assert_eq!(first_cpu(Pinning::No, &machine, 0, 1), None);
    }
}
