//! What is known of a function's registers at one instruction.

pub(super) const NO_RESULTS: (usize, Fact) = (0, Fact::Unknown);

/// What is known of a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fact<'a> {
    /// Anything that is not guarded.
    Unknown,
    Literal(&'a [u8]),
    /// An element of `KEYS`, or nil.
    Key,
    /// `ipairs` or `pairs`.
    Pairs,
    /// What they return first when given `KEYS`.
    KeyIterator,
    Unpack,
    /// At a library's top level: a string, number or boolean.
    Scalar,
    /// At a library's top level: a closure of the function with this index.
    Closure(usize),
    /// The table `KEYS`.
    Keys,
    /// The table `redis`.
    Redis,
    /// `redis.call` or `redis.pcall`.
    Call,
    /// A `Closure`, as the library's functions see it. Each call of it is followed.
    Helper(usize),
    /// One of the four above, or something else, depending on the path taken.
    Ambiguous,
}

impl Fact<'_> {
    /// Whether the value must never go where the proof cannot follow it.
    pub(super) fn is_guarded(self) -> bool {
        matches!(self, Self::Keys | Self::Redis | Self::Call | Self::Helper(_) | Self::Ambiguous)
    }

    /// Lets the value go out of sight, unless it is guarded.
    pub(super) fn escape(self) -> Option<()> {
        (!self.is_guarded()).then_some(())
    }

    fn join(self, other: Self) -> Self {
        match self == other {
            true => self,
            false if self.is_guarded() || other.is_guarded() => Self::Ambiguous,
            false => Self::Unknown,
        }
    }
}

/// How closures share a register.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sharing {
    Private,
    /// Any call may change it, so nothing is known of it.
    Open,
    /// A closure relies on what is known of it, so it must not change.
    Pinned,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Frame<'a> {
    registers: Vec<(Fact<'a>, Sharing)>,
    /// After a call with any number of results: their first register, and what is known of each.
    pub(super) results: (usize, Fact<'a>),
}

impl<'a> Frame<'a> {
    pub(super) fn new(registers: usize) -> Self {
        let registers = vec![(Fact::Unknown, Sharing::Private); registers];
        Self { registers, results: NO_RESULTS }
    }

    pub(super) fn get(&self, register: usize) -> Option<Fact<'a>> {
        self.registers.get(register).map(|(fact, _)| *fact)
    }

    pub(super) fn set(&mut self, register: usize, value: Fact<'a>) -> Option<()> {
        let (fact, sharing) = self.registers.get_mut(register)?;
        *fact = match sharing {
            Sharing::Private => value,
            Sharing::Open => value.escape().map(|()| Fact::Unknown)?,
            Sharing::Pinned => return None,
        };
        Some(())
    }

    pub(super) fn forget(&mut self, registers: impl IntoIterator<Item = usize>) -> Option<()> {
        registers.into_iter().try_for_each(|register| self.set(register, Fact::Unknown))
    }

    pub(super) fn escape(&self, registers: impl IntoIterator<Item = usize>) -> Option<()> {
        registers.into_iter().try_for_each(|register| self.get(register)?.escape())
    }

    /// Shares a register with a closure.
    pub(super) fn capture(&mut self, register: usize, is_written: bool) -> Option<()> {
        if is_written {
            self.escape([register])?;
            self.forget([register])?;
        }
        let (fact, sharing) = self.registers.get_mut(register)?;
        let needed = if *fact == Fact::Unknown { Sharing::Open } else { Sharing::Pinned };
        *sharing = needed.max(*sharing);
        Some(())
    }

    /// The locals from `first` on go out of scope, and closures keep their own copies.
    pub(super) fn close(&mut self, first: usize) {
        self.registers.iter_mut().skip(first).for_each(|(_, sharing)| *sharing = Sharing::Private);
    }

    /// What holds whichever of two paths was taken.
    pub(super) fn join(&self, other: &Self) -> Self {
        let pairs = self.registers.iter().zip(&other.registers);
        let registers = pairs.map(|(a, b)| (a.0.join(b.0), a.1.max(b.1))).collect();
        // Results are used by the very next instruction, so paths never meet while there are some.
        Self { registers, results: (other.results.0, self.results.1.join(other.results.1)) }
    }
}
