use std::collections::HashMap;

use proptest::prelude::*;

use super::*;
use crate::testing::{dict_with, text};
use crate::{Dict, KeyHasher, Kind, Limits, Position, Value};

const LIMITS: Limits = Limits { entries: 128, value: 64 };

fn set_of(count: usize, score: impl Fn(usize) -> f64) -> (Dict, Position) {
    let (mut dict, mut at) = dict_with(Kind::SortedSetListpack);
    let mut set = SortedSetMut::new(&mut dict, &mut at, LIMITS);
    (0..count).for_each(|n| set.update(format!("m{n:06}").as_bytes(), |_| Some(score(n))));
    (dict, at)
}

fn score() -> impl Strategy<Value = f64> {
    use prop::num::f64::{INFINITE, NEGATIVE, NORMAL, POSITIVE, SUBNORMAL, ZERO};
    prop_oneof![
        3 => (-3..3).prop_map(f64::from),
        2 => (-999..999).prop_map(|quarters| f64::from(quarters) / 4.0),
        2 => (any::<i64>(), 8..64, 1..8).prop_map(|(digits, shift, places)| {
            (digits >> shift) as f64 / 10f64.powi(places)
        }),
        1 => (any::<i64>(), 0..64).prop_map(|(number, shift)| (number >> shift) as f64),
        1 => POSITIVE | NEGATIVE | NORMAL | SUBNORMAL | ZERO | INFINITE,
        1 => prop::sample::select(vec![f64::from_le_bytes(*b"12345678"), i64::MAX as f64]),
    ]
}

#[derive(Clone, Debug)]
enum Change {
    Set(Vec<u8>, f64),
    Remove(Vec<u8>),
    RemoveRange(usize, usize),
}

fn change() -> impl Strategy<Value = Change> {
    let count = prop::sample::select(vec![0, 1, 1, 2, 5, 1000]);
    prop_oneof![
        40 => (text(), score()).prop_map(|(member, score)| Change::Set(member, score)),
        8 => text().prop_map(Change::Remove),
        1 => (0..20usize, count).prop_map(|(start, count)| Change::RemoveRange(start, count)),
    ]
}

fn in_order(model: &HashMap<Vec<u8>, f64>) -> Vec<(f64, Vec<u8>)> {
    let mut items: Vec<_> = model.iter().map(|(member, score)| (*score, member.clone())).collect();
    items.sort_by(|a, b| a.partial_cmp(b).unwrap());
    items
}

fn owned(item: Scored) -> (f64, Vec<u8>) {
    (item.score, item.member.text().to_vec())
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(96))]

    #[test]
    fn a_score_keeps_its_bits(score in score()) {
        for after in [&b""[..], b"a long member"] {
            let bytes = [score::pack(score).head(), after].concat();
            let (read, rest) = score::unpack(&bytes);
            assert_eq!((read.to_bits(), rest), (score.to_bits(), after));
        }
    }

    #[test]
    fn behaves_like_a_sorted_map(
        changes in prop::collection::vec(change(), 0..400),
        entries in 0..150usize,
        value in prop::sample::select(vec![2, 64, 100_000]),
    ) {
        let ((mut dict, mut at), mut model) = (dict_with(Kind::SortedSetListpack), HashMap::new());
        for (step, change) in changes.into_iter().enumerate() {
            let mut set = SortedSetMut::new(&mut dict, &mut at, Limits { entries, value });
            match change {
                Change::Set(member, score) => set.update(&member, |old| {
                    assert_eq!(old, model.insert(member.clone(), score));
                    Some(score)
                }),
                Change::Remove(old) => assert_eq!(set.remove(&old), model.remove(&old).is_some()),
                Change::RemoveRange(start, count) => {
                    let ranks = start.min(model.len())..(start + count).min(model.len());
                    set.remove_range(ranks.clone());
                    in_order(&model)[ranks].iter().for_each(|(_, old)| _ = model.remove(old));
                }
            }
            let (set, items) = (set.get(), in_order(&model));
            assert_eq!(set.iter().map(owned).collect::<Vec<_>>(), items);
            if let Some(rank) = step.checked_rem(items.len()) {
                let (score, member) = &items[rank];
                assert_eq!(set.rank(member), Some((rank, *score)));
                assert_eq!(set.score(Element::Bytes(member)), Some(*score));
                let lower = items.partition_point(|(other, _)| other < score);
                assert_eq!(set.count_by_score(|other| other < *score), lower);
                let backwards = set.range(rank / 2..rank, End::Back).map(owned);
                assert!(backwards.eq(items[rank / 2..rank].iter().rev().cloned()));
            }
            assert_eq!(dict.totals().bytes, dict.get(at).footprint());
        }
    }
}

#[test]
fn a_short_decimal_is_packed_shorter_than_a_double() {
    assert_eq!(
        [2.5, -12.99, 1700000000.123, 1.0 / 3.0].map(|it| score::pack(it).len()),
        [2, 3, 7, 9]
    );
}

#[test]
fn equal_scores_are_searched_by_member() {
    for len in [100, 30_000] {
        let (dict, at) = set_of(len, |_| 1.5);
        let set = SortedSetRef::new(dict.get(at));
        for rank in (0..len).step_by(7) {
            let member = format!("m{rank:06}").into_bytes();
            assert_eq!(set.count_by_member(|other| other < &member[..]), rank);
            assert_eq!(set.rank(&member), Some((rank, 1.5)));
        }
    }
}

#[test]
fn a_set_built_afresh_gets_the_label_of_its_size() {
    let (mut dict, at) = set_of(129, |n| n as f64);
    assert_eq!(dict.get(at).kind(), Kind::SortedSetSkiplist);
    let hasher = KeyHasher::from_seed(7);
    for (len, kind) in [(128, Kind::SortedSetListpack), (129, Kind::SortedSetSkiplist)] {
        let items = SortedSetRef::new(dict.get(at)).range(0..len, End::Front);
        let value = Value::sorted_set(items, len, LIMITS, &hasher);
        let copy = dict.put_value(hasher.key(&[len as u8]), None, value, None);
        assert_eq!((dict.get(copy).kind(), SortedSetRef::new(dict.get(copy)).len()), (kind, len));
    }
}

#[test]
fn removing_most_members_leaves_them_to_be_freed_in_steps() {
    let (mut dict, mut at) = set_of(200_000, |n| (n * 7919 % 1000) as f64);
    SortedSetMut::new(&mut dict, &mut at, LIMITS).remove_range(100..199_900);
    assert_eq!(SortedSetRef::new(dict.get(at)).len(), 200);
    assert!((0..).take_while(|_| dict.collect_garbage()).count() > 10);
    assert_eq!((dict.garbage().objects(), dict.garbage().bytes()), (0, 0));
}
