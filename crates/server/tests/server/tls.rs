//! TLS: its records, who is let in, and changing certificates.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::symlink;
use std::sync::Arc;

use potsherd_harness::{Certificates, Client, Endpoint, Port, Server, Stream, Transport, Value};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, ClientConnection};

use crate::MIB;
use crate::support::replication::{assert_same_keys, follow, point_at, wait_for_field};
use crate::support::{SETUPS, Setup, Talk, eventually, on_each_setup};

fn start(setup: Setup, certificates: &Certificates, flags: &str) -> Server {
    let builder = setup.builder().transport(Transport::Tls(certificates.clone()));
    builder.args(flags.split_whitespace()).start().unwrap()
}

fn on_each_tls_server(test: impl Fn(&Server, &Certificates) + Sync) {
    let certificates = Certificates::generate().unwrap();
    on_each_setup(|setup| test(&start(setup, &certificates, ""), &certificates));
}

fn ping(server: &Server, config: impl Into<Arc<ClientConfig>>) -> Result<Value, String> {
    let client = Client::connect(Endpoint::Tls(server.address(), config.into()));
    client.and_then(|mut client| client.call(["PING"])).map_err(|error| error.to_string())
}

fn connect(server: &Server) -> rustls::StreamOwned<ClientConnection, TcpStream> {
    let Stream::Tls(stream) = server.endpoint().connect().unwrap() else { unreachable!() };
    *stream
}

#[test]
fn large_values_and_deep_pipelines_arrive_whole() {
    let value: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(3 << 20).collect();
    on_each_tls_server(|server, _| {
        let mut client = server.client().unwrap();
        assert_eq!(client.call([b"SET", &b"k"[..], &value]).unwrap(), Value::ok());
        // More than the sockets hold, so the server must wait for room in the middle of a reply.
        for reply in client.run_all(["GET k"; 8]) {
            assert!(reply.as_bytes() == Some(&value));
        }
        assert_eq!(
            client.run_all(["INCR n"; 5000]),
            Vec::from_iter((1..=5000).map(Value::Integer))
        );
    });
}

#[test]
fn a_huge_reply_is_not_held_twice() {
    let server = start(SETUPS[0], &Certificates::generate().unwrap(), "");
    let mut client = server.client().unwrap();
    client.check("SETRANGE k 64000000 x", "64000001");
    let before = server.peak_resident_bytes().unwrap();
    assert_eq!(client.run("GET k").as_bytes().unwrap().len(), 64_000_001);
    assert!(server.peak_resident_bytes().unwrap() < before + 32 * MIB);
}

#[test]
fn records_may_be_split_anywhere_and_keys_may_change() {
    on_each_tls_server(|server, _| {
        let (mut stream, mut records) = (connect(server), Vec::new());
        stream.conn.writer().write_all(b"ECHO one\r\nEC").unwrap();
        stream.conn.refresh_traffic_keys().unwrap();
        stream.conn.writer().write_all(b"HO two\r\n").unwrap();
        stream.conn.send_close_notify();
        stream.conn.write_tls(&mut records).unwrap();
        let mut other = server.client().unwrap();
        for byte in records {
            stream.sock.write_all(&[byte]).unwrap();
            other.check("PING", "+PONG");
        }
        // It is an error if the connection ends with no notice from the server.
        let mut replies = String::new();
        stream.read_to_string(&mut replies).unwrap();
        assert_eq!(replies, "$3\r\none\r\n$3\r\ntwo\r\n");
    });
}

#[test]
fn requests_may_come_with_the_end_of_the_handshake() {
    on_each_tls_server(|server, certificates| {
        let name = "localhost".try_into().unwrap();
        let mut session = ClientConnection::new(certificates.client(), name).unwrap();
        session.writer().write_all(b"PING\r\nQUIT\r\n").unwrap();
        let mut socket = TcpStream::connect(server.address()).unwrap();
        let mut replies = String::new();
        rustls::Stream::new(&mut session, &mut socket).read_to_string(&mut replies).unwrap();
        assert_eq!(replies, "+PONG\r\n+OK\r\n");
    });
}

#[test]
fn what_is_not_tls_closes_only_its_own_connection() {
    on_each_tls_server(|server, _| {
        let mut bystander = server.client().unwrap();
        let mut plain = Client::connect(server.address()).unwrap();
        plain.start("SET k v");
        const ALERT: u8 = 21;
        assert_eq!(plain.read_until_closed().unwrap()[0], ALERT);

        let (mut stream, mut record) = (connect(server), Vec::new());
        stream.conn.writer().write_all(b"SET k v\r\n").unwrap();
        stream.conn.write_tls(&mut record).unwrap();
        *record.last_mut().unwrap() ^= 1;
        stream.sock.write_all(&record).unwrap();
        let error = stream.read(&mut [0]).unwrap_err().to_string();
        assert!(error.contains("BadRecordMac"), "{error}");
        bystander.check("EXISTS k", "0");
    });
}

