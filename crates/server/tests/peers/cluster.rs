//! Cluster mode, against a real Redis cluster and under real cluster clients.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use potsherd_harness::{Port, Server, Signal};

use crate::support::cluster::Roster;
use crate::support::{PATIENCE, SETUPS, Talk, eventually};
use crate::tools::{output_of, redis_cli};
use crate::transcripts::check_against;

#[test]
fn a_redis_cluster_gives_the_recorded_transcripts() {
    let buses = [(); 2].map(|()| Port::reserve().unwrap());
    let nodes = buses.each_ref().map(|bus| {
        let flags = ["--cluster-enabled", "yes", "--cluster-port", &bus.to_string()];
        Server::builder("redis-server").args(flags).start().unwrap()
    });
    let [mut first, mut second] = nodes.each_ref().map(|node| node.client().unwrap());
    first.check("CLUSTER ADDSLOTSRANGE 0 8191", "+OK");
    second.check("CLUSTER ADDSLOTSRANGE 8192 16383", "+OK");
    first.check(&format!("CLUSTER MEET 127.0.0.1 {} {}", nodes[1].port(), buses[1]), "+OK");
    eventually("the cluster is up", || first.text("CLUSTER INFO").contains("cluster_state:ok"));
    check_against("cluster", || &nodes[0]);
}

/// A client program that keeps a load going. For each line that it is sent, it writes and reads back
/// all of its keys once more, and then says so.
struct Load(Child);

impl Load {
    fn start(program: &str, script: &str, seed: &Server) -> Self {
        let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests");
        let mut command = Command::new(program);
        command.arg(tests.join(script)).env("POTSHERD_PORT", seed.port().to_string());
        Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())
    }

    fn check(&mut self, stage: &str) {
        writeln!(self.0.stdin.as_mut().unwrap(), "{stage}").unwrap();
        let mut line = String::new();
        BufReader::new(self.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line.trim(), format!("passed {stage}"));
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn cluster_clients_carry_on_through_a_restart_and_resizes() {
    let (roster, setup) = (Roster::new(4), SETUPS[1]);
    let mut members = roster.start(setup, 3);
    let mut loads = [("python3", "python/cluster_load.py"), ("node", "node/cluster-load.js")]
        .map(|(program, script)| Load::start(program, script, &members[0]));
    let mut check = |stage, members: &[Server]| {
        loads.iter_mut().for_each(|load| load.check(stage));
        let command = format!("--cluster check {}", members[1].address());
        let report = output_of(&mut redis_cli(&members[0], &command));
        assert!(report.contains("[OK] All nodes agree") && report.contains("[OK] All 16384 slots"));
        assert!(report.contains(&format!(" keys in {} masters", members.len())), "{report}");
        members.iter().for_each(|member| member.client().unwrap().check("DBSIZE", "<20..>"));
    };
    // A write that was made while members disagreed could be hidden by an older one.
    let resize = |members: &[Server], len| {
        for command in ["CLIENT PAUSE 60000 WRITE", &roster.resizing(len), "CLIENT UNPAUSE"] {
            members.iter().for_each(|member| member.client().unwrap().check(command, "+OK"));
        }
    };
    check("three", &members);

    members[2].signal(Signal::SIGTERM).unwrap();
    members[2].wait_for_exit(PATIENCE).unwrap();
    members[2] = roster.member(setup, 2, 3).start().unwrap();
    check("restarted", &members);

    members.push(roster.member(setup, 3, 4).start().unwrap());
    resize(&members, 4);
    check("four", &members);

    resize(&members, 3);
    members.pop();
    check("three again", &members);
}
