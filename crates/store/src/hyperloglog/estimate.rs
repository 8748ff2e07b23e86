//! The improved estimator of Otmar Ertl's "New cardinality estimation algorithms for HyperLogLog
//! sketches". Another order of operations could round to another count than Redis's.

use super::REGISTERS;
use super::mark::RANK_BITS;

/// How many registers have each value.
pub(super) type Histogram = [u32; 64];

/// It fits a signed integer, even if every register is at its top.
pub(super) fn count(histogram: &Histogram) -> u64 {
    const ALPHA: f64 = 0.5 / std::f64::consts::LN_2;
    let (registers, top) = (REGISTERS as f64, RANK_BITS as usize + 1);
    let saturated = registers * tau((registers - f64::from(histogram[top])) / registers);
    let sum = histogram[1..top].iter().rfold(saturated, |sum, n| (sum + f64::from(*n)) * 0.5);
    let sum = sum + registers * sigma(f64::from(histogram[0]) / registers);
    (ALPHA * registers * registers / sum).round() as i64 as u64
}

/// Corrects for the share of the registers that are empty.
fn sigma(share: f64) -> f64 {
    if share == 1.0 {
        return f64::INFINITY;
    }
    let (mut power, mut weight) = (share, 0.5);
    converge(share, || {
        (power, weight) = (power * power, weight * 2.0);
        power * weight
    })
}

/// Corrects for the registers that are at their top, given the share that are not.
fn tau(share: f64) -> f64 {
    if share == 0.0 || share == 1.0 {
        return 0.0;
    }
    let (mut root, mut weight) = (share, 1.0);
    let sum = converge(1.0 - share, || {
        (root, weight) = (root.sqrt(), weight * 0.5);
        -((1.0 - root) * (1.0 - root) * weight)
    });
    sum / 3.0
}

/// Adds terms until one makes no difference.
fn converge(mut sum: f64, mut next_term: impl FnMut() -> f64) -> f64 {
    loop {
        let next = sum + next_term();
        if std::mem::replace(&mut sum, next) == next {
            return sum;
        }
    }
}
