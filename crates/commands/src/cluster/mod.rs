//! Cluster mode: which slots this member serves, and what happens when that changes.
//!
//! Members never talk to each other. A key whose slot is not served is a *stray*: no command can
//! reach it, and its shard removes it in the background. A slot that comes back while it still has
//! strays is owned but not yet served, and commands for it wait.

mod provenance;
mod searches;
mod slot_map;
mod topology;

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard};

use potsherd_keyspace::{Db, Shard};
use potsherd_settings::Settings;
use potsherd_store::{HashSlot, SLOTS, slot_of};

pub use self::provenance::Provenance;
pub(crate) use self::searches::Search;
pub(crate) use self::topology::{Node, Topology};
use crate::prelude::*;
use crate::state::lock;
use crate::{Letter, Mail, Server, Session};

pub struct Cluster {
    /// A bit for each slot, so that it stays in the CPU's cache. Only whoever holds a slot's shard
    /// changes its bit.
    served: Box<[AtomicU64; SLOTS / 64]>,
    topology: Mutex<Arc<Topology>>,
    /// By shard.
    agendas: Vec<(AtomicBool, Mutex<Agenda>)>,
}

/// One shard's background work.
#[derive(Default)]
struct Agenda {
    /// Where the removal of strays has got to.
    cursor: u32,
    /// The slots to serve once there are no strays.
    returning: Vec<HashSlot>,
    searches: VecDeque<Search>,
}

fn all_slots() -> std::ops::Range<HashSlot> {
    0..SLOTS as HashSlot
}

impl Cluster {
    pub(crate) fn new(settings: &Settings, shards: usize) -> Self {
        let topology = Arc::new(Topology::new(settings, None));
        let cluster = Self {
            served: Box::new([const { AtomicU64::new(0) }; SLOTS / 64]),
            topology: Mutex::new(topology.clone()),
            agendas: (0..shards).map(|_| Default::default()).collect(),
        };
        all_slots().for_each(|slot| cluster.set_served(slot, topology.owns(slot)));
        cluster
    }

    #[inline(always)]
    pub fn serves(&self, slot: HashSlot) -> bool {
        self.served[usize::from(slot) % SLOTS / 64].load(Acquire) & (1 << (slot % 64)) != 0
    }

    /// The reply for a slot that is not served. There is none if it is about to be.
    pub fn redirection(&self, slot: HashSlot) -> Option<Error> {
        self.topology().redirection(slot)
    }

    /// False once the list has shrunk past this member.
    pub fn is_listed(&self) -> bool {
        self.topology().owned_slots() > 0
    }

    pub(crate) fn topology(&self) -> Arc<Topology> {
        lock(&self.topology).clone()
    }

    pub(crate) fn strays(&self, shard: &Shard) -> usize {
        let Some(dict) = shard.dict(0) else { return 0 };
        all_slots().filter(|slot| !self.serves(*slot)).map(|slot| dict.keys_in_slot(slot)).sum()
    }

    #[inline]
    pub fn has_work(&self, shard: usize) -> bool {
        self.agendas[shard].0.load(Relaxed)
    }

    /// Does one bounded step. It is also due now and then with no work known, because a write that
    /// was on its way when its slot was lost leaves a stray.
    pub fn work_on(&self, shard: &mut Shard, server: &Server, outbox: &mut Vec<Mail>) {
        let (has_work, agenda) = &self.agendas[shard.index()];
        let (mut agenda, has_strays) = (lock(agenda), self.strays(shard) > 0);
        if has_strays {
            shard.remove_some(0, &mut agenda.cursor, |name| !self.serves(slot_of(name)));
        } else {
            agenda.returning.drain(..).for_each(|slot| self.set_served(slot, true));
        }
        if let Some(search) = agenda.searches.pop_front() {
            agenda.searches.extend(search.resume(shard, server, outbox));
        }
        has_work.store(has_strays || !agenda.searches.is_empty(), Relaxed);
    }

    /// The caller must hold the shard.
    fn assign(&self, shard: usize, server: &Server) -> MutexGuard<'_, Agenda> {
        let (has_work, agenda) = &self.agendas[shard];
        has_work.store(true, Relaxed);
        server.host.wake(shard);
        lock(agenda)
    }

    fn set_served(&self, slot: HashSlot, is_served: bool) {
        let (word, bit) = (&self.served[usize::from(slot) / 64], 1 << (slot % 64));
        match is_served {
            true => word.fetch_or(bit, Release),
            false => word.fetch_and(!bit, Release),
        };
    }
}

