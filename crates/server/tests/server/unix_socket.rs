use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use potsherd_harness::{Client, Endpoint, Error, Server, Signal, Transport};

use crate::support::{PATIENCE, SETUPS, Talk, client_after, eventually, on_each_setup};

#[test]
fn it_serves_clients_and_names_them_as_redis_does() {
    on_each_setup(|setup| {
        let server = setup.builder().transport(Transport::Unix).start().unwrap();
        let path = server.dir().join("socket").display().to_string();
        let (mut client, mut monitor) =
            (server.client().unwrap(), client_after(&server, &["MONITOR"]));
        client.check(
            "CLIENT INFO",
            &format!("\"id=<1..> addr={path}:0 laddr={path}:0 <*> flags=U <*>"),
        );
        monitor.check_next(&format!("+<*> [0 unix:{path}] <*>CLIENT<*>"));
        client.check(&format!("CLIENT KILL LADDR {path}:0"), "<1..>");
        monitor.check_closed("");
        client.check("SET k <2000000*x>", "+OK");
        client.check("GET k", "\"<2000000*x>\"");

        let mut blocked = server.client().unwrap();
        blocked.start("BLPOP q 0");
        eventually("it blocks", || client.stat("blocked_clients") == 1);
        drop(blocked);
        client.check("RPUSH q 1", "1");
        client.check("LLEN q", "1");
        assert!(Client::connect(server.address()).is_err(), "`port 0` leaves TCP on");
    });
}

fn start_at(path: &Path) -> Result<Server, Error> {
    SETUPS[0].builder().args(["--unixsocketperm", "660", "--unixsocket"]).args([path]).start()
}

#[test]
fn only_a_dead_servers_socket_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    let ping = || Client::connect(Endpoint::Unix(path.clone())).unwrap().check("PING", "+PONG");
    let first = start_at(&path).unwrap();
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o660);
    let refusal = start_at(&path).unwrap_err().to_string();
    assert!(refusal.contains("socket: Address already in use"), "{refusal}");
    ping();

    drop(first);
    assert!(path.exists());
    let mut second = start_at(&path).unwrap();
    ping();
    second.signal(Signal::SIGTERM).unwrap();
    assert!(second.wait_for_exit(PATIENCE).unwrap().success() && !path.exists());

    fs::write(&path, "precious").unwrap();
    let refusal = start_at(&path).unwrap_err().to_string();
    assert!(refusal.contains("not a socket"), "{refusal}");
    assert_eq!(fs::read_to_string(&path).unwrap(), "precious");
}
