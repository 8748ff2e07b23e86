use potsherd_settings::{ChangeError, Policy, Settings};

fn set(words: &str) -> Result<Settings, ChangeError> {
    let words: Vec<_> = words.split(' ').map(str::as_bytes).collect();
    let pairs: Vec<_> = words.chunks(2).map(|pair| (pair[0], pair[1])).collect();
    Settings::default().with_changes(&pairs)
}

#[test]
fn changes_apply_together() {
    let settings = set("MaxMemory 3K maxmemory-policy ALLKEYS-lru hz 1000").unwrap();
    let maxmemory_policy = Policy::AllKeysLru;
    assert_eq!(settings, Settings { maxmemory: 3000, maxmemory_policy, hz: 500, ..<_>::default() });
    assert!(settings.entries().contains(&("maxmemory-policy", "allkeys-lru".into())));
}

#[test]
fn refusals_use_the_words_of_redis() {
    assert_eq!(
        set("hz x nope 1").unwrap_err().to_string(),
        "Unknown option or number of arguments for CONFIG SET - 'nope'"
    );
    for (words, name, reason) in [
        ("DataBases 3", "DataBases", "can't set immutable config"),
        ("dir /", "dir", "can't set protected config"),
        ("hz 1 HZ 2", "HZ", "duplicate parameter"),
        ("HZ 05", "hz", "argument couldn't be parsed into an integer"),
        ("timeout -1", "timeout", "argument must be between 0 and 2147483647 inclusive"),
        ("maxmemory 1xb", "maxmemory", "argument must be a memory value"),
        ("maxmemory 99999999999999gb", "maxmemory", "argument must be a memory value"),
        ("protected-mode x", "protected-mode", "argument must be 'yes' or 'no'"),
        ("save 60", "save", "Invalid save parameters"),
    ] {
        assert_eq!(
            set(words).unwrap_err().to_string(),
            format!("CONFIG SET failed (possibly related to argument '{name}') - {reason}")
        );
    }
}

#[test]
fn every_printed_value_loads_again() {
    let defaults = Settings::default();
    for (name, value) in defaults.entries() {
        let loaded = crate::start(&[&format!("--{name}"), &value]).unwrap();
        assert_eq!(loaded.entries(), defaults.entries(), "{name}");
    }
}

#[test]
fn debug_output_has_no_password() {
    let text = format!("{:?}", set("requirepass hunter2").unwrap());
    assert!(text.contains("maxmemory") && !text.contains("hunter2"), "{text}");
}
