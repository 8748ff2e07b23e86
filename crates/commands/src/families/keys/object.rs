//! How a key is stored, and how it has been used.

use potsherd_resp::parse_integer;

use crate::families::rows::VARIES;
use crate::families::server::help;
use crate::prelude::*;

/// The longest string that Redis calls `embstr`.
const EMBEDDED: usize = 44;

const fn row(name: &'static str, handler: crate::command::Handler) -> Command {
    const KEY: &[KeySpec] = &[KeySpec::at(2, KeyUse::INSPECTS)];
    Command::new(name, 3, handler).reads().keys(KEY).tips(VARIES)
}

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::parent("object").doc("2.2.3", "", "Looks at how a key is stored and used."),
    row("object|encoding", encoding)
        .doc("2.2.3", "key", "Names the encoding that Redis would give the value."),
    row("object|idletime", idletime)
        .doc("2.2.3", "key", "Tells how many seconds ago a key was used."),
    row("object|freq", freq)
        .doc("4.0.0", "key", "Gives a key's logarithmic use counter, under an LFU policy."),
    row("object|refcount", refcount)
        .doc("2.2.3", "key", "Replies 1 for a key that exists, since keys share no values."),
    help("object|help"),
];

pub(super) fn type_name(entry: &Entry) -> &'static str {
    entry.kind().value_type().name()
}

pub(in crate::families) fn encoding_name(entry: &Entry) -> &'static str {
    match entry.kind().encoding() {
        Some(name) => name,
        None if parse_integer(entry.bytes()).is_some() => "int",
        None if entry.bytes().len() <= EMBEDDED => "embstr",
        None => "raw",
    }
}

fn encoding(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    reply.bulk_or_null(cx.inspect_quietly(args.key(0)).map(|entry| encoding_name(&entry)));
    Ok(())
}

fn idletime(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let access = cx.shard_of(args.key(0)).access();
    match cx.inspect_quietly(args.key(0)) {
        None => reply.null(),
        Some(_) if access.counts_frequency() => {
            return Err(untracked("is selected, idle time"));
        }
        Some(entry) => reply.integer(access.idle_seconds(entry.access()).into()),
    }
    Ok(())
}

fn freq(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let access = cx.shard_of(args.key(0)).access();
    match cx.inspect_quietly(args.key(0)) {
        None => reply.null(),
        Some(_) if !access.counts_frequency() => {
            return Err(untracked("is not selected, access frequency"));
        }
        Some(entry) => reply.integer(access.frequency(entry.access()).into()),
    }
    Ok(())
}

fn untracked(what: &str) -> Error {
    Error::Worded(format!(
        "An LFU maxmemory policy {what} not tracked. Please note that when switching between \
         policies at runtime LRU and LFU data will take some time to adjust."
    ))
}

fn refcount(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    match cx.inspect_quietly(args.key(0)) {
        Some(_) => reply.count(1),
        None => reply.null(),
    }
    Ok(())
}
