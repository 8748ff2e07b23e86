//! Reads the bytecode that this process's own Lua 5.1 has just dumped.

const HEADER_LEN: usize = 12;
/// In an operand that may be either, constants are numbered from here and registers below it.
pub(super) const FIRST_CONSTANT: usize = 256;

pub(super) struct Prototype<'a> {
    /// Where its definition starts and ends.
    pub(super) lines: [usize; 2],
    pub(super) parameters: usize,
    pub(super) is_variadic: bool,
    pub(super) registers: usize,
    pub(super) upvalues: usize,
    pub(super) code: Vec<Instruction>,
    /// Only strings are kept.
    pub(super) constants: Vec<Option<&'a [u8]>>,
    pub(super) children: Vec<Self>,
}

/// Lua's opcodes, with those that the proof treats alike as one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation {
    Move,
    LoadConstant,
    LoadBoolean,
    LoadNil,
    GetUpvalue,
    GetGlobal,
    GetTable,
    /// To a global or an upvalue.
    Store {
        is_upvalue: bool,
    },
    SetTable,
    NewTable,
    Method,
    Arithmetic,
    Negate,
    /// `not` and `#`, which run no metamethod on a table.
    Inspect,
    Concatenate,
    Jump,
    Compare,
    Test,
    TestSet,
    Call,
    Return,
    ForLoop,
    ForPrepare,
    Iterate,
    SetList,
    Close,
    Closure,
    Varargs,
}

#[derive(Clone, Copy)]
pub(super) struct Instruction(u32);

impl Instruction {
    pub(super) fn operation(self) -> Option<Operation> {
        use Operation::*;
        Some(match self.0 & 0x3f {
            0 => Move,
            1 => LoadConstant,
            2 => LoadBoolean,
            3 => LoadNil,
            4 => GetUpvalue,
            5 => GetGlobal,
            6 => GetTable,
            7 => Store { is_upvalue: false },
            8 => Store { is_upvalue: true },
            9 => SetTable,
            10 => NewTable,
            11 => Method,
            12..=17 => Arithmetic,
            18 => Negate,
            19 | 20 => Inspect,
            21 => Concatenate,
            22 => Jump,
            23..=25 => Compare,
            26 => Test,
            27 => TestSet,
            // A tail call is a call, and a return of its results follows it.
            28 | 29 => Call,
            30 => Return,
            31 => ForLoop,
            32 => ForPrepare,
            33 => Iterate,
            34 => SetList,
            35 => Close,
            36 => Closure,
            37 => Varargs,
            _ => return None,
        })
    }

    pub(super) fn a(self) -> usize {
        (self.0 >> 6 & 0xff) as usize
    }

    pub(super) fn b(self) -> usize {
        (self.0 >> 23) as usize
    }

    pub(super) fn c(self) -> usize {
        (self.0 >> 14 & 0x1ff) as usize
    }

    /// B and C as one operand.
    pub(super) fn wide(self) -> usize {
        (self.0 >> 14) as usize
    }

    /// Where a jump at `pc` leads.
    pub(super) fn target(self, pc: usize) -> usize {
        pc + 1 + self.wide() - ((1 << 17) - 1)
    }
}

pub(super) fn parse(dump: &[u8]) -> Option<Prototype<'_>> {
    Reader(dump.get(HEADER_LEN..)?).prototype()
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn prototype(&mut self) -> Option<Prototype<'a>> {
        let _source = self.string()?;
        let lines = [self.bytes()?, self.bytes()?].map(|line| u32::from_ne_bytes(line) as usize);
        let [upvalues, parameters, varargs, registers] = self.bytes()?.map(usize::from);
        let code = self.list(|reader| reader.bytes().map(u32::from_ne_bytes).map(Instruction))?;
        let constants = self.list(Self::constant)?;
        let children = self.list(Self::prototype)?;
        let _line_numbers = self.list(Self::bytes::<4>)?;
        let _locals = self.list(|reader| reader.string().and_then(|_| reader.bytes::<8>()))?;
        let _upvalue_names = self.list(Self::string)?;
        Some(Prototype {
            lines,
            parameters,
            is_variadic: varargs != 0,
            registers,
            upvalues,
            code,
            constants,
            children,
        })
    }

    fn constant(&mut self) -> Option<Option<&'a [u8]>> {
        match self.bytes()? {
            [0] => Some(None),
            [1] => self.bytes::<1>().map(|_| None),
            [3] => self.bytes::<8>().map(|_| None),
            [4] => self.string().map(Some),
            _ => None,
        }
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..u32::from_ne_bytes(self.bytes()?)).map(|_| item(self)).collect()
    }

    /// Its length counts a terminator, unless it is absent.
    fn string(&mut self) -> Option<&'a [u8]> {
        let len = usize::from_ne_bytes(self.bytes()?);
        Some(&self.0.split_off(..len)?[..len.saturating_sub(1)])
    }

    fn bytes<const LEN: usize>(&mut self) -> Option<[u8; LEN]> {
        self.0.split_off(..LEN)?.try_into().ok()
    }
}
