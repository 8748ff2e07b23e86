//! What a change to a user does to the connections that are logged in as it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{Change, User};
use crate::families::Invalidation;
use crate::prelude::*;
use crate::{Client, Letter, Mail, Server, Session, Table};

impl Session {
    /// Takes up the current version of its user. The connection must end if there is none, or if
    /// it is being sent what that version may not see.
    #[inline(always)]
    pub fn catch_up(&mut self, server: &Server) {
        if self.user.is_superseded() {
            self.replace_user(server);
        }
    }

    #[cold]
    fn replace_user(&mut self, server: &Server) {
        let latest = server.acl.latest(&self.user).filter(|user| {
            let mut subscriptions = self.subscriptions.iter().flat_map(|held| held.iter());
            subscriptions.all(|(topic, name)| user.may_listen_to(topic, name))
                && (!self.is_monitor || may_monitor(user, server))
        });
        self.closing |= latest.is_none();
        self.user = latest.unwrap_or_else(|| Arc::new(User::powerless(self.user.name.clone())));
    }
}

fn may_monitor(user: &User, server: &Server) -> bool {
    let monitor = Table::get().find(b"monitor").expect("it is in the table");
    user.denial(monitor, &Args::new(&[], &[], &server.placement.hasher, None)).is_none()
}

impl Context<'_> {
    /// Acts at once for connections that would only catch up at their next command or message.
    pub(crate) fn apply_to_clients(&mut self, changes: &[Change]) {
        let changed =
            changes.iter().filter_map(|change| Some((&*change.old.as_ref()?.name, change)));
        let changed: HashMap<_, _> = changed.collect();
        if changed.is_empty() {
            return;
        }
        let (mut victims, mut listeners) = (Vec::new(), HashMap::new());
        for client in self.server.clients() {
            let profile = client.profile();
            let Some(Change { old: Some(old), new }) = changed.get(profile.user_name()) else {
                continue;
            };
            let Some(new) =
                new.as_ref().filter(|new| !profile.is_monitor || may_monitor(new, self.server))
            else {
                victims.push(client.clone());
                continue;
            };
            // It will hear no more of the keys that it has lost, so it must not keep them cached.
            if profile.tracking.is_some() && !new.has_same_keys_as(old) {
                let letter = Letter::Invalidate(Invalidation::default());
                self.outbox.push(Mail { to: client.address, letter });
            }
            if profile.is_subscribed() && new.is_restricted() {
                listeners.insert(client.address.id, &**new);
            }
        }
        victims.extend(self.listening_without_right(&listeners));
        victims.iter().for_each(|victim| self.disconnect(victim));
    }

    fn listening_without_right(&self, users: &HashMap<u64, &User>) -> Vec<Arc<Client>> {
        let mut ids = HashSet::new();
        if !users.is_empty() {
            self.server.channels.for_each_subscription(|topic, name, id| {
                if users.get(&id).is_some_and(|user| !user.may_listen_to(topic, name)) {
                    ids.insert(id);
                }
            });
        }
        ids.into_iter().filter_map(|id| self.server.client(id)).collect()
    }
}
