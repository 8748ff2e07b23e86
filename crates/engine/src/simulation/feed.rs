//! Checks that the stream for replicas passes through every state that clients saw, in their order.

use potsherd_commands::Bookmark;
use potsherd_harness::Value;
use potsherd_settings::Settings;

use super::history::History;
use super::wire::{alone, ask, collect};
use crate::bare::{BareHost, connect};
use crate::{Core, Engine};

const ID: &str = "0123456789012345678901234567890123456789";

pub(super) fn start(engine: &Engine) {
    let shards = 0..engine.server.placement.shards;
    engine.send_errand(0, shards, |cx| cx.resume_history(Bookmark::new(ID, 0, 0), 0));
    alone(engine, |core| (0..2).for_each(|_| core.turn()));
}

/// The whole stream.
pub(super) fn take(core: &mut Core, slot: usize) -> Vec<Value> {
    let mut stream = ask(core, slot, &format!("PSYNC {ID} 1"));
    assert_eq!(stream.remove(0).as_str().map(|text| &text[..8]), Some("CONTINUE"));
    for _ in 0..3 {
        core.turn();
        stream.extend(collect(core).0.into_iter().map(|(_, command)| command));
    }
    stream
}

/// The state before the stream, and after each of its commands and transactions.
fn states(stream: &[Value], read_all: &str) -> Vec<Vec<Value>> {
    // Its clock stands still, so keys go only when the stream says so.
    let (_host, engine) = BareHost::with_engine(Settings::default(), 1, 0);
    let mut replica = Core::new(&engine, 0);
    let [link, reader] = [(); 2].map(|()| connect(&mut replica));
    let mut states = vec![ask(&mut replica, reader, read_all)];
    for command in stream {
        let words = command.as_items().unwrap().iter().map(|word| word.as_str().unwrap());
        ask(&mut replica, link, &Vec::from_iter(words).join(" "));
        states.push(ask(&mut replica, reader, read_all));
    }
    states.dedup();
    states
}

/// A key is hidden from its deadline on, which is before the stream removes it. So where keys
/// expire, only the last state is compared.
pub(super) fn agrees_with(history: &History) -> bool {
    let Some(stream) = &history.stream else { return true };
    let states = states(stream, history.read_all);
    let mut reads = Vec::from_iter(history.operations());
    reads.retain(|read| read.text == history.read_all && !read.is_lost);
    let last_read = *reads.last().expect("the last client reads");
    if history.operations().any(|write| write.text.contains("PX")) {
        reads.clear();
    }
    reads.sort_by_key(|read| read.answered);
    // Each read takes the first state that fits, after those of the reads that ended before it.
    let mut places: Vec<(u64, usize)> = Vec::new();
    for read in reads {
        let earlier = places.iter().filter(|(answered, _)| *answered < read.sent);
        let least = earlier.map(|(_, place)| *place).max().unwrap_or(0);
        let Some(place) = (least..states.len()).find(|at| states[*at] == read.replies) else {
            return false;
        };
        places.push((read.answered, place));
    }
    states.last() == Some(&last_read.replies)
}
