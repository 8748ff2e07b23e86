//! The operations and workloads that the suites run.

use std::ops::Range;
use std::time::SystemTime;

use anyhow::Result;

use crate::Options;
use crate::load::{FIRST_STAMP, Operation, STAMP_LEN, Template, Workload};

/// Long enough that nothing expires during a suite.
const TTL_SECONDS: &str = "86400";

/// String keys, each holding a value made from its number.
#[derive(Clone, Debug)]
pub(crate) struct Strings {
    pub(crate) keys: Range<u32>,
    /// What each key starts with, within its size.
    pub(crate) tag: &'static str,
    pub(crate) key_size: usize,
    pub(crate) value_size: usize,
    pub(crate) with_ttl: bool,
}

impl Strings {
    pub(crate) fn new(options: &Options) -> Self {
        let &Options { keys, key_size, value_size, .. } = options;
        Self { key_size, ..Self::of(0..keys, value_size) }
    }

    pub(crate) fn of(keys: Range<u32>, value_size: usize) -> Self {
        Self { keys, tag: "", key_size: 16, value_size, with_ttl: false }
    }

    pub(crate) fn get_and_set(&self, get_percent: usize) -> Workload {
        let mix = vec![(get_percent, self.get()), (100 - get_percent, self.set())];
        Workload { setup: vec![self.set()], mix }
    }

    pub(crate) fn get(&self) -> Operation {
        Operation {
            draws: vec![self.keys.clone()],
            request: Template::command("GET", [self.key(0)]),
            reply: Template::bulk(self.value(0)),
        }
    }

    pub(crate) fn set(&self) -> Operation {
        self.set_with(if self.with_ttl { &["EX", TTL_SECONDS] } else { &[] })
    }

    pub(crate) fn set_until(&self, deadline: SystemTime) -> Result<Operation> {
        let millis = deadline.duration_since(SystemTime::UNIX_EPOCH)?.as_millis();
        Ok(self.set_with(&["PXAT", &millis.to_string()]))
    }

    fn set_with(&self, options: &[&str]) -> Operation {
        let options = options.iter().map(|option| Template::text(*option));
        let arguments = [self.key(0), self.value(0)].into_iter().chain(options);
        Operation {
            draws: vec![self.keys.clone()],
            request: Template::command("SET", arguments),
            reply: Template::ok(),
        }
    }

    pub(crate) fn mget(&self, count: usize) -> Operation {
        Operation {
            draws: vec![self.keys.clone(); count],
            request: Template::command("MGET", (0..count).map(|draw| self.key(draw))),
            reply: Template::array((0..count).map(|draw| Template::bulk(self.value(draw)))),
        }
    }

    pub(crate) fn key_prefix(&self) -> String {
        self.tag.chars().chain("key:".chars().cycle()).take(self.key_size - STAMP_LEN).collect()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = String> {
        self.keys.clone().map(|key| format!("{}{}", self.key_prefix(), FIRST_STAMP + key))
    }

    fn key(&self, draw: usize) -> Template {
        Template::text(self.key_prefix()).then(Template::digits(draw))
    }

    /// The key's number is at both ends where there is room, so a value pieced from two is caught.
    fn value(&self, draw: usize) -> Template {
        let mut rng = fastrand::Rng::with_seed(0);
        let mut filler =
            |len| Template::text((0..len).map(|_| rng.alphanumeric()).collect::<String>());
        let stamp = Template::letters(draw);
        match self.value_size.checked_sub(2 * STAMP_LEN) {
            Some(middle) => stamp.clone().then(filler(middle)).then(stamp),
            None => stamp.then(filler(self.value_size - STAMP_LEN)),
        }
    }
}
