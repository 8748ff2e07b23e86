//! MONITOR, SLOWLOG, LATENCY and CLIENT PAUSE, as other connections see them.

use std::time::{Duration, Instant};

use crate::support::{Talk, client_after, notation, on_each_server};

#[test]
fn monitor_shows_commands_transactions_and_scripts() {
    on_each_server("", |server, client| {
        client.check("SELECT 3", "+OK");
        let mut monitor = client_after(server, &["MONITOR"]);
        let source = client.stream().local_addr().unwrap();
        client.run(r#"set k "a\n\xff""#);
        monitor.check_next(&format!(r#"+<1..>.<*> [3 {source}] \"set\" \"k\" \"a\\n\\xff\""#));

        client.run_all(["CONFIG GET port", "MULTI", "mget a b c", "EXEC"]);
        for words in [r#"\"MULTI\""#, r#"\"mget\" \"a\" \"b\" \"c\""#, r#"\"EXEC\""#] {
            monitor.check_next(&format!("+<*>] {words}"));
        }
        client.run(r#"EVAL "redis.call('GET', 'k')" 0"#);
        monitor.check_next(r#"+<*>] \"EVAL\" <*>"#);
        monitor.check_next(r#"+<*> [3 lua] \"GET\" \"k\""#);
    });
}

#[test]
fn no_password_is_shown() {
    on_each_server("--requirepass sesame --slowlog-log-slower-than 0", |server, client| {
        let mut monitor = client_after(server, &["AUTH sesame", "MONITOR"]);
        client.run_all([
            "AUTH sesame-wrong",
            "AUTH default sesame",
            "HELLO 2 SETNAME auth AUTH default sesame",
            "CONFIG SET hz 10 REQUIREPASS sesame",
            "MULTI",
            "AUTH sesame",
            "EXEC",
            "ECHO last",
        ]);
        let mut feed = String::new();
        while !feed.contains("last") {
            feed += &notation::render(&monitor.read().unwrap());
        }
        for shown in [feed, notation::render(&client.run("SLOWLOG GET -1"))] {
            assert!(shown.contains("(redacted)") && !shown.contains("sesame"), "{shown}");
        }
    });
}

#[test]
fn a_slow_command_is_logged_and_is_a_latency_spike() {
    const SLOW: &str = r#"EVAL "local function now() local t = redis.call('TIME') return t[1] * 1e6 + t[2] end local start = now() repeat until now() - start > 60000" 0"#;
    let flags = "--slowlog-log-slower-than 50000 --latency-monitor-threshold 50";
    on_each_server(flags, |server, observer| {
        client_after(server, &["CLIENT SETNAME sluggard", SLOW]);
        observer.check("SLOWLOG GET 1", r#"[[<0..>, <1..>, <60000..>, ["EVAL", <*>], <*>]]"#);
        observer.check("LATENCY LATEST", r#"[["command", <1..>, <60..>, <60..>]<*>"#);
        observer.check("LATENCY HISTORY command", "[[<1..>, <60..>]<*>");
        observer.check("LATENCY RESET command", "1");
        observer.check("LATENCY HISTORY command", "[]");
    });
}

#[test]
fn calls_are_counted_exactly_over_all_cores() {
    on_each_server("", |server, observer| {
        for _ in 0..4 {
            server.client().unwrap().load((0..500).map(|key| format!("SET {key} v")));
        }
        assert!(observer.info_field("cmdstat_set").unwrap().starts_with("calls=2000,"));
        observer.check("LATENCY HISTOGRAM set", r#"["set", ["calls", 2000, <*>, 2000]]]"#);
    });
}

#[test]
fn a_write_pause_holds_writes_until_it_is_lifted() {
    on_each_server("", |server, admin| {
        admin.check("CLIENT PAUSE 600000 WRITE", "+OK");
        let script = r#"EVAL "return redis.call('INCR', 'b')" 0"#;
        let mut writers = ["INCR a", script, "PUBLISH news hello"].map(|command| {
            let mut writer = client_after(server, &["GET a"]);
            writer.start(command);
            writer
        });
        admin.check("EVAL_RO \"return 1\" 0", "1");
        std::thread::sleep(Duration::from_millis(100));
        admin.check("DBSIZE", "0");
        admin.check("CLIENT UNPAUSE", "+OK");
        writers.iter_mut().for_each(|writer| writer.check_next("<0..1>"));
        admin.check("DBSIZE", "2");
    });
}

#[test]
fn a_full_pause_holds_reads_until_it_ends() {
    on_each_server("", |server, admin| {
        let (mut reader, start) = (server.client().unwrap(), Instant::now());
        admin.check("CLIENT PAUSE 300", "+OK");
        reader.check("GET k", "nil");
        assert!(start.elapsed() >= Duration::from_millis(290));
    });
}
