//! MIGRATE, to another of us and to a target that the test plays.

use std::io::{BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use potsherd_harness::{Client, Port, Server, read_reply};

use crate::support::replication::{assert_same_keys, follow};
use crate::support::snapshots::{FAR, check_contents, contents, every_type, items};
use crate::support::{PATIENCE, SETUPS, Talk, client_after, eventually, notation, on_each_server};

fn start(setup: usize, flags: &str) -> Server {
    SETUPS[setup].builder().args(flags.split_whitespace()).start().unwrap()
}

fn migrate(port: impl std::fmt::Display, rest: &str) -> String {
    format!("MIGRATE 127.0.0.1 {port} \"\" 0 30000 {rest}")
}

/// A target that has accepted a connection and its greeting.
struct Played(BufReader<TcpStream>);

impl Played {
    /// Has the client start a MIGRATE, with these commands around it.
    fn receiving(client: &mut Client, commands: &[&str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        for command in commands {
            client.start(
                &command
                    .strip_prefix("MIGRATE ")
                    .map_or(command.to_string(), |it| migrate(port, it)),
            );
        }
        let stream = listener.accept().unwrap().0;
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut target = Self(BufReader::new(stream));
        target.greet();
        target
    }

    fn greet(&mut self) {
        self.expect(r#"["SELECT", "0"]"#);
        self.say("+OK\r\n");
    }

    #[track_caller]
    fn expect(&mut self, pattern: &str) {
        let request = notation::render(&read_reply(&mut self.0).unwrap().0);
        assert!(notation::matches(pattern, &request), "{request} is not {pattern}");
    }

    fn say(&mut self, replies: &str) {
        self.0.get_mut().write_all(replies.as_bytes()).unwrap();
    }
}

#[test]
fn every_type_moves_and_replicas_hear_of_it() {
    let (source, target, replica) = (start(1, ""), start(3, ""), start(0, ""));
    follow(&replica, &source);
    let (mut from, mut to) = (source.client().unwrap(), target.client().unwrap());
    from.load(every_type(true));
    from.load(["SELECT 9", "FLUSHDB", "SELECT 0"].map(String::from));
    // A deadline travels as a time to live, so it arrives a little later.
    let timed = ["timed", "large-set", "sorted-set"];
    from.load(timed.map(|key| format!("PERSIST {key}")));
    let expected = contents(&mut from);
    from.check(&format!("PEXPIREAT timed {FAR}"), "1");
    let names = Vec::from_iter(items(from.run("KEYS *")).iter().map(notation::render)).join(" ");
    from.check(&migrate(target.port(), &format!("KEYS missing plain {names}")), "+OK");
    from.check("DBSIZE", "0");
    eventually("the connection is kept", || from.stat("migrate_cached_sockets") == 1);
    to.check("PEXPIRETIME timed", &format!("<{FAR}..{}>", FAR + 60_000));
    to.check("PERSIST timed", "1");
    check_contents(&mut to, &expected);
    assert_same_keys(&replica, &source);
    assert_eq!(from.stat("sync_full"), 1);
}

#[test]
fn a_key_that_is_refused_stays_and_the_others_go() {
    let (source, target) = (start(1, "--slowlog-log-slower-than 0"), start(0, ""));
    let setup = ["SET b old", "ACL SETUSER ann on >hers +@all ~*", "CONFIG SET requirepass sesame"];
    let (mut to, mut from) =
        (client_after(&target, &setup), client_after(&source, &["MSET a 1 b 2 c 3"]));
    let mut check = |rest, pattern| from.check(&migrate(target.port(), rest), pattern);
    check("AUTH sesame KEYS a b", "-ERR Target instance replied with error: BUSYKEY <*>");
    check("KEYS c", "-ERR Target instance replied with error: NOAUTH <*>");
    check("AUTH wrong KEYS c", "-ERR Target instance replied with error: WRONGPASS <*>");
    check("COPY REPLACE AUTH2 ann hers KEYS b", "+OK");
    let to_db = |db| format!("MIGRATE 127.0.0.1 {} c {db} 30000 AUTH sesame", target.port());
    from.check(&to_db(99), "-ERR <*>out of range");
    to.check("MGET a b c", r#"["1", "2", nil]"#);
    from.check("MGET a b c", r#"[nil, "2", "3"]"#);
    // A kept connection that the target has closed is replaced.
    to.check("CLIENT KILL TYPE normal", "<1..>");
    from.check(&to_db(0), "+OK");
    to.check("GET c", "\"3\"");
    let log = notation::render(&from.run("SLOWLOG GET -1"));
    assert!(
        log.contains("(redacted)") && !log.contains("sesame") && !log.contains("hers"),
        "{log}"
    );
}

#[test]
fn a_target_that_fails_costs_only_the_keys_that_it_confirmed() {
    let server = start(1, "");
    let mut client = client_after(&server, &["MSET a 1 b 2"]);
    let closed = Port::reserve().unwrap();
    client.check(&migrate(&closed, "KEYS a"), "-IOERR <*>");
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    client.check(
        &format!("MIGRATE 127.0.0.1 {} a 0 20", silent.local_addr().unwrap().port()),
        "-IOERR <*>",
    );
    for (replies, left) in
        [("HTTP/1.1 400 Bad Request\r\n\r\n", r#"["1", "2"]"#), ("+OK\r\n+O", r#"[nil, "2"]"#)]
    {
        let mut target = Played::receiving(&mut client, &["MIGRATE KEYS a b"]);
        target.expect(r#"["RESTORE", "a", "0", <*>]"#);
        target.expect(r#"["RESTORE", "b", "0", <*>]"#);
        target.say(replies);
        drop(target);
        client.check_next("-IOERR error or timeout reading to target instance");
        client.check("MGET a b", left);
    }
}

#[test]
fn only_writes_to_its_keys_wait_for_a_slow_target() {
    on_each_server("", |server, client| {
        client.check("SET k 41", "+OK");
        let mut target = Played::receiving(client, &["MIGRATE KEYS k", "PING"]);
        target.expect(r#"["RESTORE", "k", <*>]"#);
        let mut writer = server.client().unwrap();
        writer.start("INCR k");
        for mut other in (0..4).map(|_| server.client().unwrap()) {
            other.check("MSET a 1 b 2 c 3 d 4", "+OK");
            other.check("GET k", "\"41\"");
        }
        target.say("+OK\r\n");
        client.check_next("+OK");
        client.check_next("+PONG");
        writer.check_next("1");
    });
}

#[test]
fn a_key_that_changes_all_the_same_is_sent_again() {
    let server = start(0, "");
    let (mut client, mut other) =
        (client_after(&server, &["RPUSH k first"]), server.client().unwrap());
    let mut mover = server.client().unwrap();
    mover.start("BLMOVE from k LEFT RIGHT 0");
    eventually("it is blocked", || other.stat("blocked_clients") == 1);
    let mut target = Played::receiving(&mut client, &["MIGRATE KEYS k"]);
    target.expect(r#"["RESTORE", "k", "0", "<*>first<*>"]"#);
    other.check("RPUSH from second", "1");
    mover.check_next("\"second\"");
    target.say("+OK\r\n");
    target.greet();
    target.expect(r#"["RESTORE", "k", "0", "<*>first<*>second<*>", "REPLACE"]"#);
    target.say("+OK\r\n");
    client.check_next("+OK");
    client.check("EXISTS k", "0");
}

#[test]
fn no_increment_is_lost_while_its_key_moves_again_and_again() {
    let (source, target) = (start(3, ""), start(0, ""));
    let (mut from, mut to) = (source.client().unwrap(), target.client().unwrap());
    let take =
        |client: &mut Client| client.run("GETDEL n").as_str().map_or(0, |n| n.parse().unwrap());
    let mut moved: usize = 0;
    thread::scope(|scope| {
        let write = || source.client().unwrap().load(vec!["INCR n".to_owned(); 5000]);
        let writers = [(); 3].map(|()| scope.spawn(write));
        while !writers.iter().all(|writer| writer.is_finished()) {
            from.check(&migrate(target.port(), "KEYS n"), "+<*>");
            moved += take(&mut to);
        }
    });
    assert_eq!(moved + take(&mut from), 15_000);
}

#[test]
fn in_a_transaction_or_a_script_it_is_part_of_one_step() {
    on_each_server("", |server, client| {
        let mut target =
            Played::receiving(client, &["MULTI", "SET k 1", "MIGRATE KEYS k", "INCR k", "EXEC"]);
        target.expect(r#"["RESTORE", "k", <*>]"#);
        (0..4).for_each(|_| server.client().unwrap().check("CLIENT ID", "<1..>"));
        target.say("+OK\r\n");
        ["+OK", "+QUEUED", "+QUEUED", "+QUEUED", "[+OK, +OK, 1]"]
            .iter()
            .for_each(|it| client.check_next(it));
    });
    let (source, target, replica) = (start(1, ""), start(0, ""), start(0, ""));
    follow(&replica, &source);
    let script = "redis.call('mset', 'k', 1, 'kept', 2) return redis.call('migrate', '127.0.0.1', ARGV[1], 'k', 0, 30000)";
    source.client().unwrap().check(&format!("EVAL \"{script}\" 0 {}", target.port()), "+OK");
    target.client().unwrap().check("GET k", "\"1\"");
    assert_same_keys(&replica, &source);
    replica.client().unwrap().check("KEYS *", r#"["kept"]"#);
}
