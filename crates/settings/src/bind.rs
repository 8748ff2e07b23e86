//! Listening addresses, in Redis's notation.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::syntax::{BadValue, Form, Syntax};

/// One address to listen on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BindAddress {
    pub ip: IpAddr,
    /// Start-up goes on if the machine lacks this address.
    pub optional: bool,
}

const WILDCARDS: [(&str, IpAddr); 2] =
    [("*", IpAddr::V4(Ipv4Addr::UNSPECIFIED)), ("::*", IpAddr::V6(Ipv6Addr::UNSPECIFIED))];

impl BindAddress {
    pub(crate) fn loopback() -> Vec<Self> {
        vec![
            Self { ip: Ipv4Addr::LOCALHOST.into(), optional: false },
            Self { ip: Ipv6Addr::LOCALHOST.into(), optional: true },
        ]
    }

    fn parse(word: &str) -> Option<Self> {
        let address = word.strip_prefix('-').unwrap_or(word);
        let wildcard = WILDCARDS.iter().find(|(name, _)| *name == address).map(|(_, ip)| *ip);
        let ip = wildcard.or_else(|| address.parse().ok())?;
        Some(Self { ip, optional: word.starts_with('-') })
    }
}

impl fmt::Display for BindAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = if self.optional { "-" } else { "" };
        match WILDCARDS.iter().find(|(_, ip)| *ip == self.ip) {
            Some((name, _)) => write!(f, "{prefix}{name}"),
            None => write!(f, "{prefix}{}", self.ip),
        }
    }
}

pub(crate) struct Addresses;

impl Syntax<Vec<BindAddress>> for Addresses {
    fn form(&self) -> Form {
        Form { list: true, ..Form::plain("IP addresses") }
    }

    fn parse(&self, text: &str) -> Result<Vec<BindAddress>, BadValue> {
        let addresses: Option<Vec<_>> = text.split_whitespace().map(BindAddress::parse).collect();
        addresses.filter(|addresses| !addresses.is_empty()).ok_or(BadValue::NotAddresses)
    }

    fn show(&self, value: &Vec<BindAddress>) -> String {
        value.iter().map(BindAddress::to_string).collect::<Vec<_>>().join(" ")
    }
}
