use std::collections::BTreeMap;

use proptest::prelude::*;

use super::*;
use crate::testing::{dict_with, text};
use crate::{Dict, Kind, Limits};

const NOW: u64 = 1_800_000_000_000;
const LIMITS: Limits = Limits { entries: 512, value: 64 };

#[derive(Clone, Debug)]
enum Change {
    Set(Vec<u8>, Vec<u8>, Lifetime),
    Deadline(Vec<u8>, Option<u64>),
    Remove(Vec<u8>),
    Wait,
    Expire,
}

fn change() -> impl Strategy<Value = Change> {
    let time = || NOW..NOW + 40;
    let lifetime = prop_oneof![
        8 => Just(Lifetime::Forever),
        2 => Just(Lifetime::Unchanged),
        1 => time().prop_map(Lifetime::Until),
    ];
    prop_oneof![
        12 => (text(), text(), lifetime).prop_map(|(name, value, life)| Change::Set(name, value, life)),
        3 => (text(), prop::option::of(time())).prop_map(|(name, at)| Change::Deadline(name, at)),
        3 => text().prop_map(Change::Remove),
        2 => Just(Change::Wait),
        1 => Just(Change::Expire),
    ]
}

proptest! {
    #[test]
    fn behaves_like_a_std_map(
        changes in prop::collection::vec(change(), 0..300),
        entries in 0..100usize,
        value in prop::sample::select(vec![64, 100_000]),
    ) {
        let ((mut dict, mut at), mut now) = (dict_with(Kind::HashListpack), NOW);
        let mut model = BTreeMap::<Vec<u8>, (Vec<u8>, Option<u64>)>::new();
        for change in changes {
            let mut hash = HashMut::new(&mut dict, &mut at, Limits { entries, value }, now);
            match change {
                Change::Set(name, value, lifetime) => {
                    assert_eq!(hash.set(&name, &value, lifetime), !model.contains_key(&name));
                    let deadline = match lifetime {
                        Lifetime::Forever => None,
                        Lifetime::Unchanged => model.get(&name).and_then(|old| old.1),
                        Lifetime::Until(deadline) => Some(deadline),
                    };
                    model.insert(name, (value, deadline));
                }
                Change::Deadline(name, deadline) => {
                    hash.set_deadline(&name, deadline);
                    model.entry(name).and_modify(|field| field.1 = deadline);
                }
                Change::Remove(name) => assert_eq!(hash.remove(&name), model.remove(&name).is_some()),
                Change::Wait => now += 1,
                Change::Expire => {
                    hash.expire(|name| assert!(!model.contains_key(&*name.text())));
                    assert_eq!(hash.get().len(), model.len());
                }
            }
            model.retain(|_, (_, deadline)| deadline.is_none_or(|deadline| deadline >= now));
            let (entry, hash) = (dict.get(at), HashRef::new(dict.get(at), now));
            assert_eq!((hash.live_len(), hash.iter().count()), (model.len(), model.len()));
            for (name, (value, deadline)) in &model {
                let field = hash.field(name).unwrap();
                assert!(*field.value.text() == **value && field.deadline == *deadline);
                assert!(deadline.is_none_or(|deadline| entry.due().unwrap() <= deadline));
            }
            assert_eq!(dict.totals().bytes, entry.footprint());
        }
    }
}

#[test]
fn a_long_value_changes_the_label_but_not_the_packing() {
    let (mut dict, mut at) = dict_with(Kind::HashListpack);
    let mut hash = HashMut::new(&mut dict, &mut at, LIMITS, NOW);
    hash.set(b"name", &[b'x'; 100], Lifetime::Forever);
    assert!(matches!(hash.get().form, Form::Packed(_)));
    assert_eq!(dict.get(at).kind(), Kind::HashTable);
}

#[test]
fn due_fields_are_found_and_removed_in_steps() {
    let sweep = |dict: &mut Dict, now| {
        let (mut found, mut removed) = (Vec::new(), 0);
        while dict.find_due(now, &mut found).is_some() {}
        for mut at in found {
            HashMut::new(dict, &mut at, LIMITS, now).expire(|_| removed += 1);
        }
        removed
    };
    for len in [10, 100_000] {
        let (mut dict, mut at) = dict_with(Kind::HashListpack);
        let mut hash = HashMut::new(&mut dict, &mut at, LIMITS, NOW);
        for number in 0..len {
            let lifetime = Lifetime::Until(NOW + 1_000 * (1 + number % 2));
            hash.set(number.to_string().as_bytes(), b"value", lifetime);
        }
        assert_eq!(sweep(&mut dict, NOW + 1_000), 0);
        for now in [NOW + 1_001, NOW + 2_001] {
            let steps = std::iter::repeat_with(|| sweep(&mut dict, now));
            let steps: Vec<u64> = steps.take_while(|removed| *removed > 0).collect();
            assert_eq!(steps.iter().sum::<u64>(), len / 2);
            assert!(steps.iter().all(|removed| *removed < 2_500));
        }
        dict.for_each(|entry| assert_eq!(entry.due(), None));
    }
}
