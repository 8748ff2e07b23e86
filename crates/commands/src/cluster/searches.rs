//! Finding the keys of a slot. No index lists them, so it takes a walk over their shard. The client
//! waits as it would for a blocking pop, while the shard walks in steps between its other work.

use std::sync::Arc;

use potsherd_keyspace::{Shard, Waiter as _};
use potsherd_store::{HashSlot, Type, slot_of};

use crate::prelude::*;
use crate::{Mail, OwnedArgs, Server, Waiter};

struct Progress {
    slot: HashSlot,
    wanted: usize,
    cursor: u32,
    found: OwnedArgs,
}

pub(crate) struct Search(Progress, Arc<Waiter>);

impl Progress {
    /// Returns whether the search is over.
    fn advance(&mut self, shard: &Shard, server: &Server) -> bool {
        let Self { slot, wanted, cursor, found } = self;
        let present = server.keys_in_slot(shard, *slot);
        if present == 0 {
            *found = OwnedArgs::default();
            return true;
        }
        *cursor = shard.walk_some(0, *cursor, |name| {
            let is_wanted = slot_of(name) == *slot && found.spans.len() < *wanted;
            is_wanted.then(|| found.push(name)).is_some()
        });
        *cursor == 0 || found.spans.len() == *wanted
    }

    fn write(&self, reply: &mut Reply) {
        reply.array(self.found.spans.len());
        self.found.spans.iter().for_each(|name| reply.bulk(name.of(&self.found.bytes)));
    }
}

impl Search {
    /// Replies with up to `limit` keys, now or later. The slot's shard must be in hand.
    pub(crate) fn start(
        cx: &mut Context,
        args: &Args,
        reply: &mut Reply,
        slot: HashSlot,
        limit: usize,
    ) -> Result {
        let (server, cluster) = (cx.server, cx.cluster()?);
        let wanted = limit.min(server.keys_in_slot(cx.shard_of_slot(slot), slot));
        let mut progress = Progress { slot, wanted, cursor: 0, found: OwnedArgs::default() };
        while !progress.advance(cx.shard_of_slot(slot), server) {
            // In a transaction or a script, the walk has to go on here.
            cx.wait_for(args.take(0), Type::String, None);
            if let Some(waiter) = cx.block(args, reply.protocol()) {
                let shard = server.placement.shard_of_slot(slot);
                cluster.assign(shard, server).searches.push_back(Self(progress, waiter));
                return Ok(());
            }
        }
        progress.write(reply);
        Ok(())
    }

    /// Does one step, and gives the search back unless that was the last.
    pub(super) fn resume(
        mut self,
        shard: &Shard,
        server: &Server,
        outbox: &mut Vec<Mail>,
    ) -> Option<Self> {
        let Self(progress, waiter) = &mut self;
        if waiter.is_waiting() && !progress.advance(shard, server) {
            return Some(self);
        }
        outbox.extend(waiter.answer(server, |reply| progress.write(reply)));
        None
    }
}

impl Server {
    /// Strays do not count.
    pub(crate) fn keys_in_slot(&self, shard: &Shard, slot: HashSlot) -> usize {
        let is_served = self.cluster.as_ref().is_some_and(|cluster| cluster.serves(slot));
        shard.dict(0).filter(|_| is_served).map_or(0, |dict| dict.keys_in_slot(slot))
    }
}

impl Context<'_> {
    pub(crate) fn shard_of_slot(&self, slot: HashSlot) -> &Shard {
        let index = self.server.placement.shard_of_slot(slot);
        let found = self.shards.iter().find(|shard| shard.index() == index);
        found.expect("the command's route provides the slot's shard")
    }
}
