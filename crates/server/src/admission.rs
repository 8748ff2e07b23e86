//! Whether a new connection is let in, and which core gets it.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use nix::unistd::{SysconfVar, sysconf};
use potsherd_commands::{Counter, Peer, Server};
use potsherd_settings::Settings;

use crate::host::Process;
use crate::link::Link;

const TOO_MANY_CLIENTS: &str = "-ERR max number of clients reached\r\n";
const PROTECTED: &str = "-DENIED This server is in protected mode: it has no password, so it takes \
    connections from its own machine only. Set `requirepass`, or `protected-mode no` if the \
    network is private.\r\n";

pub(crate) struct Arrival {
    pub(crate) link: Link,
    pub(crate) peer: Peer,
    /// Requests that came with the end of a handshake.
    pub(crate) input: Vec<u8>,
}

#[derive(Clone)]
pub(crate) struct Admission {
    server: &'static Server,
    pub(crate) process: Arc<Process>,
    /// Whether the shards take every CPU of the machine. A local client needs one too, so one core
    /// gets no local connections, and sleeps unless its shard has a lot to do.
    shares_cpus: bool,
}

impl Admission {
    pub(crate) fn new(server: &'static Server, process: Arc<Process>) -> io::Result<Self> {
        let cores = process.doors.len();
        let shares_cpus = cores > 1 && sysconf(SysconfVar::_NPROCESSORS_ONLN)? == Some(cores as _);
        Ok(Self { server, process, shares_cpus })
    }

    pub(crate) fn admit(&self, arrival: Arrival) {
        let (doors, remote) = (&self.process.doors, arrival.peer.remote.ip());
        let open = self.process.connections();
        let needs_password = !self.server.acl.is_open();
        if let Some(message) = refusal(&self.server.settings(), needs_password, remote, open) {
            self.server.counters(0).add(Counter::RejectedConnections, 1);
            return arrival.link.close(message.as_bytes());
        }
        let spared = usize::from(self.shares_cpus && is_local(remote));
        let door =
            doors[..doors.len() - spared].iter().min_by_key(|door| door.connections.load(Relaxed));
        door.expect("there is at least one core").admit(arrival);
    }
}

pub(crate) fn is_local(remote: IpAddr) -> bool {
    remote.to_canonical().is_loopback()
}

fn refusal(
    settings: &Settings,
    needs_password: bool,
    remote: IpAddr,
    open: usize,
) -> Option<&'static str> {
    if open >= settings.maxclients as usize {
        Some(TOO_MANY_CLIENTS)
    } else {
        (settings.protected_mode && !needs_password && !is_local(remote)).then_some(PROTECTED)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_a_password_only_this_machine_may_connect() {
        let defaults = Settings::default();
        let unprotected = Settings { protected_mode: false, ..defaults.clone() };
        for local in ["127.0.0.1", "127.8.0.1", "::1", "::ffff:127.0.0.1"] {
            assert_eq!(refusal(&defaults, false, local.parse().unwrap(), 0), None);
        }
        for remote in ["192.0.2.1", "2001:db8::1", "fe80::1", "::ffff:192.0.2.1", "::127.0.0.1"] {
            let remote = remote.parse().unwrap();
            assert_eq!(refusal(&defaults, false, remote, 0), Some(PROTECTED));
            assert_eq!(refusal(&defaults, true, remote, 0), None);
            assert_eq!(refusal(&unprotected, false, remote, 0), None);
        }
    }
}
