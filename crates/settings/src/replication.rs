//! The primary that a replica follows.

use std::fmt;

use crate::syntax::{BadValue, Form, Syntax};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// A name or an IP address.
    pub host: String,
    pub port: u16,
}

impl Endpoint {
    /// Anything else could forge a field of INFO or a line of the log.
    pub fn parse_host(text: &[u8]) -> Option<String> {
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b".-_:%".contains(byte);
        let is_host = (1..=255).contains(&text.len()) && text.iter().all(is_plain);
        is_host.then(|| String::from_utf8_lossy(text).into_owned())
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.host, self.port)
    }
}

pub(crate) struct HostAndPort;

impl Syntax<Option<Endpoint>> for HostAndPort {
    fn form(&self) -> Form {
        Form { list: true, ..Form::plain("a host and a port") }
    }

    fn parse(&self, text: &str) -> Result<Option<Endpoint>, BadValue> {
        let endpoint = match Vec::from_iter(text.split_whitespace())[..] {
            [] => return Ok(None),
            [no, one] if no.eq_ignore_ascii_case("no") && one.eq_ignore_ascii_case("one") => {
                return Ok(None);
            }
            [host, port] => Endpoint::parse_host(host.as_bytes()).zip(port.parse().ok()),
            _ => None,
        };
        let (host, port) =
            endpoint.ok_or(BadValue::Other("argument must be a host, a space and a port"))?;
        Ok(Some(Endpoint { host, port }))
    }

    fn show(&self, value: &Option<Endpoint>) -> String {
        value.as_ref().map(Endpoint::to_string).unwrap_or_default()
    }
}
