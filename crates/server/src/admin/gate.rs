//! Keeps the page, which shows key names, from anyone who could not read them as a client.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use hyper::HeaderMap;
use hyper::header::{AUTHORIZATION, HOST};
use hyper::http::uri::Authority;
use potsherd_commands::Visit;
use potsherd_engine::Engine;

use crate::admission::is_local;

#[derive(Debug, thiserror::Error)]
pub(super) enum Barred {
    #[error("give a user's name and password; the name may be empty")]
    Unknown,
    #[error("this user may not run the CACHE reports on all keys")]
    NoPermission,
    #[error("without a password, this page is only for those whom the plain port lets in")]
    Unprotected,
    #[error("without a password, open this page by an IP address or as localhost")]
    NamedHost,
}

pub(super) fn admit(engine: &Engine, remote: IpAddr, headers: &HeaderMap) -> Result<(), Barred> {
    let (settings, is_open) = (engine.server.settings(), engine.server.acl.is_open());
    if is_open && (settings.port == 0 || (settings.protected_mode && !is_local(remote))) {
        return Err(Barred::Unprotected);
    }
    // Any web site can have its own name resolve to this server, and so read what it serves.
    if is_open && host(headers).is_none_or(|host| !is_literal(host.host())) {
        return Err(Barred::NamedHost);
    }
    let login = credentials(headers).or(is_open.then(|| b":".into())).ok_or(Barred::Unknown)?;
    let colon = login.iter().position(|byte| *byte == b':').ok_or(Barred::Unknown)?;
    match engine.act(|cx| cx.visit(&login[..colon], &login[colon + 1..])) {
        Visit::Allowed => Ok(()),
        Visit::WrongPassword => Err(Barred::Unknown),
        Visit::NoPermission => Err(Barred::NoPermission),
    }
}

fn host(headers: &HeaderMap) -> Option<Authority> {
    headers.get(HOST)?.as_bytes().try_into().ok()
}

fn is_literal(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}

fn credentials(headers: &HeaderMap) -> Option<Vec<u8>> {
    let (scheme, encoded) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    BASE64_STANDARD.decode(encoded.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))
}
