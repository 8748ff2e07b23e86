//! Which member owns each slot. It follows from the number of members alone.
//!
//! The map for one member more is made from the last: the newcomer takes slots from the largest
//! members until they and it are level. So no slot moves between members that stay. Every version of
//! the server must derive the same map, and a test pins it.

use std::cmp::Reverse;
use std::ops::Range;

use potsherd_store::{HashSlot, SLOTS};

/// The most members that give to one newcomer. Each gift cuts a range in two, so taking from all
/// would make the ranges grow with the square of the members. This keeps shares within 1 part in 16.
const DONORS: usize = 16;

type Ranges = Vec<Range<HashSlot>>;

/// By member, each in rising order.
pub(super) fn ranges_for(members: usize) -> Vec<Ranges> {
    let mut map = vec![Vec::from_iter(std::iter::once(0..SLOTS as HashSlot))];
    while map.len() < members {
        let newcomer = collect_gifts(&mut map);
        map.push(newcomer);
    }
    map.iter_mut().for_each(join_neighbours);
    map
}

pub(super) fn size(ranges: &Ranges) -> usize {
    ranges.iter().map(Range::len).sum()
}

fn collect_gifts(map: &mut [Ranges]) -> Ranges {
    let mut donors: Vec<_> = map.iter_mut().collect();
    donors.sort_by_cached_key(|ranges| Reverse(size(ranges)));
    donors.truncate(DONORS);
    let (total, sharers) = (donors.iter().map(|r| size(r)).sum::<usize>(), donors.len() + 1);
    let mut gifts = Ranges::new();
    for (rank, ranges) in donors.into_iter().enumerate() {
        let share = total / sharers + usize::from(rank < total % sharers);
        give(ranges, size(ranges).saturating_sub(share), &mut gifts);
    }
    join_neighbours(&mut gifts);
    gifts
}

/// The shortest ranges go first, and whole. A range is cut at the end that meets an earlier gift.
fn give(ranges: &mut Ranges, mut owed: usize, gifts: &mut Ranges) {
    ranges.sort_by_key(|range| (Reverse(range.len()), range.start));
    while let Some(whole) = ranges.pop_if(|range| range.len() <= owed) {
        owed -= whole.len();
        gifts.push(whole);
    }
    let Some(range) = ranges.last_mut().filter(|_| owed > 0) else { return };
    let (Range { start, end }, owed) = (range.clone(), owed as HashSlot);
    let (kept, given) = match gifts.iter().any(|gift| gift.end == start) {
        true => (start + owed..end, start..start + owed),
        false => (start..end - owed, end - owed..end),
    };
    *range = kept;
    gifts.push(given);
}

fn join_neighbours(ranges: &mut Ranges) {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| (last.end == next.start).then(|| last.end = next.end).is_some());
}

/// The member of each slot.
pub(super) fn owners(map: &[Ranges]) -> Vec<u16> {
    let mut owners = vec![0; SLOTS];
    for (member, ranges) in map.iter().enumerate() {
        ranges.iter().cloned().flatten().for_each(|slot| owners[usize::from(slot)] = member as u16);
    }
    owners
}

#[cfg(test)]
mod tests {
    use potsherd_settings::MAX_MEMBERS;

    use super::*;

    #[test]
    fn maps_are_whole_even_and_short_and_only_a_newcomer_gains() {
        for members in (2..=40).chain([100, 333, MAX_MEMBERS]) {
            let (before, after) = (ranges_for(members - 1), ranges_for(members));
            let mut slots: Vec<_> = after.iter().flatten().cloned().flatten().collect();
            slots.sort_unstable();
            assert!(slots.into_iter().eq(0..SLOTS as HashSlot), "{members} members");

            let even = SLOTS as f64 / members as f64;
            let tolerance = if members <= DONORS + 1 { 1.0 } else { 1.0 + even / DONORS as f64 };
            for share in after.iter().map(size) {
                assert!((share as f64 - even).abs() <= tolerance, "{share} of {members} members");
            }
            assert!(after.iter().flatten().count() <= DONORS * members);
            let moves = owners(&before).into_iter().zip(owners(&after));
            assert!(moves.into_iter().all(|(old, new)| new == old || new as usize == members - 1));
        }
    }

    /// Members that run different versions must agree.
    #[test]
    fn the_map_never_changes() {
        assert_eq!(ranges_for(3).concat(), [0..5462, 10923..16384, 5462..10923]);
        let sizes = [4, 5, 8, 17, 18, 100, MAX_MEMBERS];
        let maps = format!("{:?}", sizes.map(ranges_for));
        assert_eq!(
            sha1_smol::Sha1::from(maps).digest().to_string(),
            "aaf06b13ff7381edeff58a266ad5d25ca8e86dc3"
        );
        assert_eq!(
            sizes.map(|members| ranges_for(members).concat().len()),
            [5, 8, 23, 102, 117, 1154, 9483]
        );
    }
}
