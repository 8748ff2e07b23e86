//! Which clients may have cached which keys. As in Redis, a name counts in every database.

use potsherd_store::Key;

use crate::key_map::KeyMap;

/// The table also holds no more than this many readers for each key that it may hold.
const READERS_PER_KEY: usize = 16;

/// Where to send a connection's mail. Its id tells it from later users of the same slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClientAddress {
    pub id: u64,
    pub core: usize,
    pub slot: usize,
    pub descriptor: i32,
}

#[derive(Default)]
pub(crate) struct Readers {
    /// Each list is in order of id.
    by_key: KeyMap<Vec<ClientAddress>>,
    pub(crate) total: usize,
}

impl Readers {
    pub(crate) fn keys(&self) -> usize {
        self.by_key.len()
    }

    pub(crate) fn add(&mut self, key: Key, client: ClientAddress) {
        let readers = self.by_key.get_or_default(0, key);
        if let Err(index) = readers.binary_search_by_key(&client.id, |reader| reader.id) {
            // Most keys have one reader, and a list would otherwise start with room for four.
            readers.reserve_exact(usize::from(readers.is_empty()));
            readers.insert(index, client);
            self.total += 1;
        }
    }

    pub(crate) fn take(&mut self, key: Key) -> Vec<ClientAddress> {
        let readers = self.by_key.remove(0, key).unwrap_or_default();
        self.total -= readers.len();
        readers
    }

    /// Removes any one key, if there are more than `max_keys`.
    pub(crate) fn take_excess(
        &mut self,
        max_keys: usize,
        random: &mut fastrand::Rng,
    ) -> Option<(Box<[u8]>, Vec<ClientAddress>)> {
        let is_over = self.keys() > max_keys || self.total / READERS_PER_KEY > max_keys;
        let (name, readers) = is_over.then(|| self.by_key.remove_any(random))??;
        self.total -= readers.len();
        Some((name, readers))
    }
}
