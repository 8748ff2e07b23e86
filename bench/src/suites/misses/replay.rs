//! Plays a trace as an application that uses a cache would: GET, and SET after a miss.

use std::collections::{BTreeMap, HashMap};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use potsherd_harness::{Client, Server, Value};

use super::traces::Trace;

/// Requests are pipelined this many at a time. A key's repeats in one are sent after its fill.
const WINDOW: usize = 32;

/// How a server's limit is set. Either way, what it uses when empty comes on top.
#[derive(Clone, Copy)]
pub(super) enum Room<'a> {
    Bytes(u64),
    /// What these keys take in it.
    For(&'a [u32]),
}

#[derive(Clone, Copy)]
pub(super) struct Outcome {
    pub(super) miss_percent: f64,
    /// How many keys the server held at the end.
    pub(super) keys: usize,
}

/// Spreads the requests over `time`, since the LRU and LFU policies go by the clock.
pub(super) fn replay(
    server: &Server,
    trace: &Trace,
    room: Room,
    policy: &str,
    time: Duration,
) -> Result<Outcome> {
    let mut client = server.client()?;
    let limit = match room {
        Room::Bytes(bytes) => memory_with(&mut client, trace, &[])? + bytes,
        Room::For(keys) => memory_with(&mut client, trace, keys)?,
    };
    let limit = limit.to_string();
    let reply = client.call(["CONFIG", "SET", "maxmemory", &limit, "maxmemory-policy", policy])?;
    ensure!(reply == Value::ok(), "CONFIG SET gave {reply:?}");

    let (start, mut misses) = (Instant::now(), 0);
    for (index, window) in trace.keys.chunks(WINDOW).enumerate() {
        let due = time.mul_f64((index * WINDOW) as f64 / trace.keys.len() as f64);
        thread::sleep(due.saturating_sub(start.elapsed()));
        misses += request(&mut client, trace, window)?;
    }
    let keys = client.call(["DBSIZE"])?.as_integer().context("DBSIZE gave no number")? as usize;
    Ok(Outcome { miss_percent: 100.0 * misses as f64 / trace.keys.len() as f64, keys })
}

/// What the server uses while it holds just these keys. It is empty afterwards.
fn memory_with(client: &mut Client, trace: &Trace, keys: &[u32]) -> Result<u64> {
    // The first calls make a server allocate buffers and statistics that it then keeps.
    request(client, trace, &trace.keys[..WINDOW])?;
    client.info_number("used_memory")?;
    client.call(["FLUSHALL", "SYNC"])?;
    keys.chunks(WINDOW).try_for_each(|window| request(client, trace, window).map(drop))?;
    let used = client.info_number("used_memory")?;
    client.call(["FLUSHALL", "SYNC"])?;
    Ok(used)
}

/// Returns the number of misses.
fn request(client: &mut Client, trace: &Trace, keys: &[u32]) -> Result<usize> {
    let name = |key: u32| format!("key:{key:012}");
    let get = |key: &u32| vec!["GET".into(), name(*key)];
    let (mut firsts, mut repeats) = (Vec::new(), Vec::new());
    for &key in keys {
        if firsts.contains(&key) { repeats.push(key) } else { firsts.push(key) }
    }
    let missed = missing(trace, &firsts, &client.pipeline(firsts.iter().map(get))?)?;
    let fill = |key: &u32| vec!["SET".into(), name(*key), "x".repeat(trace.value_size(*key))];
    let replies = client.pipeline(missed.iter().map(fill).chain(repeats.iter().map(get)))?;
    let (filled, repeated) = replies.split_at(missed.len());
    // Redis now and then answers OOM though it has keys to evict, and an application would retry.
    for (key, refusal) in missed.iter().zip(filled).filter(|(_, reply)| **reply != Value::ok()) {
        ensure!(client.call(fill(key))? == Value::ok(), "SET gave {refusal:?}");
    }
    Ok(missed.len() + missing(trace, &repeats, repeated)?.len())
}

fn missing(trace: &Trace, keys: &[u32], replies: &[Value]) -> Result<Vec<u32>> {
    let mut missed = Vec::new();
    for (&key, reply) in keys.iter().zip(replies) {
        match reply.as_str() {
            Some(value) => ensure!(value.len() == trace.value_size(key), "{key} has a wrong value"),
            None => missed.push(key),
        }
    }
    Ok(missed)
}

/// The misses of a cache of `capacity` keys that always evicts the least recently used.
pub(super) fn exact_lru(trace: &Trace, capacity: usize) -> f64 {
    let (mut last_uses, mut by_last_use, mut misses) = (HashMap::new(), BTreeMap::new(), 0);
    for (time, &key) in trace.keys.iter().enumerate() {
        match last_uses.insert(key, time) {
            Some(before) => _ = by_last_use.remove(&before),
            None => misses += 1,
        }
        by_last_use.insert(time, key);
        if by_last_use.len() > capacity {
            by_last_use.pop_first().inspect(|(_, oldest)| _ = last_uses.remove(oldest));
        }
    }
    100.0 * f64::from(misses) / trace.keys.len() as f64
}
