//! Starting, reconfiguring and stopping.

use std::fs;
use std::process::Command;

use potsherd_harness::{Server, ServerBuilder, Signal};
use tempfile::NamedTempFile;

use crate::support::{PATIENCE, POTSHERD, Talk, eventually, on_each_server, on_each_setup};

fn settings_file(text: &str) -> NamedTempFile {
    let file = NamedTempFile::with_suffix(".toml").unwrap();
    fs::write(&file, text).unwrap();
    file
}

#[track_caller]
fn check_refusal(builder: ServerBuilder, expected: &[&str]) {
    let mut server = builder.spawn().unwrap();
    let status = server.wait_for_exit(PATIENCE).unwrap();
    let log = server.log().unwrap();
    assert!(status.code().is_some_and(|code| code != 0), "{status}");
    assert!(expected.iter().all(|part| log.contains(part)) && !log.contains("panicked"), "{log}");
}

#[test]
fn help_and_version_print_and_exit() {
    for (flag, expected) in [("--help", "--maxmemory"), ("--version", env!("CARGO_PKG_VERSION"))] {
        let output = Command::new(POTSHERD).arg(flag).output().unwrap();
        assert!(output.status.success());
        assert!(String::from_utf8_lossy(&output.stdout).contains(expected), "{output:?}");
    }
}

#[test]
fn a_bad_setting_stops_start_up() {
    let potsherd = || Server::builder(POTSHERD);
    check_refusal(potsherd().args(["--maxmemroy", "1gb"]), &["--maxmemroy", "`maxmemory`"]);
    check_refusal(potsherd().args(["--appendonly", "yes"]), &["--appendonly", "snapshots"]);
    let file = settings_file("hz = 20\nmaxmemory-policy = \"lru\"\n");
    check_refusal(potsherd().config_file(file.path()), &["line 2", "allkeys-lru"]);
}

#[test]
fn check_judges_the_settings_and_opens_no_port() {
    let running = Server::builder(POTSHERD).start().unwrap();
    let file = settings_file(&format!("port = {}\n", running.port()));
    let (path, port) = (file.path().to_str().unwrap(), running.port().to_string());
    for (arguments, code, expected) in [
        (&["--check", path][..], 0, "valid"),
        (&[path, "--hz", "20", "--check"], 0, "valid"),
        (&["--check", path, "--hz", "often"], 1, "`hz`"),
        (&["--check", path, "--admin-port", &port], 1, "two settings"),
        (&["--check", path, "--cluster-enabled", "yes"], 1, "`cluster-members`"),
    ] {
        let output = Command::new(POTSHERD).args(arguments).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.code() == Some(code) && text.contains(expected), "{text}");
    }
}

#[test]
fn each_line_of_a_json_log_is_an_object() {
    let flags = ["--log-format", "json", "--shards", "2", "--io", "epoll"];
    let mut server = Server::builder(POTSHERD).args(flags).start().unwrap();
    server.signal(Signal::SIGTERM).unwrap();
    server.wait_for_exit(PATIENCE).unwrap();
    let log = server.log().unwrap();
    let lines: Vec<serde_json::Value> = log.lines().map(|line| line.parse().unwrap()).collect();
    let ready = lines.iter().find(|line| line["message"] == "ready").unwrap();
    assert!(ready["level"] == "INFO" && ready["shards"] == 2 && ready["timestamp"].is_string());
    assert_eq!(lines.last().unwrap()["message"], "stopped");
}

#[test]
fn a_port_in_use_is_an_error_even_when_potsherd_holds_it() {
    on_each_setup(|setup| {
        let first = setup.builder().start().unwrap();
        let port = first.port().to_string();
        check_refusal(setup.builder().args(["--port", &port]), &[&port, "in use"]);
        first.client().unwrap().check("PING", "+PONG");
    });
}

