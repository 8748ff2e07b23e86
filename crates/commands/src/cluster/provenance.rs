//! Whether a snapshot is from the present membership. If not, its keys may have changed elsewhere.

use potsherd_rdb::Aux;

use super::{Cluster, all_slots};

const FIELD: &str = "potsherd-cluster";

pub enum Provenance {
    Current,
    /// With a clause that says why.
    Stale(String),
    /// No member saved it.
    Foreign,
}

impl Cluster {
    /// Every shard must be in hand. Strays need no care, since they are strays after loading too,
    /// unless their slot has come back.
    pub(crate) fn sign(&self, aux: &mut Aux) {
        let topology = self.topology();
        let is_settled = all_slots().all(|slot| self.serves(slot) == topology.owns(slot));
        aux.add(FIELD, if is_settled { topology.fingerprint() } else { "in mid-change".into() });
    }

    pub fn judge(&self, aux: &Aux) -> Provenance {
        let topology = self.topology();
        match (aux.get(FIELD), topology.fingerprint()) {
            (None, _) => Provenance::Foreign,
            _ if topology.epoch == 0 => Provenance::Stale(
                "without `cluster-epoch`, the list may have been different since it was saved"
                    .into(),
            ),
            (Some(then), now) if then == now => Provenance::Current,
            (Some(then), now) => Provenance::Stale(format!("it was saved {then}, and not {now}")),
        }
    }
}
