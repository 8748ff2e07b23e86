//! Removing, testing, renaming and copying keys.

use super::object::type_name;
use crate::families::rows::{INSPECTS, READS_AND_UPDATES};
use crate::prelude::*;

const ALL_REMOVED: &[KeySpec] = &[KeySpec::rest(1, KeyUse::REMOVES)];
const ALL_INSPECTED: &[KeySpec] = &[KeySpec::rest(1, KeyUse::INSPECTS)];
const COUNTS: Route = Route::PerKey(Join::Sum);

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("del", -2, del).writes().keys(ALL_REMOVED).route(COUNTS)
        .doc("1.0.0", "key...", "Removes keys, and counts those that existed."),
    Command::new("unlink", -2, del).writes().fast().keys(ALL_REMOVED).route(COUNTS)
        .doc("4.0.0", "key...", "The same as DEL, which never waits for memory to be freed."),
    Command::new("exists", -2, exists).reads().fast().keys(ALL_INSPECTED).route(COUNTS)
        .doc("1.0.0", "key...", "Counts how many of the keys exist."),
    Command::new("touch", -2, touch).reads().fast().keys(ALL_INSPECTED).route(COUNTS)
        .doc("3.2.1", "key...", "Marks keys as just used, and counts those that exist."),
    Command::new("type", 2, type_of).reads().fast().keys(INSPECTS)
        .doc("1.0.0", "key", "Names the type of a key's value."),
    Command::new("rename", 3, rename).writes().quick()
        .keys(&[KeySpec::first(KeyUse::TAKES), KeySpec::at(2, KeyUse::OVERWRITES)])
        .doc("1.0.0", "key newkey", "Moves a value and its deadline to another key."),
    Command::new("renamenx", 3, renamenx).writes().fast()
        .keys(&[KeySpec::first(KeyUse::TAKES), KeySpec::at(2, KeyUse::CREATES)])
        .doc("1.0.0", "key newkey", "Moves a value and its deadline to a key that is not in use."),
    Command::new("copy", -3, copy).stores().with(Flags::AMPLIFIES)
        .keys(&[KeySpec::first(KeyUse::READS), KeySpec::at(2, KeyUse::OVERWRITES)])
        .doc("6.2.0", "source destination [DB index] [REPLACE]",
            "Copies a value and its deadline to another key."),
    Command::new("move", 3, move_to_db).writes().fast()
        .keys(READS_AND_UPDATES)
        .doc("1.0.0", "key index", "Moves a key to another database, unless it is in use there."),
];

fn del(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    reply.count(args.keys().filter(|key| cx.write(*key).delete()).count());
    Ok(())
}

fn exists(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    reply.count(args.keys().filter(|key| cx.inspect(*key).is_some()).count());
    Ok(())
}

/// CLIENT NO-TOUCH does not apply to this.
fn touch(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let db = cx.db;
    reply.count(args.keys().filter(|key| cx.shard_of(*key).read(db, *key, true).is_some()).count());
    Ok(())
}

fn type_of(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    reply.word(cx.inspect(args.key(0)).map_or("none", |entry| type_name(&entry)));
    Ok(())
}

fn rename(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    rename_key(cx, args.key(0), args.key(1), true)?;
    reply.ok();
    Ok(())
}

fn renamenx(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    reply.flag(rename_key(cx, args.key(0), args.key(1), false)?);
    Ok(())
}

fn rename_key(cx: &mut Context, from: Key, to: Key, replace: bool) -> Result<bool> {
    if !cx.write(from).exists() {
        return Err(Error::NoSuchKey);
    }
    if from.name == to.name || (!replace && cx.write(to).exists()) {
        return Ok(false);
    }
    Ok(relocate(cx, from, (cx.db, to), ["rename_from", "rename_to"]))
}

fn move_to_db(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    cx.refuse_in_cluster("MOVE")?;
    let (key, db) = (args.key(0), cx.parse_db(args.at(1))?);
    if db == cx.db {
        return Err(Error::SameObject);
    }
    let is_free = !cx.write_in(db, key).exists();
    reply.flag(is_free && relocate(cx, key, (db, key), ["move_from", "move_to"]));
    Ok(())
}

/// Returns whether there was a value to move.
fn relocate(
    cx: &mut Context,
    from: Key,
    (db, to): (potsherd_keyspace::Db, Key),
    events: [&'static str; 2],
) -> bool {
    let mut source = cx.write(from);
    let deadline = source.deadline();
    let Some(value) = source.take() else { return false };
    source.notify(EventClass::Generic, events[0]);
    let mut destination = cx.write_in(db, to);
    destination.put_as_new(value, deadline);
    destination.notify(EventClass::Generic, events[1]);
    true
}

fn copy(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (mut options, mut db, mut replace) = (args.skip(2), cx.db, false);
    while let Some(word) = options.next_word() {
        match &*word {
            b"REPLACE" => replace = true,
            b"DB" => db = cx.parse_db(options.next_value()?)?,
            _ => return Err(Error::Syntax),
        }
    }
    let (from, to) = (args.key(0), args.key(1));
    if db == cx.db && from.name == to.name {
        return Err(Error::SameObject);
    }
    let copy = cx.read(from).map(|entry| (entry.to_value(), entry.deadline()));
    let mut destination = cx.write_in(db, to);
    let copy = copy.filter(|_| replace || !destination.exists());
    reply.flag(copy.is_some());
    if let Some((value, deadline)) = copy {
        destination.put_as_new(value, deadline);
        destination.notify(EventClass::Generic, "copy_to");
    }
    Ok(())
}
