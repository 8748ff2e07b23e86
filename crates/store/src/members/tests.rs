use std::collections::{BTreeMap, BTreeSet};

use super::*;
use crate::sets::Bare;

#[derive(Clone)]
struct Colliding;

impl Format for Colliding {
    fn member(record: &[u8]) -> &[u8] {
        record
    }

    fn hash(_: &KeyHasher, _: &[u8]) -> u64 {
        42
    }
}

/// One in a hundred is too long to lie in a chunk.
fn member(number: usize) -> Vec<u8> {
    let width = if number.is_multiple_of(100) { 300 } else { 5 };
    format!("member:{number:0width$}").into_bytes()
}

fn add<F: Format>(table: &mut Members<F>, number: usize) {
    let member = member(number);
    table.put(table.probe(&member).0, &[&member], None);
}

fn remove<F: Format>(table: &mut Members<F>, number: usize) {
    table.remove(table.probe(&member(number)).0.place.unwrap());
}

fn table_of<F: Format>(count: usize) -> Members<F> {
    let mut table = Members::new(KeyHasher::from_seed(1));
    (0..count).for_each(|number| add(&mut table, number));
    table
}

fn assert_holds<F: Format>(table: &Members<F>, numbers: std::ops::Range<usize>) {
    let expected: BTreeSet<_> = numbers.map(member).collect();
    assert_eq!((table.len(), table.iter().count()), (expected.len(), expected.len()));
    assert!(table.iter().all(|record| expected.contains(record)));
    assert!(expected.iter().all(|member| table.get(member) == Some(member)));
}

#[test]
fn gives_its_memory_back_as_it_empties() {
    let mut table = table_of::<Bare>(20_000);
    assert_holds(&table, 0..20_000);
    let text: usize = table.iter().map(<[u8]>::len).sum();
    assert!((text + 2 * 20_000..text + 8 * 20_000).contains(&table.bytes()), "{}", table.bytes());
    (0..20_000).for_each(|number| remove(&mut table, number));
    assert_eq!(table.bytes(), table_of::<Bare>(0).bytes());
}

#[test]
fn a_clone_keeps_what_it_had() {
    let mut table = table_of::<Bare>(10_000);
    let clone = table.clone();
    (0..9_000).for_each(|number| remove(&mut table, number));
    (10_000..30_000).for_each(|number| add(&mut table, number));
    assert_holds(&clone, 0..10_000);
    assert_holds(&table, 9_000..30_000);
}

#[test]
fn survives_full_collisions() {
    let mut table = table_of::<Colliding>(1_000);
    (0..500).for_each(|number| remove(&mut table, number));
    assert_holds(&table, 500..1_000);
    assert!(table.random(&mut fastrand::Rng::with_seed(1)).is_some());
}

#[test]
fn a_scan_sees_each_lasting_member_once_through_growth_and_shrinkage() {
    for period in 1..12 {
        let (mut table, mut seen, mut cursor) = (table_of::<Bare>(500), BTreeMap::new(), 0);
        for step in 0.. {
            cursor = table.scan(cursor, |record| *seen.entry(record.to_vec()).or_insert(0) += 1);
            match step % (2 * period) {
                _ if cursor == 0 => break,
                0 => (500..4_000).for_each(|number| add(&mut table, number)),
                phase if phase == period => (500..4_000).for_each(|n| remove(&mut table, n)),
                _ => {}
            }
        }
        assert!((0..500).all(|number| seen.get(&member(number)) == Some(&1)));
    }
}

#[test]
fn random_picks_are_fair() {
    // At this size some chunks have split and some have not.
    let (table, mut random) = (table_of::<Bare>(170), fastrand::Rng::with_seed(1));
    let mut counts = BTreeMap::new();
    for _ in 0..170_000 {
        *counts.entry(table.record(table.random(&mut random).unwrap())).or_insert(0) += 1;
    }
    assert_eq!(counts.len(), 170);
    assert!(counts.values().all(|count| (850..1150).contains(count)), "{counts:?}");
}
