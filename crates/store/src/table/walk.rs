//! Ways to visit keys without knowing their names: for SCAN, expiry and eviction.

use super::bucket::{LANES, Lanes};
use super::{BUCKETS, Hashes, Link, MAX_DEPTH, NEVER, Slot, Table, position_of};
use crate::heap::Handle;
use crate::prefetch::prefetch;

/// Due times have a range of three days, so a segment's base is kept within one day of the present.
const MAX_BASE_AGE_MS: u64 = 24 * 3600 * 1000;
/// About the most keys that `take_due` lists at once.
const DUE_AT_ONCE: usize = 384;

/// A sampler's place on its endless round of the table.
#[derive(Clone, Copy, Debug, Default)]
pub struct Walk {
    segment: usize,
    bucket: usize,
    lane: usize,
}

impl Table {
    /// Visits the keys from `from` to the end of its bucket's range of positions.
    /// Returns the next position, which is zero after the last.
    pub(crate) fn scan(
        &self,
        from: u32,
        hashes: &impl Hashes,
        mut visit: impl FnMut(Handle),
    ) -> u32 {
        let Some(link) = self.link(from) else { return 0 };
        let last = from | ((1 << (MAX_DEPTH - link.depth)) - 1);
        let next = link.home(from).wrapping_add(1);
        self.prefetch_entries(link.segment, next.into(), hashes);
        let mut visit_if_in_range = |handle| {
            if (from..=last).contains(&position_of(hashes.hash_of(handle))) {
                visit(handle);
            }
        };
        self.visit_chain(link, from, &mut visit_if_in_range);
        for spill in &self.spill {
            self.visit_chain(*spill, from, &mut visit_if_in_range);
        }
        last.wrapping_add(1)
    }

    /// Visits every key, in no useful order.
    pub(crate) fn for_each(&self, hashes: &impl Hashes, mut visit: impl FnMut(Handle)) {
        for &segment in self.frames.ids() {
            for (index, bucket) in self.buckets(segment).iter().enumerate() {
                self.prefetch_entries(segment, index + 2, hashes);
                bucket.occupied().for_each(|lane| visit(bucket.handles[lane]));
            }
        }
    }

    pub(crate) fn random(&self, random: &mut fastrand::Rng) -> Option<(Slot, Handle)> {
        let segments = self.frames.ids();
        // Trying slots blindly is fair to all keys, but slow in a table that was just emptied.
        for _ in 0..self.len.min(1) * 4096 {
            let segment = segments[random.usize(..segments.len())];
            let slot = Slot::new(segment, random.u8(..), random.usize(..LANES));
            if let Some(handle) = self.handle_at(slot) {
                return Some((slot, handle));
            }
        }
        let segment = *segments.iter().find(|id| self.segments[**id as usize].len > 0)?;
        (0..BUCKETS).find_map(|bucket| self.slots_of(segment, bucket).next())
    }

    pub(crate) fn scatter(&self, walk: &mut Walk, random: &mut fastrand::Rng) {
        if let Some((slot, _)) = self.random(random) {
            let segment = self.frames.place_of(slot.segment());
            *walk = Walk { segment, bucket: slot.bucket().into(), lane: slot.lane() };
        }
    }

    /// Offers the next keys to `take` until it has accepted `count`, or the walk has gone round.
    /// With `only_due`, it passes over segments and buckets that hold no deadline.
    #[inline]
    pub(crate) fn sample(
        &self,
        walk: &mut Walk,
        mut count: usize,
        only_due: bool,
        hashes: &impl Hashes,
        mut take: impl FnMut(Slot, Handle) -> bool,
    ) {
        let segments = self.frames.ids();
        for _ in 0..segments.len() + segments.len().min(1) {
            if walk.segment >= segments.len() {
                *walk = Walk::default();
            }
            let segment = segments[walk.segment];
            let info = &self.segments[segment as usize];
            let is_barren = info.len == 0 || (only_due && info.earliest == NEVER);
            while walk.bucket < BUCKETS && !is_barren {
                let bucket = &self.buckets(segment)[walk.bucket];
                if !only_due || bucket.has_due() {
                    if walk.lane == 0 {
                        self.prefetch_entries(segment, walk.bucket + 2, hashes);
                    }
                    for lane in Lanes(bucket.occupied().0 >> walk.lane << walk.lane) {
                        let slot = Slot::new(segment, walk.bucket as u8, lane);
                        count -= usize::from(take(slot, bucket.handles[lane]));
                        if count == 0 {
                            walk.lane = lane + 1;
                            return;
                        }
                    }
                }
                (walk.bucket, walk.lane) = (walk.bucket + 1, 0);
            }
            *walk = Walk { segment: walk.segment + 1, bucket: 0, lane: 0 };
        }
    }

