use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::command_stats::CommandStats;
use super::server::lock;
use crate::{Command, Table};

/// Scripts can make up error codes, so only this many are counted apart.
const MAX_ERROR_CODES: usize = 128;

#[derive(Clone, Copy)]
pub enum Counter {
    Connections,
    RejectedConnections,
    Commands,
    Errors,
    EvictedClients,
    EvictedScripts,
    DeniedLogins,
    DeniedCommands,
    DeniedKeys,
    DeniedChannels,
    BytesIn,
    BytesOut,
    OutputLimitDisconnections,
    QueryLimitDisconnections,
}

const COUNTERS: usize = Counter::QueryLimitDisconnections as usize + 1;

/// One core's statistics. It adds to them in bulk, and any core may read them.
pub struct Counters {
    totals: [AtomicU64; COUNTERS],
    /// By id.
    commands: Box<[CommandStats]>,
    pub(super) errors: Mutex<BTreeMap<String, u64>>,
}

impl Default for Counters {
    fn default() -> Self {
        let commands = Table::get().commands().iter().map(|_| CommandStats::default()).collect();
        Self { totals: Default::default(), commands, errors: Mutex::default() }
    }
}

impl Counters {
    #[inline(always)]
    pub fn of(&self, command: &Command) -> &CommandStats {
        &self.commands[usize::from(command.id)]
    }

    #[cold]
    pub fn count_error(&self, error: &dyn Display) {
        self.add(Counter::Errors, 1);
        let is_in_code = |letter: &char| letter.is_ascii_alphanumeric() || *letter == '_';
        let code = error.to_string().chars().take_while(is_in_code).take(32).collect();
        let mut errors = lock(&self.errors);
        if errors.len() < MAX_ERROR_CODES || errors.contains_key(&code) {
            *errors.entry(code).or_default() += 1;
        }
    }

    #[inline]
    pub fn add(&self, counter: Counter, amount: usize) {
        self.totals[counter as usize].fetch_add(amount as u64, Relaxed);
    }

    pub(crate) fn get(&self, counter: Counter) -> u64 {
        self.totals[counter as usize].load(Relaxed)
    }

    pub(crate) fn reset(&self) {
        self.totals.iter().for_each(|counter| counter.store(0, Relaxed));
        self.commands.iter().for_each(CommandStats::reset);
        lock(&self.errors).clear();
    }
}
