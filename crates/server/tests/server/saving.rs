//! When the snapshot file is written, and what happens when it cannot be.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use potsherd_harness::{Server, Signal, Value};

use crate::support::snapshots::{
    Folder, await_save, check_contents, contents, every_type, stops_cleanly,
};
use crate::support::{PATIENCE, POTSHERD, SETUPS, Talk, eventually, on_each_server, on_each_setup};

const HOURLY: &str = "--save 3600 1";

#[test]
fn every_type_comes_back_at_another_shard_count() {
    on_each_setup(|setup| {
        let folder = Folder::new();
        let (_first, mut client) = folder.start(setup.builder(), "");
        client.load(every_type(true));
        client.check("SAVE", "+OK");
        let (_second, mut other) = folder.start(setup.builder(), "--shards 2");
        check_contents(&mut other, &contents(&mut client));
        for key in ["list", "long-list", "wide-integers", "set", "large-set", "timed-hash", "hash"]
        {
            let encoding = format!("OBJECT ENCODING {key}");
            assert_eq!(other.text(&encoding), client.text(&encoding), "{key}");
        }
        assert_eq!(other.stat("rdb_changes_since_last_save"), 0);
        assert_eq!(folder.names(), ["dump.rdb"]);
        assert_eq!(fs::metadata(folder.file()).unwrap().permissions().mode() & 0o077, 0);
    });
}

#[test]
fn info_follows_saves_and_the_changes_since() {
    on_each_server("", |_, client| {
        client.check("MSET a 1 b 2 c 3", "+OK");
        assert_eq!(client.stat("rdb_changes_since_last_save"), 3);
        let replies = client.run_all(["BGSAVE", "SET d 4", "BGSAVE", "SAVE"]);
        assert_eq!(replies[0].as_str(), Some("Background saving started"));
        // The first may have ended already.
        for refusal in replies.iter().filter_map(Value::as_error) {
            assert_eq!(refusal, "ERR Background save already in progress");
        }
        await_save(client);
        client.run_all(["SAVE", "SET e 5"]);
        assert_eq!(client.stat("rdb_changes_since_last_save"), 1);
        assert_eq!(client.number("LASTSAVE") as u64, client.stat("rdb_last_save_time"));

        let saves = client.stat("rdb_saves");
        client.run_all(["MULTI", "BGSAVE", "SET f 6"]);
        client.check("EXEC", "[+Background saving scheduled, +OK]");
        await_save(client);
        assert_eq!(client.stat("rdb_saves"), saves + 1);
        assert_eq!(client.stat("rdb_changes_since_last_save"), 0);
    });
}

#[test]
fn the_schedule_saves_once_there_are_enough_changes() {
    let folder = Folder::new();
    let (_server, mut client) = folder.start(SETUPS[1].builder(), "--save 3600 1 1 3");
    client.check("MSET a 1 b 2 c 3", "+OK");
    eventually("the schedule has saved", || client.stat("rdb_saves") == 1);
    folder.start(SETUPS[0].builder(), "").1.check("DBSIZE", "3");

    client.check("CONFIG SET save \"3600 1\"", "+OK");
    client.check("FLUSHALL", "+OK");
    eventually("the flush is saved", || client.stat("rdb_saves") == 2);
    folder.start(SETUPS[0].builder(), "").1.check("DBSIZE", "0");
}

#[test]
fn a_stop_saves_as_the_settings_and_options_say() {
    for (flags, stop, is_saved) in [
        (HOURLY, Ok("SHUTDOWN"), true),
        (HOURLY, Ok("SHUTDOWN NOSAVE"), false),
        (HOURLY, Err(Signal::SIGTERM), true),
        (HOURLY, Err(Signal::SIGINT), true),
        ("", Ok("SHUTDOWN SAVE"), true),
        ("", Ok("SHUTDOWN"), false),
        ("", Err(Signal::SIGTERM), false),
    ] {
        let folder = Folder::new();
        let (mut server, mut client) = folder.start(SETUPS[1].builder(), flags);
        client.check("SET key value", "+OK");
        match stop {
            Ok(command) => client.start(command),
            Err(signal) => server.signal(signal).unwrap(),
        }
        client.check_closed("");
        stops_cleanly(&mut server);
        assert_eq!(folder.names().len(), usize::from(is_saved), "{flags} {stop:?}");
        let keys = folder.start(SETUPS[2].builder(), "").1.number("DBSIZE");
        assert_eq!(keys, i64::from(is_saved), "{flags} {stop:?}");
    }
}

#[test]
fn no_write_is_acknowledged_after_the_last_save() {
    on_each_setup(|setup| {
        let folder = Folder::new();
        let (mut server, mut client) = folder.start(setup.builder(), HOURLY);
        client.load((0..2000).map(|n| format!("SET k{n} <500*v>")));
        let mut writer = server.client().unwrap();
        let writes = std::thread::spawn(move || {
            let replies = std::iter::repeat_with(|| writer.call(["INCR", "count"]));
            replies.map_while(|reply| reply.ok()?.as_integer()).last()
        });
        eventually("the writer has begun", || client.number("EXISTS count") == 1);
        client.run_all(["BGSAVE"]);
        client.start("SHUTDOWN");
        stops_cleanly(&mut server);
        let acknowledged = writes.join().unwrap().unwrap();
        let saved = folder.start(setup.builder(), "").1.number("INCRBY count 0");
        assert!(saved >= acknowledged, "{saved} of {acknowledged}");
        assert_eq!(folder.names(), ["dump.rdb"]);
    });
}

