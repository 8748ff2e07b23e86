//! `redis.register_function`, by which a library's top level declares its functions.

use foldhash::HashSet;
use mlua::{Function, Lua, MultiValue, Result, Table, Value};

use crate::error::error_reply;
use crate::library::valid_name;
use crate::run::Run;
use crate::sandbox::chunk_name;
use crate::{Declaration, Error, Flags, Proved, Purpose};

pub(crate) struct Registration {
    pub(crate) callbacks: Table,
    /// Each with the first and last lines of its callback, if the library defines that.
    pub(crate) declared: Vec<(Declaration, Option<[usize; 2]>)>,
    /// In lower case, since FCALL ignores case.
    names: HashSet<String>,
    bytes: usize,
}

#[derive(Default)]
struct Fields {
    name: Option<Vec<u8>>,
    callback: Option<Function>,
    description: Option<Vec<u8>>,
    flags: Option<Flags>,
}

impl Registration {
    pub(crate) fn new(lua: &Lua) -> Result<Self> {
        let callbacks = lua.create_table()?;
        Ok(Self { callbacks, declared: Vec::new(), names: HashSet::default(), bytes: 0 })
    }

    fn add(
        &mut self,
        run: &Run,
        Fields { name, callback, description, flags }: Fields,
    ) -> Result<()> {
        let name = name.ok_or_else(|| refusal("% must get a function name argument"))?;
        let callback = callback.ok_or_else(|| refusal("% must get a callback argument"))?;
        let name = valid_name(&name).ok_or_else(|| error_reply(Error::BadName.to_string()))?;
        self.bytes += size_of::<Declaration>() + 2 * name.len();
        self.bytes += description.as_ref().map_or(0, Vec::len);
        run.check_size(self.bytes)?;
        if !self.names.insert(name.to_ascii_lowercase()) {
            return Err(refusal("Function already exists in the library"));
        }
        let info = callback.info();
        let is_own = info.source.as_deref() == Some(chunk_name(Purpose::StatelessFunctions));
        let lines = info.line_defined.zip(info.last_line_defined).filter(|_| is_own);
        self.callbacks.raw_push(callback)?;
        let (flags, proved) = (flags.unwrap_or(Flags::empty()), Proved::default());
        self.declared
            .push((Declaration { name, description, flags, proved }, lines.map(Into::into)));
        Ok(())
    }
}

pub(crate) fn register(lua: &Lua, run: &Run, arguments: MultiValue) -> Result<()> {
    let Some(mut registration) = run.registration.take() else {
        return Err(refusal("% can only be called on FUNCTION LOAD command"));
    };
    let outcome = read_fields(lua, arguments).and_then(|fields| registration.add(run, fields));
    run.registration.set(Some(registration));
    outcome
}

fn read_fields(lua: &Lua, arguments: MultiValue) -> Result<Fields> {
    match &arguments.into_vec()[..] {
        [Value::Table(named)] => read_named(lua, named),
        [_] => Err(refusal(
            "calling % with a single argument is only applicable to Lua table (representing named \
             arguments).",
        )),
        [name, callback] => Ok(Fields {
            name: Some(text(lua, name, "first argument to % must be a string")?),
            callback: Some(function(callback, "second argument to % must be a function")?),
            ..Fields::default()
        }),
        _ => Err(refusal("wrong number of arguments to %")),
    }
}

fn read_named(lua: &Lua, named: &Table) -> Result<Fields> {
    let mut fields = Fields::default();
    named.for_each(|key: Value, value: Value| {
        let key = text(lua, &key, "named argument key given to % is not a string")?;
        match &*key.to_ascii_lowercase() {
            b"function_name" => {
                let why = "function_name argument given to % must be a string";
                fields.name = Some(text(lua, &value, why)?);
            }
            b"description" => {
                let why = "description argument given to % must be a string";
                fields.description = Some(text(lua, &value, why)?);
            }
            b"callback" => {
                let why = "callback argument given to % must be a function";
                fields.callback = Some(function(&value, why)?);
            }
            b"flags" => fields.flags = Some(read_flags(lua, &value)?),
            _ => return Err(refusal("unknown argument given to %")),
        }
        Ok(())
    })?;
    Ok(fields)
}

fn read_flags(lua: &Lua, list: &Value) -> Result<Flags> {
    const UNKNOWN: &str = "unknown flag given";
    let Value::Table(list) = list else {
        return Err(refusal("flags argument to % must be a table representing function flags"));
    };
    let flag = |name: Result<Value>| {
        let name = text(lua, &name?, UNKNOWN)?.to_ascii_lowercase();
        Flags::named(&String::from_utf8_lossy(&name)).ok_or_else(|| refusal(UNKNOWN))
    };
    list.sequence_values().map(flag).collect()
}

fn text(lua: &Lua, value: &Value, why: &str) -> Result<Vec<u8>> {
    let text = lua.coerce_string(value.clone())?;
    text.map(|text| text.as_bytes().to_vec()).ok_or_else(|| refusal(why))
}

fn function(value: &Value, why: &str) -> Result<Function> {
    value.as_function().cloned().ok_or_else(|| refusal(why))
}

/// `%` stands for the name of the function.
fn refusal(why: &str) -> mlua::Error {
    error_reply(format!("ERR {}", why.replace('%', "redis.register_function")))
}
