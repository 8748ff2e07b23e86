//! Moving keys to another server, without the sockets.
//!
//! A thread takes one [`Migration`] at a time. While the keys are on their way, commands that would
//! write to them wait, as under CLIENT PAUSE, and everything else goes on. A key is removed only
//! once the target has confirmed it, and only if it is still as it was sent.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use foldhash::HashSet;
use potsherd_resp::{Output, Protocol};
use potsherd_settings::Endpoint;

use crate::prelude::*;
use crate::state::lock;
use crate::{Asker, Mail, OwnedArgs, Server, Table};

/// A held key can still change, by the expiry of a field or for a client that was blocked.
const MAX_SHIPMENTS: usize = 4;
/// How long a transaction that waits for a target keeps its core from other connections.
const POLL: Duration = Duration::from_micros(200);

/// Commands in the wire protocol, each of which gets one line back.
#[derive(Default)]
pub struct Requests {
    pub bytes: Output,
    pub count: usize,
}

impl Requests {
    pub(crate) fn add(&mut self, words: &[&[u8]]) {
        let mut request = Reply::new(&mut self.bytes, Protocol::Resp2);
        request.array(words.len());
        words.iter().for_each(|word| request.bulk(word));
        self.count += 1;
    }
}

pub struct Target {
    pub endpoint: Endpoint,
    /// AUTH and SELECT, which must succeed before any key is sent.
    pub greeting: Requests,
    /// For each step of the I/O.
    pub timeout: Duration,
}

pub struct Shipment {
    pub target: Arc<Target>,
    pub restores: Requests,
}

#[derive(Default)]
pub struct Receipt {
    /// Whether each key was stored, as far as replies came.
    pub stored: Vec<bool>,
    /// The first thing that went wrong.
    pub error: Option<Error>,
}

pub struct Migration {
    target: Arc<Target>,
    db: potsherd_keyspace::Db,
    keeps_keys: bool,
    replaces: bool,
    /// The keys that have yet to arrive, each with whether it has changed since it was packed.
    keys: Vec<(Box<[u8]>, Arc<AtomicBool>)>,
    shipments: usize,
    /// For the last shipment.
    pub receipt: Receipt,
}

impl Migration {
    pub(crate) fn new(
        cx: &Context,
        target: Target,
        keys: Args,
        [keeps_keys, replaces]: [bool; 2],
    ) -> Self {
        let mut seen = HashSet::default();
        let keys = keys.iter().filter(|name| seen.insert(*name));
        Self {
            target: Arc::new(target),
            db: cx.db,
            keeps_keys,
            replaces,
            keys: keys.map(|name| (name.into(), Arc::default())).collect(),
            shipments: 0,
            receipt: Receipt::default(),
        }
    }

    pub fn shards(&self, Server { placement, .. }: &Server) -> Vec<usize> {
        self.keys.iter().map(|(name, _)| placement.shard_of(placement.hasher.key(name))).collect()
    }

    /// Acts on the receipt, and gives what must be sent next. Its shards must be in hand.
    pub fn advance(&mut self, cx: &mut Context) -> Option<Shipment> {
        cx.db = self.db;
        if self.shipments > 0 {
            self.settle(cx);
        }
        let restores = self.pack(cx);
        if restores.count == 0 || self.receipt.error.is_some() {
            return None;
        }
        if self.shipments == MAX_SHIPMENTS {
            self.receipt.error = Some(Error::Coded("TRYAGAIN A key kept changing as it was sent"));
            return None;
        }
        self.shipments += 1;
        Some(Shipment { target: self.target.clone(), restores })
    }

    /// Removes the keys that have arrived, and keeps those that must go again.
    fn settle(&mut self, cx: &mut Context) {
        let sent = std::mem::take(&mut self.keys).into_iter().zip(&self.receipt.stored);
        let stored = sent.filter(|(_, is_stored)| **is_stored && !self.keeps_keys);
        let (changed, moved): (Vec<_>, Vec<_>) =
            stored.map(|(key, _)| key).partition(|(_, has_changed)| has_changed.load(Relaxed));
        (self.keys, self.replaces) = (changed, true);
        if !moved.is_empty() {
            let names: OwnedArgs = moved.iter().map(|(name, _)| name).collect();
            let del = Table::get().find(b"del").expect("DEL is a command");
            let (names, mut unread) = (names.view(&cx.server.placement.hasher), Output::default());
            cx.call(del, &names, &mut Reply::new(&mut unread, Protocol::Resp2));
        }
    }

