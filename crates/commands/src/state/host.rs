use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use potsherd_settings::Settings;

/// Everything that the engine and its commands need from the outside world.
pub trait Host: Send + Sync {
    /// The time since the Unix epoch.
    fn now(&self) -> Duration;
    fn millis(&self) -> u64 {
        self.now().as_millis() as u64
    }
    /// Ends the sleep of a core's driver.
    fn wake(&self, core: usize);
    /// False once the client has closed its side of this socket.
    fn is_connected(&self, descriptor: i32) -> bool;
    fn read_file(&self, file: &Path) -> io::Result<Vec<u8>>;
    /// All at once, so that a crash leaves the old content or the new.
    fn replace_file(&self, file: &Path, content: &[u8]) -> io::Result<()>;
    /// Reads the certificates again. If that fails, it logs why, and the old ones stay in use.
    fn reload_tls(&self, settings: &Settings) -> bool;
    fn facts(&self) -> HostFacts;
    fn usage(&self) -> Usage;
    fn resident_bytes(&self) -> usize;
    /// Has the allocator give the memory that has been freed back to the system.
    fn release_free_memory(&self);
    fn rewrite_settings(&self, settings: &Settings) -> Result<(), String>;
    fn shut_down(&self);
}

#[derive(Clone, Debug, Default)]
pub struct HostFacts {
    pub os: String,
    pub process_id: u32,
    pub executable: PathBuf,
    pub config_file: Option<PathBuf>,
    pub driver: &'static str,
    pub pinned: bool,
    pub total_memory: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub user_time: Duration,
    pub system_time: Duration,
    /// The same, for the calling thread alone.
    pub thread_user_time: Duration,
    pub thread_system_time: Duration,
}
