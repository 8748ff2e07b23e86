//! Starting from a snapshot file.

use std::fs::File;
use std::io::Write;

use nix::sys::stat::Mode;
use potsherd_harness::{Error, Signal};

use crate::MIB;
use crate::support::snapshots::{
    FAR, Folder, check_contents, contents, contents_of_every_type, stops_cleanly,
};
use crate::support::{SETUPS, Talk, client_after, eventually, notation, on_each_setup};

/// Version 0.1.0 wrote it after the commands of `every_type(true)`. It must never be replaced.
const FIRST_FORMAT: &[u8] = include_bytes!("../snapshots/every-type-0.1.0.rdb");

fn saved_after(flags: &str, commands: impl IntoIterator<Item = String>) -> Folder {
    let folder = Folder::new();
    let (_server, mut client) = folder.start(SETUPS[1].builder(), flags);
    client.load(commands);
    client.check("SAVE", "+OK");
    folder
}

#[track_caller]
fn check_refusal(bytes: &[u8], flags: &str, cause: &str) {
    let folder = Folder::holding(bytes);
    let builder = folder.using(SETUPS[1].builder(), flags).args(["--warm-restart", "yes"]);
    let Err(Error::Exited { status, log }) = builder.start() else { panic!("it took: {cause}") };
    assert_eq!(status.code(), Some(1), "{log}");
    assert!(log.contains("dump.rdb") && log.contains(cause), "{log}");
    assert!(folder.bytes() == bytes && folder.names().len() == 1);
}

#[test]
fn the_snapshot_of_the_first_version_loads() {
    let expected = contents_of_every_type(true);
    on_each_setup(|setup| {
        let folder = Folder::holding(FIRST_FORMAT);
        let (_server, mut client) = folder.start(setup.builder(), "");
        check_contents(&mut client, &expected);
    });
}

#[test]
fn values_that_take_many_steps_to_load_come_back_whole() {
    let folder = Folder::new();
    let (_first, mut client) = folder.start(SETUPS[1].builder(), "");
    let fill = format!(
        "EVAL \"for n = 1, 4500 do redis.call('rpush', 'list', n) redis.call('sadd', 'set', n) \
         redis.call('zadd', 'zset', n % 7, n) redis.call('hset', 'hash', n, n) \
         redis.call('hpexpireat', 'hash', {FAR} + n, 'fields', 1, n - n % 2) end\" 0"
    );
    let rest = [format!("PEXPIREAT zset {FAR}"), "SET string <600000*v>".into(), "SAVE".into()];
    client.load([fill].into_iter().chain(rest));
    let (_second, mut other) = folder.start(SETUPS[3].builder(), "");
    check_contents(&mut other, &contents(&mut client));
}

#[test]
fn a_file_that_cannot_be_loaded_stops_start_up_and_is_left_alone() {
    let mut flipped = FIRST_FORMAT.to_vec();
    flipped[FIRST_FORMAT.windows(9).position(|text| text == b"elsewhere").unwrap()] ^= 1;
    check_refusal(&flipped, "", "checksum does not match");
    check_refusal(&FIRST_FORMAT[..FIRST_FORMAT.len() - 1], "", "cut short");
    check_refusal(FIRST_FORMAT, "--databases 4", "keys in database 9, and `databases` is 4");
    for (bytes, cause) in [
        (&b""[..], "cut short"),
        (b"maxmemory = 1\n", "not in the RDB format"),
        (b"REDIS0099", "RDB version 99"),
        (b"REDIS0014\x1c\x03log\x00", "an array, which this server does not support"),
        (b"REDIS0014\x1c\x03log\x00", "in the key \"log\""),
        (b"REDIS0011\xf5\x01f\xff\0\0\0\0\0\0\0\0", "a library of functions that does not load"),
        (b"REDIS0011\x00\x01k\x01a\xf5\x01f\xff\0\0\0\0\0\0\0\0", "a library comes after a key"),
        (b"REDIS0011\x00\x01k\x80\x7f\xff\xff\xff", "cut short"),
        (b"REDIS0011\x00\x01k\x01a\x00\x01k\x01b\xff\0\0\0\0\0\0\0\0", "the same key twice"),
        (b"REDIS0011\x02\x01k\x02\x011\xc0\x01\xff\0\0\0\0\0\0\0\0", "the same member twice"),
        (
            b"REDIS0011\x02\x01k\x04\x01a\x01b\x01c\x01a\xff\0\0\0\0\0\0\0\0",
            "the same member twice",
        ),
        // It claims 2^63 keys.
        (b"REDIS0011\xfb\x81\x80\0\0\0\0\0\0\0\x00\x00\x01k\x01v", "cut short"),
    ] {
        check_refusal(bytes, "", cause);
    }
}

