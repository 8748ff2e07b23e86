//! The effects of commands that would not do the same again, because they depend on the time or on
//! chance. A row names one of these, which looks at what the command has left and has replied.
//!
//! Each uses only commands that Redis 7.4 has.

use core::fmt::NumBuffer;

use potsherd_resp::parse_integer;

use super::Effects;
use crate::args::Word;
use crate::prelude::*;

pub(crate) type Restate = fn(&Outcome, &mut Effects);

/// A command that has just changed something.
pub(crate) struct Outcome<'a> {
    pub(crate) cx: &'a Context<'a>,
    pub(crate) args: &'a Args<'a>,
    pub(super) reply: &'a [u8],
}

impl<'a> Outcome<'a> {
    /// The strings in the reply, however they are nested.
    fn replied(&self) -> impl Iterator<Item = &'a [u8]> {
        let mut rest = self.reply;
        std::iter::from_fn(move || {
            loop {
                let line = rest.split_off(..memchr::memchr(b'\n', rest)? + 1)?;
                if let [b'$', digits @ .., _, _] = line
                    && let Ok(len) = usize::try_from(parse_integer(digits)?)
                {
                    return Some(&rest.split_off(..len + 2)?[..len]);
                }
            }
        })
    }

    /// The name of a blocking command, less its B.
    fn twin(&self) -> Word {
        Word::new(&self.cx.command.name.as_bytes()[1..])
    }

    /// States the string that a key now holds, with its deadline.
    #[inline]
    pub(crate) fn state_string(&self, key: Key, effects: &mut Effects) {
        let Some(entry) = self.cx.peek(key) else { return effects.add(&[b"DEL", key.name]) };
        let mut digits = NumBuffer::new();
        match entry.deadline().map(|deadline| deadline.format_into(&mut digits).as_bytes()) {
            Some(deadline) => effects.add(&[b"SET", key.name, entry.bytes(), b"PXAT", deadline]),
            None => effects.add(&[b"SET", key.name, entry.bytes()]),
        }
    }

    /// The same, for a value of any type.
    fn state_value(&self, key: Key, effects: &mut Effects) {
        let Some(entry) = self.cx.peek(key) else { return effects.add(&[b"DEL", key.name]) };
        let (deadline, payload) =
            (entry.deadline().unwrap_or(0).to_string(), potsherd_rdb::dump(entry, 0));
        effects.add(&[b"RESTORE", key.name, deadline.as_bytes(), &payload, b"REPLACE", b"ABSTTL"]);
    }
}

/// For a command that calls `Context::state_effects`, since what it leaves would not tell them.
pub(crate) fn as_stated(_: &Outcome, _: &mut Effects) {}

/// For a command that sets or removes the string at its first key.
pub(crate) fn string(outcome: &Outcome, effects: &mut Effects) {
    outcome.state_string(outcome.args.key(0), effects);
}

/// For a command that changes only the deadline of its first key.
pub(crate) fn deadline(outcome: &Outcome, effects: &mut Effects) {
    let key = outcome.args.key(0);
    match outcome.cx.peek(key).map(|entry| entry.deadline()) {
        None => effects.add(&[b"DEL", key.name]),
        Some(None) => effects.add(&[b"PERSIST", key.name]),
        Some(Some(deadline)) => effects.add_deadline(key.name, deadline),
    }
}

/// For BLPOP and its like: the pop that does not wait, on the key that was served.
pub(crate) fn served_pop(outcome: &Outcome, effects: &mut Effects) {
    effects.add_with(&[&outcome.twin()], outcome.replied().next().into_iter());
}

/// For LMPOP and its like: a pop of the one key that was served, which needs only its shard.
pub(crate) fn multi_pop(outcome: &Outcome, effects: &mut Effects) {
    let Outcome { cx, args, reply } = outcome;
    let last_key = cx.command.key_indexes(args).and_then(Iterator::last);
    let Some((key, last_key)) = outcome.replied().next().zip(last_key) else { return };
    let verb: &[u8] = match &*args.word(last_key + 1) {
        b"LEFT" => b"LPOP",
        b"RIGHT" => b"RPOP",
        b"MIN" => b"ZPOPMIN",
        _ => b"ZPOPMAX",
    };
    // The array of what was taken follows two headers and the key.
    let from_key = reply.splitn(3, |byte| *byte == b'\n').last().unwrap_or_default();
    let mut lines = from_key[key.len() + "\r\n*".len()..].split(|byte| *byte == b'\r');
    effects.add_with(&[verb, key], lines.next().into_iter());
}

/// For BLMOVE and its like, whose timeout comes last.
pub(crate) fn moved_element(outcome: &Outcome, effects: &mut Effects) {
    effects.add_with(&[&outcome.twin()], outcome.args.take(outcome.args.len() - 1).iter());
}

/// For SPOP.
pub(crate) fn popped_members(outcome: &Outcome, effects: &mut Effects) {
    let key = outcome.args.key(0);
    match outcome.cx.peek(key) {
        None if outcome.args.len() > 1 => {
            let is_lazy = outcome.cx.settings.lazyfree_lazy_server_del;
            effects.add(&[if is_lazy { b"UNLINK" } else { b"DEL" }, key.name]);
        }
        _ => effects.add_with(&[b"SREM", key.name], Vec::from_iter(outcome.replied()).iter()),
    }
}

/// For a command that replaces or removes the whole value at its first key.
pub(crate) fn value(outcome: &Outcome, effects: &mut Effects) {
    outcome.state_value(outcome.args.key(0), effects);
}

/// For a command that stores at whichever key it names last, if it names more than one. Redis may
/// break ties in another order, or round another way.
pub(crate) fn stored_value(outcome: &Outcome, effects: &mut Effects) {
    let Outcome { cx, args, .. } = outcome;
    if let Some(last) = cx.command.key_indexes(args).and_then(Iterator::max) {
        outcome.state_value(args.key(last), effects);
    }
}
