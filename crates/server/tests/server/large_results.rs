//! Short requests that ask for one large thing many times.

use crate::support::{Talk, on_each_server};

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
