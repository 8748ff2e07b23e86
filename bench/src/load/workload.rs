//! What to send, and what must come back.

use std::iter;
use std::ops::Range;

use super::checker::Checker;
use super::template::{Stamp, Template};

#[derive(Clone, Debug)]
pub struct Operation {
    /// The range of each number that the templates use: a key, say, and a member within it.
    pub draws: Vec<Range<u32>>,
    pub request: Template,
    pub reply: Template,
}

#[derive(Clone, Debug)]
pub struct Workload {
    /// Run in order before any timing, each once for every combination of its draws.
    pub setup: Vec<Operation>,
    /// The timed operations with their weights. Draws are uniform.
    pub mix: Vec<(usize, Operation)>,
}

/// A stream of operations.
pub(super) trait Source {
    /// Pushes the next operation's numbers on `stamps`, and returns the operation.
    fn next(&mut self, stamps: &mut Vec<Stamp>) -> Option<&Operation>;
}

/// The pipeline being built. All connections share it, so that it stays in the CPU's cache.
#[derive(Default)]
pub(super) struct Pipeline {
    pub(super) requests: Vec<u8>,
    stamps: Vec<Stamp>,
}

impl Pipeline {
    /// Takes up to `depth` operations, tells `checker` their replies, and returns their count.
    pub(super) fn refill(
        &mut self,
        source: &mut impl Source,
        depth: usize,
        checker: &mut Checker,
    ) -> usize {
        self.requests.clear();
        checker.clear();
        for count in 0..depth {
            self.stamps.clear();
            let Some(operation) = source.next(&mut self.stamps) else { return count };
            operation.request.render(&self.stamps, &mut self.requests);
            checker.expect(&operation.reply, &self.stamps);
        }
        depth
    }
}

/// Random operations of a mix, without end.
pub(super) struct RandomMix<'a> {
    /// Each operation, as many times as its weight.
    choices: Vec<&'a Operation>,
    rng: fastrand::Rng,
}

impl<'a> RandomMix<'a> {
    pub(super) fn new(mix: &'a [(usize, Operation)], seed: u64) -> Self {
        let choices = mix.iter().flat_map(|(weight, choice)| iter::repeat_n(choice, *weight));
        Self { choices: choices.collect(), rng: fastrand::Rng::with_seed(seed) }
    }
}

impl Source for RandomMix<'_> {
    #[inline]
    fn next(&mut self, stamps: &mut Vec<Stamp>) -> Option<&Operation> {
        let operation = self.choices[self.rng.usize(..self.choices.len())];
        for range in &operation.draws {
            stamps.push(Stamp::new(self.rng.u32(range.clone())));
        }
        Some(operation)
    }
}

/// One operation, once for every combination of its draws.
pub(super) struct Sweep<'a> {
    operation: &'a Operation,
    combinations: Range<usize>,
}

impl<'a> Sweep<'a> {
    pub(super) fn new(operation: &'a Operation) -> Self {
        Self { operation, combinations: 0..operation.draws.iter().map(Range::len).product() }
    }
}

impl Source for Sweep<'_> {
    fn next(&mut self, stamps: &mut Vec<Stamp>) -> Option<&Operation> {
        let mut combination = self.combinations.next()?;
        for range in &self.operation.draws {
            stamps.push(Stamp::new(range.start + (combination % range.len()) as u32));
            combination /= range.len();
        }
        Some(self.operation)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn operation(request: Template, draws: Vec<Range<u32>>) -> Operation {
        Operation { draws, request: request.then(Template::text("\n")), reply: Template::ok() }
    }

    fn requests(mut source: impl Source, depth: usize) -> Vec<String> {
        let mut pipeline = Pipeline::default();
        let count = pipeline.refill(&mut source, depth, &mut Checker::default());
        let lines: Vec<_> =
            str::from_utf8(&pipeline.requests).unwrap().lines().map(str::to_owned).collect();
        assert_eq!(lines.len(), count);
        lines
    }

    #[test]
    fn a_sweep_makes_each_combination_once() {
        let pairs = operation(Template::digits(0).then(Template::letters(1)), vec![3..5, 0..2]);
        assert_eq!(
            requests(Sweep::new(&pairs), 100),
            ["10000003baaaaaaa", "10000004baaaaaaa", "10000003baaaaaab", "10000004baaaaaab"]
        );
        assert_eq!(requests(Sweep::new(&operation(Template::text("once"), vec![])), 9), ["once"]);
    }

    #[test]
    fn a_mix_follows_its_weights_and_reaches_every_key() {
        let keys = 0..100;
        let mix = [
            (9, operation(Template::digits(0), vec![keys])),
            (1, operation(Template::text("rare"), vec![])),
            (0, operation(Template::text("never"), vec![])),
        ];
        let sent = requests(RandomMix::new(&mix, 1), 10_000);
        let rare = sent.iter().filter(|request| *request == "rare").count();
        assert!((900..1100).contains(&rare), "{rare}");
        assert_eq!(sent.iter().collect::<BTreeSet<_>>().len(), 101);
    }
}