    /// Finds the next segment, from `cursor` on, where something may be due before `now`. Lists the
    /// keys of some due buckets and forgets their due times, which the caller must note again.
    /// Returns false, and rewinds the cursor, once there is no such segment.
    pub(crate) fn take_due(
        &mut self,
        cursor: &mut usize,
        now: u64,
        keys: &mut Vec<(Slot, Handle)>,
    ) -> bool {
        let ids = self.frames.ids();
        let is_due = |place: &usize| self.segments[ids[*place] as usize].earliest < now;
        let from = std::mem::take(cursor);
        let Some(place) = (from / BUCKETS..ids.len()).find(is_due) else { return false };
        *cursor = (place + 1) * BUCKETS;
        let segment = ids[place];

        let old_base = self.segments[segment as usize].base;
        let is_fresh = (old_base..old_base + MAX_BASE_AGE_MS).contains(&now);
        let base = if is_fresh { old_base } else { now };
        let mut earliest = NEVER;
        for index in 0..BUCKETS {
            let bucket = &mut self.buckets_mut(segment)[index];
            let Some(due) = bucket.due(old_base) else { continue };
            let here = place * BUCKETS + index;
            if due < now && (from..*cursor).contains(&here) {
                bucket.clear_due();
                keys.extend(self.slots_of(segment, index));
                if keys.len() >= DUE_AT_ONCE {
                    *cursor = here + 1;
                }
                continue;
            }
            earliest = earliest.min(due);
            if !is_fresh {
                bucket.clear_due();
                bucket.note_due(base, due);
            }
        }
        let info = &mut self.segments[segment as usize];
        (info.base, info.earliest) = (base, earliest);
        true
    }

    /// Estimates how many keys that may be due before `now` are `counted`, from `sample` buckets.
    pub(crate) fn estimate_due(
        &self,
        now: u64,
        sample: usize,
        counted: impl Fn(Handle) -> bool,
    ) -> usize {
        let is_due = |id: &&u32| self.segments[**id as usize].earliest < now;
        let segments: Vec<_> = self.frames.ids().iter().filter(is_due).collect();
        let (buckets, mut count) = (segments.len() * BUCKETS, 0);
        let sample = sample.min(buckets);
        for step in 0..sample {
            let (segment, index) = (*segments[step * segments.len() / sample], step % BUCKETS);
            let base = self.segments[segment as usize].base;
            if self.buckets(segment)[index].due(base).is_some_and(|due| due < now) {
                count += self.slots_of(segment, index).filter(|(_, it)| counted(*it)).count();
            }
        }
        count * buckets / sample.max(1)
    }

    /// Visits the bucket that is home to `position`, and those that its keys may have overflowed to.
    fn visit_chain(&self, link: Link, position: u32, visit: &mut impl FnMut(Handle)) {
        let buckets = self.buckets(link.segment);
        for step in 0..=u8::MAX {
            let bucket = &buckets[usize::from(link.home(position).wrapping_add(step))];
            bucket.occupied().for_each(|lane| visit(bucket.handles[lane]));
            if bucket.passed == 0 {
                break;
            }
        }
    }

    fn slots_of(&self, segment: u32, index: usize) -> impl Iterator<Item = (Slot, Handle)> {
        let bucket = &self.buckets(segment)[index];
        let slot = move |lane| Slot::new(segment, index as u8, lane);
        bucket.occupied().map(move |lane| (slot(lane), bucket.handles[lane]))
    }

    #[inline]
    fn prefetch_entries(&self, segment: u32, index: usize, hashes: &impl Hashes) {
        if let Some(bucket) = self.buckets(segment).get(index) {
            prefetch(std::ptr::from_ref(bucket).wrapping_add(2).cast());
            bucket.occupied().for_each(|lane| hashes.prefetch(bucket.handles[lane]));
        }
    }
}
