use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use potsherd_settings::{Settings, rewrite};

use crate::{MB, file_with, load, machine, start_on};

#[test]
fn only_changed_values_are_touched() {
    let (_folder, file) = file_with(
        "# Top\nHZ  = 20 # Often\nmaxmemory = '1024KB'\nrequirepass = 'old'\ndir = '.'\n# End",
    );
    let changes = [("hz", "30"), ("requirepass", "new"), ("proto-max-bulk-len", "2097152")];
    let changes = changes.map(|(name, value)| (name.as_bytes(), value.as_bytes()));
    let settings = load(&file).unwrap().with_changes(&changes).unwrap();
    rewrite(&file, &settings, &machine(None)).unwrap();
    assert_eq!(
        fs::read_to_string(&file).unwrap(),
        "# Top\nHZ  = 30 # Often\nmaxmemory = '1024KB'\nrequirepass = 'old'\ndir = '.'\n# End\n\
         proto-max-bulk-len = \"2mb\"\n"
    );
}

#[test]
fn a_derived_limit_is_not_written_but_its_removal_is() {
    let (_folder, file) = file_with("");
    let limited = machine(Some(400 * MB));
    rewrite(&file, &start_on(&limited, &[]).unwrap(), &limited).unwrap();
    assert_eq!(fs::read_to_string(&file).unwrap(), "");
    rewrite(&file, &Settings::default(), &limited).unwrap();
    assert_eq!(fs::read_to_string(&file).unwrap(), "maxmemory = 0\n");
}

/// The server has moved into `dir`, where a relative one no longer leads there.
#[test]
fn the_working_folder_is_written_in_full() {
    let settings = Settings { dir: std::env::current_dir().unwrap(), ..Settings::default() };
    for text in ["", "dir = '.'", "dir = 'data'"] {
        let (_folder, file) = file_with(text);
        rewrite(&file, &settings, &machine(None)).unwrap();
        assert_eq!(load(&file).unwrap().dir, settings.dir, "{text}");
    }
}

#[test]
fn a_file_is_never_made_too_large_to_load() {
    let (_folder, file) = file_with("");
    let settings = Settings { masteruser: "x".repeat(MB as usize), ..Settings::default() };
    assert!(rewrite(&file, &settings, &machine(None)).is_err());
    assert_eq!(fs::read_to_string(&file).unwrap(), "");
}

#[test]
fn links_and_permissions_survive() {
    let (folder, file) = file_with("\u{feff}hz = 1\r\n");
    fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
    let link = folder.path().join("link.toml");
    symlink(&file, &link).unwrap();
    let settings = Settings { hz: 2, maxmemory: u64::MAX, ..Settings::default() };
    rewrite(&link, &settings, &machine(None)).unwrap();
    assert!(link.is_symlink());
    assert_eq!(load(&file).unwrap(), settings);
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn a_broken_file_is_left_alone() {
    let (_folder, file) = file_with("hz = \n");
    let error = rewrite(&file, &Settings::default(), &machine(None)).unwrap_err();
    assert!(error.to_string().contains("line 1"), "{error}");
    assert_eq!(fs::read_to_string(&file).unwrap(), "hz = \n");
}
