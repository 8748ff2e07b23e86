//! A Lua virtual machine with its compiled scripts, or with its copies of libraries.

use std::any::Any;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use bstr::ByteSlice;
use foldhash::HashMap;
use mlua::{Function, Lua, Table, Value};
use potsherd_resp::Reply;

use crate::error::{message, reply_text};
use crate::host::HOST;
use crate::inputs::Inputs;
use crate::pool::{Purpose, report_heap};
use crate::registration::Registration;
use crate::run::Run;
use crate::sandbox::{self, Loader, Sandbox};
use crate::to_reply::{text_field, write_value};
use crate::{Error, Host, Invocation, Proved};

/// Room for the deepest nesting that a script is allowed. Only the pages that are used cost memory.
pub const STACK_BYTES: usize = 16 << 20;
/// A run that grows the heap by this much is followed by a full collection.
const LARGE_GROWTH: usize = 8 << 20;
/// A machine publishes the size of its heap when that has changed by this much.
const REPORT_STEP: usize = 256 << 10;
/// The heap that compiling one script may take.
const COMPILER_MEMORY: usize = 1 << 30;
const MIN_SWEEP: usize = 64;

/// What to run.
pub(crate) struct Entry<'a> {
    pub(crate) slot: usize,
    /// Which of the functions, if the slot holds a library.
    pub(crate) index: usize,
    /// What errors call it.
    pub(crate) name: &'a [u8],
    pub(crate) proved: Proved,
}

pub(crate) struct Machine {
    purpose: Purpose,
    lua: Lua,
    run: Rc<Run>,
    inputs: Inputs,
    /// Sets `KEYS` and `ARGV`.
    bind: Function,
    /// Runs the script in a slot of `functions`, given its keys and arguments.
    enter: Function,
    loader: Loader,
    /// mlua can hold only a few thousand references, so compiled scripts are kept in a table.
    functions: Table,
    /// By the address of the script or library, which the weak pointer keeps from being used again.
    slots: HashMap<*const (), (Weak<dyn Any>, usize)>,
    free_slots: Vec<usize>,
    /// When there are this many slots, those of dropped scripts are freed.
    next_sweep: usize,
    /// The size of the heap after the last use, and as last published.
    used: usize,
    reported: usize,
}

impl Machine {
    #[cold]
    pub(crate) fn new(purpose: Purpose) -> Box<Self> {
        let run = Rc::new(Run::default());
        let Sandbox { lua, bind, enter, loader, functions } =
            sandbox::build(&run, purpose).expect("the prelude is valid");
        Box::new(Self {
            purpose,
            used: lua.used_memory(),
            lua,
            run,
            inputs: Inputs::default(),
            bind,
            enter,
            loader,
            functions,
            slots: HashMap::default(),
            free_slots: Vec::new(),
            next_sweep: MIN_SWEEP,
            reported: 0,
        })
    }

    pub(crate) fn bytecode(&self, code: &[u8]) -> Result<Vec<u8>, Error> {
        Ok(self.compile(code)?.dump(false))
    }

    /// Where a script or library is kept. `make` is called the first time.
    #[inline]
    pub(crate) fn slot_for<T: Any>(
        &mut self,
        owner: &Arc<T>,
        make: impl FnOnce(&mut Self) -> Result<Value, Error>,
    ) -> Result<usize, Error> {
        match self.slots.get(&Arc::as_ptr(owner).cast()) {
            Some((_, slot)) => Ok(*slot),
            None => make(self).map(|value| self.install(Arc::<T>::downgrade(owner), value)),
        }
    }

    /// Runs a library's top level, and gives what that registers.
    pub(crate) fn load_library(
        &mut self,
        code: &[u8],
        memory: usize,
        host: &mut dyn Host,
    ) -> Result<Registration, Error> {
        let top_level = self.compile(code)?;
        let Self { lua, run, loader, .. } = &*self;
        run.begin(lua.used_memory(), memory);
        let outcome = HOST.set(host, || {
            run.registration.set(Some(Registration::new(lua)?));
            match loader.load(lua, run, top_level)? {
                (true, _) => Ok(None),
                (false, error) => self.describe(error).map(Some),
            }
        });
        let registration = run.registration.take();
        self.tidy();
        match outcome.unwrap_or_else(|error| Some(reply_text(&error))) {
            _ if self.run.is_killed() => Err(Error::Killed),
            Some(text) => Err(Error::Registering(text)),
            None => registration.ok_or(Error::NoFunctions),
        }
    }

