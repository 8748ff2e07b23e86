//! Whole databases, the clock, and stopping.

use crate::prelude::*;

const DESTRUCTIVE: Categories = Categories::KEYSPACE.union(Categories::DANGEROUS);
const EVERYWHERE: Route = Route::EveryShard(Join::Agree);

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("dbsize", 1, dbsize).reads().fast().acl(Categories::KEYSPACE)
        .route(Route::EveryShard(Join::Sum))
        .doc("1.0.0", "", "Counts the keys in this database."),
    Command::new("flushdb", -1, flushdb).writes().acl(DESTRUCTIVE).route(EVERYWHERE)
        .doc("1.0.0", "[ASYNC | SYNC]", "Empties this database."),
    Command::new("flushall", -1, flushall).writes().acl(DESTRUCTIVE).route(EVERYWHERE)
        .doc("1.0.0", "[ASYNC | SYNC]", "Empties every database."),
    Command::new("swapdb", 3, swapdb).writes().fast().acl(DESTRUCTIVE).route(Route::ALL_SHARDS)
        .doc("4.0.0", "index1 index2", "Exchanges the contents of two databases."),
    Command::new("time", 1, time).anytime().fast().tips(&["nondeterministic_output"])
        .doc("2.6.0", "", "Gives the Unix time, as seconds and microseconds."),
    Command::new("shutdown", -1, shutdown).session()
        .with(Flags::ADMIN).with(Flags::NO_MULTI).with(Flags::ALLOW_BUSY)
        .doc("1.0.0", "[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]", "Stops the server."),
];

fn dbsize(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    reply.count(cx.shards.iter().map(|shard| cx.server.served_keys(shard, cx.db)).sum());
    Ok(())
}

/// Both modes detach the keys at once, and free their memory in the background.
pub(crate) fn check_flush_mode(mut args: Args) -> Result {
    match args.next_word().as_deref() {
        None | Some(b"SYNC" | b"ASYNC") if args.is_empty() => Ok(()),
        _ => Err(Error::Syntax),
    }
}

fn flushdb(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    check_flush_mode(*args)?;
    cx.shards.iter_mut().for_each(|shard| shard.flush(cx.db));
    cx.invalidate_everything();
    reply.ok();
    Ok(())
}

fn flushall(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    check_flush_mode(*args)?;
    for shard in cx.shards.iter_mut() {
        (0..cx.settings.databases).for_each(|db| shard.flush(db));
    }
    cx.invalidate_everything();
    reply.ok();
    Ok(())
}

fn swapdb(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    cx.refuse_in_cluster("SWAPDB")?;
    let is_malformed = |db: &Result<_>| !matches!(db, Ok(_) | Err(Error::NoSuchDb));
    let (first, second) = match (cx.parse_db(args.at(0)), cx.parse_db(args.at(1))) {
        (first, _) if is_malformed(&first) => return Err(Error::Plain("invalid first DB index")),
        (_, second) if is_malformed(&second) => {
            return Err(Error::Plain("invalid second DB index"));
        }
        (first, second) => (first?, second?),
    };
    cx.shards.iter_mut().for_each(|shard| shard.swap(first, second));
    cx.invalidate_everything();
    reply.ok();
    Ok(())
}

fn time(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    let now = cx.server.host.now();
    reply.array(2);
    reply.bulk(itoa::Buffer::new().format(now.as_secs()));
    reply.bulk(itoa::Buffer::new().format(now.subsec_micros()));
    Ok(())
}

fn shutdown(cx: &mut Context, args: &Args, _: &mut Reply) -> Result {
    const OPTIONS: [&[u8]; 5] = [b"SAVE", b"NOSAVE", b"FORCE", b"ABORT", b"NOW"];
    let words: Vec<_> = (0..args.len()).map(|index| args.word(index)).collect();
    let [save, nosave, force, abort, now] = OPTIONS.map(|name| words.iter().any(|w| **w == *name));
    let is_unknown = words.iter().any(|word| !OPTIONS.contains(&&**word));
    if is_unknown || (save && nosave) || (abort && (save || nosave || force || now)) {
        return Err(Error::Syntax);
    }
    if abort {
        return Err(Error::Plain("No shutdown in progress."));
    }
    if !nosave && cx.server.long_runs.is_busy(cx.now, cx.settings.busy_reply_threshold) {
        return Err(Error::Busy);
    }
    if save && !force {
        return Err(Error::Plain("This server keeps no snapshots. Use SHUTDOWN without SAVE."));
    }
    cx.session().closing = true;
    cx.server.host.shut_down();
    Ok(())
}
