use proptest::prelude::*;

use super::*;
use crate::testing::{dict_with, text};
use crate::{Dict, Kind, Position};

const DEFAULT: ListLimit = ListLimit(-2);

fn list_of(count: usize, element: &[u8], limit: ListLimit) -> (Dict, Position) {
    let (mut dict, mut at) = dict_with(Kind::ListListpack);
    let mut list = ListMut::new(&mut dict, &mut at, limit);
    for _ in 0..count {
        list.expect(1, element.len());
        list.push(End::Back, Element::Bytes(element));
    }
    (dict, at)
}

#[derive(Clone, Debug)]
enum Change {
    Push(End, Vec<u8>, usize),
    Insert(Vec<u8>),
    Replace(Vec<u8>),
    Remove(usize),
    RemoveEqual(End, usize),
}

fn change() -> impl Strategy<Value = (Change, usize)> {
    let end = || prop::sample::select(vec![End::Front, End::Back]);
    let text = || prop_oneof![9 => text(), 1 => prop::collection::vec(190..=255u8, 1..4)];
    let times = prop::sample::select(vec![1, 1, 1, 1, 2, 20, 300]);
    let change = prop_oneof![
        5 => (end(), text(), times).prop_map(|(end, new, times)| Change::Push(end, new, times)),
        3 => text().prop_map(Change::Insert),
        2 => text().prop_map(Change::Replace),
        3 => prop::sample::select(vec![0, 1, 1, 5, 1000]).prop_map(Change::Remove),
        1 => (end(), 1..400usize).prop_map(|(end, limit)| Change::RemoveEqual(end, limit)),
    ];
    (change, 0..10_000usize)
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(96))]

    #[test]
    fn behaves_like_a_vec(changes in prop::collection::vec(change(), 0..80), limit in -3..9) {
        let (mut dict, mut at) = dict_with(Kind::ListListpack);
        let mut model: Vec<Vec<u8>> = Vec::new();
        for (change, place) in changes {
            let mut list = ListMut::new(&mut dict, &mut at, ListLimit(limit));
            let index = place % model.len().max(1);
            match change {
                Change::Push(end, new, times) => {
                    let times = if new.len() > 300 { 1 } else { times };
                    list.expect(times, times * new.len());
                    for _ in 0..times {
                        list.push(end, Element::Bytes(&new));
                        model.insert(if end == End::Front { 0 } else { model.len() }, new.clone());
                    }
                }
                Change::Insert(new) => {
                    list.insert(index, Element::Bytes(&new));
                    model.insert(index, new);
                }
                _ if model.is_empty() => {}
                Change::Replace(new) => {
                    list.replace(index, Element::Bytes(&new));
                    model[index] = new;
                }
                Change::Remove(count) => {
                    let indexes = index..model.len().min(index + count);
                    list.remove(indexes.clone());
                    model.drain(indexes);
                }
                Change::RemoveEqual(from, limit) => {
                    let wanted = model[index].clone();
                    let equal: Vec<_> = (0..model.len()).filter(|at| model[*at] == wanted).collect();
                    let equal = &equal[from.ranks(limit, equal.len())];
                    assert_eq!(list.remove_equal(&wanted, from, limit), equal.len());
                    equal.iter().rev().for_each(|at| drop(model.remove(*at)));
                }
            }
            let (list, text) = (list.get(), |element: Element| element.text().to_vec());
            assert!(list.iter().map(text).eq(model.iter().cloned()));
            let start = index.min(model.len());
            let backwards = list.range(start..model.len(), End::Back).map(text);
            assert!(backwards.eq(model[start..].iter().rev().cloned()));
            assert_eq!(list.get(index).map(text).as_ref(), model.get(index));
            if let Form::Long(long) = list.0 && let Some(known) = long.known_listpack_bytes() {
                assert_eq!(known, list.iter().map(label::listpack_len).sum::<usize>());
            }
            assert_eq!(dict.totals().bytes, dict.get(at).footprint());
        }
    }
}

#[test]
fn the_label_changes_at_the_limit_and_back_at_half_of_it() {
    for (limit, most, half) in [(DEFAULT, 682, 340), (ListLimit(128), 128, 64)] {
        let (dict, at) = list_of(most, b"ten bytes.", limit);
        assert_eq!(dict.get(at).kind(), Kind::ListListpack);
        let (mut dict, mut at) = list_of(most + 1, b"ten bytes.", limit);
        ListMut::new(&mut dict, &mut at, limit).remove(half + 1..most + 1);
        assert_eq!(dict.get(at).kind(), Kind::ListQuicklist);
        ListMut::new(&mut dict, &mut at, limit).remove(0..1);
        assert_eq!(dict.get(at).kind(), Kind::ListListpack);
    }
}

#[test]
fn what_a_trim_cuts_out_is_freed_in_steps() {
    let (mut dict, mut at) = list_of(300_000, &[b'x'; 40], DEFAULT);
    let bytes = dict.totals().bytes;
    ListMut::new(&mut dict, &mut at, DEFAULT).remove(2..300_000);
    assert!(matches!(ListRef::new(dict.get(at)).0, Form::Packed(_)));
    assert!(dict.garbage().bytes() > bytes * 99 / 100);
    assert!((0..).take_while(|_| dict.collect_garbage()).count() > 10);
    assert_eq!((dict.garbage().objects(), dict.garbage().bytes()), (0, 0));
}
