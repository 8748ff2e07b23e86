//! Writing keys, and the file around them.

use std::io::{Result, Write};

use potsherd_store::{Element, End, Entry, HashRef, ListRef, SetRef, SortedSetRef, Stream, Type};

use crate::codes::{self, Version, op, prefix};
use crate::{Aux, Usage, new_checksum, streams};

/// Frames keys that [`write_entry`] has encoded, or writes to it. It has no buffer of its own.
pub struct FileWriter<W> {
    sink: W,
    checksum: crc_fast::Digest,
    db: Option<u16>,
}

impl<W: Write> FileWriter<W> {
    /// The version must do for every key.
    pub fn new(sink: W, version: Version, aux: &Aux) -> Result<Self> {
        let mut writer = Self { sink, checksum: new_checksum(), db: None };
        let oldest = if aux.libraries.is_empty() { Version::Plain } else { Version::Functions };
        write!(writer, "REDIS{:04}", version.max(oldest) as u16)?;
        for (name, value) in &aux.fields {
            writer.write_all(&[op::AUX])?;
            string(&mut writer, name)?;
            string(&mut writer, value)?;
        }
        crate::functions::write(&mut writer, &aux.libraries)?;
        Ok(writer)
    }

    /// Tells readers how many keys a database will have, and how many with deadlines.
    pub fn announce(&mut self, db: u16, keys: usize, volatile: usize) -> Result<()> {
        self.select(db)?;
        self.write_all(&[op::DB_SIZE])?;
        length(self, keys as u64)?;
        length(self, volatile as u64)
    }

    /// Says which database the next keys are in. It may come up any number of times.
    pub fn select(&mut self, db: u16) -> Result<()> {
        if self.db.replace(db) != Some(db) {
            self.write_all(&[op::SELECT_DB])?;
            length(self, db.into())?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.write_all(&[op::END])?;
        self.sink.write_all(&self.checksum.finalize().to_le_bytes())?;
        self.sink.flush()
    }
}

impl<W: Write> Write for FileWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        let written = self.sink.write(bytes)?;
        self.checksum.update(&bytes[..written]);
        Ok(written)
    }

    /// Only `finish` flushes the sink.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Writes a key with its deadline and all of its value, expired or not, in many small writes.
#[inline]
pub fn write_entry(out: &mut impl Write, entry: Entry, usage: Option<Usage>) -> Result<()> {
    if let Some(deadline) = entry.deadline() {
        out.write_all(&[op::DEADLINE_MILLIS])?;
        out.write_all(&deadline.to_le_bytes())?;
    }
    match usage {
        Some(Usage::IdleSeconds(seconds)) => {
            out.write_all(&[op::IDLE])?;
            length(out, seconds)?;
        }
        Some(Usage::Frequency(count)) => out.write_all(&[op::FREQUENCY, count])?,
        None => {}
    }
    out.write_all(&[code_of(entry)])?;
    string(out, entry.name())?;
    value(out, entry, 0)
}

#[inline]
pub(crate) fn code_of(entry: Entry) -> u8 {
    match entry.kind().value_type() {
        Type::String => codes::STRING,
        Type::List => codes::LIST,
        Type::Set => codes::SET,
        Type::SortedSet => codes::SORTED_SET,
        Type::Hash if HashRef::new(entry, 0).due().is_some() => codes::TIMED_HASH,
        Type::Hash => codes::HASH,
        Type::Stream if stream_of(entry).has_history() => codes::STREAM_WITH_HISTORY,
        Type::Stream => codes::STREAM,
    }
}

#[inline]
pub(crate) fn value(out: &mut impl Write, entry: Entry, now: u64) -> Result<()> {
    match entry.kind().value_type() {
        Type::String => string(out, entry.bytes()),
        Type::List => {
            let list = ListRef::new(entry);
            length(out, list.len() as u64)?;
            list.range(0..list.len(), End::Front).try_for_each(|item| element(out, item))
        }
        Type::Set => {
            let set = SetRef::new(entry);
            length(out, set.len() as u64)?;
            set.iter().try_for_each(|member| element(out, member))
        }
        Type::SortedSet => {
            let set = SortedSetRef::new(entry);
            length(out, set.len() as u64)?;
            // Redis builds its own fastest from the highest score down.
            set.range(0..set.len(), End::Back).try_for_each(|item| {
                element(out, item.member)?;
                out.write_all(&item.score.to_le_bytes())
            })
        }
        Type::Hash => hash(out, HashRef::new(entry, now)),
        Type::Stream => streams::write(out, stream_of(entry)),
    }
}

fn stream_of(entry: Entry<'_>) -> &Stream {
    Stream::of(entry).expect("its type has been checked")
}

fn hash(out: &mut impl Write, hash: HashRef) -> Result<()> {
    let earliest = hash.due();
    if let Some(earliest) = earliest {
        out.write_all(&earliest.to_le_bytes())?;
    }
    length(out, hash.live_len() as u64)?;
    hash.iter().try_for_each(|field| {
        if let Some(earliest) = earliest {
            length(out, field.deadline.map_or(0, |deadline| deadline - earliest + 1))?;
        }
        element(out, field.name)?;
        element(out, field.value)
    })
}

#[inline]
fn element(out: &mut impl Write, element: Element) -> Result<()> {
    match element {
        Element::Integer(number) if let Ok(number) = i32::try_from(number) => {
            let [a, b, c, d] = number.to_le_bytes();
            match number {
                -0x80..0x80 => out.write_all(&[prefix::INTEGER_8, a]),
                -0x8000..0x8000 => out.write_all(&[prefix::INTEGER_16, a, b]),
                _ => out.write_all(&[prefix::INTEGER_32, a, b, c, d]),
            }
        }
        _ => string(out, &element.text()),
    }
}

#[inline]
pub(crate) fn string(out: &mut impl Write, bytes: &[u8]) -> Result<()> {
    length(out, bytes.len() as u64)?;
    out.write_all(bytes)
}

#[inline]
pub(crate) fn length(out: &mut impl Write, len: u64) -> Result<()> {
    match len {
        ..0x40 => out.write_all(&[len as u8]),
        0x40..0x4000 => out.write_all(&(len as u16 | 0x4000).to_be_bytes()),
        0x4000..0x1_0000_0000 => {
            out.write_all(&[prefix::LENGTH_32])?;
            out.write_all(&(len as u32).to_be_bytes())
        }
        _ => {
            out.write_all(&[prefix::LENGTH_64])?;
            out.write_all(&len.to_be_bytes())
        }
    }
}
