//! Messages between connections, and the keyspace events that no command causes.

use std::thread;

use crate::support::{Talk, client_after, eventually, on_each_server};

#[test]
fn each_kind_of_subscription_hears_its_own_messages() {
    on_each_server("", |server, publisher| {
        let mut listeners = [
            ("SUBSCRIBE news.art", r#"["message", "news.art", "plain"]"#),
            ("PSUBSCRIBE n?ws.*", r#"["pmessage", "n?ws.*", "news.art", "plain"]"#),
            ("SSUBSCRIBE news.art", r#"["smessage", "news.art", "sharded"]"#),
        ]
        .map(|(command, message)| (client_after(server, &[command]), message));
        publisher.check("PUBLISH sport other", "0");
        publisher.check("PUBLISH news.art plain", "2");
        publisher.check("SPUBLISH news.art sharded", "1");
        for (listener, message) in &mut listeners {
            listener.check_next(message);
            listener.check("PING", r#"["pong", ""]"#);
        }
        drop(listeners);
        eventually("the subscribers are gone", || publisher.stat("pubsub_clients") == 0);
        publisher.check("PUBLISH news.art plain", "0");
        publisher.check("PUBSUB SHARDCHANNELS", "[]");
    });
}

#[test]
fn messages_keep_their_order_and_follow_the_publishers_writes() {
    const MESSAGES: usize = 1000;
    on_each_server("", |server, publisher| {
        thread::scope(|scope| {
            for _ in 0..3 {
                let mut listener = client_after(server, &["SUBSCRIBE written"]);
                let mut reader = server.client().unwrap();
                scope.spawn(move || {
                    for key in 0..MESSAGES {
                        listener.check_next(&format!(r#"["message", "written", "{key}"]"#));
                        reader.check(&format!("EXISTS {key}"), "1");
                    }
                });
            }
            let announce = |key| [format!("SET {key} v"), format!("PUBLISH written {key}")];
            publisher.load((0..MESSAGES).flat_map(announce));
        });
    });
}

#[test]
fn a_slow_subscriber_is_cut_off_and_others_are_not() {
    on_each_server("", |server, publisher| {
        publisher.check(r#"CONFIG SET client-output-buffer-limit "pubsub 1mb 0 0""#, "+OK");
        let [mut slow, mut quick] = [(); 2].map(|()| client_after(server, &["SUBSCRIBE feed"]));
        let is_cut_off = (0..1000).any(|_| {
            let listeners = publisher.number("PUBLISH feed <100000*x>");
            assert!(quick.read().unwrap().as_items().is_some());
            listeners == 1
        });
        assert!(is_cut_off);
        slow.read_until_closed().unwrap();
        assert_eq!(publisher.stat("client_output_buffer_limit_disconnections"), 1);
    });
}

#[test]
fn keys_and_fields_that_expire_unread_are_announced() {
    on_each_server("--notify-keyspace-events Kxh", |server, writer| {
        let mut listener = client_after(server, &["PSUBSCRIBE __keyspace@2__:*"]);
        let mut hears = |key: &str, event: &str| {
            listener.check_next(&format!(r#"["pmessage", <*>:{key}", "{event}"]"#));
        };
        writer.load(["SELECT 2", "SET k v PX 20"].map(String::from));
        hears("k", "expired");
        writer.load(["HSET h f 1 g 2", "HPEXPIRE h 20 FIELDS 1 f"].map(String::from));
        ["hset", "hexpire", "hexpired"].into_iter().for_each(|event| hears("h", event));
    });
}

#[test]
fn every_evicted_key_is_announced() {
    on_each_server(
        "--notify-keyspace-events Ee --maxmemory-policy allkeys-lru",
        |server, writer| {
            let mut listener = client_after(server, &["SUBSCRIBE __keyevent@0__:evicted"]);
            writer.load((10..60).map(|key| format!("SET {key} v")));
            writer.check("CONFIG SET maxmemory 1", "+OK");
            let next_key =
                |_| listener.read().unwrap().as_items().unwrap()[2].as_str().unwrap().parse();
            let mut keys: Vec<usize> = (10..60).map(next_key).collect::<Result<_, _>>().unwrap();
            keys.sort_unstable();
            assert_eq!(keys, Vec::from_iter(10..60));
        },
    );
}
