use std::collections::BTreeSet;

use proptest::prelude::*;

use super::extents::{Extents, UNIT};
use super::ranges::Ranges;
use super::*;

proptest! {
    #[test]
    fn ranges_act_as_a_set_of_addresses(
        steps in prop::collection::vec((any::<bool>(), 0..60usize, 1..12usize), 1..80),
    ) {
        let (mut ranges, mut model) = (Ranges::new(), BTreeSet::new());
        for (adds, start, len) in steps {
            let range = start..start + len;
            let held = model.range(range.clone()).count();
            prop_assert_eq!((ranges.overlaps(&range), ranges.contains(&range)), (held > 0, held == len));
            if adds && held == 0 {
                model.extend(range.clone());
                ranges.insert(range);
            } else {
                model.retain(|address| !range.contains(address));
                ranges.remove(&range);
            }
            prop_assert_eq!(ranges.bytes(), model.len());
            let has_run = model.iter().any(|start| model.range(*start..start + len).count() == len);
            prop_assert_eq!(ranges.best_fit(len).is_some(), has_run);
        }
    }
}

#[test]
fn blocks_keep_their_bytes_as_others_come_go_grow_and_move() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut blocks: Vec<(Block, u8)> = Vec::new();
    for step in 0..30_000 {
        let (bits, index) = (random.u32(1..18), random.usize(..=blocks.len()));
        let (len, byte) = (random.usize(..1 << bits), random.u8(..));
        match (random.u8(..8), blocks.get_mut(index)) {
            (0..3, Some(_)) => drop(blocks.swap_remove(index)),
            (3, Some((block, byte))) => {
                let twin = (block.clone(), *byte);
                blocks.push(twin);
            }
            (4, Some((block, old))) => {
                block.grow_in_place(len);
                block.unshared().fill(byte);
                *old = byte;
            }
            _ => blocks.push((Block::copy_of(&vec![byte; len]), byte)),
        }
        if step % 5000 == 4999 {
            blocks.retain(|_| random.bool());
            let evacuation = Evacuation::plan(&mut random);
            for (evacuation, (block, _)) in evacuation.iter().cycle().zip(&mut blocks) {
                Mover::new(evacuation).evacuate(block);
            }
            (0..1000).take_while(|_| Purge::All.some()).count();
            assert!(blocks.iter().all(|(block, byte)| **block == vec![*byte; block.len()]));
        }
    }
}

#[test]
fn freed_extents_are_used_again_or_given_back() {
    let mut extents = Extents::new();
    let [first, second] = [(); 2].map(|()| extents.allocate(10 * UNIT));
    assert!(!extents.claim(second..second + UNIT));
    extents.free(first..first + 10 * UNIT);
    assert_eq!((extents.allocate(4 * UNIT), extents.dirty_bytes()), (first, 6 * UNIT));
    assert!(extents.claim(first + 4 * UNIT..first + 5 * UNIT));
    extents.end_period();
    assert!(!extents.purge_some(Purge::Stale));
    extents.end_period();
    assert!(extents.purge_some(Purge::Stale) && !extents.purge_some(Purge::All));
    assert_eq!(extents.dirty_bytes(), 0);
}
