//! A dict's part in an evacuation.

use super::Dict;
use crate::blocks::{Evacuation, Mover};
use crate::value::Piece;

/// How many pieces of values one step looks at, and how much it moves.
const STEP_PIECES: usize = 2048;
const STEP_BYTES: usize = 256 << 10;

/// How far the search of a dict has come.
#[derive(Clone, Copy, Default)]
pub struct Search {
    object: usize,
    piece: Piece,
}

impl Dict {
    /// Does one step of moving the blocks that `evacuation` covers. Returns whether there is more.
    pub fn evacuate_some(&mut self, evacuation: &Evacuation, search: &mut Search) -> bool {
        let (objects, mut mover) = (&mut self.entries.outside.objects, Mover::new(evacuation));
        for _ in 0..STEP_PIECES {
            if search.object >= objects.capacity() || objects.is_empty() {
                return false;
            }
            let object = objects.get_mut(search.object);
            if !object.is_some_and(|object| object.evacuate(&mut mover, &mut search.piece)) {
                *search = Search { object: search.object + 1, piece: Piece::default() };
            }
            if mover.moved_bytes > STEP_BYTES {
                break;
            }
        }
        true
    }
}
