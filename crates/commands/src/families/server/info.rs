//! INFO.

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;

use potsherd_keyspace::Stats;

use super::REDIS_VERSION;
use super::memory::{Breakdown, databases, ratio};
use super::page::{Page, Reading};
use crate::families::rows::REPORT;
use crate::prelude::*;
use crate::state::{CommandSummary, Profile, Topic};
use crate::{Counter, Table, Waiter};

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("info", -1, info).anytime().acl(Categories::DANGEROUS).route(Route::Chosen(reach))
        .with(Flags::LONG_REPLY)
        .tips(REPORT)
        .doc("1.0.0", "[section...]", "Reports the server's state and statistics."),
];

struct Section {
    title: &'static str,
    /// Health checks ask for sections that do not, and then no other shard has to stop.
    needs_shards: bool,
    write: fn(&Context, &mut Page),
}

const SECTIONS: &[Section] = &[
    Section { title: "Server", needs_shards: false, write: server },
    Section { title: "Clients", needs_shards: false, write: clients },
    Section { title: "Memory", needs_shards: true, write: memory },
    Section { title: "Persistence", needs_shards: true, write: super::saving::info },
    Section { title: "Stats", needs_shards: true, write: stats },
    Section { title: "Replication", needs_shards: false, write: replication },
    Section { title: "CPU", needs_shards: false, write: cpu },
    Section { title: "Commandstats", needs_shards: true, write: commandstats },
    Section { title: "Errorstats", needs_shards: true, write: errorstats },
    Section { title: "Latencystats", needs_shards: true, write: latencystats },
    Section { title: "Cluster", needs_shards: false, write: cluster },
    Section { title: "Keyspace", needs_shards: true, write: keyspace },
    Section { title: "Shards", needs_shards: true, write: shards },
];

impl Section {
    fn page(&self, cx: &Context) -> Page {
        let mut page = Page::new(self.title);
        (self.write)(cx, &mut page);
        page
    }
}

impl Context<'_> {
    /// Every section of INFO, if every shard is in hand; if none is, those that need none.
    pub fn info_pages(&self) -> Vec<Page> {
        let is_possible = |section: &&Section| !section.needs_shards || !self.shards.is_empty();
        SECTIONS.iter().filter(is_possible).map(|section| section.page(self)).collect()
    }
}

