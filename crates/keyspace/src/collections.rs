//! Changing a key that holds a collection. The caller checks its type first.

use potsherd_settings::Settings;
use potsherd_store::{
    Dict, EMPTY_COLLECTION, Element, HashMut, Kind, Limits, ListLimit, ListMut, Position, Scored,
    SetLimits, SetMut, SortedSetMut, Stream, StreamMut, Value,
};

use crate::{EventClass, Place, Shard};

/// The sizes at which Redis changes each type's encoding.
#[derive(Clone, Copy)]
pub(crate) struct Thresholds {
    pub(crate) hash: Limits,
    pub(crate) set: SetLimits,
    list: ListLimit,
    sorted_set: Limits,
}

impl Thresholds {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            hash: Limits {
                entries: settings.hash_max_listpack_entries,
                value: settings.hash_max_listpack_value as usize,
            },
            set: SetLimits {
                intset_entries: settings.set_max_intset_entries,
                listpack: Limits {
                    entries: settings.set_max_listpack_entries,
                    value: settings.set_max_listpack_value,
                },
            },
            list: ListLimit(settings.list_max_listpack_size),
            sorted_set: Limits {
                entries: settings.zset_max_listpack_entries,
                value: settings.zset_max_listpack_value as usize,
            },
        }
    }
}

impl Shard {
    /// A sorted set for any shard to store. The items must be in order, and their members distinct.
    pub fn sorted_set_of<'a>(
        &self,
        items: impl Iterator<Item = Scored<'a>> + Clone,
        len: usize,
    ) -> Value {
        Value::sorted_set(items, len, self.thresholds.sorted_set, &self.hasher)
    }
}

impl Place<'_> {
    /// The key's hash. A missing one is created, and must then be given a field.
    #[inline]
    pub fn hash(&mut self) -> HashMut<'_> {
        let (limits, now) = (self.shard.thresholds.hash, self.shard.now);
        let (dict, at) = self.collection(|| Kind::HashListpack);
        HashMut::new(dict, at, limits, now)
    }

    /// The key's set. A missing one is created, and must then be given a member.
    #[inline]
    pub fn set(&mut self) -> SetMut<'_> {
        let limits = self.shard.thresholds.set;
        let (dict, at) = self.collection(|| Kind::SetIntset);
        SetMut::new(dict, at, limits)
    }

    /// The same, for a command that is about to add `count` members, starting with `first`.
    #[inline]
    pub fn set_for(&mut self, first: Element, count: usize) -> SetMut<'_> {
        let limits = self.shard.thresholds.set;
        let (dict, at) = self.collection(|| limits.kind_for(first, count));
        let mut set = SetMut::new(dict, at, limits);
        set.expect(count);
        set
    }

    /// The same, in place of whatever the key holds.
    pub fn empty_set_for(&mut self, first: Element, count: usize) -> SetMut<'_> {
        self.put(self.shard.thresholds.set.kind_for(first, count), EMPTY_COLLECTION, None);
        self.set_for(first, count)
    }

    /// The key's list. A missing one is created, and must then be given an element.
    #[inline]
    pub fn list(&mut self) -> ListMut<'_> {
        let limit = self.shard.thresholds.list;
        let (dict, at) = self.collection(|| Kind::ListListpack);
        ListMut::new(dict, at, limit)
    }

    /// Stores a list in place of whatever the key holds. There must be an element.
    pub fn put_list<'a>(&mut self, elements: impl ExactSizeIterator<Item = Element<'a>> + Clone) {
        self.put_value(Value::list(elements, self.shard.thresholds.list), None);
    }

    /// The key's sorted set. A missing one is created, and must then be given a member.
    #[inline]
    pub fn sorted_set(&mut self) -> SortedSetMut<'_> {
        let limits = self.shard.thresholds.sorted_set;
        let (dict, at) = self.collection(|| Kind::SortedSetListpack);
        SortedSetMut::new(dict, at, limits)
    }

    /// Changes the key's stream. A missing one is created.
    #[inline]
    pub fn edit_stream<T>(&mut self, change: impl FnOnce(StreamMut) -> T) -> T {
        if !self.exists() {
            self.put_value(Box::<Stream>::default().into(), None);
        }
        self.shard.dbs[usize::from(self.db)].edit_stream(self.at.expect("the key exists"), change)
    }

    /// Announces that members were taken out, and deletes the key if that left none.
    #[inline]
    pub fn notify_removal(&mut self, class: EventClass, event: &'static str, is_empty: bool) {
        self.notify(class, event);
        if is_empty {
            self.uncounted(Self::delete);
        }
    }

    /// What a write view is made of. A missing key first gets an empty collection of `kind`.
    #[inline(always)]
    fn collection(&mut self, kind: impl FnOnce() -> Kind) -> (&mut Dict, &mut Position) {
        if !self.exists() {
            self.put(kind(), EMPTY_COLLECTION, None);
        }
        (&mut self.shard.dbs[usize::from(self.db)], self.at.as_mut().expect("the key exists"))
    }
}
