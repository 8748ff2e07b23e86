//! Libraries across cores, in snapshots, on replicas and under `maxmemory`.

use std::thread;

use potsherd_harness::{Client, Value};

use crate::MIB;
use crate::support::replication::{catch_up, follow};
use crate::support::snapshots::{Folder, check_libraries, libraries};
use crate::support::{SETUPS, Talk, client_after, eventually, on_each_server, on_each_setup};

/// It was written after the commands of `libraries`. It must never be replaced.
const FIRST_FORMAT: &[u8] = include_bytes!("../snapshots/functions-0.1.0.rdb");

#[track_caller]
fn load(client: &mut Client, code: &str) {
    let source = format!("#!lua name=lib\n{code}");
    assert_eq!(client.call(["FUNCTION", "LOAD", "REPLACE", &source]).unwrap(), Value::bulk("lib"));
}

#[test]
fn a_library_has_one_state_whichever_core_is_asked() {
    on_each_server("", |server, client| {
        let code = "local n, seen = 0, {}
            local function step() n = n + 1 return n end
            redis.register_function('count', function() return step() end)
            redis.register_function('note', function(keys) seen[#seen + 1] = keys return #seen end)
            redis.register_function('slow', function() for _ = 1, 1e6 do end return step() end)";
        load(client, code);
        let call = || {
            let mut client = server.client().unwrap();
            let calls =
                (0..25).flat_map(|n| [format!("FCALL count 1 k{n}"), format!("FCALL note 1 k{n}")]);
            let mut replies = client.run_all(calls);
            replies.push(
                client.run_all(["MULTI", "FCALL slow 0", "EXEC"])[2].as_items().unwrap()[0].clone(),
            );
            Vec::from_iter(replies.iter().step_by(2).map(|reply| reply.as_integer().unwrap()))
        };
        let mut counts = thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(call)).map(|caller| caller.join().unwrap()).concat()
        });
        counts.sort();
        assert_eq!(counts, Vec::from_iter(1..=104));
        client.check("FCALL note 0", "101");
        load(client, code);
        client.check("FCALL count 0", "1");
    });
}

#[test]
fn calls_succeed_while_their_function_is_replaced_by_one_that_needs_more_shards() {
    let version = |body| format!("redis.register_function('f', function(keys) {body} end)");
    let narrow = version("return redis.call('incr', keys[1])");
    let wide = version("redis.call('mget', 'a', 'b', 'c', 'd') return redis.call('incr', keys[1])");
    let server = SETUPS[3].builder().start().unwrap();
    let (mut loader, mut caller) = (server.client().unwrap(), server.client().unwrap());
    load(&mut loader, &narrow);
    let calls = thread::scope(|scope| {
        let loading =
            scope.spawn(|| [&wide, &narrow].repeat(25).iter().for_each(|it| load(&mut loader, it)));
        let mut calls = 0;
        while !loading.is_finished() {
            caller.load((0..10).map(|_| "FCALL f 1 key".to_owned()));
            calls += 10;
        }
        calls
    });
    caller.check("INCRBY key 0", &calls.to_string());
}

