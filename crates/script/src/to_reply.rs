//! Turns what a script returns into a reply.

use bstr::{BStr, ByteSlice};
use mlua::{LuaString, Result, Table, Value};
use potsherd_resp::{Protocol, Reply};

use crate::error::error_reply;
use crate::run::{MAX_DEPTH, Run};

/// What a value is taken to add to a reply, beside its text.
const FRAMING: usize = 16;

#[inline]
pub(crate) fn write_value(run: &Run, value: &Value, reply: &mut Reply) -> Result<()> {
    Writer { run, reply, size: 0 }.value(value, 0)
}

/// A field that holds a string. A number does not count as one.
pub(crate) fn text_field(table: &Table, name: &str) -> Result<Option<LuaString>> {
    Ok(match table.raw_get(name)? {
        Value::String(text) => Some(text),
        _ => None,
    })
}

/// The conversion of C on x86-64, which Redis's replies show: what does not fit is the minimum.
pub(crate) fn truncate(number: f64) -> i64 {
    if number.abs() < -(i64::MIN as f64) { number as i64 } else { i64::MIN }
}

struct Writer<'a, 'r> {
    run: &'a Run,
    reply: &'a mut Reply<'r>,
    /// Tables can share their parts, so a small heap can describe a huge reply.
    size: usize,
}

impl Writer<'_, '_> {
    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        match value {
            Value::Integer(number) => self.reply.integer(truncate(*number as f64)),
            Value::Number(number) => self.reply.integer(truncate(*number)),
            Value::String(text) => self.text(text, |reply, text| reply.bulk(text))?,
            Value::Boolean(truth) if self.run.protocol.get() == Protocol::Resp3 => {
                self.reply.boolean(*truth);
            }
            Value::Boolean(true) => self.reply.integer(1),
            Value::Table(_) if depth == MAX_DEPTH => {
                self.reply.error("ERR reached lua stack limit");
            }
            Value::Table(table) => self.table(table, depth + 1)?,
            _ => self.reply.null(),
        }
        self.grow(FRAMING)
    }

    fn table(&mut self, table: &Table, depth: usize) -> Result<()> {
        if let Some(text) = text_field(table, "err")? {
            // A whole reply that is an error is the command's failure, and is counted as one.
            if depth == 1 {
                return Err(error_reply(until_nul(&text.as_bytes()).to_str_lossy()));
            }
            return self.text(&text, |reply, text| reply.error(until_nul(text)));
        }
        if let Some(text) = text_field(table, "ok")? {
            return self.text(&text, |reply, text| reply.status(until_nul(text)));
        }
        if let Some(number) = crate::libraries::number_of(&table.raw_get("double")?) {
            self.reply.double(number);
            return Ok(());
        }
        if let Some(digits) = text_field(table, "big_number")? {
            return self.text(&digits, |reply, digits| reply.big_number(digits));
        }
        if let Value::Table(verbatim) = table.raw_get("verbatim_string")?
            && let Some(format) = text_field(&verbatim, "format")?
            && let Some(text) = text_field(&verbatim, "string")?
        {
            return self.text(&text, |reply, text| reply.verbatim_as(&format.as_bytes(), text));
        }
        if let Value::Table(map) = table.raw_get("map")? {
            self.reply.map(count_entries(&map)?);
            return map.for_each(|key, value| {
                self.value(&key, depth)?;
                self.value(&value, depth)
            });
        }
        if let Value::Table(set) = table.raw_get("set")? {
            self.reply.set(count_entries(&set)?);
            return set.for_each(|member, _: bool| self.value(&member, depth));
        }
        self.reply.array(table.sequence_values::<bool>().count());
        table.sequence_values().try_for_each(|element| self.value(&element?, depth))
    }

    fn text(&mut self, text: &LuaString, write: impl FnOnce(&mut Reply, &[u8])) -> Result<()> {
        let text = text.as_bytes();
        self.grow(text.len())?;
        write(self.reply, &text);
        Ok(())
    }

    fn grow(&mut self, bytes: usize) -> Result<()> {
        self.size += bytes;
        let too_large = |_| error_reply("ERR script reply exceeds script-max-memory");
        self.run.check_size(self.size).map_err(too_large)?;
        self.run.spend(1)
    }
}

fn count_entries(table: &Table) -> Result<usize> {
    let mut count = 0;
    table.for_each(|_: bool, _: bool| {
        count += 1;
        Ok(())
    })?;
    Ok(count)
}

fn until_nul(text: &[u8]) -> &BStr {
    text[..memchr::memchr(0, text).unwrap_or(text.len())].as_bstr()
}
