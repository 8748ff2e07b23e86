//! Changing a sorted set, and building one afresh.

use std::ops::Range;

use super::large::{LargeSortedSet, Ranked};
use super::{Form, Scored, SortedSetRef, WIDTH, find_packed, score};
use crate::dict::{Dict, Position};
use crate::element::Element;
use crate::hash::KeyHasher;
use crate::packed::{self, Editor, HEADER, Limits, stays_packed};
use crate::rope::Layout;
use crate::sequence::{End, Items, span};
use crate::value::{Body, Kind, Object, Value};

/// A sorted set to change. Removing the key once the set is empty is up to the caller.
pub struct SortedSetMut<'a> {
    editor: Editor<'a>,
    limits: Limits,
}

impl<'a> SortedSetMut<'a> {
    /// The entry must hold a sorted set.
    #[inline]
    pub fn new(dict: &'a mut Dict, at: &'a mut Position, limits: Limits) -> Self {
        Self { editor: Editor { dict, at }, limits }
    }

    #[inline(always)]
    pub fn get(&self) -> SortedSetRef<'_> {
        SortedSetRef::new(self.editor.entry())
    }

    /// Announces a command's `count` members. Redis goes by that, even if they are all the same.
    #[inline]
    pub fn expect(&mut self, count: usize) {
        if count > self.limits.entries {
            self.editor.set_kind(Kind::SortedSetSkiplist);
        }
    }

    /// Shows `decide` the member's score, if it has one, and stores any score that it returns.
    #[inline]
    pub fn update(&mut self, member: &[u8], decide: impl FnOnce(Option<f64>) -> Option<f64>) {
        match self.get().0 {
            Form::Large(set) => {
                let (probe, record) = set.scores.probe(member);
                let old = record.map(Ranked::key);
                let Some(score) = decide(old).filter(|new| Some(*new) != old) else { return };
                let score = self.admit(member, old.is_none(), score);
                self.edit_large(|set| set.set(probe, member, old, score));
            }
            Form::Packed(bytes) => {
                let (span, old) = find_packed(bytes, Element::Bytes(member)).unzip();
                let Some(score) = decide(old).filter(|new| Some(*new) != old) else { return };
                let score = self.admit(member, old.is_none(), score);
                self.put_packed(span, Scored { member: Element::Bytes(member), score });
            }
        }
    }

    /// Returns whether the member was there.
    #[inline]
    pub fn remove(&mut self, member: &[u8]) -> bool {
        match self.get().0 {
            Form::Packed(bytes) => find_packed(bytes, Element::Bytes(member))
                .map(|(span, _)| self.editor.replace(span, &[], -1)),
            Form::Large(set) => {
                let (probe, record) = set.scores.probe(member);
                probe.place.zip(record.map(Ranked::key)).map(|(place, score)| {
                    self.edit_large(|set| {
                        set.scores.remove(place);
                        set.unrank(member, score);
                    });
                })
            }
        }
        .is_some()
    }

    /// Removes the members at `ranks`, which must be within the set.
    #[inline]
    pub fn remove_range(&mut self, ranks: Range<usize>) {
        let set = self.get();
        match set.0 {
            _ if ranks.is_empty() => {}
            Form::Packed(bytes) => {
                let removed = ranks.len() as isize;
                self.editor.replace(span(bytes, ranks, WIDTH), &[], -removed);
            }
            // Copying what stays is then the lesser work, and the old set is freed in steps.
            Form::Large(_) if ranks.len() > set.len() * 2 / 3 => {
                let kept = [0..ranks.start, ranks.end..set.len()];
                let kept = kept.into_iter().flat_map(|ranks| set.range(ranks, End::Front));
                let len = set.len() - ranks.len();
                match build(kept, len, self.editor.kind(), self.editor.dict.hasher()) {
                    Body::Packed(bytes) => self.editor.set_packed(&bytes),
                    Body::Object(object) => self.editor.set_object(object),
                }
            }
            Form::Large(_) => self.edit_large(|set| set.remove_range(ranks)),
        }
    }

    /// Labels the set for a member that is about to be stored. Returns the score to store.
    #[inline]
    fn admit(&mut self, member: &[u8], is_new: bool, score: f64) -> f64 {
        if is_new && (self.get().len() >= self.limits.entries || member.len() > self.limits.value) {
            self.editor.set_kind(Kind::SortedSetSkiplist);
        }
        as_stored(score, self.editor.kind())
    }

    /// Stores an item in a packed set, in place of the one at `old`.
    #[inline]
    fn put_packed(&mut self, old: Option<Range<usize>>, new: Scored) {
        let bytes = self.editor.entry().bytes();
        let elements = [new.member.pack(), score::pack(new.score)];
        let (len, added) = (packed::total_len(&elements), usize::from(old.is_none()));
        let size = bytes.len() + len - old.as_ref().map_or(0, Range::len);
        let is_listpack = self.editor.kind() == Kind::SortedSetListpack;
        if !stays_packed(is_listpack, packed::count(bytes) + added, size) {
            return self.unpack_with(new);
        }
        let at = insertion_point(bytes, &new);
        match old {
            None => self.editor.replace(at..at, &elements, 1),
            Some(old) => {
                if len != old.len() {
                    self.editor.splice(old.clone(), len, |_| {});
                }
                // What lies between the two places moves over, and the item takes the gap.
                let moved = at.min(old.start)..at.max(old.end) - old.len() + len;
                self.editor.splice(moved.clone(), moved.len(), |room| {
                    let gap = if at <= old.start {
                        room.copy_within(..room.len() - len, len);
                        0
                    } else {
                        room.copy_within(len.., 0);
                        room.len() - len
                    };
                    elements[1].write(elements[0].write(&mut room[gap..]));
                });
            }
        }
    }

    #[cold]
    fn unpack_with(&mut self, new: Scored) {
        let mut set = LargeSortedSet::of(self.get().iter(), self.editor.dict.hasher());
        let member = new.member.text();
        let (probe, record) = set.scores.probe(&member);
        set.set(probe, &member, record.map(Ranked::key), new.score);
        self.editor.set_object(Object::SortedSet(Box::new(set)));
    }

    #[inline]
    fn edit_large(&mut self, change: impl FnOnce(&mut LargeSortedSet)) {
        self.editor.edit_object(|object| match object {
            Object::SortedSet(set) => change(set),
            _ => unreachable!("the sorted set is large"),
        });
    }
}

