//! What the kernel knows about a process, and where it may run.

use std::time::Duration;
use std::{fs, panic, thread};

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;

use crate::{Error, Result};

const THIS_THREAD: Pid = Pid::from_raw(0);

/// User and system time of all of a process's threads, ended ones included, to the nanosecond.
pub fn cpu_time(pid: u32) -> Result<Duration> {
    Ok(clock_getcpuclockid(Pid::from_raw(pid.cast_signed()))?.now()?.into())
}

/// A size in `/proc/PID/FILE`, in bytes.
pub(crate) fn memory_field(pid: u32, file: &str, name: &str) -> Result<u64> {
    fs::read_to_string(format!("/proc/{pid}/{file}"))?
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.strip_suffix("kB"))
        .and_then(|kibibytes| kibibytes.trim().parse::<u64>().ok())
        .map(|kibibytes| kibibytes * 1024)
        .ok_or_else(|| Error::MissingField(name.into()))
}

/// Lets this process open as many sockets as its hard limit allows.
pub fn raise_descriptor_limit() -> Result<()> {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    Ok(setrlimit(Resource::RLIMIT_NOFILE, most, most)?)
}

/// The CPUs that the calling thread may run on.
pub fn usable_cpus() -> Result<Vec<usize>> {
    let set = sched_getaffinity(THIS_THREAD)?;
    Ok((0..CpuSet::count()).filter(|&cpu| set.is_set(cpu) == Ok(true)).collect())
}

/// Runs `work` on a thread confined to `cpus`. A process that it starts inherits them.
pub fn on_cpus<T: Send>(cpus: &[usize], work: impl FnOnce() -> T + Send) -> Result<T> {
    let mut set = CpuSet::new();
    for &cpu in cpus {
        set.set(cpu)?;
    }
    thread::scope(|scope| {
        let confined = scope.spawn(|| {
            sched_setaffinity(THIS_THREAD, &set)?;
            Ok(work())
        });
        confined.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}
