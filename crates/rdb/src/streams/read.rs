//! The form of a stream is checked here. Whether its parts agree is checked as they are stored.

use std::io::BufRead;

use potsherd_store::{ElementBuffer, StreamId, StreamPart};

use super::{DELETED, SAME_NAMES, UNKNOWN, elements_in};
use crate::codes::{Container, Edition};
use crate::compact::Elements;
use crate::error::{Error, Result};
use crate::input::Input;
use crate::values::Buffers;

const BAD_NODE: Error = Error::Damaged("a stream's node is invalid");

pub(crate) fn read<E: From<Error>>(
    input: &mut Input<impl BufRead>,
    [buffer, _]: &mut Buffers,
    edition: Edition,
    visit: &mut impl FnMut(StreamPart) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    for _ in 0..input.length()? {
        input.string(buffer)?;
        let base = u128::from_be_bytes(buffer[..].try_into().or(Err(BAD_NODE))?);
        input.string(buffer)?;
        let mut node = Node::open(StreamId::from_number(base), buffer)?;
        while let Some(entry) = node.next_entry()? {
            visit(entry)?;
        }
    }
    visit(counters(input, edition)?)?;
    for _ in 0..input.length()? {
        group(input, buffer, edition, visit)?;
    }
    if edition >= Edition::Producers {
        skip_producers(input, buffer)?;
    }
    visit(StreamPart::End)
}

struct Node<'a> {
    base: StreamId,
    /// How many entries are yet to come: those that are live, and those that are not.
    left: [u64; 2],
    fields: u64,
    names: Elements<'a>,
    rest: Elements<'a>,
    has_given_none: bool,
}

impl<'a> Node<'a> {
    fn open(base: StreamId, bytes: &'a [u8]) -> Result<Self> {
        let mut rest = Elements::new(Container::Listpack, bytes)?;
        let (left, fields) = ([number(&mut rest)?, number(&mut rest)?], number(&mut rest)?);
        let names = rest.clone();
        (0..fields).try_for_each(|_| rest.expect().map(drop))?;
        match number(&mut rest)? {
            0 => Ok(Self { base, left, fields, names, rest, has_given_none: true }),
            _ => Err(BAD_NODE),
        }
    }

    fn next_entry(&mut self) -> Result<Option<StreamPart>> {
        while self.left != [0, 0] {
            let rest = &mut self.rest;
            let flags = number(rest)?;
            let (is_live, has_same_names) = (flags & DELETED == 0, flags & SAME_NAMES != 0);
            let left = &mut self.left[usize::from(!is_live)];
            *left = left.checked_sub(1).ok_or(BAD_NODE)?;
            let millis = self.base.millis.wrapping_add(number(rest)?);
            let sequence = self.base.sequence.wrapping_add(number(rest)?);
            let count = if has_same_names { self.fields } else { number(rest)? };
            let (mut names, mut fields) = (self.names.clone(), ElementBuffer::default());
            for _ in 0..count {
                let name = if has_same_names { names.expect() } else { rest.expect() }?;
                let value = rest.expect()?;
                if is_live {
                    fields.push(name);
                    fields.push(value);
                }
            }
            if count == 0 || number(rest)? != elements_in(count, has_same_names) {
                return Err(BAD_NODE);
            }
            if is_live {
                let starts_node = std::mem::take(&mut self.has_given_none);
                let id = StreamId { millis, sequence };
                return Ok(Some(StreamPart::Entry { id, starts_node, fields }));
            }
        }
        self.rest.next()?.map_or(Ok(None), |_| Err(BAD_NODE))
    }
}

fn number(elements: &mut Elements) -> Result<u64> {
    elements.expect()?.integer().map(|number| number as u64).ok_or(BAD_NODE)
}

fn counters(input: &mut Input<impl BufRead>, edition: Edition) -> Result<StreamPart> {
    let (len, last_id) = (input.length()?, id_from_lengths(input)?);
    let (mut max_deleted, mut added) = (StreamId::MIN, len);
    if edition >= Edition::Counters {
        let _first_id = id_from_lengths(input)?;
        (max_deleted, added) = (id_from_lengths(input)?, input.length()?);
    }
    Ok(StreamPart::Counters { len, last_id, max_deleted, added })
}

fn group<E: From<Error>>(
    input: &mut Input<impl BufRead>,
    buffer: &mut Vec<u8>,
    edition: Edition,
    visit: &mut impl FnMut(StreamPart) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    let known = |number: u64| Some(number).filter(|number| *number != UNKNOWN);
    input.string(buffer)?;
    let (name, last_id) = (buffer[..].into(), id_from_lengths(input)?);
    visit(match edition {
        Edition::First => StreamPart::UncountedGroup { name, last_id },
        _ => StreamPart::Group { name, last_id, entries_read: known(input.length()?) },
    })?;
    for _ in 0..input.length()? {
        let (id, time, deliveries) = (raw_id(input)?, input.millis()? as u64, input.length()?);
        visit(StreamPart::Pending { id, time, deliveries })?;
    }
    for _ in 0..input.length()? {
        input.string(buffer)?;
        let seen = input.millis()? as u64;
        let active =
            known(if edition >= Edition::Activity { input.millis()? as u64 } else { seen });
        visit(StreamPart::Consumer { name: buffer[..].into(), seen, active })?;
        for _ in 0..input.length()? {
            visit(StreamPart::Owned(raw_id(input)?))?;
        }
    }
    for _ in 0..if edition >= Edition::Releases { input.length()? } else { 0 } {
        visit(StreamPart::Released(raw_id(input)?))?;
    }
    Ok(())
}

/// Two settings, each producer's names for its latest entries, and two statistics.
fn skip_producers(input: &mut Input<impl BufRead>, buffer: &mut Vec<u8>) -> Result {
    let _settings = (input.length()?, input.length()?);
    for _ in 0..input.length()? {
        input.string(buffer)?;
        for _ in 0..input.length()? {
            input.string(buffer)?;
            id_from_lengths(input)?;
        }
    }
    let _statistics = (input.length()?, input.length()?);
    Ok(())
}

fn id_from_lengths(input: &mut Input<impl BufRead>) -> Result<StreamId> {
    Ok(StreamId { millis: input.length()?, sequence: input.length()? })
}

fn raw_id(input: &mut Input<impl BufRead>) -> Result<StreamId> {
    Ok(StreamId::from_number(u128::from_be_bytes(input.array()?)))
}
