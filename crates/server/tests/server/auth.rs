//! Passwords, and what a client may do without one.

use crate::support::{SETUPS, Talk, on_each_server};

const LOCKED: &str = "--requirepass sesame";
const NOAUTH: &str = "-NOAUTH Authentication required.";
const WRONGPASS: &str = "-WRONGPASS invalid username-password pair or user is disabled.";

#[test]
fn nothing_runs_before_auth() {
    on_each_server(LOCKED, |server, client| {
        for command in ["SET k v", "MGET a b", "PING", "INFO", "CONFIG GET *", "SHUTDOWN"] {
            client.check(command, NOAUTH);
        }
        for wrong in ["sesam", "sesame!", "SESAME", "\"\"", "someone sesame", "default x"] {
            client.check(&format!("AUTH {wrong}"), WRONGPASS);
        }
        client.check("HELLO 3", "-NOAUTH HELLO must be called with the client already <*>");
        client.check("HELLO 3 AUTH default wrong", WRONGPASS);
        client.check("GET k", NOAUTH);
        client.check("AUTH sesame", "+OK");
        client.check("GET k", "nil");
        assert!(!server.log().unwrap().contains("sesame"));
    });
}

#[test]
fn auth_and_reset_apply_to_the_next_command_of_a_pipeline() {
    on_each_server(LOCKED, |_, client| {
        client
            .send_raw("SET k 1\r\nAUTH default sesame\r\nINCR k\r\nRESET\r\nINCR k\r\nQUIT\r\n")
            .unwrap();
        client.check_closed(&format!("{NOAUTH}\r\n+OK\r\n:1\r\n+RESET\r\n{NOAUTH}\r\n+OK\r\n"));
    });
}

#[test]
fn hello_authenticates_and_a_later_failure_does_not_undo_it() {
    on_each_server(LOCKED, |_, client| {
        client.check("HELLO 3 AUTH default sesame SETNAME me", "{<*>\"proto\": 3<*>}");
        client.check("AUTH wrong", WRONGPASS);
        client.check("CLIENT GETNAME", "\"me\"");
    });
}

#[test]
fn requests_are_small_until_auth() {
    on_each_server(LOCKED, |server, client| {
        for (frame, kind) in [("*11\r\n", "multibulk"), ("*1\r\n$16385\r\n", "bulk")] {
            let mut stranger = server.client().unwrap();
            stranger.send_raw(frame).unwrap();
            stranger
                .check_closed(&format!("-ERR Protocol error: unauthenticated {kind} length\r\n"));
        }
        client.check("MGET 1 2 3 4 5 6 7 8 <16384*x>", NOAUTH);
        let replies = client.run_all(["AUTH sesame", "MSET a 1 b 2 c 3 d 4 e 5 f <20000*x>"]);
        assert!(replies.iter().all(|reply| reply.as_str() == Some("OK")), "{replies:?}");
    });
}

#[test]
fn a_new_password_binds_new_connections_on_every_shard() {
    on_each_server("", |server, admin| {
        admin.check("CONFIG SET requirepass sesame", "+OK");
        admin.check("PING", "+PONG");
        for _ in 0..8 {
            let mut client = server.client().unwrap();
            client.check("PING", NOAUTH);
            client.check("AUTH sesame", "+OK");
        }
        admin.check("CONFIG SET requirepass \"\"", "+OK");
        server.client().unwrap().check("PING", "+PONG");
    });
}

#[test]
fn the_password_can_come_from_the_environment() {
    let with = |variable| SETUPS[0].builder().wrapper(["env", variable]).start();
    let server = with("POTSHERD_REQUIREPASS=sesame\n").unwrap();
    let mut client = server.client().unwrap();
    client.check("PING", NOAUTH);
    client.check("AUTH sesame", "+OK");
    let refusal = with("POTSHERD_REQUIREPASS=").unwrap_err().to_string();
    assert!(refusal.contains("the password in POTSHERD_REQUIREPASS is empty"), "{refusal}");
}
