//! The command table, and finding a request's row in it.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::sync::LazyLock;

use potsherd_resp::Span;

use crate::Args;
use crate::command::{Categories, Command, Flags, Route};
use crate::error::{Error, Result, quoted};
use crate::families::{FAMILIES, Family};
use crate::key_spec::Extent;

const SHORT_SLOTS: usize = 1024;
const MAX_NAME: usize = 48;

pub struct Table {
    commands: &'static [Command],
    by_name: HashMap<&'static [u8], &'static Command>,
    /// Open addressing on names of up to eight letters, which are nearly all that clients send.
    by_short_name: Vec<Option<(u64, &'static Command)>>,
}

impl Table {
    pub fn get() -> &'static Self {
        static TABLE: LazyLock<Table> = LazyLock::new(Table::build);
        &TABLE
    }

    /// Every command and subcommand, in the order of their ids.
    pub fn commands(&self) -> &'static [Command] {
        self.commands
    }

    /// The command that a request names, provided that its arity fits.
    #[inline(always)]
    pub fn resolve(&self, bytes: &[u8], request: &[Span]) -> Result<&'static Command> {
        match self.find_short(request[0].of(bytes)) {
            Some(command) if command.accepts(request.len()) && !command.has_subcommands => {
                Ok(command)
            }
            _ => self.resolve_slowly(bytes, request),
        }
    }

    /// Finds `name` or `parent|child`, in any letter case.
    pub fn find(&self, name: &[u8]) -> Option<&'static Command> {
        self.find_joined(&[name])
    }

    pub(crate) fn subcommands(
        &self,
        parent: &str,
    ) -> impl Iterator<Item = &'static Command> + Clone {
        let is_child = move |name: &str| name.split_once('|').is_some_and(|(of, _)| of == parent);
        self.commands.iter().filter(move |command| is_child(command.name))
    }

    /// The command or subcommand that a request's first words name, whatever its arity.
    pub(crate) fn named_by(&self, request: &Args) -> Option<&'static Command> {
        let command = self.find(request.at(0)).filter(|command| command.name_len == 1)?;
        match request.get(1).filter(|_| command.has_subcommands) {
            Some(child) => self.find_joined(&[request.at(0), b"|", child]),
            None => Some(command),
        }
    }

    pub(crate) fn in_category(
        &self,
        category: Categories,
    ) -> impl Iterator<Item = &'static Command> {
        self.commands.iter().filter(move |command| command.categories.contains(category))
    }

    pub(crate) fn top_level(&self) -> impl Iterator<Item = &'static Command> + Clone {
        self.commands.iter().filter(|command| command.name_len == 1)
    }

    #[inline(never)]
    fn resolve_slowly(&self, bytes: &[u8], request: &[Span]) -> Result<&'static Command> {
        let name = request[0].of(bytes);
        let Some(mut command) = self.find(name).filter(|command| command.name_len == 1) else {
            return Err(unknown_command(name, request[1..].iter().map(|span| span.of(bytes))));
        };
        if let Some(child) = request.get(1).filter(|_| command.has_subcommands) {
            command = self.find_joined(&[name, b"|", child.of(bytes)]).ok_or_else(|| {
                let (child, parent) = (quoted(child.of(bytes)), command.name.to_uppercase());
                Error::Worded(format!("unknown subcommand '{child}'. Try {parent} HELP."))
            })?;
        }
        if command.accepts(request.len()) { Ok(command) } else { Err(Error::Arity(command.name)) }
    }

    #[inline(always)]
    fn find_short(&self, name: &[u8]) -> Option<&'static Command> {
        let packed = pack(name)?;
        let mut slot = slot_of(packed);
        loop {
            let (known, command) = self.by_short_name[slot]?;
            if known == packed {
                return Some(command);
            }
            slot = (slot + 1) % SHORT_SLOTS;
        }
    }

    fn find_joined(&self, parts: &[&[u8]]) -> Option<&'static Command> {
        let (mut name, mut len) = ([0; MAX_NAME], 0);
        for part in parts {
            name.get_mut(len..len + part.len())?.copy_from_slice(part);
            len += part.len();
        }
        name.make_ascii_lowercase();
        self.by_name.get(&name[..len]).copied()
    }

    fn build() -> Self {
        let rows =
            || FAMILIES.iter().flat_map(|family| family.rows().map(move |row| (family, row)));
        let parents = rows().filter_map(|(_, row)| Some(row.name.split_once('|')?.0));
        let parents: HashSet<_> = parents.collect();
        let complete = |(id, (family, row)): (usize, (&Family, &Command))| {
            complete(
                Command { id: id as u16, has_subcommands: parents.contains(row.name), ..*row },
                family,
            )
        };
        let commands: &[Command] = rows().enumerate().map(complete).collect::<Vec<_>>().leak();

        let mut by_short_name = vec![None; SHORT_SLOTS];
        for command in commands.iter().filter(|c| c.name.bytes().all(|b| b.is_ascii_lowercase())) {
            if let Some(packed) = pack(command.name.as_bytes()) {
                let mut slots = (slot_of(packed)..).map(|slot| slot % SHORT_SLOTS);
                let free = slots.find(|slot| by_short_name[*slot].is_none());
                by_short_name[free.expect("the range is endless")] = Some((packed, command));
            }
        }
        let by_name = commands.iter().map(|command| (command.name.as_bytes(), command)).collect();
        Self { commands, by_name, by_short_name }
    }
}

