//! The proofs for a library's functions, which can also share its top-level locals.
//!
//! A function is stateless if each local that it captures is never assigned again, and holds a
//! scalar or another stateless function. Such a function does the same in any copy of its library.

use std::cell::Cell;

use foldhash::HashMap;

use super::bytecode::{self, Prototype};
use super::frame::Fact;
use super::{CallSite, MAX_STEPS, Pass, Proved, Rules, closures};

const MAX_BYTECODE: usize = 1 << 20;
const MAX_TOTAL_STEPS: usize = 20 * MAX_STEPS;

/// A function that is defined at the top level.
pub(super) struct Definition<'p, 'a> {
    pub(super) function: &'p Prototype<'a>,
    /// Absent unless it is stateless.
    pub(super) upvalues: Option<Vec<Fact<'a>>>,
}

/// What is proved of each function, by its first and last lines. Those are all that a closure
/// tells of itself, so functions that share them get only what holds for each.
#[derive(Default)]
pub(crate) struct Survey(HashMap<[usize; 2], Proved>);

impl Survey {
    pub(crate) fn of(dump: &[u8], is_confined: fn(&CallSite) -> bool) -> Self {
        let mut survey = Self::default();
        let main = (dump.len() <= MAX_BYTECODE).then(|| bytecode::parse(dump)).flatten();
        let Some(helpers) = main.as_ref().and_then(definitions) else { return survey };
        let mut steps_left = MAX_TOTAL_STEPS;
        for Definition { function, upvalues } in &helpers {
            let mut holds = |arguments: &[_], is_confined| {
                let allowed = steps_left.min(MAX_STEPS);
                let steps = Cell::new(allowed);
                let rules = Rules { helpers: &helpers, ..Rules::new(&steps, is_confined) };
                let proof =
                    upvalues.as_ref().and_then(|it| Pass::check(function, arguments, it, rules));
                steps_left -= allowed - steps.get();
                proof.is_some()
            };
            let proved = Proved {
                stays_on_declared_keys: holds(&[Fact::Keys], is_confined),
                is_stateless: upvalues.is_some(),
                leaves_inputs_unchanged: holds(&[Fact::Keys; 2], |_| true),
            };
            survey.add(function, proved);
        }
        survey
    }

    pub(crate) fn at(&self, lines: [usize; 2]) -> Proved {
        self.0.get(&lines).copied().unwrap_or_default()
    }

    /// Nothing is proved of an inner function that is registered itself.
    fn add(&mut self, function: &Prototype, proved: Proved) {
        let known = self.0.entry(function.lines).or_insert(proved);
        known.stays_on_declared_keys &= proved.stays_on_declared_keys;
        known.is_stateless &= proved.is_stateless;
        known.leaves_inputs_unchanged &= proved.leaves_inputs_unchanged;
        function.children.iter().for_each(|inner| self.add(inner, Proved::default()));
    }
}

fn definitions<'p, 'a>(main: &'p Prototype<'a>) -> Option<Vec<Definition<'p, 'a>>> {
    let steps = Cell::new(MAX_STEPS);
    let rules = Rules { is_top_of_library: true, ..Rules::new(&steps, |_| true) };
    let pass = Pass::run(main, &[], &[], rules)?;
    let undecided = |function| Definition { function, upvalues: None };
    let mut definitions = Vec::from_iter(main.children.iter().map(undecided));
    let as_constant = |fact| match fact {
        Fact::Literal(_) | Fact::Redis => Some(fact),
        Fact::Scalar => Some(Fact::Unknown),
        Fact::Closure(index) => Some(Fact::Helper(index)),
        _ => None,
    };
    for (pc, ..) in closures(main) {
        let index = main.code[pc].wide();
        // A function can capture only itself and those before it, unless a local is assigned later.
        let is_stateless = |fact: &Fact| match *fact {
            Fact::Helper(other) => other == index || definitions[other].upvalues.is_some(),
            _ => true,
        };
        let facts = pass.captured_at(pc).and_then(|it| it.into_iter().map(as_constant).collect());
        definitions[index].upvalues = facts.filter(|it: &Vec<_>| it.iter().all(is_stateless));
    }
    Some(definitions)
}
