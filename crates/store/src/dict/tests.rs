use std::collections::BTreeMap;

use proptest::prelude::*;

use super::*;
use crate::Kind;

const NOW: u64 = 1_800_000_000_000;

type Model = BTreeMap<Vec<u8>, (Vec<u8>, Option<u64>)>;

fn new_dict() -> (Dict, KeyHasher) {
    let hasher = KeyHasher::from_seed(7);
    (Dict::new(hasher.clone()), hasher)
}

fn put(dict: &mut Dict, name: &[u8], value: &[u8], deadline: Option<u64>) {
    let key = dict.entries.hasher.key(name);
    dict.put(key, dict.find(key), Kind::String, value, deadline);
}

fn tidy(dict: &mut Dict) {
    while dict.tidy(&mut fastrand::Rng::with_seed(1)) {}
}

/// Makes one pass, and returns how many keys it removed and how much work that took.
fn expire(dict: &mut Dict, now: u64) -> (usize, usize) {
    let (before, mut work, mut found) = (dict.len(), 0, Vec::new());
    while let Some(step) = dict.find_due(now, &mut found) {
        work += step;
        found.drain(..).for_each(|at| dict.remove(at, None));
    }
    (before - dict.len(), work)
}

fn assert_matches(dict: &Dict, model: &Model) {
    let (mut contents, mut totals) = (Model::new(), Totals::default());
    dict.for_each(|entry| {
        contents.insert(entry.name().to_vec(), (entry.bytes().to_vec(), entry.deadline()));
        totals.add(entry);
    });
    assert!(contents == *model);
    assert_eq!(totals, dict.totals);
}

#[derive(Clone, Debug)]
enum Change {
    Put(usize, Option<u64>),
    Splice(prop::sample::Index, prop::sample::Index, usize),
    Deadline(Option<u64>),
    Remove,
    TakeAndPutBack,
    Expire(u64),
    Tidy,
}

fn change() -> impl Strategy<Value = Change> {
    let len = || prop_oneof![4 => 0..70usize, 2 => 0..3000usize, 1 => 16_000..17_000usize];
    let time = || prop_oneof![NOW..NOW + 100, NOW..NOW + 900_000_000];
    let deadline = || prop::option::of(time());
    prop_oneof![
        3 => (len(), deadline()).prop_map(|(len, deadline)| Change::Put(len, deadline)),
        3 => (any::<prop::sample::Index>(), any::<prop::sample::Index>(), len())
            .prop_map(|(from, to, len)| Change::Splice(from, to, len)),
        2 => deadline().prop_map(Change::Deadline),
        1 => Just(Change::Remove),
        1 => Just(Change::TakeAndPutBack),
        1 => time().prop_map(Change::Expire),
        1 => Just(Change::Tidy),
    ]
}

proptest! {
    #[test]
    fn behaves_as_a_map(
        changes in prop::collection::vec(
            (prop::sample::select(&[0usize, 1, 16, 253, 254, 4096, 4097, 20_000][..]), change()),
            0..80,
        ),
    ) {
        let (mut dict, hasher) = new_dict();
        let (mut model, mut random) = (Model::new(), fastrand::Rng::with_seed(2));
        let mut noise = |len| std::iter::repeat_with(|| random.u8(..)).take(len).collect::<Vec<_>>();
        for (name_len, change) in changes {
            let name = vec![b'k'; name_len];
            let key = hasher.key(&name);
            match (change, dict.find(key).zip(model.get_mut(&name))) {
                (Change::Put(len, deadline), _) => {
                    let value = noise(len);
                    put(&mut dict, &name, &value, deadline);
                    model.insert(name, (value, deadline));
                }
                (Change::Splice(from, to, len), Some((mut at, (value, _)))) => {
                    let (from, to) = (from.index(value.len() + 1), to.index(value.len() + 1));
                    let (range, new) = (from.min(to)..from.max(to), noise(len));
                    let fill = |gap: &mut [u8]| gap.copy_from_slice(&new);
                    dict.splice(&mut at, Kind::EditedString, range.clone(), len, fill);
                    prop_assert_eq!(dict.get(at).kind(), Kind::EditedString);
                    value.splice(range, new);
                }
                (Change::Deadline(new), Some((mut at, (_, deadline)))) => {
                    dict.set_deadline(&mut at, new);
                    *deadline = new;
                }
                (Change::Remove, Some((at, _))) => {
                    dict.remove(at, None);
                    model.remove(&name);
                }
                (Change::TakeAndPutBack, Some((at, (_, deadline)))) => {
                    let value = dict.take(at, key.hash);
                    dict.put_value(key, None, value, *deadline);
                }
                (Change::Expire(now), _) => {
                    expire(&mut dict, now);
                    model.retain(|_, (_, deadline)| deadline.is_none_or(|due| due >= now));
                }
                (Change::Tidy, _) => tidy(&mut dict),
                _ => {}
            }
            assert_matches(&dict, &model);
        }
        while dict.discard() {}
        prop_assert_eq!(dict.resident_bytes(), 0);
    }
}

