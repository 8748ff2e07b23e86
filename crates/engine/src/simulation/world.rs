//! Runs a scenario's clients against simulated cores, and records what they see.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use potsherd_harness::Value;
use shuttle::scheduler::RandomScheduler;

use super::cut::Cut;
use super::history::{History, Operation, TICK, TICK_MS};
use super::scenarios::{Behaviour, Scenario};
use super::wire::{alone, ask, collect, encode};
use super::{DELAYS, feed, let_others_run};
use crate::bare::{BareHost, connect};
use crate::{Chore, Core, Engine};

/// What happens beside the clients' commands. A step is one turn of a core's loop.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Extras {
    /// Whether the server keeps a history for replicas.
    pub(super) is_fed: bool,
    /// The step of the last core at which it is asked for a snapshot.
    pub(super) cut: Option<usize>,
    /// A client, and the step of its core at which it hangs up.
    pub(super) hang_up: Option<(usize, usize)>,
}

/// Numbers what happens, in order.
#[derive(Default)]
pub(super) struct Events(AtomicU64);

impl Events {
    pub(super) fn next(&self) -> u64 {
        self.0.fetch_add(1, Relaxed)
    }
}

struct World {
    host: Arc<BareHost>,
    engine: Arc<Engine>,
    events: Arc<Events>,
    /// How many cores sleep with nothing to send.
    stuck: AtomicUsize,
    cut_step: Option<usize>,
    cut: Mutex<Option<Cut>>,
}

impl World {
    fn is_over(&self) -> bool {
        let bells = &self.host.bells;
        self.stuck.load(Relaxed) == bells.len() && !bells.iter().any(|bell| bell.load(Relaxed))
    }
}

struct Client {
    behaviour: Behaviour,
    hang_up_step: Option<usize>,
    is_finished: bool,
    unsent: Vec<u8>,
    waiting: VecDeque<Operation>,
    done: Vec<Operation>,
}

impl Client {
    fn can_send(&self) -> bool {
        !self.unsent.is_empty() || (self.waiting.is_empty() && !self.is_finished)
    }

    /// Sends its next pipeline, or a part of it.
    fn send(&mut self, world: &World, random: &mut fastrand::Rng) -> Vec<u8> {
        if self.unsent.is_empty() {
            let pipeline = (self.behaviour)(&self.done);
            self.is_finished = pipeline.is_empty();
            for text in pipeline {
                let operation = Operation::new(&text, world.events.next());
                if text == TICK {
                    world.host.millis.fetch_add(TICK_MS, Relaxed);
                    self.done.push(operation);
                } else {
                    self.unsent.extend(encode(&text));
                    self.waiting.push_back(operation);
                }
            }
        }
        let len = if random.u8(..8) == 0 { random.usize(..=self.unsent.len()) } else { usize::MAX };
        self.unsent.drain(..len.min(self.unsent.len())).collect()
    }

    fn receive(&mut self, reply: Value, world: &World) {
        let operation = self.waiting.front_mut().expect("a reply answers a request");
        operation.replies.push(reply);
        operation.answered = world.events.next();
        if operation.replies.len() == operation.text.split(';').count() {
            self.done.extend(self.waiting.pop_front());
        }
    }

    fn closed(&mut self, world: &World) {
        assert!(self.hang_up_step.take().is_some(), "the server has closed a connection");
        let answered = world.events.next();
        let lost = |operation| Operation { answered, is_lost: true, ..operation };
        self.done.extend(self.waiting.drain(..).map(lost));
    }
}

