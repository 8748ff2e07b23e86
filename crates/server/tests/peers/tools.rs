//! Real clients: redis-cli, and the libraries and frameworks under `tests/`.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use potsherd_harness::{Server, encode_command};
use tempfile::NamedTempFile;

use crate::REDIS_SERIES;
use crate::support::{Setup, Talk, on_each_server};

/// Runs a program that must succeed and complain of nothing, and returns its output.
#[track_caller]
pub(crate) fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [out, errors] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success() && errors.is_empty(), "{command:?}:\n{out}{errors}");
    out.into_owned()
}

pub(crate) fn redis_cli(server: &Server, arguments: &str) -> Command {
    let version = output_of(Command::new("redis-cli").arg("--version"));
    assert!(version.starts_with(&format!("redis-cli {REDIS_SERIES}")), "{version}");
    let mut command = Command::new("redis-cli");
    command.args(["-h", "127.0.0.1", "-p", &server.port().to_string()]).args(arguments.split(' '));
    command
}

#[test]
fn redis_cli_runs_commands() {
    on_each_server("--requirepass sesame", |server, _| {
        let run = |line| output_of(redis_cli(server, line).env("REDISCLI_AUTH", "sesame"));
        assert_eq!(run("-n 2 SET greeting hello"), "OK\n");
        assert_eq!(run("-3 -n 2 --no-raw MGET greeting none"), "1) \"hello\"\n2) (nil)\n");
    });
}

#[test]
fn redis_cli_pipes_keys_in_and_scans_them_out() {
    let mut keys: Vec<_> = (0..20_000).map(|index| format!("key:{index}")).collect();
    keys.sort();
    let mut commands = Vec::new();
    keys.iter().for_each(|key| encode_command(&mut commands, ["SET", key, "v"]));
    let input = NamedTempFile::new().unwrap();
    fs::write(&input, commands).unwrap();

    on_each_server("", |server, _| {
        let summary = output_of(redis_cli(server, "--pipe").stdin(File::open(&input).unwrap()));
        assert!(summary.contains("errors: 0, replies: 20000"), "{summary}");
        let listing = output_of(&mut redis_cli(server, "--scan --pattern key:*"));
        let mut listed: Vec<_> = listing.lines().collect();
        listed.sort();
        listed.dedup();
        assert!(listed == keys, "{} keys listed", listed.len());
    });
}

#[test]
fn redis_cli_finds_big_and_hot_keys() {
    on_each_server("--maxmemory-policy allkeys-lfu", |server, client| {
        client.check("MSET small 1 big <5000*x> hot 2", "+OK");
        client.load(["HSET session a 1 b 2".into(), "SADD tags a b c".into()]);
        client.run_all(["GET hot"; 500]);
        for (mode, finding) in [
            ("--bigkeys", "Biggest string found \"big\""),
            ("--memkeys", "Biggest string found \"big\""),
            ("--bigkeys", "found \"session\" has 2 fields"),
            ("--bigkeys", "found \"tags\" has 3 members"),
            ("--memkeys", "found \"session\""),
            ("--hotkeys", "keyname: \"hot\""),
        ] {
            let report = output_of(&mut redis_cli(server, mode));
            assert!(report.contains(finding), "{report}");
        }
    });
}

#[test]
fn redis_benchmark_runs_all_of_its_default_tests() {
    let server = three_shards();
    let address = ["-h", "127.0.0.1", "-p", &server.port().to_string()];
    let report = output_of(Command::new("redis-benchmark").args(address).args(["-q", "-n", "200"]));
    for test in ["PING_INLINE", "ZPOPMIN", "LRANGE_600", "MSET", "XADD"] {
        let is_result = |line: &str| line.starts_with(test) && line.contains("requests per second");
        assert!(report.split(['\r', '\n']).any(is_result), "{test} is not in:\n{report}");
    }
    assert_eq!(server.client().unwrap().stat("total_error_replies"), 0);
}

/// Runs a test runner in a folder under `tests/`.
#[track_caller]
fn run_tests(server: &Server, folder: &str, program: &str, arguments: &str) {
    let mut runner = Command::new(program);
    runner.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests").join(folder));
    output_of(runner.args(arguments.split(' ')).env("POTSHERD_PORT", server.port().to_string()));
}

#[track_caller]
fn pytest(server: &Server, target: &str) {
    run_tests(server, "python", "pytest", &format!("-q -p no:cacheprovider {target}"));
}

fn three_shards() -> Server {
    Setup { io: "auto", shards: 3 }.builder().start().unwrap()
}

#[test]
fn redis_py_works() {
    on_each_server("", |server, _| pytest(server, "test_redis_py.py"));
}

#[test]
fn python_applications_work() {
    pytest(&three_shards(), "applications");
}

#[test]
fn node_clients_work() {
    let arguments = "--test --test-concurrency=1 --test-timeout=60000";
    run_tests(&three_shards(), "node", "node", arguments);
}
