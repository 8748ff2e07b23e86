//! Keeps a primary that has come back empty from wiping its replicas.
//!
//! Our own replicas look at the primary before they ask it for anything. Others cannot, so the
//! primary refuses them.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::replicas::Replica;
use super::{Bookmark, State};
use crate::prelude::*;

/// How long after its start a primary may ask Sentinel to replace it.
const FAILOVER_WINDOW_MS: u64 = 120_000;
/// A replica that is holding back says so about once a second.
const REMINDER_MS: u64 = 5000;

/// Redis takes this code to mean "later". After any other but LOADING, it would try again with SYNC.
const REFUSAL: &str = "NOMASTERLINK this primary has restarted empty, and a sync would wipe the \
    replica. Promote that, or to give up its keys send it REPLICAOF NO ONE and REPLICAOF again";

/// Whether INFO describes a primary that has started with no keys since it was last heard from, and
/// lacks some of the history that a replica has.
pub fn is_empty_after_restart(info: &str, known: &Bookmark, silence: Option<Duration>) -> bool {
    let field = |name| info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    let number = |name| field(name).and_then(|text| text.parse::<u64>().ok()).unwrap_or(0);
    let goes_on = field("master_replid") == Some(&known.id)
        || (field("master_replid2") == Some(&known.id)
            && number("second_repl_offset") > known.offset);
    field("role") == Some("master")
        && !goes_on
        && silence.is_none_or(|silence| number("uptime_in_seconds") <= silence.as_secs() + 1)
        && number("rdb_last_load_keys_loaded") == 0
        && number("aof_enabled") == 0
}

impl Context<'_> {
    /// For a replica that needs a snapshot, having followed the history `id`.
    pub(super) fn guard_replica(&self, state: &State, id: &[u8], replica: &Replica) -> Result {
        let has_lost = !state.has_inherited && self.server.replication.author.has_forgotten(id);
        if !(has_lost && self.settings.repl_empty_primary_guard) {
            return Ok(());
        }
        self.note_orphan(state, &replica.name());
        Err(Error::Coded(REFUSAL))
    }

    /// For a replica that says that it is holding back.
    pub(crate) fn hear_orphan(&mut self) {
        let name = self.session().client.peer.remote.to_string();
        self.note_orphan(&self.server.replication.state(), &name);
    }

    fn note_orphan(&self, state: &State, replica: &str) {
        let end = self.server.started + FAILOVER_WINDOW_MS;
        if self.now < end && !state.has_inherited && state.upstream.is_none() {
            let until = end.min(self.now + REMINDER_MS);
            if self.server.replication.seeks_failover_until.swap(until, Relaxed) < self.now {
                tracing::warn!(
                    replica,
                    "this primary has restarted empty, and a replica has the data"
                );
            }
        }
    }

    /// Sentinel does not notice a quick restart. It promotes a replica only if its PING goes wrong.
    #[inline]
    pub(crate) fn check_fit_to_lead(&self) -> Result {
        let is_sentinel = || {
            let client = self.server.client(self.client.id);
            client.is_some_and(|client| client.profile().name.starts_with("sentinel-"))
        };
        match self.now < self.server.replication.seeks_failover_until.load(Relaxed) && is_sentinel()
        {
            true => {
                Err(Error::Plain("this primary has restarted empty, and a replica has the data"))
            }
            false => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_primary_that_has_lost_everything_is_suspect() {
        const INFO: &str = "role:master\r\nmaster_replid:new\r\nmaster_replid2:old\r\n\
            second_repl_offset:50\r\n\
            uptime_in_seconds:9\r\nrdb_last_load_keys_loaded:0\r\naof_enabled:0\r\n";
        let known = Bookmark { id: "old".into(), offset: 50, db: 0 };
        let is_suspect =
            |info: &str| is_empty_after_restart(info, &known, Some(Duration::from_secs(9)));
        assert!(is_suspect(INFO));
        for (usual, other) in [
            ("role:master", "role:slave"),
            ("replid:new", "replid:old"),
            ("offset:50", "offset:51"),
            ("seconds:9", "seconds:3600"),
            ("loaded:0", "loaded:5"),
            ("enabled:0", "enabled:1"),
        ] {
            assert!(!is_suspect(&INFO.replace(usual, other)), "{other}");
        }
    }
}
