//! Removing every key that matches a pattern. The client waits as it would for a blocking pop, while
//! each shard walks its keys in steps between its other work.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};

use potsherd_keyspace::{Db, Purge, Role, Shard, swapped};
use potsherd_store::Type;

use super::SINCE;
use crate::prelude::*;
use crate::state::lock;
use crate::{Mail, Server, Waiter};

const MAX_PATTERN_LEN: usize = 4096;
/// A purge goes on if its client leaves, so clients alone would not bound them.
const MAX_UNDER_WAY: usize = 1024;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("cache|purge", 3, purge).writes().with(Flags::BLOCKING).with(Flags::ALL_KEYS)
        .acl(Categories::KEYSPACE.union(Categories::DANGEROUS)).route(Route::ALL_SHARDS)
        .tips(&["request_policy:all_shards", "response_policy:agg_sum"])
        .doc(SINCE, "pattern", "Removes the keys that match a pattern, and counts them."),
];

struct Request {
    pattern: Box<[u8]>,
    waiter: Arc<Waiter>,
    removed: AtomicUsize,
    shards_left: AtomicUsize,
}

#[derive(Default)]
struct Agenda {
    has_work: AtomicBool,
    /// Only whoever holds the shard takes this lock.
    parts: Mutex<VecDeque<(Purge, Arc<Request>)>>,
}

/// By shard.
pub struct Purges(Vec<Agenda>);

impl Purges {
    pub(crate) fn new(shards: usize) -> Self {
        Self((0..shards).map(|_| Agenda::default()).collect())
    }

    #[inline]
    pub fn has_work(&self, shard: usize) -> bool {
        self.0[shard].has_work.load(Relaxed)
    }

    /// Does one bounded step. Purges take turns.
    pub fn work_on(&self, shard: &mut Shard, server: &Server, outbox: &mut Vec<Mail>) {
        let Agenda { has_work, parts } = &self.0[shard.index()];
        let mut parts = lock(parts);
        // Its clients were dismissed when it became one.
        if shard.role() == Role::Replica {
            parts.clear();
        }
        if let Some((mut part, request)) = parts.pop_front() {
            if part.advance(shard, &request.pattern) {
                parts.push_back((part, request));
            } else {
                request.removed.fetch_add(part.removed, Relaxed);
                if request.shards_left.fetch_sub(1, AcqRel) == 1 {
                    let count = request.removed.load(Relaxed);
                    outbox.extend(request.waiter.answer(server, |reply| reply.count(count)));
                }
            }
        }
        has_work.store(!parts.is_empty(), Relaxed);
    }

    /// A purge follows its keys. Every shard must be in hand.
    pub(crate) fn swap(&self, first: Db, second: Db) {
        for Agenda { parts, .. } in &self.0 {
            lock(parts).iter_mut().for_each(|(part, _)| part.db = swapped(part.db, first, second));
        }
    }
}

fn purge(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (pattern, agendas) = (args.at(0), &cx.server.purges.0);
    if pattern.len() > MAX_PATTERN_LEN {
        return Err(Error::Plain("the pattern is longer than 4096 bytes"));
    }
    if agendas.iter().any(|agenda| lock(&agenda.parts).len() == MAX_UNDER_WAY) {
        return Err(Error::Plain("1024 purges are under way already"));
    }
    cx.wait_for(args.take(0), Type::String, None);
    let Some(waiter) = cx.block(args, reply.protocol()) else {
        reply.count(purge_at_once(cx, pattern));
        return Ok(());
    };
    let (removed, shards_left) = (0.into(), agendas.len().into());
    let request = Arc::new(Request { pattern: pattern.into(), waiter, removed, shards_left });
    for (shard, Agenda { has_work, parts }) in agendas.iter().enumerate() {
        lock(parts).push_back((Purge::new(cx.db), request.clone()));
        has_work.store(true, Relaxed);
        cx.server.host.wake(shard);
    }
    Ok(())
}

/// For a transaction or a script, which nothing may come between.
fn purge_at_once(cx: &mut Context, pattern: &[u8]) -> usize {
    let mut removed = 0;
    for shard in cx.shards.iter_mut() {
        let mut purge = Purge::new(cx.db);
        while purge.advance(shard, pattern) {}
        removed += purge.removed;
    }
    cx.effects.add_lapses(cx.shards);
    removed
}
