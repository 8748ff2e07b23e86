//! Linking servers, and comparing them.

use potsherd_harness::Server;

use super::snapshots::{check_contents, contents};
use super::{Talk, eventually};

pub(crate) fn field(server: &Server, name: &str) -> String {
    server.client().unwrap().info_field(name).unwrap()
}

#[track_caller]
pub(crate) fn wait_for_field(server: &Server, name: &str, part: &str) {
    // Sentinel closes the connections of a server whose role it changes.
    let holds = || server.client().unwrap().info_field(name).is_ok_and(|text| text.contains(part));
    eventually(&format!("{name} has {part}"), holds);
}

pub(crate) fn point_at(replica: &Server, primary: &Server) {
    replica.client().unwrap().check(&format!("REPLICAOF 127.0.0.1 {}", primary.port()), "+OK");
}

#[track_caller]
pub(crate) fn follow(replica: &Server, primary: &Server) {
    point_at(replica, primary);
    wait_for_field(replica, "master_link_status", "up");
}

/// Waits until the replica has all that the primary has written so far.
#[track_caller]
pub(crate) fn catch_up(replica: &Server, primary: &Server) {
    let (mut leader, mut follower) = (primary.client().unwrap(), replica.client().unwrap());
    let offset = leader.stat("master_repl_offset");
    eventually("the replica has caught up", || {
        follower.info_field("master_link_status").unwrap() == "up"
            && follower.info_field("master_replid").ok() == leader.info_field("master_replid").ok()
            && follower.stat("slave_repl_offset") >= offset
    });
}

#[track_caller]
pub(crate) fn assert_same_keys(replica: &Server, primary: &Server) {
    catch_up(replica, primary);
    check_contents(&mut replica.client().unwrap(), &contents(&mut primary.client().unwrap()));
}
