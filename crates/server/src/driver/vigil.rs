//! Staying awake for a lone client that sends its next request as soon as it has a reply.
//!
//! Falling asleep and being woken take most of the CPU that waiting for it does, and more time.

use std::time::{Duration, Instant};

use potsherd_engine::Traffic;

const LONGEST: Duration = Duration::from_micros(50);
/// After waiting in vain, it lets requests pass before it tries again: twice as many each time.
const MOST_PASSED: u32 = 1024;

#[derive(Default)]
pub(super) struct Vigil {
    until: Option<Instant>,
    to_pass: u32,
    penalty: u32,
}

impl Vigil {
    /// Whether to stay awake after a turn.
    #[inline]
    pub(super) fn goes_on(&mut self, traffic: Traffic, now: impl Fn() -> Instant) -> bool {
        self.until = match (traffic, self.until) {
            (Traffic::Lone, _) if self.to_pass > 0 => {
                self.to_pass -= 1;
                None
            }
            (Traffic::Lone, until) => {
                self.penalty >>= u32::from(until.is_some());
                Some(now() + LONGEST)
            }
            (Traffic::None, Some(until)) if now() >= until => {
                self.penalty = (2 * self.penalty + 1).min(MOST_PASSED);
                self.to_pass = self.penalty;
                None
            }
            (Traffic::None, until) => until,
            (Traffic::Other, _) => None,
        };
        self.until.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 10,000 requests it waits for, if each comes this long after the last reply.
    fn waits(gap: Duration) -> usize {
        let (mut vigil, mut now) = (Vigil::default(), Instant::now());
        let request = |_: &u32| {
            let waits = vigil.goes_on(Traffic::Lone, || now);
            now += gap;
            assert_eq!(vigil.goes_on(Traffic::None, || now), waits && gap < LONGEST);
            waits
        };
        (0..10_000).filter(request).count()
    }

    #[test]
    fn it_waits_for_a_prompt_client_and_hardly_ever_for_a_slow_one() {
        assert_eq!(waits(LONGEST / 2), 10_000);
        assert!((1..25).contains(&waits(LONGEST * 2)));
    }
}
