//! Which keys a script may touch in cluster mode.

use potsherd_script::Flags as Shebang;
use potsherd_store::{HashSlot, slot_of};

use crate::Cluster;
use crate::prelude::*;

pub(super) struct SlotRule<'a> {
    cluster: &'a Cluster,
    /// The slot of its declared keys. It was served when the script was accepted, which is enough.
    declared: Option<HashSlot>,
    /// The slot of the keys so far, unless it may cross slots.
    used: Option<HashSlot>,
    may_cross: bool,
}

impl<'a> SlotRule<'a> {
    pub(super) fn new(cluster: &'a Cluster, flags: Option<Shebang>, keys: Args) -> Result<Self> {
        let flags = flags.unwrap_or(Shebang::ALLOW_CROSS_SLOT_KEYS);
        if flags.contains(Shebang::NO_CLUSTER) {
            return Err(Error::Plain("Can not run script on cluster, 'no-cluster' flag is set."));
        }
        let declared = keys.get(0).map(slot_of);
        let may_cross = flags.contains(Shebang::ALLOW_CROSS_SLOT_KEYS);
        Ok(Self { cluster, declared, used: declared, may_cross })
    }

    pub(super) fn admit(&mut self, command: &Command, args: &Args) -> Result {
        let Ok(slot) = command.common_slot(args, None) else {
            return Err(Error::Worded(format!(
                "Command '{}' in script attempted to access keys that don't hash to the same slot",
                command.name
            )));
        };
        match slot {
            Some(slot) if Some(slot) != self.declared && !self.cluster.serves(slot) => {
                Err(Error::Plain("Script attempted to access a non local key in a cluster node"))
            }
            Some(slot) if !self.may_cross && *self.used.get_or_insert(slot) != slot => Err(
                Error::Plain("Script attempted to access keys that do not hash to the same slot"),
            ),
            _ => Ok(()),
        }
    }
}
