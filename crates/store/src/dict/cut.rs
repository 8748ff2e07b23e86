//! A cut: every entry as it was at one instant, given out once each while the dict goes on changing.
//!
//! Between cuts, every entry's mark equals the dict's. A cut flips the dict's, which makes all of
//! its entries owed at once. An entry is marked again when the walk gives it out, or when it is
//! copied just before its first change. So it does not matter how entries move in the meantime.

use std::ops::ControlFlow;

use super::lookahead::prefetch_slot;
use super::{Dict, Position};
use crate::copies::Copies;
use crate::entry::{Entry, MARK};
use crate::heap::Handle;

/// The walk asks the memory for about this many entries before it reads any.
const GROUP: usize = 48;

pub struct Cut {
    /// The number that its database had.
    pub db: u16,
    /// The entries that changed before the walk reached them.
    pub preserved: Copies,
    cursor: u32,
}

impl Dict {
    /// The last cut must have ended, and the dict must not be discarded until this one has.
    pub fn begin_cut(&mut self, db: u16) {
        assert!(self.cut.is_none(), "there is one mark, so there is one cut at a time");
        self.mark ^= MARK;
        self.cut = Some(Box::new(Cut { db, preserved: Copies::default(), cursor: 0 }));
    }

    #[inline]
    pub fn cut(&mut self) -> Option<&mut Cut> {
        self.cut.as_deref_mut()
    }

    /// Shows `visit` the next few entries that are owed, or fewer if it breaks.
    /// Once none is left, it ends the cut and returns it.
    pub fn walk_cut(&mut self, mut visit: impl FnMut(Entry) -> ControlFlow<()>) -> Option<Cut> {
        let (mut cursor, mut group) = (self.cut.as_ref()?.cursor, Vec::with_capacity(2 * GROUP));
        for _ in 0..GROUP {
            cursor = self.table.scan(cursor, &self.entries, |handle| {
                if self.is_owed(handle) {
                    prefetch_slot(self.entries.heap.get(handle));
                    group.push(handle);
                }
            });
            if cursor == 0 || group.len() >= GROUP {
                break;
            }
        }
        for handle in group {
            self.set_mark(handle);
            if visit(self.entries.get(handle)).is_break() {
                return None;
            }
        }
        self.cut.as_mut()?.cursor = cursor;
        self.cut.take_if(|_| cursor == 0).map(|cut| *cut)
    }

    /// Whether any hash here may have a field with a deadline.
    pub fn may_have_timed_fields(&self) -> bool {
        self.has_timed_fields
    }

    /// Whether any stream here may have more to it than its entries and its last ID.
    pub fn may_have_stream_history(&self) -> bool {
        self.has_stream_history
    }

    /// Must come before any change to an entry, other than to its access record or its address.
    /// `is_going` says that the change replaces the whole value.
    #[inline(always)]
    pub(super) fn preserve(&mut self, at: Position, is_going: bool) {
        if self.cut.is_some() {
            self.preserve_if_owed(at.handle, is_going);
        }
    }

    #[cold]
    fn preserve_if_owed(&mut self, handle: Handle, is_going: bool) {
        if self.is_owed(handle)
            && let Some(cut) = &mut self.cut
        {
            cut.preserved.push(self.entries.get(handle), is_going);
            self.set_mark(handle);
        }
    }

    #[inline]
    fn is_owed(&self, handle: Handle) -> bool {
        self.entries.heap.get(handle)[0] & MARK != self.mark
    }

    #[inline]
    fn set_mark(&mut self, handle: Handle) {
        self.entries.heap.get_mut(handle)[0] ^= MARK;
    }
}
