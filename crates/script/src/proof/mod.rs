//! Proves that a script touches only the keys in `KEYS`.
//!
//! A data-flow pass over the bytecode follows three guarded values: `KEYS`, `redis` and
//! `redis.call`. Globals are read-only, so a script can get them only by name. If none of them is
//! ever stored, passed or returned, then `KEYS` is never changed and every command is called from a
//! place that the pass has seen. Each of those places must then name a fixed command, with elements
//! of `KEYS` for its keys. Whatever the pass does not understand fails the proof.

mod bytecode;
mod frame;
mod library;

use std::cell::Cell;

use self::bytecode::{FIRST_CONSTANT, Instruction, Operation, Prototype};
use self::frame::{Fact, Frame, NO_RESULTS};
use self::library::Definition;
pub(crate) use self::library::Survey;

/// The most instructions that the pass visits, which bounds its time and memory.
const MAX_STEPS: usize = 20_000;
const MAX_BYTECODE: usize = 64 << 10;
/// How deep a chain of calls among a library's functions is followed.
const MAX_CALL_DEPTH: usize = 8;

/// What is known of one argument of `redis.call`, the command's name included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument<'a> {
    Literal(&'a [u8]),
    DeclaredKey,
    Unknown,
}

/// A place where a script calls a command.
#[derive(Debug)]
pub struct CallSite<'a> {
    pub fixed: Vec<Argument<'a>>,
    /// Any number of these follow, as from `unpack`.
    pub repeated: Option<Argument<'a>>,
}

/// What has been proved of a script, or of a library's function.
#[derive(Clone, Copy, Default)]
pub struct Proved {
    /// It touches no key but the declared ones, whatever its inputs.
    pub stays_on_declared_keys: bool,
    /// It neither uses nor leaves anything in Lua that another run could change.
    pub is_stateless: bool,
    /// It neither changes nor keeps the tables of its keys and arguments.
    pub(crate) leaves_inputs_unchanged: bool,
}

#[derive(Clone, Copy)]
struct Rules<'p, 'a> {
    /// The globals that are followed as `KEYS` is.
    lists: &'static [&'static [u8]],
    is_confined: fn(&CallSite) -> bool,
    /// How many are left.
    steps: &'p Cell<usize>,
    is_top_of_library: bool,
    helpers: &'p [Definition<'p, 'a>],
    call_depth: usize,
}

impl<'p> Rules<'p, '_> {
    fn new(steps: &'p Cell<usize>, is_confined: fn(&CallSite) -> bool) -> Self {
        Self {
            lists: &[],
            is_confined,
            steps,
            is_top_of_library: false,
            helpers: &[],
            call_depth: 0,
        }
    }

    fn spend(&self, steps: usize) -> Option<()> {
        self.steps.get().checked_sub(steps).map(|left| self.steps.set(left))
    }
}

pub(crate) fn prove_script(dump: &[u8], is_confined: fn(&CallSite) -> bool) -> Proved {
    let main = (dump.len() <= MAX_BYTECODE).then(|| bytecode::parse(dump)).flatten();
    let holds = |lists, is_confined| {
        let steps = Cell::new(MAX_STEPS);
        let rules = Rules { lists, ..Rules::new(&steps, is_confined) };
        main.as_ref().and_then(|main| Pass::check(main, &[], &[], rules)).is_some()
    };
    Proved {
        stays_on_declared_keys: holds(&[b"KEYS"], is_confined),
        is_stateless: true,
        leaves_inputs_unchanged: holds(&[b"KEYS", b"ARGV"], |_| true),
    }
}

/// The pass over one function. Its methods return `None` when the proof fails.
struct Pass<'p, 'a> {
    function: &'p Prototype<'a>,
    upvalues: &'p [Fact<'a>],
    rules: Rules<'p, 'a>,
    /// By instruction, once it has been reached.
    frames: Vec<Option<Frame<'a>>>,
    pending: Vec<usize>,
}

