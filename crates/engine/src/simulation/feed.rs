//! Checks that the stream for replicas passes through every state that clients saw, in their order.

use potsherd_commands::Bookmark;
use potsherd_harness::Value;
use potsherd_settings::Settings;

use super::world::{History, Operation, World, collect, connect, encode};
use crate::{Core, Engine};

const ID: &str = "0123456789012345678901234567890123456789";
const READ_ALL: &str = "MGET a b c";

/// Uses one core while no other runs, so that it serves every shard itself.
fn alone<T>(engine: &Engine, work: impl FnOnce(&mut Core) -> T) -> T {
    let others = 1..engine.server.placement.shards;
    assert!(others.clone().all(|core| engine.router.try_to_sleep(core)));
    let outcome = work(&mut Core::new(engine, 0));
    others.for_each(|core| engine.router.wake_up(core));
    outcome
}

fn ask(core: &mut Core, slot: usize, text: &str) -> Vec<Value> {
    core.received(slot, &encode(text));
    let turn = |_| {
        core.turn();
        collect(core)
    };
    (0..4).flat_map(turn).map(|(_, reply)| reply).collect()
}

pub(super) fn start(engine: &Engine) {
    let shards = 0..engine.server.placement.shards;
    engine.send_errand(0, shards, |cx| cx.resume_history(Bookmark::new(ID, 0, 0), 0));
    alone(engine, |core| (0..2).for_each(|_| core.turn()));
}

/// The doings of one more client, which reads the keys at the end and then the whole stream.
pub(super) fn finish(engine: &Engine) -> Vec<Operation> {
    alone(engine, |core| {
        let slot = connect(core);
        let operation = |text: String| {
            let replies = ask(core, slot, &text);
            Operation { text, replies, sent: u64::MAX, answered: u64::MAX }
        };
        [READ_ALL.into(), format!("PSYNC {ID} 1")].map(operation).into()
    })
}

/// The state before the stream, and after each of its commands and transactions.
fn states(stream: &[Value]) -> Vec<Value> {
    // Its clock stands still, so keys go only when the stream says so.
    let (_world, engine) = World::with_engine(Settings::default(), 1, 0);
    let mut replica = Core::new(&engine, 0);
    let [link, reader] = [(); 2].map(|()| connect(&mut replica));
    let mut states = ask(&mut replica, reader, READ_ALL);
    for command in stream {
        let words = command.as_items().unwrap().iter().map(|word| word.as_str().unwrap());
        ask(&mut replica, link, &Vec::from_iter(words).join(" "));
        states.extend(ask(&mut replica, reader, READ_ALL));
    }
    states.dedup();
    states
}

/// A key is hidden from its deadline on, which is before the stream removes it. So where keys
/// expire, only the last state is compared.
pub(super) fn agrees_with(History(clients): &History) -> bool {
    let [last_read, stream] = &clients[clients.len() - 1][..] else { panic!("it was not fed") };
    let states = states(&stream.replies[1..]);
    let mut reads = Vec::from_iter(clients.iter().flatten().filter(|read| read.text == READ_ALL));
    reads.retain(|_| !clients.iter().flatten().any(|write| write.text.contains("PX")));
    reads.sort_by_key(|read| read.answered);
    // Each read takes the first state that fits, after those of the reads that ended before it.
    let mut places: Vec<(u64, usize)> = Vec::new();
    for read in reads {
        let earlier = places.iter().filter(|(answered, _)| *answered < read.sent);
        let least = earlier.map(|(_, place)| *place).max().unwrap_or(0);
        let Some(place) = (least..states.len()).find(|at| states[*at] == read.replies[0]) else {
            return false;
        };
        places.push((read.answered, place));
    }
    states.last() == last_read.replies.first()
}
