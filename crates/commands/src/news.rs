//! Passes on what the shards have noted about changed keys.

use potsherd_keyspace::Change;
use potsherd_settings::Settings;

use crate::families::Invalidation;
use crate::prelude::*;
use crate::state::Topic;
use crate::{ClientAddress, Letter, Mail, Server};

impl Server {
    /// Whether shards must note every change, and not only those to keys that they see observed.
    #[inline]
    pub fn wants_every_change(&self, settings: &Settings) -> bool {
        settings.notify_keyspace_events.is_on() || self.prefixes.has_members()
    }

    /// The shards' shares add up to the limit.
    pub fn most_tracked_keys(&self, shard: usize, settings: &Settings) -> usize {
        // A tracked key takes some 200 bytes, so this is a tenth of the memory.
        let affordable = (settings.maxmemory as usize / 2048).max(10_000);
        let limit = match (settings.tracking_table_max_keys, settings.maxmemory) {
            (0, 0) => return usize::MAX,
            (chosen, 0) => chosen,
            (0, _) => affordable,
            (chosen, _) => chosen.min(affordable),
        };
        limit / self.placement.shards + usize::from(shard < limit % self.placement.shards)
    }
}

impl Context<'_> {
    #[inline(always)]
    pub fn has_news(&self) -> bool {
        match &*self.shards {
            [only] => only.has_news(),
            shards => shards.iter().any(|shard| shard.has_news()),
        }
    }

    /// Call this between commands, while `client` is still the one that made the changes.
    #[cold]
    pub fn spread_news(&mut self) {
        self.announce_changes();
        self.serve_waiters();
    }

    pub(crate) fn announce_changes(&mut self) {
        for index in 0..self.shards.len() {
            let changes = self.shards[index].take_changes();
            for change in &changes {
                self.tell_readers(change);
                self.notify_subscribers(change);
            }
            if !changes.is_empty() && self.server.prefixes.has_members() {
                self.broadcast(&changes);
            }
        }
    }

    /// Remembers that the client may cache the keys that this command has read.
    #[cold]
    pub(crate) fn track_reads(&mut self, command: &Command, args: &Args) {
        // A script's keys count only when its commands read them.
        if matches!(command.route, Route::Script(_)) {
            return;
        }
        let (client, server, settings) = (self.client, self.server, self.settings);
        for key in command.key_indexes(args).into_iter().flatten().map(|index| args.key(index)) {
            let shard = self.shard_of(key);
            shard.track(key, client, server.most_tracked_keys(shard.index(), settings));
        }
    }

    /// For a command that runs on every shard. The first one speaks for all.
    pub(crate) fn invalidate_everything(&mut self) {
        self.shards.iter_mut().for_each(|shard| shard.forget_readers());
        if self.shards[0].index() == 0 {
            let trackers = self.server.trackers.members();
            let mail = |to| Mail { to, letter: Letter::Invalidate(Invalidation::default()) };
            self.outbox.extend(trackers.iter().map(|(to, ())| mail(*to)));
        }
    }

    fn invalidation(
        &self,
        to: ClientAddress,
        names: Vec<Box<[u8]>>,
        has_author: bool,
        was_read: bool,
    ) -> Mail {
        let (names, is_own_change) = (Some(names), has_author && to == self.client);
        let notice = Invalidation { names, is_own_change, was_read, is_redirected: false };
        Mail { to, letter: Letter::Invalidate(notice) }
    }

    fn tell_readers(&mut self, change: &Change) {
        for to in &change.readers {
            let mail = self.invalidation(*to, vec![change.name.clone()], has_author(change), true);
            self.outbox.push(mail);
        }
    }

    /// The keys under one prefix share a message. NOLOOP must be able to tell a command's own apart.
    fn broadcast(&mut self, changes: &[Change]) {
        for (to, prefix) in self.server.prefixes.members().iter() {
            for is_authored in [false, true] {
                let matching = changes.iter().filter(|it| {
                    it.is_first_for_key
                        && it.name.starts_with(prefix)
                        && has_author(it) == is_authored
                });
                let mut names = Vec::from_iter(matching.map(|change| change.name.clone()));
                names.sort_unstable();
                names.dedup();
                if !names.is_empty() {
                    let mail = self.invalidation(*to, names, is_authored, false);
                    self.outbox.push(mail);
                }
            }
        }
    }

    fn notify_subscribers(&mut self, Change { db, name, event, .. }: &Change) {
        let wanted = self.settings.notify_keyspace_events;
        let Some((_, event)) = event.filter(|(class, _)| wanted.has(letter_of(*class))) else {
            return;
        };
        let (name, event) = (&name[..], event.as_bytes());
        for (letter, kind, subject, payload) in
            [('K', "space", name, event), ('E', "event", event, name)]
        {
            if wanted.has(letter) {
                let channel = [format!("__key{kind}@{db}__:").as_bytes(), subject].concat();
                self.server.channels.publish(Topic::Channel, &channel, payload, self.outbox);
            }
        }
    }
}

fn has_author(change: &Change) -> bool {
    !matches!(change.event, None | Some((EventClass::Expired | EventClass::Evicted, _)))
}

fn letter_of(class: EventClass) -> char {
    match class {
        EventClass::Generic => 'g',
        EventClass::String => '$',
        EventClass::List => 'l',
        EventClass::Set => 's',
        EventClass::Hash => 'h',
        EventClass::SortedSet => 'z',
        EventClass::Stream => 't',
        EventClass::Expired => 'x',
        EventClass::Evicted => 'e',
        EventClass::New => 'n',
        EventClass::Miss => 'm',
    }
}
