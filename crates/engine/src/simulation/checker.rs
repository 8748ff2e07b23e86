//! Searches for an order in which one shard gives the same replies as a history.

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;

use potsherd_harness::Value;
use potsherd_settings::Settings;

use super::history::{History, Operation, TICK, TICK_MS};
use super::scenarios::KEYS;
use super::wire::ask;
use crate::Core;
use crate::bare::{BareHost, connect};

struct Search<'a> {
    history: &'a History,
    host: &'a BareHost,
    reference: Core<'a>,
    start: u64,
    /// The order so far, which the reference has run unless it `has_strayed`.
    order: Vec<&'a Operation>,
    has_strayed: bool,
    /// The states from which no order was found: how far each client is, and the data.
    dead_ends: HashSet<(Vec<usize>, String)>,
}

/// The order must keep each client's own, and put an operation that was answered before another
/// was sent first.
pub(super) fn is_linearizable(history: &History) -> bool {
    let (host, engine) = BareHost::with_engine(Settings::default(), 1, 0);
    let mut reference = Core::new(&engine, 0);
    connect(&mut reference);
    let (order, dead_ends) = Default::default();
    let start = host.millis.load(Relaxed);
    Search { history, host: &host, reference, start, order, has_strayed: false, dead_ends }
        .extend(&mut vec![0; history.clients.len()])
}

impl<'a> Search<'a> {
    fn extend(&mut self, progress: &mut [usize]) -> bool {
        let next =
            |client: usize| Some((client, self.history.clients[client].get(progress[client])?));
        let mut candidates: Vec<_> = (0..progress.len()).filter_map(next).collect();
        candidates.sort_by_key(|(_, operation)| operation.answered);
        let Some(first_answer) = candidates.first().map(|(_, operation)| operation.answered) else {
            return true;
        };
        let state = (progress.to_vec(), self.data());
        if !self.dead_ends.insert(state) {
            return false;
        }
        let mut candidates = candidates.into_iter().filter(|(_, it)| it.sent <= first_answer);
        candidates.any(|(client, operation)| {
            self.run_next(progress, client, operation)
                || (operation.is_lost && self.skip_the_rest(progress, client))
        })
    }

    fn run_next(&mut self, progress: &mut [usize], client: usize, next: &'a Operation) -> bool {
        self.rewind();
        self.order.push(next);
        progress[client] += 1;
        let found = (self.apply(next) == next.replies || next.is_lost) && self.extend(progress);
        progress[client] -= 1;
        self.order.pop();
        self.has_strayed = true;
        found
    }

    /// Of a pipeline that a client abandons, only a prefix may run.
    fn skip_the_rest(&mut self, progress: &mut [usize], client: usize) -> bool {
        self.rewind();
        let before = std::mem::replace(&mut progress[client], self.history.clients[client].len());
        let found = self.extend(progress);
        progress[client] = before;
        found
    }

    fn rewind(&mut self) {
        if std::mem::take(&mut self.has_strayed) {
            self.host.millis.store(self.start, Relaxed);
            self.send("DEL a b c");
            self.order.clone().into_iter().for_each(|operation| _ = self.apply(operation));
        }
    }

    /// A blocking command takes effect when it is served, and has no reply until then.
    fn apply(&mut self, Operation { text, .. }: &Operation) -> Vec<Value> {
        if text == TICK {
            self.host.millis.fetch_add(TICK_MS, Relaxed);
            Vec::new()
        } else if text.starts_with('B') {
            let replies = self.send(&format!("MULTI;{text};EXEC"));
            replies[2]
                .as_items()
                .unwrap()
                .iter()
                .filter(|reply| !reply.is_null())
                .cloned()
                .collect()
        } else if text == "FLUSHDB" {
            // The same, without the cost of a new table each time.
            self.send("DEL a b c");
            vec![Value::ok()]
        } else {
            self.send(text)
        }
    }

    fn data(&mut self) -> String {
        let probes = KEYS.map(|key| format!("GET {key};LRANGE {key} 0 -1;PEXPIRETIME {key}"));
        format!("{:?}", self.send(&probes.join(";")))
    }

    fn send(&mut self, text: &str) -> Vec<Value> {
        ask(&mut self.reference, 0, text)
    }
}
