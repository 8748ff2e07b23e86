//! How a script fails, and how Rust code raises errors inside one.

use mlua::{Lua, Value};

/// Each displays as its error reply.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("ERR Invalid script shebang")]
    UnendedShebang,
    #[error("ERR Unexpected engine in script shebang: {0}")]
    UnknownEngine(String),
    #[error("ERR Unknown lua shebang option: {0}")]
    UnknownOption(String),
    #[error("ERR Unexpected flag in script shebang: {0}")]
    UnknownFlag(String),
    #[error("ERR Error compiling script (new function): {0}")]
    Compile(String),
    #[error("ERR Missing library metadata")]
    NoHeader,
    #[error("ERR Invalid library metadata")]
    BadHeader,
    #[error("ERR Invalid metadata value given: {0}")]
    UnknownMetadata(String),
    #[error("ERR Invalid metadata value, name argument was given multiple times")]
    SeveralNames,
    #[error("ERR Library name was not given")]
    NoName,
    #[error(
        "ERR Library names can only contain letters, numbers, or underscores(_) and must be at \
         least one character long"
    )]
    BadName,
    #[error("ERR Engine '{0}' not found")]
    NoSuchEngine(String),
    #[error("ERR Error compiling function: {0}")]
    CompileLibrary(String),
    #[error("ERR Error registering functions: {0}")]
    Registering(String),
    #[error("ERR No functions registered")]
    NoFunctions,
    #[error("ERR Script killed by user with SCRIPT KILL...")]
    Killed,
    /// An error that the script returned, or did not catch. It starts with its code.
    #[error("{0}")]
    Raised(String),
}

/// An error that Lua code sees as the table `{err = ...}`.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct ErrorReply(String);

pub(crate) fn error_reply(text: impl Into<String>) -> mlua::Error {
    mlua::Error::external(ErrorReply(text.into()))
}

pub(crate) fn out_of_memory() -> mlua::Error {
    mlua::Error::MemoryError("not enough memory".into())
}

/// An error that Lua code sees as a string, which starts with the position of the call.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Complaint(pub(crate) String);

/// Gives a complaint its position, as it leaves the function that the script called.
#[cold]
pub(crate) fn locate(lua: &Lua, error: mlua::Error) -> mlua::Error {
    let Some(Complaint(message)) = error.downcast_ref() else { return error };
    let position = lua.inspect_stack(1, |frame| {
        Some(format!("{}:{}: ", frame.source().short_src?, frame.current_line()?))
    });
    mlua::Error::runtime(position.flatten().unwrap_or_default() + message)
}

/// The value that Redis's own functions would have raised, in place of mlua's wrapper.
pub(crate) fn unwrap(lua: &Lua, error: &mlua::Error) -> mlua::Result<Value> {
    match root_cause(error).downcast_ref::<ErrorReply>() {
        Some(ErrorReply(text)) => lua.create_table_from([("err", &**text)]).map(Value::Table),
        None => lua.create_string(message(error)).map(Value::String),
    }
}

/// The text of the error reply, with its code.
pub(crate) fn reply_text(error: &mlua::Error) -> String {
    match root_cause(error).downcast_ref::<ErrorReply>() {
        Some(ErrorReply(text)) => text.clone(),
        None => format!("ERR {}", message(error)),
    }
}

pub(crate) fn message(error: &mlua::Error) -> String {
    use mlua::Error::{MemoryError, RuntimeError, SyntaxError};
    match root_cause(error) {
        RuntimeError(text) | MemoryError(text) | SyntaxError { message: text, .. } => {
            text.split("\nstack traceback:").next().unwrap_or_default().into()
        }
        other => other.to_string(),
    }
}

fn root_cause(error: &mlua::Error) -> &mlua::Error {
    match error {
        mlua::Error::CallbackError { cause, .. } => root_cause(cause),
        _ => error,
    }
}
