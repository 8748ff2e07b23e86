//! The effects of the commands on hashes that a replica could not simply repeat.

use super::options::{Condition, Options, field_list};
use super::view;
use crate::replication::{Effects, Outcome};

const PARSED: &str = "the command has succeeded";

pub(super) fn of_hsetex(outcome: &Outcome, effects: &mut Effects) {
    let pairs = Options::of_hsetex(outcome.cx, outcome.args).expect(PARSED).fields;
    state_values(outcome, pairs.iter().step_by(2), effects);
}

pub(super) fn of_hincrbyfloat(outcome: &Outcome, effects: &mut Effects) {
    state_values(outcome, outcome.args.skip(1).take(1).iter(), effects);
}

pub(super) fn of_hgetex(outcome: &Outcome, effects: &mut Effects) {
    let names = Options::of_hgetex(outcome.cx, outcome.args).expect(PARSED).fields;
    state_deadlines(outcome, names.iter(), true, effects);
}

pub(super) fn of_hexpire(outcome: &Outcome, effects: &mut Effects) {
    let (names, _) = Condition::parse(outcome.args).expect(PARSED);
    state_deadlines(outcome, names.iter(), false, effects);
}

pub(super) fn of_hgetdel(outcome: &Outcome, effects: &mut Effects) {
    let names = field_list(outcome.args).expect(PARSED);
    effects.add_with(&[b"HDEL", outcome.args.at(0)], names.iter());
}

fn state_values<'a>(
    outcome: &Outcome,
    names: impl Iterator<Item = &'a [u8]> + Clone,
    effects: &mut Effects,
) {
    let key = outcome.args.key(0);
    let hash = view(outcome.cx.peek(key), outcome.cx.now);
    let fields = names.clone().filter_map(|name| hash.field(name));
    let pairs = Vec::from_iter(fields.flat_map(|field| [field.name.text(), field.value.text()]));
    if !pairs.is_empty() {
        effects.add_with(&[b"HSET", key.name], pairs.iter());
    }
    state_deadlines(outcome, names, false, effects);
}

/// States which of the fields have gone, and the deadlines of the others.
fn state_deadlines<'a>(
    outcome: &Outcome,
    names: impl Iterator<Item = &'a [u8]>,
    may_have_persisted: bool,
    effects: &mut Effects,
) {
    let key = outcome.args.key(0);
    let hash = view(outcome.cx.peek(key), outcome.cx.now);
    let mut states = Vec::from_iter(names.map(|name| (hash.field(name).map(|f| f.deadline), name)));
    states.sort_by_key(|(state, _)| *state);
    for alike in states.chunk_by(|(first, _), (second, _)| first == second) {
        let (names, count) = (alike.iter().map(|(_, name)| name), alike.len().to_string());
        let count = count.as_bytes();
        match alike[0].0 {
            None => effects.add_with(&[b"HDEL", key.name], names),
            Some(None) if !may_have_persisted => {}
            Some(None) => effects.add_with(&[b"HPERSIST", key.name, b"FIELDS", count], names),
            Some(Some(deadline)) => {
                let time = deadline.to_string();
                let head: [&[u8]; 5] = [b"HPEXPIREAT", key.name, time.as_bytes(), b"FIELDS", count];
                effects.add_with(&head, names);
            }
        }
    }
}
