//! Streams.

mod claims;
mod entries;
mod groups;
mod ids;
mod info;
mod pending;
mod reads;
mod trimming;
mod visit;

use potsherd_store::{Group, Stream, StreamEntry};

use self::ids::IdText;
use crate::prelude::*;

pub(super) const FILES: &[&[Command]] = &[
    entries::COMMANDS,
    reads::COMMANDS,
    groups::COMMANDS,
    pending::COMMANDS,
    claims::COMMANDS,
    info::COMMANDS,
];

/// Passes on a missing key or a stream, and refuses any other type.
#[inline(always)]
fn view(entry: Option<Entry<'_>>) -> Result<Option<&Stream>> {
    entry.map(|entry| Stream::of(entry).ok_or(Error::WrongType)).transpose()
}

/// For a command whose first arguments are a key and a group.
#[inline]
fn group_in<'a>(entry: Option<Entry<'a>>, args: &Args) -> Result<(&'a Stream, Group)> {
    let found = view(entry)?.and_then(|stream| Some((stream, stream.groups.find(args.at(1))?)));
    found.ok_or_else(|| no_key_or_group(args.at(0), args.at(1), ""))
}

#[cold]
fn no_key_or_group(key: &[u8], group: &[u8], ending: &str) -> Error {
    let [key, group] = [key, group].map(String::from_utf8_lossy);
    Error::NoGroup(format!("No such key '{key}' or consumer group '{group}'{ending}"))
}

/// The same as `group_in`, once the key is known to exist.
fn group_of(stream: &Stream, args: &Args) -> Result<Group> {
    stream.groups.find(args.at(1)).ok_or_else(|| {
        let [key, group] = [0, 1].map(|index| String::from_utf8_lossy(args.at(index)));
        Error::NoGroup(format!("No such consumer group '{group}' for key name '{key}'"))
    })
}

#[inline(always)]
fn reply_entry(reply: &mut Reply, entry: StreamEntry) {
    reply.array(2);
    reply.bulk(IdText::new(entry.id));
    reply.array(2 * entry.len);
    for (name, value) in entry.fields() {
        reply.bulk(name.text());
        reply.bulk(value.text());
    }
}

fn reply_entries<'a>(reply: &mut Reply, entries: impl ExactSizeIterator<Item = StreamEntry<'a>>) {
    reply.array(entries.len());
    entries.for_each(|entry| reply_entry(reply, entry));
}

/// How long ago a time was. One that another server's clock put in the future counts as now.
#[inline]
fn since(time: u64, now: u64) -> i64 {
    (now as i64).saturating_sub(time as i64).max(0)
}
