use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{RwLock, RwLockReadGuard};

use crate::ClientAddress;

/// The connections that have asked for something. Usually there are none, which is quick to learn.
pub(crate) struct Roster<T = ()> {
    members: RwLock<Vec<(ClientAddress, T)>>,
    has_members: AtomicBool,
}

impl<T> Default for Roster<T> {
    fn default() -> Self {
        Self { members: RwLock::default(), has_members: false.into() }
    }
}

impl<T> Roster<T> {
    #[inline]
    pub(crate) fn has_members(&self) -> bool {
        self.has_members.load(Acquire)
    }

    pub(crate) fn members(&self) -> RwLockReadGuard<'_, Vec<(ClientAddress, T)>> {
        self.members.read().expect("a panic ends the process")
    }

    /// Replaces a connection's entries.
    pub(crate) fn set(&self, client: ClientAddress, entries: impl IntoIterator<Item = T>) {
        let mut members = self.members.write().expect("a panic ends the process");
        members.retain(|(member, _)| member.id != client.id);
        members.extend(entries.into_iter().map(|entry| (client, entry)));
        self.has_members.store(!members.is_empty(), Release);
    }
}
