//! BUSY, SCRIPT KILL, and what goes on while a script runs.

use std::thread;
use std::time::Duration;

use potsherd_harness::{Client, Server, Signal};

use crate::support::{PATIENCE, SETUPS, Talk, eventually, notation, on_each_server, on_each_setup};

const SOON_BUSY: &str = "--busy-reply-threshold 20";
const FOREVER: &str = "while true do end";
const KILLED: &str = "-ERR Script killed by user with SCRIPT KILL...<*>";

/// Starts a script on a new connection.
fn start(server: &Server, body: &str, keys: &[&str]) -> Client {
    let mut runner = server.client().unwrap();
    runner.send(["EVAL", body, &keys.len().to_string()].iter().chain(keys)).unwrap();
    runner
}

/// The probe needs no shard, so it is never queued behind the script.
fn wait_until_busy(client: &mut Client) {
    let is_busy = |error: &str| error.starts_with("BUSY");
    eventually("the server is busy", || client.run("CLIENT ID").as_error().is_some_and(is_busy));
}

#[track_caller]
fn check_reply(client: &mut Client, pattern: &str) {
    let reply = notation::render(&client.read().unwrap());
    assert!(notation::matches(pattern, &reply), "{reply} is not {pattern}");
}

#[test]
fn a_runaway_script_gives_busy_until_it_is_killed() {
    on_each_server(SOON_BUSY, |server, client| {
        for body in [
            FOREVER,
            "while true do redis.call('get', 'undeclared') end",
            "while true do pcall(function() while true do end end) end",
            "local function f() while true do end end while true do xpcall(f, f) end",
            "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
            "local function f(n) for _ = 1, 9 do if n > 0 then coroutine.wrap(f)(n - 1) end end end f(50)",
        ] {
            let mut runner = start(server, body, &["key"]);
            wait_until_busy(client);
            // Connections are dealt to the cores in turn, so this reaches all of them.
            for mut other in (0..4).map(|_| server.client().unwrap()) {
                other.check("GET key", "-BUSY Redis is busy running a script. <*>");
            }
            client.check("SHUTDOWN", "-BUSY <*>");
            client.check("SCRIPT KILL", "+OK");
            check_reply(&mut runner, KILLED);
            runner.check(r#"EVAL "return 1" 1 key"#, "1");
            client.check("SCRIPT KILL", "-NOTBUSY <*>");
        }
    });
}

#[test]
fn a_killed_script_does_not_end_its_transaction() {
    on_each_server(SOON_BUSY, |server, client| {
        let mut runner = server.client().unwrap();
        runner.run_all(["MULTI", &format!(r#"EVAL "{FOREVER}" 0"#), "INCR after"]);
        runner.send(["EXEC"]).unwrap();
        wait_until_busy(client);
        client.check("MULTI", "+OK");
        client.check("INCR refused", "-BUSY <*>");
        client.check("EXEC", "-EXECABORT <*>BUSY <*>");
        client.check("SCRIPT KILL", "+OK");
        check_reply(&mut runner, &format!("[{KILLED}, 1]"));
    });
}

#[test]
fn a_script_that_has_written_ends_only_with_the_server() {
    on_each_setup(|setup| {
        for by_signal in [false, true] {
            let mut server = setup.builder().args(SOON_BUSY.split(' ')).start().unwrap();
            let _runner = start(&server, &format!("redis.call('set', 'k', 1) {FOREVER}"), &[]);
            let mut client = server.client().unwrap();
            wait_until_busy(&mut client);
            client.check("SCRIPT KILL", "-UNKILLABLE <*>");
            match by_signal {
                true => server.signal(Signal::SIGTERM).unwrap(),
                false => client.send(["SHUTDOWN", "NOSAVE"]).unwrap(),
            }
            assert!(server.wait_for_exit(PATIENCE).unwrap().success());
        }
    });
}

#[test]
fn before_the_threshold_commands_wait_for_the_script() {
    on_each_server("--busy-reply-threshold 0", |server, client| {
        let body =
            "redis.call('incr', KEYS[1]) for _ = 1, 3e7 do end return redis.call('incr', KEYS[1])";
        let mut runner = start(server, body, &["key"]);
        eventually("it has run", || match notation::render(&client.run("GET key")).as_str() {
            "nil" => false,
            value => {
                assert_eq!(value, r#""2""#);
                true
            }
        });
        check_reply(&mut runner, "2");
    });
}

#[test]
fn other_shards_answer_while_a_proved_script_runs() {
    for setup in SETUPS.into_iter().filter(|setup| setup.shards > 1) {
        let server = setup.builder().args(["--busy-reply-threshold", "0"]).start().unwrap();
        let mut client = server.client().unwrap();
        let keys_on_first_shard = |client: &mut Client| client.info_field("shard0").unwrap();
        let mut key_on = |wanted: &str| {
            let mut keys = (0..1000).map(|index| format!("key:{index}"));
            keys.find(|key| {
                client.run_all(["FLUSHALL", &format!("SET {key} 1")]);
                keys_on_first_shard(&mut client).starts_with(wanted)
            })
        };
        let (held, free) = (key_on("keys=1").unwrap(), key_on("keys=0").unwrap());

        let mut runner = start(&server, "while true do redis.call('get', KEYS[1]) end", &[&held]);
        // Without a BUSY reply, nothing shows that the script has started but the kill at the end.
        thread::sleep(Duration::from_millis(500));
        for mut other in (0..setup.shards).map(|_| server.client().unwrap()) {
            other.check(&format!(r#"EVAL "return redis.call('incr', KEYS[1])" 1 {free}"#), "<2..>");
            other.check(&format!("EXISTS {free}"), "1");
        }
        eventually("it is killed", || client.run("SCRIPT KILL").as_error().is_none());
        check_reply(&mut runner, KILLED);
    }
}