impl<'p, 'a> Pass<'p, 'a> {
    fn check(
        function: &'p Prototype<'a>,
        arguments: &[Fact<'a>],
        upvalues: &'p [Fact<'a>],
        rules: Rules<'p, 'a>,
    ) -> Option<()> {
        let pass = Self::run(function, arguments, upvalues, rules)?;
        for (pc, child, _) in closures(function).filter(|(pc, ..)| pass.frames[*pc].is_some()) {
            Pass::check(child, &[], &pass.captured_at(pc)?, rules)?;
        }
        Some(())
    }

    /// Follows the function itself, but not those that it defines.
    fn run(
        function: &'p Prototype<'a>,
        arguments: &[Fact<'a>],
        upvalues: &'p [Fact<'a>],
        rules: Rules<'p, 'a>,
    ) -> Option<Self> {
        rules.spend(function.code.len())?;
        let frames = vec![None; function.code.len()];
        let mut pass = Self { function, upvalues, rules, frames, pending: Vec::new() };
        // One spare register takes the start of an empty list of results.
        let mut first = Frame::new(function.registers + 1);
        for (index, argument) in arguments.iter().enumerate() {
            match index < function.parameters {
                true => first.set(index, *argument)?,
                false if function.is_variadic => argument.escape()?,
                false => {}
            }
        }
        pass.reach(0, first)?;
        while let Some(pc) = pass.pending.pop() {
            rules.spend(1)?;
            pass.step(pc)?;
        }
        Some(pass)
    }

