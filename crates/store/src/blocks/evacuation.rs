//! Emptying sparse pages of small blocks.

use foldhash::HashSet;

use super::Block;
use super::extents::UNIT;
use super::pool::{Slack, pools_in_use};

/// Gaps are left alone up to this size, or this fraction of all pages.
const TOLERATED_BYTES: usize = 256 << 10;
const TOLERATED_FRACTION: usize = 128;
/// Bounds the time that planning takes.
const MAX_PAGES: usize = 2048;

/// Pages that take no new blocks. A block does not know its owner, so every dict has to look
/// through its values and move the blocks that lie there. Any that is missed, or that a clone still
/// holds, keeps its page until it is freed or the next evacuation finds it.
#[cfg_attr(test, derive(Default))]
pub struct Evacuation {
    /// The numbers of the pages' units.
    units: HashSet<usize>,
}

impl Evacuation {
    /// Chooses the pages, if there are enough gaps to be worth the search.
    pub fn plan(random: &mut fastrand::Rng) -> Option<Self> {
        let slack = Slack::now();
        if slack.gaps <= TOLERATED_BYTES.max(slack.paged / TOLERATED_FRACTION) {
            return None;
        }
        let (mut units, mut left) = (HashSet::default(), MAX_PAGES);
        for mut pool in pools_in_use() {
            left -= pool.drain(left, random);
            units.extend(pool.draining().flat_map(|page| page.start / UNIT..page.end / UNIT));
        }
        Some(Self { units })
    }
}

/// Carries out an evacuation, and counts the work.
pub(crate) struct Mover<'a> {
    evacuation: &'a Evacuation,
    pub(crate) moved_bytes: usize,
}

impl<'a> Mover<'a> {
    pub(crate) fn new(evacuation: &'a Evacuation) -> Self {
        Self { evacuation, moved_bytes: 0 }
    }

    #[inline]
    pub(crate) fn must_move(&self, block: &Block) -> bool {
        self.evacuation.units.contains(&(block.address() / UNIT))
    }

    pub(crate) fn evacuate(&mut self, block: &mut Block) {
        if self.must_move(block) {
            self.moved_bytes += block.len();
            block.relocate();
        }
    }
}
