//! CACHE and `ttl-rules`: each incident is brought about, and must be named or prevented.

mod doctor;
mod leases;
mod page;
mod purge;
mod reports;
mod ttl_rules;

use potsherd_harness::{Client, Server, Value};

use crate::support::{SETUPS, Talk};

/// Three shards, for what does not depend on the driver.
fn start(flags: &str) -> (Server, Client) {
    let server = SETUPS[1].builder().args(flags.split_whitespace()).start().unwrap();
    let client = server.client().unwrap();
    (server, client)
}

/// Runs `command` for each number, which stands in for `#`.
fn repeat(client: &mut Client, command: &str, numbers: impl IntoIterator<Item = usize>) {
    client.load(numbers.into_iter().map(|number| command.replace('#', &number.to_string())));
}

/// Reads keys as an application would, filling those that miss. Returns how many did.
fn read_through(client: &mut Client, keys: &[usize]) -> usize {
    let window = |keys: &[usize]| {
        let replies = client.run_all(keys.iter().map(|key| format!("GET page:{key}")));
        let missed = keys.iter().zip(replies).filter(|(_, reply)| reply.is_null());
        let missed = Vec::from_iter(missed.map(|(key, _)| *key));
        repeat(client, "SET page:# <200*x>", missed.iter().copied());
        missed.len()
    };
    keys.chunks(50).map(window).sum()
}

/// The list at the end of a report.
fn rows(client: &mut Client, command: &str, name: &str) -> Vec<Value> {
    let reply = client.run(command);
    assert_eq!(reply.field("estimated").and_then(Value::as_integer), Some(1), "{reply:?}");
    reply.field(name).and_then(Value::as_items).unwrap().to_vec()
}

fn figure(row: &Value, name: &str) -> f64 {
    let value = row.field(name).unwrap_or_else(|| panic!("no {name} in {row:?}"));
    value.as_integer().map_or_else(|| value.as_str().unwrap().parse().unwrap(), |it| it as f64)
}
