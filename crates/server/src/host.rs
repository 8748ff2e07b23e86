//! The real process, as the engine and the threads see it.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, SystemTime};

use crossbeam_channel::{Receiver, Sender};
use nix::sys::eventfd::{EfdFlags, EventFd};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::{TimeVal, TimeValLike};
use potsherd_commands::{Host, HostFacts, Usage};
use potsherd_resp::parse_integer;
use potsherd_settings::{Machine, Settings};

use crate::admission::Arrival;
use crate::tls::Tls;

/// How other threads reach one core's driver.
pub(crate) struct Door {
    pub(crate) bell: EventFd,
    entrance: Sender<Arrival>,
    pub(crate) arrivals: Receiver<Arrival>,
    pub(crate) connections: AtomicUsize,
}

impl Door {
    pub(crate) fn admit(&self, arrival: Arrival) {
        self.connections.fetch_add(1, Relaxed);
        self.entrance.send(arrival).expect("the door holds the receiver");
        ring(&self.bell);
    }
}

/// For the files of users and of certificates.
pub(crate) fn read_file(file: &Path) -> io::Result<Vec<u8>> {
    potsherd_settings::read_file(file, 64)
}

fn ring(bell: &EventFd) {
    bell.write(1).expect("the count cannot overflow");
}

pub(crate) struct Process {
    pub(crate) doors: Vec<Door>,
    /// Rung by SHUTDOWN, for the main thread.
    pub(crate) shutdown_bell: EventFd,
    pub(crate) machine: Machine,
    pub(crate) tls: &'static Tls,
    pub(crate) driver: OnceLock<&'static str>,
    pub(crate) is_pinned: AtomicBool,
    /// The stages of stopping: not ready, then closing connections as they finish, then ending.
    is_leaving: AtomicBool,
    is_draining: AtomicBool,
    is_stopping: AtomicBool,
    config_file: Option<PathBuf>,
    /// Kept open, as it is read often, and also when no descriptor is to be had.
    memory_sizes: File,
}

impl Process {
    pub(crate) fn new(
        cores: usize,
        config_file: Option<PathBuf>,
        machine: Machine,
        tls: &'static Tls,
    ) -> io::Result<Self> {
        let bell = || EventFd::from_flags(EfdFlags::EFD_CLOEXEC);
        let door = |_| {
            let (entrance, arrivals) = crossbeam_channel::unbounded();
            Ok(Door { bell: bell()?, entrance, arrivals, connections: 0.into() })
        };
        Ok(Self {
            doors: (0..cores).map(door).collect::<io::Result<_>>()?,
            shutdown_bell: bell()?,
            machine,
            tls,
            driver: OnceLock::new(),
            is_pinned: false.into(),
            is_leaving: false.into(),
            is_draining: false.into(),
            is_stopping: false.into(),
            memory_sizes: File::open("/proc/self/statm")?,
            config_file,
        })
    }

    pub(crate) fn driver(&self) -> &'static str {
        self.driver.wait()
    }

    pub(crate) fn connections(&self) -> usize {
        self.doors.iter().map(|door| door.connections.load(Relaxed)).sum()
    }

    pub(crate) fn is_leaving(&self) -> bool {
        self.is_leaving.load(Acquire)
    }

    pub(crate) fn start_leaving(&self) {
        self.is_leaving.store(true, Release);
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.is_draining.load(Acquire)
    }

    pub(crate) fn start_draining(&self) {
        self.is_draining.store(true, Release);
        self.doors.iter().for_each(|door| ring(&door.bell));
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.is_stopping.load(Acquire)
    }

    pub(crate) fn stop_cores(&self) {
        self.is_stopping.store(true, Release);
        self.doors.iter().for_each(|door| ring(&door.bell));
    }
}

impl Host for Process {
    fn now(&self) -> Duration {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    fn wake(&self, core: usize) {
        ring(&self.doors[core].bell);
    }

    #[allow(unsafe_code, reason = "no safe wrapper takes a descriptor that another thread owns")]
    fn is_connected(&self, descriptor: i32) -> bool {
        let mut watched = libc::pollfd { fd: descriptor, events: libc::POLLRDHUP, revents: 0 };
        // SAFETY: the pointer is to one `pollfd`. Any number is harmless as its descriptor.
        unsafe { libc::poll(&mut watched, 1, 0) <= 0 }
    }

    fn read_file(&self, file: &Path) -> io::Result<Vec<u8>> {
        read_file(file)
    }

    fn replace_file(&self, file: &Path, content: &[u8]) -> io::Result<()> {
        potsherd_settings::replace_file(file, content)
    }

    fn reload_tls(&self, settings: &Settings) -> bool {
        let outcome = self.tls.reload(settings);
        outcome.inspect_err(|error| tracing::warn!(%error, "cannot change TLS")).is_ok()
    }

    fn facts(&self) -> HostFacts {
        let os = nix::sys::utsname::uname().map(|name| {
            [name.sysname(), name.release(), name.machine()]
                .map(|part| part.to_string_lossy())
                .join(" ")
        });
        HostFacts {
            os: os.unwrap_or_default(),
            process_id: std::process::id(),
            executable: std::env::current_exe().unwrap_or_default(),
            config_file: self.config_file.clone(),
            driver: self.driver(),
            pinned: self.is_pinned.load(Relaxed),
            total_memory: self.machine.total_memory,
        }
    }

    fn usage(&self) -> Usage {
        let [times, thread] = [UsageWho::RUSAGE_SELF, UsageWho::RUSAGE_THREAD]
            .map(|who| getrusage(who).expect("the arguments are valid"));
        let duration = |time: TimeVal| Duration::from_micros(time.num_microseconds() as u64);
        Usage {
            user_time: duration(times.user_time()),
            system_time: duration(times.system_time()),
            thread_user_time: duration(thread.user_time()),
            thread_system_time: duration(thread.system_time()),
        }
    }

    fn resident_bytes(&self) -> usize {
        let mut text = [0; 128];
        let len = self.memory_sizes.read_at(&mut text, 0).unwrap_or(0);
        let pages = text[..len].split(|byte| *byte == b' ').nth(1).and_then(parse_integer);
        pages.unwrap_or(0) as usize * rustix::param::page_size()
    }

    fn release_free_memory(&self) {
        mimalloc::collect(true);
    }

    fn rewrite_settings(&self, settings: &Settings) -> Result<(), String> {
        let file =
            self.config_file.as_ref().ok_or("The server is running without a config file")?;
        potsherd_settings::rewrite(file, settings, &self.machine)
            .map_err(|error| format!("Rewriting config file: {error}"))
    }

    fn shut_down(&self) {
        ring(&self.shutdown_bell);
    }
}
