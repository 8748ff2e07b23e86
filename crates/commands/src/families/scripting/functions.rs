//! FUNCTION and FCALL.

use potsherd_rdb as rdb;
use potsherd_script::{Function, Header, Purpose, memory_in_use};

use super::catalog::{Contents, LONG_PATIENCE, PATIENCE, Policy, load_all};
use super::long_runs::Runner;
use super::{EVAL, Program, READ, Source, WRITTEN, run, split_inputs, subcommand};
use crate::command::Handler;
use crate::error::quoted;
use crate::families::Page;
use crate::families::rows::{ON_ALL_PRIMARIES, ON_ANY_PRIMARY, REPORT, UNORDERED};
use crate::families::server::{check_flush_mode, help};
use crate::glob;
use crate::prelude::*;

const WITH_NAME: &str = "function numkeys [key...] [arg...]";

const fn caller(name: &'static str) -> Command {
    Command::new(name, -3, fcall).with(EVAL).route(Route::Script(Source::Function))
}

/// It ends its batch, because the next FCALL is routed by what it has done.
const fn changer(name: &'static str, arity: i32, handler: Handler) -> Command {
    subcommand(name, arity, handler)
        .writes()
        .with(Flags::ENDS_BATCH)
        .route(Route::ALL_SHARDS)
        .tips(ON_ALL_PRIMARIES)
}

/// With any shard in hand, it cannot fall amid another client's transaction.
const fn reader(name: &'static str, arity: i32, handler: Handler) -> Command {
    subcommand(name, arity, handler).with(Flags::LONG_REPLY).route(Route::Keys)
}

#[rustfmt::skip]
pub(in crate::families) const COMMANDS: &[Command] = &[
    caller("fcall").with(Flags::FEEDS).keys(WRITTEN)
        .doc("7.0.0", WITH_NAME, "Runs a library's function as one atomic step."),
    caller("fcall_ro").reads().keys(READ)
        .doc("7.0.0", WITH_NAME, "Runs a function that has declared that it does not write."),
    Command::parent("function").doc("7.0.0", "", "Manages libraries of functions."),
    changer("function|load", -3, load).stores()
        .doc("7.0.0", "[REPLACE] source", "Adds a library, and gives its name."),
    changer("function|delete", 3, delete).doc("7.0.0", "library", "Removes a library."),
    changer("function|flush", -2, flush).doc("7.0.0", "[ASYNC | SYNC]", "Removes every library."),
    changer("function|restore", -3, restore).stores()
        .doc("7.0.0", "payload [FLUSH | APPEND | REPLACE]", "Adds what FUNCTION DUMP gave."),
    reader("function|dump", 2, dump)
        .doc("7.0.0", "", "Gives every library, in the form that FUNCTION RESTORE takes."),
    reader("function|list", -2, list).tips(UNORDERED)
        .doc("7.0.0", "[LIBRARYNAME pattern] [WITHCODE]", "Lists libraries and their functions."),
    subcommand("function|stats", 2, stats).with(Flags::ALLOW_BUSY)
        .tips(REPORT)
        .doc("7.0.0", "", "Counts the functions, and shows one that has been running for long."),
    subcommand("function|kill", 2, kill).with(Flags::ALLOW_BUSY)
        .tips(ON_ANY_PRIMARY)
        .doc("7.0.0", "", "Stops the long functions that have not written."),
    help("function|help"),
];

impl Command {
    pub fn calls_function(&self) -> bool {
        matches!(self.route, Route::Script(Source::Function))
    }

    pub fn changes_functions(&self) -> bool {
        self.flags.contains(Flags::WRITE) && self.categories.contains(Categories::SCRIPTING)
    }
}

fn fcall(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    const NOT_FOUND: Error = Error::Plain("Function not found");
    let listed = cx.server.functions.find(args.at(0)).ok_or(NOT_FOUND)?;
    let inputs = split_inputs(args).map_err(|error| match error {
        Error::NotInteger => Error::Plain("Bad number of keys provided"),
        other => other,
    })?;
    let can_run = listed.function.proved.stays_on_declared_keys
        || cx.shards.len() == cx.server.placement.shards;
    // Otherwise it has been replaced, or removed and added again, since the call was routed.
    let function =
        if can_run { &listed.function } else { listed.narrower.as_ref().ok_or(NOT_FOUND)? };
    run(cx, Program::Function(function, args), inputs, reply)
}

fn add(cx: &mut Context, sources: &[impl AsRef<[u8]>], policy: Policy) -> Result {
    let patience = if cx.settings.replicaof.is_some() { LONG_PATIENCE } else { PATIENCE };
    let libraries = load_all(sources, patience, cx.settings)?;
    change(cx, |contents| contents.add(&libraries, policy))
}

/// Counting it as a change has it replicated, and saved.
fn change(cx: &mut Context, change: impl FnOnce(&mut Contents) -> Result) -> Result {
    cx.server.functions.change(change)?;
    cx.shards[0].stats.changes += 1;
    Ok(())
}

fn load(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (options, source) = (args.take(args.len() - 1), args.at(args.len() - 1));
    if let Some(unknown) = options.iter().find(|word| !word.eq_ignore_ascii_case(b"REPLACE")) {
        return Err(Error::Worded(format!("Unknown option given: {}", quoted(unknown))));
    }
    let name = Header::of(source)?.name;
    if options.is_empty() && cx.server.functions.contents().libraries.contains_key(&name) {
        return Err(Error::Worded(format!("Library '{name}' already exists")));
    }
    add(cx, &[source], Policy::Replace)?;
    reply.bulk(name);
    Ok(())
}