    /// What is known of the upvalues of the closure that is made at `pc`.
    fn captured_at(&self, pc: usize) -> Option<Vec<Fact<'a>>> {
        let mut frame = self.frames[pc].clone()?;
        self.close_over(&mut frame, pc)?;
        let fact_of = |capture: &Instruction| match capture.operation()? {
            Operation::Move => frame.get(capture.b()),
            _ => self.upvalues.get(capture.b()).copied(),
        };
        closure_at(self.function, pc)?.1.iter().map(fact_of).collect()
    }

    /// Elsewhere, to know more of a value would only pin its register for no gain.
    fn at_top(&self, fact: Fact<'a>) -> Fact<'a> {
        if self.rules.is_top_of_library { fact } else { Fact::Unknown }
    }

    fn reach(&mut self, pc: usize, frame: Frame<'a>) -> Option<()> {
        let known = self.frames.get_mut(pc)?;
        let joined = Some(known.as_ref().map(|known| known.join(&frame)).unwrap_or(frame));
        if *known != joined {
            *known = joined;
            self.pending.push(pc);
        }
        Some(())
    }

    fn step(&mut self, pc: usize) -> Option<()> {
        use Operation::*;
        let (instruction, mut frame) = (self.function.code[pc], self.frames[pc].clone()?);
        let (a, b, c) = (instruction.a(), instruction.b(), instruction.c());
        let mut next = pc + 1;
        match instruction.operation()? {
            Move => frame.set(a, frame.get(b)?)?,
            LoadConstant => frame.set(a, self.constant(instruction.wide())?)?,
            LoadBoolean => {
                frame.set(a, self.at_top(Fact::Scalar))?;
                next += usize::from(c != 0);
            }
            LoadNil => frame.forget(a..=b)?,
            GetUpvalue => frame.set(a, *self.upvalues.get(b)?)?,
            GetGlobal => frame.set(a, global(self.constant(instruction.wide())?, self.rules)?)?,
            GetTable => frame.set(a, field(frame.get(b)?, self.operand(&frame, c)?)?)?,
            Store { .. } => frame.escape([a])?,
            SetTable => {
                frame.escape([a])?;
                self.escape_operands(&frame, [b, c])?;
            }
            NewTable | Inspect => frame.forget([a])?,
            Method => {
                self.escape_operands(&frame, [b, c])?;
                frame.forget([a, a + 1])?;
            }
            // A library cannot give anything a metatable as it loads.
            Arithmetic => {
                self.escape_operands(&frame, [b, c])?;
                frame.set(a, self.at_top(Fact::Scalar))?;
            }
            Negate => {
                frame.escape([b])?;
                frame.forget([a])?;
            }
            Concatenate => {
                frame.escape(b..=c)?;
                frame.forget(b..=c)?;
                frame.set(a, self.at_top(Fact::Scalar))?;
            }
            Jump => next = instruction.target(pc),
            Compare => {
                self.escape_operands(&frame, [b, c])?;
                self.reach(pc + 2, frame.clone())?;
            }
            Test => self.reach(pc + 2, frame.clone())?,
            TestSet => {
                self.reach(pc + 2, frame.clone())?;
                frame.set(a, frame.get(b)?)?;
            }
            Call => self.call(&mut frame, a, b, c)?,
            Return => return frame.escape(a..if b == 0 { frame.results.0 } else { a + b - 1 }),
            ForPrepare => {
                frame.forget(a..a + 3)?;
                next = instruction.target(pc);
            }
            ForLoop => {
                frame.forget([a, a + 3])?;
                self.reach(instruction.target(pc), frame.clone())?;
            }
            Iterate => {
                iterate(&mut frame, a, c)?;
                self.reach(pc + 2, frame.clone())?;
            }
            // Without C, the next word is a count instead of an instruction.
            SetList if c == 0 => return None,
            SetList => {
                frame.escape(a..if b == 0 { frame.results.0 } else { a + b + 1 })?;
                frame.results = NO_RESULTS;
            }
            Close => frame.close(a),
            Closure => next += self.close_over(&mut frame, pc)?,
            Varargs => give_results(&mut frame, a, b, Fact::Unknown)?,
        }
        self.reach(next, frame)
    }

    /// As in Lua, `arguments` and `results` are one more than the count, or zero for any number.
    fn call(
        &self,
        frame: &mut Frame<'a>,
        at: usize,
        arguments: usize,
        results: usize,
    ) -> Option<()> {
        let end = if arguments == 0 { frame.results.0 } else { at + arguments };
        let is_on_keys = end > at + 1 && frame.get(at + 1)? == Fact::Keys;
        match frame.get(at)? {
            Fact::Call => {
                frame.escape(at + 1..end)?;
                let fixed = (at + 1..end).map(|register| frame.get(register).map(argument));
                let repeated = (arguments == 0).then(|| argument(frame.results.1));
                let site = CallSite { fixed: fixed.collect::<Option<_>>()?, repeated };
                (self.rules.is_confined)(&site).then_some(())?;
                give_results(frame, at, results, Fact::Unknown)
            }
            Fact::Helper(index) if self.rules.call_depth < MAX_CALL_DEPTH => {
                let Definition { function, upvalues } = self.rules.helpers.get(index)?;
                let given: Option<Vec<_>> = (at + 1..end).map(|it| frame.get(it)).collect();
                let rules = Rules { call_depth: self.rules.call_depth + 1, ..self.rules };
                Pass::check(function, &given?, upvalues.as_ref()?, rules)?;
                give_results(frame, at, results, Fact::Unknown)
            }
            Fact::Unpack if is_on_keys => {
                frame.escape(at + 2..end)?;
                give_results(frame, at, results, Fact::Key)
            }
            Fact::Pairs if is_on_keys && results == 4 => {
                give_results(frame, at, results, Fact::Unknown)?;
                frame.set(at, Fact::KeyIterator)?;
                frame.set(at + 1, Fact::Keys)
            }
            _ => {
                frame.escape(at..end)?;
                give_results(frame, at, results, Fact::Unknown)
            }
        }
    }

    /// Makes the closure at `pc`, and returns how many words after it describe its upvalues.
    fn close_over(&self, frame: &mut Frame<'a>, pc: usize) -> Option<usize> {
        let (child, captures) = closure_at(self.function, pc)?;
        let instruction = self.function.code[pc];
        frame.set(instruction.a(), self.at_top(Fact::Closure(instruction.wide())))?;
        for (upvalue, capture) in captures.iter().enumerate() {
            if capture.operation()? == Operation::Move {
                frame.capture(capture.b(), writes_upvalue(child, upvalue))?;
            }
        }
        Some(captures.len())
    }

    fn constant(&self, index: usize) -> Option<Fact<'a>> {
        Some(self.function.constants.get(index)?.map_or(self.at_top(Fact::Scalar), Fact::Literal))
    }

    fn operand(&self, frame: &Frame<'a>, operand: usize) -> Option<Fact<'a>> {
        operand.checked_sub(FIRST_CONSTANT).map_or(frame.get(operand), |index| self.constant(index))
    }

    /// An operand can reach a metamethod.
    fn escape_operands(&self, frame: &Frame<'a>, operands: [usize; 2]) -> Option<()> {
        operands.into_iter().try_for_each(|operand| self.operand(frame, operand)?.escape())
    }
}

