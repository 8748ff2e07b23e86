//! A library of functions that is known to load.
//!
//! Its top level can reach neither the server nor a clock, so it does the same each time. A machine
//! runs it again to make its own copy, the first time that it needs one of the functions.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use corosensei::stack::DefaultStack;
use mlua::Value;
use potsherd_resp::{Reply, split_words};

use crate::machine::{Entry, Machine, STACK_BYTES};
use crate::pool::{Purpose, note_dropped_library, with_machine};
use crate::proof::Survey;
use crate::{CallSite, Error, Flags, Host, Invocation, Proved, Request};

/// The first line: `#!lua name=example`.
pub struct Header {
    pub name: String,
    /// Where the Lua starts. That is at the line break, so that lines keep their numbers.
    code_start: usize,
}

impl Header {
    pub fn of(source: &[u8]) -> Result<Self, Error> {
        if !source.starts_with(b"#!") {
            return Err(Error::NoHeader);
        }
        let code_start = memchr::memchr(b'\n', source).ok_or(Error::BadHeader)?;
        let words = split_words(&source[..code_start]).or(Err(Error::BadHeader))?;
        let (lossy, mut name) = (|word| String::from_utf8_lossy(word).into_owned(), None);
        for word in &words[1..] {
            let named = word.split_at_checked(5).filter(|it| it.0.eq_ignore_ascii_case(b"name="));
            let (_, value) = named.ok_or_else(|| Error::UnknownMetadata(lossy(word)))?;
            if name.replace(value).is_some() {
                return Err(Error::SeveralNames);
            }
        }
        let name = valid_name(name.ok_or(Error::NoName)?).ok_or(Error::BadName)?;
        match &words[0][2..] {
            engine if engine.eq_ignore_ascii_case(b"lua") => Ok(Self { name, code_start }),
            engine => Err(Error::NoSuchEngine(lossy(engine))),
        }
    }
}

pub(crate) fn valid_name(name: &[u8]) -> Option<String> {
    let is_valid = name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    (is_valid && !name.is_empty()).then(|| String::from_utf8_lossy(name).into())
}

pub struct Declaration {
    pub name: String,
    pub description: Option<Vec<u8>>,
    pub flags: Flags,
    pub proved: Proved,
}

pub struct Library {
    source: Arc<[u8]>,
    header: Header,
    declarations: Vec<Declaration>,
    /// What its top level was allowed, which each copy is allowed too.
    memory: usize,
}

impl Library {
    /// Its top level may take `patience`, and allocate `memory`. `is_confined` is as for a script.
    pub fn load(
        source: &[u8],
        (patience, memory): (Duration, usize),
        is_confined: fn(&CallSite) -> bool,
    ) -> Result<Arc<Self>, Error> {
        let header = Header::of(source)?;
        let code = &source[header.code_start..];
        // On a machine and a stack of its own, any thread can do this, and is left with nothing.
        let stack = DefaultStack::new(STACK_BYTES).expect("out of memory");
        let declarations = corosensei::on_stack(stack, || {
            let mut machine = Machine::new(Purpose::StatelessFunctions);
            let survey = Survey::of(&machine.bytecode(code)?, is_confined);
            let mut timer = Timer(Instant::now() + patience);
            let declared = machine.load_library(code, memory, &mut timer)?.declared.into_iter();
            Ok(Vec::from_iter(declared.map(|(declaration, lines)| Declaration {
                proved: lines.map(|lines| survey.at(lines)).unwrap_or_default(),
                ..declaration
            })))
        });
        match declarations {
            Err(Error::Killed) => Err(Error::Registering("ERR FUNCTION LOAD timeout".into())),
            Err(error) => Err(error),
            Ok(declarations) if declarations.is_empty() => Err(Error::NoFunctions),
            Ok(declarations) => {
                Ok(Arc::new(Self { source: source.into(), header, declarations, memory }))
            }
        }
    }

    pub fn name(&self) -> &str {
        &self.header.name
    }

    /// With its header.
    pub fn source(&self) -> &Arc<[u8]> {
        &self.source
    }

    pub fn functions(self: &Arc<Self>) -> impl ExactSizeIterator<Item = Function> {
        (0..self.declarations.len()).map(|index| Function { library: self.clone(), index })
    }

    #[cold]
    fn copy_to(&self, machine: &mut Machine, host: &mut dyn Host) -> Result<Value, Error> {
        // A collection that falls at another moment can make the same code need more.
        let (code, memory) = (&self.source[self.header.code_start..], 2 * self.memory);
        Ok(Value::Table(machine.load_library(code, memory, host)?.callbacks))
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        note_dropped_library();
    }
}

#[derive(Clone)]
pub struct Function {
    library: Arc<Library>,
    index: usize,
}

impl std::ops::Deref for Function {
    type Target = Declaration;

    #[inline]
    fn deref(&self) -> &Declaration {
        &self.library.declarations[self.index]
    }
}

impl Function {
    pub fn library(&self) -> &Library {
        &self.library
    }

    /// As [`crate::Script::run`]. Those that are not proved stateless must all run on one thread,
    /// and never while another of them is paused.
    pub fn run<'a>(
        &self,
        invocation: Invocation<impl ExactSizeIterator<Item = &'a [u8]>>,
        host: &mut dyn Host,
        reply: &mut Reply,
    ) -> Result<(), Error> {
        let (library, proved) = (&self.library, self.proved);
        let purpose = match proved.is_stateless {
            true => Purpose::StatelessFunctions,
            false => Purpose::StatefulFunctions,
        };
        with_machine(purpose, |machine| {
            let slot = machine.slot_for(library, |machine| library.copy_to(machine, host))?;
            let entry = Entry { slot, index: self.index + 1, name: self.name.as_bytes(), proved };
            machine.run(entry, invocation, host, reply)
        })
    }
}

/// The host of a top level, which has no way to call a command.
struct Timer(Instant);

impl Host for Timer {
    fn call(&mut self, _: &Request, reply: &mut Reply) {
        reply.error("ERR a library cannot call commands as it loads");
    }

    fn permits(&mut self, _: &Request) -> Result<bool, String> {
        Ok(false)
    }

    fn replicate(&mut self, _: bool) {}

    fn checkpoint(&mut self) -> ControlFlow<()> {
        if Instant::now() < self.0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}
