use crate::{file_with, start, utf16};

fn password_in(text: impl AsRef<[u8]>) -> Result<String, String> {
    let (folder, _) = file_with(text);
    let flags = ["--requirepass-file", "test.toml", "--dir", folder.path().to_str().unwrap()];
    start(&flags).map(|settings| settings.requirepass).map_err(|error| error.to_string())
}

#[test]
fn a_password_file_may_be_saved_by_any_editor() {
    for text in [" open sesame ", " open sesame \n", "\u{feff} open sesame \r\n\r\n"] {
        assert_eq!(password_in(text).unwrap(), " open sesame ");
    }
}

#[test]
fn a_file_without_just_one_password_stops_start_up() {
    for (text, flaw) in [
        ("", "is empty"),
        ("\n", "is empty"),
        ("one\ntwo\n", "has more than one line"),
        (&"x".repeat(100_000), "is longer than 16 KiB"),
    ] {
        assert_eq!(password_in(text).unwrap_err(), format!("the password in test.toml {flaw}"));
    }
    assert!(password_in(utf16("sesame\r\n")).unwrap_err().ends_with("is not UTF-8 text"));
    let missing = start(&["--requirepass-file", "/no/such/file"]).unwrap_err().to_string();
    assert!(missing.starts_with("cannot read /no/such/file"), "{missing}");
}

#[test]
fn a_password_has_one_source() {
    let error = start(&["--requirepass", "a", "--requirepass-file", "b"]).unwrap_err();
    assert!(error.to_string().starts_with("give only one of `requirepass`,"), "{error}");
}
