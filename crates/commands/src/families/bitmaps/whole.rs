//! Counting, searching and combining the bits of whole strings.

use std::ops::Range;

use potsherd_store::Value;
use potsherd_store::bits::{self, Operation};

use crate::families::rows::READS;
use crate::families::strings::{bytes_or_empty, string};
use crate::prelude::*;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("bitcount", -2, bitcount).reads().keys(READS)
        .doc("2.6.0", "key [start end [BYTE | BIT]]", "Counts the bits that are set."),
    Command::new("bitpos", -3, bitpos).reads().keys(READS)
        .doc("2.8.7", "key bit [start [end [BYTE | BIT]]]",
            "Finds the first bit that is set, or the first that is clear."),
    Command::new("bitop", -4, bitop).stores().with(Flags::AMPLIFIES)
        .keys(&[KeySpec::at(2, KeyUse::OVERWRITES), KeySpec::rest(3, KeyUse::READS)])
        .doc("2.6.0", "(AND | OR | XOR | NOT) destination key...",
            "Stores the result of a bitwise operation on strings."),
];

/// Two offsets, both included, which count from the end if they are negative.
struct Span {
    start: i64,
    end: i64,
    /// The bits to each step of an offset.
    unit: usize,
}

impl Span {
    fn parse(args: Args) -> Result<Self> {
        if args.len() > 3 {
            return Err(Error::Syntax);
        }
        let offset = |index, default| args.get(index).map_or(Ok(default), |_| args.integer(index));
        let start = offset(0, 0)?;
        let unit = match args.get(2).map(|_| args.word(2)).as_deref() {
            None | Some(b"BYTE") => 8,
            Some(b"BIT") => 1,
            Some(_) => return Err(Error::Syntax),
        };
        Ok(Self { start, end: offset(1, -1)?, unit })
    }

    fn bits_of(&self, bytes: &[u8]) -> Range<usize> {
        let steps = 8 * bytes.len() / self.unit;
        let step = |at: i64| if at < 0 { (steps as i64 + at).max(0) } else { at } as usize;
        let end = (step(self.end) + 1).min(steps);
        step(self.start).min(end) * self.unit..end * self.unit
    }
}

fn bitcount(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    match args.len() {
        2 => return Err(Error::Syntax),
        // Here a bad end is reported before a bad unit.
        4 => _ = args.integer(2)?,
        _ => {}
    }
    let span = Span::parse(args.skip(1))?;
    let bytes = bytes_or_empty(cx.read(args.key(0)))?;
    let is_backwards = span.start < 0 && span.end < span.start;
    reply.count(if is_backwards { 0 } else { bits::count(bytes, span.bits_of(bytes)) });
    Ok(())
}

fn bitpos(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let bit = match args.integer(1)? {
        bit @ (0 | 1) => bit == 1,
        _ => return Err(Error::Plain("The bit argument must be 1 or 0.")),
    };
    let span = Span::parse(args.skip(2))?;
    let found = match string(cx.read(args.key(0)))?.map(|entry| entry.bytes()) {
        None => (!bit).then_some(0),
        Some(bytes) => {
            // Unless an end is given, zeros follow the string.
            let range = span.bits_of(bytes);
            let padding = (!bit && args.len() < 4 && !range.is_empty()).then_some(range.end);
            bits::find(bytes, range, bit).or(padding)
        }
    };
    reply.integer(found.map_or(-1, |offset| offset as i64));
    Ok(())
}

fn bitop(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let keys = args.skip(2);
    let operation = match &*args.word(0) {
        b"AND" => Operation::And,
        b"OR" => Operation::Or,
        b"XOR" => Operation::Xor,
        b"NOT" if keys.len() == 1 => Operation::Not,
        b"NOT" => return Err(Error::Plain("BITOP NOT must be called with a single source key.")),
        _ => return Err(Error::Syntax),
    };
    let mut len = 0;
    for key in keys.keys() {
        len = len.max(bytes_or_empty(cx.read(key))?.len());
    }
    if len == 0 {
        cx.write(args.key(1)).delete();
    } else {
        let source = |key| cx.peek(key).map_or(&[][..], |entry| entry.bytes());
        let sources = Vec::from_iter(keys.keys().map(source));
        let value = Value::edited_string(len, |room| bits::combine(operation, &sources, room));
        let mut place = cx.write(args.key(1));
        place.put_value(value, None);
        place.notify(EventClass::String, "set");
    }
    reply.count(len);
    Ok(())
}
