//! Who is subscribed to what.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, RwLock, RwLockReadGuard, RwLockWriteGuard};

use bytes::Bytes;
use potsherd_resp::{Output, Protocol, Reply};

use crate::{ClientAddress, Letter, Mail, glob};

/// From this size, a message's payload is shared among its subscribers instead of being copied.
const SHARED_PAYLOAD: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topic {
    Channel,
    Pattern,
    ShardChannel,
}

impl Topic {
    pub(crate) const ALL: [Self; 3] = [Self::Channel, Self::Pattern, Self::ShardChannel];
}

type Subscribers = HashMap<Arc<[u8]>, Vec<ClientAddress>>;

/// By topic. Each list is in order of id.
#[derive(Default)]
pub(crate) struct Channels(RwLock<[Subscribers; 3]>);

/// One connection's subscriptions.
#[derive(Default)]
pub(crate) struct Subscriptions {
    /// By topic.
    pub(crate) names: [BTreeSet<Arc<[u8]>>; 3],
    /// Whether it has given one up, so that a message may arrive which it no longer wants.
    pub(crate) has_left_some: bool,
}

impl Subscriptions {
    pub(crate) fn is_empty(&self) -> bool {
        self.names.iter().all(BTreeSet::is_empty)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Topic, &[u8])> {
        let of = |topic| self.names[topic as usize].iter().map(move |name| (topic, &**name));
        Topic::ALL.into_iter().flat_map(of)
    }

    pub(crate) fn wants(&self, message: &Message) -> bool {
        !self.has_left_some || self.names[message.topic as usize].contains(&message.subscription)
    }
}

/// Encoded once, for all of a channel's or a pattern's subscribers.
pub struct Message {
    topic: Topic,
    subscription: Arc<[u8]>,
    elements: Output,
}

impl Message {
    fn new(topic: Topic, subscription: &Arc<[u8]>, channel: &[u8], payload: &[u8]) -> Self {
        let mut elements = Output::default();
        elements.reserve(64 + 2 * channel.len() + payload.len().min(SHARED_PAYLOAD));
        let mut reply = Reply::new(&mut elements, Protocol::Resp2);
        reply.bulk(["message", "pmessage", "smessage"][topic as usize]);
        if topic == Topic::Pattern {
            reply.bulk(subscription);
        }
        reply.bulk(channel);
        match payload.len() {
            SHARED_PAYLOAD.. => reply.shared_bulk(Bytes::copy_from_slice(payload)),
            _ => reply.bulk(payload),
        }
        Self { topic, subscription: subscription.clone(), elements }
    }

    #[inline]
    pub(crate) fn write(&self, reply: &mut Reply) {
        reply.push(3 + usize::from(self.topic == Topic::Pattern));
        reply.encoded(&self.elements);
    }
}

impl Channels {
    pub(crate) fn add(&self, topic: Topic, name: Arc<[u8]>, client: ClientAddress) {
        let mut all = self.write();
        let subscribers = all[topic as usize].entry(name).or_default();
        subscribers.insert(subscribers.partition_point(|other| other.id < client.id), client);
    }

    pub(crate) fn remove(&self, topic: Topic, name: &[u8], client: ClientAddress) {
        let names = &mut self.write()[topic as usize];
        let Some(subscribers) = names.get_mut(name) else { return };
        if let Ok(index) = subscribers.binary_search_by_key(&client.id, |other| other.id) {
            subscribers.remove(index);
        }
        if subscribers.is_empty() {
            names.remove(name);
        }
    }

    /// Returns how many subscriptions the message goes to.
    pub(crate) fn publish(
        &self,
        topic: Topic,
        channel: &[u8],
        payload: &[u8],
        outbox: &mut Vec<Mail>,
    ) -> usize {
        let (all, before) = (self.read(), outbox.len());
        let mut send = |topic, (name, subscribers): (_, &Vec<ClientAddress>)| {
            let message = Arc::new(Message::new(topic, name, channel, payload));
            let mail = |to: &_| Mail { to: *to, letter: Letter::Message(message.clone()) };
            outbox.extend(subscribers.iter().map(mail));
        };
        if let Some(found) = all[topic as usize].get_key_value(channel) {
            send(topic, found);
        }
        if topic == Topic::Channel {
            let patterns = all[Topic::Pattern as usize].iter();
            let matching = patterns.filter(|(pattern, _)| glob::matches(pattern, channel));
            matching.for_each(|found| send(Topic::Pattern, found));
        }
        outbox.len() - before
    }

    /// `visit` gets the subscriber's id last.
    pub(crate) fn for_each_subscription(&self, mut visit: impl FnMut(Topic, &[u8], u64)) {
        for (topic, names) in Topic::ALL.into_iter().zip(&*self.read()) {
            for (name, subscribers) in names {
                subscribers.iter().for_each(|subscriber| visit(topic, name, subscriber.id));
            }
        }
    }

    pub(crate) fn names(&self, topic: Topic) -> Vec<Arc<[u8]>> {
        self.read()[topic as usize].keys().cloned().collect()
    }

    pub(crate) fn count(&self, topic: Topic) -> usize {
        self.read()[topic as usize].len()
    }

    pub(crate) fn subscribers(&self, topic: Topic, name: &[u8]) -> usize {
        self.read()[topic as usize].get(name).map_or(0, Vec::len)
    }

    fn read(&self) -> RwLockReadGuard<'_, [Subscribers; 3]> {
        self.0.read().expect("a panic ends the process")
    }

    fn write(&self) -> RwLockWriteGuard<'_, [Subscribers; 3]> {
        self.0.write().expect("a panic ends the process")
    }
}
