//! Each thread's machines, and the memory that they hold.

use std::cell::{Cell, RefCell};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::machine::Machine;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Scripts,
    /// Any machine's copy of the library will do.
    StatelessFunctions,
    /// These run one at a time and on one thread, so they always meet the same machine.
    StatefulFunctions,
}

const PURPOSES: usize = 3;

static MEMORY_IN_USE: [AtomicUsize; PURPOSES] = [const { AtomicUsize::new(0) }; _];
static DROPPED_LIBRARIES: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// A thread needs more than one for a purpose only while a script is paused.
    #[expect(clippy::vec_box, reason = "a machine leaves the pool for every run")]
    static POOLS: RefCell<[Vec<Box<Machine>>; PURPOSES]> =
        const { RefCell::new([const { Vec::new() }; _]) };
    static FORGOTTEN_LIBRARIES: Cell<usize> = const { Cell::new(0) };
}

/// About how many bytes the heaps of all idle machines hold.
pub fn memory_in_use(purpose: Purpose) -> usize {
    MEMORY_IN_USE[purpose as usize].load(Relaxed)
}

pub(crate) fn report_heap(purpose: Purpose, before: usize, now: usize) {
    MEMORY_IN_USE[purpose as usize].fetch_add(now.wrapping_sub(before), Relaxed);
}

#[inline]
pub(crate) fn with_machine<T>(purpose: Purpose, work: impl FnOnce(&mut Machine) -> T) -> T {
    let idle = POOLS.with_borrow_mut(|pools| pools[purpose as usize].pop());
    let mut machine = idle.unwrap_or_else(|| Machine::new(purpose));
    let outcome = work(&mut machine);
    machine.tidy();
    POOLS.with_borrow_mut(|pools| pools[purpose as usize].push(machine));
    outcome
}

pub(crate) fn note_dropped_library() {
    DROPPED_LIBRARIES.fetch_add(1, Release);
}

/// Frees this thread's copies of the libraries that have gone. Call it now and then.
pub fn forget_dropped_libraries() {
    let dropped = DROPPED_LIBRARIES.load(Acquire);
    if FORGOTTEN_LIBRARIES.replace(dropped) != dropped {
        POOLS.with_borrow_mut(|[_, for_functions @ ..]| {
            for_functions.iter_mut().flatten().for_each(|machine| machine.forget_dropped());
        });
    }
}
