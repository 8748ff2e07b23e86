//! DEBUG, and the reports that need something to report.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use potsherd_harness::{Server, Signal};

use crate::support::snapshots::{check_contents, check_libraries, contents, every_type, libraries};
use crate::support::{SETUPS, Talk, eventually, on_each_setup};

fn start() -> Server {
    SETUPS[1].builder().args(["--enable-debug-command", "local", "--hz", "500"]).start().unwrap()
}

#[test]
fn a_reload_keeps_everything_and_lets_writes_go_on() {
    let server = start();
    let mut client = server.client().unwrap();
    client.load(every_type(true).into_iter().chain(libraries()));
    let before = contents(&mut client);
    client.check("DEBUG RELOAD", "+OK");
    assert_eq!(client.stat("rdb_last_load_keys_loaded"), before.len() as u64);
    check_contents(&mut client, &before);
    check_libraries(&mut client);
    client.check("SET after 1", "+OK");
    client.check("DEBUG OBJECT plain", "+<*> encoding:embstr serializedlength:6");
    client.check("DEBUG RELOAD NOSAVE", "-ERR <*>no options<*>");
}

#[test]
fn the_sampler_can_be_stopped_and_a_sleep_is_a_spike() {
    let server = start();
    let mut client = server.client().unwrap();
    let setup =
        ["DEBUG SET-ACTIVE-EXPIRE 0", "SET k v PX 1", "CONFIG SET latency-monitor-threshold 40"];
    client.load(setup.map(String::from));
    client.check("DEBUG SLEEP 0.05", "+OK");
    client.check("BLPOP nothing 0.05", "nil-array");
    client.check("DBSIZE", "1");
    client.check("LATENCY GRAPH command", r##""command - high <50..> ms<*> ms<*>#<*>""##);
    client.check("LATENCY DOCTOR", r#""command: <1..> recent spikes<*>""#);
    client.check("DEBUG SET-ACTIVE-EXPIRE 1", "+OK");
    eventually("the key has gone", || client.number("DBSIZE") == 0);
}

#[test]
fn scripts_see_every_type_of_reply() {
    let server = start();
    let mut client = server.client().unwrap();
    let script = |kind| {
        format!("EVAL \"redis.setresp(3) return redis.call('debug', 'protocol', '{kind}')\" 0")
    };
    client.check(&script("true"), "-ERR This Redis command is not allowed from script<*>");
    client.load(["DEBUG SET-DISABLE-DENY-SCRIPTS 1".into(), "HELLO 3".into()]);
    for (kind, expected) in [
        ("true", "true"),
        ("double", "double(3.141)"),
        ("verbatim", "txt\"This is<*>"),
        ("attrib", "\"Some real reply following the attribute\""),
        ("other", "-ERR Wrong protocol type name<*>"),
    ] {
        client.check(&script(kind), expected);
    }
}

#[test]
fn the_doctor_notices_a_peak_that_has_passed() {
    let server = start();
    let mut client = server.client().unwrap();
    client.load(["SETRANGE big 50000000 x", "MEMORY STATS", "DEL big"].map(String::from));
    eventually("it is noticed", || {
        client.text("MEMORY DOCTOR").contains("MiB more were in use at the peak")
    });
}

#[test]
fn a_scan_removes_expired_keys_and_a_swap_does_not_revive_them() {
    let server = start();
    let mut client = server.client().unwrap();
    let setup = [
        "DEBUG SET-ACTIVE-EXPIRE 0",
        "SET a v PX 1",
        "SET b v PX 1",
        "SET c v",
        "DEBUG SLEEP 0.01",
    ];
    client.load(setup.map(String::from));
    client.load(["SELECT 1", "WATCH a", "SWAPDB 0 1", "MULTI", "DBSIZE"].map(String::from));
    client.check("EXEC", "[2]");
    client.check("SCAN 0", r#"["0", ["c"]]"#);
    client.check("DBSIZE", "1");
}

#[test]
fn time_stands_still_in_a_short_script() {
    let server = start();
    let mut client = server.client().unwrap();
    client.check("DEBUG SET-DISABLE-DENY-SCRIPTS 1", "+OK");
    let script = "local before = redis.call('time') redis.call('debug', 'sleep', 0.002) \
                  return before[2] == redis.call('time')[2]";
    client.check(&format!("EVAL \"{script}\" 0"), "1");
}

#[test]
fn a_panic_on_a_shard_ends_the_whole_process() {
    on_each_setup(|setup| {
        let without_core_file = ["sh", "-c", "ulimit -c 0 && exec \"$@\"", "sh"];
        let builder = setup.builder().wrapper(without_core_file);
        let mut server = builder.args(["--enable-debug-command", "yes"]).start().unwrap();
        server.client().unwrap().send(["DEBUG", "PANIC"]).unwrap();
        let status = server.wait_for_exit(Duration::from_secs(30)).unwrap();
        assert_eq!(status.signal(), Some(Signal::SIGABRT as i32));
        assert!(server.log().unwrap().contains("DEBUG PANIC was called"));
    });
}
