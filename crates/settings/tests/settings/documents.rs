//! The example files and the reference page agree with the table.

use std::path::{Path, PathBuf};
use std::{env, fs};

use potsherd_settings::{Policy, Settings, reference_table};

use crate::{MB, load, machine, start_on};

fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

#[test]
fn the_annotated_file_changes_no_default() {
    let file = project_file("config/potsherd.toml");
    let limited = machine(Some(400 * MB));
    let settings = start_on(&limited, &[file.to_str().unwrap()]).unwrap();
    assert_eq!(settings, Settings { maxmemory: 300 * MB, ..Settings::default() });
}

#[test]
fn the_cache_file_evicts() {
    let settings = load(&project_file("config/cache.toml")).unwrap();
    assert_eq!(
        (settings.maxmemory, settings.maxmemory_policy),
        (1024 * MB, Policy::AllKeysAdaptive)
    );
}

#[test]
fn the_reference_page_is_current() {
    const MARKER: &str = "<!-- Everything below is generated. -->\n\n";
    let file = project_file("docs/settings.md");
    let page = fs::read_to_string(&file).unwrap();
    let (prose, _) = page.split_once(MARKER).expect("the page has its marker");
    let current = format!("{prose}{MARKER}{}", reference_table());
    if env::var_os("POTSHERD_RECORD").is_some() {
        fs::write(&file, &current).unwrap();
    }
    assert!(
        fs::read_to_string(&file).unwrap() == current,
        "docs/settings.md is stale: run `POTSHERD_RECORD=1 cargo test -p potsherd-settings`"
    );
}
