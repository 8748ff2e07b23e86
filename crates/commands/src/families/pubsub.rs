//! Publishing and subscribing. Channels belong to no shard and no database.

use std::sync::Arc;

use super::server::help;
use crate::command::Handler;
use crate::prelude::*;
use crate::state::Topic::{self, Channel, Pattern, ShardChannel};
use crate::{Server, Session, glob};

/// A cluster client routes by these as it does by keys.
const ALL_SHARDED: &[KeySpec] = &[KeySpec::rest(1, KeyUse::NOT_KEY)];

const fn row(name: &'static str, arity: i32, handler: Handler) -> Command {
    Command::new(name, arity, handler).anytime().with(Flags::PUBSUB).route(Route::Session)
}

const fn leaving(name: &'static str, arity: i32, handler: Handler) -> Command {
    row(name, arity, handler).session().with(Flags::WHILE_SUBSCRIBED).with(Flags::PUSHES)
}

const fn joining(name: &'static str, handler: Handler) -> Command {
    leaving(name, -2, handler).with(Flags::DENYOOM)
}

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    joining("subscribe", |cx, args, reply| subscribe(cx, args, reply, Channel))
        .doc("2.0.0", "channel...", "Listens to channels."),
    joining("psubscribe", |cx, args, reply| subscribe(cx, args, reply, Pattern))
        .doc("2.0.0", "pattern...", "Listens to every channel that matches a pattern."),
    joining("ssubscribe", |cx, args, reply| subscribe(cx, args, reply, ShardChannel))
        .keys(ALL_SHARDED)
        .doc("7.0.0", "channel...", "Listens to shard channels."),
    leaving("unsubscribe", -1, |cx, args, reply| unsubscribe(cx, args, reply, Channel))
        .doc("2.0.0", "[channel...]", "Stops listening to some channels, or to all."),
    leaving("punsubscribe", -1, |cx, args, reply| unsubscribe(cx, args, reply, Pattern))
        .doc("2.0.0", "[pattern...]", "Stops listening to some patterns, or to all."),
    leaving("sunsubscribe", -1, |cx, args, reply| unsubscribe(cx, args, reply, ShardChannel))
        .keys(ALL_SHARDED)
        .doc("7.0.0", "[channel...]", "Stops listening to some shard channels, or to all."),
    row("publish", 3, |cx, args, reply| publish(cx, args, reply, Channel))
        .fast().with(Flags::MAY_REPLICATE)
        .doc("2.0.0", "channel message", "Sends a message, and counts those who get it."),
    row("spublish", 3, |cx, args, reply| publish(cx, args, reply, ShardChannel))
        .fast().with(Flags::MAY_REPLICATE).keys(&[KeySpec::first(KeyUse::NOT_KEY)])
        .doc("7.0.0", "channel message", "Sends a message to a shard channel."),
    Command::parent("pubsub").doc("2.8.0", "", "Looks at the subscriptions."),
    row("pubsub|channels", -2, |cx, args, reply| channels(cx, args, reply, Channel))
        .doc("2.8.0", "[pattern]", "Lists the channels that have subscribers."),
    row("pubsub|shardchannels", -2, |cx, args, reply| channels(cx, args, reply, ShardChannel))
        .doc("7.0.0", "[pattern]", "Lists the shard channels that have subscribers."),
    row("pubsub|numsub", -2, |cx, args, reply| numsub(cx, args, reply, Channel))
        .doc("2.8.0", "[channel...]", "Counts each channel's subscribers."),
    row("pubsub|shardnumsub", -2, |cx, args, reply| numsub(cx, args, reply, ShardChannel))
        .doc("7.0.0", "[channel...]", "Counts each shard channel's subscribers."),
    row("pubsub|numpat", 2, numpat)
        .doc("2.8.0", "", "Counts the patterns that have subscribers."),
    help("pubsub|help"),
];

fn confirm(cx: &mut Context, reply: &mut Reply, topic: Topic, name: Option<&[u8]>) {
    let command = cx.command.name;
    cx.session().confirm(reply, command, topic, name);
}