fn chosen(args: Args<'_>) -> impl Iterator<Item = &'static Section> {
    SECTIONS.iter().filter(move |section| {
        let is_default = !matches!(section.title, "Commandstats" | "Latencystats");
        let names =
            [section.title, "all", "everything", if is_default { "default" } else { "all" }];
        let is_named = |arg: &[u8]| names.iter().any(|n| arg.eq_ignore_ascii_case(n.as_bytes()));
        (args.is_empty() && is_default) || args.iter().any(is_named)
    })
}

fn reach(args: &Args) -> Reach {
    if chosen(*args).any(|section| section.needs_shards) { Reach::All } else { Reach::Anywhere }
}

fn info(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let render = |section: &Section| section.page(cx).to_string();
    reply.verbatim(&chosen(*args).map(render).collect::<Vec<_>>().join("\r\n"));
    Ok(())
}

fn server(cx: &Context, page: &mut Page) {
    let facts = cx.server.host.facts();
    let uptime = cx.now.saturating_sub(cx.server.started) / 1000;
    page.state("redis_version", REDIS_VERSION);
    page.state("potsherd_version", env!("CARGO_PKG_VERSION"));
    page.state("redis_mode", cx.server.mode());
    page.field("os", facts.os);
    page.aside("arch_bits", usize::BITS);
    page.state("multiplexing_api", facts.driver);
    page.aside("process_id", facts.process_id);
    page.field("run_id", &cx.server.run_id);
    page.field("tcp_port", cx.settings.main_port());
    page.aside("server_time_usec", cx.server.host.now().as_micros());
    page.field("uptime_in_seconds", uptime);
    page.aside("uptime_in_days", uptime / 86_400);
    page.field("hz", cx.settings.hz);
    page.field("executable", facts.executable.display());
    page.field("config_file", facts.config_file.unwrap_or_default().display());
    page.field("shards", cx.server.placement.shards);
    page.field("shards_pinned", u8::from(facts.pinned));
}

fn clients(cx: &Context, page: &mut Page) {
    let clients = cx.server.clients();
    let count = |test: fn(&Profile) -> bool| clients.iter().filter(|c| test(&c.profile())).count();
    page.field("connected_clients", count(|profile| !profile.is_replica));
    page.field("maxclients", cx.settings.maxclients);
    page.field("blocked_clients", count(Profile::is_blocked));
    page.field("tracking_clients", count(|profile| profile.tracking.is_some()));
    page.field("pubsub_clients", count(Profile::is_subscribed));
    page.field("watching_clients", count(|profile| profile.watched_keys > 0));
    let waiters = Vec::from_iter(clients.iter().filter_map(|client| client.profile().waiting()));
    let keys = |test: fn(&Waiter) -> bool| {
        let keys = waiters.iter().filter(|waiter| test(waiter)).flat_map(|waiter| waiter.keys());
        keys.collect::<HashSet<_>>().len()
    };
    page.field("total_blocking_keys", keys(|_| true));
    page.field("total_blocking_keys_on_nokey", keys(Waiter::needs_its_keys));
}

fn memory(cx: &Context, page: &mut Page) {
    let memory = Breakdown::of(cx);
    let percent = |part, whole| format!("{:.2}%", 100.0 * ratio(part, whole));
    page.bytes("used_memory", memory.used);
    page.bytes("used_memory_rss", memory.resident);
    page.bytes("used_memory_peak", memory.peak);
    page.field("used_memory_peak_perc", percent(memory.used, memory.peak));
    page.field("used_memory_overhead", memory.used - memory.dataset);
    page.field("used_memory_dataset", memory.dataset);
    page.field("used_memory_dataset_perc", percent(memory.dataset, memory.used));
    page.bytes("used_memory_evictable", cx.shards.iter().map(|it| it.evictable_bytes()).sum());
    page.field("allocator_resident", memory.held_by_shards);
    page.bytes("total_system_memory", cx.server.host.facts().total_memory as usize);
    crate::families::scripting::functions::info(cx, page);
    page.bytes("maxmemory", cx.settings.maxmemory as usize);
    let room = cx.server.room_for_keys(cx.settings.maxmemory as usize, 0);
    page.bytes("maxmemory_for_keys", room);
    page.state("maxmemory_policy", cx.settings.maxmemory_policy);
    let fragmentation = ratio(memory.resident, memory.used);
    page.field("mem_fragmentation_ratio", format_args!("{fragmentation:.2}"));
    page.field("mem_fragmentation_bytes", memory.resident as i64 - memory.used as i64);
    page.field("mem_clients_normal", memory.clients);
    page.field("mem_statistics", cx.shards.iter().map(|it| it.statistics_bytes()).sum::<usize>());
    let pending: usize = cx.shards.iter().map(|shard| shard.freeing_objects()).sum();
    page.field("lazyfree_pending_objects", pending);
}

fn sum(cx: &Context, pick: fn(&Stats) -> u64) -> u64 {
    cx.shards.iter().map(|shard| pick(&shard.stats)).sum()
}

fn stats(cx: &Context, page: &mut Page) {
    for (name, counter) in [
        ("total_connections_received", Counter::Connections),
        ("total_commands_processed", Counter::Commands),
        ("total_net_input_bytes", Counter::BytesIn),
        ("total_net_output_bytes", Counter::BytesOut),
        ("rejected_connections", Counter::RejectedConnections),
        ("evicted_clients", Counter::EvictedClients),
        ("evicted_scripts", Counter::EvictedScripts),
        ("total_error_replies", Counter::Errors),
        ("acl_access_denied_auth", Counter::DeniedLogins),
        ("acl_access_denied_cmd", Counter::DeniedCommands),
        ("acl_access_denied_key", Counter::DeniedKeys),
        ("acl_access_denied_channel", Counter::DeniedChannels),
        ("client_query_buffer_limit_disconnections", Counter::QueryLimitDisconnections),
        ("client_output_buffer_limit_disconnections", Counter::OutputLimitDisconnections),
    ] {
        page.count(name, cx.server.total(counter));
    }
    let [commands, input, output] = cx.server.rates();
    page.aside("instantaneous_ops_per_sec", commands);
    page.aside("instantaneous_input_kbps", format_args!("{:.2}", input as f64 / 1024.0));
    page.aside("instantaneous_output_kbps", format_args!("{:.2}", output as f64 / 1024.0));
    cx.server.replication.describe_syncs(page);
    page.count("expired_keys", sum(cx, |stats| stats.expired));
    page.count("expired_subkeys", sum(cx, |stats| stats.expired_fields));
    let backlog: usize = cx.shards.iter().map(|shard| shard.expiry_backlog()).sum();
    page.field("expiry_backlog_keys", backlog);
    page.count("evicted_keys", sum(cx, |stats| stats.evicted));
    page.count("ttl_cleared_keys", sum(cx, |stats| stats.ttls_cleared));
    page.field("leased_keys", cx.shards.iter().map(|shard| shard.leases()).sum::<usize>());
    page.count("keyspace_hits", sum(cx, |stats| stats.hits));
    page.count("keyspace_misses", sum(cx, |stats| stats.misses));
    page.field("pubsub_channels", cx.server.channels.count(Topic::Channel));
    page.field("migrate_cached_sockets", cx.server.migrations.connections.load(Relaxed));
    page.field("pubsub_patterns", cx.server.channels.count(Topic::Pattern));
    page.field("pubsubshard_channels", cx.server.channels.count(Topic::ShardChannel));
    let tracked = cx.shards.iter().map(|shard| shard.tracked());
    page.field("tracking_total_keys", tracked.clone().map(|(keys, _)| keys).sum::<usize>());
    page.field("tracking_total_items", tracked.map(|(_, readers)| readers).sum::<usize>());
    let prefixes = cx.server.prefixes.members();
    let distinct: HashSet<_> = prefixes.iter().map(|(_, prefix)| prefix).collect();
    page.field("tracking_total_prefixes", distinct.len());
}

fn replication(cx: &Context, page: &mut Page) {
    cx.server.replication.describe(cx, page);
}

fn cpu(cx: &Context, page: &mut Page) {
    let usage = cx.server.host.usage();
    // No thread is the main one, so those fields are about the one that answers.
    for (name, time) in [
        ("used_cpu_sys", usage.system_time),
        ("used_cpu_user", usage.user_time),
        ("used_cpu_sys_main_thread", usage.thread_system_time),
        ("used_cpu_user_main_thread", usage.thread_user_time),
    ] {
        let seconds = format!("{:.6}", time.as_secs_f64());
        if name.ends_with("thread") { page.aside(name, seconds) } else { page.count(name, seconds) }
    }
}

fn commandstats(cx: &Context, page: &mut Page) {
    for command in Table::get().commands() {
        let CommandSummary { calls, rejected, failed, micros, .. } = cx.server.summary(command);
        if calls + rejected + failed > 0 {
            let each = format!("{:.2}", ratio(micros as usize, calls as usize));
            let readings = [
                ("calls", Reading::count(calls)),
                ("usec", Reading::count(micros)),
                ("usec_per_call", Reading::Aside(each)),
                ("rejected_calls", Reading::count(rejected)),
                ("failed_calls", Reading::count(failed)),
            ];
            page.row(("cmdstat_", "command"), command.name, readings);
        }
    }
}

fn errorstats(cx: &Context, page: &mut Page) {
    for (code, count) in cx.server.errors_by_code() {
        page.row(("errorstat_", "error"), code, [("count", Reading::count(count))]);
    }
}

fn latencystats(cx: &Context, page: &mut Page) {
    for command in Table::get().commands() {
        let summary = cx.server.summary(command);
        if !summary.shares.is_empty() {
            let readings = [("p50", 50.0), ("p99", 99.0), ("p99.9", 99.9)]
                .map(|(name, at)| (name, Reading::Plain(format!("{:.3}", summary.percentile(at)))));
            page.row(("latency_percentiles_usec_", "command"), command.name, readings);
        }
    }
}

fn cluster(cx: &Context, page: &mut Page) {
    page.field("cluster_enabled", u8::from(cx.server.cluster.is_some()));
    if let Some(topology) = cx.server.cluster.as_ref().map(crate::Cluster::topology) {
        page.field("cluster_members", topology.nodes.len());
        page.field("cluster_member_index", topology.index);
        page.field("cluster_epoch", topology.epoch);
        page.field("cluster_slots_owned", topology.owned_slots());
    }
}

fn keyspace(cx: &Context, page: &mut Page) {
    for (db, dicts) in databases(cx) {
        let keys: usize = dicts.iter().map(|dict| dict.len()).sum();
        let expires: usize = dicts.iter().map(|dict| dict.totals().volatile).sum();
        let deadlines: u128 = dicts.iter().map(|dict| dict.totals().deadlines).sum();
        let ttl = (deadlines / expires.max(1) as u128).saturating_sub(cx.now.into());
        let readings = [("keys", keys as u128), ("expires", expires as u128), ("avg_ttl", ttl)];
        page.row(("db", "db"), db, readings.map(|(name, value)| (name, Reading::plain(value))));
    }
}

fn shards(cx: &Context, page: &mut Page) {
    for shard in cx.shards.iter() {
        let Stats { hits, misses, expired, evicted, .. } = shard.stats;
        let expires: usize = shard.dicts().iter().map(|dict| dict.totals().volatile).sum();
        let commands = cx.server.counters(shard.index()).get(Counter::Commands);
        let readings = [
            ("keys", Reading::plain(shard.key_count())),
            ("expires", Reading::plain(expires)),
            ("used_memory", Reading::plain(shard.used_bytes())),
            ("keyspace_hits", Reading::count(hits)),
            ("keyspace_misses", Reading::count(misses)),
            ("expired_keys", Reading::count(expired)),
            ("evicted_keys", Reading::count(evicted)),
            ("commands_received", Reading::count(commands)),
        ];
        page.row(("shard", "shard"), shard.index(), readings);
    }
}
