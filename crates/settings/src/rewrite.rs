//! CONFIG REWRITE.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use crate::error::StartError;
use crate::file;
use crate::machine::Machine;
use crate::table::{SETTINGS, Settings};

/// Why the settings file was not rewritten.
#[derive(Debug, thiserror::Error)]
pub enum RewriteError {
    /// The file has gone, or has been edited into something that would not start the server.
    #[error(transparent)]
    Load(#[from] StartError),
    #[error("the file would be larger than 1 MiB, and so would not load")]
    TooLarge,
    #[error(transparent)]
    Write(#[from] io::Error),
}

/// Edits `file` so that loading it on this machine gives `settings`, secrets apart.
///
/// Only values that would load differently are touched, so comments and spellings stay, and
/// defaults and values derived from the machine are not written down.
pub fn rewrite(file: &Path, settings: &Settings, machine: &Machine) -> Result<(), RewriteError> {
    let mut loaded = machine.default_settings();
    let mut document = file::load(file, &mut loaded)?;

    // New lines go after the file's closing comments, which an inserted key would precede.
    let mut added = String::new();
    for setting in SETTINGS.iter().filter(|setting| !setting.is_secret()) {
        let mut value = (setting.to_toml)(settings);
        if (setting.to_toml)(&loaded).to_string() == value.to_string() {
            continue;
        }
        let entry = document.iter_mut().find(|(key, _)| setting.is_called(key));
        match entry.and_then(|(_, item)| item.as_value_mut()) {
            Some(old) => {
                *value.decor_mut() = old.decor().clone();
                *old = value;
            }
            None => added += &format!("{} = {value}\n", setting.name()),
        }
    }

    let mut text = document.to_string();
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text += &added;
    if text.len() > file::MAX_BYTES {
        return Err(RewriteError::TooLarge);
    }
    Ok(replace_file(file, text.as_bytes())?)
}

/// After a crash the file holds its old text or the new one, never a mixture.
pub fn replace_file(file: &Path, text: &[u8]) -> io::Result<()> {
    // Renaming onto a symbolic link would replace the link.
    let target = file.canonicalize()?;
    let folder = target.parent().ok_or(io::ErrorKind::IsADirectory)?;
    let old = fs::metadata(&target)?;

    let mut temporary = tempfile::Builder::new().prefix(".potsherd-").tempfile_in(folder)?;
    temporary.write_all(text)?;
    // Only root may give a file away; for anyone else the new file is their own.
    let _ = fchown(&temporary, Some(old.uid()), Some(old.gid()));
    temporary.as_file().set_permissions(old.permissions())?;
    temporary.as_file().sync_all()?;
    temporary.persist(&target)?;
    File::open(folder)?.sync_all()
}
