//! Clients that ask for too much cost bounded memory and time.

use std::thread;
use std::time::Duration;

use potsherd_harness::{Error, Value};

use crate::MIB;
use crate::support::{Talk, eventually, on_each_server, on_each_setup};

#[test]
fn a_declared_length_reserves_no_memory() {
    on_each_server("", |server, observer| {
        let (used, resident) = (observer.stat("used_memory"), server.resident_bytes().unwrap());
        let declarations = ["*2\r\n$4\r\nECHO\r\n$500000000\r\nabc", "*2000000000\r\n$1\r\na\r\n"];
        let mut waiting = Vec::new();
        for declaration in declarations.repeat(10) {
            let mut client = server.client().unwrap();
            client.send_raw(format!("PING\r\n{declaration}")).unwrap();
            assert_eq!(client.read_raw().unwrap(), b"+PONG\r\n");
            waiting.push(client);
        }
        assert_eq!(observer.stat("connected_clients"), 21);
        assert!(observer.stat("used_memory") < used + 16 * MIB);
        assert!(server.resident_bytes().unwrap() < resident + 64 * MIB);
    });
}

#[test]
fn a_million_commands_sent_before_any_read_are_all_answered() {
    const COMMANDS: i64 = 1_000_000;
    const KEYS: i64 = 10;
    let round: String =
        (0..KEYS).map(|key| format!("*2\r\n$4\r\nINCR\r\n$1\r\n{key}\r\n")).collect();
    let request = round.repeat((COMMANDS / KEYS) as usize);
    on_each_server("", |_, client| {
        client.send_raw(&request).unwrap();
        for index in 0..COMMANDS {
            assert_eq!(client.read().unwrap(), Value::Integer(index / KEYS + 1));
        }
    });
}

#[test]
fn a_client_that_never_reads_is_closed_at_the_query_buffer_limit() {
    on_each_server("--client-query-buffer-limit 4mb", |server, bystander| {
        // Small enough to be copied into each reply.
        bystander.check("SET k <500*x>", "+OK");
        let resident = server.resident_bytes().unwrap();
        let mut deaf = server.client().unwrap();
        let mebibyte = "GET k\r\n".repeat(150_000);
        let refusal = (0..64).find_map(|_| deaf.send_raw(&mebibyte).err());
        std::assert_matches!(refusal, Some(Error::Closed));
        assert!(server.peak_resident_bytes().unwrap() < resident + 100 * MIB);
        eventually("it is gone", || bystander.stat("connected_clients") == 1);
    });
}

#[test]
fn a_late_reader_gets_every_reply_without_the_server_holding_them() {
    const READS: usize = 20_000;
    on_each_server("", |server, bystander| {
        bystander.check("SET k <10000*x>", "+OK");
        let resident = server.resident_bytes().unwrap();
        let mut late = server.client().unwrap();
        late.send_raw("GETRANGE k 1 -1\r\n".repeat(READS)).unwrap();
        thread::sleep(Duration::from_millis(500));
        bystander.check("STRLEN k", "10000");
        let expected = Value::bulk([b'x'; 9999]);
        assert!((0..READS).all(|_| late.read().unwrap() == expected));
        assert!(server.peak_resident_bytes().unwrap() < resident + 100 * MIB);
    });
}

#[test]
fn a_request_beyond_the_query_buffer_limit_closes_the_connection() {
    on_each_server("--client-query-buffer-limit 1mb", |server, bystander| {
        let request = format!("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$9000000\r\n{}", "x".repeat(8 << 20));
        // About one time in a hundred, the server's window is shut just as it closes.
        for _ in 0..200 {
            let mut client = server.client().unwrap();
            let outcome = client.send_raw(&request).and_then(|()| client.read());
            std::assert_matches!(outcome, Err(Error::Closed));
        }
        bystander.check("EXISTS k", "0");
    });
}

#[test]
fn running_out_of_descriptors_backs_off_and_recovers() {
    on_each_setup(|setup| {
        let few_descriptors = ["sh", "-c", "ulimit -n 96 && exec \"$@\"", "sh"];
        let server = setup.builder().wrapper(few_descriptors).start().unwrap();
        let mut first = server.client().unwrap();
        first.check("SET k v", "+OK");

        let crowd: Vec<_> = (0..120).map(|_| server.client().unwrap()).collect();
        let (before, pause) = (server.cpu_time().unwrap(), Duration::from_secs(2));
        thread::sleep(pause);
        assert!(server.cpu_time().unwrap() - before < pause / 5, "it spins on accept");
        first.check("GET k", "\"v\"");

        drop(crowd);
        eventually("a new client is served", || {
            server.client().unwrap().call(["GET", "k"]).is_ok_and(|reply| reply == Value::bulk("v"))
        });
    });
}

#[test]
fn glob_patterns_cannot_blow_up() {
    on_each_server("", |_, client| {
        client.check("SET <2000*a> v", "+OK");
        for pattern in
            ["a*".repeat(100), "*?".repeat(100), "*[a-z]".repeat(100), "*".repeat(99_999)]
        {
            client.check(&format!("KEYS {pattern}b"), "[]");
            client.check(&format!("SCAN 0 COUNT 1000 MATCH {pattern}b"), "[\"0\", []]");
            client.check(&format!("CONFIG GET {pattern}!"), "[]");
        }
    });
}
