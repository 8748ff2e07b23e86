//! The state of the script that a machine is running, and its limits.

use std::cell::Cell;

use mlua::{Lua, Result};
use potsherd_resp::Protocol;

use crate::error::{error_reply, out_of_memory};
use crate::host::HOST;
use crate::libraries::JsonOptions;
use crate::registration::Registration;

/// How deeply tables may nest in a reply or in a codec.
pub(crate) const MAX_DEPTH: usize = 1000;
/// The work between two checkpoints. A value that is converted costs one.
const WORK_PER_CHECKPOINT: usize = 1024;
/// Lua values made from this many bytes or fewer cannot take a script far past its memory limit.
const SMALL: usize = 16 << 10;
/// About what mlua adds to an error, which is mostly a traceback.
const ERROR_OVERHEAD: usize = 1 << 10;
/// Errors may hold this much outside Lua's heap, or as much as that does.
const LEAST_FOR_ERRORS: usize = 1 << 20;

/// Nothing that a script can see here outlives its run, so that one cannot affect the next.
#[derive(Default)]
pub(crate) struct Run {
    /// The version in which the script sees the replies of commands.
    pub(crate) protocol: Cell<Protocol>,
    pub(crate) json: Cell<JsonOptions>,
    pub(crate) random: Cell<Option<u64>>,
    /// Where the error that ended the script was raised.
    pub(crate) failed_line: Cell<Option<usize>>,
    /// Present while a library's top level runs.
    pub(crate) registration: Cell<Option<Registration>>,
    is_killed: Cell<bool>,
    work: Cell<usize>,
    /// The most that a buffer outside Lua's heap may hold.
    allowance: Cell<usize>,
    /// The most that Lua's heap may hold.
    ceiling: Cell<usize>,
    /// What has been raised since `count_error` last collected, in this run or before it.
    error_bytes: Cell<usize>,
}

impl Run {
    #[inline]
    pub(crate) fn begin(&self, heap: usize, allowance: usize) {
        self.protocol.take();
        self.json.take();
        self.random.take();
        self.failed_line.take();
        self.is_killed.take();
        self.work.take();
        self.allowance.set(allowance);
        self.ceiling.set(heap + allowance);
    }

    pub(crate) fn is_killed(&self) -> bool {
        self.is_killed.get()
    }

    /// Gives the host its turn. Once the script is killed, this fails every time.
    pub(crate) fn checkpoint(&self) -> Result<()> {
        // Lua's hook also fires in the little code that a machine runs between scripts.
        if !HOST.is_set() {
            return Ok(());
        }
        if self.is_killed() || HOST.with(|host| host.checkpoint()).is_break() {
            self.is_killed.set(true);
            return Err(error_reply(crate::Error::Killed.to_string()));
        }
        self.work.set(0);
        Ok(())
    }

    /// Counts work that Lua's instruction hook does not see.
    #[inline]
    pub(crate) fn spend(&self, work: usize) -> Result<()> {
        self.work.set(self.work.get() + work);
        if self.work.get() < WORK_PER_CHECKPOINT { Ok(()) } else { self.checkpoint() }
    }

    #[inline]
    pub(crate) fn check_size(&self, bytes: usize) -> Result<()> {
        if bytes <= self.allowance.get() { Ok(()) } else { Err(out_of_memory()) }
    }

    /// An error lies outside Lua's heap. Only a collection frees it, and it would bring none on.
    #[cold]
    pub(crate) fn count_error(&self, lua: &Lua, error: &mlua::Error) {
        let bytes = self.error_bytes.take() + error.to_string().len() + ERROR_OVERHEAD;
        if bytes <= lua.used_memory().max(LEAST_FOR_ERRORS) || lua.gc_collect().is_err() {
            self.error_bytes.set(bytes);
        }
    }

    #[inline]
    pub(crate) fn limit_memory(&self, lua: &Lua) -> Result<()> {
        lua.set_memory_limit(self.ceiling.get()).map(drop)
    }

    /// Makes Lua values from `size` bytes. Under a memory limit mlua wraps every allocation in a
    /// protected call, which costs more than a command does, so a few are made without one.
    #[inline]
    pub(crate) fn allocate<T>(
        &self,
        lua: &Lua,
        size: usize,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if size > SMALL || lua.used_memory() > self.ceiling.get() {
            return make();
        }
        lua.set_memory_limit(0)?;
        let made = make();
        self.limit_memory(lua)?;
        made
    }
}