fn subscribe(cx: &mut Context, args: &Args, reply: &mut Reply, topic: Topic) -> Result {
    for name in args.iter().map(Arc::<[u8]>::from) {
        if cx.session().subscriptions.get_or_insert_default().names[topic as usize]
            .insert(name.clone())
        {
            cx.server.channels.add(topic, name.clone(), cx.client);
        }
        confirm(cx, reply, topic, Some(&name));
    }
    Ok(())
}

fn unsubscribe(cx: &mut Context, args: &Args, reply: &mut Reply, topic: Topic) -> Result {
    let server = cx.server;
    let names: Vec<Arc<[u8]>> = match &cx.session().subscriptions {
        Some(held) if args.is_empty() => held.names[topic as usize].iter().cloned().collect(),
        _ => args.iter().map(Arc::from).collect(),
    };
    if names.is_empty() {
        confirm(cx, reply, topic, None);
    }
    for name in names {
        cx.session().unsubscribe(server, topic, &name);
        confirm(cx, reply, topic, Some(&name));
    }
    Ok(())
}

impl Session {
    /// By topic.
    pub(crate) fn subscription_counts(&self) -> [usize; 3] {
        self.subscriptions
            .as_ref()
            .map_or([0; 3], |held| held.names.each_ref().map(|names| names.len()))
    }

    pub fn is_subscribed(&self) -> bool {
        self.subscriptions.as_ref().is_some_and(|held| !held.is_empty())
    }

    /// RESP2 cannot tell a message from a reply, so a subscriber may send only a few commands.
    pub fn only_listens(&self) -> bool {
        self.is_subscribed() && self.protocol == potsherd_resp::Protocol::Resp2
    }

    fn unsubscribe(&mut self, server: &Server, topic: Topic, name: &[u8]) {
        if let Some(held) = &mut self.subscriptions
            && held.names[topic as usize].remove(name)
        {
            held.has_left_some = true;
            server.channels.remove(topic, name, self.client.address);
        }
    }

    /// Tells the client of each, as if it had asked.
    pub(crate) fn leave_shard_channels(
        &mut self,
        server: &Server,
        reply: &mut Reply,
        is_lost: impl Fn(&[u8]) -> bool,
    ) {
        let held = self.subscriptions.iter().flat_map(|held| &held.names[ShardChannel as usize]);
        for name in held.filter(|name| is_lost(name)).cloned().collect::<Vec<_>>() {
            self.unsubscribe(server, ShardChannel, &name);
            self.confirm(reply, "sunsubscribe", ShardChannel, Some(&name));
        }
        self.publish();
    }

    fn confirm(&self, reply: &mut Reply, command: &str, topic: Topic, name: Option<&[u8]>) {
        let [channels, patterns, sharded] = self.subscription_counts();
        reply.push(3);
        reply.bulk(command);
        reply.bulk_or_null(name);
        reply.count(if topic == ShardChannel { sharded } else { channels + patterns });
    }

    pub(crate) fn unsubscribe_from_all(&mut self, server: &Server) {
        for topic in Topic::ALL {
            while let Some(name) = self
                .subscriptions
                .as_ref()
                .and_then(|held| held.names[topic as usize].first().cloned())
            {
                self.unsubscribe(server, topic, &name);
            }
        }
    }
}

fn publish(cx: &mut Context, args: &Args, reply: &mut Reply, topic: Topic) -> Result {
    reply.count(cx.server.channels.publish(topic, args.at(0), args.at(1), cx.outbox));
    Ok(())
}

fn channels(cx: &mut Context, args: &Args, reply: &mut Reply, topic: Topic) -> Result {
    cx.allow_at_most(1, args)?;
    let mut names = cx.server.channels.names(topic);
    names.retain(|name| args.get(0).is_none_or(|pattern| glob::matches(pattern, name)));
    reply.array(names.len());
    names.iter().for_each(|name| reply.bulk(name));
    Ok(())
}

fn numsub(cx: &mut Context, args: &Args, reply: &mut Reply, topic: Topic) -> Result {
    reply.array(args.len() * 2);
    for name in args.iter() {
        reply.bulk(name);
        reply.count(cx.server.channels.subscribers(topic, name));
    }
    Ok(())
}

fn numpat(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    reply.count(cx.server.channels.count(Pattern));
    Ok(())
}
