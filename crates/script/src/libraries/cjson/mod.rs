//! The `cjson` library. Lua's strings are bytes and clients match on its error texts, so no JSON
//! crate fits.

mod decode;
mod encode;

use std::cell::Cell;
use std::ops::RangeInclusive;
use std::rc::Rc;

use mlua::{IntoLuaMulti, Result, Value};

use super::{Arguments, Library};
use crate::run::MAX_DEPTH;

/// The field of a metatable that makes an empty table an array.
const ARRAY_MARK: &str = "__is_cjson_array";
const MAX_SETTING: usize = i32::MAX as usize;

#[derive(Clone, Copy)]
pub(crate) struct Options {
    encode_depth: usize,
    decode_depth: usize,
    precision: usize,
    /// An array is too sparse when its length passes `sparse_safe`, and its count times the ratio.
    sparse_ratio: usize,
    sparse_safe: usize,
    sparse_as_object: bool,
    encodes_invalid: InvalidNumbers,
    decodes_invalid: bool,
    marks_arrays: bool,
    keeps_buffer: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum InvalidNumbers {
    Refused,
    Written,
    Null,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            encode_depth: MAX_DEPTH,
            decode_depth: MAX_DEPTH,
            precision: 14,
            sparse_ratio: 2,
            sparse_safe: 10,
            sparse_as_object: false,
            encodes_invalid: InvalidNumbers::Refused,
            decodes_invalid: true,
            marks_arrays: false,
            keeps_buffer: true,
        }
    }
}

/// The library that all scripts share keeps its options in the run. A copy has its own.
struct Instance<'a> {
    library: &'a Library<'a>,
    own: Option<Rc<Cell<Options>>>,
}

pub(super) fn fill(library: &Library) -> Result<()> {
    Instance { library, own: None }.fill()
}

impl Instance<'_> {
    fn fill(&self) -> Result<()> {
        let table = &self.library.table;
        table.set("_NAME", "cjson")?;
        table.set("_VERSION", "2.1.0")?;
        table.set("null", Value::NULL)?;
        self.library.add("new", |Arguments { lua, run, .. }| {
            let library = Library { lua, run, table: lua.create_table()? };
            Instance { library: &library, own: Some(Rc::default()) }.fill()?;
            Ok(library.table)
        })?;
        self.add("encode", |args, options| encode::encode(one(args)?, options))?;
        self.add("decode", |args, options| decode::decode(one(args)?, options))?;
        self.add("encode_max_depth", |args, o| {
            count(args, 1, 1..=MAX_SETTING, &mut o.encode_depth)
        })?;
        self.add("decode_max_depth", |args, o| {
            count(args, 1, 1..=MAX_SETTING, &mut o.decode_depth)
        })?;
        self.add("encode_number_precision", |args, o| count(args, 1, 1..=14, &mut o.precision))?;
        self.add("encode_keep_buffer", |args, o| switch(args, &mut o.keeps_buffer))?;
        self.add("decode_invalid_numbers", |args, o| switch(args, &mut o.decodes_invalid))?;
        self.add("decode_array_with_array_mt", |args, o| switch(args, &mut o.marks_arrays))?;
        self.add("encode_invalid_numbers", encode_invalid_numbers)?;
        self.add("encode_sparse_array", |args, options| {
            Ok((
                switch(args, &mut options.sparse_as_object)?,
                count(args, 2, 0..=MAX_SETTING, &mut options.sparse_ratio)?,
                count(args, 3, 0..=MAX_SETTING, &mut options.sparse_safe)?,
            ))
        })
    }

    fn add<R: IntoLuaMulti + 'static>(
        &self,
        name: &'static str,
        body: fn(&Arguments, &mut Options) -> Result<R>,
    ) -> Result<()> {
        let own = self.own.clone();
        self.library.add(name, move |args| {
            let cell = own.as_deref().unwrap_or(&args.run.json);
            let mut options = cell.get();
            body(&args, &mut options).inspect(|_| cell.set(options))
        })
    }
}

fn one<'a>(args: &'a Arguments<'a>) -> Result<&'a Arguments<'a>> {
    if args.len() == 1 { Ok(args) } else { Err(args.bad(1, "expected 1 argument")) }
}

/// Like the other settings, it changes if there is an argument, and is returned either way.
fn count(
    args: &Arguments,
    position: usize,
    range: RangeInclusive<usize>,
    setting: &mut usize,
) -> Result<usize> {
    let wanted = args.integer_or(position, *setting as i64)? as usize;
    if !range.contains(&wanted) {
        let (low, high) = range.into_inner();
        return Err(args.bad(1, format_args!("expected integer between {low} and {high}")));
    }
    *setting = wanted;
    Ok(wanted)
}

fn switch(args: &Arguments, setting: &mut bool) -> Result<bool> {
    *setting = match args.get(1) {
        None => *setting,
        Some(Value::Boolean(on)) => *on,
        Some(_) => match &*args.bytes(1)? {
            b"on" => true,
            b"off" => false,
            other => return Err(args.bad(1, format!("invalid option '{}'", other.escape_ascii()))),
        },
    };
    Ok(*setting)
}

fn encode_invalid_numbers(args: &Arguments, options: &mut Options) -> Result<Value> {
    let setting = &mut options.encodes_invalid;
    match args.get(1) {
        None => {}
        Some(Value::String(word)) if *word == "null" => *setting = InvalidNumbers::Null,
        Some(_) if switch(args, &mut false)? => *setting = InvalidNumbers::Written,
        Some(_) => *setting = InvalidNumbers::Refused,
    }
    match *setting {
        InvalidNumbers::Null => args.lua.pack("null"),
        other => Ok(Value::Boolean(other == InvalidNumbers::Written)),
    }
}
