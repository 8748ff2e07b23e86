//! Runs a scenario's clients against simulated cores, and records what they see.

use std::collections::VecDeque;
use std::fmt;
use std::io;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use potsherd_commands::{Host, HostFacts, Peer, Usage};
use potsherd_harness::{Value, encode_command, read_reply};
use potsherd_settings::Settings;
use potsherd_store::KeyHasher;
use shuttle::scheduler::RandomScheduler;

use super::scenarios::{Behaviour, Scenario};
use super::{DELAYS, feed, let_others_run};
use crate::{Chore, Core, Engine};

/// Not a command: time moves on by this many milliseconds.
pub(super) const TICK: &str = "tick";
pub(super) const TICK_MS: u64 = 10;

/// Commands that take effect at one instant, separated by `;`.
#[derive(Clone)]
pub(super) struct Operation {
    pub(super) text: String,
    pub(super) replies: Vec<Value>,
    pub(super) sent: u64,
    pub(super) answered: u64,
}

/// By client.
pub(super) struct History(pub(super) Vec<Vec<Operation>>);

impl fmt::Display for History {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (client, operations) in self.0.iter().enumerate() {
            for Operation { text, replies, sent, answered } in operations {
                writeln!(out, "client {client}, {sent}..{answered}: {text:.80} -> {replies:?}")?;
            }
        }
        Ok(())
    }
}

pub(super) struct World {
    pub(super) millis: AtomicU64,
    events: AtomicU64,
    bells: Vec<AtomicBool>,
    /// How many cores sleep with nothing to send.
    stuck: AtomicUsize,
}

impl World {
    pub(super) fn with_engine(
        settings: Settings,
        shards: usize,
        seed: u64,
    ) -> (Arc<Self>, Arc<Engine>) {
        let world = Arc::new(Self {
            millis: 1_800_000_000_000.into(),
            events: 0.into(),
            bells: (0..shards).map(|_| false.into()).collect(),
            stuck: 0.into(),
        });
        (world.clone(), Engine::new(settings, shards, KeyHasher::from_seed(seed), world))
    }

    fn event(&self) -> u64 {
        self.events.fetch_add(1, Relaxed)
    }

    fn is_over(&self) -> bool {
        self.stuck.load(Relaxed) == self.bells.len() && !self.bells.iter().any(|b| b.load(Relaxed))
    }
}

impl Host for World {
    fn now(&self) -> Duration {
        Duration::from_millis(self.millis.load(Relaxed))
    }

    fn wake(&self, core: usize) {
        self.bells[core].store(true, Relaxed);
    }

    fn is_connected(&self, _: i32) -> bool {
        true
    }

