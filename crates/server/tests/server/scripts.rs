//! Scripts: atomicity, the cache, the sandbox and memory.

use std::thread;

use potsherd_harness::{Client, Server, Value};

use crate::MIB;
use crate::support::{POTSHERD, Talk, eventually, notation, on_each_server};

fn eval(client: &mut Client, body: &str) -> String {
    notation::render(&client.call(["EVAL", body, "0"]).unwrap())
}

#[track_caller]
fn check_eval(client: &mut Client, body: &str, pattern: &str) {
    let reply = eval(client, body);
    assert!(notation::matches(pattern, &reply), "{body} gave {reply}, not {pattern}");
}

/// One shard has one machine, so each script runs where the last one did.
fn one_shard(flags: &str) -> (Server, Client) {
    let flags = ["--shards", "1"].into_iter().chain(flags.split_whitespace());
    let server = Server::builder(POTSHERD).args(flags).start().unwrap();
    let client = server.client().unwrap();
    (server, client)
}

#[test]
fn transfers_between_shards_are_atomic() {
    const DECLARED: &str = "redis.call('decr', KEYS[1]) redis.call('incr', KEYS[2])";
    const UNDECLARED: &str = "redis.call('decr', ARGV[1]) redis.call('incr', ARGV[2])";
    // It is paused between its two writes.
    const SLOW: &str =
        "redis.call('decr', ARGV[1]) for _ = 1, 5e5 do end redis.call('incr', ARGV[2])";
    on_each_server("", |server, auditor| {
        let accounts: Vec<_> = (0..8).map(|index| format!("account:{index}")).collect();
        auditor.load(accounts.iter().map(|account| format!("SET {account} 100")));
        let transfer = |(body, keys, count): (&str, &str, usize)| {
            let mut client = server.client().unwrap();
            for step in 0..count {
                let (from, to) = (&accounts[step % 8], &accounts[step % 7]);
                assert!(client.call(["EVAL", body, keys, from, to]).unwrap().is_null());
            }
        };
        thread::scope(|scope| {
            let kinds = [(DECLARED, "2", 400), (UNDECLARED, "0", 400), (SLOW, "0", 20)];
            let writers = kinds.map(|kind| scope.spawn(move || transfer(kind)));
            while !writers.iter().all(|writer| writer.is_finished()) {
                let balances = auditor.run(&format!("MGET {}", accounts.join(" ")));
                let amount = |balance: &Value| balance.as_str().unwrap().parse::<i64>().unwrap();
                assert_eq!(balances.as_items().unwrap().iter().map(amount).sum::<i64>(), 800);
            }
        });
    });
}