/// Where the first packed item that does not come before `new` starts.
#[inline]
fn insertion_point(bytes: &[u8], new: &Scored) -> usize {
    let mut rest = &bytes[HEADER..];
    while !rest.is_empty()
        && let (item, after) = Ranked::unpack(rest)
        && item.compare(new).is_lt()
    {
        rest = after;
    }
    bytes.len() - rest.len()
}

/// A listpack keeps a whole score as an integer, which loses the sign of zero.
#[inline]
fn as_stored(score: f64, kind: Kind) -> f64 {
    if kind == Kind::SortedSetListpack { score + 0.0 } else { score }
}

impl Value {
    /// The items must be in order, and their members distinct.
    pub fn sorted_set<'a>(
        items: impl Iterator<Item = Scored<'a>> + Clone,
        len: usize,
        limits: Limits,
        hasher: &KeyHasher,
    ) -> Self {
        let is_short = |item: Scored| item.member.text().len() <= limits.value;
        let is_listpack = len <= limits.entries && items.clone().all(is_short);
        let kind = if is_listpack { Kind::SortedSetListpack } else { Kind::SortedSetSkiplist };
        let items = items.map(|item| Scored { score: as_stored(item.score, kind), ..item });
        Self { kind, body: build(items, len, kind, hasher) }
    }
}

fn build<'a>(
    items: impl Iterator<Item = Scored<'a>> + Clone,
    len: usize,
    kind: Kind,
    hasher: &KeyHasher,
) -> Body {
    let mut bytes = (len as u16).to_le_bytes().to_vec();
    for item in items.clone() {
        let elements = [item.member.pack(), score::pack(item.score)];
        let size = bytes.len() + packed::total_len(&elements);
        if !stays_packed(kind == Kind::SortedSetListpack, len, size) {
            return Body::Object(Object::SortedSet(Box::new(LargeSortedSet::of(items, hasher))));
        }
        elements.iter().for_each(|element| element.append_to(&mut bytes));
    }
    Body::Packed(bytes)
}
