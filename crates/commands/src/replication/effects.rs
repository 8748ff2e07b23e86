//! What commands have changed, as commands that a replica can apply at any later time.

use core::fmt::NumBuffer;

use potsherd_keyspace::{Db, Lapse, Role, Shard};
use potsherd_resp::{Mark, Output, Protocol, Reply};

use super::restate::Outcome;
use crate::args::Word;
use crate::prelude::*;

/// Where a job lies in its round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rank {
    /// Rises from job to job, over all shards.
    pub order: u64,
    /// The jobs of one command or transaction have this in common.
    pub unit: u32,
    /// Counts the blocked commands that have been served since. Each follows the whole unit.
    pub served: u32,
}

impl Rank {
    /// For what happens after the last job. Each such effect stands alone.
    pub(super) const AFTERWARDS: Self = Self { order: u64::MAX, unit: u32::MAX, served: 0 };
}

impl Default for Rank {
    fn default() -> Self {
        Self::AFTERWARDS
    }
}

pub(super) struct Effect {
    pub(super) rank: Rank,
    pub(super) db: Db,
    start: Mark,
    end: Mark,
}

/// The effects of one spell of work, in order.
#[derive(Default)]
pub(super) struct Report {
    output: Output,
    pub(super) effects: Vec<Effect>,
}

impl Report {
    #[inline]
    pub(super) fn bytes_of(&self, effect: &Effect) -> &[u8] {
        self.output.copied(effect.start, effect.end)
    }

    pub(super) fn len(&self) -> usize {
        self.output.len()
    }

    pub(super) fn clear(&mut self) {
        self.output.clear();
        self.effects.clear();
    }
}

/// Gathers a core's effects until it reports them.
#[derive(Default)]
pub struct Effects {
    /// The job that is running.
    pub rank: Rank,
    db: Db,
    /// Set while a script keeps its writes from the replicas.
    pub(crate) is_muted: bool,
    pub(super) report: Report,
}

impl Effects {
    /// Adds one command, which is `head` followed by `tail`.
    #[inline]
    pub(crate) fn add_with(
        &mut self,
        head: &[&[u8]],
        tail: impl ExactSizeIterator<Item: AsRef<[u8]>>,
    ) {
        let Report { output, effects } = &mut self.report;
        let start = output.mark();
        let mut command = Reply::new(output, Protocol::Resp2);
        command.array(head.len() + tail.len());
        head.iter().for_each(|word| command.bulk(word));
        tail.for_each(|word| command.bulk(word));
        effects.push(Effect { rank: self.rank, db: self.db, start, end: output.mark() });
    }

    #[inline]
    pub(crate) fn add(&mut self, words: &[&[u8]]) {
        self.add_with(words, std::iter::empty::<&[u8]>());
    }

    /// Adds the command as it was given.
    #[inline]
    pub(crate) fn repeat(&mut self, command: &Command, args: &Args) {
        match command.name_len {
            1 => self.add_with(&[&Word::new(command.name.as_bytes())], args.iter()),
            _ => self
                .add_with(&Vec::from_iter(command.name.split('|').map(str::as_bytes)), args.iter()),
        }
    }

    #[inline]
    pub(crate) fn add_lapses(&mut self, shards: &mut [Box<Shard>]) {
        for shard in shards.iter_mut().filter(|shard| shard.has_lapses()) {
            for Lapse { db, name, fields } in shard.take_lapses() {
                self.db = db;
                let verb: &[u8] = if fields.is_empty() { b"DEL" } else { b"HDEL" };
                self.add_with(&[verb, &name], fields.iter());
            }
        }
    }

    #[inline]
    fn add_ruled_deadlines(&mut self, shards: &mut [Box<Shard>]) {
        for shard in shards {
            while let Some((db, name, deadline)) = shard.take_ruled_deadline() {
                self.db = db;
                self.add_deadline(&name, deadline);
            }
        }
    }

    pub(super) fn add_deadline(&mut self, name: &[u8], deadline: u64) {
        self.add(&[b"PEXPIREAT", name, deadline.format_into(&mut NumBuffer::new()).as_bytes()]);
    }
}

impl Context<'_> {
    /// Runs a command that may have effects, on a server that has replicas or is one.
    #[inline(never)]
    pub(crate) fn run_replicated(&mut self, args: &Args, reply: &mut Reply) -> Result {
        let (command, writes) = (self.command, self.command.flags.contains(Flags::WRITE));
        if self.role == Role::Replica {
            // The planner has let it through only if the server was still a primary then.
            return if writes {
                Err(Error::ReadOnly)
            } else {
                (command.handler)(self, args, reply)
            };
        }
        let (start, changes) = (reply.mark(), self.commanded_changes());
        (command.handler)(self, args, reply)?;
        let has_effect = match command.route {
            // It runs on every shard, and the first speaks for all.
            Route::EveryShard(_) => self.shards[0].index() == 0,
            _ => command.flags.contains(Flags::PUBSUB) || self.commanded_changes() != changes,
        };
        if !has_effect || self.effects.is_muted {
            self.shards.iter_mut().for_each(|shard| while shard.take_ruled_deadline().is_some() {});
            return Ok(());
        }
        // What the command's lookups found expired was gone before it acted.
        self.effects.add_lapses(self.shards);
        self.effects.db = self.db;
        match command.restate {
            None => self.effects.repeat(command, args),
            Some(restate) => {
                let mut effects = std::mem::take(self.effects);
                restate(&Outcome { cx: self, args, reply: reply.since(start) }, &mut effects);
                *self.effects = effects;
            }
        }
        self.effects.add_ruled_deadlines(self.shards);
        if self.shards.is_empty() {
            self.report_effects();
        }
        Ok(())
    }

    /// Whether anyone is to be told of the running command's effects.
    #[inline]
    pub(crate) fn states_effects(&self) -> bool {
        self.role == Role::Primary && !self.effects.is_muted
    }

    /// For a command whose row has `restate::as_stated`. It must not fail after this.
    #[inline]
    pub(crate) fn state_effects(&mut self, state: impl FnOnce(&mut Effects)) {
        if self.states_effects() {
            self.effects.add_lapses(self.shards);
            self.effects.db = self.db;
            state(self.effects);
        }
    }

    /// Whether the running write has come from this server's primary.
    pub(crate) fn obeys_primary(&self) -> bool {
        self.shards.first().is_some_and(|shard| shard.role() == Role::Replica)
    }

    #[inline]
    fn commanded_changes(&self) -> u64 {
        self.shards.iter().fold(0, |sum, shard| sum.wrapping_add(shard.commanded_changes()))
    }
}
