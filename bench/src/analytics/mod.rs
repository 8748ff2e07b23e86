//! What the analytics suite loads and runs: bitmaps, HyperLogLogs, geo commands and SORT.

mod bitmaps;
mod places;
mod sketches;
mod sorts;

use crate::load::{Operation, Shape, Template};

/// The numbers that every operation draws. In a command's text they are `$K`, `$J`, `$N` and `$M`.
const DRAWS: [char; 4] = ['K', 'J', 'N', 'M'];

/// Many keys that start with the same value, and the cases that run on them.
pub(crate) struct Group {
    pub(crate) name: String,
    pub(crate) setup: Vec<Operation>,
    /// Each case's name, and the operations that it runs in equal shares.
    pub(crate) cases: Vec<(&'static str, Vec<Operation>)>,
    prefix: String,
    keys: u32,
    numbers: u32,
}

pub(crate) fn groups() -> Vec<Group> {
    [bitmaps::groups, sketches::groups, places::groups, sorts::groups]
        .iter()
        .flat_map(|of| of())
        .collect()
}

impl Group {
    /// `$K` and `$J` are below `keys`, and `$N` and `$M` below `numbers`.
    fn new(name: String, keys: u32, numbers: u32) -> Self {
        let prefix = name.replace(' ', "-") + ":";
        Self { name, setup: Vec::new(), cases: Vec::new(), prefix, keys, numbers }
    }

    /// Runs a command for each `$N`, or once if it has none.
    fn load(&mut self, command: &str, reply: Template) {
        let numbers = if command.contains("$N") { self.numbers } else { 1 };
        let draws = vec![0..1, 0..1, 0..numbers];
        self.setup.push(Operation { draws, request: self.request(command), reply });
    }

    /// Copies the key `@model` to each `@$K`, with `suffix` after both.
    fn copy_model(&mut self, suffix: &str) {
        let request = self.request(&format!("COPY @model{suffix} @$K{suffix}"));
        let draws = Vec::from_iter(std::iter::once(0..self.keys));
        self.setup.push(Operation { draws, request, reply: Template::integer(1) });
    }

    fn case(&mut self, name: &'static str, command: &str, reply: Template) {
        self.mix(name, [command.to_owned()], reply);
    }

    fn mix(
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

    /// `@` stands for the group's prefix.
    fn request(&self, command: &str) -> Template {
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
        Template::array(command.split(' ').map(word))
    }
}

fn integer() -> Template {
    Template::any(Shape::Integer)
}

fn array() -> Template {
    Template::any(Shape::Array)
}

fn joined(count: u32, word: impl FnMut(u32) -> String) -> String {
    Vec::from_iter((0..count).map(word)).join(" ")
}
