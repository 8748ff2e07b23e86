//! The values of the settings for TLS and for the Unix socket.

use crate::choices::{OneOf, TlsVersion};
use crate::syntax::{BadValue, Form, Syntax};
use crate::table::Settings;

impl Settings {
    /// The port that the server is known by: the plain one, if there is one.
    pub fn main_port(&self) -> u16 {
        if self.port == 0 { self.tls_port } else { self.port }
    }

    /// The port that a replica gives its primary, and so Sentinel.
    pub fn replica_port(&self) -> u16 {
        match self.replica_announce_port {
            0 if self.tls_replication && self.tls_port != 0 => self.tls_port,
            0 => self.main_port(),
            announced => announced,
        }
    }
}

/// None means all.
pub(crate) struct TlsVersions;

impl Syntax<Vec<TlsVersion>> for TlsVersions {
    fn form(&self) -> Form {
        Form { list: true, ..Syntax::<TlsVersion>::form(&OneOf) }
    }

    fn parse(&self, text: &str) -> Result<Vec<TlsVersion>, BadValue> {
        text.split_whitespace().map(|word| OneOf.parse(word)).collect()
    }

    fn show(&self, value: &Vec<TlsVersion>) -> String {
        value.iter().map(TlsVersion::to_string).collect::<Vec<_>>().join(" ")
    }
}

/// A file's permissions.
pub(crate) struct Octal;

impl Syntax<u32> for Octal {
    fn form(&self) -> Form {
        Form { quoted: true, ..Form::plain("octal, such as `770`") }
    }

    fn parse(&self, text: &str) -> Result<u32, BadValue> {
        let mode = u32::from_str_radix(text, 8).ok().filter(|mode| *mode <= 0o777);
        mode.ok_or(BadValue::Other("argument must be an octal number from 0 to 777"))
    }

    fn show(&self, value: &u32) -> String {
        format!("{value:o}")
    }
}
