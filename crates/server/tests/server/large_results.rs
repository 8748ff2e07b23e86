//! Short requests that ask for one large thing many times.

use crate::MIB;
use crate::support::notation::words;
use crate::support::{Talk, eventually, on_each_server};

const TOO_LARGE: &str = "-ERR the result would be too large; ask for less at a time";
/// It allows results of 16 MiB, which 200 copies of 100,000 bytes exceed.
const FLAGS: &str = "--maxmemory 32mb";

fn many(word: &str) -> String {
    format!(" {word}").repeat(200)
}

#[test]
fn repeated_values_are_refused_and_change_nothing() {
    on_each_server(FLAGS, |_, client| {
        let setup = ["HSET h f <100000*x>", "SET v1 <100000*x>", "CLIENT SETNAME <100000*x>"];
        client.load(setup.map(String::from));
        client.load([format!("RPUSH ones{}", many("1")), "SETRANGE long 3000000 x".into()]);
        client.check("SET short x", "+OK");
        let id = client.number("CLIENT ID").to_string();
        for command in [
            format!("HMGET h{}", many("f")),
            format!("HGETEX h EX 100 FIELDS 200{}", many("f")),
            format!("CLIENT LIST ID{}", many(&id)),
            "SORT_RO ones GET v*".into(),
            "SORT ones GET v* STORE k".into(),
            "SORT_RO ones BY v* ALPHA".into(),
            "LCS long short LEN".into(),
        ] {
            client.check(&command, TOO_LARGE);
        }
        client.check("HTTL h FIELDS 1 f", "[-1]");
        client.check("EXISTS k", "0");
        client.check("LCS short long LEN", "1");
    });
}

#[test]
fn repeated_entries_and_consumers_are_refused() {
    on_each_server(FLAGS, |_, client| {
        client.load(["XADD s 1 f <100000*x>".into(), "XGROUP CREATE s g 0".into()]);
        client.load((2..=200).map(|id| format!("XADD s {id} f v")));
        client.load(["XREADGROUP GROUP g <100000*c> STREAMS s >".into()]);
        for command in [
            format!("XREAD COUNT 1 STREAMS{}{}", many("s"), many("0")),
            format!("XCLAIM s g other 0{}", many("1")),
            "XPENDING s g - + 200".into(),
            "XINFO STREAM s FULL COUNT 0".into(),
        ] {
            client.check(&command, TOO_LARGE);
        }
        client.check("XPENDING s g - + 1 other", "[]");
    });
}

#[test]
fn a_full_cache_still_serves_small_results() {
    on_each_server("", |_, client| {
        client.load(["SADD s 1", "SET v1 x", "CONFIG SET maxmemory 1"].map(String::from));
        client.check("SRANDMEMBER s -2", r#"["1", "1"]"#);
        client.check("SORT_RO s GET v*", r#"["x"]"#);
    });
}

#[test]
fn a_client_that_repeats_a_key_past_the_limit_is_closed_and_its_writes_apply() {
    on_each_server(FLAGS, |server, bystander| {
        bystander.check("SET k <10000*x>", "+OK");
        let resident = server.resident_bytes().unwrap();
        let transaction = format!("MULTI\r\n{}INCR n\r\nEXEC\r\n", "GET k\r\n".repeat(30_000));
        let watched = format!("WATCH w\r\n{transaction}");
        for request in [format!("MGET{}\r\n", " k".repeat(30_000)), transaction, watched] {
            let mut client = server.client().unwrap();
            client.send_raw(request).unwrap();
            assert!(!client.read_until_closed().unwrap().contains(&b'x'));
        }
        bystander.check("GET n", r#""2""#);
        assert_eq!(bystander.stat("client_output_buffer_limit_disconnections"), 3);
        bystander.load(["WATCH w".into(), "MULTI".into(), format!("MGET{}", " k".repeat(30_000))]);
        bystander.check("EXEC", &format!("[{TOO_LARGE}]"));
        assert!(server.peak_resident_bytes().unwrap() < resident + 200 * MIB);
    });
}

#[test]
fn one_reply_may_be_as_large_as_its_key() {
    on_each_server("", |_, client| {
        client.load((0..200).map(|_| "RPUSH list <100000*x>".to_owned()));
        client.load(["CLIENT NO-EVICT on", "CONFIG SET maxmemory 32mb"].map(String::from));
        assert_eq!(client.call(["LPOP", "list", "200"]).unwrap().as_items().unwrap().len(), 200);
    });
}

#[test]
fn a_long_name_among_many_keys_is_not_copied_for_each() {
    on_each_server(FLAGS, |server, feeder| {
        let (resident, others) = (server.resident_bytes().unwrap(), " k".repeat(3000));
        for command in [
            format!("BLPOP{others} <100000*n> 0"),
            format!("BLMPOP 0 3001{others} <100000*n> LEFT"),
        ] {
            let mut waiter = server.client().unwrap();
            waiter.send(words(&command)).unwrap();
            eventually("it is blocked", || feeder.stat("blocked_clients") == 1);
            feeder.check("RPUSH <100000*n> a", "1");
            assert_eq!(
                waiter.read().unwrap().as_items().unwrap()[0].as_bytes().unwrap().len(),
                100_000
            );
        }
        assert!(server.peak_resident_bytes().unwrap() < resident + 100 * MIB);
    });
}
