//! EVAL and SCRIPT, and what they share with functions.

mod cache;
mod calls;
mod catalog;
pub(super) mod functions;
mod generation;
mod long_runs;
mod route;
mod slots;

use std::rc::Rc;
use std::sync::Arc;

pub(crate) use cache::ScriptCache;
pub use calls::Overseer;
pub use catalog::{Catalog, Libraries};
pub use long_runs::LongRuns;
use potsherd_script::{Flags as Shebang, Function, Invocation, Script};

use self::cache::{Cached, Retention};
use self::calls::Calls;
use self::long_runs::Runner;
use self::slots::SlotRule;
use super::rows::{ON_ALL_NODES, ON_ANY_PRIMARY};
use super::server::{check_flush_mode, help};
use crate::Server;
use crate::prelude::*;

const EVAL: Flags =
    Flags::NOSCRIPT.union(Flags::STALE).union(Flags::SKIP_MONITOR).union(Flags::NO_MANDATORY_KEYS);
const WRITTEN: &[KeySpec] = &[KeySpec::counted(2, 1, KeyUse::READS_AND_UPDATES)];
const READ: &[KeySpec] = &[KeySpec::counted(2, 1, KeyUse::READS)];
const WITH_BODY: &str = "script numkeys [key...] [arg...]";
const WITH_DIGEST: &str = "sha1 numkeys [key...] [arg...]";

const fn evaluator(name: &'static str, source: Source) -> Command {
    Command::new(name, -3, eval).with(EVAL).route(Route::Script(source))
}

const fn subcommand(name: &'static str, arity: i32, handler: crate::command::Handler) -> Command {
    Command::new(name, arity, handler).with(Flags::NOSCRIPT).route(Route::Session)
}

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    evaluator("eval", Source::Body).with(Flags::FEEDS).keys(WRITTEN)
        .doc("2.6.0", WITH_BODY, "Runs a Lua script as one atomic step."),
    evaluator("evalsha", Source::Digest).with(Flags::FEEDS).keys(WRITTEN)
        .doc("2.6.0", WITH_DIGEST, "Runs a cached script."),
    evaluator("eval_ro", Source::Body).reads().keys(READ)
        .doc("7.0.0", WITH_BODY, "Runs a Lua script that may not write."),
    evaluator("evalsha_ro", Source::Digest).reads().keys(READ)
        .doc("7.0.0", WITH_DIGEST, "Runs a cached script that may not write."),
    Command::parent("script").doc("2.6.0", "", "Manages scripts."),
    subcommand("script|load", 3, load).with(Flags::STALE).tips(ON_ALL_NODES)
        .doc("2.6.0", "script", "Caches a script until the next flush, and gives its SHA-1."),
    subcommand("script|exists", -3, exists)
        .tips(&["request_policy:all_shards", "response_policy:agg_logical_and"])
        .doc("2.6.0", "sha1...", "Says which of the scripts are cached."),
    subcommand("script|flush", -2, flush).tips(ON_ALL_NODES)
        .doc("2.6.0", "[ASYNC | SYNC]", "Empties the script cache."),
    subcommand("script|kill", 2, kill).with(Flags::ALLOW_BUSY)
        .tips(ON_ANY_PRIMARY)
        .doc("2.6.0", "", "Stops the long scripts that have not written."),
    subcommand("script|debug", 3, debug)
        .doc("3.2.0", "(YES | SYNC | NO)", "Takes only NO, since there is no Lua debugger."),
    help("script|help"),
];

/// What a command's first argument says of its script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Body,
    Digest,
    Function,
}

#[derive(Clone, Copy)]
enum Program<'a> {
    Script(&'a Arc<Script>),
    /// With all the arguments of its FCALL.
    Function(&'a Function, &'a Args<'a>),
}

impl Source {
    pub(crate) fn declares_no_writes(self, text: &[u8], server: &Server) -> bool {
        let flags = match self {
            Self::Body => Shebang::declared_by(text),
            Self::Digest => server.scripts.find(text).and_then(|cached| cached.script().flags()),
            Self::Function => server.functions.find(text).map(|listed| listed.function.flags),
        };
        flags.is_some_and(|flags| flags.contains(Shebang::NO_WRITES))
    }

    #[inline]
    fn find(self, cx: &Context, text: &[u8]) -> Result<Rc<Cached>> {
        match self {
            Self::Body => cx.server.scripts.load(text, Retention::WhileUsed, cx.counters),
            _ => cx.server.scripts.find(text).ok_or(Error::NoScript),
        }
    }
}

/// The keys and the other arguments.
#[inline]
fn split_inputs<'a>(args: &Args<'a>) -> Result<(Args<'a>, Args<'a>)> {
    let inputs = args.skip(2);
    match usize::try_from(args.integer(1)?) {
        Ok(keys) if keys <= inputs.len() => Ok((inputs.take(keys), inputs.skip(keys))),
        Ok(_) => Err(Error::Plain("Number of keys can't be greater than number of args")),
        Err(_) => Err(Error::Plain("Number of keys can't be negative")),
    }
}

