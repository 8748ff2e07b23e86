use std::ops::Range;

use potsherd_rdb::Item;
use potsherd_settings::{Policy, Settings};
use potsherd_store::{Element, ElementBuffer, KeyHasher, Kind, SetRef, StreamId, StreamPart, Type};

use crate::{EventClass, Label, Parcel, Shard, Turnover};

const START: u64 = 1_800_000_000_000;

struct Fixture {
    shard: Shard,
    hasher: KeyHasher,
}

impl Fixture {
    fn new(maxmemory_policy: Policy) -> Self {
        let hasher = KeyHasher::from_seed(3);
        let settings = Settings { maxmemory_policy, ..Settings::default() };
        let mut shard = Shard::new(0, hasher.clone(), &settings);
        shard.set_time(START);
        Self { shard, hasher }
    }

    fn write(&mut self, keys: Range<u32>, deadline: Option<u64>) {
        for name in keys.map(u32::to_le_bytes) {
            let mut place = self.shard.place(0, self.hasher.key(&name), true);
            place.put(Kind::String, b"value", deadline);
            place.notify(EventClass::String, "set");
        }
    }

    /// Returns how many of the keys exist.
    fn read(&mut self, keys: Range<u32>) -> usize {
        let names = keys.map(u32::to_le_bytes);
        names.filter(|name| self.shard.read(0, self.hasher.key(name), true).is_some()).count()
    }

    fn parcel<'a>(&self, kind: Type, items: impl Iterator<Item = Item<'a>>) -> Parcel {
        let mut parcel = Parcel::default();
        let label = Label { db: 0, kind, deadline: None, usage: None, is_continued: false };
        parcel.begin(self.hasher.key(b"key"), label);
        items.for_each(|item| parcel.push(item));
        parcel
    }

    fn evict(&mut self, keys: usize) -> usize {
        (0..keys).map_while(|_| self.shard.evict_one()).count()
    }
}

#[test]
fn a_key_lives_through_its_last_millisecond() {
    let mut fixture = Fixture::new(Policy::NoEviction);
    fixture.write(0..1, Some(START + 5));
    fixture.shard.set_time(START + 5);
    assert_eq!(fixture.read(0..1), 1);
    fixture.shard.set_time(START + 6);
    assert_eq!((fixture.read(0..1), fixture.shard.stats.expired), (0, 1));
}

#[test]
fn one_pass_of_the_sampler_takes_every_due_key_and_no_other() {
    let mut fixture = Fixture::new(Policy::NoEviction);
    fixture.write(0..20_000, Some(START + 5));
    fixture.write(20_000..40_000, Some(START + 6));
    fixture.shard.set_time(START + 6);
    let steps = std::iter::from_fn(|| fixture.shard.expire_some().then_some(())).count();
    assert!(steps > 5, "the work comes in steps, not {steps}");
    assert_eq!((fixture.shard.stats.expired, fixture.read(20_000..40_000)), (20_000, 20_000));
}

#[test]
fn reads_protect_keys_under_lru_and_lfu_but_not_lrm() {
    for (policy, survivors) in [
        (Policy::AllKeysLru, 990..1001),
        (Policy::AllKeysLfu, 990..1001),
        (Policy::AllKeysLrm, 400..600),
        (Policy::AllKeysRandom, 400..600),
    ] {
        let mut fixture = Fixture::new(policy);
        fixture.write(0..10_000, None);
        fixture.shard.set_time(START + 2000);
        fixture.read(0..1000);
        fixture.evict(5000);
        let left = fixture.read(0..1000);
        assert!(survivors.contains(&left), "{policy} left {left}");
    }
}

#[test]
fn volatile_policies_take_only_keys_with_deadlines_and_ttl_takes_the_soonest() {
    let mut fixture = Fixture::new(Policy::VolatileTtl);
    fixture.write(0..5000, None);
    fixture.write(5000..5500, Some(START + 1000));
    fixture.write(5500..6000, Some(START + 9000));
    fixture.evict(300);
    assert_eq!(fixture.read(5500..6000), 500);
    assert_eq!((fixture.evict(9999), fixture.read(0..5000)), (700, 5000));
    assert_eq!(fixture.shard.evictable_bytes(), 0);
}

