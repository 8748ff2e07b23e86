//! What the simulated clients saw.

use std::fmt;

use potsherd_harness::Value;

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
    /// Its connection closed at `answered`, before its replies. It may have run, or not.
    pub(super) is_lost: bool,
}

impl Operation {
    pub(super) fn new(text: &str, sent: u64) -> Self {
        Self { text: text.into(), replies: Vec::new(), sent, answered: sent, is_lost: false }
    }
}

pub(super) struct History {
    /// Each client's operations. A snapshot counts as one more client, which read all the keys,
    /// and the last client reads them when the others have finished.
    pub(super) clients: Vec<Vec<Operation>>,
    /// The operation that reads all the keys.
    pub(super) read_all: &'static str,
    /// What a replica would have been sent, if the server kept it.
    pub(super) stream: Option<Vec<Value>>,
}

impl History {
    pub(super) fn operations(&self) -> impl Iterator<Item = &Operation> {
        self.clients.iter().flatten()
    }
}

impl fmt::Display for History {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (client, operations) in self.clients.iter().enumerate() {
            for Operation { text, replies, sent, answered, is_lost } in operations {
                let replies = if *is_lost { "lost".into() } else { format!("{replies:?}") };
                writeln!(out, "client {client}, {sent}..{answered}: {text:.80} -> {replies:.300}")?;
            }
        }
        Ok(())
    }
}
