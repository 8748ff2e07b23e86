//! Turns a command's reply into a Lua value.

use bstr::{BStr, ByteSlice};
use mlua::{IntoLua, Lua, Result, Value};
use potsherd_resp::parse_integer;

/// Takes one reply from the front of `input`, which the server itself wrote.
pub(crate) fn read_value(lua: &Lua, input: &mut &[u8]) -> Result<Value> {
    let end = input.iter().position(|byte| *byte == b'\r').expect("a reply starts with a line");
    let (marker, line) = (input[0], &input[1..end]);
    *input = &input[end + 2..];
    let number = || parse_integer(line).expect("the server writes whole numbers in one way");
    match marker {
        b':' => Ok(Value::Number(number() as f64)),
        b'$' | b'*' if line == b"-1" => Ok(Value::Boolean(false)),
        b'$' => lua.create_string(take_bulk(input, number())).map(Value::String),
        b'+' => tagged(lua, "ok", line.as_bstr()),
        b'-' => tagged(lua, "err", line.as_bstr()),
        b'*' => {
            let array = lua.create_table_with_capacity(number() as usize, 0)?;
            for index in 1..=number() {
                array.raw_set(index, read_value(lua, input)?)?;
            }
            Ok(Value::Table(array))
        }
        b'%' | b'~' => {
            let entries = lua.create_table_with_capacity(0, number() as usize)?;
            for _ in 0..number() {
                let key = read_value(lua, input)?;
                let is_map = marker == b'%';
                let value = if is_map { read_value(lua, input)? } else { Value::Boolean(true) };
                entries.raw_set(key, value)?;
            }
            tagged(lua, if marker == b'%' { "map" } else { "set" }, entries)
        }
        // A script does not see attributes.
        b'|' => {
            (0..2 * number()).try_for_each(|_| read_value(lua, input).map(drop))?;
            read_value(lua, input)
        }
        b'#' => Ok(Value::Boolean(line == b"t")),
        b',' => tagged(lua, "double", line.to_str_lossy().parse().unwrap_or(f64::NAN)),
        b'(' => tagged(lua, "big_number", line.as_bstr()),
        b'=' => {
            let bulk = take_bulk(input, number());
            let fields = [("format", &bulk[..3]), ("string", &bulk[4..])];
            tagged(lua, "verbatim_string", lua.create_table_from(fields)?)
        }
        _ => Ok(Value::Nil),
    }
}

pub(crate) fn tagged(lua: &Lua, tag: &str, value: impl IntoLua) -> Result<Value> {
    lua.create_table_from([(tag, value)]).map(Value::Table)
}

fn take_bulk<'a>(input: &mut &'a [u8], len: i64) -> &'a BStr {
    let (bulk, rest) = input.split_at(len as usize);
    *input = &rest[2..];
    bulk.as_bstr()
}
