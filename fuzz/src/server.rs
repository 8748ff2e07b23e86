//! A server in memory, with two shards and a memory limit.

use std::sync::atomic::Ordering::Relaxed;

use potsherd_engine::bare::{BareHost, connect, deliver};
use potsherd_engine::{Chore, Core};
use potsherd_harness::{Value, encode_command, read_reply};
use potsherd_settings::Settings;

/// Enough for a command that waits for memory or for a loan.
const TURNS: usize = 200;

pub(crate) struct Server<'e> {
    host: &'e BareHost,
    cores: [Core<'e>; 2],
    /// Absent once the server has closed it.
    slot: Option<usize>,
}

pub(crate) fn with_server<T>(work: impl FnOnce(&mut Server) -> T) -> T {
    let limit = 4 << 20;
    let settings =
        Settings { maxmemory: 8 * limit, proto_max_bulk_len: limit, ..Settings::default() };
    let (host, engine) = BareHost::with_engine(settings, 2, 0);
    work(&mut Server { host: &host, cores: [0, 1].map(|it| Core::new(&engine, it)), slot: None })
}

impl Server<'_> {
    /// Runs a millisecond later. Whatever comes back must be well-formed, and the first is returned.
    pub(crate) fn call(&mut self, command: &[impl AsRef<[u8]>]) -> Option<Value> {
        let slot = *self.slot.get_or_insert_with(|| connect(&mut self.cores[0]));
        let (mut request, mut replies) = (Vec::new(), Vec::new());
        encode_command(&mut request, command);
        self.cores[0].received(slot, &request);
        self.host.millis.fetch_add(1, Relaxed);
        for _ in 0..TURNS {
            let mut is_idle = true;
            for core in &mut self.cores {
                core.turn();
                let closed = deliver(core, |to, bytes| {
                    replies.extend_from_slice(if to == slot { bytes } else { &[] })
                });
                self.slot = self.slot.filter(|slot| !closed.contains(slot));
                for chore in Chore::ALL {
                    if core.is_due(chore) {
                        core.work_on(chore);
                    }
                }
            }
            for core in &mut self.cores {
                is_idle &= core.try_to_sleep().is_some();
                core.woke();
            }
            if is_idle {
                break;
            }
        }
        let (mut unread, mut first) = (&replies[..], None);
        while !unread.is_empty() {
            first.get_or_insert(read_reply(&mut unread).expect("a reply is well-formed").0);
        }
        first
    }

    /// For a command that must be answered. Its words are parted by spaces, and `?` is `argument`.
    pub(crate) fn ask(&mut self, words: &str, argument: &[u8]) -> Value {
        let word = |word| if word == "?" { argument } else { str::as_bytes(word) };
        self.call(&Vec::from_iter(words.split(' ').map(word))).expect("it is answered")
    }

    pub(crate) fn reconnect(&mut self) {
        if let Some(slot) = self.slot.take() {
            self.cores[0].broken(slot);
        }
    }

    /// Whatever a key holds, RESTORE must take what DUMP makes of it.
    pub(crate) fn check_dump(&mut self, key: &[u8]) {
        let Some(Value::Bulk(payload)) = self.call(&[b"DUMP", key]) else { return };
        let reply = self.call(&[&b"RESTORE"[..], key, b"0", &payload, b"REPLACE"]);
        let error = reply.as_ref().and_then(Value::as_error);
        assert!(
            !error.is_some_and(|error| error.contains("payload") || error.contains("Bad data")),
            "{error:?}"
        );
    }
}
