//! `cjson.encode`.

use core::fmt::NumBuffer;

use mlua::{Error, LuaString, Result, Table, Value};

use super::{ARRAY_MARK, InvalidNumbers, Options};
use crate::libraries::arguments::type_name;
use crate::libraries::{Arguments, number_of};
use crate::run::MAX_DEPTH;

const MAX_INDEX: i64 = i32::MAX as i64;

pub(super) fn encode(args: &Arguments, options: &Options) -> Result<LuaString> {
    let mut encoder = Encoder { args, options, json: Vec::with_capacity(256) };
    encoder.value(&args.values[0], 0)?;
    args.string(&encoder.json)
}

/// A table's key, if an array could have it.
fn index_of(key: &Value) -> Option<usize> {
    key.as_integer().filter(|key| (1..=MAX_INDEX).contains(key)).map(|key| key as usize)
}

struct Encoder<'a> {
    args: &'a Arguments<'a>,
    options: &'a Options,
    json: Vec<u8>,
}

impl Encoder<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        self.args.run.spend(1)?;
        match (value, number_of(value)) {
            (_, Some(number)) => self.number(number)?,
            (Value::String(text), _) => self.string(&text.as_bytes())?,
            (Value::Boolean(truth), _) => self.put(if *truth { "true" } else { "false" }),
            (Value::Table(table), _) => self.table(table, depth + 1)?,
            _ if value.is_nil() || value.is_null() => self.put("null"),
            _ => return Err(self.refuse(type_name(value), "type not supported")),
        }
        self.args.run.check_size(self.json.len())
    }

    fn table(&mut self, table: &Table, depth: usize) -> Result<()> {
        if depth > self.options.encode_depth.min(MAX_DEPTH) {
            return Err(self.args.error(format!("Cannot serialise, excessive nesting ({depth})")));
        }
        let is_marked = table.metatable().map_or(Ok(false), |it| it.raw_get(ARRAY_MARK))?;
        let len = match table.raw_len() {
            len if is_marked => Some(len),
            // Most objects are known by their first key, which saves a pass.
            0 if self.object(table, depth, true)? => return Ok(()),
            _ => self.array_len(table)?,
        };
        let Some(len) = len else { return self.object(table, depth, false).map(drop) };
        self.put("[");
        for index in 1..=len {
            self.put(if index > 1 { "," } else { "" });
            self.value(&table.raw_get(index)?, depth)?;
        }
        self.put("]");
        Ok(())
    }

    /// With `is_guess`, it writes nothing and returns false if an array could have the first key.
    fn object(&mut self, table: &Table, depth: usize, is_guess: bool) -> Result<bool> {
        let (mut opening, mut is_wrong) = ("{", false);
        table.for_each(|key, value| {
            is_wrong |= is_guess && opening == "{" && index_of(&key).is_some();
            if is_wrong {
                return Ok(());
            }
            self.put(std::mem::replace(&mut opening, ","));
            self.key(&key)?;
            self.value(&value, depth)
        })?;
        if !is_wrong {
            self.put(if opening == "{" { "{}" } else { "}" });
        }
        Ok(!is_wrong)
    }

    /// A table is an array if it has keys and all are positive integers of 32 bits.
    fn array_len(&self, table: &Table) -> Result<Option<usize>> {
        let (mut count, mut len) = (0usize, 0);
        let mut is_array = true;
        table.for_each(|key, _: bool| {
            let index = index_of(&key);
            is_array &= index.is_some();
            (count, len) = (count + 1, len.max(index.unwrap_or(0)));
            Ok(())
        })?;
        if !is_array {
            return Ok(None);
        }
        let Options { sparse_ratio, sparse_safe, sparse_as_object, .. } = *self.options;
        match sparse_ratio > 0 && len > count * sparse_ratio && len > sparse_safe {
            true if sparse_as_object => Ok(None),
            true => Err(self.refuse("table", "excessively sparse array")),
            false => Ok((len > 0).then_some(len)),
        }
    }

    fn key(&mut self, key: &Value) -> Result<()> {
        match (key, number_of(key)) {
            (Value::String(text), _) => self.string(&text.as_bytes())?,
            (_, Some(number)) => {
                self.put("\"");
                self.number(number)?;
                self.put("\"");
            }
            _ => return Err(self.refuse(type_name(key), "table key must be a number or string")),
        }
        self.put(":");
        Ok(())
    }

    fn number(&mut self, number: f64) -> Result<()> {
        match self.options.encodes_invalid {
            _ if number.is_finite() => self.put(&significant(number, self.options.precision)),
            InvalidNumbers::Refused => return Err(self.refuse("number", "must not be NaN or Inf")),
            InvalidNumbers::Written => self.put(&number.to_string().to_lowercase()),
            InvalidNumbers::Null => self.put("null"),
        }
        Ok(())
    }

    fn string(&mut self, text: &[u8]) -> Result<()> {
        self.put("\"");
        for &byte in text {
            match byte {
                b'"' | b'\\' | b'/' => self.json.extend([b'\\', byte]),
                b'\t' | b'\n' | b'\r' => self.json.extend(byte.escape_ascii()),
                0x08 => self.put("\\b"),
                0x0c => self.put("\\f"),
                ..b' ' | 0x7f => {
                    self.args.run.check_size(self.json.len())?;
                    self.put(&format!("\\u{byte:04x}"));
                }
                _ => self.json.push(byte),
            }
        }
        self.put("\"");
        Ok(())
    }

    fn put(&mut self, text: &str) {
        self.json.extend_from_slice(text.as_bytes());
    }

    fn refuse(&self, kind: &str, why: &str) -> Error {
        self.args.error(format_args!("Cannot serialise {kind}: {why}"))
    }
}

/// C's `%.*g`, for a finite number.
fn significant(number: f64, digits: usize) -> String {
    if number != 0.0 && number.fract() == 0.0 && number.abs() < 10f64.powi(digits as i32) {
        return (number as i64).format_into(&mut NumBuffer::new()).into();
    }
    let trim = |text: &str| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text.to_owned(),
    };
    let scientific = format!("{number:.*e}", digits - 1);
    let (mantissa, exponent) = scientific.split_once('e').expect("the format has an exponent");
    let exponent: isize = exponent.parse().expect("an exponent is a number");
    if (-4..digits as isize).contains(&exponent) {
        trim(&format!("{number:.*}", (digits as isize - 1 - exponent) as usize))
    } else {
        format!("{}e{exponent:+03}", trim(mantissa))
    }
}
