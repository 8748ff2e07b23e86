//! What the soak's clients do. Any key may be evicted, but none may ever hold a wrong value.

use std::sync::atomic::Ordering::Relaxed;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;
use potsherd_harness::{Client, Value, encode_command};

use super::Soak;

const KEYS: usize = 200_000;

/// One step of a client, and the milliseconds that it rests before the next.
pub(super) type Role = (fn(&mut Player) -> Result<()>, u64);

pub(super) const ROLES: [Role; 8] = [
    (strings, 2),
    (strings, 2),
    (collections, 3),
    (pairs, 2),
    (reconnect, 4),
    (reset, 6),
    (read_slowly, 50),
    (save, 10_000),
];

pub(super) struct Player<'a> {
    soak: &'a Soak<'a>,
    id: u64,
    client: Client,
    random: Rng,
    /// By key of its own: how often it has been written.
    versions: Vec<u64>,
}

pub(super) fn play(soak: &Soak, id: u64, (step, rest): Role) -> Result<()> {
    let (client, random) = (soak.server.client()?, Rng::with_seed(id));
    let mut player = Player { soak, id, client, random, versions: vec![0; KEYS] };
    while !soak.is_over.load(Relaxed) {
        step(&mut player)?;
        sleep(Duration::from_millis(rest));
    }
    Ok(())
}

fn words(line: &str) -> Vec<String> {
    line.split(' ').map(String::from).collect()
}

impl Player<'_> {
    /// Most are short, and one in a thousand has up to 300 KB.
    fn value(&self, key: usize) -> String {
        let stamp = format!("{}.{key}.{};", self.id, self.versions[key]);
        let mut random = Rng::with_seed(self.versions[key] << 32 | key as u64);
        let longest = [300_000, 8000, 300][random.u32(1..=1000).ilog10().min(2) as usize];
        stamp.repeat(1 + random.usize(..longest) / stamp.len())
    }

    fn check(&self, is_right: bool, reply: &Value) -> Result<()> {
        self.soak.checked_replies.fetch_add(1, Relaxed);
        ensure!(is_right, "client {} got a wrong reply: {:.300}", self.id, format!("{reply:?}"));
        Ok(())
    }

    fn call(&mut self, line: &str) -> Result<Value> {
        Ok(self.client.call(words(line))?)
    }
}

/// A pipeline in which a read must give nothing, or what was last written.
fn strings(player: &mut Player) -> Result<()> {
    let (mut commands, mut expected) = (Vec::new(), Vec::new());
    for _ in 0..player.random.usize(1..100) {
        let among = if player.random.bool() { 500 } else { KEYS };
        let key = player.random.usize(..among);
        let name = format!("string:{}:{key}", player.id);
        if player.random.bool() {
            commands.push(vec!["GET".into(), name]);
            expected.push(Value::bulk(player.value(key)));
        } else {
            player.versions[key] += 1;
            let mut command = vec!["SET".into(), name, player.value(key)];
            if key.is_multiple_of(4) {
                command.extend(["PX".into(), player.random.u32(1..60_000).to_string()]);
            }
            commands.push(command);
            expected.push(Value::ok());
        }
    }
    let replies = player.client.pipeline(commands)?;
    replies.iter().zip(expected).try_for_each(|(reply, expected)| {
        player.check(*reply == expected || (reply.is_null() && expected != Value::ok()), reply)
    })
}

/// A transaction must read back what it writes, in each type.
fn collections(player: &mut Player) -> Result<()> {
    let (key, member) = (player.random.u32(..2000), player.random.u32(..1000));
    let text = format!(
        "MULTI;HSET hash:{key} {member} {member};RPUSH list:{key} {member};LTRIM list:{key} -300 -1;\
         ZADD zset:{key} {member} {member};XADD stream:{key} MAXLEN 200 * n {member};\
         HGET hash:{key} {member};LINDEX list:{key} -1;ZSCORE zset:{key} {member};EXEC"
    );
    let reply = player.client.pipeline(text.split(';').map(words))?.pop().expect("EXEC's reply");
    let expected = vec![Value::bulk(member.to_string()); 3];
    player.check(reply.as_items().is_some_and(|items| items.ends_with(&expected)), &reply)
}

/// Two keys that are only ever written together must never differ.
fn pairs(player: &mut Player) -> Result<()> {
    let (pair, value) = (player.random.u32(..20), player.random.u64(..));
    let script = "return(redis.call('mset',KEYS[1],ARGV[1],KEYS[2],ARGV[1]))";
    let write = match player.random.bool() {
        true => format!("MSET left:{pair} {value} right:{pair} {value}"),
        false => format!("EVAL {script} 2 left:{pair} right:{pair} {value}"),
    };
    let written = player.call(&write)?;
    player.check(written == Value::ok(), &written)?;
    let read = player.call(&format!("MGET left:{pair} right:{pair}"))?;
    let agree = matches!(read.as_items(), Some([a, b]) if a == b || a.is_null() || b.is_null());
    player.check(agree, &read)
}

fn reconnect(player: &mut Player) -> Result<()> {
    player.client = player.soak.server.client()?;
    pairs(player)
}

/// Leaves in the middle of something, with a reset.
fn reset(player: &mut Player) -> Result<()> {
    let large = format!("SET abandoned {}", "x".repeat(player.random.usize(..200_000)));
    let text = match player.random.u8(..5) {
        0 => "MULTI;SET left:0 half;INCR never",
        1 => "BLPOP nothing:0 nothing:1 nothing:2 0",
        2 => "HELLO 3;CLIENT TRACKING ON;MGET left:1 right:2;SUBSCRIBE news;PUBLISH news 1",
        3 => "WATCH left:3 right:4;GET abandoned;GET abandoned;GET abandoned",
        _ => &large,
    };
    let mut request = Vec::new();
    text.split(';').for_each(|line| encode_command(&mut request, words(line)));
    if player.random.bool() {
        request.truncate(player.random.usize(..request.len()));
    }
    let mut client = player.soak.server.client()?;
    client.send_raw(request)?;
    sleep(Duration::from_micros(player.random.u64(..1000)));
    Ok(client.unbuffered().socket().set_linger(Some(Duration::ZERO))?)
}

fn read_slowly(player: &mut Player) -> Result<()> {
    const READS: usize = 100;
    let value = player.random.alphanumeric().to_string().repeat(100_000);
    let written = player.client.call(["SET", "slow", &value])?;
    player.check(written == Value::ok(), &written)?;
    player.client.send_all([["GETRANGE", "slow", "0", "-1"]; READS])?;
    (0..READS).try_for_each(|_| {
        sleep(Duration::from_millis(20));
        let reply = player.client.read()?;
        player.check(reply.as_str().is_some_and(|text| text == value || text.is_empty()), &reply)
    })
}

fn save(player: &mut Player) -> Result<()> {
    let reply = player.call("BGSAVE SCHEDULE")?;
    player.check(reply.as_error().is_none_or(|error| error.contains("in progress")), &reply)
}