#[test]
fn a_census_reaches_the_last_database() {
    let Fixture { mut shard, hasher } = Fixture::new(Policy::NoEviction);
    shard.place(u16::MAX - 1, hasher.key(b"key"), true).put(Kind::String, b"", None);
    assert_eq!(shard.census(10).sampled, 1);
}

#[test]
fn a_flush_gives_all_memory_back() {
    let mut fixture = Fixture::new(Policy::NoEviction);
    fixture.write(0..50_000, None);
    fixture.shard.flush(0);
    assert_eq!((fixture.read(0..50_000), fixture.shard.used_bytes()), (0, 0));
    while fixture.shard.reclaim_some() {}
    assert_eq!(fixture.shard.resident_bytes(), 0);
}

#[test]
fn a_parcel_counts_wide_integers_and_what_follows_a_fault() {
    let fixture = Fixture::new(Policy::NoEviction);
    let integers = (0..1000).map(|_| Item::Element(Element::Integer(i64::MAX)));
    assert!(fixture.parcel(Type::List, integers).bytes() > 9000);

    let entries = (0..100).map(|_| {
        let mut fields = ElementBuffer::default();
        (0..2).for_each(|_| fields.push(Element::Bytes(&[b'x'; 500])));
        Item::Stream(StreamPart::Entry { id: StreamId::MIN, starts_node: false, fields })
    });
    let parcel = fixture.parcel(Type::Stream, entries);
    assert!(parcel.check().is_err() && parcel.bytes() > 99_000);
}

#[test]
fn a_huge_parcel_is_checked_and_stored_whole() {
    let mut fixture = Fixture::new(Policy::NoEviction);
    let members = || (0..150_000).map(|number| Item::Element(Element::Integer(number)));
    let repeated = members().chain([Item::Element(Element::Bytes(b"7"))]);
    assert!(fixture.parcel(Type::Set, repeated).check().is_err());

    let parcel = fixture.parcel(Type::Set, members());
    parcel.check().unwrap();
    fixture.shard.unpack(parcel).unwrap();
    let entry = fixture.shard.peek(0, fixture.hasher.key(b"key")).unwrap();
    assert_eq!(SetRef::new(entry).len(), 150_000);
}

/// The share of misses in a cache of `room` bytes that is filled after each. `request` gives a key
/// and the size of its value.
fn miss_ratio(policy: Policy, room: usize, mut request: impl FnMut(u32) -> (u32, usize)) -> f64 {
    const REQUESTS: u32 = 200_000;
    let (Fixture { mut shard, hasher }, turnover) = (Fixture::new(policy), Turnover::default());
    for time in 0..REQUESTS {
        let (number, size) = request(time);
        let name = number.to_le_bytes();
        shard.set_time(START + u64::from(time) * 50);
        shard.set_turnover(&turnover);
        if shard.read(0, hasher.key(&name), true).is_none() {
            shard.place(0, hasher.key(&name), true).put(Kind::String, &vec![0; size], None);
            turnover.advance(size, room);
            while let over @ 1.. = shard.dbs[0].totals().bytes.saturating_sub(room) {
                shard.evict_some(over);
            }
        }
    }
    shard.stats.misses as f64 / f64::from(REQUESTS)
}

#[test]
fn the_adaptive_policy_keeps_part_of_a_loop_that_defeats_lru() {
    let misses = |policy| miss_ratio(policy, 2000 * 110, |time| (time % 3000, 100));
    let (adaptive, lru) = (misses(Policy::AllKeysAdaptive), misses(Policy::AllKeysLru));
    assert!(adaptive < 0.6 && lru > 0.8, "{adaptive} and {lru}");
}

#[test]
fn the_adaptive_policy_prefers_many_small_keys_to_one_large_one_unless_that_is_busy() {
    let mut random = fastrand::Rng::with_seed(1);
    let misses = miss_ratio(Policy::AllKeysAdaptive, 600_000, |time| match time % 4 {
        0 => (0, 100_000),
        1 => (random.u32(10_000..12_000), 5000),
        _ => (random.u32(1..4000), 50),
    });
    // A quarter of the requests are for keys of which few fit, and 2% are the first for their key.
    assert!(misses < 0.3, "{misses}");
}
