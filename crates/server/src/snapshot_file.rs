//! The snapshot file. It only ever changes by a rename, so it is always a whole snapshot.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use potsherd_commands::{Snapshot, SnapshotError};
use potsherd_settings::Settings;
use tracing::info;

use crate::error::Error;

const TEMPORARY: &str = ".unfinished";
const READ_BYTES: usize = 256 << 10;
/// A sync starts whenever this much more has been written.
const SYNC_BYTES: usize = 8 << 20;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

pub(crate) struct SnapshotFile {
    pub(crate) path: PathBuf,
    /// This process's own, since several servers may share a folder.
    temporary: PathBuf,
}

impl SnapshotFile {
    /// With saving on, the folder must be writable.
    pub(crate) fn new(settings: &Settings) -> Result<Self, Error> {
        let name = &settings.dbfilename;
        let tag = getrandom::u32().map_err(io::Error::other)?;
        let temporary = settings.dir.join(format!("{name}.{tag:08x}{TEMPORARY}"));
        let path = std::path::absolute(settings.dir.join(name))?;
        let file = Self { path, temporary };
        if settings.saves_on_stop() {
            let trial = file.create().and_then(|_| fs::remove_file(&file.temporary));
            trial.map_err(|cause| Error::Unwritable(file.folder().into(), cause))?;
        }
        Ok(file)
    }

    fn folder(&self) -> &Path {
        self.path.parent().expect("the path was joined")
    }

    /// Returns the file with its length, if there is one.
    pub(crate) fn open(&self) -> io::Result<Option<(BufReader<impl Read + use<>>, u64)>> {
        let file = match File::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let total = file.metadata()?.len();
        let progress = Progress { file, total, read: 0, last_report: Instant::now() };
        Ok(Some((BufReader::with_capacity(READ_BYTES, progress), total)))
    }

    pub(crate) fn save(&self, snapshot: &Snapshot) -> Result<(), SnapshotError> {
        let write = || {
            let file = self.create()?;
            if let Ok(old) = fs::metadata(&self.path) {
                file.set_permissions(old.permissions())?;
            }
            write_synced(&file, snapshot)?;
            fs::rename(&self.temporary, &self.path)?;
            Ok(self.sync_folder()?)
        };
        write().inspect_err(|_| self.remove_unfinished())
    }

    /// Removes the file for good.
    pub(crate) fn retire(&self) -> io::Result<()> {
        fs::remove_file(&self.path).and_then(|()| self.sync_folder())
    }

    pub(crate) fn remove_unfinished(&self) {
        _ = fs::remove_file(&self.temporary);
    }

    /// Removes what servers left when they were killed while saving. A live one holds a lock.
    pub(crate) fn remove_abandoned(&self) {
        let own = self.path.file_name().unwrap_or_default().to_string_lossy() + ".";
        for entry in fs::read_dir(self.folder()).into_iter().flatten().flatten() {
            let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
            if name.starts_with(&*own)
                && name.ends_with(TEMPORARY)
                && entry.metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
                && File::open(&path).is_ok_and(|file| file.try_lock().is_ok())
                && fs::remove_file(&path).is_ok()
            {
                info!(?path, "removed an unfinished snapshot");
            }
        }
    }

    fn create(&self) -> io::Result<File> {
        let file =
            File::options().write(true).create_new(true).mode(0o600).open(&self.temporary)?;
        // Some network file systems have no locks. There, nothing is taken for abandoned.
        _ = file.try_lock();
        Ok(file)
    }

    fn sync_folder(&self) -> io::Result<()> {
        File::open(self.folder())?.sync_all()
    }
}

/// Writes and syncs. Another thread syncs meanwhile, so that the disk works beside the shards
/// without holding them up.
fn write_synced(file: &File, snapshot: &Snapshot) -> Result<(), SnapshotError> {
    let (nudge, nudges) = crossbeam_channel::bounded(1);
    thread::scope(|scope| {
        let sync = move || nudges.iter().try_for_each(|()| file.sync_data());
        let syncer = thread::Builder::new().name("syncer".into()).spawn_scoped(scope, sync)?;
        snapshot.write_to(Nudging { file, nudge, unsynced: 0 })?;
        syncer.join().expect("a panic ends the process")?;
        Ok(file.sync_all()?)
    })
}

struct Nudging<'a> {
    file: &'a File,
    nudge: Sender<()>,
    unsynced: usize,
}

impl Write for Nudging<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(&bytes[..bytes.len().min(SYNC_BYTES)])?;
        self.unsynced += written;
        if self.unsynced >= SYNC_BYTES && self.nudge.try_send(()).is_ok() {
            self.unsynced = 0;
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Progress {
    file: File,
    total: u64,
    read: u64,
    last_report: Instant,
}

impl Read for Progress {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.last_report.elapsed() >= PROGRESS_INTERVAL {
            self.last_report = Instant::now();
            info!(
                percent = self.read * 100 / self.total.max(1),
                bytes = self.read,
                "still loading"
            );
        }
        self.file.read(buffer).inspect(|len| self.read += *len as u64)
    }
}
