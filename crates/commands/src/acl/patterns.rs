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
    /// Nearly every pattern is plain text and then a star. This is how long that text is.
    prefix_len: Option<usize>,
    /// Up to eight plain bytes from its start, and which those are. They settle most matches.
    head: u64,
    head_mask: u64,
    access: Access,
}

impl Pattern {
    fn new(text: &[u8], access: Access) -> Self {
        let plain = text.iter().take_while(|byte| !b"*?[\\".contains(byte)).count();
        let (mut head, mut mask, len) = ([0; 8], [0; 8], plain.min(8));
        head[..len].copy_from_slice(&text[..len]);
        mask[..len].fill(u8::MAX);
        let [head, head_mask] = [head, mask].map(u64::from_ne_bytes);
        let prefix_len = (text[plain..] == *b"*").then_some(plain);
        Self { text: text.into(), prefix_len, head, head_mask, access }
    }

    #[inline(always)]
    fn matches(&self, name: &[u8]) -> bool {
        match name.first_chunk().map(|head| u64::from_ne_bytes(*head) & self.head_mask) {
            Some(head) if head != self.head => false,
            Some(_) if self.prefix_len.is_some_and(|len| len <= 8) => true,
            _ => self.matches_in_full(name),
        }
    }

    #[inline(never)]
    fn matches_in_full(&self, name: &[u8]) -> bool {
        match self.prefix_len {
            Some(len) => name.starts_with(&self.text[..len]),
            None => glob::matches(&self.text, name),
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
            self.list.push(Pattern::new(text, access));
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

    pub(super) fn allow_every(&self, needed: Access) -> bool {
        self.is_everything
            || self.list.iter().any(|it| *it.text == *b"*" && it.access.contains(needed))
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_shortcuts_agree_with_the_glob(
            text in r"a{0,10}[ab?*\[\\]{0,2}\*?",
            name in "a{0,10}[ab]{0,3}",
        ) {
            let (text, name) = (text.as_bytes(), name.as_bytes());
            prop_assert_eq!(Pattern::new(text, Access::all()).matches(name), glob::matches(text, name));
        }
    }
}
