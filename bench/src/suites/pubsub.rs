//! The speed of PUBLISH, with every delivery checked.
//!
//! Each publisher sends a pipeline, and then all subscribers read their messages before the next
//! pipelines go. So no server builds up a backlog, and the timing covers the deliveries.

use std::io::Read;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use potsherd_harness::{Client, Server, Stream, encode_command};

use super::speed::{WARM_UP, timed};
use crate::Options;
use crate::contenders::{Contender, Placement};
use crate::rounds::{Case, EFFICIENCY, Sample, THROUGHPUT, TimedSuite};

const DEPTH: usize = 16;
const AUDIENCES: [usize; 2] = [1, 100];
const GOAL: f64 = 1.25;

pub(super) fn run(contenders: &[Contender], options: &Options) -> Result<()> {
    let case = |subscribers| Case {
        name: format!("PUBLISH to {subscribers}"),
        goal: Some(GOAL),
        measure: Box::new(move |server, seed| measure(server, seed, subscribers, options)),
    };
    let Options { connections, value_size, .. } = options;
    let suite = TimedSuite {
        title: format!(
            "Pub/sub, one shard on its own core: {connections} publishers at depth {DEPTH}, \
             messages of {value_size} B"
        ),
        placement: Placement::separate()?,
        setup: &[],
        cases: AUDIENCES.map(case).into(),
        metrics: &[EFFICIENCY, THROUGHPUT],
    };
    suite.run(contenders, options).map(drop)
}

fn measure(server: &Server, seed: u64, subscribers: usize, options: &Options) -> Result<Sample> {
    let connect = |count| (0..count).map(|_| server.client()).collect::<Result<Vec<_>, _>>();
    let mut broadcast = Broadcast {
        // A channel of its own, since the server may not yet have dropped the last run's clients.
        channel: format!("{seed:016x}"),
        payload_len: options.value_size,
        publishers: connect(options.connections)?,
        subscribers: connect(subscribers)?,
    };
    for subscriber in &mut broadcast.subscribers {
        let reply = subscriber.call(["SUBSCRIBE", &broadcast.channel])?;
        ensure!(reply.as_items().is_some(), "SUBSCRIBE gave {reply:?}");
    }
    broadcast.run(WARM_UP)?;
    timed(server, || broadcast.run(options.run_time))
}

struct Broadcast {
    channel: String,
    payload_len: usize,
    publishers: Vec<Client>,
    subscribers: Vec<Client>,
}

impl Broadcast {
    /// Returns how many messages were published.
    fn run(&mut self, time: Duration) -> Result<u64> {
        let (end, per_turn) = (Instant::now() + time, DEPTH * self.publishers.len());
        let replies = format!(":{}\r\n", self.subscribers.len()).repeat(DEPTH);
        let (mut published, mut buffer) = (0, Vec::new());
        // The payload changes each turn, so a late or repeated message does not pass.
        for letter in (b'a'..=b'z').cycle().take_while(|_| Instant::now() < end) {
            let payload = vec![letter; self.payload_len];
            let repeated = |word: &str, times| {
                let mut bytes = Vec::new();
                encode_command(&mut bytes, [word.as_bytes(), self.channel.as_bytes(), &payload]);
                bytes.repeat(times)
            };
            let (requests, messages) = (repeated("PUBLISH", DEPTH), repeated("message", per_turn));
            for publisher in &mut self.publishers {
                publisher.send_raw(&requests)?;
            }
            for publisher in &mut self.publishers {
                expect(publisher.unbuffered(), replies.as_bytes(), &mut buffer)?;
            }
            for subscriber in &mut self.subscribers {
                expect(subscriber.unbuffered(), &messages, &mut buffer)?;
            }
            published += per_turn as u64;
        }
        Ok(published)
    }
}

fn expect(stream: &mut Stream, expected: &[u8], buffer: &mut Vec<u8>) -> Result<()> {
    buffer.resize(expected.len(), 0);
    stream.read_exact(buffer)?;
    ensure!(buffer == expected, "unexpected bytes: {:.200}", buffer.escape_ascii().to_string());
    Ok(())
}
