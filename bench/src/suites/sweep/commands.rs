//! The commands that the other suites leave out.

use crate::groups::{Group, Traffic, array, bulk, integer, joined};
use crate::load::{Shape, Template};

pub(super) fn strings_and_keys() -> [Group; 1] {
    let (mut group, ok) = (Group::new("keys".into(), 300_000, 1000), Template::ok);
    let value = "a-value-of-some-forty-bytes-for-$K";
    group.load(&format!("SET @$K {value}"), ok());
    group.load(&format!("SET @ttl:$K {value} EX 90000"), ok());
    let dozen = |command: &str, each: &str| {
        let one = |n| format!("@{}{each}", ["$K", "$J", "$N", "$M"][n as usize % 4]);
        format!("{command} {}", joined(12, one))
    };
    let queued = Template::text("+OK\r\n+QUEUED\r\n+QUEUED\r\n");
    for (name, command, reply) in [
        ("SET with EX", &*format!("SET @ttl:$K {value} EX 90000"), ok()),
        ("SET NX then DEL", "SET @lock:$K $J NX PX 30000 ; DEL @lock:$K", ok().then(integer())),
        ("GET that misses", "GET @none:$K", Template::text("$-1\r\n")),
        ("GETEX", "GETEX @ttl:$K EX 80000", bulk()),
        ("GETRANGE", "GETRANGE @$K 3 20", bulk()),
        ("SETRANGE", "SETRANGE @$K 3 $N", integer()),
        ("APPEND", "APPEND @log:$K $N", integer()),
        ("INCRBY", "INCRBY @count:$K 7", integer()),
        ("INCRBYFLOAT", "INCRBYFLOAT @sum:$K 0.37", bulk()),
        ("LCS", "LCS @$K @$J LEN", integer()),
        ("MGET of 12", &dozen("MGET", ""), array()),
        ("MSET of 12", &dozen("MSET", &format!(" {value}")), ok()),
        ("EXISTS", "EXISTS @$K", Template::integer(1)),
        ("TYPE", "TYPE @$K", Template::text("+string\r\n")),
        ("EXPIRE", "EXPIRE @ttl:$K 70000", Template::integer(1)),
        ("TTL", "TTL @ttl:$K", integer()),
        ("RENAME then back", "RENAME @$K @new:$K ; RENAME @new:$K @$K", ok().then(ok())),
        ("DUMP", "DUMP @$K", bulk()),
        ("RANDOMKEY", "RANDOMKEY", bulk()),
        ("SCAN", "SCAN 0 COUNT 30", array()),
        ("OBJECT ENCODING", "OBJECT ENCODING @$K", bulk()),
        ("PING", "PING", Template::text("+PONG\r\n")),
        ("PUBLISH to nobody", "PUBLISH @news:$N $K", Template::integer(0)),
        (
            "MULTI then INCR then EXPIRE then EXEC",
            "MULTI ; INCR @rate:$K ; EXPIRE @rate:$K 9000 ; EXEC",
            queued.then(array()),
        ),
        (
            "WATCH then MULTI then SET then EXEC",
            "WATCH @own:$K$J ; MULTI ; SET @watched:$K 1 ; EXEC",
            Template::text("+OK\r\n+OK\r\n+QUEUED\r\n").then(array()),
        ),
        ("EVAL", "EVAL return(redis.call('get',KEYS[1])) 1 @$K", bulk()),
        (
            "EVAL with cjson",
            r#"EVAL return(cjson.encode(cjson.decode(ARGV[1]))) 0 {"id":$K,"tags":["a","b"]}"#,
            bulk(),
        ),
    ] {
        group.case(name, command, reply);
    }
    [group]
}

fn loaded(name: String, keys: u32, members: u32) -> Group {
    let mut group = Group::new(name, keys, members);
    group.load("HSET @hash:$K field:$N value:$K", integer());
    group.load("RPUSH @list:$K item:$N", integer());
    group.load("SADD @set:$K member:$N", integer());
    group.load("ZADD @zset:$K $N.25 member:$N", integer());
    group
}

pub(super) fn whole_collections() -> [Group; 2] {
    [(37, 6000), (700, 300)].map(|(members, keys)| {
        let mut group = loaded(format!("all of {members}"), keys, members);
        for (name, command, reply) in [
            ("HGETALL", "HGETALL @hash:$K", array()),
            ("HSCAN", "HSCAN @hash:$K 0 COUNT 1000", array()),
            ("HMGET of 2", "HMGET @hash:$K field:$N field:$M", array()),
            ("HEXPIRE", "HEXPIRE @hash:$K 9000 FIELDS 1 field:$N", array()),
            ("LRANGE", "LRANGE @list:$K 0 -1", array()),
            ("LPOS", "LPOS @list:$K item:$N", integer()),
            ("LMOVE", "LMOVE @list:$K @list:$K LEFT RIGHT", bulk()),
            ("BLMOVE", "BLMOVE @list:$K @list:$K LEFT RIGHT 1", bulk()),
            ("SMEMBERS", "SMEMBERS @set:$K", array()),
            ("SINTERCARD", "SINTERCARD 2 @set:$K @set:$J", integer()),
            ("SUNIONSTORE", "SUNIONSTORE @result @set:$K @set:$J", integer()),
            ("SDIFF", "SDIFF @set:$K @set:$J", array()),
            ("ZRANGE", "ZRANGE @zset:$K 0 -1 WITHSCORES", array()),
            ("ZCOUNT", "ZCOUNT @zset:$K $N +inf", integer()),
            ("ZINTERSTORE", "ZINTERSTORE @result 2 @zset:$K @zset:$J", integer()),
            ("DUMP of a hash", "DUMP @hash:$K", bulk()),
        ] {
            group.case(name, command, reply);
        }
        group
    })
}

pub(super) fn resp3() -> Group {
    let mut group = loaded("RESP3".into(), 30_000, 7);
    group.load("SET @$K some-value-of-$K", Template::ok());
    group.case("GET", "GET @$K", bulk());
    group.case("HGETALL", "HGETALL @hash:$K", Template::any(Shape::Map));
    group.case("SMEMBERS", "SMEMBERS @set:$K", Template::any(Shape::Set));
    group.case("ZSCORE", "ZSCORE @zset:$K member:$N", Template::any(Shape::Double));
    group.case("ZRANGE", "ZRANGE @zset:$K 0 -1 WITHSCORES", array());
    group.sent_as(Traffic { resp3: true, ..Traffic::USUAL })
}