#[test]
fn a_stalled_handshake_takes_no_clients_place_and_is_dropped() {
    let server = start(SETUPS[0], &Certificates::generate().unwrap(), "");
    let mut admin = server.client().unwrap();
    eventually("it is alone", || admin.stat("connected_clients") == 1);
    admin.check("CONFIG SET maxclients 2", "+OK");
    let mut stalled = [(); 3].map(|()| Client::connect(server.address()).unwrap());
    stalled[0].send_raw([22, 3, 1]).unwrap();
    let mut second = server.client().unwrap();
    second.check("PING", "+PONG");
    server.client().unwrap().check_closed("-ERR max number of clients reached\r\n");
    stalled.iter_mut().for_each(|client| client.check_closed(""));
    second.check("PING", "+PONG");
}

#[test]
fn an_endless_handshake_message_is_cut_off() {
    let server = start(SETUPS[0], &Certificates::generate().unwrap(), "--loglevel verbose");
    let mut client = Client::connect(server.address()).unwrap();
    // A hello of 65,000 bytes, with each byte in a record of its own.
    let hello = [1, 0, 0xfd, 0xe8].into_iter().chain([0; 30_000]);
    let _ = client.send_raw(Vec::from_iter(hello.flat_map(|byte| [22, 3, 1, 0, 1, byte])));
    eventually("it is cut off", || server.log().unwrap().contains("too long"));
    server.client().unwrap().check("PING", "+PONG");
}

fn read_pem<T: rustls::pki_types::pem::PemObject>(certificates: &Certificates, name: &str) -> T {
    T::from_pem_file(certificates.file(name)).unwrap()
}

#[test]
fn clients_need_a_certificate_unless_told_otherwise() {
    let [ours, foreign] = [(); 2].map(|()| Certificates::generate().unwrap());
    let server = start(SETUPS[0], &ours, "");
    let mut admin = server.client().unwrap();
    let (chain, key) = (vec![read_pem(&foreign, "tls.crt")], read_pem(&foreign, "tls.key"));
    let stranger = ours.trusting(&TLS13).with_client_auth_cert(chain, key).unwrap();
    let nameless = ours.trusting(&TLS13).with_no_client_auth();
    let admitted = || [&nameless, &stranger].map(|it| ping(&server, it.clone()).is_ok());
    assert_eq!(admitted(), [false, false]);
    admin.check("CONFIG SET tls-auth-clients optional", "+OK");
    assert_eq!(admitted(), [true, false]);
    admin.check("CONFIG SET tls-auth-clients no", "+OK");
    assert_eq!(admitted(), [true, true]);
}

#[test]
fn versions_can_be_ruled_out() {
    let certificates = Certificates::generate().unwrap();
    let server = start(SETUPS[2], &certificates, "--tls-auth-clients no");
    let speaking = |version| certificates.trusting(version).with_no_client_auth();
    let admitted = || [&TLS12, &TLS13].map(|version| ping(&server, speaking(version)).is_ok());
    let mut admin = server.client().unwrap();
    assert_eq!(admitted(), [true, true]);
    admin.check("CONFIG SET tls-protocols tlsv1.3", "+OK");
    assert_eq!(admitted(), [false, true]);
    admin.check("CONFIG SET tls-protocols TLSv1.2", "+OK");
    assert_eq!(admitted(), [true, false]);
    admin.check(
        "CONFIG SET tls-protocols TLSv1.1",
        "-ERR <*> one of the following: TLSv1.2, TLSv1.3",
    );
}

