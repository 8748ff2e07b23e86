//! Users: what takes several connections, or a file. The rest is in the transcript.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use potsherd_harness::{Client, Error, Server};
use tempfile::NamedTempFile;

use crate::support::{SETUPS, Talk, client_after, eventually, on_each_server};

const NO_KEY: &str = "-NOPERM No permissions to access a key";
const NOAUTH: &str = "-NOAUTH Authentication required.";

fn ann(server: &Server, commands: &[&str]) -> Client {
    client_after(server, &[&["AUTH ann x"], commands].concat())
}

fn block(client: &mut Client, command: &str, admin: &mut Client) {
    let before = admin.stat("blocked_clients");
    client.start(command);
    eventually("it blocks", || admin.stat("blocked_clients") > before);
}

#[test]
fn only_a_current_password_of_a_user_that_is_on_logs_in() {
    const HASH_OF_ONE: &str = "7692c3ad3540bb803c020b3aee66cd8887123234ea0c6e7143c0add73ff431ed";
    let server = SETUPS[0].builder().start().unwrap();
    let (mut admin, mut client) = (server.client().unwrap(), server.client().unwrap());
    for (rules, expected) in [
        (">one >two", [false, false, false]),
        ("on", [true, true, false]),
        ("<two", [true, false, false]),
        (&format!(">two !{HASH_OF_ONE}"), [false, true, false]),
        ("nopass", [true, true, true]),
        (&format!("#{HASH_OF_ONE}"), [true, false, false]),
        ("resetpass", [false, false, false]),
    ] {
        admin.check(&format!("ACL SETUSER ann {rules}"), "+OK");
        let logs_in =
            |password| client.call(["AUTH", "ann", password]).unwrap().as_error().is_none();
        assert_eq!(["one", "two", HASH_OF_ONE].map(logs_in), expected, "{rules}");
    }
}

