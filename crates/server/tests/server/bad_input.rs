//! Malformed, fragmented and abandoned requests.

use std::net::Shutdown;

use potsherd_harness::{Value, encode_command};

use crate::support::{Talk, eventually, notation, on_each_server};

#[test]
fn a_malformed_frame_closes_that_connection_only() {
    let endless = "1".repeat(70_000);
    let cases = [
        ("*x\r\n", "invalid multibulk length"),
        ("*\r\n", "invalid multibulk length"),
        ("*2147483648\r\n", "invalid multibulk length"),
        ("*99999999999999999999\r\n", "invalid multibulk length"),
        ("*1\r\n$x\r\n", "invalid bulk length"),
        ("*1\r\n$-1\r\n", "invalid bulk length"),
        ("*1\r\n$04\r\nPING\r\n", "invalid bulk length"),
        ("*1\r\n$536870913\r\n", "invalid bulk length"),
        ("*1\r\n$18446744073709551620\r\nPING\r\n", "invalid bulk length"),
        ("*1\r\n+PING\r\n", "expected '$', got '+'"),
        ("*2\r\n$4\r\nECHO\r\n*1\r\n", "expected '$', got '*'"),
        ("SET k \"open\r\n", "unbalanced quotes in request"),
        ("SET k 'a'b\r\n", "unbalanced quotes in request"),
        (&endless, "too big inline request"),
        (&format!("*{endless}"), "too big mbulk count string"),
        // Redis 8.8 keeps waiting for the end of this one.
        (&format!("*1\r\n${endless}"), "too big bulk count string"),
    ];
    on_each_server("", |server, bystander| {
        for (frame, error) in cases {
            let mut client = server.client().unwrap();
            client.send_raw(format!("SET before 1\r\n{frame}")).unwrap();
            client.check_closed(&format!("+OK\r\n-ERR Protocol error: {error}\r\n"));
            bystander.check("DEL before", "1");
        }
    });
}

#[test]
fn nothing_runs_after_a_protocol_error() {
    on_each_server("", |server, client| {
        client.send_raw("*x\r\nSET after 1\r\n").unwrap();
        client.check_closed("-ERR Protocol error: invalid multibulk length\r\n");
        server.client().unwrap().check("EXISTS after", "0");
    });
}

#[test]
fn an_http_request_is_dropped_unanswered() {
    on_each_server("", |server, bystander| {
        for request in ["POST / HTTP/1.1\r\n", "host: localhost\r\n"] {
            let mut client = server.client().unwrap();
            client.send_raw(format!("{request}SET after 1\r\n")).unwrap();
            client.check_closed("");
        }
        bystander.check("EXISTS after", "0");
    });
}

#[test]
fn empty_requests_get_no_reply() {
    on_each_server("", |_, client| {
        client.send_raw("\r\n\n*0\r\n*-1\r\n   \r\nECHO only\n").unwrap();
        assert_eq!(client.read().unwrap(), Value::bulk("only"));
    });
}

#[test]
fn the_bulk_limit_follows_its_setting() {
    on_each_server("", |_, client| {
        client.check("CONFIG SET proto-max-bulk-len 1mb", "+OK");
        client.check("SET k <1048576*x>", "+OK");
        client.check("APPEND k x", "-ERR string exceeds maximum allowed size (proto-max-bulk-len)");
        client.send_raw("*2\r\n$4\r\nECHO\r\n$1048577\r\n").unwrap();
        client.check_closed("-ERR Protocol error: invalid bulk length\r\n");
    });
}

#[test]
fn a_request_may_be_cut_anywhere() {
    let request = b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$12\r\nline\r\n$4\r\nxy\r\nGET k\r\n";
    on_each_server("", |_, client| {
        for (head, tail) in (1..request.len()).map(|cut| request.split_at(cut)) {
            // The PONG shows that the server has seen the first part alone.
            client.send_raw([b"PING\r\n", head].concat()).unwrap();
            assert_eq!(client.read_raw().unwrap(), b"+PONG\r\n");
            client.send_raw(tail).unwrap();
            assert_eq!(client.read().unwrap(), Value::ok());
            assert_eq!(client.read().unwrap(), Value::bulk("line\r\n$4\r\nxy"));
        }
    });
}

#[test]
fn large_values_come_back_intact() {
    on_each_server("", |_, client| {
        let mut rng = fastrand::Rng::with_seed(1);
        for size in [4095, 16_385, 65_536, 1_000_003, 20_000_000] {
            let mut value = vec![0; size];
            rng.fill(&mut value);
            let set = vec![b"SET".as_slice(), b"k", &value];
            let replies = client.pipeline([set, vec![b"GET", b"k"], vec![b"DEL", b"k"]]).unwrap();
            assert!(replies == [Value::ok(), Value::Bulk(value), Value::Integer(1)], "{size}");
        }
    });
}

#[test]
fn corrupted_pipelines_harm_nobody_else() {
    let mut clean = Vec::new();
    for command in ["MSET a 1 b 22 c 333", "RENAME a d", "MGET a b c", "SET e <90*x> EX 100"] {
        encode_command(&mut clean, notation::words(command));
    }
    on_each_server("", |server, bystander| {
        bystander.check("SET bystander safe", "+OK");
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..300 {
            let mut request = clean.clone();
            for _ in 0..3 {
                request[rng.usize(..clean.len())] = *rng.choice(b"*$-09\r\n\"\0\xff ").unwrap();
            }
            let mut client = server.client().unwrap();
            client.send_raw(&request[..rng.usize(1..=clean.len())]).unwrap();
            // The server may have closed first.
            let _ = client.stream().shutdown(Shutdown::Write);
            client.read_until_closed().unwrap();
        }
        bystander.check("GET bystander", "\"safe\"");
    });
}

#[test]
fn clients_that_vanish_mid_pipeline_leave_nothing_behind() {
    let request: String = (0..200)
        .map(|i| format!("MSET a{i} 1 b{i} 2\r\nRENAME a{i} c{i}\r\nKEYS c*\r\n"))
        .collect();
    on_each_server("", |server, bystander| {
        for _ in 0..30 {
            server.client().unwrap().send_raw(&request).unwrap();
        }
        eventually("they are gone", || bystander.stat("connected_clients") == 1);
        bystander.check("MSETNX p 1 q 2 r 3 s 4", "1");
    });
}
