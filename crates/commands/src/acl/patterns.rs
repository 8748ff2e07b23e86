//! Which keys, or which channels, a selector allows.

use super::rules::{Flaw, is_one_word};
use crate::glob;
use crate::key_spec::KeyUse;

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub(super) struct Access: u8 {
        const READ = 1;
        const WRITE = 1 << 1;
    }
}

impl Access {
    /// A command that only learns a key's size or type needs neither, though it needs a pattern.
    #[inline]
    pub(super) fn needed_for(usage: KeyUse) -> Self {
        let mut needed = Self::empty();
        needed.set(Self::READ, usage.contains(KeyUse::ACCESS));
        needed.set(Self::WRITE, usage.intersects(KeyUse::UPDATE | KeyUse::INSERT | KeyUse::DELETE));
        needed
    }

    /// Reads the `RW` of `%RW~pattern`.
    pub(super) fn parse(letters: &[u8]) -> Result<Self, Flaw> {
        match &*letters.to_ascii_uppercase() {
            b"R" => Ok(Self::READ),
            b"W" => Ok(Self::WRITE),
            b"RW" | b"WR" => Ok(Self::all()),
            _ => Err(Flaw::Syntax),
        }
    }
}

#[derive(Clone, PartialEq)]
struct Pattern {
    text: Box<[u8]>,
    /// Nearly every pattern is plain text and then a star, which is quicker to match than a glob.
    is_prefix: bool,
    access: Access,
}

impl Pattern {
    #[inline(always)]
    fn matches(&self, name: &[u8]) -> bool {
        match self.text.split_last() {
            Some((_, prefix)) if self.is_prefix => {
                prefix.len() <= name.len() && prefix.iter().zip(name).all(|(a, b)| a == b)
            }
            _ => glob::matches(&self.text, name),
        }
    }
}

#[derive(Clone, PartialEq)]
pub(super) struct Patterns {
    is_everything: bool,
    list: Vec<Pattern>,
}

impl Patterns {
    pub(super) fn all(allow: bool) -> Self {
        Self { is_everything: allow, list: Vec::new() }
    }

    pub(super) fn is_everything(&self) -> bool {
        self.is_everything
    }

    pub(super) fn add(&mut self, text: &[u8], access: Access) -> Result<(), Flaw> {
        if !is_one_word(text) {
            return Err(Flaw::Syntax);
        }
        if let Some(same) = self.list.iter_mut().find(|pattern| *pattern.text == *text) {
            same.access |= access;
        } else {
            let is_plain = |prefix: &[u8]| !prefix.iter().any(|byte| b"*?[\\".contains(byte));
            let is_prefix = text.strip_suffix(b"*").is_some_and(is_plain);
            self.list.push(Pattern { text: text.into(), is_prefix, access });
        }
        // Written out, it is `~*`, and no pattern may follow that when it is read back.
        if self.list.iter().any(|it| *it.text == *b"*" && it.access.is_all()) {
            *self = Self::all(true);
        }
        Ok(())
    }

    /// One pattern must give all that is needed.
    #[inline(always)]
    pub(super) fn allow(&self, name: &[u8], needed: impl Fn() -> Access) -> bool {
        let suffices = |access: Access| access.is_all() || access.contains(needed());
        self.is_everything || self.list.iter().any(|it| it.matches(name) && suffices(it.access))
    }

    /// A subscription by pattern must be to one of these very patterns.
    pub(super) fn include(&self, text: &[u8]) -> bool {
        self.is_everything || self.list.iter().any(|pattern| *pattern.text == *text)
    }

    /// `mark` is `~` for keys and `&` for channels.
    pub(super) fn describe(&self, mark: u8) -> Vec<u8> {
        let rule = |pattern: &Pattern| {
            let access = match pattern.access {
                Access::READ => "%R",
                Access::WRITE => "%W",
                _ => "",
            };
            [access.as_bytes(), &[mark], &pattern.text].concat()
        };
        match self.is_everything {
            true => vec![mark, b'*'],
            false => self.list.iter().map(rule).collect::<Vec<_>>().join(&b' '),
        }
    }
}
