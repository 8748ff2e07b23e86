//! Finding keys without knowing their names.

use core::fmt::NumBuffer;

use potsherd_keyspace::{Role, Shard};

use super::object::type_name;
use crate::families::cursors::{ScanOptions, parse_cursor};
use crate::families::rows::UNORDERED;
use crate::prelude::*;
use crate::{OwnedArgs, glob};

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("keys", 2, keys).reads().with(Flags::LONG_REPLY).acl(Categories::DANGEROUS)
        .route(Route::EveryShard(Join::Concatenate)).tips(UNORDERED)
        .doc("1.0.0", "pattern", "Lists every key that matches a pattern."),
    Command::new("scan", -2, scan).reads().with(Flags::LONG_REPLY).route(Route::Chosen(scan_reach))
        .tips(&["nondeterministic_output", "request_policy:special", "response_policy:special"])
        .doc("2.8.0", "cursor [MATCH pattern] [COUNT count] [TYPE type]",
            "Lists some keys, and gives the cursor for the next call."),
    Command::new("randomkey", 1, randomkey).reads().route(Route::ALL_SHARDS)
        .tips(&["request_policy:all_shards", "response_policy:special", "nondeterministic_output"])
        .doc("1.0.0", "", "Picks a key at random."),
];

/// A call passes over at least this many empty buckets of a shard, so a small table takes one call.
const MIN_BUCKETS: usize = 1024;

fn keys(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let (start, mut found) = (reply.mark(), 0);
    for (shard, dict) in cx.shards.iter().filter_map(|shard| Some((shard, shard.dict(cx.db)?))) {
        dict.for_each(|entry| {
            let name = entry.name();
            if shard.is_live(&entry)
                && glob::matches(args.at(0), name)
                && cx.server.serves_key(name)
            {
                reply.bulk(name);
                found += 1;
            }
        });
    }
    reply.array_since(start, found);
    Ok(())
}

/// A cursor is a shard's index above a position in that shard's table. The first call has every
/// shard in hand, so that it sees all of a small keyspace. Later calls disturb only one.
fn scan_reach(args: &Args) -> Reach {
    match parse_cursor(args.at(0)) {
        Ok(0) => Reach::All,
        Ok(cursor) => Reach::Shard((cursor >> 32) as usize),
        Err(_) => Reach::Anywhere,
    }
}

fn scan(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let mut cursor = parse_cursor(args.at(0))?;
    let ScanOptions { pattern, wanted_type, mut count, .. } =
        ScanOptions::parse(args.skip(1), None)?;
    let is_wanted = |entry: &Entry| {
        pattern.is_none_or(|pattern| glob::matches(pattern, entry.name()))
            && wanted_type.is_none_or(|name| name.eq_ignore_ascii_case(type_name(entry).as_bytes()))
            && cx.server.serves_key(entry.name())
    };

    let (mut names, mut expired) = (Vec::new(), OwnedArgs::default());
    for shard in cx.shards.iter() {
        if count == 0 || cursor >> 32 != shard.index() as u64 {
            continue;
        }
        let position = scan_shard(shard, cx.db, cursor as u32, &mut count, |entry| {
            match shard.is_live(&entry) {
                true => names.extend(is_wanted(&entry).then(|| entry.name())),
                false => expired.push(entry.name()),
            }
        });
        cursor = (shard.index() as u64 + u64::from(position == 0)) << 32 | u64::from(position);
    }
    let is_done = cursor >> 32 >= cx.server.placement.shards as u64;
    reply.array(2);
    reply.bulk((if is_done { 0 } else { cursor }).format_into(&mut NumBuffer::new()));
    reply.array(names.len());
    names.iter().for_each(|name| reply.bulk(name));
    // A lookup removes them. Some operators scan for just that.
    expired.view(&cx.server.placement.hasher).keys().for_each(|key| _ = cx.write(key));
    Ok(())
}

/// Visits keys until `count` is spent. Returns the next position, or zero at the end.
fn scan_shard<'a>(
    shard: &'a Shard,
    db: potsherd_keyspace::Db,
    mut position: u32,
    count: &mut usize,
    mut visit: impl FnMut(Entry<'a>),
) -> u32 {
    let Some(dict) = shard.dict(db) else { return 0 };
    for _ in 0..count.saturating_mul(10).max(MIN_BUCKETS) {
        position = dict.scan(position, |entry| {
            *count = count.saturating_sub(1);
            visit(entry);
        });
        if position == 0 || *count == 0 {
            break;
        }
    }
    position
}

fn randomkey(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    let (server, db) = (cx.server, cx.db);
    let len = |shard: &Shard| server.served_keys(shard, db);
    // A replica may have only expired keys, which it cannot remove.
    let mut tries = 0..if cx.role == Role::Replica { 1000 } else { usize::MAX };
    while let keys @ 1.. = cx.shards.iter().map(|shard| len(shard)).sum()
        && tries.next().is_some()
    {
        let mut skipped = cx.shards[0].random().usize(..keys);
        let chosen = cx
            .shards
            .iter_mut()
            .find(|shard| skipped.checked_sub(len(shard)).map(|rest| skipped = rest).is_none());
        // The shard's keys may all turn out to have expired.
        if let Some(name) =
            chosen.and_then(|shard| shard.random_key(db, |name| server.serves_key(name)))
        {
            reply.bulk(name);
            return Ok(());
        }
    }
    reply.null();
    Ok(())
}
