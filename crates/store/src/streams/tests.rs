use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use fastrand::Rng;

use super::*;
use crate::{Dict, Element, KeyHasher, Position};

const ALL: RangeInclusive<StreamId> = StreamId::MIN..=StreamId::MAX;

type Fields = Vec<Vec<u8>>;

#[derive(Clone, Debug, Default, PartialEq)]
struct Model {
    entries: BTreeMap<StreamId, Fields>,
    /// By group, the owner of each pending entry.
    groups: BTreeMap<Vec<u8>, BTreeMap<StreamId, Vec<u8>>>,
}

impl Model {
    /// Checks that the stream's indexes agree with each other, too.
    fn of(Stream { log, groups }: &Stream) -> Self {
        assert_eq!(log.node_lens().sum::<usize>(), log.len());
        assert!(log.node_lens().all(|len| len > 0));
        let entries = log.range(0..log.len()).enumerate().map(|(rank, entry)| {
            assert_eq!((log.rank(entry.id), entry.fields().count()), (rank, entry.len));
            let texts = entry.fields().flat_map(|(name, value)| [name.text(), value.text()]);
            (entry.id, texts.map(|text| text.to_vec()).collect())
        });
        let groups = groups.iter().map(|(name, group)| {
            let by_group = groups.pending(&group, ALL);
            let by_group = by_group.map(|it| (it.id, groups.name_of_owner(&group, &it).to_vec()));
            let by_consumer = groups.consumers(&group).flat_map(|(name, consumer)| {
                Vec::from_iter(groups.pending_for(&consumer, ALL).map(|it| (it.id, name.to_vec())))
            });
            let pending = BTreeMap::from_iter(by_consumer);
            assert!(by_group.eq(pending.clone()));
            (name.to_vec(), pending)
        });
        Self { entries: entries.collect(), groups: groups.collect() }
    }

    fn change_entries(&mut self, stream: &mut StreamMut, random: &mut Rng) {
        let known = self.entries.keys().nth(random.usize(..=self.entries.len())).copied();
        match (random.u16(..400), known) {
            (0, _) => {
                let count = stream.log.excess(Threshold::MinId(known.unwrap_or(StreamId::MAX)));
                stream.trim(count);
                self.entries.retain(|id, _| known.is_some_and(|known| *id >= known));
            }
            (1..20, _) => {
                let kept = Threshold::MaxLen(self.entries.len().saturating_sub(9));
                let count = stream.log.excess_in_nodes(kept, 7);
                assert!(count <= 7);
                stream.trim(count);
                (0..count).for_each(|_| _ = self.entries.pop_first());
            }
            (20..60, Some(id)) => {
                assert!(stream.log.delete(id) && !stream.log.delete(id));
                self.entries.remove(&id);
            }
            _ => {
                let gap = (1 << random.u32(..100)) * u128::from(random.u8(..9) == 0);
                let id = StreamId::from_number(stream.log.last_id.number() + 1 + gap);
                let fields = Vec::from_iter((0..2 * random.usize(1..3)).map(|_| text(random)));
                let elements = fields.iter().map(|text| Element::Bytes(text));
                stream.log.push(id, elements, NodeLimits::new(5, 300));
                self.entries.insert(id, fields);
            }
        }
    }

    fn change_groups(&mut self, stream: &mut StreamMut, random: &mut Rng) {
        let (name, owner) = (vec![random.u8(..3)], vec![b'c'; random.usize(..4) * 400]);
        let is_new = stream.groups.create(&name, StreamId::MIN, None);
        assert_eq!(is_new, !self.groups.contains_key(&name));
        let (group, pending) =
            (stream.groups.find(&name).unwrap(), self.groups.entry(name.clone()));
        let (pending, id) = (pending.or_default(), StreamId::from_number(random.u128(..500)));
        let (consumer, _) = stream.groups.enrol(&group, &owner, 0);
        match random.u16(..600) {
            0 => {
                stream.destroy_group(&group);
                self.groups.remove(&name);
            }
            1..4 => {
                let removed = pending.extract_if(.., |_, other| *other == owner).count();
                assert_eq!(stream.groups.remove_consumer(&consumer), removed);
            }
            4..150 => {
                assert_eq!(stream.groups.acknowledge(&group, id), pending.remove(&id).is_some())
            }
            _ => {
                let new = Pending { id, owner: consumer.number, time: 0, deliveries: 1 };
                stream.groups.assign(&group, new);
                pending.insert(id, owner);
            }
        }
    }
}

