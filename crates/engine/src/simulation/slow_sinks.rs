//! What happens to writes, and to a snapshot, while its sink takes nothing.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use potsherd_commands::{Sink, Snapshot, SnapshotError};
use potsherd_rdb::{Error, Item, Reader};
use potsherd_settings::Settings;

use super::wire::{collect, encode};
use crate::bare::{BareHost, connect};
use crate::{Chore, Core, Engine};

/// Together they take half of `maxmemory`, which is twice what may wait for a sink.
const KEYS: usize = 1000;
const VALUE_BYTES: usize = 8 << 10;

struct Fixture<'e> {
    host: &'e BareHost,
    engine: &'e Engine,
    core: Core<'e>,
    slot: usize,
}

fn with_keys(test: impl FnOnce(Fixture)) {
    let settings = Settings { maxmemory: 16 << 20, ..Settings::default() };
    let (host, engine) = BareHost::with_engine(settings, 1, 0);
    let mut core = Core::new(&engine, 0);
    let mut fixture = Fixture { host: &host, engine: &engine, slot: connect(&mut core), core };
    assert_eq!(fixture.overwrite(0..KEYS, "a"), KEYS);
    test(fixture);
}

impl Fixture<'_> {
    /// Returns how many replies that gave.
    fn turn(&mut self) -> usize {
        self.core.turn();
        while self.core.is_due(Chore::Snapshot) {
            self.core.work_on(Chore::Snapshot);
        }
        collect(&mut self.core).0.iter().inspect(|(_, it)| assert_eq!(it.as_error(), None)).count()
    }

    fn is_answered(&mut self, command: &str) -> bool {
        self.core.received(self.slot, &encode(command));
        self.turn() > 0
    }

    /// Stops at the first write that is held, and returns how many were not.
    fn overwrite(&mut self, keys: Range<usize>, letter: &str) -> usize {
        let value = letter.repeat(VALUE_BYTES);
        keys.take_while(|key| self.is_answered(&format!("SET {key} {value}"))).count()
    }

    fn snapshot(&mut self, sink: Sink) -> Snapshot {
        let (report, outcome) = crossbeam_channel::bounded(1);
        self.engine.send_errand(0, [0], move |cx| _ = report.send(cx.begin_snapshot(sink)));
        self.turn();
        outcome.try_recv().unwrap().expect("no other snapshot is in the way")
    }

    /// Lets the sink take everything. Returns how many values start with `letter`.
    fn write_out(&mut self, snapshot: Snapshot, letter: u8) -> Result<usize, SnapshotError> {
        let sink = std::thread::spawn(move || {
            let mut bytes = Vec::new();
            snapshot.write_to(&mut bytes).map(|()| bytes)
        });
        while !sink.is_finished() {
            self.turn();
            std::thread::yield_now();
        }
        let bytes = sink.join().unwrap()?;
        let (mut reader, mut count) = (Reader::new(&bytes[..], VALUE_BYTES).unwrap(), 0);
        while reader.next_key().unwrap().is_some() {
            let note = |item: Item| {
                count += usize::from(matches!(item, Item::String(value) if value[0] == letter));
                Ok::<_, Error>(())
            };
            reader.value(note).unwrap();
        }
        Ok(count)
    }
}

#[test]
fn writes_wait_for_the_disk_and_go_on_when_it_does() {
    with_keys(|mut fixture| {
        let snapshot = fixture.snapshot(Sink::Local);
        let answered = fixture.overwrite(0..KEYS, "b");
        assert!((KEYS / 20..KEYS / 4).contains(&answered), "{answered}");
        assert_eq!(fixture.write_out(snapshot, b'a').unwrap(), KEYS);
        assert_eq!(fixture.overwrite(0..KEYS, "b"), KEYS);
    });
}

#[test]
fn a_disk_that_has_stopped_holds_writes_for_a_second_and_then_loses_its_snapshot() {
    with_keys(|mut fixture| {
        let snapshot = fixture.snapshot(Sink::Local);
        assert!(fixture.overwrite(0..KEYS, "b") < KEYS);
        fixture.host.millis.fetch_add(1000, Relaxed);
        assert_eq!(fixture.overwrite(0..KEYS, "b"), KEYS);
        std::assert_matches!(fixture.write_out(snapshot, b'a'), Err(SnapshotError::FellBehind));
    });
}

#[test]
fn a_remote_sink_holds_nothing_and_its_failure_does_not_spoil_the_next_snapshot() {
    with_keys(|mut fixture| {
        let snapshot = fixture.snapshot(Sink::Remote);
        assert_eq!(fixture.overwrite(0..KEYS * 3 / 4, "b"), KEYS * 3 / 4);
        let next = fixture.snapshot(Sink::Remote);
        std::assert_matches!(fixture.write_out(snapshot, b'a'), Err(SnapshotError::FellBehind));
        assert_eq!(fixture.write_out(next, b'a').unwrap(), KEYS / 4);
    });
}

#[test]
fn a_flush_gets_its_memory_back_from_a_stalled_snapshot() {
    with_keys(|mut fixture| {
        let snapshot = fixture.snapshot(Sink::Remote);
        assert!(fixture.is_answered("FLUSHALL"));
        std::assert_matches!(fixture.write_out(snapshot, b'a'), Err(SnapshotError::Flushed));
        while fixture.core.is_due(Chore::Reclaim) {
            fixture.core.work_on(Chore::Reclaim);
        }
        assert_eq!(fixture.overwrite(0..KEYS * 3 / 2, "b"), KEYS * 3 / 2);
    });
}
