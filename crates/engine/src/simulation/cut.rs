//! A snapshot that is made while the clients run, as a read of all the keys.

use std::sync::Arc;

use crossbeam_channel::Receiver;
use potsherd_commands::{Sink, Snapshot};
use potsherd_harness::Value;
use potsherd_rdb::{Error, Item, Reader};

use super::history::Operation;
use super::scenarios::{KEYS, READ_STRINGS};
use super::world::Events;
use crate::Engine;

pub(super) struct Cut {
    asked: u64,
    /// With the event and the time at which it was made.
    made: Receiver<(Snapshot, u64, u64)>,
}

impl Cut {
    pub(super) fn ask(engine: &Engine, core: usize, events: &Arc<Events>) -> Self {
        let ((report, made), asked, events) =
            (crossbeam_channel::bounded(1), events.next(), events.clone());
        engine.send_errand(core, 0..engine.server.placement.shards, move |cx| {
            let snapshot = cx.begin_snapshot(Sink::Local).expect("it is the only one");
            report.send((snapshot, events.next(), cx.now)).unwrap();
        });
        Self { asked, made }
    }

    /// Gives the replies that `read_all` would get from the snapshot's keys.
    pub(super) fn read(self, read_all: &str) -> Operation {
        let (snapshot, answered, now) = self.made.try_recv().expect("the errand has run");
        let (mut file, mut values) = (Vec::new(), KEYS.map(|_| Vec::new()));
        snapshot.write_to(&mut file).unwrap();
        let mut reader = Reader::new(&file[..], usize::MAX).unwrap();
        while let Some(facts) = reader.next_key().unwrap() {
            let key = KEYS.iter().position(|key| key.as_bytes() == reader.name()).unwrap();
            let is_alive = facts.deadline.is_none_or(|deadline| deadline >= now);
            let note = |item: Item| {
                let value = match item {
                    Item::String(bytes) => Value::bulk(bytes),
                    Item::Element(element) => Value::bulk(&*element.text()),
                    _ => unreachable!("the scenarios have strings and lists"),
                };
                values[key].extend(is_alive.then_some(value));
                Ok::<_, Error>(())
            };
            reader.value(note).unwrap();
        }
        let replies = if read_all == READ_STRINGS {
            let only = |mut items: Vec<Value>| items.pop().unwrap_or(Value::NullBulk);
            vec![Value::Array(values.map(only).into())]
        } else {
            let receipts = ["OK", "QUEUED", "QUEUED", "QUEUED"].map(|it| Value::Simple(it.into()));
            receipts.into_iter().chain([Value::Array(values.map(Value::Array).into())]).collect()
        };
        Operation { replies, answered, ..Operation::new(read_all, self.asked) }
    }
}
