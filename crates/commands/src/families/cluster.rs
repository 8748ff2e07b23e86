//! CLUSTER, and the other commands that cluster clients send.

use std::fmt::Write;

use potsherd_store::{HashSlot, SLOTS, slot_of};

use super::rows::VARIES;
use super::server::help;
use crate::cluster::{Node, Search};
use crate::command::Handler;
use crate::error::quoted;
use crate::prelude::*;

const fn report(name: &'static str, handler: Handler) -> Command {
    Command::new(name, 2, handler).anytime().tips(VARIES)
}

const fn about_slot(name: &'static str, arity: i32, handler: Handler) -> Command {
    let reach =
        |args: &Args| args.integer(0).ok().and_then(slot).map_or(Reach::Anywhere, Reach::Slot);
    Command::new(name, arity, handler).with(Flags::STALE).route(Route::Chosen(reach))
}

/// No slot is ever half moved and no member has replicas, so these have nothing to change.
const fn formality(name: &'static str) -> Command {
    Command::new(name, 1, |cx, _, reply| cx.cluster().map(|_| reply.ok()))
        .fast()
        .acl(Categories::CONNECTION)
}

/// The membership comes from the settings alone.
const fn reconfiguration(
    name: &'static str,
    arity: i32,
    since: &'static str,
    syntax: &'static str,
) -> Command {
    Command::new(name, arity, refuse)
        .with(Flags::ADMIN.union(Flags::STALE).union(Flags::NO_ASYNC_LOADING))
        .doc(since, syntax, BY_SETTINGS)
}

const BY_SETTINGS: &str = "Always an error: `cluster-members` decides the members and their slots.";

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::parent("cluster").doc("3.0.0", "", "Describes the cluster."),
    report("cluster|slots", slots).with(Flags::LONG_REPLY)
        .doc("3.0.0", "", "Lists the ranges of slots, each with its member."),
    report("cluster|shards", shards).with(Flags::LONG_REPLY)
        .doc("7.0.0", "", "Lists the members, each with its ranges of slots."),
    report("cluster|nodes", nodes).with(Flags::LONG_REPLY)
        .doc("3.0.0", "", "Describes each member in a line of text."),
    report("cluster|info", info).doc("3.0.0", "", "Sums up the cluster as this member sees it."),
    report("cluster|myid", myid).tips(&[]).doc("3.0.0", "", "Gives this member's id."),
    report("cluster|myshardid", myid).doc("7.2.0", "", "The same as MYID."),
    Command::new("cluster|replicas", 3, replicas).anytime().with(Flags::ADMIN).tips(VARIES)
        .doc("5.0.0", "id", "Lists a member's replicas, of which there are none."),
    Command::new("cluster|keyslot", 3, keyslot).anytime()
        .doc("3.0.0", "name", "Gives the slot of a key."),
    about_slot("cluster|countkeysinslot", 3, countkeysinslot)
        .doc("3.0.0", "slot", "Counts this member's keys in a slot."),
    about_slot("cluster|getkeysinslot", 4, getkeysinslot).with(Flags::ENDS_BATCH).tips(VARIES)
        .doc("3.0.0", "slot count", "Lists some of this member's keys in a slot."),
    Command::new("cluster|slaves", 3, replicas).anytime().with(Flags::ADMIN).tips(VARIES)
        .doc("3.0.0", "id", "The old name of REPLICAS."),
    Command::new("cluster|count-failure-reports", 3, count_failure_reports)
        .anytime().with(Flags::ADMIN).tips(VARIES)
        .doc("3.0.0", "id", "Gives 0, since members do not watch one another."),
    report("cluster|links", links).doc("7.0.0", "", "Gives an empty list, since there is no bus."),
    reconfiguration("cluster|addslots", -3, "3.0.0", "slot..."),
    reconfiguration("cluster|addslotsrange", -4, "7.0.0", "(start end)..."),
    reconfiguration("cluster|delslots", -3, "3.0.0", "slot..."),
    reconfiguration("cluster|delslotsrange", -4, "7.0.0", "(start end)..."),
    reconfiguration("cluster|flushslots", 2, "3.0.0", ""),
    reconfiguration("cluster|setslot", -4, "3.0.0", "slot state [node]"),
    reconfiguration("cluster|meet", -4, "3.0.0", "host port [bus-port]"),
    reconfiguration("cluster|forget", 3, "3.0.0", "node"),
    reconfiguration("cluster|replicate", 3, "3.0.0", "node"),
    reconfiguration("cluster|failover", -2, "3.0.0", "[FORCE | TAKEOVER]"),
    reconfiguration("cluster|set-config-epoch", 3, "3.0.0", "epoch"),
    reconfiguration("cluster|saveconfig", 2, "3.0.0", ""),
    reconfiguration("cluster|bumpepoch", 2, "3.0.0", "").tips(VARIES),
    Command::new("cluster|reset", -2, refuse)
        .with(Flags::ADMIN).with(Flags::NOSCRIPT).with(Flags::STALE)
        .doc("3.0.0", "[HARD | SOFT]", BY_SETTINGS),
    help("cluster|help"),
    formality("asking").doc("3.0.0", "", "Accepted in cluster mode, and has no effect."),
    formality("readonly").anytime().doc("3.0.0", "", "Accepted in cluster mode, and has no effect."),
    formality("readwrite").anytime().doc("3.0.0", "", "Accepted in cluster mode, and has no effect."),
];

