//! The `cmsgpack` library: MessagePack without its binary and extension types.

use mlua::{Error, LuaString, MultiValue, Result, Table, Value};
use rmp::{Marker, encode};

use super::{Arguments, Library, number_of};
use crate::run::MAX_DEPTH;

/// Tables nested deeper than this are packed as nil, which is how a cycle ends.
const MAX_PACKED_DEPTH: usize = 16;
/// Lua's stack takes no more results than this.
const MAX_RESULTS: usize = 7900;

pub(super) fn fill(library: &Library) -> Result<()> {
    library.table.set("_NAME", "cmsgpack")?;
    library.add("pack", pack)?;
    library.add("unpack", |args| unpack(&args, 0, 0))?;
    library.add("unpack_one", |args| unpack(&args, 1, args.integer_or(2, 0)?))?;
    library
        .add("unpack_limit", |args| unpack(&args, args.number(2)? as i64, args.integer_or(3, 0)?))
}

fn pack(args: Arguments) -> Result<LuaString> {
    if args.len() == 0 {
        return Err(args.bad(0, "MessagePack pack needs input."));
    }
    let mut packer = Packer { args: &args, packed: Vec::new() };
    args.values.iter().try_for_each(|value| packer.value(value, 0))?;
    args.string(&packer.packed)
}

struct Packer<'a> {
    args: &'a Arguments<'a>,
    packed: Vec<u8>,
}

impl Packer<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        self.args.run.spend(1)?;
        let packed = &mut self.packed;
        match (value, number_of(value)) {
            (_, Some(number)) => pack_number(packed, number)?,
            (Value::Boolean(truth), _) => encode::write_bool(packed, *truth)?,
            (Value::String(text), _) => {
                let text = text.as_bytes();
                encode::write_str_len(packed, text.len() as u32).map_err(Error::external)?;
                packed.extend_from_slice(&text);
            }
            (Value::Table(table), _) if depth < MAX_PACKED_DEPTH => self.table(table, depth + 1)?,
            _ => encode::write_nil(packed)?,
        }
        self.args.run.check_size(self.packed.len())
    }

    /// A table is an array if its keys are exactly 1 to n.
    fn table(&mut self, table: &Table, depth: usize) -> Result<()> {
        let (mut count, mut highest) = (0, 0);
        table.for_each(|key: Value, _: bool| {
            count += 1;
            highest = highest.max(key.as_integer().filter(|key| *key > 0).unwrap_or(i64::MAX));
            Ok(())
        })?;
        if highest == i64::from(count) {
            encode::write_array_len(&mut self.packed, count).map_err(Error::external)?;
            return table.sequence_values().try_for_each(|element| self.value(&element?, depth));
        }
        encode::write_map_len(&mut self.packed, count).map_err(Error::external)?;
        table.for_each(|key, value| {
            self.value(&key, depth)?;
            self.value(&value, depth)
        })
    }
}

fn pack_number(packed: &mut Vec<u8>, number: f64) -> Result<()> {
    let whole = crate::to_reply::truncate(number);
    let written = if whole as f64 == number {
        encode::write_sint(packed, whole).map(drop)
    } else if f64::from(number as f32) == number {
        encode::write_f32(packed, number as f32)
    } else {
        encode::write_f64(packed, number)
    };
    written.map_err(Error::external)
}

/// With a limit or an offset, the values follow the offset of the next one, or -1 at the end.
fn unpack(args: &Arguments, limit: i64, offset: i64) -> Result<MultiValue> {
    let input = args.bytes(1)?;
    let len = input.len();
    if offset < 0 || limit < 0 {
        return Err(args.error(format_args!(
            "Invalid request to unpack with offset of {offset} and limit of {len}."
        )));
    }
    let rest = input.get(offset as usize..).ok_or_else(|| {
        args.error(format_args!("Start offset {offset} greater than input length {len}."))
    })?;
    let wants_all = limit == 0 && offset == 0;
    let (mut unpacker, mut values) = (Unpacker { args, rest }, MultiValue::new());
    while !unpacker.rest.is_empty() && (wants_all || values.len() < limit as usize) {
        if values.len() == MAX_RESULTS {
            return Err(
                args.error("too many return values at once; use unpack_one or unpack_limit")
            );
        }
        values.push_back(args.run.allocate(args.lua, len, || unpacker.value(0))?);
    }
    if !wants_all {
        let left = unpacker.rest.len();
        values.push_front(Value::Integer(if left == 0 { -1 } else { (len - left) as i64 }));
    }
    Ok(values)
}

struct Unpacker<'a> {
    args: &'a Arguments<'a>,
    rest: &'a [u8],
}

impl<'a> Unpacker<'a> {
    fn value(&mut self, depth: usize) -> Result<Value> {
        self.args.run.spend(1)?;
        if depth > MAX_DEPTH {
            return Err(self.args.error("Too many nested data structures in input."));
        }
        let number = match Marker::from_u8(self.take(1)?[0]) {
            Marker::Null => return Ok(Value::Nil),
            Marker::True => return Ok(Value::Boolean(true)),
            Marker::False => return Ok(Value::Boolean(false)),
            Marker::FixPos(number) => number.into(),
            Marker::FixNeg(number) => number.into(),
            Marker::U8 => self.unsigned(1)? as f64,
            Marker::U16 => self.unsigned(2)? as f64,
            Marker::U32 => self.unsigned(4)? as f64,
            Marker::U64 => self.unsigned(8)? as f64,
            Marker::I8 => (self.unsigned(1)? as i8).into(),
            Marker::I16 => (self.unsigned(2)? as i16).into(),
            Marker::I32 => (self.unsigned(4)? as i32).into(),
            Marker::I64 => self.unsigned(8)? as i64 as f64,
            Marker::F32 => f32::from_bits(self.unsigned(4)? as u32).into(),
            Marker::F64 => f64::from_bits(self.unsigned(8)?),
            sized => return self.sized(sized, depth + 1),
        };
        Ok(Value::Number(number))
    }

    fn sized(&mut self, marker: Marker, depth: usize) -> Result<Value> {
        use Marker::*;
        let len = match marker {
            FixStr(len) | FixArray(len) | FixMap(len) => len.into(),
            Str8 => self.unsigned(1)?,
            Str16 | Array16 | Map16 => self.unsigned(2)?,
            Str32 | Array32 | Map32 => self.unsigned(4)?,
            _ => return Err(self.args.error("Bad data format in input.")),
        };
        if let FixStr(_) | Str8 | Str16 | Str32 = marker {
            return self.args.lua.create_string(self.take(len as usize)?).map(Value::String);
        }
        // The length is not trusted with an allocation.
        let table = self.args.lua.create_table()?;
        for index in 1..=len {
            let key = match marker {
                FixMap(_) | Map16 | Map32 => self.value(depth)?,
                _ => Value::Number(index as f64),
            };
            table.raw_set(key, self.value(depth)?)?;
        }
        Ok(Value::Table(table))
    }

    fn unsigned(&mut self, size: usize) -> Result<u64> {
        Ok(self.take(size)?.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }

    fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..len).ok_or_else(|| self.args.error("Missing bytes in input."))
    }
}
