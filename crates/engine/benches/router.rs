//! What the router costs with more shards than this machine has cores.
//!
//! Two threads each take turns at half of the cores, which never sleep. There are no sockets, so
//! the figures are the engine's alone. Each core has its own connections, all with a full pipeline.

use std::sync::Barrier;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use potsherd_engine::bare::{BareHost, connect, deliver};
use potsherd_engine::{Core, Engine};
use potsherd_harness::encode_command;
use potsherd_settings::Settings;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const KEYS: usize = 2_000_000;
const VALUE: &str = "a value of just thirty-two bytes";
const CONNECTIONS_PER_CORE: usize = 50;
const COMMANDS: usize = 3_000_000;
const THREADS: usize = 2;
const ROUNDS: usize = 5;

struct Pipeline {
    requests: Vec<u8>,
    reply_bytes: usize,
}

fn pipeline(commands: impl Iterator<Item = (usize, bool)>) -> Pipeline {
    let (mut requests, mut reply_bytes) = (Vec::new(), 0);
    for (key, is_write) in commands {
        let key = format!("key:{key:012}");
        let words = if is_write { &["SET", &key, VALUE][..] } else { &["GET", &key] };
        encode_command(&mut requests, words);
        reply_bytes += if is_write { "+OK\r\n".len() } else { "$32\r\n\r\n".len() + VALUE.len() };
    }
    Pipeline { requests, reply_bytes }
}

/// Each thread's pipelines go to its cores in waves. Returns the time that they all worked for.
fn run(engine: &Engine, pipelines: &[Pipeline]) -> Duration {
    let shards = engine.server.placement.shards;
    let threads = THREADS.min(shards);
    let (unfinished, start) = (&AtomicUsize::new(threads), &Barrier::new(threads));
    let work = |(thread, pipelines): (usize, &[Pipeline])| {
        let indexes = (thread..shards).step_by(threads);
        let mut cores = Vec::from_iter(indexes.map(|index| (Core::new(engine, index), 0)));
        for (core, _) in &mut cores {
            (0..CONNECTIONS_PER_CORE).for_each(|_| _ = connect(core));
        }
        let (mut waves, mut is_finished) = (pipelines.chunks(CONNECTIONS_PER_CORE), false);
        let mut worked = Duration::ZERO;
        start.wait();
        while unfinished.load(Relaxed) > 0 {
            for (core, awaited) in &mut cores {
                let began = Instant::now();
                let wave = if *awaited == 0 { waves.next().unwrap_or_default() } else { &[] };
                for (slot, pipeline) in wave.iter().enumerate() {
                    core.received(slot, &pipeline.requests);
                    *awaited += pipeline.reply_bytes;
                }
                // A core with nothing to do would be asleep.
                let is_idle = core.try_to_sleep().is_some();
                core.woke();
                if !is_idle {
                    core.turn();
                    deliver(core, |_, replies| *awaited -= replies.len());
                    worked += began.elapsed();
                }
            }
            let is_answered = waves.len() == 0 && cores.iter().all(|(_, awaited)| *awaited == 0);
            if is_answered && !std::mem::replace(&mut is_finished, true) {
                unfinished.fetch_sub(1, Relaxed);
            }
        }
        worked
    };
    thread::scope(|scope| {
        let shares = pipelines.chunks(pipelines.len().div_ceil(threads)).enumerate();
        let workers = Vec::from_iter(shares.map(|share| scope.spawn(move || work(share))));
        workers.into_iter().map(|worker| worker.join().expect("it does not panic")).sum()
    })
}

fn main() {
    let mut random = fastrand::Rng::with_seed(0);
    let mut load = |depth| {
        let mut command = || (random.usize(..KEYS), random.u8(..10) == 0);
        let pipelines = (0..COMMANDS / depth).map(|_| pipeline((0..depth).map(|_| command())));
        (depth, Vec::from_iter(pipelines))
    };
    let loads = [load(1), load(16)];
    let fill = |first| pipeline((first..first + 20).map(|key| (key, true)));
    let fill = Vec::from_iter((0..KEYS).step_by(20).map(fill));

    let engines =
        [1, 4, 16, 64].map(|shards| BareHost::with_engine(Settings::default(), shards, 0).1);
    engines.iter().for_each(|engine| _ = run(engine, &fill));
    println!("Nanoseconds for each command: the median of {ROUNDS} rounds, which take turns.\n");
    println!("| Depth | Shards | Engine | Under the lock |\n|---|---|---|---|");
    for (depth, pipelines) in &loads {
        let measure = |engine: &Engine| {
            let before = engine.time_under_lock();
            [run(engine, pipelines), engine.time_under_lock() - before]
        };
        let rounds = [(); ROUNDS].map(|()| engines.each_ref().map(|engine| measure(engine)));
        for (index, engine) in engines.iter().enumerate() {
            let [worked, locked] = [0, 1].map(|figure| {
                let mut times = rounds.map(|round| round[index][figure]);
                times.sort_unstable();
                times[ROUNDS / 2].as_nanos() as f64 / COMMANDS as f64
            });
            let shards = engine.server.placement.shards;
            println!("| {depth} | {shards} | {worked:.0} | {locked:.2} |");
        }
    }
}
