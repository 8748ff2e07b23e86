//! FAILOVER, and WAITAOF.

use std::net::TcpListener;
use std::thread;

use super::played::End;
use super::start;
use crate::support::replication::{assert_same_keys, field, follow, wait_for_field};
use crate::support::{Talk, client_after};

#[test]
fn a_failover_loses_no_write_and_needs_no_snapshot() {
    let (old, new) = (start(1, ""), start(3, ""));
    follow(&new, &old);
    let written = thread::scope(|scope| {
        let mut client = client_after(&old, &["INCR n"]);
        let writer = scope.spawn(move || {
            1 + (0..).take_while(|_| client.run("INCR n").as_error().is_none()).count()
        });
        client_after(&old, &["FAILOVER"]);
        writer.join().unwrap()
    });
    wait_for_field(&old, "master_link_status", "up");
    assert_eq!(field(&old, "master_failover_state"), "no-failover");
    new.client().unwrap().check("INCR n", &(written + 1).to_string());
    assert_same_keys(&old, &new);
    assert_eq!([field(&new, "sync_full"), field(&new, "sync_partial_ok")], ["0", "1"]);
}

#[test]
fn a_failover_that_cannot_finish_leaves_the_primary_as_it_was() {
    let server = start(1, "");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let (mut client, mut replica) = (server.client().unwrap(), server.client().unwrap());
    replica.check(&format!("REPLCONF listening-port {port}"), "+OK");
    replica.start("PSYNC ? -1");
    wait_for_field(&server, "slave0", "state=online");
    client.check(&format!("FAILOVER TO other {port}"), "-ERR <*> is not a replica.");
    client.check("FAILOVER FORCE TIMEOUT 1", "-ERR <*> requires both <*>");

    client.check("FAILOVER", "+OK");
    assert_eq!(field(&server, "master_failover_state"), "waiting-for-sync");
    client.check("FAILOVER", "-ERR FAILOVER already in progress.");
    client.check("REPLICAOF NO ONE", "-ERR REPLICAOF not allowed while failing over.");
    client.check("FAILOVER ABORT", "+OK");
    client.check("INCR n", "1");

    client.check("FAILOVER TIMEOUT 1", "+OK");
    client.check("INCR n", "2");

    client.check(&format!("FAILOVER TO 127.0.0.1 {port} TIMEOUT 1 FORCE"), "+OK");
    let (mut successor, request) = End::accept(&listener);
    assert!(request.ends_with(" FAILOVER"), "{request}");
    assert_eq!(field(&server, "master_failover_state"), "failover-in-progress");
    successor.write(b"-ERR not now\r\n");
    wait_for_field(&server, "role", "master");
    client.check("INCR n", "3");
}

#[test]
fn waitaof_counts_only_what_a_replica_has_on_its_disk() {
    let server = start(1, "");
    let mut replica = End::replica_of(&server);
    wait_for_field(&server, "slave0", "state=online");
    let mut client = client_after(&server, &["SET a 1"]);
    let offset = client.stat("master_repl_offset");
    replica.send(&[&format!("REPLCONF ACK {offset} FACK 0")]);
    client.check("WAIT 1 0", "1");
    client.check("WAITAOF 0 1 1", "[0, 0]");
    client.start("WAITAOF 0 1 0");
    replica.send(&[&format!("REPLCONF ACK {offset} FACK {offset}")]);
    client.check_next("[0, 1]");
}