#[test]
fn a_script_wakes_a_blocked_client_only_when_it_ends() {
    on_each_server("", |server, client| {
        let mut waiter = server.client().unwrap();
        waiter.send(["BLPOP", "jobs", "0"]).unwrap();
        eventually("it blocks", || client.stat("blocked_clients") == 1);
        check_eval(
            client,
            "redis.call('rpush', 'jobs', 'a') return redis.call('llen', 'jobs')",
            "1",
        );
        assert_eq!(notation::render(&waiter.read().unwrap()), r#"["jobs", "a"]"#);
    });
}

#[test]
fn the_least_recently_used_of_500_scripts_is_evicted() {
    on_each_server("", |server, client| {
        let sha1 = |client: &mut Client, body: &str| {
            client.text(&format!(r#"EVAL "return redis.sha1hex(ARGV[1])" 0 "{body}""#))
        };
        let [loaded, used, unused] = [0, 1, 2].map(|n| sha1(client, &format!("return {n}")));
        client.check("SCRIPT FLUSH", "+OK");
        client.run(r#"SCRIPT LOAD "return 0""#);
        let mut other = server.client().unwrap();
        for number in 1..=600 {
            check_eval(client, &format!("return {number}"), &number.to_string());
            other.check(&format!("EVALSHA {used} 0"), "1");
        }
        other.check(&format!("SCRIPT EXISTS {loaded} {used} {unused}"), "[1, 1, 0]");
        other.check(&format!("EVALSHA {unused} 0"), "-NOSCRIPT <*>");
        assert_eq!(client.stat("number_of_cached_scripts"), 501);
        assert_eq!(client.stat("evicted_scripts"), 100);
        client.check("SCRIPT FLUSH", "+OK");
        other.check(&format!("EVALSHA {used} 0"), "-NOSCRIPT <*>");
    });
}

#[test]
fn nothing_outside_lua_can_be_reached() {
    let (_server, mut client) = one_shard("");
    for name in "io debug package require dofile loadfile print getfenv setfenv newproxy".split(' ')
    {
        check_eval(&mut client, &format!("return {name}"), "-ERR <*>nonexistent global<*>");
    }
    check_eval(
        &mut client,
        "local n = {} for k in pairs(os) do n[#n + 1] = k end return n",
        r#"["clock"]"#,
    );
    let dump = "local code = string.dump(function() return 1 end)";
    check_eval(&mut client, &format!("{dump} return type((loadstring(code)))"), r#""nil""#);
    let reader = "function() local piece = code code = nil return piece end";
    check_eval(&mut client, &format!("{dump} return type((load({reader})))"), r#""nil""#);
    let bytecode = client.call(["EVAL", &format!("{dump} return code"), "0"]).unwrap();
    let reply = client.call([b"EVAL", bytecode.as_bytes().unwrap(), b"0"]).unwrap();
    assert!(reply.as_error().unwrap().starts_with("ERR Error compiling script"));
    check_eval(&mut client, "return loadstring('return io')()", "-ERR <*>nonexistent global<*>");
}

#[test]
fn one_script_cannot_affect_another() {
    let (_server, mut client) = one_shard("");
    for attempt in [
        "for _, t in pairs({_G, redis, string, cjson}) do pcall(rawset, t, 'mark', 1) end",
        "for _, t in pairs({_G, redis, string, cjson}) do pcall(table.insert, t, 1) end",
        "for _, t in pairs({_G, redis, string, cjson}) do select(2, pairs(t)).mark = 1 end",
        "pcall(function() getmetatable('').__index.mark = 1 end)",
        "pcall(function() getmetatable(_G).__index.mark = 1 end)",
        "cjson.encode_number_precision(1) redis.setresp(3) collectgarbage('stop')",
    ] {
        check_eval(&mut client, attempt, "nil");
    }
    let marks = "for _, t in pairs({_G, redis, string, cjson, KEYS, ARGV}) do
                     if rawget(t, 'mark') or #t > 0 then return 'marked' end
                 end
                 return {cjson.encode(123), type(redis.call('get', 'none')), type(('').mark)}";
    check_eval(&mut client, marks, r#"["123", "boolean", "nil"]"#);
}

#[test]
fn each_run_sees_only_its_own_keys_and_arguments() {
    let (_server, mut client) = one_shard("");
    let look = r#"EVAL "return {#KEYS, #ARGV, KEYS[1], ARGV[1], ARGV.mark or KEYS.mark}" 1"#;
    for meddler in ["ARGV.mark = 1", "KEYS.mark = 1", "table.insert(ARGV, 1)", "_G.ARGV[2] = 1"] {
        client.check(&format!("{look} a b"), r#"[1, 1, "a", "b"]"#);
        client.check(&format!(r#"EVAL "{meddler}" 1 c d"#), "nil");
        client.check(&format!("{look} e f"), r#"[1, 1, "e", "f"]"#);
        client.check(&format!("{look} g"), r#"[1, 0, "g"]"#);
        client.check(&format!(r#"{look} "\xff""#), r#"[1, 0, "\xff"]"#);
    }
}

#[test]
fn deep_and_wide_inputs_are_errors() {
    let (_server, mut client) = one_shard("");
    for body in [
        "local function f() return 1 + f() end return f()",
        "local function f() return string.gsub('a', 'a', f) end return f()",
        "return loadstring(string.rep('(', 1e5))()",
        "return string.find(string.rep('a', 1e6), string.rep('a?', 1e6))",
        "return unpack({}, -2, 2 ^ 31 - 1)",
        "return unpack({}, -2 ^ 31, 2 ^ 31 - 1)",
        "return cmsgpack.unpack(string.rep('\\145', 1e6))",
        "return cmsgpack.unpack('\\221\\255\\255\\255\\255')",
        "return cmsgpack.unpack(string.rep('\\160', 1e5))",
        "return struct.unpack(string.rep('c1', 1e5), string.rep('x', 1e5))",
        "cjson.decode_max_depth(1e9) return cjson.decode(string.rep('[', 1e6))",
        "cjson.encode_max_depth(1e9) local t = {} t[1] = t return cjson.encode(t)",
    ] {
        check_eval(&mut client, body, "-ERR <*>");
    }
    // This client reads and prints a reply by recursion, here a thousand levels deep.
    let cycle = "local t = {} t[1] = t return t";
    thread::scope(|scope| {
        let check = || check_eval(&mut client, cycle, "[[[<*>-ERR reached lua stack limit<*>");
        thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, check).unwrap();
    });
    // mlua has room for about 8,000 references, and each argument takes one.
    let crowded = "local t, done = {}, 0
        for i = 1, 7999 do t[i] = 'k' .. i end
        for n = 7950, 7999 do
            pcall(function() return cmsgpack.pack({{{a = {'x'}}}}, unpack(t, 1, n)) end)
            pcall(function() return bit.band(unpack(t, 1, n)) end)
            if pcall(function() return redis.call('del', unpack(t, 1, n)) end) then done = n end
        end
        return done";
    check_eval(&mut client, crowded, "<7950..7999>");
}

#[test]
fn a_script_cannot_exceed_its_memory() {
    let (server, mut client) = one_shard("--script-max-memory 16mb");
    client.check("SET big <1000000*x>", "+OK");
    client.check("SET small <10000*x>", "+OK");
    let doubled = "local t = {string.rep('x', 1000)} for _ = 1, 15 do t = {t, t, t, t} end";
    for body in [
        "return #string.rep('x', 1e9)",
        "local t = {} for i = 1, 1e9 do t[i] = {} end",
        "local t = {} for i = 1, 1e9 do redis.call('setrange', 'big', 0, i) t[i] = redis.call('get', 'big') end",
        "local t = {} for i = 1, 1e9 do redis.call('setrange', 'small', 0, i) t[i] = redis.call('get', 'small') end",
        "local t, s = {}, string.rep('x', 1e6) for i = 1, 7000 do t[i] = s end redis.call('del', unpack(t))",
        &format!("{doubled} return t"),
        &format!("{doubled} return cjson.encode(t)"),
        &format!("{doubled} return cmsgpack.pack(t)"),
        "cjson.encode_sparse_array(false, 0) return cjson.encode({[2 ^ 30] = 1})",
    ] {
        check_eval(&mut client, body, "-ERR <*>memory<*>");
    }
    check_eval(&mut client, "return #string.rep('x', 4e6)", "4000000");
    assert!(client.stat("used_memory_lua") < 32 * MIB);
    assert!(server.peak_resident_bytes().unwrap() < 256 * MIB);
}

#[test]
fn the_texts_of_errors_do_not_pile_up() {
    let (server, mut client) = one_shard("");
    let name = "local name = string.rep('x', 5e5)";
    let caught = "for _ = 1, 300 do pcall(redis.call, 'xpending', name, 'g') end return 1";
    check_eval(&mut client, &format!("{name} {caught}"), "1");
    let (uncaught, name) = ("return redis.call('xpending', ARGV[1], 'g')", "x".repeat(500_000));
    for _ in 0..300 {
        assert!(client.call(["EVAL", uncaught, "0", &name]).unwrap().as_error().is_some());
    }
    assert!(server.peak_resident_bytes().unwrap() < 100 * MIB);
}

#[test]
fn eviction_keeps_up_with_scripts() {
    on_each_server("--maxmemory 8mb --maxmemory-policy allkeys-lru", |_, client| {
        for key in ["KEYS[1]", "'other' .. KEYS[1]"] {
            let body = format!("return redis.call('set', {key}, string.rep('x', 10000))");
            client.load((0..3000).map(|index| format!(r#"EVAL "{body}" 1 key:{index}"#)));
            assert!(client.stat("used_memory") < 9 * MIB);
        }
        assert!(client.stat("evicted_keys") > 4000);
    });
}

#[test]
fn scripts_stop_storing_when_memory_is_full() {
    on_each_server("--maxmemory 4mb", |_, client| {
        let store = r#"EVAL "return redis.call('set', KEYS[1], string.rep('x', 10000))" 1"#;
        let replies = client.run_all((0..1000).map(|index| format!("{store} key:{index}")));
        assert!(replies.iter().any(|reply| reply.as_error().is_some_and(|e| e.starts_with("OOM"))));
        assert!(client.stat("used_memory") < 5 * MIB);
        check_eval(client, "return #redis.call('get', 'key:0')", "10000");
        check_eval(client, "#!lua flags=allow-oom\nreturn redis.call('set', 'more', 1)", "+OK");
    });
}

#[test]
fn a_scripts_own_calls_and_error_codes_are_counted() {
    on_each_server("", |_, client| {
        client.check(
            r#"EVAL "redis.pcall('select', 99) return {err='MY_CODE why'}" 0"#,
            "-MY_CODE why",
        );
        assert_eq!(client.info_field("errorstat_MY_CODE").unwrap(), "count=1");
        client.check("INFO commandstats", r#""<*>cmdstat_select:calls=1,<*>failed_calls=1<*>""#);
    });
}
