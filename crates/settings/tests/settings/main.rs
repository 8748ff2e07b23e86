//! The settings crate through its public interface.

mod change;
mod cluster;
mod documents;
mod loading;
mod rewrite;
mod secrets;

use std::path::{Path, PathBuf};

use potsherd_settings::{Invocation, Machine, Settings, StartError, from_command_line};
use tempfile::TempDir;

const MB: u64 = 1 << 20;

fn machine(memory_limit: Option<u64>) -> Machine {
    Machine { cpus: vec![0, 1, 2, 3], cpu_quota: None, memory_limit, total_memory: 1 << 34 }
}

fn start_on(machine: &Machine, args: &[&str]) -> Result<Settings, StartError> {
    match from_command_line(args.iter().map(Into::into), machine)? {
        Invocation::Serve { settings, .. } | Invocation::Check(settings) => Ok(settings),
        Invocation::Print(text) => panic!("printed {text}"),
    }
}

fn start(args: &[&str]) -> Result<Settings, StartError> {
    start_on(&machine(None), args)
}

fn load(file: &Path) -> Result<Settings, StartError> {
    start(&[file.to_str().unwrap()])
}

/// As Notepad's "Unicode" and Windows PowerShell's `>` save it.
fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn file_with(text: impl AsRef<[u8]>) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("test.toml");
    std::fs::write(&file, text).unwrap();
    (folder, file)
}

#[test]
fn usable_cores_follow_the_mask_and_the_quota() {
    let with_quota = |cpu_quota| Machine { cpu_quota, ..machine(None) }.usable_cores();
    assert_eq!([None, Some(0.2), Some(1.5), Some(9.0)].map(with_quota), [4, 1, 2, 4]);
}

#[test]
fn this_machine_is_detected() {
    let machine = Machine::detect();
    assert!(machine.cpus.len() >= std::thread::available_parallelism().unwrap().get());
    assert!(machine.total_memory > 64 * MB);
}
