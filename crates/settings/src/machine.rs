//! What the process may use of the machine.

use std::path::Path;

use rustix::thread::{CpuSet, sched_getaffinity};

use crate::cgroup::Cgroups;
use crate::table::Settings;

#[derive(Debug, Clone, PartialEq)]
pub struct Machine {
    /// The CPUs in the affinity mask; empty if the kernel does not tell.
    pub cpus: Vec<usize>,
    /// The tightest cgroup CPU quota, in cores.
    pub cpu_quota: Option<f64>,
    /// The tightest cgroup memory limit, if it is below `total_memory`.
    pub memory_limit: Option<u64>,
    /// Physical memory, in bytes.
    pub total_memory: u64,
}

impl Machine {
    /// Call this before pinning the thread, which narrows its affinity mask.
    pub fn detect() -> Self {
        let mask = sched_getaffinity(None).unwrap_or_default();
        let system = rustix::system::sysinfo();
        #[allow(clippy::useless_conversion, reason = "`totalram` has 32 bits on some targets")]
        let total_memory = u64::from(system.totalram) * u64::from(system.mem_unit);
        let cgroups = Cgroups::of_this_process(Path::new("/"));
        Self {
            cpus: (0..CpuSet::MAX_CPU).filter(|cpu| mask.is_set(*cpu)).collect(),
            cpu_quota: cgroups.cpu_quota(),
            // Version 1 spells "no limit" as a huge number.
            memory_limit: cgroups.memory_limit().filter(|limit| *limit < total_memory),
            total_memory,
        }
    }

    /// The CPUs in the mask, capped by the quota rounded up; at least one.
    pub fn usable_cores(&self) -> usize {
        let quota = self.cpu_quota.map_or(usize::MAX, |cores| cores.ceil() as usize);
        self.cpus.len().min(quota).max(1)
    }

    /// The settings when none is given.
    pub(crate) fn default_settings(&self) -> Settings {
        // The last quarter is for what the cgroup counts and the process does not hold: the
        // kernel's socket buffers, and files being written.
        let maxmemory = self.memory_limit.map_or(0, |limit| limit / 4 * 3);
        Settings { maxmemory, ..Settings::default() }
    }
}
