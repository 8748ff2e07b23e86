//! TLS against OpenSSL's, which redis-cli uses; Unix sockets; and IPv6, which not every machine has.

use std::net::{Ipv6Addr, SocketAddr};
use std::process::Command;

use potsherd_harness::{Certificates, Client, Endpoint, Port, Server, Transport};

use crate::support::replication::{assert_same_keys, follow};
use crate::support::{SETUPS, Talk, on_each_setup};
use crate::tools::{output_of, redis_cli};

#[test]
fn redis_cli_speaks_each_version_of_tls() {
    let certificates = Certificates::generate().unwrap();
    on_each_setup(|setup| {
        let server =
            setup.builder().transport(Transport::Tls(certificates.clone())).start().unwrap();
        let mut admin = server.client().unwrap();
        admin.load(["SET k <300000*x>", "ACL SETUSER ann on >x +get ~k"].map(String::from));
        for version in ["TLSv1.2", "TLSv1.3"] {
            admin.check(&format!("CONFIG SET tls-protocols {version}"), "+OK");
            let line = "--tls --cacert ca.crt --cert tls.crt --key tls.key --user ann GET k";
            let mut command = redis_cli(&server, line);
            command.current_dir(certificates.folder()).env("REDISCLI_AUTH", "x");
            assert!(output_of(&mut command).trim_end() == "x".repeat(300_000));
        }
    });
}

#[test]
fn redis_leads_and_follows_by_tls() {
    let transport = Transport::Tls(Certificates::generate().unwrap());
    let flags = ["--tls-replication", "yes", "--repl-diskless-sync-delay", "0"];
    let redis = || Server::builder("redis-server").args(flags);
    let chain = [redis(), SETUPS[1].builder().args(&flags[..2]), redis()];
    let [first, ours, last] = chain.map(|it| it.transport(transport.clone()).start().unwrap());
    let mut writer = first.client().unwrap();
    writer.check("SET before <1000000*x>", "+OK");
    follow(&ours, &first);
    follow(&last, &ours);
    writer.check("SET after <1000000*y>", "+OK");
    assert_same_keys(&ours, &first);
    assert_same_keys(&last, &ours);
}

#[test]
fn redis_cli_uses_the_unix_socket() {
    on_each_setup(|setup| {
        let server = setup.builder().args(["--unixsocket", "relative"]).start().unwrap();
        let mut command = Command::new("redis-cli");
        command.current_dir(server.dir()).args(["-s", "relative", "CLIENT", "INFO"]);
        assert!(output_of(&mut command).contains(" addr=relative:0 "));
    });
}

#[test]
fn ipv6_is_served_with_and_without_tls() {
    let certificates = Certificates::generate().unwrap();
    on_each_setup(|setup| {
        let tls_port = Port::reserve().unwrap();
        let flags = ["--bind", "127.0.0.1", "::1", "--tls-port", &tls_port.to_string()];
        let server = setup.builder().args(flags).args(certificates.flags()).start().unwrap();
        let at = |port| SocketAddr::from((Ipv6Addr::LOCALHOST, port));
        let mut plain = Client::connect(at(server.port())).unwrap();
        let secure = Endpoint::Tls(at(tls_port.address.port()), certificates.client());
        let mut secure = Client::connect(secure).unwrap();
        secure.check(
            "CLIENT INFO",
            &format!("\"id=<1..> addr=[::1]:<1..> laddr=[::1]:{tls_port} <*>"),
        );
        plain.check(&format!("CLIENT KILL {}", secure.stream().local_addr().unwrap()), "+OK");
        secure.check_closed("");
    });
}
