//! ACL LOG: the latest refusals.

use std::collections::VecDeque;

use super::Occasion;
use crate::Counter;
use crate::families::describe_client;
use crate::prelude::*;

/// A refusal is counted with a like one among this many entries, if that began this recently.
const GROUPED_ENTRIES: usize = 10;
const GROUPED_MS: u64 = 60_000;
/// A client chooses the names that are logged, so they are cut short.
const MAX_NAME: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reason {
    Auth,
    Command,
    Key,
    Channel,
}

#[derive(PartialEq)]
struct Refusal {
    reason: Reason,
    occasion: Occasion,
    object: Vec<u8>,
    username: Vec<u8>,
}

struct Entry {
    refusal: Refusal,
    id: usize,
    count: usize,
    created: u64,
    updated: u64,
    client: String,
}

#[derive(Default)]
pub(crate) struct Log {
    /// Newest first.
    entries: VecDeque<Entry>,
    next_id: usize,
}

impl Context<'_> {
    #[cold]
    pub(crate) fn log_refusal(
        &self,
        reason: Reason,
        occasion: Occasion,
        object: &[u8],
        username: &[u8],
    ) {
        let counter = match reason {
            Reason::Auth => Counter::DeniedLogins,
            Reason::Command => Counter::DeniedCommands,
            Reason::Key => Counter::DeniedKeys,
            Reason::Channel => Counter::DeniedChannels,
        };
        self.counters.add(counter, 1);
        let [object, username] = [object, username].map(|it| it[..it.len().min(MAX_NAME)].to_vec());
        let client = self.server.client(self.client.id).map(|it| describe_client(self, &it));
        let mut client = client.unwrap_or_default().trim_end().to_owned();
        client.truncate(client.floor_char_boundary(2 * MAX_NAME));
        client.shrink_to_fit();
        let mut log = self.server.acl.log();
        log.add(Refusal { reason, occasion, object, username }, client, self.now);
        log.entries.truncate(self.settings.acllog_max_len);
    }
}

impl Log {
    fn add(&mut self, refusal: Refusal, client: String, now: u64) {
        let is_like = |it: &Entry| it.refusal == refusal && now.abs_diff(it.created) <= GROUPED_MS;
        let like = self.entries.iter().take(GROUPED_ENTRIES).position(is_like);
        let entry = match like.and_then(|index| self.entries.remove(index)) {
            Some(like) => Entry { count: like.count + 1, updated: now, client, ..like },
            None => {
                self.next_id += 1;
                Entry {
                    refusal,
                    id: self.next_id - 1,
                    count: 1,
                    created: now,
                    updated: now,
                    client,
                }
            }
        };
        self.entries.push_front(entry);
    }

    pub(crate) fn clear(&mut self) {
        self.entries.clear();
    }

    pub(crate) fn write(&self, count: usize, now: u64, reply: &mut Reply) {
        reply.array(self.entries.len().min(count));
        self.entries.iter().take(count).for_each(|entry| entry.write(now, reply));
    }
}

impl Entry {
    fn write(&self, now: u64, reply: &mut Reply) {
        let Refusal { reason, occasion, object, username } = &self.refusal;
        reply.map(10);
        reply.bulk("count");
        reply.count(self.count);
        for (name, text) in [
            ("reason", ["auth", "command", "key", "channel"][*reason as usize].as_bytes()),
            ("context", ["toplevel", "multi", "lua"][*occasion as usize].as_bytes()),
            ("object", object),
            ("username", username),
        ] {
            reply.bulk(name);
            reply.bulk(text);
        }
        reply.bulk("age-seconds");
        reply.double(now.saturating_sub(self.updated) as f64 / 1000.0);
        reply.bulk("client-info");
        reply.bulk(&self.client);
        for (name, number) in [
            ("entry-id", self.id as u64),
            ("timestamp-created", self.created),
            ("timestamp-last-updated", self.updated),
        ] {
            reply.bulk(name);
            reply.integer(number as i64);
        }
    }
}
