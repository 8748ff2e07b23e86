//! Builds a machine's environment. The part that is written in Lua is `prelude.lua`.

use std::rc::Rc;

use bstr::BString;
use mlua::chunk::ChunkMode;
use mlua::{Function, HookTriggers, Lua, LuaOptions, Result, StdLib, Table, Value, VmState};

use crate::run::Run;
use crate::{error, libraries};

pub(crate) const SCRIPT_NAME: &str = "@user_script";
const PRELUDE_NAME: &str = "@prelude";
const INSTRUCTIONS_PER_CHECKPOINT: u32 = 5000;

pub(crate) struct Sandbox {
    pub(crate) lua: Lua,
    pub(crate) bind: Function,
    pub(crate) enter: Function,
    pub(crate) functions: Table,
}

pub(crate) fn build(run: &Rc<Run>) -> Result<Sandbox> {
    let standard = StdLib::TABLE | StdLib::STRING | StdLib::MATH | StdLib::OS;
    let lua = Lua::new_with(standard, LuaOptions::default())?;
    libraries::install(&lua, run)?;
    let prelude = compile(&lua, include_bytes!("prelude.lua"), PRELUDE_NAME)?;
    let (environment, bind, enter, functions) = prelude.call(natives(&lua, run)?)?;
    lua.set_globals(environment)?;

    let triggers = HookTriggers::new().every_nth_instruction(INSTRUCTIONS_PER_CHECKPOINT);
    let run = run.clone();
    lua.set_global_hook(triggers, move |_, _| run.checkpoint().map(|()| VmState::Continue))?;
    Ok(Sandbox { lua, bind, enter, functions })
}

/// Bytecode is refused, because Lua trusts it with memory.
pub(crate) fn compile(lua: &Lua, code: &[u8], name: &str) -> Result<Function> {
    lua.load(code).set_name(name).set_mode(ChunkMode::Text).into_function()
}

/// A standard function that the prelude guards blames the guard for its errors, not the script.
pub(crate) fn reposition(message: &str, line: Option<usize>) -> String {
    let in_prelude = message.strip_prefix(&PRELUDE_NAME[1..]).and_then(|rest| rest.split_once(' '));
    match (in_prelude, line) {
        (Some((_, rest)), Some(line)) => format!("{}:{line}: {rest}", &SCRIPT_NAME[1..]),
        (Some((_, rest)), None) => rest.into(),
        (None, _) => message.into(),
    }
}

/// What the prelude needs from Rust.
fn natives(lua: &Lua, run: &Rc<Run>) -> Result<Table> {
    let natives = lua.create_table()?;
    let state = run.clone();
    natives.set("checkpoint", lua.create_function(move |_, ()| state.checkpoint())?)?;
    let state = run.clone();
    natives.set("is_killed", lua.create_function(move |_, ()| Ok(state.is_killed()))?)?;
    let state = run.clone();
    let note_line = move |lua: &Lua, ()| {
        state.failed_line.set(innermost_line(lua));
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
    Ok(natives)
}

fn innermost_line(lua: &Lua) -> Option<usize> {
    let line_at = |level| {
        lua.inspect_stack(level, |frame| {
            frame.current_line().filter(|_| frame.source().source.as_deref() == Some(SCRIPT_NAME))
        })
    };
    (1..).map_while(line_at).flatten().next()
}
