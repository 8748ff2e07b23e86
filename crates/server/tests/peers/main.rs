//! Tests that need Redis 8.8 and other real programs on PATH. Run them with `tests/peers.sh`.

#[path = "../support/mod.rs"]
mod support;

mod acl;
mod bits_and_places;
mod cluster;
mod command_table;
mod events;
mod functions;
mod grammar;
mod hashes_and_sets;
mod incidents;
mod lists_and_sorted_sets;
mod random;
mod replication;
mod snapshots;
mod streams;
mod tools;
mod transcripts;
mod transports;

use potsherd_harness::{Client, Server};

use crate::support::Talk;

const REDIS_SERIES: &str = "8.8.";

fn redis() -> Server {
    let builder = Server::builder("redis-server").args(["--locale-collate", "C"]);
    let server = builder.start().expect("Redis is on PATH");
    let version = server.client().unwrap().info_field("redis_version").unwrap();
    assert!(version.starts_with(REDIS_SERIES), "redis-server is {version}, not {REDIS_SERIES}x");
    server
}

/// The names of the commands that we have and Redis has too.
fn shared_commands(ours: &mut Client) -> Vec<String> {
    let names = ours.run("COMMAND LIST");
    let names = names.as_items().unwrap().iter().map(|name| name.as_str().unwrap().to_owned());
    names.filter(|name| !name.starts_with("cache")).collect()
}

/// Without this, the tests on `--io auto` could all be running on epoll.
#[test]
fn the_default_driver_is_io_uring() {
    for flags in [&[][..], &["--io", "uring"]] {
        let server = Server::builder(support::POTSHERD).args(flags).start().unwrap();
        assert_eq!(server.client().unwrap().info_field("multiplexing_api").unwrap(), "io_uring");
    }
}
