//! Who may see the admin port's page.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::admin::Admin;
use crate::support::{SETUPS, Talk, client_after};

fn visit(admin: &Admin, host: &str, login: &str) -> String {
    let login = BASE64_STANDARD.encode(login);
    admin.exchange(&format!(
        "GET / HTTP/1.1\r\nHost: {host}\r\nAuthorization: Basic {login}\r\n\r\n"
    ))
}

#[test]
fn it_needs_a_user_who_may_run_the_reports() {
    let (server, admin) = Admin::start(SETUPS[1].builder().args(["--requirepass", "se:same"]));
    let users = ["ACL SETUSER ops on >pw +@read %R~*", "ACL SETUSER shop on >pw +@all ~shop:*"];
    let mut client = client_after(&server, &["AUTH se:same", "GET secret", users[0], users[1]]);
    let challenge = admin.exchange("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n");
    assert!(challenge.starts_with("HTTP/1.1 401") && challenge.contains("Basic realm="));
    for (login, status) in [
        (":se:same", "200"),
        ("default:se:same", "200"),
        ("ops:pw", "200"),
        ("shop:pw", "403"),
        (":wrong", "401"),
        ("nobody:pw", "401"),
        ("se", "401"),
    ] {
        let response = visit(&admin, "cache.example.com", login);
        assert_eq!(
            (&response[9..12], response.contains("secret")),
            (status, status == "200"),
            "{login}"
        );
    }
    assert_eq!(client.stat("acl_access_denied_auth"), 2);
}

#[test]
fn without_a_password_no_other_site_can_reach_it_by_its_own_name() {
    let (_server, admin) = Admin::start(SETUPS[0].builder());
    assert_eq!(admin.status("/"), 200);
    for (host, status) in [("127.0.0.1:9121", "200"), ("[::1]", "200"), ("example.com", "403")] {
        assert_eq!(&visit(&admin, host, ":")[9..12], status, "{host}");
    }
}
