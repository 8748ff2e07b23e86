//! Whole databases, and the clock.

use core::fmt::NumBuffer;

use crate::families::rows::VARIES;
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
    Command::new("time", 1, time).anytime().fast().tips(VARIES)
        .doc("2.6.0", "", "Gives the Unix time, as seconds and microseconds."),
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
    cx.flush_all();
    // As in Redis, a crash must not bring the keys back.
    if cx.shards[0].index() == 0 && !cx.settings.save_points().is_empty() {
        cx.server.persistence.schedule_save();
    }
    reply.ok();
    Ok(())
}

impl Context<'_> {
    pub fn flush_all(&mut self) {
        for shard in self.shards.iter_mut() {
            (0..self.settings.databases).for_each(|db| shard.flush(db));
        }
        self.invalidate_everything();
    }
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
    cx.server.purges.swap(first, second);
    cx.invalidate_everything();
    reply.ok();
    Ok(())
}

fn time(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    reply_time(cx.server.host.now(), reply);
    Ok(())
}

pub(crate) fn reply_time(now: std::time::Duration, reply: &mut Reply) {
    reply.array(2);
    reply.bulk(now.as_secs().format_into(&mut NumBuffer::new()));
    reply.bulk(now.subsec_micros().format_into(&mut NumBuffer::new()));
}
