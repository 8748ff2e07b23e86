//! Runs a part that has scripts on a stack of its own, so that a long one can pause.
//!
//! The coroutine owns the part and its shards, as a loan does. Nearly always it finishes at once.
//! If it pauses, the core goes on serving its connections, and resumes it once a turn.
//!
//! A Lua machine cannot leave its thread. So a loan that may call a function with state of its own
//! is sent to one core, whose machine has that state.

use std::sync::Arc;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use potsherd_commands::{Command, Overseer, Route, STACK_BYTES, Session};
use potsherd_keyspace::Shard;
use slab::Slab;

use super::{Core, Worker};
use crate::Engine;
use crate::budget::Limit;
use crate::connection::Connection;
use crate::round::{Part, Requests};
use crate::router::{Notice, Stamp, Station};

const HOME_CORE: usize = 0;

type Running = Coroutine<(), (), Task, DefaultStack>;

pub(crate) struct Task {
    #[expect(clippy::vec_box, reason = "shards travel between cores in their boxes")]
    shards: Vec<Box<Shard>>,
    requests: Arc<Requests>,
    part: Box<Part>,
    /// For a loan: the sessions that its jobs need, by slot.
    sessions: Option<Vec<(usize, Session)>>,
}

impl Task {
    /// Only a loan of every shard can, and no library changes under it but by its own commands.
    fn may_use_state(&self, engine: &Engine) -> bool {
        let transactions = self.sessions.iter().flatten().flat_map(|(_, it)| &it.transaction);
        let queued = transactions.flat_map(|it| &it.commands).map(|(command, _)| *command);
        let mut commands = self.part.jobs.iter().map(|job| job.command).chain(queued);
        self.shards.len() == engine.server.placement.shards
            && commands.clone().any(Command::calls_function)
            && (engine.server.functions.has_stateful_functions()
                || commands.any(Command::changes_functions))
    }
}

#[derive(Default)]
pub(super) struct Coroutines {
    paused: Vec<Running>,
    spare_stacks: Vec<DefaultStack>,
}

impl Coroutines {
    pub(super) fn is_idle(&self) -> bool {
        self.paused.is_empty()
    }

    fn advance(&mut self, mut running: Running) -> Option<Task> {
        let CoroutineResult::Return(task) = running.resume(()) else {
            self.paused.push(running);
            return None;
        };
        self.spare_stacks.push(running.into_stack());
        Some(task)
    }
}

impl Drop for Coroutines {
    /// The server is stopping, and a stack with Lua's frames on it cannot be unwound.
    fn drop(&mut self) {
        self.paused.drain(..).for_each(std::mem::forget);
    }
}

/// Where the jobs of a loan find their connections' sessions.
pub(super) trait Sessions {
    fn of(&mut self, slot: usize) -> Option<&mut Session>;
}

impl Sessions for Slab<Connection> {
    fn of(&mut self, slot: usize) -> Option<&mut Session> {
        self.get_mut(slot).map(|connection| &mut connection.session)
    }
}

impl Sessions for Vec<(usize, Session)> {
    fn of(&mut self, slot: usize) -> Option<&mut Session> {
        self.iter_mut().find(|(owner, _)| *owner == slot).map(|(_, session)| session)
    }
}

struct Oversight<'a> {
    engine: &'a Engine,
    yielder: &'a Yielder<(), ()>,
}

impl Overseer for Oversight<'_> {
    fn pause(&self) {
        self.yielder.suspend(());
    }

    fn has_memory(&self, shards: &mut [Box<Shard>], maxmemory: u64, may_evict: bool) -> bool {
        let limit = Limit::of(&self.engine.server, maxmemory);
        limit.is_none_or(|limit| self.engine.budget.admit_script(shards, limit, may_evict))
    }
}

impl Worker<'_> {
    /// The shard stays away from its station for as long as the part is paused.
    pub(super) fn run_part_with_scripts(&mut self, station: &mut Station, mut part: Box<Part>) {
        let requests = part.requests.take().expect("a published part has its requests");
        let shards = station.shard.take().into_iter().collect();
        let task = Task { shards, requests, part, sessions: None };
        if let Some(mut task) = self.start(task, station.time) {
            station.shard = task.shards.pop();
            self.return_part(task);
        }
    }

    /// Gives the task back if it finishes without a pause.
    fn start(&mut self, mut task: Task, now: Stamp) -> Option<Task> {
        let (engine, index) = (self.engine.shared(), self.index);
        let stack = self.coroutines.spare_stacks.pop();
        let stack = stack.unwrap_or_else(|| DefaultStack::new(STACK_BYTES).expect("out of memory"));
        self.coroutines.advance(Coroutine::with_stack(stack, move |yielder, ()| {
            let oversight = Oversight { engine: &engine, yielder };
            let mut worker = Worker::new(&engine, index);
            worker.overseer = Some(&oversight);
            let sessions = task.sessions.as_mut().map(|sessions| sessions as &mut dyn Sessions);
            worker.run_jobs(&mut task.shards, &task.requests, &mut task.part, now, sessions);
            task
        }))
    }

    fn return_part(&self, Task { requests, part, .. }: Task) {
        drop(requests);
        self.engine.router.send(part.core, Notice::Done(part));
    }
}

impl Core<'_> {
    /// Runs a round whose shards have all arrived.
    pub(super) fn run_loan_with_scripts(&mut self, id: usize, now: Stamp) {
        let round = &mut self.in_flight[id];
        let requests = round.shared.clone().expect("the round was published");
        let mut part = round.parts[0].take().expect("a loan's jobs are in its first part");
        (part.core, part.round) = (self.worker.index, id);
        let mut shards = std::mem::take(&mut round.borrowed);
        shards.sort_unstable_by_key(|shard| shard.index());
        let mut sessions = Vec::new();
        for job in &part.jobs {
            if let Route::Exec | Route::SessionAndKeys | Route::SessionOrAll(_) = job.command.route
            {
                let slot = requests.callers[usize::from(job.batch)].client.slot;
                sessions.push((slot, self.connections[slot].session.lend()));
            }
        }
        let task = Task { shards, requests, part, sessions: Some(sessions) };
        if self.worker.index != HOME_CORE && task.may_use_state(self.worker.engine) {
            return self.worker.engine.router.send(HOME_CORE, Notice::Delegated(task.into(), now));
        }
        self.run_task(task, now);
    }

    pub(super) fn run_task(&mut self, task: Task, now: Stamp) {
        if let Some(task) = self.worker.start(task, now) {
            self.conclude(task);
        }
    }

    pub(super) fn resume_scripts(&mut self) {
        for running in std::mem::take(&mut self.worker.coroutines.paused) {
            if let Some(task) = self.worker.coroutines.advance(running) {
                self.conclude(task);
            }
        }
    }

    fn conclude(&mut self, mut task: Task) {
        let indexes: Vec<_> = task.shards.iter().map(|shard| shard.index()).collect();
        self.worker.give_back(&mut task.shards, &indexes);
        match task.part.core {
            _ if task.sessions.is_none() => self.worker.return_part(task),
            origin if origin == self.worker.index => self.end_loan(task),
            origin => self.worker.engine.router.send(origin, Notice::Concluded(task.into())),
        }
    }

    pub(super) fn end_loan(&mut self, task: Task) {
        for (slot, session) in task.sessions.into_iter().flatten() {
            self.connections[slot].session.take_back(session);
        }
        let id = task.part.round;
        self.in_flight[id].parts[0] = Some(task.part);
        drop(task.requests);
        self.finish_loan(id);
    }
}
