//! The libraries that Redis adds to Lua.

mod arguments;
mod bit;
mod cjson;
mod cmsgpack;
mod random;
mod redis;
mod structs;

use std::rc::Rc;

use mlua::{IntoLuaMulti, Lua, Result, Table};

use self::arguments::Arguments;
pub(crate) use self::arguments::number_of;
pub(crate) use self::cjson::Options as JsonOptions;
use crate::error::locate;
use crate::run::Run;

pub(crate) fn install(lua: &Lua, run: &Rc<Run>) -> Result<()> {
    let globals = lua.globals();
    random::fill(&Library { lua, run, table: globals.get("math")? })?;
    let libraries: [(_, fn(&Library) -> _); _] = [
        ("redis", redis::fill),
        ("bit", bit::fill),
        ("cjson", cjson::fill),
        ("cmsgpack", cmsgpack::fill),
        ("struct", structs::fill),
    ];
    for (name, fill) in libraries {
        let library = Library { lua, run, table: lua.create_table()? };
        fill(&library)?;
        globals.set(name, library.table)?;
    }
    Ok(())
}

/// A table that is being filled with functions.
struct Library<'a> {
    lua: &'a Lua,
    run: &'a Rc<Run>,
    table: Table,
}

impl Library<'_> {
    fn add<R: IntoLuaMulti>(
        &self,
        function: &'static str,
        body: impl Fn(Arguments) -> Result<R> + 'static,
    ) -> Result<()> {
        let run = self.run.clone();
        let call = move |lua: &Lua, values| {
            body(Arguments { lua, run: &run, function, values }).map_err(|error| {
                run.count_error(lua, &error);
                locate(lua, error)
            })
        };
        self.table.set(function, self.lua.create_function(call)?)
    }
}