/// Fills in what follows from the rest of the row and from its family.
fn complete(mut command: Command, family: &Family) -> Command {
    command.group = family.group;
    command.name_len = if command.name.contains('|') { 2 } else { 1 };
    let is_single = |extent| matches!(extent, Extent::Range { last: 0, .. });
    command.has_one_key =
        matches!(command.keys, [only] if only.start == command.name_len && is_single(only.extent));
    if command.keys.iter().any(|spec| !matches!(spec.extent, Extent::Range { .. })) {
        command.flags |= Flags::MOVABLEKEYS;
    }
    if !command.has_subcommands {
        command.categories |= family.categories;
    }
    for (flag, implied) in [
        (Flags::WRITE, Categories::WRITE),
        (Flags::READONLY, Categories::READ),
        (Flags::ADMIN, Categories::ADMIN | Categories::DANGEROUS),
        (Flags::PUBSUB, Categories::PUBSUB),
        (Flags::BLOCKING, Categories::BLOCKING),
        (Flags::FAST, Categories::FAST),
    ] {
        if command.flags.contains(flag) {
            command.categories |= implied;
        }
    }
    if command.flags.contains(Flags::DENYOOM)
        && command.categories.intersects(Categories::LIST | Categories::SORTEDSET | Categories::GEO)
    {
        command.flags |= Flags::FEEDS;
    }
    let is_plain_string = command.has_one_key && command.categories.contains(Categories::STRING);
    let is_quick = command.flags.contains(Flags::FAST)
        || is_plain_string
        || matches!(command.route, Route::PerKey(_));
    if is_quick && !command.flags.intersects(Flags::LONG_REPLY | Flags::AMPLIFIES) {
        command = command.quick();
    }
    if command.flags.contains(Flags::BLOCKING) {
        command.flags |= Flags::ENDS_BATCH;
    }
    if family.categories.contains(Categories::SCRIPTING) {
        command.categories.remove(Categories::READ);
    }
    command.categories.set(Categories::SLOW, !command.flags.contains(Flags::FAST));
    command
}

/// A short name as one number. Setting bit 5 lowers letters, and turns nothing else into one.
#[inline(always)]
fn pack(name: &[u8]) -> Option<u64> {
    match *name {
        [a, b, c] => Some(u64::from(u32::from_be_bytes([0, a, b, c]) | 0x20_2020)),
        _ if name.len() > 8 => None,
        _ => Some(name.iter().fold(0, |packed, byte| packed << 8 | u64::from(byte | 0x20))),
    }
}

#[inline(always)]
fn slot_of(packed: u64) -> usize {
    (packed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SHORT_SLOTS.ilog2())) as usize
}

fn unknown_command<'a>(name: &[u8], args: impl Iterator<Item = &'a [u8]>) -> Error {
    let mut shown = String::new();
    for arg in args {
        let Some(room @ 1..) = 128usize.checked_sub(shown.len()) else { break };
        let _ = write!(shown, "'{}' ", quoted(&arg[..arg.len().min(room)]));
    }
    let lead = if shown.is_empty() { "" } else { ", with args beginning with: " };
    Error::Worded(format!("unknown command '{}'{lead}{shown}", quoted(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_documented_and_found_under_its_own_name() {
        let table = Table::get();
        for command in table.commands() {
            assert!(!command.summary.is_empty(), "{} has no summary", command.name);
            let found = table.find(command.name.to_uppercase().as_bytes());
            assert_eq!(found.map(|found| found.id), Some(command.id), "{}", command.name);
        }
    }

    #[test]
    fn near_misses_are_not_found() {
        for name in [&b"\0get"[..], b"get\0", b"ge", b"g\x05t", b""] {
            assert!(Table::get().find_short(name).is_none());
        }
    }
}
