//! Figures for each prefix, in a bounded table. Where there are too many, the lightest are merged
//! into their parents, so `user:alice` and `user:bob` become `user`.

use std::ops::{Index, IndexMut};

use foldhash::{HashMap, HashSet};

use super::prefix::{MAX_PARTS, Prefix};

const MAX_ROWS: usize = 800;
/// A row is light if it has less than this share of every measure.
const LIGHT: f64 = 0.01;
/// More light branches than this under one parent differ by an id, whatever that looks like.
const CROWD: usize = 40;
const MEASURES: usize = Measure::TtlsCleared as usize + 1;

#[derive(Clone, Copy)]
pub enum Measure {
    Keys,
    Bytes,
    KeysWithoutTtl,
    BytesWithoutTtl,
    Hits,
    Misses,
    Evictions,
    TtlsCleared,
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    amounts: [f64; MEASURES],
    /// When a TTL was last seen to be cleared.
    pub last_cleared: u64,
}

impl Tally {
    pub fn share_without_ttl(&self) -> f64 {
        self[Measure::KeysWithoutTtl] / self[Measure::Keys].max(f64::MIN_POSITIVE)
    }

    fn add(&mut self, other: &Self) {
        self.amounts.iter_mut().zip(other.amounts).for_each(|(own, more)| *own += more);
        self.last_cleared = self.last_cleared.max(other.last_cleared);
    }

    fn is_light_beside(&self, total: &Self) -> bool {
        self.amounts.iter().zip(total.amounts).all(|(own, all)| *own <= all * LIGHT)
    }
}

impl Index<Measure> for Tally {
    type Output = f64;

    fn index(&self, measure: Measure) -> &f64 {
        &self.amounts[measure as usize]
    }
}

impl IndexMut<Measure> for Tally {
    fn index_mut(&mut self, measure: Measure) -> &mut f64 {
        &mut self.amounts[measure as usize]
    }
}

#[derive(Default)]
pub struct Tallies(HashMap<Prefix, Tally>);

impl Tallies {
    pub(super) fn of(&mut self, prefix: Prefix) -> &mut Tally {
        if self.0.len() >= MAX_ROWS {
            self.condense();
        }
        self.0.entry(prefix).or_default()
    }

    pub fn add(&mut self, other: &Self) {
        other.0.iter().for_each(|(prefix, tally)| self.of(*prefix).add(tally));
    }

    pub fn iter(&self) -> impl Iterator<Item = (Prefix, &Tally)> {
        self.0.iter().map(|(prefix, tally)| (*prefix, tally))
    }

    pub fn condense(&mut self) {
        self.merge_light_rows(CROWD);
        if self.0.len() > MAX_ROWS / 2 {
            self.merge_light_rows(0);
        }
    }

    /// Each light row goes to its nearest ancestor that has more than `crowd` light branches. What
    /// that makes may be a light row in its turn.
    fn merge_light_rows(&mut self, crowd: usize) {
        let mut total = Tally::default();
        self.0.values().for_each(|tally| total.add(tally));
        for _ in 0..MAX_PARTS {
            let light = self.0.iter().filter(|(_, tally)| tally.is_light_beside(&total));
            let mut branches = HashMap::<Prefix, usize>::default();
            for branch in HashSet::from_iter(light.flat_map(|(prefix, _)| prefix.lineage())) {
                *branches.entry(branch.parent()).or_default() += 1;
            }
            branches.retain(|_, count| *count > crowd);
            if branches.is_empty() {
                return;
            }
            // Draining the table leaves no tombstones, which would make it grow.
            for (prefix, tally) in Vec::from_iter(self.0.drain()) {
                let mut ancestors = prefix.lineage().map(Prefix::parent);
                let is_home =
                    |it: &Prefix| branches.contains_key(it) && tally.is_light_beside(&total);
                self.0.entry(ancestors.find(is_home).unwrap_or(prefix)).or_default().add(&tally);
            }
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.0.capacity() * 8 / 7 * (size_of::<(Prefix, Tally)>() + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_from_their_first_part_on_are_merged_too() {
        let (mut tallies, mut random) = (Tallies::default(), fastrand::Rng::with_seed(1));
        let mut word = || String::from_iter((0..7).map(|_| random.char('g'..='z')));
        for _ in 0..300 {
            let name = format!("{}:{}:1", word(), word());
            tallies.of(Prefix::of(name.as_bytes()))[Measure::Hits] += 1.0;
        }
        tallies.condense();
        let rows = tallies.iter().map(|(prefix, tally)| (prefix.to_string(), tally[Measure::Hits]));
        assert_eq!(Vec::from_iter(rows), [("*".into(), 300.0)]);
    }

    #[test]
    fn a_flood_of_names_is_merged_and_loses_neither_counts_nor_a_rare_prefix() {
        let (mut tallies, mut random) = (Tallies::default(), fastrand::Rng::with_seed(1));
        tallies.of(Prefix::of(b"rare:kind:1"))[Measure::Hits] += 1.0;
        for _ in 0..50_000 {
            let name = String::from_iter((0..7).map(|_| random.char('g'..='z')));
            tallies.of(Prefix::of(format!("user:{name}:cart").as_bytes()))[Measure::Hits] += 1.0;
            assert!(tallies.0.len() <= MAX_ROWS);
        }
        tallies.condense();
        let hits = |name: &str| {
            let under = tallies.iter().filter(|(prefix, _)| prefix.to_string().starts_with(name));
            under.map(|(_, tally)| tally[Measure::Hits]).sum::<f64>()
        };
        assert_eq!((hits("user"), hits("rare:kind")), (50_000.0, 1.0));
        assert!(tallies.0.len() <= CROWD + 2);
    }
}