/// A pipe in place of the file keeps the server loading for as long as the test likes.
#[test]
fn clients_get_loading_and_a_stop_meanwhile_saves_nothing() {
    for is_interrupted in [false, true] {
        let folder = Folder::new();
        nix::unistd::mkfifo(&folder.file(), Mode::S_IRWXU).unwrap();
        let mut server = folder.using(SETUPS[1].builder(), "--save 3600 1").spawn().unwrap();
        let mut pipe = File::options().write(true).open(folder.file()).unwrap();
        let (start, end) = FIRST_FORMAT.split_at(FIRST_FORMAT.len() / 2);
        pipe.write_all(start).unwrap();

        let mut client = client_after(&server, &["SELECT 9"]);
        for command in ["GET plain", "SET a b", "PING", "BGSAVE", "EVAL return 0"] {
            client.check(command, "-LOADING Redis is loading the dataset in memory");
        }
        assert_eq!(client.stat("loading"), 1);
        if is_interrupted {
            server.signal(Signal::SIGTERM).unwrap();
            stops_cleanly(&mut server);
            assert!(!folder.file().is_file());
            continue;
        }
        pipe.write_all(end).unwrap();
        eventually("it has loaded", || client.stat("loading") == 0);
        client.check("GET plain", "\"elsewhere\"");
    }
}

#[test]
fn deadlines_are_absolute_and_expired_keys_are_left_out() {
    let file = b"REDIS0012\
        \xfc\x01\0\0\0\0\0\0\0\x00\x04gone\x01v\
        \xfd\x00\x28\x6b\xee\x00\x07seconds\x01v\
        \x18\x06fields\x01\0\0\0\0\0\0\0\x02\x01\x04gone\x01v\x00\x04kept\x01v\
        \x02\x05empty\x00\xff\0\0\0\0\0\0\0\0";
    let (_server, mut client) = Folder::holding(file).start(SETUPS[1].builder(), "");
    client.check("DBSIZE", "2");
    client.check("EXPIRETIME seconds", "4000000000");
    client.check("HKEYS fields", "[\"kept\"]");
    assert_eq!(client.stat("rdb_last_load_keys_expired"), 1);
}

#[test]
fn how_keys_were_used_comes_back() {
    for (policy, option, question, answer) in [
        ("allkeys-lru", "IDLETIME 5000", "IDLETIME", "<5000..5100>"),
        ("allkeys-lfu", "FREQ 77", "FREQ", "<75..77>"),
    ] {
        let (folder, flags) = (Folder::new(), format!("--maxmemory-policy {policy}"));
        let (_first, mut client) = folder.start(SETUPS[1].builder(), &flags);
        client.check("SET model v", "+OK");
        let value = notation::render(&client.run("DUMP model"));
        client.load([format!("RESTORE key 0 {value} {option}"), "SAVE".into()]);
        folder
            .start(SETUPS[0].builder(), &flags)
            .1
            .check(&format!("OBJECT {question} key"), answer);
    }
}

#[test]
fn a_snapshot_beyond_maxmemory_is_evicted_whole_key_by_whole_key_or_refused() {
    let strings = (0..3000).map(|n| format!("SET k{n} <2000*v>"));
    let lists = (0..30 * 20).map(|n| format!("RPUSH list{} {}", n % 30, "<99*v> ".repeat(100)));
    let folder = saved_after("", strings.chain(lists));
    on_each_setup(|setup| {
        let flags = "--maxmemory 4mb --maxmemory-policy allkeys-random";
        let (_server, mut client) = folder.start(setup.builder(), flags);
        assert!((2 * MIB..=4 * MIB).contains(&client.stat("used_memory")));
        assert_eq!(client.stat("evicted_keys").min(1), 1);
        for length in (0..30).map(|n| client.number(&format!("LLEN list{n}"))) {
            assert!(length == 0 || length == 2000, "a list has {length} elements");
        }
    });
    for policy in ["noeviction", "volatile-lru"] {
        let flags = format!("--maxmemory 4mb --maxmemory-policy {policy}");
        check_refusal(&folder.bytes(), &flags, "does not fit in `maxmemory`");
    }
}

#[test]
fn a_full_server_loads_its_own_snapshot() {
    on_each_setup(|setup| {
        let (folder, flags) = (Folder::new(), "--maxmemory 4mb");
        let (_first, mut client) = folder.start(setup.builder(), flags);
        let mut batches =
            (0..).map(|batch| (0..100).map(move |n| format!("SET k{batch}-{n} <200*v>")));
        while client.run_all(batches.next().unwrap()).iter().all(|it| it.as_error().is_none()) {}
        client.check("SAVE", "+OK");
        let (_second, mut other) = folder.start(setup.builder(), flags);
        assert_eq!(other.number("DBSIZE"), client.number("DBSIZE"));
    });
}