    fn pack(&mut self, cx: &mut Context) -> Requests {
        let (mut restores, now) = (Requests::default(), cx.now);
        let verb = if cx.server.cluster.is_some() { "RESTORE-ASKING" } else { "RESTORE" };
        self.keys.retain_mut(|(name, has_changed)| {
            let key = cx.server.placement.hasher.key(name);
            let Some(entry) = cx.read(key) else { return false };
            let ttl = entry.deadline().map_or(0, |deadline| deadline.saturating_sub(now).max(1));
            let (ttl, payload) = (ttl.to_string(), potsherd_rdb::dump(entry, now));
            let words = [verb.as_bytes(), key.name, ttl.as_bytes(), &payload, b"REPLACE"];
            restores.add(&words[..4 + usize::from(self.replaces)]);
            *has_changed = Arc::default();
            cx.shard_of(key).watch(self.db, key, has_changed);
            true
        });
        restores
    }

    /// For a transaction or a script, which keeps its shards until the target has answered.
    pub(crate) fn run_in_place(mut self, cx: &mut Context, reply: &mut Reply) -> Result {
        while let Some(shipment) = self.advance(cx) {
            let (report, receipt) = bounded(1);
            _ = cx.server.migrations.shipments.0.send((shipment, report));
            self.receipt = loop {
                match receipt.recv_timeout(POLL) {
                    Ok(receipt) => break receipt,
                    Err(_) => cx.overseer.iter().for_each(|overseer| overseer.pause()),
                }
            };
        }
        self.conclude(reply)
    }

    pub fn answer(self, client: Asker, server: &Server) -> Option<Mail> {
        client.0.answer(server, |reply| self.conclude(reply).unwrap_or_else(|it| reply.error(it)))
    }

    fn conclude(self, reply: &mut Reply) -> Result {
        self.receipt.error.map_or(Ok(()), Err)?;
        reply.status(if self.shipments == 0 { "NOKEY" } else { "OK" });
        Ok(())
    }
}

type Channel<T> = (Sender<T>, Receiver<T>);

/// The work for the threads that have the sockets, and the keys that are on their way.
pub struct Migrations {
    pub queue: Channel<(Migration, Asker)>,
    /// These have a thread of their own, since the other may be waiting for their shards.
    pub shipments: Channel<(Shipment, Sender<Receipt>)>,
    /// How many connections those threads are keeping.
    pub connections: AtomicUsize,
    held: Mutex<HashSet<Box<[u8]>>>,
    holds_any: AtomicBool,
}

impl Migrations {
    pub(crate) fn new() -> Self {
        Self {
            queue: unbounded(),
            shipments: unbounded(),
            connections: 0.into(),
            held: Mutex::default(),
            holds_any: false.into(),
        }
    }

    /// Holds the keys of this one from now on, and no others.
    pub fn hold(&self, migration: Option<&Migration>) {
        let keys = migration.iter().flat_map(|it| &it.keys);
        *lock(&self.held) = keys.map(|(name, _)| name.clone()).collect();
        self.holds_any.store(migration.is_some(), Release);
    }

    #[inline]
    pub(crate) fn holds_any(&self) -> bool {
        self.holds_any.load(Acquire)
    }

    /// Whether a command that may write could reach a held key.
    pub(crate) fn concerns(&self, command: &Command, args: &Args) -> bool {
        let (held, mut keys) = (lock(&self.held), command.key_indexes(args).into_iter().flatten());
        matches!(command.route, Route::Script(_))
            || (command.flags.contains(Flags::WRITE)
                && (command.has_no_keys() || keys.any(|index| held.contains(args.at(index)))))
    }
}
