//! A check of the hash, both encodings and the estimator, on the CPU at hand.

use super::{Corrupt, Mark, REGISTERS, Registers, Sketch, mark_dense};

/// Counts ever more elements in a sketch that starts sparse and in one that starts dense.
/// Returns the number of elements at which they disagree or are too far out.
pub fn self_test() -> Result<(), u64> {
    const SPARSE_LIMIT: usize = 3000;
    let tolerance = 6.0 * 1.04 / (REGISTERS as f64).sqrt();
    let mut growing = Sketch::default().bytes().to_vec();
    let (mut dense, mut added) = (Sketch::default().dense_with(&Registers::default()), 0);
    for total in [1u64, 10, 100, 1000, 10_000, 100_000] {
        let marks = (added..total).map(|number| Mark::of(&number.to_le_bytes()));
        mark_dense(&mut dense, marks.clone());
        if Sketch(&growing).is_dense() {
            mark_dense(&mut growing, marks);
        } else {
            let changed = Sketch(&growing).with_marks(marks, SPARSE_LIMIT);
            growing = changed.map_err(|Corrupt| total)?.unwrap_or(growing);
        }
        let count = Sketch(&dense).count().map_err(|Corrupt| total)?;
        let is_close = count.abs_diff(total) as f64 <= tolerance * total as f64;
        if !is_close || Sketch(&growing).count() != Ok(count) {
            return Err(total);
        }
        added = total;
    }
    Ok(())
}
