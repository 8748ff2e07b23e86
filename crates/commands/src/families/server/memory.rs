//! MEMORY: where the bytes are.

use std::sync::atomic::Ordering::Relaxed;

use potsherd_store::Dict;

use super::help;
use crate::families::rows::{ON_ALL_PRIMARIES, REPORT};
use crate::prelude::*;

/// MEMORY DOCTOR remarks on no less than this.
const NOTABLE_BYTES: usize = 32 << 20;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::parent("memory").doc("4.0.0", "", "Reports on memory."),
    Command::new("memory|usage", -3, usage).reads().keys(&[KeySpec::at(2, KeyUse::INSPECTS)])
        .doc("4.0.0", "key [SAMPLES count]", "Counts the bytes that a key and its value take."),
    Command::new("memory|stats", 2, stats).route(Route::ALL_SHARDS).tips(REPORT)
        .doc("4.0.0", "", "Breaks down the server's memory."),
    Command::new("memory|doctor", 2, doctor).route(Route::ALL_SHARDS).tips(REPORT)
        .doc("4.0.0", "", "Says what is amiss with the server's memory, if anything is."),
    Command::new("memory|malloc-stats", 2, malloc_stats).route(Route::ALL_SHARDS).tips(REPORT)
        .doc("4.0.0", "", "Shows what each shard uses and holds, and what the process does."),
    Command::new("memory|purge", 2, purge)
        .tips(ON_ALL_PRIMARIES)
        .doc("4.0.0", "", "Has the allocator give free memory back to the system."),
    help("memory|help"),
];

/// The whole server's memory, in bytes. It needs every shard in hand.
pub(super) struct Breakdown {
    pub(super) used: usize,
    pub(super) peak: usize,
    pub(super) dataset: usize,
    pub(super) clients: usize,
    /// What the shards hold of the system's memory, free slots included.
    pub(super) held_by_shards: usize,
    pub(super) resident: usize,
}

impl Breakdown {
    pub(super) fn of(cx: &Context) -> Self {
        let clients = cx.server.client_bytes();
        let used = clients + cx.shards.iter().map(|shard| shard.used_bytes()).sum::<usize>();
        Self {
            used,
            peak: cx.server.peak_memory.fetch_max(used, Relaxed).max(used),
            dataset: cx.shards.iter().flat_map(|s| s.dicts()).map(|d| d.totals().bytes).sum(),
            clients,
            held_by_shards: cx.shards.iter().map(|shard| shard.resident_bytes()).sum(),
            resident: cx.server.host.resident_bytes(),
        }
    }
}

pub(super) fn ratio(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// Each database that has keys, with its slice on every shard.
pub(super) fn databases<'a>(cx: &'a Context) -> impl Iterator<Item = (u16, Vec<&'a Dict>)> {
    let slices = |db| (db, cx.shards.iter().filter_map(|shard| shard.dict(db)).collect::<Vec<_>>());
    let all = (0..cx.settings.databases).map(slices).take_while(|(_, dicts)| !dicts.is_empty());
    all.filter(|(_, dicts)| dicts.iter().any(|dict| !dict.is_empty()))
}

/// The count is exact, so SAMPLES changes nothing.
fn usage(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let mut options = args.skip(1);
    while let Some(word) = options.next_word() {
        if *word != *b"SAMPLES" || options.next_integer()? < 0 {
            return Err(Error::Syntax);
        }
    }
    match cx.peek(args.key(0)) {
        Some(entry) => reply.count(entry.cost()),
        None => reply.null(),
    }
    Ok(())
}

fn stats(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    let memory = Breakdown::of(cx);
    let databases: Vec<_> = databases(cx).collect();
    let keys: usize = cx.shards.iter().map(|shard| shard.key_count()).sum();
    let counts = [
        ("peak.allocated", memory.peak),
        ("total.allocated", memory.used),
        ("clients.normal", memory.clients),
        ("overhead.total", memory.used - memory.dataset),
        ("keys.count", keys),
        ("keys.bytes-per-key", memory.used.checked_div(keys).unwrap_or(0)),
        ("dataset.bytes", memory.dataset),
        ("allocator.resident", memory.held_by_shards),
        ("fragmentation.bytes", memory.resident.saturating_sub(memory.used)),
    ];
    let ratios = [
        ("dataset.percentage", 100.0 * ratio(memory.dataset, memory.used)),
        ("peak.percentage", 100.0 * ratio(memory.used, memory.peak)),
        ("fragmentation", ratio(memory.resident, memory.used)),
    ];
    reply.map(counts.len() + databases.len() + ratios.len());
    for (name, count) in counts {
        reply.bulk(name);
        reply.count(count);
    }
    for (db, dicts) in databases {
        reply.bulk(format!("db.{db}"));
        reply.map(2);
        reply.bulk("overhead.hashtable.main");
        reply.count(dicts.iter().map(|dict| dict.table_bytes()).sum());
        // Deadlines lie in the entries, and need no table of their own.
        reply.bulk("overhead.hashtable.expires");
        reply.count(0);
    }
    for (name, ratio) in ratios {
        reply.bulk(name);
        reply.double(ratio);
    }
    Ok(())
}

fn doctor(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    let Breakdown { used, peak, clients, held_by_shards, resident, .. } = Breakdown::of(cx);
    let for_keys = used - clients;
    let fullest = cx.shards.iter().map(|shard| shard.used_bytes()).max().unwrap_or(0);
    let suspects = [
        (clients, "are in clients' buffers. CLIENT LIST shows whose."),
        (
            held_by_shards.saturating_sub(for_keys),
            "lie free among the keys, until compaction returns them.",
        ),
        (
            resident.saturating_sub(held_by_shards + clients),
            "are held for something other than keys or clients, such as Lua or the replication backlog.",
        ),
        (peak - used, "more were in use at the peak. Allow for that in maxmemory."),
        (
            fullest.saturating_sub(for_keys / cx.shards.len()),
            "more than the mean are on one shard. Look for huge keys, or a shared hash tag.",
        ),
    ];
    let notable = suspects.iter().filter(|(bytes, _)| *bytes > NOTABLE_BYTES.max(for_keys / 4));
    let report: String =
        notable.map(|(bytes, what)| format!("{} MiB {what}\n", bytes >> 20)).collect();
    reply.verbatim(if report.is_empty() { "Nothing is amiss with memory.\n" } else { &report });
    Ok(())
}

fn malloc_stats(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    let line = |name: String, used, held| format!("{name}: used={used} resident={held}\n");
    let shards = cx
        .shards
        .iter()
        .map(|it| line(format!("shard{}", it.index()), it.used_bytes(), it.resident_bytes()));
    let Breakdown { used, resident, .. } = Breakdown::of(cx);
    reply.verbatim(&String::from_iter(shards.chain([line("process".into(), used, resident)])));
    Ok(())
}

fn purge(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    cx.server.host.release_free_memory();
    reply.ok();
    Ok(())
}
