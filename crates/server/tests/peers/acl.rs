//! Rights rest on each command's categories and key flags, so ours must be Redis's.

use potsherd_harness::{Client, Server};

use crate::support::{POTSHERD, Talk, notation};
use crate::{redis, shared_commands};

fn texts(client: &mut Client, command: &str) -> Vec<String> {
    let reply = client.run(command);
    reply.as_items().unwrap().iter().map(|item| item.as_str().unwrap().to_owned()).collect()
}

/// Requests of several lengths for each command. Every argument is a small number, so that it can
/// be a count of keys, and no two are alike.
fn requests(client: &mut Client) -> Vec<String> {
    let names = shared_commands(client);
    let tails = ["", " 1", " 1 2", " 2 1 3", " 1 2 3 4", " 2 1 3 4 5", " 1 2 3 4 5 6 7"];
    names.iter().flat_map(|name| tails.map(|tail| name.replace('|', " ") + tail)).collect()
}

#[test]
fn every_command_is_judged_as_in_redis() {
    let (potsherd, redis) = (Server::builder(POTSHERD).start().unwrap(), redis());
    let (mut ours, mut theirs) = (potsherd.client().unwrap(), redis.client().unwrap());
    let requests = requests(&mut ours);
    let categories = texts(&mut ours, "ACL CAT");
    let by_category = categories.iter().flat_map(|it| [format!("+@{it}"), format!("+@all -@{it}")]);
    let by_key = ["", "%R~*", "%W~*", "~1 &1", "~[2-9] &[2-9]", "~[12] (+@all %R~[1-4] &*)"];
    let users =
        by_category.map(|rules| rules + " ~* &*").chain(by_key.map(|it| format!("+@all {it}")));

    let mut report = String::new();
    let mut compare = |context: &str, commands: Vec<String>| {
        let replies = ours.run_all(&commands).into_iter().zip(theirs.run_all(&commands));
        for (command, (got, expected)) in commands.iter().zip(replies) {
            if got != expected {
                let [got, expected] = [got, expected].map(|reply| notation::render(&reply));
                report += &format!("{context}: {command} gave {got}, not {expected}\n");
            }
        }
    };
    compare("keys", requests.iter().map(|it| format!("COMMAND GETKEYSANDFLAGS {it}")).collect());
    for rules in users {
        compare("", vec![format!("ACL SETUSER ann reset {}", rules.trim())]);
        compare(&rules, requests.iter().map(|it| format!("ACL DRYRUN ann {it}")).collect());
    }
    assert!(report.is_empty(), "\n{report}");
}
