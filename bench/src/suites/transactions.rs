//! The speed of a transaction that sets unrelated keys, as a framework's `set_many` does.

use std::iter::repeat_n;

use anyhow::Result;

use super::one_shard_and_two;
use super::speed::Load;
use crate::Options;
use crate::contenders::Contender;
use crate::load::{Operation, Template};
use crate::rounds::{EFFICIENCY, THROUGHPUT, TimedSuite};

const SETS: usize = 10;
/// In transactions, each of which counts as one operation.
const DEPTH: usize = 16;
const ONE_SHARD_GOAL: f64 = 1.5;
const TWO_SHARD_GOAL: f64 = 1.0;

pub(super) fn run(contenders: &[Contender], options: &Options) -> Result<()> {
    let Options { connections, keys, .. } = options;
    let set = |draw| {
        let key = Template::text("cache:k:").then(Template::digits(draw));
        Template::command("SET", [key, Template::text([b'v'; 24]).then(Template::letters(draw))])
    };
    let setup = [Operation { draws: vec![0..*keys; 1], request: set(0), reply: Template::ok() }];
    let queued = (0..SETS).map(set).fold(Template::command("MULTI", []), Template::then);
    let receipts = Template::ok().then(Template::text("+QUEUED\r\n".repeat(SETS)));
    let transaction = Operation {
        draws: vec![0..*keys; SETS],
        request: queued.then(Template::command("EXEC", [])),
        reply: receipts.then(Template::array(repeat_n(Template::ok(), SETS))),
    };
    let mix = [(1, transaction)];
    for (shards, placement, goal) in one_shard_and_two(ONE_SHARD_GOAL, TWO_SHARD_GOAL)? {
        let case =
            Load::new(&mix, DEPTH, options).case(format!("MULTI of {SETS} SETs"), Some(goal));
        let suite = TimedSuite {
            title: format!(
                "Transactions, {shards}: {connections} connections at depth {DEPTH}, {keys} keys"
            ),
            placement,
            setup: &setup,
            cases: vec![case],
            metrics: &[EFFICIENCY, THROUGHPUT],
        };
        suite.run(contenders, options)?;
    }
    Ok(())
}
