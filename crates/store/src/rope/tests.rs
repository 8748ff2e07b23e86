use proptest::prelude::*;

use super::*;

#[derive(Clone)]
struct Tiny;

impl Layout for Tiny {
    const LEAF_SIZE: usize = 56;
    type Key = Option<u8>;

    fn key(record: &[u8]) -> Option<u8> {
        record.first().copied()
    }
}

/// Checks the totals and limits of every node. Returns the depth.
fn check(node: &Node<Tiny>) -> usize {
    match &node.body {
        Body::Leaf(leaf) => {
            assert!(leaf.len() == 1 || (leaf.len() > 1 && leaf.size() <= Tiny::LEAF_SIZE));
            assert_eq!((node.len, node.bytes), (leaf.len(), leaf.bytes()));
            assert_eq!(node.first, Tiny::key(leaf.get(0)));
            0
        }
        Body::Branch(children) => {
            let mut copy = Vec::with_capacity(children.capacity());
            copy.extend_from_slice(children);
            let fresh = Node::branch(copy);
            assert_eq!((node.len, node.bytes, node.first), (fresh.len, fresh.bytes, fresh.first));
            let depths: Vec<_> = children.iter().map(check).collect();
            assert!(depths.len() <= FANOUT && depths.iter().all(|depth| *depth == depths[0]));
            depths.first().map_or(1, |depth| depth + 1)
        }
    }
}

fn assert_holds(rope: &Rope<Tiny>, model: &[Vec<u8>]) {
    if !model.is_empty() {
        check(&rope.root);
    }
    assert!(rope.range(0..rope.len()).eq(model));
    assert!(rope.range(0..rope.len()).rev().eq(model.iter().rev()));
}

/// The dict is not told of an evacuation, so its totals would drift.
#[test]
fn evacuating_a_shared_rope_leaves_its_size_alone() {
    let (mut rope, evacuation) = (Rope::<Tiny>::new(), crate::Evacuation::default());
    (0..3000).for_each(|rank| rope.insert(rank, &[b"record"]));
    while let rank @ 100.. = rope.len() / 2 {
        rope.remove(rank..rank + 40);
        let (_clone, bytes) = (rope.clone(), rope.root.bytes);
        rope.root.evacuate(&mut Mover::new(&evacuation), rank);
        assert_eq!(rope.root.bytes, bytes);
    }
    check(&rope.root);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn behaves_like_a_vec_and_leaves_its_clones_alone(seed: u64) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut rope, mut model) = (Rope::<Tiny>::new(), Vec::new());
        for _ in 0..40 {
            let clone = random.bool().then(|| (rope.clone(), model.clone()));
            let (inserts, place) = (random.u8(..3) > 0, random.u8(..3));
            for _ in 0..random.usize(..150) {
                let rank = [0, model.len(), random.usize(..=model.len())][usize::from(place)];
                if inserts {
                    let len = if random.u8(..30) == 0 { random.usize(..90) } else { random.usize(..9) };
                    let record = vec![random.u8(..); if random.u16(..2000) == 0 { 70_000 } else { len }];
                    rope.insert(rank, &[&record[..len / 2], &record[len / 2..]]);
                    model.insert(rank, record);
                } else if let Some(last) = model.len().checked_sub(1) {
                    let rank = rank.min(last);
                    assert!(rope.range(rank..rank + 1).eq([model.remove(rank)]));
                    rope.remove(rank..rank + 1);
                }
            }
            if random.u8(..8) == 0 {
                let start = random.usize(..=model.len());
                let ranks = start..random.usize(start..=model.len());
                let mut detached = rope.detach(ranks.clone());
                while detached.shed() > 0 {}
                model.drain(ranks);
            }
            assert_holds(&rope, &model);
            clone.inspect(|(rope, model)| assert_holds(rope, model));
        }
    }

    #[test]
    fn searches_like_a_sorted_vec(records in prop::collection::vec(any::<[u8; 3]>(), 0..600)) {
        let (mut rope, mut model) = (Rope::<Tiny>::new(), Vec::new());
        for mut new in records {
            new[0] %= 8;
            let by_key = |first| (first != Some(new[0])).then_some(first < Some(new[0]));
            let rank = rope.partition_point(by_key, |record| record < &new[..]);
            assert_eq!(rank, model.partition_point(|record: &Vec<u8>| record[..] < new[..]));
            rope.insert(rank, &[&new]);
            model.insert(rank, new.to_vec());
        }
        assert_holds(&rope, &model);
    }
}

#[test]
fn thinning_it_out_gives_memory_back() {
    let mut rope = Rope::<Tiny>::new();
    (0..20_000).for_each(|rank| rope.insert(rank, &[b"ab"]));
    let (full, depth) = (rope.bytes(), check(&rope.root));
    (0..200).for_each(|kept| (0..99).for_each(|_| rope.remove(kept + 1..kept + 2)));
    assert!(rope.bytes() < full / 25 && check(&rope.root) < depth);
}
