//! Lets each thread keep an index of something shared, so that a call takes no lock.

use std::cell::RefCell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::thread::LocalKey;

/// A thread's index, with the generation that it is of.
pub(super) type Stamped<I> = RefCell<(u64, I)>;

pub(super) struct Generation(AtomicU64);

/// No two servers in a process ever have the same generation.
fn fresh() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

impl Generation {
    pub(super) fn new() -> Self {
        Self(fresh().into())
    }

    /// Voids every thread's index.
    pub(super) fn advance(&self) {
        self.0.store(fresh(), Release);
    }

    #[inline]
    pub(super) fn with<I: Default, T>(
        &self,
        local: &'static LocalKey<Stamped<I>>,
        work: impl FnOnce(&mut I) -> T,
    ) -> T {
        let current = self.0.load(Acquire);
        local.with_borrow_mut(|(generation, index)| {
            if *generation != current {
                (*generation, *index) = (current, I::default());
            }
            work(index)
        })
    }
}
