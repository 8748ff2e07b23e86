//! Which commands a selector allows.

use super::rules::{Flaw, is_one_word};
use crate::Table;
use crate::prelude::*;

#[derive(Clone)]
pub(super) struct Commands {
    /// By id.
    allowed: Box<[bool]>,
    /// Commands that are allowed only with a certain first argument, as in `+select|0`.
    first_arguments: Vec<(u16, String)>,
    /// What was said, from the last `+@all` or `-@all` on, less what later rules have undone.
    rules: Vec<String>,
}

impl Commands {
    pub(super) fn all(allow: bool) -> Self {
        Self {
            allowed: vec![allow; Table::get().commands().len()].into(),
            first_arguments: Vec::new(),
            rules: vec![if allow { "+@all" } else { "-@all" }.to_owned()],
        }
    }

    #[inline(always)]
    pub(super) fn allows(&self, command: &Command, args: &Args) -> bool {
        self.include(command) || self.allows_anyway(command, args)
    }

    #[inline(always)]
    pub(super) fn include(&self, command: &Command) -> bool {
        self.allowed[usize::from(command.id)]
    }

    #[cold]
    fn allows_anyway(&self, command: &Command, args: &Args) -> bool {
        let is_first =
            |word: &str| args.get(0).is_some_and(|a| a.eq_ignore_ascii_case(word.as_ref()));
        command.flags.contains(Flags::NO_AUTH)
            || self.first_arguments.iter().any(|(id, word)| *id == command.id && is_first(word))
    }

    pub(super) fn allows_all(&self) -> bool {
        !self.allowed.contains(&false)
    }

    /// Applies `+name` or `-name`.
    pub(super) fn change(&mut self, name: &[u8], allow: bool) -> std::result::Result<(), Flaw> {
        let name = str::from_utf8(name).or(Err(Flaw::UnknownName))?.to_ascii_lowercase();
        let table = Table::get();
        if name == "@all" {
            *self = Self::all(allow);
            return Ok(());
        } else if let Some(category) = name.strip_prefix('@') {
            let category = Categories::named(category.as_bytes()).ok_or(Flaw::UnknownName)?;
            table.in_category(category).for_each(|command| self.set(command, allow));
        } else if let Some(command) = table.find(name.as_bytes()) {
            self.set(command, allow);
        } else if !is_one_word(name.as_bytes()) {
            return Err(Flaw::Syntax);
        } else if let Some((parent, argument)) = name.rsplit_once('|').filter(|_| allow)
            && let Some(command) = table.find(parent.as_bytes()).filter(|c| !c.has_subcommands)
        {
            self.allow_with(command, argument)?;
        } else {
            return Err(Flaw::UnknownName);
        }
        let is_undone = |earlier: &str| {
            earlier.strip_prefix(&name).is_some_and(|rest| rest.is_empty() || rest.starts_with('|'))
        };
        self.rules.retain(|rule| !is_undone(&rule[1..]));
        self.rules.push(format!("{}{name}", if allow { '+' } else { '-' }));
        Ok(())
    }

    fn set(&mut self, command: &'static Command, allow: bool) {
        self.allowed[usize::from(command.id)] = allow;
        self.first_arguments.retain(|(id, _)| *id != command.id);
        if command.has_subcommands {
            Table::get().subcommands(command.name).for_each(|child| self.set(child, allow));
        }
    }

    fn allow_with(&mut self, command: &Command, argument: &str) -> std::result::Result<(), Flaw> {
        let entry = (command.id, argument.to_owned());
        if command.name_len > 1 {
            return Err(Flaw::ArgumentOfSubcommand);
        } else if argument.is_empty() {
            return Err(Flaw::Syntax);
        } else if !self.first_arguments.contains(&entry) {
            self.first_arguments.push(entry);
        }
        Ok(())
    }

    pub(super) fn describe(&self) -> String {
        self.rules.join(" ")
    }
}
