//! Cases that share their data, and a short way to write their commands.

use crate::load::{Operation, Shape, Template};

/// The numbers that every operation draws. In a command's text they are `$K`, `$J`, `$N` and `$M`.
const DRAWS: [char; 4] = ['K', 'J', 'N', 'M'];

/// A case's name, and the operations that it runs in equal shares. In one that is named
/// "A then B", an operation is both commands.
pub(crate) type Command = (&'static str, Vec<Operation>);

/// How a group's commands are sent.
#[derive(Clone, Copy)]
pub(crate) struct Traffic {
    /// In place of the option.
    pub(crate) connections: Option<usize>,
    pub(crate) depth: usize,
    pub(crate) resp3: bool,
}

impl Traffic {
    pub(crate) const USUAL: Self = Self { connections: None, depth: 16, resp3: false };
}

/// Some keys, and the cases that run on them.
pub(crate) struct Group {
    pub(crate) name: String,
    pub(crate) setup: Vec<Operation>,
    pub(crate) cases: Vec<Command>,
    pub(crate) traffic: Traffic,
    prefix: String,
    keys: u32,
    numbers: u32,
}

impl Group {
    /// `$K` and `$J` are below `keys`, and `$N` and `$M` below `numbers`.
    pub(crate) fn new(name: String, keys: u32, numbers: u32) -> Self {
        let (prefix, traffic) = (name.replace(' ', "-") + ":", Traffic::USUAL);
        Self { name, setup: Vec::new(), cases: Vec::new(), traffic, prefix, keys, numbers }
    }

    /// From operations that are already made.
    pub(crate) fn of(name: String, setup: Vec<Operation>, cases: Vec<Command>) -> Self {
        Self { setup, cases, ..Self::new(name, 0, 0) }
    }

    pub(crate) fn sent_as(self, traffic: Traffic) -> Self {
        Self { traffic, ..self }
    }

    /// Runs a command for each `$K` and each `$N` that it has.
    pub(crate) fn load(&mut self, command: &str, reply: Template) {
        let each = |draw, count| 0..if command.contains(draw) { count } else { 1 };
        let draws = vec![each("$K", self.keys), 0..1, each("$N", self.numbers)];
        self.setup.push(Operation { draws, request: self.request(command), reply });
    }

    /// Copies the key `@model` to each `@$K`, with `suffix` after both.
    pub(crate) fn copy_model(&mut self, suffix: &str) {
        let request = self.request(&format!("COPY @model{suffix} @$K{suffix}"));
        let draws = Vec::from_iter(std::iter::once(0..self.keys));
        self.setup.push(Operation { draws, request, reply: Template::integer(1) });
    }

    pub(crate) fn case(&mut self, name: &'static str, command: &str, reply: Template) {
        self.mix(name, [command.to_owned()], reply);
    }

    pub(crate) fn mix(
        &mut self,
        name: &'static str,
        commands: impl IntoIterator<Item = String>,
        reply: Template,
    ) {
        let draws = [self.keys, self.keys, self.numbers, self.numbers].map(|end| 0..end).to_vec();
        let operation = |command: String| Operation {
            draws: draws.clone(),
            request: self.request(&command),
            reply: reply.clone(),
        };
        let operations = commands.into_iter().map(operation).collect();
        self.cases.push((name, operations));
    }

    /// `@` stands for the group's prefix, and ` ; ` parts commands.
    pub(crate) fn request(&self, command: &str) -> Template {
        let word = |word: &str| {
            let word = word.replace('@', &self.prefix);
            let mut parts = word.split('$');
            let start = Template::text(parts.next().unwrap_or_default());
            Template::bulk(parts.fold(start, |done, part| {
                let draw = DRAWS.iter().position(|name| part.starts_with(*name));
                let hole = Template::digits(draw.expect("a dollar is followed by a draw's name"));
                done.then(hole).then(Template::text(&part[1..]))
            }))
        };
        let commands = command.split(" ; ").map(|one| Template::array(one.split(' ').map(word)));
        commands.fold(Template::default(), Template::then)
    }
}

pub(crate) fn integer() -> Template {
    Template::any(Shape::Integer)
}

pub(crate) fn bulk() -> Template {
    Template::any(Shape::Bulk)
}

pub(crate) fn array() -> Template {
    Template::any(Shape::Array)
}

pub(crate) fn joined(count: u32, word: impl FnMut(u32) -> String) -> String {
    Vec::from_iter((0..count).map(word)).join(" ")
}
