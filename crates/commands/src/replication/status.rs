//! What INFO and ROLE say.

use std::sync::atomic::Ordering::Relaxed;

use super::history::ID_LEN;
use super::replicas::Phase;
use super::upstream::Upstream;
use super::{Replication, Stage, State};
use crate::Server;
use crate::families::{Page, Reading};
use crate::prelude::*;

impl State {
    pub(super) fn history_id<'a>(&'a self, server: &'a Server) -> &'a str {
        self.history.as_ref().map_or(&server.run_id, |history| &history.id)
    }

    pub(super) fn offset(&self) -> u64 {
        self.history.as_ref().map_or(0, |history| history.backlog.end())
    }
}

impl Replication {
    pub(crate) fn describe(&self, cx: &Context, page: &mut Page) {
        let state = self.state();
        page.state("role", if state.upstream.is_some() { "slave" } else { "master" });
        state.upstream.as_ref().inspect(|upstream| upstream.describe(cx, &state, page));
        page.field("connected_slaves", state.replicas.len());
        if cx.settings.min_replicas_to_write > 0 {
            page.field("min_slaves_good_slaves", self.good_replicas.load(Relaxed));
        }
        for (index, replica) in state.replicas.iter().enumerate() {
            let phase = match replica.phase {
                Phase::Waiting(_) => "wait_bgsave",
                Phase::Receiving(_) | Phase::Loading => "send_bulk",
                Phase::Online => "online",
            };
            let readings = [
                ("ip", Reading::plain(&replica.host)),
                ("port", Reading::Aside(replica.handshake.port.to_string())),
                ("state", Reading::plain(phase)),
                ("offset", Reading::plain(replica.acknowledged.unwrap_or(0))),
                ("lag", Reading::plain(replica.lag_seconds(cx.now))),
            ];
            page.row(("slave", "replica"), index, readings);
        }
        let history = state.history.as_ref();
        let former = history.and_then(|history| history.former.as_ref());
        let start = history.map(|history| history.backlog.start());
        page.aside("master_failover_state", state.failover_state());
        page.aside("master_replid", state.history_id(cx.server));
        page.aside("master_replid2", former.map_or(&"0".repeat(ID_LEN), |(id, _)| id));
        page.field("master_repl_offset", state.offset());
        page.aside("second_repl_offset", former.map_or(-1, |(_, end)| *end as i64 + 1));
        page.field("repl_backlog_active", u8::from(history.is_some()));
        page.field("repl_backlog_size", cx.settings.repl_backlog_size);
        page.aside("repl_backlog_first_byte_offset", start.map_or(0, |start| start + 1));
        page.field("repl_backlog_histlen", start.map_or(0, |start| state.offset() - start));
    }

    pub(crate) fn describe_syncs(&self, page: &mut Page) {
        let syncs = &self.state().syncs;
        page.count("sync_full", syncs.full);
        page.count("sync_partial_ok", syncs.partial);
        page.count("sync_partial_err", syncs.partial_refused);
    }

    pub(crate) fn reset_statistics(&self) {
        self.state().syncs = Default::default();
    }

    pub(crate) fn write_role(&self, reply: &mut Reply) {
        let state = self.state();
        if let Some(Upstream { link, stage, .. }) = &state.upstream {
            reply.array(5);
            reply.bulk("slave");
            reply.bulk(&link.primary.host);
            reply.count(link.primary.port.into());
            reply.bulk(["connect", "handshake", "sync", "connected"][*stage as usize]);
            return reply.integer(if *stage == Stage::Up { state.offset() as i64 } else { -1 });
        }
        let online = state.replicas.iter().filter(|replica| replica.is_online());
        reply.array(3);
        reply.bulk("master");
        reply.integer(state.offset() as i64);
        reply.array(online.clone().count());
        for replica in online {
            reply.array(3);
            reply.bulk(&replica.host);
            reply.bulk(replica.handshake.port.to_string());
            reply.bulk(replica.acknowledged.unwrap_or(0).to_string());
        }
    }
}

impl Upstream {
    fn describe(&self, cx: &Context, state: &State, page: &mut Page) {
        let (is_up, offset) = (self.stage == Stage::Up, state.offset());
        let since =
            |then: Option<u64>| then.map_or(-1, |then| cx.now.saturating_sub(then) as i64 / 1000);
        page.aside("master_host", &self.link.primary.host);
        page.aside("master_port", self.link.primary.port);
        page.state("master_link_status", if is_up { "up" } else { "down" });
        page.field(
            "master_last_io_seconds_ago",
            since(is_up.then(|| self.link.last_heard.load(Relaxed))),
        );
        page.field("master_sync_in_progress", u8::from(self.stage == Stage::Syncing));
        page.aside("slave_read_repl_offset", offset);
        page.field("slave_repl_offset", offset);
        if !is_up {
            page.field("master_link_down_since_seconds", since(self.went_down));
        }
        self.failure.as_ref().inspect(|failure| page.aside("master_link_error", failure));
        // Promoting one that has none of the history would wipe those that do.
        page.field(
            "slave_priority",
            state.history.as_ref().map_or(0, |_| cx.settings.replica_priority),
        );
        page.aside("slave_read_only", 1);
        page.aside("replica_announced", 1);
    }
}