#[test]
fn tidying_gives_back_the_room_of_scattered_removals() {
    let (mut dict, hasher) = new_dict();
    let mut model = Model::new();
    let name = |number: u32| format!("key:{number:012}").into_bytes();
    (0..200_000).for_each(|number| put(&mut dict, &name(number), &[number as u8; 32], None));
    assert!(dict.resident_bytes() < 200_000 * (48 + 16));
    for number in 0..200_000 {
        if number % 10 == 0 {
            model.insert(name(number), (vec![number as u8; 32], None));
        } else {
            dict.remove(dict.find(hasher.key(&name(number))).unwrap(), None);
        }
    }
    tidy(&mut dict);
    assert!(dict.resident_bytes() < 20_000 * (48 + 32), "{} bytes", dict.resident_bytes());
    assert_matches(&dict, &model);
}

#[test]
fn rare_due_keys_are_found_without_reading_the_rest() {
    let (mut dict, _) = new_dict();
    for number in 0..100_000u32 {
        let deadline = NOW + if number % 1000 == 0 { 500 } else { 3_600_000 };
        put(&mut dict, &number.to_le_bytes(), b"", Some(deadline));
    }
    assert_eq!(expire(&mut dict, NOW).0, 0);
    assert_eq!(expire(&mut dict, NOW + 400), (0, 0));
    let (removed, work) = expire(&mut dict, NOW + 501);
    assert_eq!(removed, 100);
    assert!(work < 6000, "{work}");
}

#[test]
fn sampling_finds_rare_volatile_keys() {
    let (mut dict, _) = new_dict();
    for number in 0..50_000u32 {
        put(&mut dict, &number.to_le_bytes(), b"", (number < 3).then_some(NOW));
    }
    let mut names = Vec::new();
    dict.sample(&mut Walk::default(), 5, true, |_, entry| names.push(entry.name()[0]));
    names.sort_unstable();
    assert_eq!(names, [0, 1, 2]);
}

#[test]
fn a_reserved_table_is_the_size_that_it_would_grow_to_and_shrinks_afterwards() {
    const KEYS: u32 = 100_000;
    let [(mut grown, hasher), (mut reserved, _), (mut unused, _)] = [(); 3].map(|()| new_dict());
    for dict in [&mut reserved, &mut unused] {
        dict.reserve(KEYS as usize);
        tidy(dict);
    }
    let names = (0..KEYS).map(u32::to_le_bytes);
    for dict in [&mut grown, &mut reserved] {
        names.clone().for_each(|name| put(dict, &name, b"", None));
    }
    assert!(names.clone().all(|name| reserved.find(hasher.key(&name)).is_some()));
    for dict in [&reserved, &unused] {
        assert!(dict.table_bytes().abs_diff(grown.table_bytes()) < grown.table_bytes() / 10);
    }
    unused.end_reservation();
    tidy(&mut unused);
    assert_eq!(unused.table_bytes(), 0);
}