#[test]
fn a_runaway_function_is_shown_and_killed() {
    on_each_server("--busy-reply-threshold 20", |server, client| {
        let code = "local n = 0
            redis.register_function('Plain', function() while true do end end)
            redis.register_function('Stateful', function() while true do n = n + 1 end end)";
        load(client, code);
        for name in ["Plain", "Stateful"] {
            let mut runner = server.client().unwrap();
            runner.start(&format!("FCALL {name} 1 key arg"));
            eventually("the server is busy", || client.run("CLIENT ID").as_error().is_some());
            client.check("GET key", "-BUSY <*> FUNCTION KILL <*>");
            client.check("SCRIPT KILL", "-BUSY <*> FUNCTION KILL <*>");
            let call =
                format!(r#"["name", "{name}", "command", ["FCALL", "{name}", "1", "key", "arg"]"#);
            client.check(
                "FUNCTION STATS",
                &format!(r#"["running_script", {call}, "duration_ms", <20..>], <*>]"#),
            );
            client.check("FUNCTION KILL", "+OK");
            runner.check_next("-ERR Script killed by user<*>");
        }
    });
}

#[test]
fn a_top_level_is_bounded_in_time_memory_and_depth() {
    let server = SETUPS[1].builder().args(["--script-max-memory", "1mb"]).start().unwrap();
    let mut client = server.client().unwrap();
    for (code, cause) in [
        ("while true do end", "FUNCTION LOAD timeout"),
        ("local big = ('x'):rep(1e7)", "not enough memory"),
        ("local function f() ('x'):gsub('.', f) end f()", "stack overflow"),
        (
            "redis.register_function('f', redis.log) redis.register_function('F', redis.log)",
            "exists",
        ),
    ] {
        client.check(
            &format!("FUNCTION LOAD \"#!lua name=lib\\n{code}\""),
            &format!("-ERR <*>{cause}<*>"),
        );
    }
    client.check("FUNCTION LIST", "[]");
}

#[test]
fn a_library_takes_room_from_the_keys_until_it_goes() {
    let server = SETUPS[1].builder().args(["--maxmemory", "200mb"]).start().unwrap();
    let mut client = server.client().unwrap();
    let room = client.stat("maxmemory_for_keys");
    load(&mut client, "local kept = {}
        redis.register_function('keep', function() kept[#kept + 1] = ('x'):rep(1024):rep(16384 + #kept) end)");
    client.load(vec!["FCALL keep 0".to_owned(); 3]);
    assert!(client.stat("used_memory_vm_functions") > 48 * MIB);
    eventually("the keys have less room", || client.stat("maxmemory_for_keys") < room - 32 * MIB);
    client.check("FUNCTION DELETE lib", "+OK");
    eventually("the library is freed", || client.stat("used_memory_vm_functions") < 2 * MIB);
}

#[test]
fn the_first_snapshot_with_libraries_loads_and_is_saved_again() {
    on_each_setup(|setup| {
        let folder = Folder::holding(FIRST_FORMAT);
        for count in ["1", "2"] {
            let (_server, mut client) = folder.start(setup.builder(), "");
            check_libraries(&mut client);
            client.check("FCALL bump 1 n", count);
            client.check("SAVE", "+OK");
        }
    });
}

#[test]
fn a_restore_is_whole_or_nothing() {
    let server = SETUPS[1].builder().start().unwrap();
    let mut client = server.client().unwrap();
    client.load(libraries());
    let payload = client.run("FUNCTION DUMP");
    let restore = |client: &mut Client, policy: &str| {
        let words = [b"FUNCTION", &b"RESTORE"[..], payload.as_bytes().unwrap(), policy.as_bytes()];
        client.call(words).unwrap().as_error().map(String::from)
    };
    client.check("FUNCTION DELETE counters", "+OK");
    assert_eq!(restore(&mut client, "APPEND").unwrap(), "ERR Library texts already exists");
    client.check("FCALL bump 1 n", "-ERR Function not found");
    load(&mut client, "redis.register_function('BUMP', function() return 7 end)");
    assert_eq!(restore(&mut client, "REPLACE").unwrap(), "ERR Function bump already exists");
    client.check("FCALL bump 1 n", "7");
    for policy in ["FLUSH", "REPLACE"] {
        assert_eq!(restore(&mut client, policy), None);
        check_libraries(&mut client);
    }
}

#[test]
fn a_replica_has_its_primarys_libraries_and_no_others() {
    let [primary, replica] = [1, 3].map(|setup| SETUPS[setup].builder().start().unwrap());
    let [counters, texts] = libraries();
    let (mut leader, mut follower) =
        (client_after(&primary, &[&counters]), replica.client().unwrap());
    load(&mut follower, "redis.register_function('own', function() end)");
    follow(&replica, &primary);
    leader.load([texts, "FCALL bump 1 n".into()]);
    leader.check("FUNCTION DELETE missing", "-ERR Library not found");
    catch_up(&replica, &primary);
    check_libraries(&mut follower);
    follower.check("GET n", "\"1\"");
    follower.check("FCALL bump 1 n", "-READONLY <*>");
    follower.check("FUNCTION FLUSH", "-READONLY <*>");
    leader.check("FUNCTION FLUSH", "+OK");
    catch_up(&replica, &primary);
    follower.check("FUNCTION LIST", "[]");
    assert_eq!(leader.stat("sync_full"), 1);
}