#[test]
fn a_signal_kills_a_script_to_save_unless_that_has_written() {
    for (first, is_saved) in [("get", true), ("del", false)] {
        let (folder, flags) = (Folder::new(), "--busy-reply-threshold 10 --shutdown-timeout 0");
        let (mut server, mut client) =
            folder.start(SETUPS[1].builder(), &format!("{HOURLY} {flags}"));
        client.start(&format!("EVAL \"redis.call('{first}', 'k') while true do end\" 0"));
        let mut other = server.client().unwrap();
        eventually("the script is busy", || other.run("CLIENT ID").as_error().is_some());
        server.signal(Signal::SIGTERM).unwrap();
        assert_eq!(server.wait_for_exit(PATIENCE).unwrap().success(), is_saved);
        assert_eq!(folder.file().exists(), is_saved);
    }
}

/// A limit on the size of files stands in for a full disk.
#[test]
fn a_failed_save_keeps_the_last_file_and_is_reported() {
    let folder = Folder::new();
    let limited = SETUPS[1].builder().wrapper(["prlimit", "--fsize=100000"]);
    let (mut server, mut client) = folder.start(limited, HOURLY);
    client.run_all(["SET small value", "SAVE", "SET large <200000*v>"]);
    let good = folder.bytes();

    client.check("SAVE", "-ERR Cannot save: File too large<*>");
    assert_eq!(client.info_field("rdb_last_bgsave_status").unwrap(), "err");
    assert!(server.log().unwrap().contains("cannot save the snapshot"));
    client.check("GET small", "\"value\"");
    client.check("DEL large", "-MISCONF <*>");
    client.check("EVAL \"return redis.call('del', 'large')\" 0", "-MISCONF <*>");
    client.check("SHUTDOWN", "-ERR Errors trying to SHUTDOWN. Check logs.");
    assert_eq!((folder.names(), folder.bytes()), (vec!["dump.rdb".into()], good.clone()));

    client.check("CONFIG SET stop-writes-on-bgsave-error no", "+OK");
    client.check("DEL large", "1");
    client.check("CONFIG SET stop-writes-on-bgsave-error yes", "+OK");
    eventually("a save works", || {
        client.run("SAVE") == Value::ok() && client.run("SET large <200000*v>") == Value::ok()
    });

    server.signal(Signal::SIGTERM).unwrap();
    assert_eq!(server.wait_for_exit(PATIENCE).unwrap().code(), Some(1));
    assert!(server.log().unwrap().contains("stopped without saving"));
    folder.start(SETUPS[0].builder(), "").1.check("KEYS *", "[\"small\"]");
}

#[test]
fn a_kill_at_any_moment_leaves_a_whole_file_and_no_litter() {
    let folder = Folder::new();
    for round in 0..4 {
        let (mut server, mut client) = folder.start(SETUPS[1].builder(), "");
        if round == 0 {
            client.load((0..200).map(|n| format!("SET k{n} <50000*v>")).chain(["SAVE".into()]));
        }
        client.check("DBSIZE", "200");
        client.check("BGSAVE", "+Background saving started");
        // Ever later in the save, unless that is over already.
        while client.stat("rdb_bgsave_in_progress") == 1 && unfinished_bytes(&folder) <= round << 21
        {
        }
        server.signal(Signal::SIGKILL).unwrap();
        server.wait_for_exit(PATIENCE).unwrap();
    }
    folder.start(SETUPS[0].builder(), "").1.check("DBSIZE", "200");
    assert_eq!(unfinished_bytes(&folder), 0);
}

fn unfinished_bytes(folder: &Folder) -> u64 {
    let others = folder.names().into_iter().filter(|name| name != "dump.rdb");
    others.flat_map(|name| fs::metadata(folder.0.path().join(name))).map(|it| it.len()).sum()
}

#[test]
fn a_folder_that_cannot_be_written_stops_start_up_only_with_saving_on() {
    // Not even root can make a file there.
    let potsherd = || Server::builder(POTSHERD).args(["--dir", "/proc"]);
    for flags in [HOURLY, "--warm-restart yes"] {
        let log = potsherd().args(flags.split(' ')).start().unwrap_err().to_string();
        assert!(log.contains("cannot write snapshots in \"/proc\""), "{log}");
    }
    potsherd().start().unwrap().client().unwrap().check("SAVE", "-ERR Cannot save: <*>");
}

#[test]
fn a_warm_restart_survives_a_clean_stop_and_no_crash() {
    let (folder, flags) = (Folder::new(), "--warm-restart yes --save 1 0");
    let (mut server, mut client) = folder.start(SETUPS[1].builder(), flags);
    client.check("SET entry stale", "+OK");
    client.check("BGSAVE", "-ERR With warm-restart on, <*>");
    server.signal(Signal::SIGTERM).unwrap();
    stops_cleanly(&mut server);

    let (mut server, mut client) = folder.start(SETUPS[3].builder(), flags);
    assert!(folder.names().is_empty());
    client.check("GETDEL entry", "\"stale\"");
    client.run_all(["FLUSHALL", "SET entry newer"]);
    await_save(&mut client);
    server.signal(Signal::SIGKILL).unwrap();
    server.wait_for_exit(PATIENCE).unwrap();
    assert!(folder.names().is_empty());
}
