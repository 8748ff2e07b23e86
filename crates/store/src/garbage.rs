//! Large values that no key holds any more, waiting to be freed in steps.

use crate::value::Object;

/// Freeing this much takes about 100 µs. Each allocation counts as some bytes more.
const STEP_BYTES: usize = 1 << 20;
const ALLOCATION_COST: usize = 1 << 10;
/// A collection this small is freed at once.
const SMALL_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Garbage {
    objects: Vec<Object>,
    bytes: usize,
}

impl Garbage {
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub fn objects(&self) -> usize {
        self.objects.len()
    }

    pub(crate) fn add(&mut self, object: Object) {
        if object.bytes() > SMALL_BYTES && !matches!(object, Object::Blob(_)) {
            self.bytes += object.bytes();
            self.objects.push(object);
        }
    }

    /// Does one step of freeing. Returns whether there was any to do.
    pub(crate) fn collect(&mut self) -> bool {
        let mut work = 0;
        while work < STEP_BYTES
            && let Some(object) = self.objects.last_mut()
        {
            let (before, allocations) = (object.bytes(), object.shed());
            let after = if allocations == 0 { 0 } else { object.bytes() };
            if allocations == 0 {
                self.objects.pop();
            }
            self.bytes = self.bytes - before + after;
            work += before.saturating_sub(after) + (allocations + 1) * ALLOCATION_COST;
        }
        work > 0
    }
}
