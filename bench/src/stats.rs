//! Medians, spreads and ratios.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Summary {
    pub(crate) median: f64,
    pub(crate) min: f64,
    pub(crate) max: f64,
}

impl Summary {
    /// There must be at least one sample.
    pub(crate) fn of(samples: impl IntoIterator<Item = f64>) -> Self {
        let mut sorted: Vec<_> = samples.into_iter().collect();
        sorted.sort_by(f64::total_cmp);
        let last = sorted.len() - 1;
        let median = sorted[last / 2].midpoint(sorted[last.div_ceil(2)]);
        Self { median, min: sorted[0], max: sorted[last] }
    }
}

pub(crate) fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Better {
    Higher,
    Lower,
}

impl Better {
    /// Our figure over the best of the peers', if there are any.
    pub(crate) fn ratio(self, ours: f64, peers: impl IntoIterator<Item = f64>) -> Option<f64> {
        let best = match self {
            Self::Higher => f64::max,
            Self::Lower => f64::min,
        };
        Some(ours / peers.into_iter().reduce(best)?)
    }

    pub(crate) fn meets(self, ratio: f64, goal: f64) -> bool {
        match self {
            Self::Higher => ratio >= goal,
            Self::Lower => ratio <= goal,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_ignores_order_and_outliers() {
        assert_eq!(Summary::of([900.0, 1.0, 3.0]), Summary { median: 3.0, min: 1.0, max: 900.0 });
        assert_eq!(Summary::of([4.0, 1.0, 90.0, 2.0]).median, 3.0);
        assert_eq!(Summary::of([7.0]), Summary { median: 7.0, min: 7.0, max: 7.0 });
    }

    #[test]
    fn the_ratio_is_against_the_better_peer() {
        assert_eq!(Better::Higher.ratio(8.0, [2.0, 4.0]), Some(2.0));
        assert_eq!(Better::Lower.ratio(1.0, [2.0, 4.0]), Some(0.5));
        assert_eq!(Better::Higher.ratio(8.0, []), None);
    }

    #[test]
    fn a_gain_and_an_equal_loss_cancel() {
        assert!((geometric_mean(&[4.0, 0.25, 8.0]) - 2.0).abs() < 1e-9);
    }

    #[test]
    fn a_goal_is_a_bound_on_the_worse_side() {
        assert!(Better::Higher.meets(2.0, 2.0) && !Better::Higher.meets(1.99, 2.0));
        assert!(Better::Lower.meets(0.5, 0.5) && !Better::Lower.meets(0.51, 0.5));
    }
}
