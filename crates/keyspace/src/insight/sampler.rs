//! Picks events at random: all of them while they are few, and a few thousand a second at most.

/// About how many it picks in a period.
const QUOTA: u32 = 1024;

pub(super) struct Sampler {
    left: u32,
    /// How many events the next pick stands for.
    gap: u32,
    mean_gap: u32,
    picks: u32,
    /// In this period.
    events: u64,
}

impl Default for Sampler {
    fn default() -> Self {
        Self { left: 1, gap: 1, mean_gap: 1, picks: 0, events: 0 }
    }
}

impl Sampler {
    /// Returns whether the event is picked, and then `take` must follow.
    #[inline(always)]
    pub(super) fn count(&mut self) -> bool {
        self.left -= 1;
        self.left == 0
    }

    /// The weight of the event just counted, if it was picked.
    pub(super) fn take(&mut self, random: &mut fastrand::Rng) -> Option<f64> {
        let weight = (self.left == 0).then_some(self.gap)?;
        self.events += u64::from(weight);
        self.picks += 1;
        if self.picks == 2 * QUOTA {
            (self.picks, self.mean_gap) = (QUOTA, (2 * self.mean_gap).min(1 << 20));
        }
        // An even gap could fall in step with a client's loop.
        self.gap = random.u32(1..2 * self.mean_gap);
        self.left = self.gap;
        Some(weight.into())
    }

    pub(super) fn end_period(&mut self) {
        self.mean_gap = (self.events / u64::from(QUOTA)).clamp(1, self.mean_gap.into()) as u32;
        (self.picks, self.events) = (0, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_weights_add_up_to_the_events_and_a_lull_is_counted_exactly() {
        let (mut sampler, mut random) = (Sampler::default(), fastrand::Rng::with_seed(1));
        let mut period = |events: usize| {
            let pick = |_| sampler.count().then(|| sampler.take(&mut random).unwrap());
            let weights = Vec::from_iter((0..events).filter_map(pick));
            sampler.end_period();
            (weights.len(), weights.iter().sum::<f64>())
        };
        period(1_000_000);
        let (picks, total) = period(1_000_000);
        assert!(picks <= 2 * QUOTA as usize && (total - 1e6).abs() < 1e3, "{picks} {total}");
        period(1000);
        period(1000);
        assert_eq!(period(1000), (1000, 1000.0));
    }
}