#[test]
fn config_set_changes_all_of_the_files_or_none() {
    let [old, new] = [(); 2].map(|()| Certificates::generate().unwrap());
    let server = start(SETUPS[1], &old, "");
    let mut admin = server.client().unwrap();
    let changes = new.flags().join(" ").replace("--tls", "tls");
    let (without_key, _) = changes.split_once(" tls-key-file").unwrap();
    let refusal = "-ERR <*> Unable to update TLS configuration. Check server logs.";
    admin.check(&format!("CONFIG SET hz 20 {without_key}"), refusal);
    assert!(server.log().unwrap().contains("is not that of the first certificate"));
    admin.check("CONFIG GET hz", r#"["hz", "10"]"#);
    ping(&server, old.client()).unwrap();

    admin.check(&format!("CONFIG SET {changes}"), "+OK");
    ping(&server, new.client()).unwrap();
    ping(&server, old.client()).unwrap_err();
    admin.check("PING", "+PONG");
}

/// Kubernetes mounts a Secret as links through `..data`, and then swaps that one link.
#[test]
fn changed_files_are_taken_up_unless_they_are_bad() {
    let [old, bad, new] = [(); 3].map(|()| Certificates::generate().unwrap());
    fs::write(bad.file("tls.key"), "-----BEGIN PRIVATE KEY-----\nAAAA").unwrap();
    let mount = tempfile::tempdir().unwrap();
    let publish = |certificates: &Certificates| {
        symlink(certificates.folder(), mount.path().join("next")).unwrap();
        fs::rename(mount.path().join("next"), mount.path().join("..data")).unwrap();
    };
    publish(&old);
    let data = mount.path().join("..data");
    let flags =
        old.flags().join(" ").replace(old.folder().to_str().unwrap(), data.to_str().unwrap());
    let server = start(SETUPS[1], &old, &flags);
    let mut earlier = server.client().unwrap();

    publish(&bad);
    eventually("it objects", || server.log().unwrap().contains("the old ones stay in use"));
    ping(&server, old.client()).unwrap();
    publish(&new);
    eventually("it has the new files", || ping(&server, new.client()).is_ok());
    ping(&server, old.client()).unwrap_err();
    earlier.check("PING", "+PONG");
}

#[test]
fn plain_tcp_can_stay_beside_tls_and_files_may_come_from_windows() {
    let (certificates, port) = (Certificates::generate().unwrap(), Port::reserve().unwrap());
    for (_, name) in Certificates::FILES {
        let text = fs::read_to_string(certificates.file(name)).unwrap();
        fs::write(certificates.file(name), format!("\u{feff}{}", text.replace('\n', "\r\n")))
            .unwrap();
    }
    let builder = SETUPS[3].builder().args(certificates.flags());
    let server = builder.args(["--tls-port", &port.to_string()]).start().unwrap();
    server.client().unwrap().check("SET k v", "+OK");
    let mut client = Client::connect(Endpoint::Tls(port.address, certificates.client())).unwrap();
    client.check("GET k", "\"v\"");
}

#[test]
fn a_bad_setup_stops_start_up_and_names_its_cause() {
    let certificates = Certificates::generate().unwrap();
    let file = |name| certificates.file(name).display().to_string();
    for (flag, value, complaint) in [
        ("--tls-cert-file", String::new(), "TLS needs `tls-cert-file`"),
        ("--tls-ca-cert-file", String::new(), "or else `tls-auth-clients no`"),
        ("--tls-key-file", file("none"), "none: No such file"),
        ("--tls-key-file", file("tls.crt"), "holds no unencrypted private key"),
        ("--tls-cert-file", file("tls.key"), "holds no certificate"),
        ("--tls-cert-file", file("ca.crt"), "is not that of the first certificate"),
    ] {
        let builder = SETUPS[0].builder().transport(Transport::Tls(certificates.clone()));
        let refusal = builder.args([flag, &value]).start().unwrap_err().to_string();
        assert!(refusal.contains(complaint), "{refusal}");
    }
}

#[test]
fn a_replica_follows_by_tls_as_a_user_with_few_rights() {
    let certificates = Certificates::generate().unwrap();
    let primary = start(SETUPS[1], &certificates, "");
    let flags = "--tls-replication yes --masteruser copier --masterauth sesame";
    let replica = start(SETUPS[3], &certificates, flags);
    let mut writer = primary.client().unwrap();
    writer.check("ACL SETUSER copier on >sesame +ping +info +replconf +psync", "+OK");
    writer.check("SET before <2000000*x>", "+OK");
    // The primary's stream is not subject to the replica's own rules.
    replica.client().unwrap().check("ACL SETUSER default -@write", "+OK");
    follow(&replica, &primary);
    writer.check("SET after <2000000*y>", "+OK");
    assert_same_keys(&replica, &primary);
    wait_for_field(&primary, "slave0", &format!("port={},", replica.port()));
    assert!(!replica.log().unwrap().contains("sesame"));
}

#[test]
fn a_replica_checks_its_primary_and_may_have_a_certificate_for_it() {
    let [ours, theirs] = [(); 2].map(|()| Certificates::generate().unwrap());
    let primary = start(SETUPS[0], &theirs, "");
    let builder = SETUPS[0].builder().args(ours.flags());
    let replica = builder.args(["--tls-replication", "yes"]).start().unwrap();
    let mut admin = replica.client().unwrap();
    let complains = |of| eventually(of, || replica.log().unwrap().contains(of));
    let mut set = |settings: &[(&str, &str)]| {
        let pair = |(name, file): &(&str, &str)| format!(" {name} {}", theirs.file(file).display());
        admin.check(&format!("CONFIG SET{}", String::from_iter(settings.iter().map(pair))), "+OK");
    };
    point_at(&replica, &primary);
    complains("the TLS handshake failed: invalid peer certificate");
    set(&[("tls-ca-cert-file", "ca.crt")]);
    complains("received fatal alert");
    set(&[("tls-client-cert-file", "tls.crt"), ("tls-client-key-file", "tls.key")]);
    wait_for_field(&replica, "master_link_status", "up");
}

#[test]
fn a_client_that_leaves_within_a_record_is_closed() {
    on_each_tls_server(|server, _| {
        for _ in 0..20 {
            let mut socket = connect(server).sock;
            socket.write_all(&[23, 3, 3, 0, 100, 1, 2]).unwrap();
            socket.shutdown(std::net::Shutdown::Write).unwrap();
            socket.read_to_end(&mut Vec::new()).unwrap();
        }
    });
}
