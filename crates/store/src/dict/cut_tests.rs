use std::collections::BTreeMap;
use std::ops::ControlFlow::{Break, Continue};

use super::*;
use crate::{EMPTY_COLLECTION, HashMut, Kind, Lifetime, Limits, Type};

/// By name: the value as text, and the deadline.
type Contents = BTreeMap<Vec<u8>, (Vec<Vec<u8>>, Option<u64>)>;

fn note(contents: &mut Contents, entry: Entry) {
    let mut value = match entry.kind().value_type() {
        Type::String => vec![entry.bytes().to_vec()],
        _ => crate::HashRef::new(entry, 0)
            .iter()
            .map(|it| {
                format!("{:?}{:?}{:?}", &*it.name.text(), &*it.value.text(), it.deadline).into()
            })
            .collect(),
    };
    value.sort();
    let earlier = contents.insert(entry.name().to_vec(), (value, entry.deadline()));
    assert!(earlier.is_none(), "an entry came twice");
}

fn change_string(dict: &mut Dict, random: &mut fastrand::Rng, is_growing: bool) {
    let number = random.u32(..12_000);
    let name = number.to_string().repeat(if number.is_multiple_of(1000) { 2000 } else { 1 });
    let key = dict.entries.hasher.key(name.as_bytes());
    let most = if random.u8(..) == 0 { 20_000 } else { 60 };
    let value = vec![random.u8(..); random.usize(..most)];
    match (dict.find(key), random.u8(..5)) {
        (Some(at), _) if !is_growing => dict.remove(at, None),
        (None, _) if !is_growing => {}
        (Some(mut at), 0) => dict.set_deadline(&mut at, random.bool().then_some(random.u64(1..9))),
        (Some(mut at), 1) => {
            dict.splice(&mut at, Kind::EditedString, 0..0, value.len(), |gap| gap.fill(1));
        }
        (Some(at), 2) => drop(dict.take(at, key.hash)),
        (at, _) => _ = dict.put(key, at, Kind::String, &value, None),
    }
}

fn change_hash(dict: &mut Dict, random: &mut fastrand::Rng) {
    let number = random.u32(..40);
    let name = format!("hash{number}");
    let key = dict.entries.hasher.key(name.as_bytes());
    let found = dict.find(key);
    let mut at =
        found.unwrap_or_else(|| dict.put(key, None, Kind::HashListpack, EMPTY_COLLECTION, None));
    let mut hash = HashMut::new(dict, &mut at, Limits { entries: 16, value: 64 }, 2);
    let field = random.u32(..=number * number).to_string();
    match random.u8(..8) {
        0 => _ = hash.remove(field.as_bytes()),
        1 => hash.expire(|_| {}),
        2 => _ = hash.set(field.as_bytes(), b"timed", Lifetime::Until(random.u64(1..4))),
        _ => _ = hash.set(field.as_bytes(), &[random.u8(b'a'..=b'z')], Lifetime::Forever),
    }
}

/// The table grows under some cuts and shrinks under others, and slabs are compacted throughout.
#[test]
fn a_cut_gives_each_entry_once_as_it_was() {
    let (mut dict, mut random) = (Dict::new(KeyHasher::from_seed(5)), fastrand::Rng::with_seed(5));
    for (is_growing, pace) in
        [(true, 3000), (true, 30), (true, 0), (false, 60), (true, 9), (false, 9)]
    {
        let (mut expected, mut given) = (Contents::new(), Contents::new());
        dict.for_each(|entry| note(&mut expected, entry));
        dict.begin_cut(0);
        let cut = loop {
            for _ in 0..pace {
                change_string(&mut dict, &mut random, is_growing);
                change_hash(&mut dict, &mut random);
            }
            dict.tidy(&mut random);
            let ended = dict.walk_cut(|entry| {
                note(&mut given, entry);
                if random.u8(..16) == 0 { Break(()) } else { Continue(()) }
            });
            if let Some(cut) = ended {
                break cut;
            }
        };
        cut.preserved.iter().for_each(|entry| note(&mut given, entry));
        assert!(given == expected, "{} of {} entries", given.len(), expected.len());
    }
}