fn slot(number: i64) -> Option<HashSlot> {
    HashSlot::try_from(number).ok().filter(|slot| usize::from(*slot) < SLOTS)
}

fn slots(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    let topology = cx.cluster()?.topology();
    let by_node = topology.nodes.iter().flat_map(|node| node.ranges.iter().map(move |r| (r, node)));
    let mut ranges: Vec<_> = by_node.collect();
    ranges.sort_by_key(|(range, _)| range.start);
    reply.array(ranges.len());
    for (range, Node { id, address, .. }) in ranges {
        reply.array(3);
        reply.count(range.start.into());
        reply.count(usize::from(range.end) - 1);
        reply.array(4);
        reply.bulk(&address.host);
        reply.count(address.port.into());
        reply.bulk(id);
        reply.map(0);
    }
    Ok(())
}

fn shards(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    let topology = cx.cluster()?.topology();
    // Clients look for the port of their own kind.
    let own_port = topology.nodes.get(topology.index).map(|node| node.address.port);
    let is_tls = cx.settings.port == 0 || own_port == Some(cx.settings.tls_port);
    reply.array(topology.nodes.len());
    for Node { id, address, ranges } in &topology.nodes {
        reply.map(2);
        reply.bulk("slots");
        reply.array(2 * ranges.len());
        ranges.iter().flat_map(|r| [r.start, r.end - 1]).for_each(|slot| reply.count(slot.into()));
        reply.bulk("nodes");
        reply.array(1);
        reply.map(7);
        ["id", id, if is_tls { "tls-port" } else { "port" }]
            .iter()
            .for_each(|text| reply.bulk(text));
        reply.count(address.port.into());
        let texts = ["ip", &address.host, "endpoint", &address.host, "role", "master"];
        texts.iter().chain(&["replication-offset"]).for_each(|text| reply.bulk(text));
        reply.count(0);
        ["health", "online"].iter().for_each(|text| reply.bulk(text));
    }
    Ok(())
}

fn nodes(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    let (topology, mut text) = (cx.cluster()?.topology(), String::new());
    for (index, Node { id, address, ranges }) in topology.nodes.iter().enumerate() {
        let myself = if index == topology.index { "myself," } else { "" };
        let (host, port, epoch) = (&address.host, address.port, topology.epoch);
        let _ = write!(text, "{id} {host}:{port}@0 {myself}master - 0 0 {epoch} connected");
        for range in ranges {
            let _ = match range.len() {
                1 => write!(text, " {}", range.start),
                _ => write!(text, " {}-{}", range.start, range.end - 1),
            };
        }
        text.push('\n');
    }
    reply.verbatim(&text);
    Ok(())
}

fn info(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    let topology = cx.cluster()?.topology();
    let (members, epoch) = (topology.nodes.len(), topology.epoch);
    reply.verbatim(&format!(
        "cluster_state:ok\r\ncluster_slots_assigned:{SLOTS}\r\ncluster_slots_ok:{SLOTS}\r\n\
         cluster_slots_pfail:0\r\ncluster_slots_fail:0\r\ncluster_known_nodes:{members}\r\n\
         cluster_size:{members}\r\ncluster_current_epoch:{epoch}\r\ncluster_my_epoch:{epoch}\r\n\
         cluster_stats_messages_sent:0\r\ncluster_stats_messages_received:0\r\n"
    ));
    Ok(())
}

fn myid(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    reply.bulk(&cx.cluster()?.topology().own_id);
    Ok(())
}

fn check_member(cx: &Context, id: &[u8]) -> Result {
    let is_known = cx.cluster()?.topology().nodes.iter().any(|node| node.id.as_bytes() == id);
    if is_known { Ok(()) } else { Err(Error::Worded(format!("Unknown node {}", quoted(id)))) }
}

fn replicas(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    check_member(cx, args.at(0)).map(|()| reply.array(0))
}

fn count_failure_reports(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    check_member(cx, args.at(0)).map(|()| reply.count(0))
}

fn links(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    cx.cluster().map(|_| reply.array(0))
}

fn refuse(cx: &mut Context, _: &Args, _: &mut Reply) -> Result {
    cx.cluster()?;
    Err(Error::Plain(
        "This cluster's members and slots follow from the cluster-members setting, and from nothing else",
    ))
}

fn keyslot(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    cx.cluster()?;
    reply.count(slot_of(args.at(0)).into());
    Ok(())
}

fn countkeysinslot(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    cx.cluster()?;
    let slot = slot(args.integer(0)?).ok_or(Error::Plain("Invalid slot"))?;
    reply.count(cx.server.keys_in_slot(cx.shard_of_slot(slot), slot));
    Ok(())
}

fn getkeysinslot(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    cx.cluster()?;
    let wanted = slot(args.integer(0)?).zip(usize::try_from(args.integer(1)?).ok());
    let (slot, limit) = wanted.ok_or(Error::Plain("Invalid slot or number of keys"))?;
    Search::start(cx, args, reply, slot, limit)
}
