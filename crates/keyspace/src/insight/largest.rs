//! The few largest keys, which a sample would either miss or give far too much weight.

use crate::Db;

pub(super) const LARGE: usize = 1 << 20;
const KEPT: usize = 32;

pub(super) struct Known {
    pub(super) db: Db,
    /// A name can be huge itself, so this stands for it.
    pub(super) hash: u64,
    bytes: usize,
}

#[derive(Default)]
pub(super) struct Largest(pub(super) Vec<Known>);

impl Largest {
    #[inline]
    pub(super) fn offer(&mut self, db: Db, hash: u64, bytes: usize) {
        if bytes < LARGE {
            return;
        }
        let is_full = self.0.len() == KEPT;
        let place = match self.0.iter().position(|known| (known.db, known.hash) == (db, hash)) {
            Some(index) => Some(&mut self.0[index]),
            None if !is_full => return self.0.push(Known { db, hash, bytes }),
            None => self.0.iter_mut().min_by_key(|it| it.bytes).filter(|it| it.bytes < bytes),
        };
        if let Some(place) = place {
            *place = Known { db, hash, bytes };
        }
    }

    /// Keys shrink and go unannounced.
    pub(super) fn refresh(&mut self, size_of: impl Fn(Db, u64) -> Option<usize>) {
        self.0.iter_mut().for_each(|it| it.bytes = size_of(it.db, it.hash).unwrap_or(0));
        self.0.retain(|known| known.bytes >= LARGE);
    }

    pub(super) fn swap(&mut self, first: Db, second: Db) {
        self.0.iter_mut().for_each(|known| known.db = crate::swapped(known.db, first, second));
    }
}