impl Server {
    /// False for a key that this member of a cluster is about to drop.
    #[inline]
    pub(crate) fn serves_key(&self, name: &[u8]) -> bool {
        self.cluster.as_ref().is_none_or(|cluster| cluster.serves(slot_of(name)))
    }

    /// How many such keys a database has, expired ones included.
    pub(crate) fn served_keys(&self, shard: &Shard, db: Db) -> usize {
        let strays = self.cluster.as_ref().map_or(0, |cluster| cluster.strays(shard));
        shard.dict(db).map_or(0, |dict| dict.len() - strays)
    }

    /// As HELLO and INFO name it.
    pub(crate) fn mode(&self) -> &'static str {
        if self.cluster.is_some() { "cluster" } else { "standalone" }
    }
}

impl<'a> Context<'a> {
    pub(crate) fn cluster(&self) -> Result<&'a Cluster> {
        let cluster = self.server.cluster.as_ref();
        cluster.ok_or(Error::Plain("This instance has cluster support disabled"))
    }

    pub(crate) fn refuse_in_cluster(&self, command: &'static str) -> Result {
        self.server.cluster.as_ref().map_or(Ok(()), |_| Err(Error::NotInCluster(command)))
    }

    /// The list cannot change during a load, since keys that have yet to come could not be dropped.
    pub(crate) fn check_membership(&self, settings: &Settings) -> Result {
        let changes = self.server.cluster.iter().any(|it| !it.topology().follows(settings));
        if changes && self.server.persistence.is_loading() { Err(Error::Loading) } else { Ok(()) }
    }

    /// Takes up a new list of members. Every shard must be in hand.
    pub(crate) fn follow_membership(&mut self, settings: &Settings) {
        let server = self.server;
        let Some(cluster) = &server.cluster else { return };
        let before = cluster.topology();
        if before.follows(settings) {
            return;
        }
        let after = Arc::new(Topology::new(settings, Some(&before)));
        *lock(&cluster.topology) = after.clone();
        let mut agendas: Vec<_> =
            self.shards.iter().map(|shard| cluster.assign(shard.index(), server)).collect();
        agendas.iter_mut().for_each(|agenda| agenda.returning.clear());
        for slot in all_slots() {
            let shard = server.placement.shard_of_slot(slot);
            let is_empty = self.shards[shard].dict(0).is_none_or(|d| d.keys_in_slot(slot) == 0);
            let is_returning = after.owns(slot) && !cluster.serves(slot) && !is_empty;
            agendas[shard].returning.extend(is_returning.then_some(slot));
            cluster.set_served(slot, after.owns(slot) && !is_returning);
        }
        if all_slots().any(|slot| before.owns(slot) && !after.owns(slot)) {
            self.announce_lost_slots(&after);
        }
    }

    fn announce_lost_slots(&mut self, topology: &Topology) {
        for shard in self.shards.iter_mut() {
            shard.trip_watches(|name| !topology.owns(slot_of(name)));
            shard.cancel_all_leases();
        }
        self.invalidate_everything();
        let mail = |to| Mail { to, letter: Letter::SlotsLost };
        self.outbox.extend(self.server.clients().iter().map(|client| mail(client.address)));
    }
}

impl Command {
    /// The one slot of the command's keys and of `slot`, which is that of the commands before it.
    pub fn common_slot(&self, args: &Args, mut slot: Option<HashSlot>) -> Result<Option<HashSlot>> {
        // A client must be able to leave a channel wherever it is.
        let keys = self.key_indexes(args).filter(|_| self.name != "sunsubscribe");
        for next in keys.into_iter().flatten().map(|index| slot_of(args.at(index))) {
            if *slot.get_or_insert(next) != next {
                return Err(Error::CrossSlot);
            }
        }
        Ok(slot)
    }
}

impl Session {
    /// Ends its subscriptions and its wait in slots that have gone. Returns the end of the wait.
    pub(crate) fn leave_lost_slots(&mut self, server: &Server, reply: &mut Reply) -> Option<Mail> {
        let topology = server.cluster.as_ref()?.topology();
        self.leave_shard_channels(server, reply, |name| !topology.owns(slot_of(name)));
        let waiter = self.client.profile().waiter.clone()?;
        waiter.give_up(server, Some(topology.redirection(slot_of(waiter.first_key()?))?))
    }
}
