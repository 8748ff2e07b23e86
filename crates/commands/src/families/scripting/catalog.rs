//! The server's libraries of functions. They change only with every shard in hand.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use foldhash::HashMap;
use potsherd_script::{Function, Library};
use potsherd_settings::Settings;

use super::generation::{Generation, Stamped};
use super::route::is_confined;
use crate::prelude::*;
use crate::state::lock;

/// How long a client's library may take to load, as in Redis.
pub(super) const PATIENCE: Duration = Duration::from_millis(500);
/// The same for one from a primary or a snapshot, which has loaded before, maybe on a faster machine.
pub(super) const LONG_PATIENCE: Duration = Duration::from_secs(30);

thread_local! {
    /// The functions that a thread has called. An `Rc` counts them, so a call writes to nothing shared.
    static INDEX: Stamped<HashMap<Box<[u8]>, Rc<Listed>>> = Stamped::default();
}

#[derive(Clone)]
pub(super) struct Listed {
    pub(super) function: Function,
    /// If it needs every shard: the last function of its name that did not. A call that was routed
    /// for that one may still be on its way.
    pub(super) narrower: Option<Function>,
}

#[derive(Default)]
pub(super) struct Contents {
    pub(super) libraries: BTreeMap<String, Arc<Library>>,
    /// By name, in lower case.
    pub(super) functions: HashMap<Box<[u8]>, Listed>,
    stateful_functions: usize,
}

/// What becomes of the libraries that are there when others are added.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Policy {
    Append,
    Replace,
    Flush,
}

fn lowered(function: &Function) -> Box<[u8]> {
    function.name.to_ascii_lowercase().into_bytes().into()
}

impl Contents {
    /// Changes nothing if a name is taken.
    pub(super) fn add(&mut self, added: &[Arc<Library>], policy: Policy) -> Result {
        let (mut libraries, mut functions) = (BTreeMap::new(), HashMap::default());
        for library in added {
            let is_taken = policy == Policy::Append && self.libraries.contains_key(library.name());
            if libraries.insert(library.name().to_owned(), library.clone()).is_some() || is_taken {
                return Err(Error::Worded(format!("Library {} already exists", library.name())));
            }
        }
        for function in added.iter().flat_map(Library::functions) {
            let (name, old) = (lowered(&function), self.functions.get(&lowered(&function)));
            let stays = |old: &Listed| !libraries.contains_key(old.function.library().name());
            if functions.contains_key(&name) || (policy != Policy::Flush && old.is_some_and(stays))
            {
                return Err(Error::Worded(format!("Function {} already exists", function.name)));
            }
            let narrower = old.filter(|_| !function.proved.stays_on_declared_keys);
            let narrower =
                narrower.and_then(|old| match old.function.proved.stays_on_declared_keys {
                    true => Some(old.function.clone()),
                    false => old.narrower.clone(),
                });
            functions.insert(name, Listed { function, narrower });
        }
        if policy == Policy::Flush {
            *self = Self::default();
        }
        libraries.keys().for_each(|name| _ = self.remove(name));
        self.stateful_functions +=
            functions.values().filter(|it| !it.function.proved.is_stateless).count();
        self.libraries.extend(libraries);
        self.functions.extend(functions);
        Ok(())
    }

    pub(super) fn remove(&mut self, name: &str) -> Option<()> {
        for function in self.libraries.remove(name)?.functions() {
            self.functions.remove(&lowered(&function));
            self.stateful_functions -= usize::from(!function.proved.is_stateless);
        }
        Some(())
    }
}

pub struct Catalog {
    contents: Mutex<Contents>,
    /// Changes with the contents, which voids the threads' indexes.
    generation: Generation,
}

/// A snapshot's libraries, ready to take the place of the server's.
#[derive(Default)]
pub struct Libraries(Contents);

impl Libraries {
    pub fn load(sources: &[Arc<[u8]>], settings: &Settings) -> Result<Self> {
        let mut contents = Contents::default();
        contents.add(&load_all(sources, LONG_PATIENCE, settings)?, Policy::Append)?;
        Ok(Self(contents))
    }
}

pub(super) fn load_all(
    sources: &[impl AsRef<[u8]>],
    patience: Duration,
    settings: &Settings,
) -> Result<Vec<Arc<Library>>> {
    let limits = (patience, settings.script_max_memory as usize);
    sources.iter().map(|source| Ok(Library::load(source.as_ref(), limits, is_confined)?)).collect()
}

impl Catalog {
    pub(crate) fn new() -> Self {
        Self { contents: Mutex::default(), generation: Generation::new() }
    }

    pub fn sources(&self) -> Vec<Arc<[u8]>> {
        self.contents().libraries.values().map(|library| library.source().clone()).collect()
    }

    /// How many libraries and functions there are.
    pub(crate) fn counts(&self) -> (usize, usize) {
        let contents = self.contents();
        (contents.libraries.len(), contents.functions.len())
    }

    pub fn has_stateful_functions(&self) -> bool {
        self.contents().stateful_functions > 0
    }

    /// Every shard must be in hand.
    pub fn replace(&self, Libraries(new): Libraries) {
        self.change(|contents| *contents = new);
    }

    pub(super) fn tidy(&self) {
        self.generation.with(&INDEX, |_| ());
        potsherd_script::forget_dropped_libraries();
    }

    /// `name` may be in any letter case.
    #[inline]
    pub(super) fn find(&self, name: &[u8]) -> Option<Rc<Listed>> {
        self.generation.with(&INDEX, |index| {
            if let Some(listed) = index.get(name) {
                return Some(listed.clone());
            }
            let lowered = name.to_ascii_lowercase();
            let listed = Rc::new(self.contents().functions.get(&*lowered)?.clone());
            // Keeping every spelling would let a client fill the index.
            if name == lowered || name == listed.function.name.as_bytes() {
                index.insert(name.into(), listed.clone());
            }
            Some(listed)
        })
    }

    pub(super) fn change<T>(&self, change: impl FnOnce(&mut Contents) -> T) -> T {
        let mut contents = self.contents();
        let outcome = change(&mut contents);
        self.generation.advance();
        outcome
    }

    pub(super) fn contents(&self) -> MutexGuard<'_, Contents> {
        lock(&self.contents)
    }
}
