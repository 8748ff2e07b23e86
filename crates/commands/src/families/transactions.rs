//! MULTI, EXEC and WATCH.
//!
//! The engine queues commands in the session's [`Transaction`]. It runs a plain one as a batch that
//! is never cut, and borrows the shards for any other, which then comes to `exec` here.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use potsherd_keyspace::Db;

use crate::prelude::*;
use crate::{Counter, OwnedArgs, ReplyLimit, Server, Session};

const CONTROL: Flags = Flags::FAST.union(Flags::ALLOW_BUSY);

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("multi", 1, multi).session().with(CONTROL).with(Flags::NEVER_QUEUED)
        .route(Route::Multi)
        .doc("1.2.0", "", "Starts queuing commands, to run as one."),
    Command::new("exec", 1, exec).session().route(Route::Exec)
        .with(Flags::SKIP_SLOWLOG).with(Flags::NEVER_QUEUED)
        .doc("1.2.0", "", "Runs the queued commands, unless a watched key has changed."),
    Command::new("discard", 1, discard).session().with(CONTROL).with(Flags::NEVER_QUEUED)
        .doc("2.0.0", "", "Drops the queued commands, and stops watching."),
    Command::new("watch", -2, watch).session().with(CONTROL).with(Flags::NEVER_QUEUED)
        .keys(&[KeySpec::rest(1, KeyUse::INSPECTS)]).route(Route::SessionAndKeys)
        .doc("2.2.0", "key...", "Makes the next EXEC fail if any of the keys changes first."),
    Command::new("unwatch", 1, unwatch).session().with(CONTROL)
        .doc("2.2.0", "", "Stops watching all keys."),
];

#[derive(Default)]
pub struct Transaction {
    /// The arguments of all the commands.
    pub args: OwnedArgs,
    pub commands: Vec<(&'static Command, Range<usize>)>,
    /// The memory that its writes may need.
    pub memory: usize,
    /// Whether a command was refused while being queued.
    pub is_doomed: bool,
}

impl Transaction {
    pub fn bytes(&self) -> usize {
        self.args.bytes.len() + size_of_val(&self.args.spans[..]) + size_of_val(&self.commands[..])
    }
}

#[derive(Default)]
pub(crate) struct Watch {
    tripped: Arc<AtomicBool>,
    pub(crate) keys: HashSet<(Db, Box<[u8]>)>,
}

impl Session {
    pub fn is_watching(&self) -> bool {
        self.watch.is_some()
    }

    /// Ends the transaction, and with it the watch.
    pub fn end_transaction(&mut self) -> Option<Box<Transaction>> {
        self.watch = None;
        self.transaction.take()
    }

    /// Every shard that EXEC may touch.
    pub fn shards_for_exec(&self, server: &Server) -> Vec<usize> {
        let placement = &server.placement;
        let watched = self.watch.iter().flat_map(|watch| &watch.keys);
        let mut shards: Vec<_> =
            watched.map(|(_, name)| placement.shard_of(placement.hasher.key(name))).collect();
        if let Some(Transaction { args, commands, .. }) = self.transaction.as_deref() {
            for (command, range) in commands {
                let args = args.part(range.clone(), &placement.hasher);
                shards.extend(command.shards_needed(&args, server));
            }
        }
        shards
    }
}

fn multi(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    if cx.session().transaction.is_some() {
        return Err(Error::Plain("MULTI calls can not be nested"));
    }
    cx.session().transaction = Some(Box::default());
    reply.ok();
    Ok(())
}

fn show_monitors(cx: &mut Context, command: &Command, args: &Args) {
    cx.session
        .as_ref()
        .inspect(|session| session.show_monitors(cx.server, command, args, cx.outbox));
}

fn exec(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let transaction = cx.session().transaction.take().ok_or(Error::Plain("EXEC without MULTI"))?;
    let watch = cx.session().watch.take();
    if transaction.is_doomed {
        return Err(Error::Coded("EXECABORT Transaction discarded because of previous errors."));
    }
    let hasher = &cx.server.placement.hasher;
    if let Some(Watch { tripped, keys }) = watch.as_deref() {
        keys.iter().for_each(|(db, name)| expire_if_due(cx, *db, hasher.key(name)));
        if tripped.load(Relaxed) {
            reply.null_array();
            return Ok(());
        }
    }
    reply.array(transaction.commands.len());
    let mut limit = ReplyLimit::starting(reply);
    for (index, (command, range)) in transaction.commands.iter().enumerate() {
        let args = transaction.args.part(range.clone(), hasher);
        if let Err(error) = cx.authorize_at_exec(command, &args) {
            cx.reject(command, error, reply);
            continue;
        }
        show_monitors(cx, command, &args);
        let start = reply.mark();
        cx.call(command, &args, reply);
        if index > 0 {
            limit.apply(cx, start, reply);
        }
        (cx.db, cx.touch) = (cx.session().db, cx.session().touch);
    }
    cx.counters.add(Counter::Commands, transaction.commands.len());
    show_monitors(cx, cx.command, args);
    Ok(())
}

fn discard(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    if cx.session().transaction.is_none() {
        return Err(Error::Plain("DISCARD without MULTI"));
    }
    cx.session().end_transaction();
    reply.ok();
    Ok(())
}

/// A key that expires while it is watched has changed; one that expired before has not.
fn expire_if_due(cx: &mut Context, db: Db, key: Key) {
    cx.shard_of(key).place(db, key, false);
}

fn watch(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    if cx.session().transaction.is_some() {
        return Err(Error::Plain("WATCH inside MULTI is not allowed"));
    }
    let (db, mut watch) = (cx.db, cx.session().watch.take().unwrap_or_default());
    for key in args.keys().filter(|key| watch.keys.insert((db, key.name.into()))) {
        expire_if_due(cx, db, key);
        cx.shard_of(key).watch(db, key, &watch.tripped);
    }
    cx.session().watch = Some(watch);
    reply.ok();
    Ok(())
}

fn unwatch(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    cx.session().watch = None;
    reply.ok();
    Ok(())
}
