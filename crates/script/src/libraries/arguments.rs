//! Reading a library function's arguments, with the errors that Lua's own functions give.

use std::fmt::Display;
use std::rc::Rc;

use mlua::{BorrowedBytes, Error, Lua, LuaString, MultiValue, Result, Value};

use crate::error::Complaint;
use crate::run::Run;

/// Positions count from one, as in Lua.
pub(super) struct Arguments<'a> {
    pub(super) lua: &'a Lua,
    pub(super) run: &'a Rc<Run>,
    pub(super) function: &'static str,
    pub(super) values: MultiValue,
}

impl Arguments<'_> {
    pub(super) fn len(&self) -> usize {
        self.values.len()
    }

    /// Nil counts as absent.
    pub(super) fn get(&self, position: usize) -> Option<&Value> {
        self.values.get(position - 1).filter(|value| !value.is_nil())
    }

    pub(super) fn number(&self, position: usize) -> Result<f64> {
        let number = match self.get(position) {
            Some(text @ Value::String(_)) => self.lua.coerce_number(text.clone())?,
            other => other.and_then(number_of),
        };
        number.ok_or_else(|| self.expected(position, "number"))
    }

    pub(super) fn integer_or(&self, position: usize, default: i64) -> Result<i64> {
        self.get(position).map_or(Ok(default), |_| Ok(self.number(position)? as i64))
    }

    pub(super) fn bytes(&self, position: usize) -> Result<BorrowedBytes> {
        let text = self.lua.coerce_string(self.get(position).cloned().unwrap_or_default())?;
        text.map(|text| text.as_bytes()).ok_or_else(|| self.expected(position, "string"))
    }

    /// Makes a result.
    pub(super) fn string(&self, bytes: &[u8]) -> Result<LuaString> {
        self.run.allocate(self.lua, bytes.len(), || self.lua.create_string(bytes))
    }

    pub(super) fn bad(&self, position: usize, why: impl Display) -> Error {
        self.error(format_args!("bad argument #{position} to '{}' ({why})", self.function))
    }

    pub(super) fn error(&self, message: impl Display) -> Error {
        Error::external(Complaint(message.to_string()))
    }

    fn expected(&self, position: usize, wanted: &str) -> Error {
        let found = self.values.get(position - 1).map_or("no value", type_name);
        self.bad(position, format_args!("{wanted} expected, got {found}"))
    }
}

/// Lua 5.1 has only doubles, but mlua presents the whole ones as integers.
#[inline]
pub(crate) fn number_of(value: &Value) -> Option<f64> {
    match *value {
        Value::Integer(number) => Some(number as f64),
        Value::Number(number) => Some(number),
        _ => None,
    }
}

pub(super) fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Integer(_) => "number",
        Value::LightUserData(_) => "userdata",
        _ => value.type_name(),
    }
}
