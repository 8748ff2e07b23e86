//! A client for the admin port.

use potsherd_harness::{Client, Port, Server, ServerBuilder};

pub(crate) struct Admin(pub(crate) Port);

impl Admin {
    pub(crate) fn start(builder: ServerBuilder) -> (Server, Self) {
        let (builder, admin) = Self::add_to(builder);
        (builder.start().unwrap(), admin)
    }

    pub(crate) fn add_to(builder: ServerBuilder) -> (ServerBuilder, Self) {
        let port = Port::reserve().unwrap();
        (builder.args(["--admin-port", &port.to_string()]), Self(port))
    }

    pub(crate) fn connect(&self) -> Client {
        Client::connect(self.0.address).unwrap()
    }

    /// The whole response.
    pub(crate) fn exchange(&self, request: &str) -> String {
        let mut client = self.connect();
        // The server may refuse a request before it has all been sent.
        let _ = client.send_raw(request);
        String::from_utf8(client.read_until_closed().unwrap()).unwrap()
    }

    /// The status and the body.
    pub(crate) fn get(&self, path: &str) -> (u16, String) {
        let response = self.exchange(&format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n"));
        let (head, body) = response.split_once("\r\n\r\n").expect("a whole response");
        (head[9..12].parse().unwrap(), body.to_owned())
    }

    pub(crate) fn status(&self, path: &str) -> u16 {
        self.get(path).0
    }
}
