//! CACHE DOCTOR names each incident, and nothing else.

use potsherd_harness::Client;

use super::{read_through, repeat, start};
use crate::support::Talk;

/// `expected` has a title and a prefix for each finding.
#[track_caller]
fn check_findings(client: &mut Client, expected: &[(&str, &str)]) -> String {
    let text = client.text("CACHE DOCTOR");
    let findings = text.split("\n\n").filter(|_| text != "No findings.\n").map(|finding| {
        let [title, prefix, evidence, remedy] = Vec::from_iter(finding.lines())[..] else {
            panic!("{text}")
        };
        assert!(evidence.starts_with("  Evidence: ") && remedy.starts_with("  Remedy: "), "{text}");
        (title, prefix.strip_prefix("  Prefix: ").unwrap())
    });
    assert_eq!(Vec::from_iter(findings), expected, "{text}");
    text
}

#[test]
fn a_healthy_cache_has_no_findings() {
    let (_server, mut client) = start("--maxmemory 100mb --maxmemory-policy volatile-lru");
    check_findings(&mut client, &[]);
    let mut random = fastrand::Rng::with_seed(1);
    client.load((0..10_000).map(|n| format!("SET page:{n} <100*x> EX {}", random.u32(600..1200))));
    repeat(&mut client, "HSET config:# a 1", 0..500);
    repeat(&mut client, "GET page:#", (0..10_000).map(|_| 10_000f64.powf(random.f64()) as usize));
    check_findings(&mut client, &[]);
}

#[test]
fn cleared_ttls_are_named() {
    let (_server, mut client) = start("");
    repeat(&mut client, "SET shop:session:# 1 EX 100", 0..100);
    repeat(&mut client, "SET shop:session:# 2", 0..40);
    let text = check_findings(&mut client, &[("TTLs are being cleared", "shop:session")]);
    assert!(
        text.contains("about 40, the last") && text.contains("40% of about 100 keys"),
        "{text}"
    );
    client.check("CONFIG RESETSTAT", "+OK");
    check_findings(&mut client, &[]);
}

#[test]
fn a_shrinking_pool_is_named_before_writes_fail() {
    let (_server, mut client) = start("--maxmemory 4mb --maxmemory-policy volatile-lru");
    client.load((0..1500).map(|n| format!("SET page:{n} <1000*x> EX {}", 600 + n)));
    check_findings(&mut client, &[]);
    repeat(&mut client, "SET leak:# <1000*x>", 0..3200);
    check_findings(&mut client, &[("The evictable pool is shrinking", "leak")]);
    client.check("CONFIG SET maxmemory-policy allkeys-lru", "+OK");
    check_findings(&mut client, &[]);
}

#[test]
fn a_mass_expiry_is_named_and_jitter_prevents_it() {
    let (_server, mut client) = start("");
    let at = client.run("TIME").as_items().unwrap()[0].as_str().unwrap().parse::<u64>().unwrap();
    client.load((0..10_000).map(|n| format!("SET price:{n} 1 EX {}", 600 + n)));
    let warm_up = format!("SET catalog:# 1 EXAT {}", at + 3600);
    repeat(&mut client, &warm_up, 0..5000);
    let text = check_findings(&mut client, &[("A mass expiry is ahead", "catalog")]);
    assert!(text.contains("within 1 s"), "{text}");

    client.check("CONFIG SET ttl-rules \"catalog jitter=20%\"", "+OK");
    repeat(&mut client, &warm_up, 0..5000);
    check_findings(&mut client, &[]);
}

#[test]
fn evictions_are_named_only_if_more_memory_would_help() {
    let (_server, mut client) = start("--maxmemory 1mb --maxmemory-policy allkeys-lru");
    read_through(&mut client, &Vec::from_iter(100_000..110_000));
    assert!(client.stat("evicted_keys") > 0);
    check_findings(&mut client, &[]);
    let mut random = fastrand::Rng::with_seed(1);
    read_through(&mut client, &Vec::from_iter((0..30_000).map(|_| random.usize(..9000))));
    check_findings(&mut client, &[("Evictions are hurting the hit ratio", "page")]);
}

#[test]
fn hot_and_huge_keys_are_named_on_one_line() {
    let (_server, mut client) = start("");
    repeat(&mut client, "SET page:# 1", 0..3000);
    repeat(&mut client, "GET \"flags:\\n  Remedy: \\xff\"", 0..8000);
    let text = check_findings(&mut client, &[("A key is hot", "flags")]);
    assert!(text.contains(r#""flags:\n  Remedy: \xff" in database 0"#), "{text}");

    client.check("CONFIG RESETSTAT", "+OK");
    repeat(&mut client, "RPUSH queue:mail <4000*x>", 0..1000);
    check_findings(&mut client, &[("A key is huge", "queue")]);
    client.check("SWAPDB 0 1", "+OK");
    let text = check_findings(&mut client, &[("A key is huge", "queue")]);
    assert!(text.contains("\"queue:mail\" in database 1 takes"), "{text}");
    client.check("FLUSHALL", "+OK");
    check_findings(&mut client, &[]);
}

#[test]
fn an_uneven_shard_is_named() {
    let (_server, mut client) = start("");
    repeat(&mut client, "SET page:# 1", 0..3000);
    repeat(&mut client, "SET {cart}:# 1", 0..5000);
    check_findings(&mut client, &[("A shard is uneven", "cart")]);
}
