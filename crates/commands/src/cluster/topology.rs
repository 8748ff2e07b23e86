//! The cluster as one member's settings describe it.

use std::ops::Range;

use potsherd_settings::{Member, Settings};
use potsherd_store::HashSlot;

use super::slot_map;
use crate::Error;

pub(crate) struct Node {
    pub(crate) id: String,
    pub(crate) address: Member,
    /// In rising order.
    pub(crate) ranges: Vec<Range<HashSlot>>,
}

pub(crate) struct Topology {
    pub(crate) nodes: Vec<Node>,
    /// This member's place among the nodes, or past them if it has been left out.
    pub(crate) index: usize,
    pub(crate) epoch: u64,
    /// It stays the same once the member has been left out.
    pub(crate) own_id: String,
    owners: Vec<u16>,
}

fn digest(text: &str) -> String {
    sha1_smol::Sha1::from(text).digest().to_string()
}

impl Topology {
    pub(super) fn new(settings: &Settings, before: Option<&Self>) -> Self {
        let (members, index) = (&settings.cluster_members, settings.cluster_member_index as usize);
        let map = slot_map::ranges_for(members.len());
        let owners = slot_map::owners(&map);
        let node = |(address, ranges): (&Member, _)| Node {
            id: digest(&address.to_string()),
            address: address.clone(),
            ranges,
        };
        let nodes: Vec<_> = members.iter().zip(map).map(node).collect();
        let own_id = nodes.get(index).map(|node| &node.id).or(before.map(|old| &old.own_id));
        let own_id = own_id.cloned().unwrap_or_default();
        Self { nodes, index, epoch: settings.cluster_epoch, own_id, owners }
    }

    pub(super) fn follows(&self, settings: &Settings) -> bool {
        self.nodes.iter().map(|node| &node.address).eq(&settings.cluster_members)
            && self.index == settings.cluster_member_index as usize
            && self.epoch == settings.cluster_epoch
    }

    pub(crate) fn owns(&self, slot: HashSlot) -> bool {
        usize::from(self.owners[usize::from(slot)]) == self.index
    }

    pub(crate) fn owned_slots(&self) -> usize {
        self.nodes.get(self.index).map_or(0, |node| slot_map::size(&node.ranges))
    }

    /// The reply for a slot that another member owns.
    pub(crate) fn redirection(&self, slot: HashSlot) -> Option<Error> {
        let Member { host, port } =
            &self.nodes[usize::from(self.owners[usize::from(slot)])].address;
        (!self.owns(slot)).then(|| Error::Moved { slot, host: host.as_str().into(), port: *port })
    }

    /// Equal only for the same place in the same list, in the same epoch.
    pub(super) fn fingerprint(&self) -> String {
        let ids: String = self.nodes.iter().map(|node| node.id.as_str()).collect();
        format!("in epoch {} as member {} of list {}", self.epoch, self.index, digest(&ids))
    }
}
