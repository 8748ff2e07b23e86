//! What both test binaries share.

#![allow(dead_code, reason = "each binary uses a part")]

pub(crate) mod admin;
pub(crate) mod cluster;
pub(crate) mod notation;
pub(crate) mod replication;
pub(crate) mod snapshots;
pub(crate) mod transcript;

use std::time::{Duration, Instant};
use std::{fmt, thread};

use potsherd_harness::{Client, Server, ServerBuilder, Value};

/// How long a test waits for something that must happen. Only a failure takes this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) const POTSHERD: &str = env!("CARGO_BIN_EXE_potsherd");

#[derive(Clone, Copy)]
pub(crate) struct Setup {
    pub(crate) io: &'static str,
    pub(crate) shards: usize,
}

/// `auto` stands for io_uring, so that these tests also pass where the kernel refuses it. The
/// peers tests check that it does give io_uring.
pub(crate) const SETUPS: [Setup; 4] = [
    Setup { io: "auto", shards: 1 },
    Setup { io: "auto", shards: 3 },
    Setup { io: "epoll", shards: 1 },
    Setup { io: "epoll", shards: 4 },
];

impl Setup {
    pub(crate) fn builder(self) -> ServerBuilder {
        Server::builder(POTSHERD).args(self.to_string().split(' '))
    }
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--io {} --shards {}", self.io, self.shards)
    }
}

/// Runs `test` for all setups at once. A failure names its setup as the thread.
pub(crate) fn on_each_setup(test: impl Fn(Setup) + Sync) {
    thread::scope(|scope| {
        for setup in SETUPS {
            let test = &test;
            let thread = thread::Builder::new().name(setup.to_string());
            thread.spawn_scoped(scope, move || test(setup)).unwrap();
        }
    });
}

/// Runs `test` on a fresh server of each setup, started with `flags`, and a first client.
pub(crate) fn on_each_server(flags: &str, test: impl Fn(&Server, &mut Client) + Sync) {
    on_each_setup(|setup| {
        let server = setup.builder().args(flags.split_whitespace()).start().unwrap();
        test(&server, &mut server.client().unwrap());
    });
}

/// A new connection that has run these commands.
#[track_caller]
pub(crate) fn client_after(server: &Server, commands: &[&str]) -> Client {
    let mut client = server.client().unwrap();
    client.load(commands.iter().map(ToString::to_string));
    client
}

#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// Commands and replies in the transcripts' notation. A broken connection fails the test.
pub(crate) trait Talk {
    fn run(&mut self, command: &str) -> Value;
    /// Sends the commands as one pipeline.
    fn run_all(&mut self, commands: impl IntoIterator<Item: AsRef<str>>) -> Vec<Value>;
    /// Runs many commands in small pipelines; none may fail.
    fn load(&mut self, commands: impl IntoIterator<Item = String>);
    fn check(&mut self, command: &str, pattern: &str);
    /// Sends a command and leaves its reply unread.
    fn start(&mut self, command: &str);
    /// Checks the next thing that the server sends.
    fn check_next(&mut self, pattern: &str);
    fn number(&mut self, command: &str) -> i64;
    fn text(&mut self, command: &str) -> String;
    /// A number from INFO.
    fn stat(&mut self, field: &str) -> u64;
    /// Checks that the server sends just `last_words` and then closes the connection.
    fn check_closed(&mut self, last_words: &str);
}

impl Talk for Client {
    #[track_caller]
    fn run(&mut self, command: &str) -> Value {
        self.call(notation::words(command)).unwrap()
    }

    #[track_caller]
    fn run_all(&mut self, commands: impl IntoIterator<Item: AsRef<str>>) -> Vec<Value> {
        self.pipeline(commands.into_iter().map(|line| notation::words(line.as_ref()))).unwrap()
    }

    #[track_caller]
    fn load(&mut self, commands: impl IntoIterator<Item = String>) {
        for batch in Vec::from_iter(commands).chunks(50) {
            for (command, reply) in batch.iter().zip(self.run_all(batch)) {
                assert_eq!(reply.as_error(), None, "{command}");
            }
        }
    }

    #[track_caller]
    fn check(&mut self, command: &str, pattern: &str) {
        let reply = notation::render(&self.run(command));
        assert!(notation::matches(pattern, &reply), "{command} gave {reply}, not {pattern}");
    }

    #[track_caller]
    fn start(&mut self, command: &str) {
        self.send(notation::words(command)).unwrap();
    }

    #[track_caller]
    fn check_next(&mut self, pattern: &str) {
        let next = notation::render(&self.read().unwrap());
        assert!(notation::matches(pattern, &next), "got {next}, not {pattern}");
    }

    #[track_caller]
    fn number(&mut self, command: &str) -> i64 {
        let reply = self.run(command);
        let Some(number) = reply.as_integer() else { panic!("{command} gave {reply:?}") };
        number
    }

    #[track_caller]
    fn text(&mut self, command: &str) -> String {
        let reply = self.run(command);
        let Some(text) = reply.as_str() else { panic!("{command} gave {reply:?}") };
        text.to_owned()
    }

    #[track_caller]
    fn stat(&mut self, field: &str) -> u64 {
        self.info_number(field).unwrap()
    }

    #[track_caller]
    fn check_closed(&mut self, last_words: &str) {
        assert_eq!(String::from_utf8_lossy(&self.read_until_closed().unwrap()), last_words);
    }
}
