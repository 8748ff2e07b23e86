//! Connections: listing, killing, limits and closing.

use std::collections::HashSet;
use std::net::Shutdown;
use std::thread;
use std::time::{Duration, Instant};

use potsherd_harness::{Client, Server, Value};

use crate::support::{Talk, eventually, on_each_server};

/// Enough clients to land on every shard, each with its id.
fn crowd(server: &Server) -> Vec<(Client, i64)> {
    let connect = |_| {
        let mut client = server.client().unwrap();
        let id = client.number("CLIENT ID");
        (client, id)
    };
    (0..8).map(connect).collect()
}

fn address(client: &Client) -> String {
    client.stream().local_addr().unwrap().to_string()
}

#[test]
fn client_list_describes_the_clients_of_every_shard() {
    on_each_server("", |server, admin| {
        let mut crowd = crowd(server);
        assert_eq!(crowd.iter().map(|(_, id)| id).collect::<HashSet<_>>().len(), 8);
        for (client, id) in &mut crowd {
            client.check(&format!("HELLO 3 SETNAME name{id}"), "{<*>}");
            client.load(["SELECT 5", "CLIENT SETINFO LIB-NAME lib", "GET k"].map(String::from));
        }
        eventually("all are listed", || admin.text("CLIENT LIST").lines().count() == 9);
        for (client, id) in &crowd {
            let line = admin.text(&format!("CLIENT LIST ID {id}"));
            assert!(line.starts_with(&format!("id={id} ")) && line.lines().count() == 1, "{line}");
            let expected = format!(
                "addr={} laddr={} name=name{id} db=5 resp=3 cmd=get lib-name=lib user=default flags=N",
                address(client),
                server.address(),
            );
            for field in expected.split(' ') {
                assert!(line.split_whitespace().any(|own| own == field), "no {field} in {line}");
            }
        }
    });
}

#[test]
fn client_kill_closes_just_the_clients_that_match() {
    on_each_server("", |server, admin| {
        let mut crowd = crowd(server);
        let mut kill = |command: &dyn Fn(&Client, i64) -> String, reply| {
            let (mut victim, id) = crowd.pop().unwrap();
            admin.check(&command(&victim, id), reply);
            victim.check_closed("");
        };
        kill(&|_, id| format!("CLIENT KILL ID {id}"), "1");
        kill(&|victim, _| format!("CLIENT KILL ADDR {}", address(victim)), "1");
        kill(&|victim, _| format!("CLIENT KILL {}", address(victim)), "+OK");
        admin.check("CLIENT KILL TYPE normal MAXAGE 1000", "0");
        crowd.iter_mut().for_each(|(client, _)| client.check("PING", "+PONG"));

        admin.check(&format!("CLIENT KILL LADDR {} USER default", server.address()), "5");
        crowd.iter_mut().for_each(|(client, _)| client.check_closed(""));
        admin.send_raw("CLIENT KILL TYPE normal SKIPME no\r\nPING\r\n").unwrap();
        admin.check_closed(":1\r\n");
    });
}

#[test]
fn quit_answers_what_came_before_and_runs_nothing_after() {
    on_each_server("", |server, client| {
        client.send_raw("MSET a 1 b 2 c 3\r\nQUIT\r\nDEL a\r\n").unwrap();
        client.check_closed("+OK\r\n+OK\r\n");
        server.client().unwrap().check("DBSIZE", "3");
    });
}

#[test]
fn a_half_closed_connection_gets_all_its_replies() {
    on_each_server("", |_, client| {
        client.check("SET k <10000*x>", "+OK");
        client.send_raw("GET k\r\n".repeat(2000) + "*2\r\n$3\r\nGET").unwrap();
        client.stream().shutdown(Shutdown::Write).unwrap();
        thread::sleep(Duration::from_millis(200));
        let expected = Value::bulk([b'x'; 10_000]);
        assert!((0..2000).all(|_| client.read().unwrap() == expected));
        client.check_closed("");
    });
}

#[test]
fn timeout_closes_idle_clients_only() {
    on_each_server("", |server, busy| {
        let start = Instant::now();
        let mut idle = crowd(server);
        busy.check("CONFIG SET timeout 2", "+OK");
        eventually("only the busy client is left", || busy.stat("connected_clients") == 1);
        assert!(start.elapsed() >= Duration::from_secs(1), "closed early");
        idle.iter_mut().for_each(|(client, _)| client.check_closed(""));
    });
}

#[test]
fn maxclients_counts_over_all_shards() {
    on_each_server("--maxclients 9", |server, admin| {
        eventually("the start-up probe is gone", || admin.stat("connected_clients") == 1);
        let mut crowd = crowd(server);
        server.client().unwrap().check_closed("-ERR max number of clients reached\r\n");
        assert_eq!(admin.stat("rejected_connections"), 1);

        crowd.pop();
        eventually("a place is free", || admin.stat("connected_clients") == 8);
        let mut ninth = server.client().unwrap();
        ninth.check("PING", "+PONG");
        admin.check("CONFIG SET maxclients 10", "+OK");
        server.client().unwrap().check("PING", "+PONG");
    });
}

#[test]
fn no_touch_leaves_the_idle_time_alone() {
    on_each_server("", |_, client| {
        client.check("MSET read 1 touched 2 peeked 3", "+OK");
        thread::sleep(Duration::from_millis(3100));
        client.check("GET read", "\"1\"");
        client.check("OBJECT IDLETIME read", "<0..1>");
        client.run_all(["EXISTS peeked", "TYPE peeked", "TTL peeked", "CLIENT NO-TOUCH ON"]);
        client.check("GET peeked", "\"3\"");
        client.check("TOUCH touched", "1");
        client.check("OBJECT IDLETIME touched", "<0..1>");
        client.check("OBJECT IDLETIME peeked", "<2..30>");
    });
}
