use std::io::{Result, Write};
use std::ops::Range;

use potsherd_store::{Element, Group, Groups, Log, Stream, StreamEntry, StreamId};

use super::listpack::Listpack;
use super::{SAME_NAMES, UNKNOWN, elements_in};
use crate::write::{length, string};

const ALL: std::ops::RangeInclusive<StreamId> = StreamId::MIN..=StreamId::MAX;

/// In the first edition, unless the stream has more than that can say.
pub(crate) fn write(out: &mut impl Write, stream: &Stream) -> Result<()> {
    let (Stream { log, groups }, mut listpack, mut start) = (stream, Listpack::default(), 0);
    length(out, log.node_count() as u64)?;
    for len in log.node_lens() {
        node(out, log, start..start + len, &mut listpack)?;
        start += len;
    }
    length(out, log.len() as u64)?;
    id_as_lengths(out, log.last_id)?;
    if stream.has_history() {
        id_as_lengths(out, log.first_id())?;
        id_as_lengths(out, log.max_deleted)?;
        length(out, log.added)?;
    }
    length(out, groups.len() as u64)?;
    groups
        .iter()
        .try_for_each(|(name, it)| string(out, name).and_then(|()| group(out, groups, &it)))
}

fn node(out: &mut impl Write, log: &Log, ranks: Range<usize>, pack: &mut Listpack) -> Result<()> {
    let first = log.get(ranks.start).expect("no node is empty");
    pack.begin();
    [ranks.len(), 0, first.len].into_iter().for_each(|count| pack.push_number(count as u64));
    first.fields().for_each(|(name, _)| pack.push(name));
    pack.push_number(0);
    for entry in log.range(ranks) {
        let is_same = have_same_names(entry, first);
        pack.push_number(if is_same { SAME_NAMES } else { 0 });
        pack.push_number(entry.id.millis - first.id.millis);
        pack.push_number(entry.id.sequence.wrapping_sub(first.id.sequence));
        if !is_same {
            pack.push_number(entry.len as u64);
        }
        for (name, value) in entry.fields() {
            if !is_same {
                pack.push(name);
            }
            pack.push(value);
        }
        pack.push_number(elements_in(entry.len as u64, is_same));
    }
    string(out, &first.id.number().to_be_bytes())?;
    string(out, pack.finish())
}

fn have_same_names(entry: StreamEntry, other: StreamEntry) -> bool {
    let is_same =
        |((name, _), (other, _)): ((Element, _), (Element, _))| name.text() == other.text();
    entry.len == other.len && entry.fields().zip(other.fields()).all(is_same)
}

fn group(out: &mut impl Write, groups: &Groups, group: &Group) -> Result<()> {
    id_as_lengths(out, group.last_id)?;
    length(out, group.entries_read.unwrap_or(UNKNOWN))?;
    let pending = groups.pending(group, ALL);
    length(out, pending.len() as u64)?;
    for entry in pending {
        out.write_all(&entry.id.number().to_be_bytes())?;
        out.write_all(&entry.time.to_le_bytes())?;
        length(out, entry.deliveries)?;
    }
    let consumers = groups.consumers(group);
    length(out, consumers.len() as u64)?;
    for (name, consumer) in consumers {
        string(out, name)?;
        out.write_all(&consumer.seen.to_le_bytes())?;
        out.write_all(&consumer.active.unwrap_or(UNKNOWN).to_le_bytes())?;
        let mut owned = groups.pending_for(&consumer, ALL);
        length(out, owned.len() as u64)?;
        owned.try_for_each(|entry| out.write_all(&entry.id.number().to_be_bytes()))?;
    }
    Ok(())
}

fn id_as_lengths(out: &mut impl Write, id: StreamId) -> Result<()> {
    length(out, id.millis)?;
    length(out, id.sequence)
}
