//! Talking to a core in words and values.

use potsherd_harness::{Value, encode_command, read_reply};

use crate::bare::deliver;
use crate::{Core, Engine};

pub(super) fn encode(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    text.split(';').for_each(|command| encode_command(&mut bytes, command.split_whitespace()));
    bytes
}

/// Takes all output from a core: replies with their connections' slots, and the slots that closed.
pub(super) fn collect(core: &mut Core) -> (Vec<(usize, Value)>, Vec<usize>) {
    let mut replies = Vec::new();
    let closed = deliver(core, |slot, mut unread| {
        while !unread.is_empty() {
            replies.push((slot, read_reply(&mut unread).unwrap().0));
        }
    });
    (replies, closed)
}

/// For a core that needs no other. It returns at least one reply for each command.
pub(super) fn ask(core: &mut Core, slot: usize, text: &str) -> Vec<Value> {
    core.received(slot, &encode(text));
    let mut replies = Vec::new();
    for _ in 0..100 {
        core.turn();
        replies.extend(collect(core).0.into_iter().map(|(_, reply)| reply));
        if replies.len() >= text.split(';').count() {
            return replies;
        }
    }
    panic!("{text} is never answered");
}

/// Uses one core while no other runs, so that it serves every shard itself.
pub(super) fn alone<T>(engine: &Engine, work: impl FnOnce(&mut Core) -> T) -> T {
    let others = 1..engine.server.placement.shards;
    assert!(others.clone().all(|core| engine.router.try_to_sleep(core)));
    let outcome = work(&mut Core::new(engine, 0));
    others.for_each(|core| engine.router.wake_up(core));
    outcome
}
