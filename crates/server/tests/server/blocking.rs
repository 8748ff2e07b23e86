//! Clients that wait for an element.

use std::time::{Duration, Instant};

use potsherd_harness::{Client, Server};

use crate::support::{Talk, eventually, on_each_server};

/// A new client that is blocked in `command`, and its id.
fn blocked(server: &Server, observer: &mut Client, command: &str) -> (Client, i64) {
    let (mut client, before) = (server.client().unwrap(), observer.stat("blocked_clients"));
    let id = client.number("CLIENT ID");
    client.start(command);
    eventually("the client blocks", || observer.stat("blocked_clients") > before);
    (client, id)
}

#[test]
fn the_oldest_is_served_first() {
    on_each_server("", |server, writer| {
        let block = |index| blocked(server, writer, &format!("BLPOP own{index} queue 0")).0;
        let waiters: Vec<_> = (0..6).map(block).collect();
        writer.check("RPUSH queue 0 1 2 3", "4");
        writer.check("RPUSH queue 4 5 6", "3");
        for (index, mut waiter) in waiters.into_iter().enumerate() {
            waiter.check_next(&format!(r#"["queue", "{index}"]"#));
        }
        writer.check("LRANGE queue 0 -1", r#"["6"]"#);
    });
}

#[test]
fn a_wait_ends_no_earlier_than_its_timeout_and_the_pipeline_goes_on() {
    on_each_server("", |_, client| {
        let start = Instant::now();
        client.start("BLPOP a b c 0.2");
        client.start("RPUSH a late");
        client.check_next("nil-array");
        assert!(start.elapsed() >= Duration::from_millis(200));
        client.check_next("1");
        client.check("LLEN a", "1");
    });
}

#[test]
fn a_client_that_has_gone_takes_nothing() {
    on_each_server("", |server, writer| {
        let (leaver, _) = blocked(server, writer, "BLPOP a b queue 0");
        let (_killed, id) = blocked(server, writer, "BLMOVE queue taken LEFT LEFT 0");
        let (mut stayer, _) = blocked(server, writer, "BLPOP queue 0");
        drop(leaver);
        writer.check(&format!("CLIENT KILL ID {id}"), "1");
        eventually("both are gone", || writer.stat("blocked_clients") == 1);
        writer.check("RPUSH queue 1 2", "2");
        stayer.check_next(r#"["queue", "1"]"#);
        writer.check("LRANGE queue 0 -1", r#"["2"]"#);
    });
}

#[test]
fn a_waiter_sees_only_the_end_of_a_transaction() {
    on_each_server("", |server, writer| {
        let (mut waiter, _) = blocked(server, writer, "BLPOP queue 0");
        let commands = ["MULTI", "RPUSH queue 1", "DEL queue", "RPUSH queue 2", "EXEC"];
        writer.load(commands.map(String::from));
        waiter.check_next(r#"["queue", "2"]"#);
    });
}

#[test]
fn client_unblock_ends_a_wait() {
    on_each_server("", |server, admin| {
        for (reason, reply) in [
            ("", "nil-array"),
            ("TIMEOUT", "nil-array"),
            ("ERROR", "-UNBLOCKED client unblocked via CLIENT UNBLOCK"),
        ] {
            let (mut waiter, id) = blocked(server, admin, "BZPOPMIN a b c 0");
            admin.check(&format!("CLIENT UNBLOCK {id} {reason}"), "1");
            waiter.check_next(reply);
            waiter.check("PING", "+PONG");
            admin.check(&format!("CLIENT UNBLOCK {id}"), "0");
        }
    });
}
