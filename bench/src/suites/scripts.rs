//! The speed of the one-key scripts and functions that locks and rate limiters run.

use anyhow::Result;

use super::one_shard_and_two;
use super::speed::Load;
use crate::Options;
use crate::contenders::Contender;
use crate::load::{Operation, Shape, Template};
use crate::rounds::{EFFICIENCY, THROUGHPUT, TimedSuite};

const DEPTH: usize = 16;
const ONE_SHARD_GOAL: f64 = 1.5;
const TWO_SHARD_GOAL: f64 = 1.0;
/// Long enough that nothing expires during a suite.
const TTL_SECONDS: &str = "86400";

const RATE_LIMIT: &str = "\
local count = redis.call('incrby', KEYS[1], ARGV[2])
if count == tonumber(ARGV[2]) then
    redis.call('expire', KEYS[1], ARGV[1])
end
return count";

const UNLOCK: &str = "\
if redis.call('get', KEYS[1]) == ARGV[1] then
    return redis.call('del', KEYS[1])
end
return 0";

pub(super) fn run(contenders: &[Contender], options: &Options) -> Result<()> {
    let operation = |request, reply| Operation { draws: vec![0..options.keys; 1], request, reply };
    let key = |prefix| Template::text(prefix).then(Template::digits(0));
    let token = || Template::text("token:").then(Template::letters(0));

    let limiter = [key("limiter:"), Template::text(TTL_SECONDS), Template::text("1")];
    let [rate_limit, as_function] = [evalsha(RATE_LIMIT, limiter.clone()), fcall(limiter)]
        .map(|request| operation(request, Template::any(Shape::Integer)));
    // Each unlock follows its own SET, so that it has a lock to release.
    let lock = [key("lock:"), token(), Template::text("EX"), Template::text(TTL_SECONDS)];
    let lock_and_unlock = operation(
        Template::command("SET", lock).then(evalsha(UNLOCK, [key("lock:"), token()])),
        Template::ok().then(Template::any(Shape::Integer)),
    );

    let setup = [load(RATE_LIMIT), load(UNLOCK), load_function(RATE_LIMIT), rate_limit.clone()];
    let mixes = [
        ("rate limit", DEPTH, rate_limit),
        ("rate limit by FCALL", DEPTH, as_function),
        ("SET then unlock", DEPTH / 2, lock_and_unlock),
    ]
    .map(|(name, depth, operation)| (name, depth, [(1, operation)]));
    for (shards, placement, goal) in one_shard_and_two(ONE_SHARD_GOAL, TWO_SHARD_GOAL)? {
        let cases = mixes.iter().map(|(name, depth, mix)| {
            Load::new(mix, *depth, options).case(name.to_string(), Some(goal))
        });
        let Options { connections, keys, .. } = options;
        let suite = TimedSuite {
            title: format!(
                "Scripts, {shards}: {connections} connections at depth {DEPTH}, {keys} keys"
            ),
            placement,
            setup: &setup,
            cases: cases.collect(),
            metrics: &[EFFICIENCY, THROUGHPUT],
        };
        suite.run(contenders, options)?;
    }
    Ok(())
}

fn digest(script: &str) -> Template {
    Template::text(sha1_smol::Sha1::from(script).digest().to_string())
}

fn load(script: &str) -> Operation {
    let request = Template::command("SCRIPT", ["LOAD", script].map(Template::text));
    Operation { draws: Vec::new(), request, reply: Template::bulk(digest(script)) }
}

/// The first of the inputs is the script's one key.
fn evalsha(script: &str, inputs: impl IntoIterator<Item = Template>) -> Template {
    Template::command("EVALSHA", [digest(script), Template::text("1")].into_iter().chain(inputs))
}

/// Makes the script the function `limit`.
fn load_function(script: &str) -> Operation {
    let source = format!(
        "#!lua name=bench\nredis.register_function('limit', function(KEYS, ARGV)\n{script}\nend)"
    );
    let request = Template::command("FUNCTION", ["LOAD", "REPLACE", &source].map(Template::text));
    Operation { draws: Vec::new(), request, reply: Template::bulk(Template::text("bench")) }
}

fn fcall(inputs: impl IntoIterator<Item = Template>) -> Template {
    Template::command("FCALL", ["limit", "1"].map(Template::text).into_iter().chain(inputs))
}
