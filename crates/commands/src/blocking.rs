//! Commands that wait for a key.
//!
//! A blocked client holds no shard. It leaves one [`Waiter`] on each of its keys, and whoever claims
//! that first answers it: a shard with an element, its timeout, CLIENT UNBLOCK or its departure.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use potsherd_keyspace::{Db, Waiter as _};
use potsherd_resp::{Output, Protocol, parse_integer};
use potsherd_store::Type;

use crate::families::reply_wait;
use crate::long_double::LongDouble;
use crate::prelude::*;
use crate::replication::Quorum;
use crate::{ClientAddress, Letter, Mail, OwnedArgs, Server};

/// A test of a key's name and of what it holds.
type Test = Box<dyn Fn(&[u8], Option<Entry>) -> bool + Send + Sync>;

pub(crate) enum Wanted {
    /// Any value of this type. The command then runs again on that key alone.
    Type(Type),
    /// A key that passes. The command then runs again whole, and must have something to say.
    Passing(Test),
    /// A string from the client whose lease ends then, or the end of that lease.
    Fill { lease_end: u64 },
    /// Replicas' confirmations, and no key.
    Replicas(Quorum),
}

/// What a command that found its keys empty would wait for.
pub struct Wait {
    keys: Range<usize>,
    wanted: Wanted,
    /// The arguments to run it with again, if they differ.
    args: Option<OwnedArgs>,
    deadline: Option<u64>,
}

pub struct Waiter {
    is_claimed: AtomicBool,
    pub deadline: Option<u64>,
    client: ClientAddress,
    db: Db,
    protocol: Protocol,
    command: &'static Command,
    args: OwnedArgs,
    keys: Range<usize>,
    wanted: Wanted,
    tracks_reads: bool,
    spans_shards: bool,
}

impl potsherd_keyspace::Waiter for Waiter {
    fn is_waiting(&self) -> bool {
        !self.is_claimed.load(Acquire)
    }

    fn is_served_by(&self, name: &[u8], held: Option<Entry>) -> bool {
        let holds = |wanted: Type| held.is_some_and(|held| held.kind().value_type() == wanted);
        match &self.wanted {
            Wanted::Type(wanted) => holds(*wanted),
            Wanted::Passing(test) => test(name, held),
            Wanted::Fill { .. } => holds(Type::String),
            Wanted::Replicas(_) => false,
        }
    }

    fn awaits_fill(&self) -> bool {
        matches!(self.wanted, Wanted::Fill { .. })
    }
}

impl Waiter {
    /// True for exactly one caller.
    pub fn claim(&self, server: &Server) -> bool {
        let is_first = !self.is_claimed.swap(true, AcqRel);
        if is_first && self.spans_shards {
            server.spanning_waiters.fetch_sub(1, Relaxed);
        }
        is_first
    }

    pub(crate) fn core(&self) -> usize {
        self.client.core
    }

    /// Its arguments with `name` as the only key, if it would take from just one of several.
    fn narrowed_to(&self, name: &[u8], server: &Server) -> Option<OwnedArgs> {
        let args = self.args.view(&server.placement.hasher);
        (matches!(self.wanted, Wanted::Type(_)) && self.keys.len() > 1).then(|| {
            // Keys that do not come first follow their count.
            let counted = self.keys.start.checked_sub(1).map(|count| args.take(count).iter());
            let before = counted.into_iter().flat_map(|before| before.chain([&b"1"[..]]));
            before.chain([name]).chain(args.skip(self.keys.end).iter()).collect()
        })
    }

    pub(crate) fn quorum(&self) -> Option<&Quorum> {
        if let Wanted::Replicas(quorum) = &self.wanted { Some(quorum) } else { None }
    }

    pub fn is_for_replicas(&self) -> bool {
        self.quorum().is_some()
    }

    /// Ends the wait as a timeout does, or with an error, unless it has already ended.
    pub fn give_up(&self, server: &Server, error: Option<Error>) -> Option<Mail> {
        self.answer(server, |reply| match (error, &self.wanted) {
            (Some(error), _) => reply.error(error),
            (None, Wanted::Type(_) | Wanted::Passing(_)) => reply.null_array(),
            (None, Wanted::Fill { lease_end }) => {
                reply_wait(reply, *lease_end, server.host.millis())
            }
            (None, Wanted::Replicas(quorum)) => quorum.write(reply),
        })
    }

    pub(crate) fn answer(&self, server: &Server, write: impl FnOnce(&mut Reply)) -> Option<Mail> {
        self.claim(server).then(|| {
            let mut output = Output::default();
            write(&mut Reply::new(&mut output, self.protocol));
            Mail { to: self.client, letter: Letter::Unblock(output) }
        })
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = (Db, &[u8])> {
        self.args.spans[self.keys.clone()].iter().map(|span| (self.db, span.of(&self.args.bytes)))
    }

    pub(crate) fn first_key(&self) -> Option<&[u8]> {
        self.keys().next().map(|(_, name)| name)
    }

    /// Whether the loss of a key ends the wait.
    pub(crate) fn needs_its_keys(&self) -> bool {
        self.first_key().is_some_and(|name| self.is_served_by(name, None))
    }
}

impl Context<'_> {
    /// Reads a timeout in seconds as a deadline. Zero means none.
    pub(crate) fn parse_timeout(&self, text: &[u8]) -> Result<Option<u64>> {
        if let Some(seconds) = parse_integer(text) {
            return self.deadline_after(i128::from(seconds) * 1000);
        }
        let seconds = LongDouble::parse(text);
        let seconds = seconds.ok_or(Error::Plain("timeout is not a float or out of range"))?;
        self.deadline_after(seconds.thousandths_rounded_up())
    }

