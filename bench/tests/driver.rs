//! The load generator against a small echo server.

use std::io::{BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use potsherd_bench::load::{Driver, LoadError, Operation, Template};
use potsherd_harness::read_reply;

const CONNECTIONS: usize = 2;

fn echo(padding: usize) -> Operation {
    let text = Template::digits(0).then(Template::text(vec![b'x'; padding]));
    let request = Template::command("ECHO", [text]);
    let numbers = 0..1000;
    Operation { draws: vec![numbers], reply: request.clone(), request }
}

/// Answers each request with `answer(request)`, or closes on `None`, until `client` is done.
/// Returns the client's outcome and the number of requests.
fn serve<T>(
    answer: fn(Vec<u8>) -> Option<Vec<u8>>,
    client: impl FnOnce(SocketAddr) -> T,
) -> (T, u64) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let served = AtomicU64::new(0);
    let converse = |mut stream: &TcpStream| {
        stream.set_nodelay(true).unwrap();
        let mut reader = BufReader::new(stream);
        while let Some(reply) = read_reply(&mut reader).ok().and_then(|(_, raw)| answer(raw)) {
            served.fetch_add(1, Ordering::Relaxed);
            if stream.write_all(&reply).is_err() {
                break;
            }
        }
    };
    let outcome = thread::scope(|scope| {
        for _ in 0..CONNECTIONS {
            scope.spawn(|| converse(&listener.accept().unwrap().0));
        }
        client(listener.local_addr().unwrap())
    });
    (outcome, served.into_inner())
}

fn run(server: SocketAddr, operation: Operation) -> Result<u64, LoadError> {
    Driver::connect(server, CONNECTIONS, 8)?.run(&[(1, operation)], 1, Duration::from_millis(50))
}

#[test]
fn it_counts_what_the_server_answered() {
    // The larger pipeline overflows the socket's buffers in both directions.
    for padding in [0, 4 << 20] {
        let (counted, served) = serve(Some, |server| run(server, echo(padding)));
        assert_eq!(counted.unwrap(), served);
        assert!(served >= 16);
    }
}

#[test]
fn a_miss_fails_the_run() {
    let (outcome, _) = serve(|_| Some(b"$-1\r\n".to_vec()), |server| run(server, echo(0)));
    std::assert_matches!(outcome, Err(LoadError::Mismatch(_)));
}

#[test]
fn a_closed_connection_fails_the_run() {
    let (outcome, _) = serve(|_| None, |server| run(server, echo(0)));
    std::assert_matches!(outcome, Err(LoadError::Closed | LoadError::Io(_)));
}