fn global<'a>(name: Fact<'a>, rules: Rules) -> Option<Fact<'a>> {
    match name {
        Fact::Literal(b"_G" | b"load" | b"loadstring") => None,
        Fact::Literal(name) if rules.lists.contains(&name) => Some(Fact::Keys),
        Fact::Literal(b"redis") => Some(Fact::Redis),
        Fact::Literal(b"ipairs" | b"pairs") => Some(Fact::Pairs),
        Fact::Literal(b"unpack") => Some(Fact::Unpack),
        _ => Some(Fact::Unknown),
    }
}

fn field<'a>(table: Fact<'a>, name: Fact<'a>) -> Option<Fact<'a>> {
    name.escape()?;
    match (table, name) {
        (Fact::Keys, _) => Some(Fact::Key),
        (Fact::Redis, Fact::Literal(b"call" | b"pcall")) => Some(Fact::Call),
        (Fact::Redis, Fact::Literal(_)) => Some(Fact::Unknown),
        _ => table.escape().map(|()| Fact::Unknown),
    }
}

fn argument(fact: Fact) -> Argument {
    match fact {
        Fact::Literal(text) => Argument::Literal(text),
        Fact::Key => Argument::DeclaredKey,
        _ => Argument::Unknown,
    }
}

fn give_results<'a>(frame: &mut Frame<'a>, at: usize, count: usize, each: Fact<'a>) -> Option<()> {
    frame.results = if count == 0 { (at, each) } else { NO_RESULTS };
    (at..at + count.saturating_sub(1)).try_for_each(|register| frame.set(register, each))
}

/// One turn of a generic `for`, whose function, state and control are followed by its variables.
fn iterate(frame: &mut Frame, at: usize, variables: usize) -> Option<()> {
    let is_on_keys = (frame.get(at)?, frame.get(at + 1)?) == (Fact::KeyIterator, Fact::Keys);
    if !is_on_keys {
        frame.escape(at..at + 3)?;
    }
    frame.forget(at + 2..at + 3 + variables)?;
    if is_on_keys && variables > 1 { frame.set(at + 4, Fact::Key) } else { Some(()) }
}

type Closure<'p, 'a> = (&'p Prototype<'a>, &'p [Instruction]);

fn closure_at<'p, 'a>(function: &'p Prototype<'a>, pc: usize) -> Option<Closure<'p, 'a>> {
    let instruction = function.code[pc];
    (instruction.operation()? == Operation::Closure).then_some(())?;
    let child = function.children.get(instruction.wide())?;
    Some((child, function.code.get(pc + 1..pc + 1 + child.upvalues)?))
}

fn closures<'p, 'a>(
    function: &'p Prototype<'a>,
) -> impl Iterator<Item = (usize, &'p Prototype<'a>, &'p [Instruction])> {
    let at = |pc| closure_at(function, pc).map(|(child, captures)| (pc, child, captures));
    (0..function.code.len()).filter_map(at)
}

/// Whether a function, or one inside it, assigns to one of its upvalues.
fn writes_upvalue(function: &Prototype, upvalue: usize) -> bool {
    let is = |instruction: &Instruction, operation| {
        instruction.operation() == Some(operation) && instruction.b() == upvalue
    };
    function.code.iter().any(|instruction| is(instruction, Operation::Store { is_upvalue: true }))
        || closures(function).any(|(_, child, captures)| {
            let mut inherited = (0..).zip(captures).filter(|(_, c)| is(c, Operation::GetUpvalue));
            inherited.any(|(index, _)| writes_upvalue(child, index))
        })
}
