//! The options of SORT, and what they say about its keys.

use std::ops::Range;

use potsherd_store::{hash_tag, slot_of};

use super::pattern::{Pattern, stays_in_slot};
use crate::prelude::*;

#[derive(Default)]
pub(super) struct Options<'a> {
    /// What to compare in place of the elements.
    pub(super) by: Option<Pattern<'a>>,
    pub(super) keeps_order: bool,
    pub(super) is_descending: bool,
    pub(super) is_alphabetic: bool,
    limit: Option<(i64, i64)>,
    pub(super) gets: Vec<Pattern<'a>>,
    pub(super) destination: Option<Key<'a>>,
}

impl<'a> Options<'a> {
    pub(super) fn parse(cx: &Context, args: &Args<'a>) -> Result<Self> {
        let may_read_any =
            cx.user.as_ref().is_none_or(|user| user.may_read_any_key_with(cx.command, args));
        let slot = cx.server.cluster.as_ref().map(|_| slot_of(args.at(0)));
        let admit = |option: &str, text: &[u8]| {
            let reason = if text != b"#" && slot.is_some_and(|slot| !stays_in_slot(text, slot)) {
                "in Cluster mode when keys formed by the pattern may be in different slots"
            } else if !may_read_any {
                "due to insufficient ACL permissions"
            } else {
                return Ok(());
            };
            Err(Error::Worded(format!("{option} option of SORT denied {reason}.")))
        };
        let mut options = Self::default();
        for (clause, index) in clauses(args) {
            match clause {
                Clause::Direction { is_descending } => options.is_descending = is_descending,
                Clause::Alpha => options.is_alphabetic = true,
                Clause::Limit => {
                    options.limit = Some((args.integer(index)?, args.integer(index + 1)?))
                }
                Clause::By => match Pattern::new(args.at(index)) {
                    pattern @ Pattern::Key { .. } => {
                        admit("BY", args.at(index))?;
                        options.by = Some(pattern);
                    }
                    _ => options.keeps_order = true,
                },
                Clause::Get => {
                    admit("GET", args.at(index))?;
                    options.gets.push(Pattern::new(args.at(index)));
                }
                Clause::Store if cx.command.flags.contains(Flags::WRITE) => {
                    options.destination = Some(args.key(index));
                }
                Clause::Store | Clause::Unknown => return Err(Error::Syntax),
            }
        }
        Ok(options)
    }

    /// The part of `len` sorted elements that LIMIT leaves.
    pub(super) fn window(&self, len: usize) -> Range<usize> {
        let (offset, count) = self.limit.unwrap_or((0, -1));
        let start = (offset.max(0) as usize).min(len);
        start..usize::try_from(count).map_or(len, |count| (start + count).min(len))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Clause {
    Direction { is_descending: bool },
    Alpha,
    Limit,
    By,
    Get,
    Store,
    Unknown,
}

/// Each option, with the index of its first value. Routing and ACL checks read the options through
/// this too, so they cannot disagree with the command about its keys.
fn clauses(args: &Args) -> impl Iterator<Item = (Clause, usize)> {
    let mut rest = args.skip(1);
    std::iter::from_fn(move || {
        let (clause, values) = match (&*rest.next_word()?, rest.len()) {
            (word @ (b"ASC" | b"DESC"), _) => {
                (Clause::Direction { is_descending: word == b"DESC" }, 0)
            }
            (b"ALPHA", _) => (Clause::Alpha, 0),
            (b"LIMIT", 2..) => (Clause::Limit, 2),
            (b"BY", 1..) => (Clause::By, 1),
            (b"GET", 1..) => (Clause::Get, 1),
            (b"STORE", 1..) => (Clause::Store, 1),
            _ => (Clause::Unknown, 0),
        };
        let index = args.len() - rest.len();
        rest = rest.skip(values);
        Some((clause, index))
    })
}

pub(super) fn find_destination(args: &Args) -> Option<usize> {
    clauses(args).filter(|(clause, _)| *clause == Clause::Store).last().map(|(_, index)| index)
}

pub(super) fn may_stray(args: &Args) -> bool {
    let tag = hash_tag(args.at(0)).unwrap_or(args.at(0));
    let mut patterns =
        clauses(args).filter(|(clause, _)| matches!(clause, Clause::By | Clause::Get));
    patterns.any(|(_, index)| Pattern::new(args.at(index)).may_stray_from(tag))
}