fn delete(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let name = String::from_utf8_lossy(args.at(0));
    change(cx, |contents| contents.remove(&name).ok_or(Error::Plain("Library not found")))?;
    reply.ok();
    Ok(())
}

fn flush(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    cx.allow_at_most(1, args)?;
    let refusal = Error::Plain("FUNCTION FLUSH only supports SYNC|ASYNC option");
    check_flush_mode(*args).or(Err(refusal))?;
    change(cx, |contents| contents.add(&[], Policy::Flush))?;
    reply.ok();
    Ok(())
}

fn dump(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    reply.bulk(rdb::dump_libraries(&cx.server.functions.sources()));
    Ok(())
}

fn restore(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    cx.allow_at_most(2, args)?;
    let policy = match args.skip(1).next_word().as_deref() {
        None | Some(b"APPEND") => Policy::Append,
        Some(b"REPLACE") => Policy::Replace,
        Some(b"FLUSH") => Policy::Flush,
        _ => {
            return Err(Error::Plain(
                "Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.",
            ));
        }
    };
    let sources =
        rdb::libraries_in(args.at(0), cx.payload_limit()).map_err(|error| match error {
            rdb::Error::UnknownType(_) => Error::Plain("given type is not a function"),
            other => Error::of_payload(other),
        })?;
    add(cx, &sources, policy)?;
    reply.ok();
    Ok(())
}

fn list(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (mut options, mut pattern, mut with_code) = (*args, None, false);
    while let Some(option) = options.get(0) {
        match options.next_word().as_deref() {
            Some(b"WITHCODE") if !with_code => with_code = true,
            Some(b"LIBRARYNAME") if pattern.is_none() => {
                let refusal = Error::Plain("library name argument was not given");
                pattern = Some(options.next_value().or(Err(refusal))?.to_ascii_lowercase());
            }
            _ => return Err(Error::Worded(format!("Unknown argument {}", quoted(option)))),
        }
    }
    let mut libraries = Vec::from_iter(cx.server.functions.contents().libraries.values().cloned());
    if let Some(pattern) = pattern {
        libraries.retain(|it| glob::matches(&pattern, it.name().to_ascii_lowercase().as_bytes()));
    }
    reply.array(libraries.len());
    for library in libraries {
        reply.map(3 + usize::from(with_code));
        let texts = ["library_name", library.name(), "engine", "LUA", "functions"];
        texts.iter().for_each(|text| reply.bulk(text));
        reply.array(library.functions().len());
        library.functions().for_each(|function| describe(&function, reply));
        if with_code {
            reply.bulk("library_code");
            reply.bulk(library.source());
        }
    }
    Ok(())
}

fn describe(function: &Function, reply: &mut Reply) {
    reply.map(3);
    ["name", &function.name, "description"].iter().for_each(|text| reply.bulk(text));
    reply.bulk_or_null(function.description.as_ref());
    reply.bulk("flags");
    reply.set(function.flags.spellings().count());
    function.flags.spellings().for_each(|flag| reply.status(flag));
}

fn stats(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    let running = cx.server.long_runs.oldest_call();
    if running.is_none() {
        cx.check_not_busy()?;
    }
    reply.map(2);
    reply.bulk("running_script");
    match running {
        None => reply.null(),
        Some((call, started)) => {
            reply.map(3);
            ["name", &call.name, "command"].iter().for_each(|text| reply.bulk(text));
            reply.array(call.words.len());
            call.words.iter().for_each(|word| reply.bulk(word));
            reply.bulk("duration_ms");
            reply.integer(cx.now.saturating_sub(started.as_millis() as u64) as i64);
        }
    }
    let (libraries, functions) = cx.server.functions.counts();
    reply.bulk("engines");
    reply.map(1);
    reply.bulk("LUA");
    reply.map(2);
    for (name, count) in [("libraries_count", libraries), ("functions_count", functions)] {
        reply.bulk(name);
        reply.count(count);
    }
    Ok(())
}

fn kill(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    cx.kill_long_runs(Runner::Function)?;
    reply.ok();
    Ok(())
}

/// The memory of scripts and functions, for INFO.
pub(in crate::families) fn info(cx: &Context, page: &mut Page) {
    let (scripts, script_bytes) = cx.server.scripts.size();
    let (libraries, functions) = cx.server.functions.counts();
    let source_bytes: usize = cx.server.functions.sources().iter().map(|it| it.len()).sum();
    let for_scripts = memory_in_use(Purpose::Scripts);
    let for_functions =
        memory_in_use(Purpose::StatelessFunctions) + memory_in_use(Purpose::StatefulFunctions);
    page.bytes("used_memory_lua", for_scripts);
    page.field("used_memory_vm_eval", for_scripts);
    page.field("used_memory_scripts_eval", script_bytes);
    page.field("number_of_cached_scripts", scripts);
    page.field("number_of_functions", functions);
    page.field("number_of_libraries", libraries);
    page.field("used_memory_vm_functions", for_functions);
    page.bytes("used_memory_vm_total", for_scripts + for_functions);
    page.field("used_memory_functions", source_bytes);
    page.bytes("used_memory_scripts", script_bytes + source_bytes);
}
