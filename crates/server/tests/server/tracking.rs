//! Client-side caching, with another client as the writer.

use std::thread;

use potsherd_harness::{Client, Server, Value};

use crate::support::{Talk, client_after, eventually, on_each_server};

fn tracker(server: &Server, options: &str) -> Client {
    client_after(server, &["HELLO 3", &format!("CLIENT TRACKING ON {options}")])
}

#[track_caller]
fn check_invalidated(client: &mut Client, key: &str) {
    client.check_next(&format!(r#"push["invalidate", ["{key}"]]"#));
}

/// The keys share a hash tag, so an invalidation that should not come would come first.
#[test]
fn each_mode_tracks_its_own_keys() {
    on_each_server("", |server, writer| {
        for (options, reads) in [
            ("", "GET {t}yes"),
            ("NOLOOP", "GET {t}no;SET {t}no 1;GET {t}yes"),
            ("OPTIN", "CLIENT CACHING YES;GET {t}yes;GET {t}no"),
            ("OPTOUT", "CLIENT CACHING NO;GET {t}no;GET {t}yes"),
            ("BCAST PREFIX {t}y PREFIX other", "GET {t}no"),
            ("", "GET {t}no;CLIENT TRACKING OFF;CLIENT TRACKING ON BCAST PREFIX {t}y"),
            ("BCAST PREFIX {t}y NOLOOP", "SET {t}yours 1"),
        ] {
            let mut client = tracker(server, options);
            client.load(reads.split(';').map(String::from));
            writer.check("MSET {t}no 2 {t}yes 2", "+OK");
            check_invalidated(&mut client, "{t}yes");
            client.check("PING", "+PONG");
        }
    });
}

#[test]
fn a_woken_client_gets_its_reply_before_what_it_has_invalidated() {
    on_each_server("", |server, writer| {
        let mut client = tracker(server, "");
        client.check("LLEN done", "0");
        client.start("BLMOVE queue done LEFT LEFT 0");
        eventually("the client blocks", || writer.stat("blocked_clients") == 1);
        writer.check("RPUSH queue job", "1");
        client.check_next(r#""job""#);
        check_invalidated(&mut client, "done");
    });
}

#[test]
fn expiry_eviction_and_flushes_invalidate() {
    on_each_server("--maxmemory-policy allkeys-lru", |server, writer| {
        let mut client = tracker(server, "NOLOOP");
        client.load(["SET brief v PX 300", "GET brief"].map(String::from));
        check_invalidated(&mut client, "brief");

        client.load(["SET evicted v", "GET evicted"].map(String::from));
        writer.check("CONFIG SET maxmemory 1", "+OK");
        check_invalidated(&mut client, "evicted");

        writer.check("FLUSHALL", "+OK");
        client.check_next(r#"push["invalidate", null]"#);
        client.check("PING", "+PONG");
    });
}

#[test]
fn invalidations_are_redirected_until_the_target_goes() {
    on_each_server("", |server, writer| {
        let mut target = server.client().unwrap();
        let id = target.number("CLIENT ID");
        target.run("SUBSCRIBE __redis__:invalidate");
        let mut client = tracker(server, &format!("REDIRECT {id}"));
        client.run("MGET a b");
        writer.check("SET a 1", "+OK");
        target.check_next(r#"["message", "__redis__:invalidate", ["a"]]"#);

        drop(target);
        eventually("the target is gone", || writer.stat("connected_clients") == 2);
        writer.check("SET b 1", "+OK");
        client.check_next(&format!(r#"push["tracking-redir-broken", {id}]"#));
    });
}

#[test]
fn a_full_table_invalidates_the_keys_that_it_forgets() {
    const KEYS: u64 = 500;
    on_each_server("--tracking-table-max-keys 24", |server, observer| {
        let mut client = tracker(server, "");
        (0..KEYS).for_each(|key| client.start(&format!("GET {key}")));
        let (mut replies, mut invalidations) = (0, 0);
        while replies < KEYS || invalidations < KEYS - 24 {
            match client.read().unwrap() {
                Value::Push(_) => invalidations += 1,
                _ => replies += 1,
            }
        }
        assert_eq!(observer.stat("tracking_total_keys"), 24);
    });
}

/// A client that caches whatever it reads would otherwise wait here for ever, with a stale value.
#[test]
fn an_invalidation_never_overtakes_its_value() {
    const LAST: usize = 1000;
    let keys = (0..12).map(|key| format!("k{key} ")).collect::<String>();
    on_each_server("", |server, writer| {
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    let mut client = tracker(server, "");
                    loop {
                        // The other keys hold the reply up, while their shards answer.
                        let reply = client.run(&format!("MGET counter {keys}"));
                        let Value::Array(values) = reply else { panic!("{reply:?} came first") };
                        if values[0] == Value::bulk(LAST.to_string()) {
                            break;
                        }
                        check_invalidated(&mut client, "counter");
                    }
                });
            }
            (0..LAST).for_each(|_| _ = writer.number("INCR counter"));
        });
    });
}

#[test]
fn the_keys_of_one_command_share_a_broadcast_for_each_prefix() {
    on_each_server("", |server, writer| {
        let mut client = tracker(server, "BCAST PREFIX {t}a PREFIX {t}b");
        writer.check("MSET {t}a2 1 {t}b1 1 {t}a1 1 {t}c 1 {t}a2 2", "+OK");
        client.check_next(r#"push["invalidate", ["{t}a1", "{t}a2"]]"#);
        check_invalidated(&mut client, "{t}b1");
        client.check("PING", "+PONG");
    });
}

#[test]
fn a_limit_below_the_number_of_shards_is_kept() {
    on_each_server("--tracking-table-max-keys 2", |server, other| {
        let mut client = tracker(server, &format!("REDIRECT {}", other.number("CLIENT ID")));
        client.load((0..100).map(|index| format!("GET key{index}")));
        assert_eq!(other.stat("tracking_total_keys"), 2);
    });
}

#[test]
fn a_connection_has_at_most_1024_prefixes() {
    on_each_server("", |server, _| {
        let prefixes = String::from_iter((0..1024).map(|index| format!(" PREFIX {index}:")));
        tracker(server, &format!("BCAST{prefixes}")).check(
            "CLIENT TRACKING ON BCAST PREFIX more",
            "-ERR A client can track at most 1024 prefixes",
        );
    });
}