    pub(crate) fn parse_millisecond_timeout(&self, text: &[u8]) -> Result<Option<u64>> {
        let millis = parse_integer(text);
        let millis = millis.ok_or(Error::Plain("timeout is not an integer or out of range"))?;
        self.deadline_after(millis.into())
    }

    fn deadline_after(&self, millis: i128) -> Result<Option<u64>> {
        match millis {
            ..0 => Err(Error::Plain("timeout is negative")),
            0 => Ok(None),
            millis => match i64::try_from(millis.saturating_add(self.now.into())) {
                Ok(deadline) => Ok(Some(deadline as u64)),
                Err(_) => Err(Error::Plain("timeout is out of range")),
            },
        }
    }

    /// Blocks the client, in place of the reply that the command has written. In a transaction or
    /// a script, that reply stands. The command runs again, on one key, when that key is ready.
    pub(crate) fn wait_for(&mut self, keys: Args, wanted: Type, deadline: Option<u64>) {
        self.wait_until(keys, Wanted::Type(wanted), None, deadline);
    }

    /// The same, for anything that can be wanted. It runs again with `args`, if there are any.
    pub(crate) fn wait_until(
        &mut self,
        keys: Args,
        wanted: Wanted,
        args: Option<OwnedArgs>,
        deadline: Option<u64>,
    ) {
        self.wait_as(Wait { keys: keys.indexes(), wanted, args, deadline });
    }

    /// The same, until the key has a value or no lease.
    pub(crate) fn wait_for_fill(&mut self, key: Args, lease_end: u64, deadline: u64) {
        self.wait_until(key, Wanted::Fill { lease_end }, None, Some(deadline));
    }

    /// The same, until this many replicas have confirmed the effects so far.
    pub(crate) fn wait_for_replicas(&mut self, quorum: Quorum, deadline: Option<u64>) {
        self.wait_as(Wait { keys: 0..0, wanted: Wanted::Replicas(quorum), args: None, deadline });
    }

    fn wait_as(&mut self, wait: Wait) {
        if self.may_block {
            self.wait = Some(Box::new(wait));
        }
    }

    #[cold]
    pub(crate) fn block(&mut self, args: &Args, protocol: Protocol) -> Option<Arc<Waiter>> {
        let wait = self.wait.take()?;
        let (placement, db) = (&self.server.placement, self.db);
        let keys = wait.keys.clone().map(|index| args.key(index));
        let first_shard = keys.clone().next().map(|key| placement.shard_of(key));
        let waiter = Arc::new(Waiter {
            is_claimed: false.into(),
            deadline: wait.deadline,
            client: self.client,
            db,
            protocol,
            command: self.command,
            args: wait.args.unwrap_or_else(|| args.iter().collect()),
            keys: wait.keys,
            wanted: wait.wanted,
            tracks_reads: self.tracks_reads,
            spans_shards: keys.clone().any(|key| Some(placement.shard_of(key)) != first_shard),
        });
        self.server.spanning_waiters.fetch_add(waiter.spans_shards.into(), Relaxed);
        keys.for_each(|key| self.shard_of(key).add_waiter(db, key, waiter.clone()));
        self.outbox.push(Mail { to: self.client, letter: Letter::Block(waiter.clone()) });
        Some(waiter)
    }

    /// Gives what has just arrived to those who wait for it, oldest first.
    pub(crate) fn serve_waiters(&mut self) {
        let placement = &self.server.placement;
        while let Some((db, name)) = self.shards.iter_mut().find_map(|shard| shard.next_ready_key())
        {
            let (key, mut passed) = (placement.hasher.key(&name), 0);
            while let Some(waiter) = self.shard_of(key).next_waiter(db, key, &mut passed) {
                let waiter = (&*waiter as &dyn Any).downcast_ref().expect("only `block` adds any");
                if !self.serve(waiter, &name) {
                    break;
                }
            }
        }
    }

    /// Returns false if the waiter needs shards that are not in hand. Its core then borrows them.
    fn serve(&mut self, waiter: &Waiter, name: &[u8]) -> bool {
        let server = self.server;
        let narrowed = waiter.narrowed_to(name, server);
        let args = narrowed.as_ref().unwrap_or(&waiter.args).view(&server.placement.hasher);
        let shards = waiter.command.shards_needed(&args, server);
        if !shards.iter().all(|needed| self.shards.iter().any(|shard| shard.index() == *needed)) {
            let letter = Letter::Ready { db: waiter.db, name: name.into(), shards };
            self.outbox.push(Mail { to: waiter.client, letter });
            return false;
        }
        // Its own core may not have heard yet that it has gone, and then the element would be lost.
        let is_there = server.host.is_connected(waiter.client.descriptor);
        if waiter.claim(server) {
            let mut output = Output::default();
            (self.client, self.db) = (waiter.client, waiter.db);
            self.effects.rank.served = self.effects.rank.served.saturating_add(1);
            (self.touch, self.may_block, self.tracks_reads) = (true, false, waiter.tracks_reads);
            if is_there {
                let mut reply = Reply::new(&mut output, waiter.protocol);
                let asked = waiter.args.view(&server.placement.hasher);
                // Even amid a primary's writes, this is a client's.
                let role = std::mem::replace(&mut self.role, self.shards[0].role());
                match self.authorize_on_waking(waiter.command, &asked) {
                    Ok(()) => waiter.command.execute(self, &args, &mut reply),
                    Err(error) => self.reject(waiter.command, error, &mut reply),
                }
                self.role = role;
            }
            let letter = if is_there { Letter::Unblock(output) } else { Letter::Close };
            self.outbox.push(Mail { to: waiter.client, letter });
            self.announce_changes();
        }
        true
    }
}