    fn read_file(&self, _: &Path) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn replace_file(&self, _: &Path, _: &[u8]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn reload_tls(&self, _: &Settings) -> bool {
        true
    }

    fn facts(&self) -> HostFacts {
        HostFacts::default()
    }

    fn usage(&self) -> Usage {
        Usage::default()
    }

    fn resident_bytes(&self) -> usize {
        0
    }

    fn release_free_memory(&self) {}

    fn rewrite_settings(&self, _: &Settings) -> Result<(), String> {
        Err("the simulation has no files".into())
    }

    fn shut_down(&self) {
        panic!("no scenario stops the server");
    }
}

pub(super) fn connect(core: &mut Core) -> usize {
    let address = ([127, 0, 0, 1], 0).into();
    core.open(Peer { remote: address, local: address, descriptor: 0, path: None })
}

pub(super) fn encode(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    text.split(';').for_each(|command| encode_command(&mut bytes, command.split_whitespace()));
    bytes
}

/// Takes all output from a core, as replies with their connections' slots.
pub(super) fn collect(core: &mut Core) -> Vec<(usize, Value)> {
    let mut replies = Vec::new();
    while let Some(update) = core.next_update() {
        let Some(output) = update.output else { continue };
        core.sent(update.slot);
        let bytes = output.slices(0).collect::<Vec<_>>().concat();
        let mut unread = &bytes[..];
        while !unread.is_empty() {
            replies.push((update.slot, read_reply(&mut unread).unwrap().0));
        }
    }
    replies
}

struct Client {
    behaviour: Behaviour,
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
                let sent = world.event();
                let operation = Operation { text, replies: Vec::new(), sent, answered: sent };
                if operation.text == TICK {
                    world.millis.fetch_add(TICK_MS, Relaxed);
                    self.done.push(operation);
                } else {
                    self.unsent.extend(encode(&operation.text));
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
        operation.answered = world.event();
        if operation.replies.len() == operation.text.split(';').count() {
            self.done.extend(self.waiting.pop_front());
        }
    }
}

fn drive(mut core: Core, index: usize, world: &World, clients: &mut [Client], seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    clients.iter().for_each(|_| _ = connect(&mut core));
    for _ in 0..100_000 {
        for (slot, client) in clients.iter_mut().enumerate() {
            if client.can_send() && random.bool() {
                core.received(slot, &client.send(world, &mut random));
            }
        }
        core.turn();
        collect(&mut core)
            .into_iter()
            .for_each(|(slot, reply)| clients[slot].receive(reply, world));
        let_others_run();
        for chore in Chore::ALL {
            if core.is_due(chore) || (chore == Chore::Expire && random.bool()) {
                core.work_on(chore);
            }
        }
        shuttle::thread::yield_now();
        // Only a write that waits for memory relies on its sleep timing out.
        if core.try_to_sleep().is_some_and(|wait| wait >= Duration::from_millis(1)) {
            let is_stuck = !clients.iter().any(Client::can_send);
            world.stuck.fetch_add(is_stuck.into(), Relaxed);
            while !world.bells[index].load(Relaxed) && (is_stuck || random.u8(..4) > 0) {
                if world.is_over() {
                    return;
                }
                shuttle::thread::yield_now();
            }
            world.bells[index].store(false, Relaxed);
            world.stuck.fetch_sub(is_stuck.into(), Relaxed);
        }
        core.woke();
    }
    panic!("core {index} never comes to rest");
}

pub(super) fn run(scenario: Scenario, seed: u64) -> History {
    let mut config = shuttle::Config::new();
    (config.max_steps, config.stack_size) = (shuttle::MaxSteps::None, 1 << 20);
    let (scenario, history) = (Mutex::new(Some(scenario)), Arc::new(Mutex::new(Vec::new())));
    let record = history.clone();
    shuttle::Runner::new(RandomScheduler::new_from_seed(seed, 1), config).run(move || {
        *record.lock().unwrap() = play(scenario.lock().unwrap().take().unwrap(), seed);
    });
    History(std::mem::take(&mut history.lock().unwrap()))
}

fn play(Scenario { settings, clients, is_fed }: Scenario, seed: u64) -> Vec<Vec<Operation>> {
    let mut random = fastrand::Rng::with_seed(!seed);
    let shards = random.usize(2..=3);
    let (world, engine) = World::with_engine(settings, shards, seed);
    let mut by_core: Vec<Vec<Client>> = (0..shards).map(|_| Vec::new()).collect();
    for (index, behaviour) in clients.into_iter().enumerate() {
        let (unsent, waiting, done) = Default::default();
        by_core[index % shards].push(Client {
            behaviour,
            is_finished: false,
            unsent,
            waiting,
            done,
        });
    }
    if is_fed {
        feed::start(&engine);
    }
    DELAYS.set(Some(random.fork()));
    shuttle::thread::scope(|scope| {
        for (index, clients) in by_core.iter_mut().enumerate() {
            let (world, engine, seed) = (&world, &engine, random.u64(..));
            scope.spawn(move || drive(Core::new(engine, index), index, world, clients, seed));
        }
    });
    DELAYS.set(None);

    // Every core is asleep and no bell is ringing, so whatever lacks a reply will never get one.
    let finish = |mut client: Client| {
        if let Some(operation) = client.waiting.pop_front() {
            client.done.push(Operation { sent: world.event(), answered: u64::MAX, ..operation });
        }
        client.done
    };
    by_core.into_iter().flatten().map(finish).chain(is_fed.then(|| feed::finish(&engine))).collect()
}