    #[inline]
    pub(crate) fn run<'a>(
        &mut self,
        Entry { slot, index, name, proved }: Entry,
        invocation: Invocation<impl ExactSizeIterator<Item = &'a [u8]>>,
        host: &mut dyn Host,
        reply: &mut Reply,
    ) -> Result<(), Error> {
        let Invocation { keys, arguments, memory } = invocation;
        let tables = self.inputs.fill(&self.lua, [keys, arguments], proved.leaves_inputs_unchanged);
        let Self { lua, run, enter, .. } = &*self;
        run.begin(self.used, memory);
        let outcome = HOST.set(host, || {
            let tables = tables?;
            run.limit_memory(lua)?;
            let outcome = match tables {
                Some([keys, arguments]) => enter.call((slot, index, keys, arguments)),
                None => enter.call((slot, index)),
            };
            lua.set_memory_limit(0)?;
            match outcome? {
                (true, value) => write_value(run, &value, reply).map(|()| None),
                (false, error) => self.describe(error).map(Some),
            }
        });
        match outcome.unwrap_or_else(|error| Some(reply_text(&error))) {
            None => Ok(()),
            Some(text) => Err(self.blame(name, text)),
        }
    }

    #[cold]
    fn describe(&self, error: Value) -> mlua::Result<String> {
        Ok(match error {
            Value::Error(error) => reply_text(&error),
            Value::Table(table) => match text_field(&table, "err")? {
                Some(text) => text.as_bytes().to_str_lossy().into(),
                None => "ERR unknown error".into(),
            },
            Value::Nil | Value::Boolean(_) => format!("ERR {}", error.to_string()?),
            _ => match self.lua.coerce_string(error.clone())? {
                Some(text) => {
                    let line = self.run.failed_line.get();
                    format!(
                        "ERR {}",
                        sandbox::reposition(&text.to_string_lossy(), self.purpose, line)
                    )
                }
                None => format!("ERR {}", error.to_string()?),
            },
        })
    }

    #[cold]
    fn blame(&self, name: &[u8], text: String) -> Error {
        let (name, chunk) = (name.as_bstr(), sandbox::chunk_name(self.purpose));
        Error::Raised(match self.run.failed_line.get() {
            Some(line) => format!("{text} script: {name}, on {chunk}:{line}."),
            None => text,
        })
    }

    pub(crate) fn compile(&self, code: &[u8]) -> Result<Function, Error> {
        let compile = || {
            self.lua.set_memory_limit(self.lua.used_memory() + COMPILER_MEMORY)?;
            let function = sandbox::compile(&self.lua, code, sandbox::chunk_name(self.purpose));
            self.lua.set_memory_limit(0)?;
            function
        };
        compile().map_err(|error| match self.purpose {
            Purpose::Scripts => Error::Compile(message(&error)),
            _ => Error::CompileLibrary(message(&error)),
        })
    }

    #[cold]
    fn install(&mut self, owner: Weak<dyn Any>, value: Value) -> usize {
        if self.slots.len() >= self.next_sweep {
            self.sweep();
        }
        let slot = self.free_slots.pop().unwrap_or(self.slots.len() + 1);
        self.fill(slot, value);
        self.slots.insert(owner.as_ptr().cast(), (owner, slot));
        slot
    }

    pub(crate) fn forget_dropped(&mut self) {
        self.sweep();
        if !self.free_slots.is_empty() {
            self.collect_all();
            self.tidy();
        }
    }

    fn sweep(&mut self) {
        let dropped = self.slots.extract_if(|_, (owner, _)| owner.strong_count() == 0);
        for slot in dropped.map(|(_, (_, slot))| slot).collect::<Vec<_>>() {
            self.fill(slot, Value::Nil);
            self.free_slots.push(slot);
        }
        self.next_sweep = MIN_SWEEP.max(self.slots.len() * 2);
    }

    fn fill(&self, slot: usize, value: Value) {
        self.functions.raw_set(slot, value).expect("memory is unlimited between runs");
    }

    #[cold]
    fn collect_all(&mut self) {
        self.inputs = Inputs::default();
        self.bind.call::<()>(()).expect("memory is unlimited between runs");
        // Lua only halves its string table and buffer in each collection.
        loop {
            self.lua.gc_collect().expect("scripts cannot make finalisers");
            let before = std::mem::replace(&mut self.used, self.lua.used_memory());
            if self.used + REPORT_STEP > before {
                break;
            }
        }
    }

    #[inline]
    pub(crate) fn tidy(&mut self) {
        let before = std::mem::replace(&mut self.used, self.lua.used_memory());
        if self.used > before + LARGE_GROWTH {
            self.collect_all();
        }
        let used = self.used;
        if self.reported == 0 || used.abs_diff(self.reported) >= REPORT_STEP {
            report_heap(self.purpose, self.reported, used);
            self.reported = used;
        }
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        report_heap(self.purpose, self.reported, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checkpoint_may_fall_between_scripts() {
        let mut machine = Machine::new(Purpose::Scripts);
        (0..3000).for_each(|_| machine.collect_all());
        assert!(!machine.run.is_killed());
    }
}
