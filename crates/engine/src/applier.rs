//! Applies a primary's stream. Each passage is one round, so clients see all of it or none.
//!
//! The link's thread sorts the commands by shard. A core only publishes the round.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_channel::{Sender, bounded};
use potsherd_commands::{Args, ClientAddress, Context, Link, Passage, Route, Step};
use potsherd_keyspace::Db;
use potsherd_resp::Protocol;

use crate::Engine;
use crate::budget::Admission;
use crate::core::Worker;
use crate::round::{Caller, Job, Round};
use crate::router::Notice;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ApplyError {
    /// Nothing was applied. Memory is being freed, so it may fit in a moment.
    #[error("the primary's data does not fit in maxmemory yet")]
    NoRoomYet,
    /// Nothing was applied.
    #[error("the primary's data does not fit in maxmemory")]
    NoRoom,
    /// The keys now differ from the primary's.
    #[error("{command} from the primary failed here: {error}")]
    Failed { command: &'static str, error: String },
}

/// What marks a round as a passage.
pub(crate) struct Relay {
    link: Arc<Link>,
    db: Db,
    is_recorded: AtomicBool,
    pub(crate) done: Sender<Round>,
}

impl Relay {
    /// Adds the passage to the history, once. The first part to run does so, and then whoever has
    /// every shard in hand finds the history and the keys in step. Returns whether to run it.
    pub(crate) fn record(&self, bytes: &[u8], cx: &mut Context) -> bool {
        if !self.is_recorded.swap(true, Relaxed) {
            cx.relay(&self.link, bytes, self.db);
        }
        !self.link.is_retired()
    }
}

pub struct Applier<'e> {
    worker: Worker<'e>,
    link: Arc<Link>,
    client: ClientAddress,
    spare: Option<Round>,
}

impl<'e> Applier<'e> {
    pub fn new(engine: &'e Engine, link: Arc<Link>, client: ClientAddress) -> Self {
        Self { worker: Worker::new(engine, 0), link, client, spare: None }
    }

    /// Returns when the passage has run. That uses up its contents.
    pub fn apply(&mut self, passage: &mut Passage) -> Result<(), ApplyError> {
        self.worker.refresh();
        if passage.steps.is_empty() {
            self.worker.act(|cx| cx.relay(&self.link, &passage.bytes, passage.db));
            return Ok(());
        }
        if passage.memory > 0 && self.worker.limit.is_some() {
            match self.worker.reserve(passage.memory) {
                Admission::Granted(_) => {}
                Admission::Wait => return Err(ApplyError::NoRoomYet),
                Admission::Refused => return Err(ApplyError::NoRoom),
            }
        }
        let engine = self.worker.engine;
        let mut round =
            self.spare.take().unwrap_or_else(|| Round::new(engine.server.placement.shards));
        round.is_loan = false;
        if !self.plan(passage, &mut round) {
            round.clear();
            round.is_loan = true;
            self.plan(passage, &mut round);
        }
        self.worker.act(|cx| cx.show_passage(self.client, passage));

        let (done, outcome) = bounded(1);
        let (link, db) = (self.link.clone(), passage.db);
        round.requests.relay = Some(Relay { link, db, is_recorded: false.into(), done });
        std::mem::swap(&mut round.requests.bytes, &mut passage.bytes);
        std::mem::swap(&mut round.requests.spans, &mut passage.spans);
        let commands = passage.steps.iter().map(|step| step.command).collect();
        engine.router.send(0, Notice::Passage(Box::new(round), commands));
        let mut round = outcome.recv().expect("a round that is published comes back");
        self.worker.return_credit();
        let failure = first_failure(&round);
        round.clear();
        self.spare = Some(round);
        failure.map_or(Ok(()), Err)
    }

    /// Returns false if the round must be a loan, and is not.
    fn plan(&self, passage: &Passage, round: &mut Round) -> bool {
        let server = &self.worker.engine.server;
        let (placement, hasher) = (&server.placement, &server.placement.hasher);
        for Step { command, db, base, args } in &passage.steps {
            let callers = &mut round.requests.callers;
            let batch = callers.iter().position(|caller| caller.db == *db).unwrap_or_else(|| {
                let (client, protocol) = (self.client, Protocol::Resp2);
                callers.push(Caller {
                    user: None,
                    client,
                    db: *db,
                    protocol,
                    touch: true,
                    tracks_reads: false,
                });
                callers.len() - 1
            });
            let bytes = &passage.bytes[*base..];
            let whole = Job {
                command,
                hash: 0,
                base: *base as u32,
                first_span: args.start as u32,
                spans: args.len() as u32,
                batch: batch as u16,
                is_keyed: false,
                may_block: false,
            };
            let mut add_keyed = |first: usize, spans: usize| {
                let key = hasher.key(passage.spans[first].of(bytes));
                let (first_span, spans) = (first as u32, spans as u32);
                let job = Job { hash: key.hash, is_keyed: true, first_span, spans, ..whole };
                round.add_job(placement.shard_of(key), job);
            };
            match (command.route, command.key_step()) {
                (Route::Keys, _) if command.has_one_key => add_keyed(args.start, args.len()),
                (Route::PerKey(_), step) if args.len().is_multiple_of(step) => {
                    args.clone().step_by(step).for_each(|first| add_keyed(first, step));
                }
                _ => {
                    let view = Args::new(bytes, &passage.spans[args.clone()], hasher, None);
                    let mut shards = command.shards_needed(&view, server);
                    shards.dedup();
                    // A message too needs a loan, to go out after the writes before it.
                    if shards.len() != 1 && !round.is_loan {
                        return false;
                    }
                    round.add_job(shards.pop().unwrap_or(0), whole);
                    round.shards.extend(shards);
                }
            }
        }
        true
    }
}

fn first_failure(round: &Round) -> Option<ApplyError> {
    round.parts.iter().flatten().find_map(|part| {
        (0..part.ends.len()).find_map(|index| {
            let (start, end) = part.reply(index as u32);
            let error = part.output.copied(start, end).strip_prefix(b"-")?.trim_ascii_end();
            let (command, error) =
                (part.jobs[index].command.name, error.escape_ascii().to_string());
            Some(ApplyError::Failed { command, error })
        })
    })
}
