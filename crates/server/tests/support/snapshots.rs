//! A folder that outlives its servers, keys of every type, and a way to compare keyspaces.

use std::collections::BTreeMap;
use std::path::PathBuf;

use potsherd_harness::{Client, Server, ServerBuilder, Value};
use tempfile::TempDir;

use super::{PATIENCE, SETUPS, Talk, eventually, notation};

/// In the year 2096.
pub(crate) const FAR: u64 = 4_000_000_000_000;

pub(crate) struct Folder(pub(crate) TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        Self(TempDir::with_prefix("potsherd-").unwrap())
    }

    pub(crate) fn holding(bytes: &[u8]) -> Self {
        let folder = Self::new();
        std::fs::write(folder.file(), bytes).unwrap();
        folder
    }

    pub(crate) fn file(&self) -> PathBuf {
        self.0.path().join("dump.rdb")
    }

    pub(crate) fn bytes(&self) -> Vec<u8> {
        std::fs::read(self.file()).unwrap()
    }

    pub(crate) fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.path()).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    pub(crate) fn using(&self, builder: ServerBuilder, flags: &str) -> ServerBuilder {
        builder.args(["--dir".as_ref(), self.0.path()]).args(flags.split_whitespace())
    }

    #[track_caller]
    pub(crate) fn start(&self, builder: ServerBuilder, flags: &str) -> (Server, Client) {
        let server = self.using(builder, flags).start().unwrap();
        let client = server.client().unwrap();
        (server, client)
    }
}

#[track_caller]
pub(crate) fn await_save(client: &mut Client) {
    eventually("the save has ended", || client.stat("rdb_bgsave_in_progress") == 0);
}

#[track_caller]
pub(crate) fn stops_cleanly(server: &mut Server) {
    assert!(server.wait_for_exit(PATIENCE).unwrap().success());
}

/// Commands that make each type in each of Redis's encodings. They leave database 0 selected.
pub(crate) fn every_type(has_timed_fields: bool) -> Vec<String> {
    let many = |count: usize, item: &dyn Fn(usize) -> String| {
        Vec::from_iter((0..count).map(item)).join(" ")
    };
    // Each width of integer, of either sign, and text that only looks like one.
    let numbers = "0 12 13 127 128 -1 -128 -129 4095 4096 -4096 -4097 32767 32768 -32769 8388607 \
                   8388608 -8388609 2147483647 2147483648 -2147483649 9223372036854775807 \
                   -9223372036854775808";
    let text = |len: usize| "pattern-".repeat(len.div_ceil(8))[..len].to_owned();
    let mut commands = vec![
        r#"MSET plain value empty "" "" nameless number -70000 padded 007 binary "\x00\xff\r\n""#
            .to_owned(),
        format!("SET timed value PXAT {FAR}"),
        format!("SET long {}", text(17_000)),
        format!("SET {} long-name", text(4200)),
        format!("RPUSH list {numbers} +1 007 a {} {}", text(63), text(300)),
        format!("RPUSH long-list {} {}", many(700, &|n| format!("e{n}")), text(9000)),
        "SADD narrow-integers -5 7 300".to_owned(),
        "SADD medium-integers -5 70000".to_owned(),
        format!("SADD wide-integers {numbers}"),
        "SADD set a b 1".to_owned(),
        format!("SADD large-set {}", many(600, &|n| format!("m{n}"))),
        "HSET hash a 1 2 b c -70000".to_owned(),
        format!("HSET large-hash {}", many(600, &|n| format!("f{n} {n}"))),
        "ZADD sorted-set 1 a 1.5 b -inf c +inf d 1e-300 e 0.1 7 9007199254740993 f".to_owned(),
        format!("ZADD large-sorted-set {}", many(200, &|n| format!("{}.25 m{n}", n % 50))),
        format!("PEXPIREAT large-set {FAR}"),
        format!("PEXPIREAT sorted-set {}", FAR + 1),
        "SELECT 9".to_owned(),
        "SET plain elsewhere".to_owned(),
        "SELECT 0".to_owned(),
    ];
    if has_timed_fields {
        for (name, value) in [("timed-hash", text(3)), ("large-timed-hash", text(100))] {
            commands.push(format!("HSET {name} a 1 b {value} c 3"));
            commands.push(format!("HPEXPIREAT {name} {FAR} FIELDS 1 a"));
            commands.push(format!("HPEXPIREAT {name} {} FIELDS 1 b", FAR + 70_000));
        }
    }
    commands
}

/// The `contents` that `every_type` makes, with no snapshot involved.
pub(crate) fn contents_of_every_type(has_timed_fields: bool) -> BTreeMap<String, String> {
    contents_after(every_type(has_timed_fields))
}

/// By database and name: each key's type, deadline and value. It leaves database 0 selected.
pub(crate) fn contents(client: &mut Client) -> BTreeMap<String, String> {
    let mut contents = BTreeMap::new();
    for db in (0..16).rev() {
        client.check(&format!("SELECT {db}"), "+OK");
        let names = items(client.run("KEYS *"));
        for name in names.iter().map(notation::render) {
            contents.insert(format!("{db} {name}"), describe(client, &name));
        }
    }
    contents
}

