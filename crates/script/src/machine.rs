//! A Lua virtual machine with its compiled scripts, and each thread's pool of them.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use bstr::ByteSlice;
use foldhash::HashMap;
use mlua::{Function, Lua, Table, Value};
use potsherd_resp::Reply;

use crate::error::{message, reply_text};
use crate::host::HOST;
use crate::inputs::Inputs;
use crate::run::Run;
use crate::sandbox::{self, Sandbox};
use crate::to_reply::{text_field, write_value};
use crate::{Error, Host, Invocation, Script};

/// A run that grows the heap by this much is followed by a full collection.
const LARGE_GROWTH: usize = 8 << 20;
/// A machine publishes the size of its heap when that has changed by this much.
const REPORT_STEP: usize = 256 << 10;
/// The heap that compiling one script may take.
const COMPILER_MEMORY: usize = 1 << 30;
const MIN_SWEEP: usize = 64;

static MEMORY_IN_USE: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// A thread needs more than one only while a script is paused.
    #[expect(clippy::vec_box, reason = "a machine leaves the pool for every run")]
    static POOL: RefCell<Vec<Box<Machine>>> = const { RefCell::new(Vec::new()) };
}

/// About how many bytes the heaps of all idle machines hold.
pub fn memory_in_use() -> usize {
    MEMORY_IN_USE.load(Relaxed)
}

#[inline]
pub(crate) fn with_machine<T>(work: impl FnOnce(&mut Machine) -> T) -> T {
    let mut machine = POOL.with_borrow_mut(Vec::pop).unwrap_or_else(Machine::new);
    let outcome = work(&mut machine);
    machine.tidy();
    POOL.with_borrow_mut(|pool| pool.push(machine));
    outcome
}

pub(crate) struct Machine {
    lua: Lua,
    run: Rc<Run>,
    inputs: Inputs,
    /// Sets `KEYS` and `ARGV`.
    bind: Function,
    /// Runs the script in a slot of `functions`, given its keys and arguments.
    enter: Function,
    /// mlua can hold only a few thousand references, so compiled scripts are kept in a table.
    functions: Table,
    /// By the script's address, which the weak pointer keeps from being used again.
    slots: HashMap<*const Script, (Weak<Script>, usize)>,
    free_slots: Vec<usize>,
    /// When there are this many slots, those of dropped scripts are freed.
    next_sweep: usize,
    /// The size of the heap after the last use, and as last published.
    used: usize,
    reported: usize,
}

impl Machine {
    #[cold]
    fn new() -> Box<Self> {
        let run = Rc::new(Run::default());
        let Sandbox { lua, bind, enter, functions } =
            sandbox::build(&run).expect("the prelude is valid");
        Box::new(Self {
            used: lua.used_memory(),
            lua,
            run,
            inputs: Inputs::default(),
            bind,
            enter,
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

    #[inline]
    pub(crate) fn run<'a>(
        &mut self,
        script: &Arc<Script>,
        invocation: Invocation<impl ExactSizeIterator<Item = &'a [u8]>>,
        host: &mut dyn Host,
        reply: &mut Reply,
    ) -> Result<(), Error> {
        let slot = match self.slots.get(&Arc::as_ptr(script)) {
            Some((_, slot)) => *slot,
            None => self.install(script)?,
        };
        let Invocation { keys, arguments, memory } = invocation;
        let tables = self.inputs.fill(&self.lua, [keys, arguments], script.leaves_inputs_unchanged);
        let Self { lua, run, enter, .. } = &*self;
        run.begin(self.used, memory);
        let outcome = HOST.set(host, || {
            let tables = tables?;
            run.limit_memory(lua)?;
            let outcome = match tables {
                Some([keys, arguments]) => enter.call((slot, keys, arguments)),
                None => enter.call(slot),
            };
            lua.set_memory_limit(0)?;
            match outcome? {
                (true, value) => write_value(run, &value, reply).map(|()| None),
                (false, error) => self.describe(error).map(Some),
            }
        });
        match outcome.unwrap_or_else(|error| Some(reply_text(&error))) {
            None => Ok(()),
            Some(text) => Err(self.blame(script, text)),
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
                    format!("ERR {}", sandbox::reposition(&text.to_string_lossy(), line))
                }
                None => format!("ERR {}", error.to_string()?),
            },
        })
    }

    #[cold]
    fn blame(&self, script: &Script, text: String) -> Error {
        let digest = script.digest().as_bstr();
        Error::Raised(match self.run.failed_line.get() {
            Some(line) => format!("{text} script: {digest}, on {}:{line}.", sandbox::SCRIPT_NAME),
            None => text,
        })
    }

    fn compile(&self, code: &[u8]) -> Result<Function, Error> {
        let compile = || {
            self.lua.set_memory_limit(self.lua.used_memory() + COMPILER_MEMORY)?;
            let function = sandbox::compile(&self.lua, code, sandbox::SCRIPT_NAME);
            self.lua.set_memory_limit(0)?;
            function
        };
        compile().map_err(|error| Error::Compile(message(&error)))
    }

    #[cold]
    fn install(&mut self, script: &Arc<Script>) -> Result<usize, Error> {
        let function = self.compile(script.code())?;
        if self.slots.len() >= self.next_sweep {
            self.sweep();
        }
        let slot = self.free_slots.pop().unwrap_or(self.slots.len() + 1);
        self.fill(slot, Value::Function(function));
        self.slots.insert(Arc::as_ptr(script), (Arc::downgrade(script), slot));
        Ok(slot)
    }

    fn sweep(&mut self) {
        let dropped = self.slots.extract_if(|_, (script, _)| script.strong_count() == 0);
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
    fn tidy(&mut self) {
        let before = std::mem::replace(&mut self.used, self.lua.used_memory());
        if self.used > before + LARGE_GROWTH {
            self.collect_all();
        }
        let used = self.used;
        if self.reported == 0 || used.abs_diff(self.reported) >= REPORT_STEP {
            MEMORY_IN_USE.fetch_add(used.wrapping_sub(self.reported), Relaxed);
            self.reported = used;
        }
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        MEMORY_IN_USE.fetch_sub(self.reported, Relaxed);
    }
}
