//! What collections need of a dict. Every change here keeps the key's deadline.

use super::edit::fits;
use super::{Dict, Position};
use crate::blob::Blob;
use crate::entry::{self, EXTERNAL};
use crate::hash::KeyHasher;
use crate::prefetch::{Stage, prefetch_all};
use crate::streams::StreamMut;
use crate::value::{Kind, Object};

impl Dict {
    /// The steps after `prefetch`, for a command that looks for a member of a collection.
    /// The member is likely the `first` argument after the key in a hash, and otherwise the `last`.
    #[inline]
    pub fn prefetch_member(&self, hash: u64, first: &[u8], last: &[u8], stage: Stage) {
        let Some(entry) = self.hint(hash).map(|at| self.get(at)) else { return };
        match entry.object() {
            Some(Object::Hash(table)) => table.prefetch(first, stage),
            Some(Object::Set(table)) => table.prefetch(last, stage),
            Some(Object::SortedSet(set)) => set.scores.prefetch(last, stage),
            None if stage == Stage::Directory => prefetch_all(entry.slot),
            _ => {}
        }
    }

    /// The entry must hold a stream.
    #[inline]
    pub fn edit_stream<T>(&mut self, at: Position, change: impl FnOnce(StreamMut) -> T) -> T {
        let mut garbage = std::mem::take(&mut self.garbage);
        let (result, has_history) = self.edit_object(at, |object| {
            let Object::Stream(stream) = object else { unreachable!("the value is a stream") };
            (change(StreamMut::new(stream, &mut garbage)), stream.has_history())
        });
        self.garbage = garbage;
        self.has_stream_history |= has_history;
        result
    }

    pub(crate) fn hasher(&self) -> &KeyHasher {
        &self.entries.hasher
    }

    #[inline]
    pub(crate) fn set_kind(&mut self, at: Position, kind: Kind) {
        self.preserve(at, false);
        let flags = &mut self.entries.heap.get_mut(at.handle)[0];
        *flags = entry::with_kind(*flags, kind);
    }

    pub(crate) fn replace_bytes(&mut self, at: &mut Position, bytes: &[u8]) {
        let entry = self.get(*at);
        if !fits(entry.key_end(), bytes.len()) {
            return self.replace_object(at, Object::Blob(Blob::copy_of(bytes)));
        }
        self.overwrite(at, entry.kind() as u8, bytes, entry.deadline());
        self.count_in(*at);
    }

    pub(crate) fn replace_object(&mut self, at: &mut Position, object: Object) {
        let index = entry::index_bytes(self.entries.outside.objects.insert(object));
        let entry = self.get(*at);
        self.overwrite(at, entry.kind() as u8 | EXTERNAL, &index, entry.deadline());
        self.count_in(*at);
    }

    pub(crate) fn free_in_steps(&mut self, object: Object) {
        self.garbage.add(object);
    }

    #[inline]
    pub(crate) fn edit_object<T>(
        &mut self,
        at: Position,
        change: impl FnOnce(&mut Object) -> T,
    ) -> T {
        self.preserve(at, false);
        let entry = self.entries.get(at.handle);
        let index = entry.object_index().expect("the value is an object");
        self.totals.subtract(entry);
        let result = change(&mut self.entries.outside.objects[index]);
        self.count_in(at);
        result
    }
}