#[test]
fn signals_stop_the_server_cleanly() {
    for signal in [Signal::SIGTERM, Signal::SIGINT] {
        on_each_setup(|setup| {
            let mut server = setup.builder().args(["--shutdown-timeout", "1"]).start().unwrap();
            let (mut idle, mut deaf) = (server.client().unwrap(), server.client().unwrap());
            idle.check("SET k <100000*x>", "+OK");
            deaf.send_raw("GET k\r\n".repeat(500)).unwrap();
            server.signal(signal).unwrap();
            assert!(server.wait_for_exit(PATIENCE).unwrap().success());
            idle.check_closed("");
        });
    }
}

#[test]
fn shutdown_stops_the_server_and_frees_its_port() {
    for command in ["SHUTDOWN", "shutdown nosave now force"] {
        on_each_setup(|setup| {
            let mut server = setup.builder().start().unwrap();
            let mut client = server.client().unwrap();
            client.send(command.split(' ')).unwrap();
            client.check_closed("");
            assert!(server.wait_for_exit(PATIENCE).unwrap().success());

            let port = server.port().to_string();
            let _successor = setup.builder().args(["--port", &port]).spawn().unwrap();
            eventually("a successor listens there", || server.client().is_ok());
        });
    }
}

#[test]
fn config_rewrite_keeps_comments_and_survives_a_restart() {
    on_each_setup(|setup| {
        let file = settings_file("# Sized for staging.\nmaxmemory = \"64mb\" # for now\n");
        let builder = setup.builder().config_file(file.path());
        let server = builder.start().unwrap();
        let mut client = server.client().unwrap();
        client.check("CONFIG SET maxmemory 128mb hz 25 requirepass sesame", "+OK");
        client.check("CONFIG REWRITE", "+OK");
        let text = fs::read_to_string(&file).unwrap();
        assert!(
            text.starts_with("# Sized for staging.\nmaxmemory = \"128mb\" # for now\n"),
            "{text}"
        );
        assert!(!text.contains("sesame"), "{text}");

        let restarted = builder.start().unwrap();
        restarted.client().unwrap().check("CONFIG GET hz", "[\"hz\", \"25\"]");
    });
}

#[test]
fn the_number_of_databases_is_a_setting() {
    on_each_server("--databases 100", |_, client| {
        client.check("SELECT 99", "+OK");
        client.check("MSET a 1 b 2 c 3", "+OK");
        client.check("DBSIZE", "3");
        client.check("SELECT 100", "-ERR DB index is out of range");
    });
}

#[test]
fn there_is_one_shard_per_usable_core_by_default() {
    let cpus = potsherd_harness::usable_cpus().unwrap();
    let server = Server::builder(POTSHERD).cpus(&cpus[cpus.len() - 1..]).start().unwrap();
    let shards = server.client().unwrap().text("INFO shards");
    assert!(shards.contains("shard0:") && !shards.contains("shard1:"), "{shards}");
}

#[test]
fn many_shards_work_on_one_core() {
    let cpus = potsherd_harness::usable_cpus().unwrap();
    on_each_setup(|setup| {
        let server = setup.builder().args(["--shards", "17"]).cpus(&cpus[..1]).start().unwrap();
        let mut client = server.client().unwrap();
        client.load((0..300).map(|key| format!("SET a{key} v")));
        client.load((0..300).map(|key| format!("RENAME a{key} b{key}")));
        assert_eq!(client.run("KEYS b*").as_items().unwrap().len(), 300);
    });
}

#[test]
fn where_io_uring_cannot_start_auto_falls_back_and_uring_stops() {
    // glommio refuses to start with so little lockable memory.
    let starved = |io| {
        let wrapper = ["sh", "-c", "ulimit -l 0 && exec \"$@\"", "sh"];
        Server::builder(POTSHERD).args(["--shards", "2", "--io", io]).wrapper(wrapper)
    };
    let server = starved("auto").start().unwrap();
    assert!(server.client().unwrap().text("INFO server").contains("multiplexing_api:epoll"));
    assert_eq!(server.log().unwrap().matches("io_uring").count(), 1);
    check_refusal(starved("uring"), &["cannot use io_uring"]);
}