fn drive(index: usize, world: &World, clients: &mut [Client], seed: u64) {
    let (mut core, mut random) = (Core::new(&world.engine, index), fastrand::Rng::with_seed(seed));
    let bell = &world.host.bells[index];
    let cut_step = world.cut_step.filter(|_| index == world.host.bells.len() - 1);
    let last_extra = clients.iter().map(|client| client.hang_up_step).fold(cut_step, Option::max);
    clients.iter().for_each(|_| _ = connect(&mut core));
    for step in 0..100_000 {
        for (slot, client) in clients.iter_mut().enumerate() {
            if client.can_send() && random.bool() {
                core.received(slot, &client.send(world, &mut random));
            }
            if client.hang_up_step == Some(step) {
                (client.is_finished, client.unsent) = (true, Vec::new());
                if random.bool() { core.broken(slot) } else { core.input_ended(slot) }
            }
        }
        if cut_step == Some(step) {
            let cut = Cut::ask(&world.engine, index, &world.events);
            *world.cut.lock().unwrap() = Some(cut);
        }
        core.turn();
        let (replies, closed) = collect(&mut core);
        replies.into_iter().for_each(|(slot, reply)| clients[slot].receive(reply, world));
        closed.into_iter().for_each(|slot| clients[slot].closed(world));
        let_others_run();
        for chore in Chore::ALL {
            if core.is_due(chore) || (chore == Chore::Expire && random.bool()) {
                core.work_on(chore);
            }
        }
        shuttle::thread::yield_now();
        // Only a write that waits for memory relies on its sleep timing out.
        if core.try_to_sleep().is_some_and(|wait| wait >= Duration::from_millis(1)) {
            let is_stuck = !clients.iter().any(Client::can_send) && last_extra <= Some(step);
            world.stuck.fetch_add(is_stuck.into(), Relaxed);
            while !bell.load(Relaxed) && (is_stuck || random.u8(..4) > 0) {
                if world.is_over() {
                    return;
                }
                shuttle::thread::yield_now();
            }
            bell.store(false, Relaxed);
            world.stuck.fetch_sub(is_stuck.into(), Relaxed);
        }
        core.woke();
    }
    panic!("core {index} never comes to rest");
}

pub(super) fn run(scenario: Scenario, extras: Extras, seed: u64) -> History {
    let mut config = shuttle::Config::new();
    (config.max_steps, config.stack_size) = (shuttle::MaxSteps::None, 1 << 20);
    let (scenario, history) = (Mutex::new(Some(scenario)), Arc::new(Mutex::new(None)));
    let record = history.clone();
    shuttle::Runner::new(RandomScheduler::new_from_seed(seed, 1), config).run(move || {
        let scenario = scenario.lock().unwrap().take().unwrap();
        *record.lock().unwrap() = Some(play(scenario, extras, seed));
    });
    history.lock().unwrap().take().unwrap()
}

fn play(Scenario { settings, clients, read_all }: Scenario, extras: Extras, seed: u64) -> History {
    let mut random = fastrand::Rng::with_seed(!seed);
    let shards = random.usize(2..=3);
    let (host, engine) = BareHost::with_engine(settings, shards, seed);
    let (events, stuck, cut) = Default::default();
    let world = World { host, engine, events, stuck, cut_step: extras.cut, cut };
    let mut by_core: Vec<Vec<Client>> = (0..shards).map(|_| Vec::new()).collect();
    for (index, behaviour) in clients.into_iter().enumerate() {
        let (is_finished, unsent, waiting, done) = Default::default();
        let hang_up_step = extras.hang_up.filter(|it| it.0 == index).map(|it| it.1);
        let client = Client { behaviour, hang_up_step, is_finished, unsent, waiting, done };
        by_core[index % shards].push(client);
    }
    if extras.is_fed {
        feed::start(&world.engine);
    }
    DELAYS.set(Some(random.fork()));
    shuttle::thread::scope(|scope| {
        for (index, clients) in by_core.iter_mut().enumerate() {
            let (world, seed) = (&world, random.u64(..));
            scope.spawn(move || drive(index, world, clients, seed));
        }
    });
    DELAYS.set(None);

    // Every core is asleep and no bell is ringing, so whatever lacks a reply will never get one.
    let finish = |mut client: Client| {
        assert_eq!(client.hang_up_step, None, "a connection was never released");
        if let Some(operation) = client.waiting.pop_front() {
            let sent = world.events.next();
            client.done.push(Operation { sent, answered: u64::MAX, ..operation });
        }
        client.done
    };
    let mut clients = Vec::from_iter(by_core.into_iter().flatten().map(finish));
    assert!(!world.engine.server.persistence.is_cut(), "a snapshot's walk has stopped");
    clients.extend(world.cut.lock().unwrap().take().map(|cut| vec![cut.read(read_all)]));
    alone(&world.engine, |core| {
        let slot = connect(core);
        let replies = ask(core, slot, read_all);
        clients.push(vec![Operation { replies, ..Operation::new(read_all, world.events.next()) }]);
        History { clients, read_all, stream: extras.is_fed.then(|| feed::take(core, slot)) }
    })
}
