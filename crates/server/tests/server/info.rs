//! INFO and MEMORY report what happened, summed over shards.

use potsherd_harness::Client;

use crate::MIB;
use crate::support::{Talk, eventually, notation, on_each_server, on_each_setup};

fn sections(client: &mut Client, command: &str) -> Vec<String> {
    client
        .text(command)
        .lines()
        .filter_map(|line| line.strip_prefix("# "))
        .map(Into::into)
        .collect()
}

#[track_caller]
fn check_fields(client: &mut Client, patterns: &[&str]) {
    let info = client.text("INFO everything");
    for pattern in patterns {
        let (name, _) = pattern.split_once(':').unwrap();
        let line = info.lines().find(|line| line.split(':').next() == Some(name));
        assert!(
            line.is_some_and(|line| notation::matches(pattern, line)),
            "{line:?} for {pattern}"
        );
    }
}

#[test]
fn sections_are_chosen_by_name() {
    on_each_server("", |_, client| {
        let default = sections(client, "INFO");
        for name in ["Server", "Clients", "Memory", "Persistence", "Stats", "Replication", "CPU"]
            .into_iter()
            .chain(["Cluster", "Keyspace"])
        {
            assert!(default.iter().any(|section| section == name), "no {name} in {default:?}");
            assert_eq!(sections(client, &format!("INFO {name}")), [name]);
        }
        assert_eq!(sections(client, "INFO keyspace SERVER nonsense"), ["Server", "Keyspace"]);
    });
}

#[test]
fn the_fields_that_clients_and_dashboards_read_are_there() {
    on_each_server("--maxmemory 64mb --maxmemory-policy allkeys-lru", |server, client| {
        check_fields(
            client,
            &[
                &format!("process_id:{}", server.pid()),
                &format!("tcp_port:{}", server.port()),
                "redis_mode:standalone",
                "arch_bits:<32..64>",
                "uptime_in_seconds:<0..60>",
                "role:master",
                "loading:0",
                "cluster_enabled:0",
                "connected_clients:<1..2>",
                "blocked_clients:0",
                "used_memory:<1..>",
                "used_memory_human:<*>",
                "used_memory_rss:<1000000..>",
                "used_memory_peak:<1..>",
                "mem_fragmentation_ratio:<0..>.<0..99>",
                "maxmemory:67108864",
                "maxmemory_human:64.00M",
                "maxmemory_policy:allkeys-lru",
                "total_connections_received:<2..>",
                "instantaneous_ops_per_sec:<0..>",
                "expired_keys:0",
                "evicted_keys:0",
                "redis_version:7.4.0",
                &format!("potsherd_version:{}", env!("CARGO_PKG_VERSION")),
            ],
        );
        assert_eq!(client.info_field("run_id").unwrap().len(), 40);
    });
}

#[test]
fn counters_add_up_and_reset() {
    on_each_server("", |_, client| {
        client.check("CONFIG RESETSTAT", "+OK");
        client.load((0..100).map(|key| format!("SET k{key} v")));
        client.load((0..130).map(|key| format!("GET k{key}")));
        client.run("MGET k1 k2 k3 k4 none");
        check_fields(
            client,
            &[
                "keyspace_hits:104",
                "keyspace_misses:31",
                "total_commands_processed:<231..233>",
                "total_net_input_bytes:<5000..7000>",
                "total_net_output_bytes:<1300..1500>",
            ],
        );
        client.check("CONFIG RESETSTAT", "+OK");
        check_fields(client, &["keyspace_hits:0", "total_commands_processed:<0..2>"]);
    });
}

#[test]
fn keyspace_lists_the_databases_in_use() {
    on_each_server("", |_, client| {
        client.load((0..30).map(|key| format!("SET k{key} v")));
        client.load((0..10).map(|key| format!("EXPIRE k{key} 1000")));
        client.check("MOVE k29 3", "1");
        check_fields(client, &["db3:keys=1,expires=0,avg_ttl=0<*>"]);
        check_fields(client, &["db0:keys=29,expires=10,avg_ttl=<0..1000000><*>"]);
        assert_eq!(client.text("INFO keyspace").matches("db").count(), 2);
    });
}

#[test]
fn each_shard_has_a_line_and_a_share_of_the_keys() {
    on_each_setup(|setup| {
        let server = setup.builder().start().unwrap();
        let client = &mut server.client().unwrap();
        client.load((0..3000).map(|key| format!("SET k{key} v EX 1000")));
        let keys_of = |shard| {
            let line = client.info_field(&format!("shard{shard}")).unwrap();
            let keys: usize = line.split(['=', ',']).nth(1).unwrap().parse().unwrap();
            let pattern = format!("keys=<500..>,expires={keys},used_memory=<1..><*>");
            assert!(notation::matches(&pattern, &line), "{line}");
            keys
        };
        assert_eq!((0..setup.shards).map(keys_of).sum::<usize>(), 3000);
        assert_eq!(sections(client, "INFO shards"), ["Shards"]);
        let api = client.info_field("multiplexing_api").unwrap();
        assert!(api == "epoll" || (api == "io_uring" && setup.io == "auto"), "{api}");
    });
}

#[test]
fn used_memory_follows_the_data() {
    on_each_server("", |_, client| {
        let empty = client.stat("used_memory");
        client.load((0..10_000).map(|key| format!("SET k{key} <1000*x>")));
        let grown = client.stat("used_memory") - empty;
        assert!((9_900_000..14_000_000).contains(&grown), "{grown}");
        let stats = client.run("MEMORY STATS");
        assert_eq!(stats.field("keys.count").unwrap().as_integer(), Some(10_000));
        assert!(stats.field("total.allocated").unwrap().as_integer() > Some(10_000_000));
        client.check("FLUSHALL", "+OK");
        eventually("it is free again", || client.stat("used_memory") < empty + MIB);
    });
}

#[test]
fn used_memory_counts_client_buffers() {
    on_each_server("", |server, observer| {
        let idle = observer.stat("used_memory");
        let mut client = server.client().unwrap();
        client
            .send_raw(format!("*2\r\n$4\r\nECHO\r\n$9000000\r\n{}", "x".repeat(8 << 20)))
            .unwrap();
        eventually("the buffer counts", || observer.stat("used_memory") > idle + 7 * MIB);
        drop(client);
        eventually("the buffer is free", || observer.stat("used_memory") < idle + MIB);
    });
}