fn eval(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let Route::Script(source) = cx.command.route else { unreachable!("its row says so") };
    if source == Source::Digest && args.at(0).len() != size_of::<potsherd_script::Digest>() {
        return Err(Error::NoScript);
    }
    let inputs = split_inputs(args)?;
    let cached = source.find(cx, args.at(0))?;
    run(cx, Program::Script(cx.server.scripts.mark_used(&cached)), inputs, reply)
}

#[inline]
fn run<'a>(
    cx: &mut Context,
    program: Program,
    (keys, arguments): (Args<'a>, Args<'a>),
    reply: &mut Reply,
) -> Result {
    let flags = match program {
        Program::Script(script) => script.flags(),
        Program::Function(function, _) => Some(function.flags),
    };
    let slots = cx.server.cluster.as_ref().map(|it| SlotRule::new(it, flags, keys)).transpose()?;
    let declares = |flag| flags.is_some_and(|flags| flags.contains(flag));
    let is_read_only = cx.command.flags.contains(Flags::READONLY);
    let declares_writes = flags.is_some() && !declares(Shebang::NO_WRITES);
    if is_read_only && declares_writes {
        return Err(Error::Plain("Can not execute a script with write flag using *_ro command."));
    }
    let mut needs = if declares_writes { Flags::WRITE } else { Flags::empty() };
    needs.set(Flags::STALE, declares(Shebang::ALLOW_STALE));
    cx.server.replication.admit(needs, cx.settings)?;
    if declares_writes && cx.server.persistence.refuses_writes(cx.settings) {
        return Err(Error::CannotSave);
    }
    let may_write = !is_read_only && !declares(Shebang::NO_WRITES);
    let lacks_memory = may_write && !calls::has_memory(cx) && !declares(Shebang::ALLOW_OOM);
    if lacks_memory && declares_writes {
        return Err(Error::OutOfMemory);
    }
    let memory = cx.settings.script_max_memory as usize;
    let invocation = Invocation { keys: keys.iter(), arguments: arguments.iter(), memory };
    let (start, mut calls) = (reply.mark(), Calls::new(cx, program, may_write, lacks_memory));
    calls.slots = slots;
    let outcome = match program {
        Program::Script(script) => script.run(invocation, &mut calls, reply),
        Program::Function(function, _) => function.run(invocation, &mut calls, reply),
    };
    if let Err(error) = outcome {
        reply.truncate(start);
        reply.error(error);
    }
    reply.error_since(start).inspect(|error| calls.count_failure(error));
    Ok(())
}

fn load(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let cached = cx.server.scripts.load(args.at(0), Retention::UntilFlushed, cx.counters)?;
    reply.bulk(cached.script().digest());
    Ok(())
}

fn exists(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    reply.array(args.len());
    args.iter().for_each(|digest| reply.flag(cx.server.scripts.find(digest).is_some()));
    Ok(())
}

fn flush(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    check_flush_mode(*args).or(Err(Error::Plain("SCRIPT FLUSH only support SYNC|ASYNC option")))?;
    cx.server.scripts.flush();
    reply.ok();
    Ok(())
}

fn kill(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    cx.kill_long_runs(Runner::Script)?;
    reply.ok();
    Ok(())
}

fn debug(_: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    match &*args.word(0) {
        b"NO" => reply.ok(),
        b"YES" | b"SYNC" => return Err(Error::Plain("This server has no Lua debugger")),
        _ => return Err(Error::Plain("Use SCRIPT DEBUG YES/SYNC/NO")),
    }
    Ok(())
}

impl Server {
    /// Lets go of what this thread holds of scripts and libraries that have gone.
    pub fn tidy_scripts(&self) {
        self.scripts.tidy();
        self.functions.tidy();
    }
}
