//! A primary that comes back empty.

use std::path::Path;

use potsherd_harness::{Port, ServerBuilder};

use super::played::End;
use super::start;
use crate::support::replication::{assert_same_keys, field, follow, wait_for_field};
use crate::support::snapshots::Folder;
use crate::support::{SETUPS, Talk, client_after};

fn on_one_port() -> ServerBuilder {
    SETUPS[1].builder().port(&Port::reserve().unwrap())
}

#[test]
fn a_replica_keeps_its_keys_until_it_is_told_to_give_them_up() {
    let cache = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../config/cache.toml");
    let folders = [Folder::new(), Folder::new()];
    for (builder, saves) in [
        (on_one_port(), false),
        (folders[0].using(on_one_port().config_file(cache), ""), false),
        (folders[1].using(on_one_port(), ""), true),
    ] {
        let (primary, replica) = (builder.start().unwrap(), start(2, ""));
        follow(&replica, &primary);
        client_after(
            &primary,
            &[if saves { "SAVE" } else { "PING" }, "SET precious 1", "WAIT 1 0"],
        );
        drop(primary);

        let primary = builder.start().unwrap();
        let mut client = client_after(&primary, &["SET newer 1"]);
        wait_for_field(&replica, "master_link_error", "restarted empty");
        replica.client().unwrap().check("KEYS *", "[\"precious\"]");
        client.check("PING", "+PONG");

        client_after(&replica, &["REPLICAOF NO ONE"]);
        follow(&replica, &primary);
        assert_same_keys(&replica, &primary);
    }
}

#[test]
fn a_replica_with_nothing_to_lose_follows_at_once() {
    let builder = on_one_port();
    let (primary, replica) = (builder.start().unwrap(), start(0, ""));
    follow(&replica, &primary);
    drop(primary);
    let primary = builder.start().unwrap();
    client_after(&primary, &["SET k 1"]);
    assert_same_keys(&replica, &primary);
}

#[test]
fn the_primary_refuses_a_replica_that_cannot_guard_itself() {
    let builder = on_one_port();
    let primary = builder.start().unwrap();
    End::replica_of(&primary);
    let request = format!("PSYNC {} 1", field(&primary, "master_replid"));
    drop(primary);

    let primary = builder.start().unwrap();
    let answer = |server, request| End::ask(server, request).1;
    assert!(answer(&primary, &request).contains("restarted empty"));
    assert!(answer(&start(0, ""), &request).starts_with("+FULLRESYNC"));
    client_after(&primary, &["CONFIG SET repl-empty-primary-guard no"]);
    assert!(End::ask(&primary, &request).1.starts_with("+FULLRESYNC"));
}
