//! What the collection suites load and run: a module for each type.

mod hashes;
mod lists;
mod sets;
mod sorted_sets;
mod streams;

use crate::groups::{Command, Group};
use crate::load::{Operation, Template};

pub(crate) const TYPES: &[Type] = &[
    hashes::HASHES,
    hashes::SHORT_HASHES,
    sets::SETS,
    sets::INTEGER_SETS,
    lists::LISTS,
    sorted_sets::SORTED_SETS,
    sorted_sets::FRACTIONAL_SORTED_SETS,
    streams::STREAMS,
    streams::FIXED_STREAMS,
    streams::CAPPED_STREAMS,
];

/// Members in each collection: typical of a session, near Redis's limits for packing, and large.
pub(crate) const SMALL: u32 = 10;
pub(crate) const MEDIUM: u32 = 100;
pub(crate) const LARGE: u32 = 20_000;

/// The numbers that every operation draws.
const MEMBER: usize = 0;
const KEY: usize = 1;

pub(crate) struct Type {
    pub(crate) name: &'static str,
    /// The sizes to time.
    pub(crate) sizes: &'static [u32],
    /// The sizes to weigh, each with any goal.
    pub(crate) memory_goals: &'static [(u32, Option<f64>)],
    /// Adds one member to one collection.
    pub(crate) fill: fn(&Collections) -> Operation,
    /// The command that counts a collection's members.
    pub(crate) length: &'static str,
    /// Each must leave the members that `fill` added, so that the cases can run in any order.
    pub(crate) commands: fn(&Collections) -> Vec<Command>,
}

impl Type {
    pub(crate) fn group(&self, size: u32, total_members: u32) -> Group {
        let collections = Collections::new(self, size, total_members);
        let (fill, cases) = ((self.fill)(&collections), (self.commands)(&collections));
        Group::of(collections.name, vec![fill], cases)
    }
}

/// Many collections of one type and size.
pub(crate) struct Collections {
    pub(crate) name: String,
    pub(crate) keys: u32,
    pub(crate) members: u32,
    key_prefix: String,
}

impl Collections {
    /// As many collections as hold about `total_members`.
    pub(crate) fn new(of: &Type, members: u32, total_members: u32) -> Self {
        Self {
            name: format!("{} of {members}", of.name),
            keys: total_members.div_ceil(members),
            members,
            key_prefix: format!("{}{members:05}:", &of.name[..2]),
        }
    }

    /// `command`, a key and `arguments`, about one of the members that were loaded.
    pub(crate) fn call<const N: usize>(
        &self,
        command: &str,
        arguments: [Template; N],
        reply: Template,
    ) -> Operation {
        let request = Template::command(command, [self.key()].into_iter().chain(arguments));
        Operation { draws: vec![0..self.members, 0..self.keys], request, reply }
    }

    /// The same operation, about a member of a further fifth that may come and go.
    fn on_spare_member(&self, mut operation: Operation) -> Operation {
        operation.draws[MEMBER] = self.members..self.members + self.members.div_ceil(5);
        operation
    }

    /// Sixteen bytes.
    fn key(&self) -> Template {
        Template::text(&*self.key_prefix).then(Template::digits(KEY))
    }
}

/// Two commands on one key as one operation, so that the second can undo the first.
fn one_after_another(first: Operation, second: Operation) -> Vec<Operation> {
    let (request, reply) = (first.request.then(second.request), first.reply.then(second.reply));
    vec![Operation { draws: first.draws, request, reply }]
}

/// Ten bytes.
fn member() -> Template {
    Template::text("m:").then(Template::digits(MEMBER))
}

/// Sixteen bytes, which differ with the key and the member.
fn value() -> Template {
    Template::letters(KEY).then(Template::letters(MEMBER))
}
