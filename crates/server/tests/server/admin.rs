//! The admin port.

use crate::support::admin::Admin;
use crate::support::cluster::Roster;
use crate::support::{SETUPS, Talk, client_after, eventually, on_each_setup};

#[test]
fn metrics_say_what_info_does() {
    on_each_setup(|setup| {
        let (server, admin) = Admin::start(setup.builder().args(["--requirepass", "sesame"]));
        let commands = ["AUTH sesame", "SET a 1 EX 99", "MSET b 1 c 1", "GET a", "GET none"];
        let mut client = client_after(&server, &commands);
        client.run(r#"EVAL "return redis.error_reply('ODD\"\\n x')" 0"#);
        let (status, text) = admin.get("/metrics?from=test");
        assert_eq!(status, 200);
        for line in [
            "# TYPE potsherd_keyspace_hits_total counter",
            "potsherd_keyspace_hits_total 1",
            "# TYPE potsherd_connected_clients gauge",
            "# TYPE potsherd_used_memory_vm gauge",
            "potsherd_db_keys{db=\"0\"} 3",
            "potsherd_db_expires{db=\"0\"} 1",
            "potsherd_cmdstat_calls_total{command=\"get\"} 2",
            "potsherd_errorstat_count_total{error=\"ODD\"} 1",
            "potsherd_role_info{role=\"master\"} 1",
        ] {
            assert!(text.lines().any(|found| found == line), "no {line} in\n{text}");
        }
        assert_eq!(text.matches("\npotsherd_shard_keys{").count(), setup.shards);
        assert!(!text.contains("sesame") && !text.contains('/'), "{text}");
        // A scrape is no client, and runs no command.
        assert!(!admin.get("/metrics").1.contains("command=\"info\""));
    });
}

#[test]
fn a_long_script_is_alive() {
    on_each_setup(|setup| {
        let (server, admin) = Admin::start(setup.builder().args(["--busy-reply-threshold", "1"]));
        let (mut runner, mut other) = (server.client().unwrap(), server.client().unwrap());
        runner.start("EVAL \"while true do redis.call('dbsize') end\" 0");
        assert_eq!(admin.status("/healthz"), 200);
        eventually("it is busy", || other.run("CLIENT ID").as_error().is_some());
        assert_eq!([admin.status("/healthz"), admin.status("/readyz")], [200, 200]);
        let (status, text) = admin.get("/metrics");
        assert!(status == 200 && text.contains("potsherd_connected_clients "), "{text}");
        other.check("SCRIPT KILL", "+OK");
        runner.check_next("-ERR Script killed<*>");
        assert!(admin.get("/metrics").1.contains("potsherd_used_memory "));
    });
}

#[test]
fn a_stuck_shard_is_not() {
    let (server, admin) = Admin::start(SETUPS[1].builder());
    let mut client = client_after(&server, &["SET <1000000*a> v"]);
    assert_eq!(admin.get("/healthz"), (200, "ok\n".into()));
    // Only the key's shard has to match this, which would take it many minutes.
    client.start("KEYS *<500000*?>b*");
    eventually("liveness fails", || admin.status("/healthz") == 503);
}

#[test]
fn a_member_that_is_left_out_is_not_ready() {
    let roster = Roster::new(2);
    let (server, admin) = Admin::start(roster.member(SETUPS[0], 1, 2));
    assert_eq!(admin.status("/readyz"), 200);
    roster.resize(&mut server.client().unwrap(), 1);
    assert_eq!([admin.status("/readyz"), admin.status("/healthz")], [503, 200]);
}

#[test]
fn bad_and_idle_clients_keep_nobody_out() {
    let (_server, admin) = Admin::start(SETUPS[0].builder());
    let long = format!("GET /healthz HTTP/1.1\r\nCookie: {}\r\n\r\n", "x".repeat(40_000));
    for (request, expected) in [
        ("GET /<b> HTTP/1.1\r\n\r\n", "HTTP/1.1 40"),
        ("GET /nothing HTTP/1.0\r\n\r\n", "HTTP/1.0 404"),
        ("HEAD /readyz HTTP/1.1\r\n\r\n", "HTTP/1.1 200"),
        ("POST /metrics HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n", "HTTP/1.1 405"),
        ("*1\r\n$4\r\nPING\r\n", "HTTP/1.1 400"),
        (&long, "HTTP/1.1 431"),
    ] {
        let response = admin.exchange(request);
        assert!(response.starts_with(expected) && !response.contains("<b>"), "{response}");
    }
    let mut idle: Vec<_> = (0..100).map(|_| admin.connect()).collect();
    assert_eq!(admin.status("/healthz"), 200);
    idle[0].check_closed("");
}
