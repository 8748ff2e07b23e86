//! Requests with long arguments, which are received apart and may become values where they lie.

use std::io::Write;
use std::thread;

use fastrand::Rng;
use potsherd_harness::{Value, encode_command};

use crate::support::{Talk, eventually, on_each_server};

/// Some commands on two keys, each with its reply.
fn exchange(random: &mut Rng) -> Vec<(Vec<Vec<u8>>, Value)> {
    let lengths = [16_990..17_010, 17_000..70_000, 250_000..300_000].map(|it| random.usize(it));
    let [first_len, second_len] = [(); 2].map(|()| random.choice(lengths).unwrap());
    let [key, other, value, second] = [20, 1100, first_len, second_len].map(|len| {
        let mut bytes = vec![0; len];
        random.fill(&mut bytes);
        bytes
    });
    let status = |text: &str| Value::Simple(text.into());
    let command =
        |words: &[&[u8]], reply| (words.iter().map(|word| word.to_vec()).collect(), reply);
    let read = |key: &[u8], value: &[u8]| command(&[b"GET", key], Value::bulk(value));
    let set = command(&[b"SET", &key, &value], Value::ok());
    match random.u8(..7) {
        0 => vec![set.clone(), set, read(&key, &value)],
        1 => {
            vec![command(&[b"SET", &key, &value, b"EX", b"1000"], Value::ok()), read(&key, &value)]
        }
        2 => vec![
            command(&[b"MSET", &key, &value, &other, &second], Value::ok()),
            read(&key, &value),
            read(&other, &second),
        ],
        3 => vec![
            set,
            command(&[b"SETRANGE", &key, b"0", b"!"], Value::Integer(value.len() as i64)),
            command(
                &[b"APPEND", &key, &second],
                Value::Integer((value.len() + second.len()) as i64),
            ),
            read(&key, &[b"!", &value[1..], &second].concat()),
        ],
        4 => vec![
            command(&[b"MULTI"], Value::ok()),
            (set.0, status("QUEUED")),
            command(&[b"EXEC"], Value::Array(vec![Value::ok()])),
            read(&key, &value),
        ],
        5 => vec![
            command(
                &[b"EVAL", b"return redis.call('set', ARGV[1], ARGV[2])", b"0", &key, &value],
                Value::ok(),
            ),
            read(&key, &value),
        ],
        _ => vec![
            command(&[b"ECHO", &value], Value::bulk(&value)),
            command(&[b"PING"], status("PONG")),
        ],
    }
}

#[test]
fn they_keep_their_order_and_their_bytes_however_they_arrive() {
    on_each_server("", |server, _| {
        let (mut random, mut request) = (Rng::with_seed(1), Vec::new());
        let exchanges = Vec::from_iter((0..40).flat_map(|_| exchange(&mut random)));
        exchanges.iter().for_each(|(words, _)| encode_command(&mut request, words));
        for longest_write in [3000, 100_000, request.len()] {
            let mut client = server.client().unwrap();
            let (mut writer, mut unsent) = (client.stream().try_clone().unwrap(), &request[..]);
            thread::scope(|scope| {
                scope.spawn(|| {
                    while !unsent.is_empty() {
                        let len = random.usize(1..=longest_write).min(unsent.len());
                        writer.write_all(unsent.split_off(..len).unwrap()).unwrap();
                        thread::yield_now();
                    }
                });
                assert!(exchanges.iter().all(|(_, reply)| client.read().unwrap() == *reply));
            });
        }
    });
}

#[test]
fn one_that_is_malformed_or_abandoned_changes_nothing_and_is_freed() {
    on_each_server("", |server, bystander| {
        let start = format!("*4\r\n$3\r\nSET\r\n$1\r\nk\r\n$200000\r\n{}", "x".repeat(100_000));
        let [mut malformed, mut leaver] = [(); 2].map(|()| server.client().unwrap());
        [&mut malformed, &mut leaver].into_iter().for_each(|it| it.send_raw(&start).unwrap());
        eventually("both are held", || bystander.stat("mem_clients_normal") > 300_000);
        malformed.send_raw("x".repeat(100_000) + "\r\n+NX\r\n").unwrap();
        malformed.check_closed("-ERR Protocol error: expected '$', got '+'\r\n");
        drop(leaver);
        eventually("both are freed", || bystander.stat("mem_clients_normal") < 50_000);
        bystander.check("EXISTS k", "0");
    });
}

#[test]
fn those_that_are_queued_count_towards_the_query_buffer_limit() {
    on_each_server("--client-query-buffer-limit 1mb", |server, bystander| {
        let (mut client, head) =
            (server.client().unwrap(), "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$20000\r\n");
        client.check("MULTI", "+OK");
        client.send_raw(head.to_owned() + &"x".repeat(5000)).unwrap();
        let mut queue = |len: usize| {
            client.send_raw("x".repeat(len) + "\r\n" + head).and_then(|()| client.read()).is_ok()
        };
        assert!(queue(15_000));
        assert!((40..60).contains(&(0..100).take_while(|_| queue(20_000)).count()));
        assert_eq!(bystander.stat("client_query_buffer_limit_disconnections"), 1);
    });
}
