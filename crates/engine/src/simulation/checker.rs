//! Searches for an order in which one shard gives the same replies as a history.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use potsherd_harness::Value;
use potsherd_settings::Settings;

use super::history::{History, Operation, TICK, TICK_MS};
use super::scenarios::{KEYS, READ_STRINGS};
use super::wire::ask;
use crate::Core;
use crate::bare::{BareHost, connect};

/// The time, and the commands that put the keys back as they were.
#[derive(Clone, PartialEq, Eq, Hash)]
struct State(u64, Rc<str>);

/// The replies, and the next state.
type Outcome = Rc<(Vec<Value>, State)>;

struct Search<'a> {
    history: &'a History,
    host: &'a BareHost,
    reference: Core<'a>,
    /// What the reference holds.
    current: Option<State>,
    /// How far each client is.
    progress: Vec<usize>,
    dead_ends: HashSet<(Vec<usize>, State)>,
    /// What each operation has given in each state.
    outcomes: HashMap<(State, &'a str), Outcome>,
}

/// The order must keep each client's own, and put an operation that was answered before another
/// was sent first.
pub(super) fn is_linearizable(history: &History) -> bool {
    let (host, engine) = BareHost::with_engine(Settings::default(), 1, 0);
    let mut reference = Core::new(&engine, 0);
    connect(&mut reference);
    let (progress, (current, dead_ends, outcomes)) =
        (vec![0; history.clients.len()], Default::default());
    let mut search =
        Search { history, host: &host, reference, current, progress, dead_ends, outcomes };
    let start = search.state();
    search.extend(&start)
}

impl<'a> Search<'a> {
    fn extend(&mut self, state: &State) -> bool {
        let next =
            self.history.clients.iter().zip(&self.progress).map(|(all, done)| all.get(*done));
        let mut candidates =
            Vec::from_iter((0..).zip(next).filter_map(|(client, it)| Some((client, it?))));
        candidates.sort_by_key(|(_, operation)| operation.answered);
        let Some(first_answer) = candidates.first().map(|(_, operation)| operation.answered) else {
            return true;
        };
        candidates.retain(|(_, operation)| operation.sent <= first_answer);
        self.dead_ends.insert((self.progress.clone(), state.clone()))
            && candidates.into_iter().any(|(client, operation)| {
                let (done, all) = (self.progress[client], self.history.clients[client].len());
                self.apply(state, operation).is_some_and(|after| self.go_on(client, done + 1, &after))
                    // Of a pipeline that a client abandons, only a prefix need run.
                    || (operation.is_lost && self.go_on(client, all, state))
            })
    }

    fn go_on(&mut self, client: usize, done: usize, state: &State) -> bool {
        let before = std::mem::replace(&mut self.progress[client], done);
        let is_found = self.extend(state);
        self.progress[client] = before;
        is_found
    }

    /// Gives the next state, unless the operation would have had other replies in this one.
    fn apply(&mut self, state: &State, operation: &'a Operation) -> Option<State> {
        let key = (state.clone(), &*operation.text);
        let outcome = self.outcomes.get(&key).cloned().unwrap_or_else(|| self.run(key));
        (operation.is_lost || outcome.0 == operation.replies).then(|| outcome.1.clone())
    }

    fn run(&mut self, (state, text): (State, &'a str)) -> Outcome {
        if self.current.as_ref() != Some(&state) {
            self.host.millis.store(state.0, Relaxed);
            self.send(&state.1);
        }
        let outcome = Rc::new((self.replies_to(text), self.state()));
        self.outcomes.insert((state, text), outcome.clone());
        outcome
    }

    /// A blocking command takes effect when it is served, and has no reply until then.
    fn replies_to(&mut self, text: &str) -> Vec<Value> {
        if text == TICK {
            self.host.millis.fetch_add(TICK_MS, Relaxed);
            Vec::new()
        } else if text.starts_with('B') {
            let replies = self.send(&format!("MULTI;{text};EXEC"));
            replies[2].as_items().unwrap().iter().filter(|it| !it.is_null()).cloned().collect()
        } else if text == "FLUSHDB" {
            // The same, without the cost of a new table each time.
            self.send("DEL a b c");
            vec![Value::ok()]
        } else {
            self.send(text)
        }
    }

    fn state(&mut self) -> State {
        let replies = self.send(match self.history.read_all {
            READ_STRINGS => "GET a;GET b;GET c;PEXPIRETIME a;PEXPIRETIME b;PEXPIRETIME c",
            _ => "LRANGE a 0 -1;LRANGE b 0 -1;LRANGE c 0 -1",
        });
        let mut commands = String::from("DEL a b c");
        for (index, key) in KEYS.iter().enumerate() {
            if let Some(value) = replies[index].as_str() {
                write!(commands, ";SET {key} {value}").unwrap();
            } else if let Some(items @ [_, ..]) = replies[index].as_items() {
                write!(commands, ";RPUSH {key}").unwrap();
                commands.extend(items.iter().flat_map(|item| [" ", item.as_str().unwrap()]));
            }
            if let Some(Value::Integer(deadline @ 0..)) = replies.get(KEYS.len() + index) {
                write!(commands, " PXAT {deadline}").unwrap();
            }
        }
        self.current.insert(State(self.host.millis.load(Relaxed), commands.into())).clone()
    }

    fn send(&mut self, text: &str) -> Vec<Value> {
        ask(&mut self.reference, 0, text)
    }
}
