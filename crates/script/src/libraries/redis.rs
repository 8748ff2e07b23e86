//! The `redis` table.

use std::cell::RefCell;
use std::rc::Rc;

use bstr::{BString, ByteSlice};
use mlua::{Result, Value};
use potsherd_resp::{DoubleText, Output, Protocol, Reply};

use super::{Arguments, Library, number_of};
use crate::error::error_reply;
use crate::from_reply::{read_value, tagged};
use crate::host::{HOST, Request};
use crate::script::digest_of;

/// A command can be slow, so a checkpoint follows every few.
const COMMAND_WORK: usize = 64;
/// Buffers that have grown past this are not kept.
const KEPT_BYTES: usize = 64 << 10;

const CONSTANTS: [(&str, i32); 10] = [
    ("LOG_DEBUG", 0),
    ("LOG_VERBOSE", 1),
    ("LOG_NOTICE", 2),
    ("LOG_WARNING", 3),
    ("REPL_NONE", 0),
    ("REPL_AOF", 1),
    ("REPL_SLAVE", 2),
    ("REPL_REPLICA", 2),
    ("REPL_ALL", 3),
    ("REDIS_VERSION_NUM", 0x07_04_00),
];

#[derive(Default)]
struct Buffers {
    request: Request,
    output: Output,
}

pub(super) fn fill(library: &Library) -> Result<()> {
    for (name, value) in CONSTANTS {
        library.table.set(name, value)?;
    }
    library.table.set("REDIS_VERSION", "7.4.0")?;
    let buffers = Rc::new(RefCell::new(Buffers::default()));
    for (name, raises) in [("call", true), ("pcall", false)] {
        let buffers = buffers.clone();
        library.add(name, move |args| call(args, &mut buffers.borrow_mut(), raises))?;
    }
    library.add("acl_check_cmd", acl_check_cmd)?;
    library.add("error_reply", |args| single_field_reply(&args, "err", with_code))?;
    library.add("status_reply", |args| single_field_reply(&args, "ok", |text| text.into()))?;
    library.add("sha1hex", sha1hex)?;
    library.add("log", log)?;
    library.add("setresp", setresp)?;
    library.add("set_repl", set_repl)?;
    library.add("replicate_commands", |_| Ok(true))?;
    // Outside a debugging session, Redis's do nothing too.
    library.add("breakpoint", |_| Ok(false))?;
    library.add("debug", |_| Ok(()))
}

#[inline]
fn call(args: Arguments, buffers: &mut Buffers, raises: bool) -> Result<Value> {
    let (lua, run) = (args.lua, args.run);
    run.spend(COMMAND_WORK)?;
    let Buffers { request, output } = buffers;
    output.clear();
    let mut reply = Reply::new(output, run.protocol.get());
    match fill_request(args, request) {
        Ok(()) => HOST.with(|host| host.call(request, &mut reply)),
        Err(text) => reply.error(text),
    }
    let joined;
    let mut encoded = match output.contiguous() {
        Some(encoded) => encoded,
        None => {
            joined = output.slices(0).collect::<Vec<_>>().concat();
            &joined
        }
    };
    let value = match encoded {
        [b'-', text @ .., _, _] if raises => Err(error_reply(text.to_str_lossy())),
        [b':', ..] => read_value(lua, &mut encoded),
        _ => run.allocate(lua, encoded.len(), || read_value(lua, &mut encoded)),
    };
    if request.bytes.len() + output.len() > KEPT_BYTES {
        *buffers = Buffers::default();
    }
    value
}

#[inline]
fn fill_request(args: Arguments, request: &mut Request) -> std::result::Result<(), &'static str> {
    request.clear();
    if args.values.is_empty() {
        return Err("ERR Please specify at least one argument for this redis lib call");
    }
    for value in &args.values {
        match (value, number_of(value)) {
            (Value::String(text), _) => request.push(&text.as_bytes()),
            // Adding zero turns a negative zero into the plain one.
            (_, Some(number)) => request.push(&DoubleText::new(number + 0.0)),
            _ => return Err("ERR Lua redis lib command arguments must be strings or integers"),
        }
        let too_large = |_| "ERR command arguments exceed script-max-memory";
        args.run.check_size(request.bytes.len()).map_err(too_large)?;
    }
    Ok(())
}

fn acl_check_cmd(args: Arguments) -> Result<bool> {
    let mut request = Request::default();
    fill_request(args, &mut request).map_err(error_reply)?;
    HOST.with(|host| host.permits(&request)).map_err(error_reply)
}

fn single_field_reply(args: &Arguments, tag: &str, shape: fn(&[u8]) -> BString) -> Result<Value> {
    match args.get(1) {
        Some(Value::String(text)) if args.len() == 1 => {
            tagged(args.lua, tag, shape(&text.as_bytes()))
        }
        _ => tagged(args.lua, "err", "ERR wrong number or type of arguments"),
    }
}

/// The first of several words is taken for the error's code.
fn with_code(text: &[u8]) -> BString {
    let text = text.strip_prefix(b"-").unwrap_or(text);
    let (code, message) = text.split_once_str(" ").unwrap_or((b"ERR", text));
    [code, b" ", message.trim_with(|letter| "\r\n".contains(letter))].concat().into()
}

fn sha1hex(args: Arguments) -> Result<BString> {
    if args.len() != 1 {
        return Err(error_reply("ERR wrong number of arguments"));
    }
    let text = args.bytes(1).ok();
    Ok(digest_of(text.as_deref().unwrap_or_default()).into())
}

fn log(args: Arguments) -> Result<()> {
    if args.len() < 2 {
        return Err(error_reply("ERR redis.log() requires two arguments or more."));
    }
    let not_a_number = |_| error_reply("ERR First argument must be a number (log level).");
    let level = args.number(1).map_err(not_a_number)? as i64;
    let words: Vec<_> = (2..=args.len()).filter_map(|position| args.bytes(position).ok()).collect();
    args.run.check_size(words.iter().map(|word| word.len()).sum())?;
    let text = BString::from(bstr::join(" ", words));
    match level {
        0 => tracing::trace!(?text, "script"),
        1 => tracing::debug!(?text, "script"),
        2 => tracing::info!(?text, "script"),
        3 => tracing::warn!(?text, "script"),
        _ => return Err(error_reply("ERR Invalid log level.")),
    }
    Ok(())
}

fn setresp(args: Arguments) -> Result<()> {
    args.run.protocol.set(match sole_integer(&args)? {
        2 => Protocol::Resp2,
        3 => Protocol::Resp3,
        _ => return Err(error_reply("ERR RESP version must be 2 or 3.")),
    });
    Ok(())
}

fn set_repl(args: Arguments) -> Result<()> {
    match sole_integer(&args)? {
        flags @ 0..=3 => {
            HOST.with(|host| host.replicate(flags & 2 != 0));
            Ok(())
        }
        _ => Err(error_reply(
            "ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.",
        )),
    }
}

fn sole_integer(args: &Arguments) -> Result<i64> {
    match args.len() {
        1 => Ok(args.number(1).unwrap_or(0.0) as i64),
        _ => Err(error_reply(format!("ERR redis.{}() requires one argument.", args.function))),
    }
}