fn describe(client: &mut Client, name: &str) -> String {
    let kind = client.text(&format!("TYPE {name}"));
    let deadline = client.number(&format!("PEXPIRETIME {name}"));
    let mut ask = |command: &str, rest: &str| client.run(&format!("{command} {name} {rest}"));
    let rendered = |value: Value| Vec::from_iter(items(value).iter().map(notation::render));
    let mut parts = match &*kind {
        "string" => vec![notation::render(&ask("GET", ""))],
        "list" => vec![notation::render(&ask("LRANGE", "0 -1"))],
        "zset" => vec![notation::render(&ask("ZRANGE", "0 -1 WITHSCORES"))],
        "set" => rendered(ask("SMEMBERS", "")),
        "stream" => vec![describe_stream(client, name)],
        _ => {
            let names = rendered(ask("HKEYS", ""));
            let values = rendered(ask("HMGET", &names.join(" ")));
            let fields = format!("FIELDS {} {}", names.len(), names.join(" "));
            let deadlines = rendered(ask("HPEXPIRETIME", &fields));
            (0..names.len())
                .map(|n| format!("{}={}@{}", names[n], values[n], deadlines[n]))
                .collect()
        }
    };
    parts.sort();
    format!("{kind} {deadline} {}", parts.join(" "))
}

/// Without the times, and without consumers that have nothing pending: neither is replicated.
fn describe_stream(client: &mut Client, name: &str) -> String {
    let mut ask = |command: &str, rest: &str| client.run(&format!("{command} {name} {rest}"));
    let pick = |from: &Value, names: &str| {
        Vec::from_iter(names.split(' ').map(|name| from.field(name).unwrap().clone()))
    };
    let info = ask("XINFO STREAM", "");
    let mut facts = pick(&info, "last-generated-id max-deleted-entry-id entries-added");
    facts.push(ask("XRANGE", "- +"));
    for group in items(ask("XINFO GROUPS", "")) {
        facts.extend(pick(&group, "name last-delivered-id entries-read lag"));
        let all = format!("{} - + 1000000", notation::render(group.field("name").unwrap()));
        for pending in items(ask("XPENDING", &all)).into_iter().map(items) {
            facts.extend([0, 1, 3].map(|index| pending[index].clone()));
        }
    }
    notation::render(&Value::Array(facts))
}

/// Commands that make streams with every feature that a snapshot keeps.
pub(crate) fn every_stream() -> Vec<String> {
    let max = u64::MAX;
    let lines = format!(
        "XADD plain 1-1 a 1 b text
         XADD plain 2-0 a -5000 b \"\"
         XADD plain 2-1 7 <70*x> other 70000 third 9223372036854775807
         XADD plain 9999999999999-5 a <5000*y> b -8388609
         XADD plain {max}-{max} a 007 b <16379*z>
         XADD emptied 5-5 a b
         XDEL emptied 5-5
         XGROUP CREATE unused idle $ MKSTREAM"
    );
    let entries =
        (1..=250).map(|n| format!("XADD worked {}-{} job {n} k{} v", n / 3, n % 3, n / 6));
    let work = format!(
        "XGROUP CREATE worked early 0
         XGROUP CREATE worked late 70-0 ENTRIESREAD 210
         XREADGROUP GROUP early ann COUNT 40 STREAMS worked >
         XREADGROUP GROUP early bob COUNT 5 STREAMS worked >
         XREADGROUP GROUP late ann NOACK COUNT 2 STREAMS worked >
         XGROUP CREATECONSUMER worked early cy
         XCLAIM worked early bob 0 3-0 4-1 TIME 1000 RETRYCOUNT 70
         XACK worked early 5-0
         XDEL worked 10-0 60-1
         XTRIM worked MINID 2-0
         PEXPIREAT worked {FAR}"
    );
    let split = |text: String| Vec::from_iter(text.lines().map(|line| line.trim().to_owned()));
    [split(lines), entries.collect(), split(work)].concat()
}

/// The `contents` that some commands make, with no snapshot involved.
pub(crate) fn contents_after(commands: Vec<String>) -> BTreeMap<String, String> {
    let server = SETUPS[0].builder().start().unwrap();
    let mut client = server.client().unwrap();
    client.load(commands);
    contents(&mut client)
}

pub(crate) fn items(value: Value) -> Vec<Value> {
    value.as_items().unwrap_or_else(|| panic!("{value:?} is no array")).to_vec()
}

/// Names the first key that differs, where `assert_eq` would print them all.
#[track_caller]
pub(crate) fn check_contents(client: &mut Client, expected: &BTreeMap<String, String>) {
    let actual = contents(client);
    for name in expected.keys().chain(actual.keys()) {
        assert_eq!(actual.get(name), expected.get(name), "{name}");
    }
}

/// Commands that load two libraries.
pub(crate) fn libraries() -> [String; 2] {
    [
        r##"FUNCTION LOAD "#!lua name=counters\nredis.register_function('bump', function(keys) return redis.call('incr', keys[1]) end)""##,
        r##"FUNCTION LOAD "#!lua name=texts\nlocal words = {'<300*a>'}\nredis.register_function{function_name='size', description='Of a word', flags={'no-writes'}, callback=function() return #words[1] end}""##,
    ]
    .map(String::from)
}

/// Checks that the server has those, and no others.
#[track_caller]
pub(crate) fn check_libraries(client: &mut Client) {
    client.check("FUNCTION STATS", r#"[<*>["libraries_count", 2, "functions_count", 2]]]"#);
    client.check("FUNCTION LIST LIBRARYNAME c* WITHCODE", "[<*>bump<*>incr<*>]");
    client.check("FUNCTION LIST LIBRARYNAME texts", "[<*>Of a word<*>no-writes<*>]");
    client.check("FCALL_RO size 0", "300");
}
