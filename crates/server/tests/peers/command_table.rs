//! Clients route and authorise by COMMAND INFO, so ours must say what Redis's does.

use potsherd_harness::{Client, Server};

use crate::support::snapshots::items;
use crate::support::{POTSHERD, Talk, notation};
use crate::{redis, shared_commands};

/// Name, arity, flags, first key, last key, key step and ACL categories.
fn summary(client: &mut Client, name: &str) -> String {
    let reply = client.run(&format!("COMMAND INFO {name}"));
    let fields = reply.as_items().unwrap()[0].as_items().unwrap_or_default();
    let fields =
        fields.iter().take(7).map(|field| notation::render(&notation::sorted(field.clone())));
    fields.collect::<Vec<_>>().join(" ")
}

#[test]
fn each_command_is_described_as_in_redis() {
    let (potsherd, redis) = (Server::builder(POTSHERD).start().unwrap(), redis());
    let (mut ours, mut theirs) = (potsherd.client().unwrap(), redis.client().unwrap());
    let names = shared_commands(&mut ours);
    assert!(names.len() > 200, "{names:?}");

    let mut report = String::new();
    for hello in ["HELLO 2", "HELLO 3"] {
        ours.run(hello);
        theirs.run(hello);
        for name in &names {
            let (got, expected) = (summary(&mut ours, name), summary(&mut theirs, name));
            if got != expected {
                report += &format!("   redis: {expected}\npotsherd: {got}\n");
            }
        }
        assert!(report.is_empty(), "after {hello}\n{report}");
    }
}

#[test]
fn no_command_of_the_version_that_we_report_is_missing() {
    let (potsherd, redis) = (Server::builder(POTSHERD).start().unwrap(), redis());
    let (mut ours, mut theirs) = (potsherd.client().unwrap(), redis.client().unwrap());
    let [ours, mut missing] =
        [&mut ours, &mut theirs].map(|client| items(client.run("COMMAND LIST")));
    missing.retain(|name| {
        let name = name.as_str().unwrap();
        let docs = theirs.run(&format!("COMMAND DOCS {name}"));
        let since = docs.field(name).and_then(|docs| docs.field("since")?.as_str());
        since.is_some_and(|since| since < "7.5")
    });
    assert!(missing.len() > 350, "{missing:?}");
    missing.retain(|name| !ours.contains(name));
    assert!(missing.is_empty(), "{:?}", Vec::from_iter(missing.iter().map(notation::render)));
}