#[test]
fn a_change_binds_the_next_command_on_every_core() {
    on_each_server("", |server, admin| {
        admin.check("ACL SETUSER ann on nopass +@all ~* &*", "+OK");
        let mut clients: Vec<_> = (0..6).map(|_| ann(server, &["GET k"])).collect();
        let mut queued = ann(server, &["MULTI", "SET a 1", "SET k 1"]);
        admin.check("ACL SETUSER ann off resetkeys ~a", "+OK");
        for client in &mut clients {
            client.check("GET k", NO_KEY);
            client.check("GET a", "nil");
        }
        queued.check("EXEC", "[+OK, -NOPERM ACLs rules changed <*> touch the specified keys]");
        admin.check("MGET a k", r#"["1", nil]"#);
        assert_eq!(admin.stat("acl_access_denied_key"), 7);
    });
}

#[test]
fn the_default_user_can_be_restricted_or_turned_off() {
    on_each_server("", |server, first| {
        let mut admin = client_after(server, &["ACL SETUSER ann on nopass +@all", "AUTH ann x"]);
        first.check("GET k", "nil");
        admin.check("ACL SETUSER default resetkeys off", "+OK");
        first.check("GET k", NO_KEY);
        let mut second = server.client().unwrap();
        second.check("PING", NOAUTH);
        second.check("AUTH default x", "-WRONGPASS <*>");
        admin.check("ACL SETUSER default on", "+OK");
        second.check("PING", "+PONG");
    });
}

#[test]
fn a_deleted_user_loses_every_connection_and_takes_no_element() {
    on_each_server("", |server, admin| {
        admin.check("ACL SETUSER ann on nopass +@all ~* &*", "+OK");
        let mut clients = [&[][..], &["MULTI"], &["SUBSCRIBE c"], &[]].map(|it| ann(server, it));
        block(&mut clients[3], "BLPOP q 0", admin);
        admin.run_all(["ACL DELUSER ann", "ACL SETUSER ann on nopass +@all ~*", "RPUSH q 1"]);
        assert!(!admin.text("CLIENT LIST").contains("user=ann"));
        clients.iter_mut().for_each(|client| client.check_closed(""));
        admin.check("LLEN q", "1");

        let mut own = ann(server, &[]);
        own.send_raw("ACL DELUSER ann\r\nDEL q\r\n").unwrap();
        own.check_closed(":1\r\n");
        admin.check("ACL SETUSER ann on nopass +@all ~*", "+OK");
        let mut own = ann(server, &["MULTI", "ACL DELUSER ann", "DEL q"]);
        own.check("EXEC", "[1, -NOPERM <*>]");
        own.check_closed("");
        admin.check("LLEN q", "1");
    });
}

#[test]
fn client_kill_picks_connections_by_user() {
    on_each_server("", |server, admin| {
        admin.check("ACL SETUSER ann on nopass +@all", "+OK");
        let (mut victim, mut former) = (ann(server, &[]), ann(server, &["RESET"]));
        admin.check("CLIENT KILL USER nobody", "-ERR No such user 'nobody'");
        admin.check("CLIENT KILL USER ann", "1");
        victim.check_closed("");
        former.check("PING", "+PONG");
    });
}

#[test]
fn a_blocked_client_that_has_lost_its_key_leaves_the_element_to_the_next() {
    on_each_server("", |server, admin| {
        admin.check("ACL SETUSER ann on nopass +@all ~* &*", "+OK");
        let (mut first, mut second) = (ann(server, &[]), server.client().unwrap());
        block(&mut first, "BLPOP a q 0", admin);
        block(&mut second, "BLPOP q 0", admin);
        admin.check("ACL SETUSER ann resetkeys ~a", "+OK");
        admin.check("RPUSH q 1", "1");
        first.check_next(NO_KEY);
        second.check_next(r#"["q", "1"]"#);
    });
}

#[test]
fn listeners_are_closed_only_if_they_lose_what_they_listen_to() {
    on_each_server("", |server, admin| {
        admin.check("ACL SETUSER ann on nopass +@all &*", "+OK");
        let mut kept =
            ["SUBSCRIBE a1", "PSUBSCRIBE a*", "SUBSCRIBE b"].map(|it| ann(server, &[it]));
        let lost = ["SUBSCRIBE c", "SSUBSCRIBE c", "PSUBSCRIBE a1*", "MONITOR"];
        let mut lost = lost.map(|command| ann(server, &[command]));
        admin.check("ACL SETUSER ann resetchannels &a* (&b) -monitor", "+OK");
        assert_eq!(admin.text("CLIENT LIST").matches("user=ann").count(), kept.len());
        lost.iter_mut().for_each(|client| client.check_closed(""));
        admin.run_all(["PUBLISH a1 x", "PUBLISH b x"]);
        kept.iter_mut().for_each(|client| client.check_next(r#"[<*>message", <*>"x"]"#));
    });
}

#[test]
fn a_tracked_prefix_shows_only_keys_that_the_user_may_read() {
    on_each_server("", |server, admin| {
        admin.check("ACL SETUSER ann on nopass +@all ~a* %R~b* %W~c*", "+OK");
        let mut tracker = ann(server, &["HELLO 3", "CLIENT TRACKING ON BCAST"]);
        admin.load(["c", "d", "b"].map(|key| format!("SET {key} 1")));
        tracker.check_next(r#"push["invalidate", ["b"]]"#);
        admin.check("ACL SETUSER ann resetkeys ~a*", "+OK");
        tracker.check_next(r#"push["invalidate", null]"#);
        admin.load(["b", "a"].map(|key| format!("SET {key} 2")));
        tracker.check_next(r#"push["invalidate", ["a"]]"#);
        tracker.check("PING", "+PONG");
    });
}

#[test]
fn no_log_shows_a_password() {
    let server = SETUPS[1].builder().args(["--slowlog-log-slower-than", "0"]).start().unwrap();
    let mut client = server.client().unwrap();
    client.run_all([
        "ACL SETUSER ann on >sesame",
        "ACL DRYRUN ann AUTH sesame",
        "AUTH ann sesame2",
    ]);
    let logs =
        [client.call_raw(["SLOWLOG", "GET"]).unwrap(), client.call_raw(["ACL", "LOG"]).unwrap()];
    let logs = String::from_utf8(logs.concat()).unwrap() + &server.log().unwrap();
    assert!(logs.contains("SETUSER") && !logs.contains("sesame"), "{logs}");
}

#[test]
fn genpass_gives_new_digits_each_time() {
    let server = SETUPS[0].builder().start().unwrap();
    let mut client = server.client().unwrap();
    let [first, second, short] =
        ["", "", " 5"].map(|bits| client.text(&format!("ACL GENPASS{bits}")));
    assert!(first != second && first.bytes().all(|byte| byte.is_ascii_hexdigit()));
    assert_eq!((first.len(), short.len()), (64, 2));
}

fn start_with_file(
    text: impl AsRef<[u8]>,
    flags: &[&str],
) -> (NamedTempFile, Result<Server, Error>) {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    let server = SETUPS[1].builder().args(["--aclfile"]).args([file.path()]).args(flags).start();
    (file, server)
}

#[test]
fn the_file_is_loaded_saved_and_loaded_again() {
    let text = "\u{feff}# Our users\r\n\r\nuser ann on >x\t+@all -debug ~a* (+get ~b )\r\n";
    let (file, server) = start_with_file(text, &[]);
    let server = server.unwrap();
    let (mut admin, mut stays) = (server.client().unwrap(), ann(&server, &["GET a", "GET b"]));
    admin.check("ACL SETUSER bob on >sesame +ping", "+OK");
    let listed = admin.run("ACL LIST");
    admin.check("ACL SAVE", "+OK");
    assert!(!fs::read_to_string(&file).unwrap().contains("sesame"));
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    admin.load(["ACL DELUSER bob".into(), "ACL LOAD".into()]);
    assert_eq!(admin.run("ACL LIST"), listed);

    let mut goes = client_after(&server, &["AUTH bob sesame"]);
    fs::write(&file, "user ann on +@all ~a*\nuser carl +nope").unwrap();
    admin.check("ACL LOAD", "-ERR <*>:2: Error in applying operation '+nope': Unknown command <*>");
    assert_eq!(admin.run("ACL LIST"), listed);
    fs::write(&file, "user ann on +@all ~a*").unwrap();
    admin.check("ACL LOAD", "+OK");
    goes.check_closed("");
    stays.check("GET b", NO_KEY);
    stays.check("GET a", "nil");
}

#[test]
fn a_bad_file_stops_start_up_and_its_passwords_are_not_shown() {
    for (text, complaint) in [
        ("\nuser ann on <sesame", ":2: The password you are trying to remove"),
        ("user ann on > sesame", ":1: Syntax error"),
        ("user ann on (+get >sesame", ":1: Unmatched parenthesis"),
        ("# Old line ends\ruser ann sesame\r", ":1: Syntax error"),
        ("sesame", ":1: a line must start with `user`"),
        ("user ann\nuser ann >sesame", ":2: Duplicate user 'ann' found"),
    ] {
        let refusal = start_with_file(text, &[]).1.unwrap_err().to_string();
        assert!(refusal.contains(complaint) && !refusal.contains("sesame"), "{refusal}");
    }
    let utf16 = "\u{feff}# Our users\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    let refusal = start_with_file(Vec::from_iter(utf16), &[]).1.unwrap_err().to_string();
    assert!(refusal.contains("saved as UTF-8"), "{refusal}");
}

#[test]
fn a_file_does_not_undo_requirepass() {
    for text in ["user ann", "user default on nopass +@all"] {
        let (_file, server) = start_with_file(text, &["--requirepass", "sesame"]);
        let server = server.unwrap();
        client_after(&server, &["AUTH sesame", "ACL LOAD"]);
        server.client().unwrap().check("PING", NOAUTH);
    }
}
