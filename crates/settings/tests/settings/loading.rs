use potsherd_settings::{Invocation, Policy, Settings, from_command_line};

use crate::{MB, file_with, load, machine, start, start_on, utf16};

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

#[test]
fn redis_flags_work() {
    let line = "--port 7000 --bind * -::* 10.0.0.1 --save  --dir . --maxmemory 256mb \
                --maxmemory-policy allkeys-lru --shards=2 --requirepass --help";
    let settings = start(&words(line)).unwrap();
    assert!(settings.entries().contains(&("bind", "* -::* 10.0.0.1".into())));
    assert!(settings.bind[1].optional && settings.bind[1].ip.is_unspecified());
    let expected = Settings {
        port: 7000,
        bind: settings.bind.clone(),
        maxmemory: 256 * MB,
        maxmemory_policy: Policy::AllKeysLru,
        shards: 2,
        save: Vec::new(),
        requirepass: "--help".into(),
        ..Settings::default()
    };
    assert_eq!(settings, expected);
}

#[test]
fn flags_override_the_file() {
    let (_folder, file) = file_with("port = 1\nhz = 20\n");
    let settings = start(&[file.to_str().unwrap(), "--port", "2"]).unwrap();
    assert_eq!((settings.port, settings.hz), (2, 20));
}

#[test]
fn maxmemory_is_derived_only_when_not_given() {
    let limited = machine(Some(400 * MB));
    assert_eq!(start_on(&limited, &[]).unwrap().maxmemory, 300 * MB);
    assert_eq!(start_on(&limited, &["--maxmemory", "0"]).unwrap().maxmemory, 0);
}

#[test]
fn other_spellings_load_like_the_clean_one() {
    let expected = start(&words("--maxmemory 1mb --protected-mode no --bind ::1 -*")).unwrap();
    for text in [
        "maxmemory = \"1mb\"\nprotected-mode = \"no\"\nbind = \"::1 -*\"\n",
        "\u{feff}maxmemory = '1MB'\r\nprotected-mode = 'No'\r\nbind = '::1  -*'",
        "MaxMemory = 1_048_576\nprotected-mode = false\nbind = ['::1', '-*']\n\
         save = ['3600 1', '300 100', '60 10000']",
    ] {
        assert_eq!(load(&file_with(text).1).unwrap(), expected, "{text}");
    }
}

#[test]
fn a_bad_file_is_explained_by_line() {
    for (line, expected) in [
        ("maxmemory_polcy = 1", "the nearest valid name is `maxmemory-policy`"),
        ("port = 70000", "bad value for `port`: argument must be between 0 and 65535"),
        ("port = [1, 2]", "`port` takes one value: 0 to 65535"),
        ("maxmemory = 256mb", "write the value of `maxmemory` in quotes"),
        ("maxmemory 256mb", "looks like a redis.conf"),
        ("hz = 2", "`hz` is set twice"),
        ("HZ = 2", "`hz` is set twice"),
        ("[server]\nport = 1", "no sections"),
        ("maxmemory = '256Mi'", "give a whole number and k, kb, m, mb, g or gb"),
        ("tls.port = 1", "no sections"),
        ("appendonly = true", "keeps no append-only file"),
        ("io = \"epoll", "not valid TOML"),
    ] {
        let error = load(&file_with(format!("# A comment\nhz = 1\n{line}\n")).1).unwrap_err();
        let error = error.to_string();
        assert!(error.contains("test.toml, line 3: ") && error.contains(expected), "{error}");
    }
}

#[test]
fn a_file_of_another_kind_is_named_as_such() {
    let conf = "\u{feff}# Redis\r\n\r\nbind 127.0.0.1 -::1\r\nsave \"\"\r\nuser ann on >it's\r\n";
    for (bytes, expected) in [
        (utf16("hz = 1\r\n"), "line 1: not UTF-8 text; save the file as UTF-8"),
        (b"hz = 1\n# Caf\xe9\n".to_vec(), "line 2: not UTF-8 text; save the file as UTF-8"),
        (conf.into(), "line 3: this looks like a redis.conf"),
        (vec![b'#'; MB as usize + 1], "is larger than 1 MiB"),
    ] {
        let error = load(&file_with(bytes).1).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_bad_flag_is_named() {
    for (line, expected) in [
        ("--prot 1", "--prot: unknown setting `prot`; the nearest valid name is `port`"),
        ("--port --hz 1", "--port: `port` takes one value"),
        ("--save 60", "Invalid save parameters"),
        ("--maxmemory 1.5gb", "give a whole number"),
        ("--dir /no/such", "`dir` must be an existing folder, and /no/such is not"),
        ("--dbfilename a/b.rdb", "just a filename"),
        ("--daemonize yes", "stays in the foreground"),
        ("--bind localhost", "IP addresses"),
        ("--shards 1025", "between 0 and 1024"),
        ("a.toml b.toml", "argument 2: expected one settings file"),
        ("/no/such.toml", "cannot read /no/such.toml"),
    ] {
        let error = start(&words(line)).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn errors_never_quote_a_password() {
    let secret = "73519";
    let files = ["requirepass #", "requirepass = #", "requirepass = \"#", "requirepas = '#'"]
        .into_iter()
        .chain(["requirepass = #####", "requirepass = ['#']"])
        .map(|text| load(&file_with(text.replace('#', secret)).1));
    let flags = ["--requirepass a #", "--requirepas=#", "--requirepas #"]
        .map(|line| start(&words(&line.replace('#', secret))));
    for result in files.chain(flags) {
        let error = result.unwrap_err();
        assert!(!format!("{error} {error:?}").contains(secret), "{error}");
    }
}

#[test]
fn help_lists_every_setting() {
    let Ok(Invocation::Print(help)) = from_command_line(["--help".into()], &machine(None)) else {
        panic!("--help printed nothing");
    };
    for (name, _) in Settings::default().entries() {
        assert!(help.contains(&format!("--{name}")), "{name}");
    }
}
