//! What happens between SIGTERM and the end.

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;

use potsherd_harness::{Client, Signal};

use crate::support::admin::Admin;
use crate::support::snapshots::{Folder, stops_cleanly};
use crate::support::{SETUPS, Talk, client_after, eventually, on_each_setup};

#[test]
fn requests_in_flight_are_finished_and_the_rest_are_closed() {
    on_each_setup(|setup| {
        let (mut server, admin) = Admin::start(setup.builder().args(["--shutdown-timeout", "999"]));
        let mut idle = client_after(&server, &["SET big <1000000*x>"]);
        let mut in_transaction = client_after(&server, &["MULTI", "INCR n"]);
        let [mut half_sent, mut unread, mut blocked] = [(); 3].map(|()| server.client().unwrap());
        half_sent.send_raw("PING\r\n*2\r\n$4\r\nECHO\r\n$5\r\nhe").unwrap();
        half_sent.check_next("+PONG");
        unread.send_raw("GET big\r\n".repeat(30)).unwrap();
        unread.check_next("\"<1000000*x>\"");
        blocked.start("BLPOP list 0");
        eventually("it is blocked", || idle.stat("blocked_clients") == 1);

        server.signal(Signal::SIGTERM).unwrap();
        idle.check_closed("");
        blocked.check_closed("");
        assert!(server.client().is_err());
        assert_eq!(admin.get("/readyz"), (503, "draining\n".into()));
        assert_eq!(admin.status("/healthz"), 200);

        in_transaction.check("EXEC", "[1]");
        half_sent.send_raw("llo\r\n").unwrap();
        half_sent.check_closed("$5\r\nhello\r\n");
        assert_eq!(unread.read_until_closed().unwrap().len(), 29 * 1_000_012);
        stops_cleanly(&mut server);
    });
}

#[test]
fn the_delay_serves_as_usual_until_a_second_signal() {
    let (mut server, admin) = Admin::start(SETUPS[1].builder().args(["--shutdown-delay", "999"]));
    server.signal(Signal::SIGTERM).unwrap();
    eventually("it is not ready", || admin.status("/readyz") == 503);
    client_after(&server, &["SET k v"]).check("GET k", "\"v\"");
    server.signal(Signal::SIGTERM).unwrap();
    stops_cleanly(&mut server);
}

#[test]
fn the_save_has_the_last_request_and_loading_it_is_not_ready() {
    let (folder, flags) = (Folder::new(), "--warm-restart yes");
    let (mut server, mut idle) = folder.start(SETUPS[3].builder(), flags);
    let mut last = client_after(&server, &["MULTI", "SET k last"]);
    server.signal(Signal::SIGTERM).unwrap();
    idle.check_closed("");
    last.check("EXEC", "[+OK]");
    stops_cleanly(&mut server);

    // The load waits on a pipe for as long as the test likes.
    let bytes = folder.bytes();
    fs::remove_file(folder.file()).unwrap();
    assert!(Command::new("mkfifo").arg(folder.file()).status().unwrap().success());
    let (builder, admin) = Admin::add_to(folder.using(SETUPS[1].builder(), flags));
    let server = builder.spawn().unwrap();
    let mut pipe = File::options().read(true).write(true).open(folder.file()).unwrap();
    eventually("the port is open", || Client::connect(admin.0.address).is_ok());
    assert_eq!(admin.get("/readyz"), (503, "loading\n".into()));
    assert_eq!([admin.status("/healthz"), admin.status("/metrics")], [200, 200]);
    pipe.write_all(&bytes).unwrap();
    eventually("it is ready", || admin.status("/readyz") == 200);
    server.client().unwrap().check("GET k", "\"last\"");
}
