use std::collections::BTreeSet;

use proptest::prelude::*;

use super::*;
use crate::testing::{dict_with, integer_text, text};
use crate::{Dict, KeyHasher, Limits, Position};

const LIMITS: SetLimits =
    SetLimits { intset_entries: 512, listpack: Limits { entries: 128, value: 64 } };

fn set_of(members: impl Iterator<Item = impl ToString>, limits: SetLimits) -> (Dict, Position) {
    let (mut dict, mut at) = dict_with(Kind::SetIntset);
    let mut set = SetMut::new(&mut dict, &mut at, limits);
    members.for_each(|member| assert!(set.insert(Element::Bytes(member.to_string().as_bytes()))));
    (dict, at)
}

#[derive(Clone, Debug)]
enum Change {
    Insert(Vec<u8>),
    Remove(Vec<u8>),
    Pop,
}

fn changes<S>(text: fn() -> S) -> impl Strategy<Value = Vec<Change>>
where
    S: Strategy<Value = Vec<u8>> + 'static,
{
    let change = prop_oneof![
        6 => text().prop_map(Change::Insert),
        2 => text().prop_map(Change::Remove),
        1 => Just(Change::Pop),
    ];
    prop::collection::vec(change, 0..150)
}

proptest! {
    #[test]
    fn behaves_like_a_std_set(
        integers in changes(integer_text),
        others in changes(text),
        intset_entries in 0..100usize,
        entries in 0..150usize,
        value in prop::sample::select(vec![2, 64, 100_000]),
    ) {
        let limits = SetLimits { intset_entries, listpack: Limits { entries, value } };
        let ((mut dict, mut at), mut model) = (dict_with(Kind::SetIntset), BTreeSet::new());
        let mut random = fastrand::Rng::with_seed(1);
        for change in integers.into_iter().chain(others) {
            let mut set = SetMut::new(&mut dict, &mut at, limits);
            match change {
                Change::Insert(new) => assert_eq!(set.insert(Element::Bytes(&new)), model.insert(new)),
                Change::Remove(old) => assert_eq!(set.remove(Element::Bytes(&old)), model.remove(&old)),
                Change::Pop if model.is_empty() => {}
                Change::Pop => set.pop(&mut random, |old| assert!(model.remove(&*old.text()))),
            }
            let set = set.get();
            assert_eq!((set.len(), set.iter().count()), (model.len(), model.len()));
            assert!(set.iter().all(|member| model.contains(&*member.text()) && set.contains(member)));
            assert_eq!(dict.totals().bytes, dict.get(at).footprint());
        }
    }
}

#[test]
fn the_label_changes_at_the_limits() {
    let kind = |(dict, at): (Dict, Position)| dict.get(at).kind();
    let names = |count| (0..count).map(|number| format!("m{number}"));
    assert_eq!(kind(set_of(0..512, LIMITS)), Kind::SetIntset);
    assert_eq!(kind(set_of(0..513, LIMITS)), Kind::SetTable);
    assert_eq!(kind(set_of(names(128), LIMITS)), Kind::SetListpack);
    assert_eq!(kind(set_of(names(129), LIMITS)), Kind::SetTable);
    assert_eq!(kind(set_of(["x".repeat(65)].iter(), LIMITS)), Kind::SetTable);
}

#[test]
fn a_high_limit_keeps_the_label_but_not_the_packing() {
    let (dict, at) = set_of(0..40_000, SetLimits { intset_entries: 50_000, ..LIMITS });
    let set = SetRef::new(dict.get(at));
    assert_eq!((dict.get(at).kind(), set.len()), (Kind::SetIntset, 40_000));
    assert!(matches!(set.0, Form::Table(_)));
}

#[test]
fn distinct_picks_do_not_repeat() {
    for (len, count) in [(10, 1), (10, 4), (10, 20), (2_000, 200), (2_000, 1_999)] {
        let ((dict, at), mut picked) = (set_of(0..len, LIMITS), BTreeSet::new());
        let picks = Picks { count, distinct: true };
        SetRef::new(dict.get(at)).pick(picks, &mut fastrand::Rng::with_seed(1), |member| {
            assert!(picked.insert(member.integer()));
        });
        assert_eq!(picked.len(), count.min(len));
    }
}

#[test]
fn a_large_set_is_detached_and_then_freed_in_steps() {
    let key = KeyHasher::from_seed(7).key(b"key");
    for way in 0..3 {
        let (mut dict, at) = set_of(0..300_000, LIMITS);
        let bytes = dict.totals().bytes;
        match way {
            0 => dict.remove(at, None),
            1 => _ = dict.put(key, Some(at), Kind::String, b"", None),
            _ => assert!(dict.discard()),
        }
        assert_eq!(dict.garbage().objects(), 1);
        assert!(dict.garbage().bytes() > bytes - 100 && dict.used_bytes() > bytes - 100);
        let mut step = || if way == 2 { dict.discard() } else { dict.collect_garbage() };
        assert!((0..).take_while(|_| step()).count() > 10);
        assert_eq!((dict.garbage().objects(), dict.garbage().bytes()), (0, 0));
    }
}
