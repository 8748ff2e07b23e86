use std::collections::BTreeSet;

use proptest::prelude::*;

use super::*;

/// A table of numbers. The mask hides bits of their hashes, to make them collide.
struct Numbers {
    mask: u64,
}

impl Hashes for Numbers {
    fn hash_of(&self, handle: Handle) -> u64 {
        xxhash_rust::xxh3::xxh3_64(&handle.0.to_le_bytes()) & self.mask
    }

    fn prefetch(&self, _: Handle) {}
}

struct Checked {
    table: Table,
    numbers: Numbers,
    model: BTreeSet<u32>,
}

impl Checked {
    fn new(mask: u64) -> Self {
        Self { table: Table::new(), numbers: Numbers { mask }, model: BTreeSet::new() }
    }

    fn find(&self, number: u32) -> Option<Slot> {
        let hash = self.numbers.hash_of(Handle(number));
        let slot = self.table.find(hash, |handle| handle.0 == number).map(|(slot, _)| slot);
        assert_eq!(slot.is_some(), self.model.contains(&number));
        slot
    }

    fn set(&mut self, numbers: std::ops::Range<u32>, present: bool) {
        for number in numbers {
            let hash = self.numbers.hash_of(Handle(number));
            match (self.find(number), present) {
                (None, true) => {
                    self.table.insert(hash, Handle(number), &self.numbers);
                    self.model.insert(number);
                }
                (Some(slot), false) => {
                    self.table.remove(slot, hash);
                    self.model.remove(&number);
                }
                _ => {}
            }
        }
        while self.table.shrink(&self.numbers) {}
        assert_eq!(self.table.len(), self.model.len());
    }

    fn scan(&self, cursor: u32, seen: &mut BTreeSet<u32>) -> u32 {
        self.table.scan(cursor, &self.numbers, |handle| {
            assert!(self.model.contains(&handle.0));
            assert!(seen.insert(handle.0), "{} was visited twice", handle.0);
        })
    }
}

fn changes() -> impl Strategy<Value = Vec<(u32, u32, bool)>> {
    prop::collection::vec((0..20_000u32, 0..30_000u32, any::<bool>()), 1..10)
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn behaves_as_a_set(changes in changes()) {
        let mut checked = Checked::new(u64::MAX);
        for (start, len, present) in changes {
            checked.set(start..start + len, present);
        }
        let mut all = BTreeSet::new();
        checked.table.for_each(&checked.numbers, |handle| assert!(all.insert(handle.0)));
        prop_assert_eq!(all, checked.model);
    }

    #[test]
    fn a_scan_sees_every_lasting_key_once(changes in changes(), stride in 1..200usize) {
        let lasting = 100_000..100_500;
        let mut checked = Checked::new(u64::MAX);
        checked.set(lasting.clone(), true);
        let (mut seen, mut cursor, mut changes) = (BTreeSet::new(), 0, changes.into_iter());
        for step in 0.. {
            if let Some((start, len, present)) = (step % stride == 0).then(|| changes.next()).flatten() {
                checked.set(start..start + len, present);
            }
            cursor = checked.scan(cursor, &mut seen);
            if cursor == 0 {
                break;
            }
        }
        prop_assert!(lasting.into_iter().all(|number| seen.contains(&number)));
    }
}

#[test]
fn survives_collisions() {
    for mask in [0, 0xff, 0x0000_00ff_0000_00ff, 0xc000_0000_0000_00ff] {
        let mut checked = Checked::new(mask);
        checked.set(0..12_000, true);
        assert!(checked.table.bytes() < 1 << 20, "{} bytes", checked.table.bytes());
        checked.set(1000..4000, false);
        let (mut seen, mut cursor) = (BTreeSet::new(), 0);
        while let next @ 1.. = checked.scan(cursor, &mut seen) {
            cursor = next;
        }
        assert_eq!(seen, checked.model);
    }
}

#[test]
fn costs_about_the_same_per_key_at_every_size_and_shrinks() {
    let mut checked = Checked::new(u64::MAX);
    checked.set(0..100_000, true);
    for len in (110_000..300_000).step_by(10_000) {
        checked.set(len - 10_000..len, true);
        let per_key = checked.table.bytes() as f64 / f64::from(len);
        assert!((7.5..9.5).contains(&per_key), "{per_key} bytes a key at {len}");
    }
    checked.set(100..300_000, false);
    assert_eq!((checked.table.frames.ids().len(), checked.table.directory.len()), (1, 1));
}
