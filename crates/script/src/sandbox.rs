//! Builds a machine's environment. The part that is written in Lua is `prelude.lua`.

use std::rc::Rc;

use bstr::BString;
use mlua::chunk::ChunkMode;
use mlua::{Function, HookTriggers, Lua, LuaOptions, Result, StdLib, Table, Value, VmState};

use crate::run::Run;
use crate::{Purpose, error, libraries, registration};

const PRELUDE_NAME: &str = "@prelude";
const INSTRUCTIONS_PER_CHECKPOINT: u32 = 5000;

pub(crate) struct Sandbox {
    pub(crate) lua: Lua,
    pub(crate) bind: Function,
    pub(crate) enter: Function,
    pub(crate) loader: Loader,
    pub(crate) functions: Table,
}

/// Runs a library's top level, which sees almost none of the globals.
pub(crate) struct Loader {
    call: Function,
    /// Its `__index` is the globals that are in force.
    metatable: Table,
    globals: Table,
}

impl Loader {
    /// The globals are swapped from here, where neither a kill nor a limit can come between.
    pub(crate) fn load(&self, lua: &Lua, run: &Run, top_level: Function) -> Result<(bool, Value)> {
        let usual: Table = self.metatable.raw_get("__index")?;
        self.metatable.raw_set("__index", &self.globals)?;
        let outcome = run.limit_memory(lua).and_then(|()| self.call.call(top_level));
        lua.set_memory_limit(0)?;
        self.metatable.raw_set("__index", usual)?;
        outcome
    }
}

pub(crate) fn chunk_name(purpose: Purpose) -> &'static str {
    if purpose == Purpose::Scripts { "@user_script" } else { "@user_function" }
}

pub(crate) fn build(run: &Rc<Run>, purpose: Purpose) -> Result<Sandbox> {
    let standard = StdLib::TABLE | StdLib::STRING | StdLib::MATH | StdLib::OS;
    let lua = Lua::new_with(standard, LuaOptions::default())?;
    libraries::install(&lua, run)?;
    let prelude = compile(&lua, include_bytes!("prelude.lua"), PRELUDE_NAME)?;
    let (environment, bind, enter, functions, call, metatable, globals) =
        prelude.call((natives(&lua, run, purpose)?, purpose != Purpose::Scripts))?;
    let loader = Loader { call, metatable, globals };
    lua.set_globals(environment)?;

    let triggers = HookTriggers::new().every_nth_instruction(INSTRUCTIONS_PER_CHECKPOINT);
    let run = run.clone();
    lua.set_global_hook(triggers, move |_, _| run.checkpoint().map(|()| VmState::Continue))?;
    Ok(Sandbox { lua, bind, enter, loader, functions })
}

/// Bytecode is refused, because Lua trusts it with memory.
pub(crate) fn compile(lua: &Lua, code: &[u8], name: &str) -> Result<Function> {
    lua.load(code).set_name(name).set_mode(ChunkMode::Text).into_function()
}

/// A standard function that the prelude guards blames the guard for its errors, not the script.
pub(crate) fn reposition(message: &str, purpose: Purpose, line: Option<usize>) -> String {
    let in_prelude = message.strip_prefix(&PRELUDE_NAME[1..]).and_then(|rest| rest.split_once(' '));
    match (in_prelude, line) {
        (Some((_, rest)), Some(line)) => format!("{}:{line}: {rest}", &chunk_name(purpose)[1..]),
        (Some((_, rest)), None) => rest.into(),
        (None, _) => message.into(),
    }
}

/// What the prelude needs from Rust.
fn natives(lua: &Lua, run: &Rc<Run>, purpose: Purpose) -> Result<Table> {
    let natives = lua.create_table()?;
    let state = run.clone();
    natives.set("checkpoint", lua.create_function(move |_, ()| state.checkpoint())?)?;
    let state = run.clone();
    natives.set("is_killed", lua.create_function(move |_, ()| Ok(state.is_killed()))?)?;
    let state = run.clone();
    let note_line = move |lua: &Lua, ()| {
        state.failed_line.set(innermost_line(lua, chunk_name(purpose)));
        Ok(())
    };
    natives.set("note_line", lua.create_function(note_line)?)?;
    let unwrap = |lua: &Lua, raised| match raised {
        Value::Error(raised) => error::unwrap(lua, &raised),
        plain => Ok(plain),
    };
    natives.set("unwrap", lua.create_function(unwrap)?)?;
    let compile = |lua: &Lua, (code, name): (BString, BString)| {
        let name = name.split(|byte| *byte == 0).next().unwrap_or_default();
        Ok(match compile(lua, &code, &String::from_utf8_lossy(name)) {
            Ok(function) => (Some(function), None),
            Err(failure) => (None, Some(error::message(&failure))),
        })
    };
    natives.set("compile", lua.create_function(compile)?)?;
    let state = run.clone();
    let register = move |lua: &Lua, arguments| registration::register(lua, &state, arguments);
    natives.set("register_function", lua.create_function(register)?)?;
    Ok(natives)
}

fn innermost_line(lua: &Lua, chunk: &str) -> Option<usize> {
    let line_at = |level| {
        lua.inspect_stack(level, |frame| {
            frame.current_line().filter(|_| frame.source().source.as_deref() == Some(chunk))
        })
    };
    (1..).map_while(line_at).flatten().next()
}