fn text(random: &mut Rng) -> Vec<u8> {
    match random.u8(..100) {
        0 => vec![b'x'; 3000],
        1..10 => random.i64(..).to_string().into(),
        _ => vec![b'a'; random.usize(..3)],
    }
}

fn stream_at(dict: &Dict, at: Position) -> &Stream {
    Stream::of(dict.get(at)).unwrap()
}

#[test]
fn a_stream_follows_its_model_and_leaves_its_copies_alone() {
    for seed in 0..4 {
        let (hasher, mut random) = (KeyHasher::from_seed(7), Rng::with_seed(seed));
        let (mut dict, mut model) = (Dict::new(hasher.clone()), Model::default());
        let at = dict.put_value(hasher.key(b"key"), None, Box::<Stream>::default().into(), None);
        for _ in 0..20 {
            let before = (stream_at(&dict, at).clone(), model.clone());
            for _ in 0..200 {
                dict.edit_stream(at, |mut stream| {
                    model.change_entries(&mut stream, &mut random);
                    model.change_groups(&mut stream, &mut random);
                });
            }
            while dict.collect_garbage() {}
            assert!(Model::of(stream_at(&dict, at)) == model, "seed {seed}");
            assert!(Model::of(&before.0) == before.1, "seed {seed}");
            assert_eq!(dict.totals().bytes, dict.get(at).footprint());
        }
        dict.remove(at, None);
        while dict.collect_garbage() {}
        assert_eq!(dict.totals().bytes, 0);
    }
}

#[test]
fn parts_that_contradict_each_other_are_refused() {
    use StreamPart::{Counters, End, Owned, Released};
    let id = StreamId::from_number;
    let entry = |number| {
        let mut fields = crate::ElementBuffer::default();
        [1, 2].into_iter().for_each(|number| fields.push(Element::Integer(number)));
        StreamPart::Entry { id: id(number), starts_node: false, fields }
    };
    let counters = |len, last| Counters { len, last_id: id(last), max_deleted: id(0), added: 9 };
    let group = || StreamPart::UncountedGroup { name: [].into(), last_id: id(0) };
    let consumer = |name| StreamPart::Consumer { name: [name].into(), seen: 0, active: None };
    let pending = || StreamPart::Pending { id: id(5), time: 0, deliveries: 1 };
    for (parts, fault) in [
        (vec![entry(0)], "out of order"),
        (vec![entry(2), entry(2)], "out of order"),
        (vec![entry(2), counters(2, 2)], "length"),
        (vec![entry(2), counters(1, 1)], "last ID"),
        (vec![pending()], "no group"),
        (vec![group(), group()], "same group"),
        (vec![group(), pending(), pending()], "same pending entry"),
        (vec![group(), consumer(1), consumer(1)], "same consumer"),
        (vec![group(), consumer(1), Owned(id(5))], "not pending"),
        (vec![group(), pending(), consumer(1), Owned(id(5)), Released(id(5))], "another's"),
        (vec![group(), pending(), End], "no consumer"),
    ] {
        let Stream { log, groups } = &mut Stream::default();
        let outcome = parts.into_iter().try_for_each(|part| part.add_to(log, groups));
        assert!(outcome.unwrap_err().contains(fault), "{fault}");
    }
}

#[test]
fn a_node_is_bounded_whatever_the_settings_say() {
    let (mut log, fields) = (Log::default(), [Element::Integer(1); 2]);
    for number in 1..=100_001 {
        log.push(StreamId::from_number(number), fields.into_iter(), NodeLimits::new(0, 0));
    }
    assert!(log.node_lens().eq([100_000, 1]));
}
