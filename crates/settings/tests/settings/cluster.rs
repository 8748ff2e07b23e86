use potsherd_settings::{Membership, Settings, StartError};

use crate::{file_with, start, utf16};

fn member_of(list: &str) -> Result<Settings, StartError> {
    start(&["--cluster-enabled", "yes", "--cluster-member-index", "0", "--cluster-members", list])
}

fn shown(settings: &Settings) -> Vec<String> {
    settings.cluster_members.iter().map(ToString::to_string).collect()
}

#[test]
fn every_spelling_of_a_list_gives_the_same_members() {
    let settings = member_of("Cache-0.svc:6379, 10.0.0.1:7000 [0:0::1]:1,").unwrap();
    assert_eq!(shown(&settings), ["cache-0.svc:6379", "10.0.0.1:7000", "[::1]:1"]);
}

#[test]
fn bad_lists_are_refused() {
    let many: String = (1..=1001).map(|port| format!("a:{port},")).collect();
    for (list, expected) in [
        ("a", "HOST:PORT"),
        ("a:0", "HOST:PORT"),
        (":1", "HOST:PORT"),
        ("::1:6379", "brackets"),
        ("0.0.0.0:6379", "can reach"),
        ("a\u{0}@b:1", "HOST:PORT"),
        ("a:1,A:1", "twice"),
        (&many, "too many"),
        ("", "needs `cluster-members`"),
    ] {
        let message = member_of(list).unwrap_err().to_string();
        assert!(message.contains(expected), "{list}: {message}");
    }
}

#[test]
fn the_settings_must_go_together() {
    for (flags, expected) in [
        ("--cluster-members a:1", "`cluster-enabled yes`"),
        ("--cluster-enabled yes --cluster-members a:1", "needs `cluster-member-index`"),
        ("--cluster-enabled yes --cluster-members a:1 --cluster-member-index 1", "counts from 0"),
    ] {
        let message = start(&Vec::from_iter(flags.split(' '))).unwrap_err().to_string();
        assert!(message.contains(expected), "{flags}: {message}");
    }
    assert!(Settings::default().with_changes(&[(b"cluster-members", b"a:1")]).is_err());
}

#[test]
fn an_epoch_is_never_kept_for_another_list() {
    let settings = Settings { cluster_epoch: 4, ..member_of("a:1").unwrap() };
    let grow: (&[u8], &[u8]) = (b"cluster-members", b"a:1,b:1");
    assert!(settings.with_changes(&[grow]).unwrap_err().to_string().contains("must change"));
    assert!(settings.with_changes(&[grow, (b"cluster-epoch", b"5")]).is_ok());
}

#[test]
fn a_members_file_is_whole_or_refused() {
    let text = "\u{feff}cluster-epoch = 3\r\ncluster-members = [\r\n  \"a:1\",\r\n  \"b:1\",\r\n]";
    let read = |text: &str| Membership::read(&file_with(text).1);
    let membership = read(text).unwrap();
    assert_eq!((membership.members.len(), membership.epoch), (2, 3));
    for (cut, _) in text.char_indices() {
        assert!(read(&text[..cut]).is_err(), "{cut} bytes");
    }
    assert!(read(&format!("{text}\nmaxmemory = 1")).is_err());
    let error = Membership::read(&file_with(utf16(text)).1).unwrap_err();
    assert!(error.to_string().contains("save the file as UTF-8"), "{error}");
}
