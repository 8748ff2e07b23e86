//! What the keys of one kind have in common: `shop:session` for `shop:session:8f3a07`, and
//! `user:*:cart` for `user:17:cart`.

use std::fmt;

const MAX_LEN: usize = 47;
pub(super) const MAX_PARTS: usize = 5;
/// No more of a key is looked at.
const MAX_KEY_LEN: usize = 256;
const MAX_WORD_LEN: usize = 32;

/// Printable ASCII with no spaces. The empty one has the keys that fit no other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Prefix {
    text: [u8; MAX_LEN],
    len: u8,
}

impl Prefix {
    const EMPTY: Self = Self { text: [0; MAX_LEN], len: 0 };

    pub fn of(key: &[u8]) -> Self {
        let key = &key[..key.len().min(MAX_KEY_LEN)];
        let mut parts = key.split(|byte| *byte == b':').map(without_braces).enumerate().peekable();
        let (mut prefix, mut follows_word) = (Self::EMPTY, false);
        while let Some((index @ ..MAX_PARTS, part)) = parts.next() {
            let is_word = is_word(part);
            // In `shop:session:alice`, it is the last part that tells one key from another.
            if is_word && follows_word && parts.peek().is_none() {
                break;
            }
            let separator: &[u8] = if index == 0 { b"" } else { b":" };
            let (stem, star): (_, &[u8]) = if is_word { (part, b"") } else { (stem(part), b"*") };
            if !prefix.extend([separator, stem, star]) {
                break;
            }
            follows_word = is_word;
        }
        prefix.trimmed()
    }

    pub(super) fn parent(self) -> Self {
        let end = self.bytes().iter().rposition(|byte| *byte == b':').unwrap_or(0);
        self.cut_to(end).trimmed()
    }

    /// Itself and its ancestors, short of the empty one.
    pub(super) fn lineage(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |it| Some(it.parent())).take_while(|it| it.len > 0)
    }

    fn bytes(&self) -> &[u8] {
        &self.text[..self.len.into()]
    }

    /// Returns whether there was room.
    fn extend(&mut self, pieces: [&[u8]; 3]) -> bool {
        let fits =
            usize::from(self.len) + pieces.iter().map(|it| it.len()).sum::<usize>() <= MAX_LEN;
        for piece in pieces.iter().filter(|_| fits) {
            self.text[self.len.into()..][..piece.len()].copy_from_slice(piece);
            self.len += piece.len() as u8;
        }
        fits
    }

    fn cut_to(mut self, len: usize) -> Self {
        self.text[len..].fill(0);
        Self { len: len as u8, ..self }
    }

    /// Without any last parts that say nothing.
    fn trimmed(self) -> Self {
        match self.bytes() {
            [b'*'] => Self::EMPTY,
            [kept @ .., b':', b'*'] | [kept @ .., b':'] => self.cut_to(kept.len()).trimmed(),
            _ => self,
        }
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = if self.len == 0 { b"*" } else { self.bytes() };
        f.write_str(str::from_utf8(text).expect("it is ASCII"))
    }
}

fn without_braces(part: &[u8]) -> &[u8] {
    let part = part.strip_prefix(b"{").unwrap_or(part);
    part.strip_suffix(b"}").unwrap_or(part)
}

fn is_joint(byte: &u8) -> bool {
    matches!(byte, b'_' | b'-' | b'.' | b'/' | b'|' | b'#' | b'=' | b'{' | b'}')
}

/// Whether a person would have chosen it, as they would `v2` or `orderItems`.
fn is_word(part: &[u8]) -> bool {
    let count = |test: fn(&u8) -> bool| part.iter().filter(|byte| test(byte)).count();
    let (letters, digits) = (count(u8::is_ascii_alphabetic), count(u8::is_ascii_digit));
    let has_number = || part.split(is_joint).any(|it| it.first().is_some_and(u8::is_ascii_digit));
    let is_hexadecimal = || part.len() >= 6 && count(u8::is_ascii_hexdigit) == part.len();
    let humps = || {
        let is_hump = |pair: &&[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
        part.windows(2).filter(is_hump).count()
    };
    part.len() <= MAX_WORD_LEN
        && letters + digits + count(is_joint) == part.len()
        && digits <= 1
        && !(has_number() || is_hexadecimal() || humps() > 2)
}

/// The words that an id starts with: `task-meta-` of `task-meta-7c9e66`, and `key` of `key123`.
fn stem(part: &[u8]) -> &[u8] {
    let is_plain = |piece: &&[u8]| {
        piece.split_last().is_some_and(|(last, word)| is_joint(last) && is_word(word))
    };
    let words: usize = part.split_inclusive(is_joint).take_while(is_plain).map(<[u8]>::len).sum();
    let (letters, number) = part[words..]
        .split_at(part[words..].iter().take_while(|byte| byte.is_ascii_lowercase()).count());
    let is_numbered = !number.is_empty() && number.iter().all(u8::is_ascii_digit);
    let is_name = letters.len() >= 3 && !letters.iter().all(u8::is_ascii_hexdigit);
    &part[..words + if is_numbered && is_name { letters.len() } else { 0 }]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn ids_are_folded_and_names_are_kept() {
        for (key, prefix) in [
            ("shop:session:8f3a07c1", "shop:session"),
            ("shop:session:alice", "shop:session"),
            ("user:17:cart", "user:*:cart"),
            ("{user:17}:cart", "user:*:cart"),
            ("user:ann@example.com:cart", "user:*:cart"),
            ("user:17:friend:bob", "user:*:friend"),
            ("api:v2:orders:550e8400-e29b-41d4-a716-446655440000", "api:v2:orders"),
            ("token:aQxZbYcWdV:scope", "token:*:scope"),
            (":1:user_profile_7", ":*:user_profile_*"),
            ("celery-task-meta-7c9e6679-7425-40de", "celery-task-meta-*"),
            ("/api/users/12", "/api/users/*"),
            ("key123", "key*"),
            ("leaderboard", "leaderboard"),
            ("abc123", "*"),
            ("<b>:1", "*"),
            ("", "*"),
        ] {
            assert_eq!(Prefix::of(key.as_bytes()).to_string(), prefix, "{key}");
        }
    }

    proptest! {
        #[test]
        fn any_key_has_a_printable_prefix_whose_parents_end(key in "(?s)([a-c1:_{}*]|.){0,90}") {
            let mut prefix = Prefix::of(key.as_bytes());
            prop_assert!(prefix.bytes().iter().all(u8::is_ascii_graphic));
            (0..MAX_PARTS).for_each(|_| prefix = prefix.parent());
            prop_assert!(prefix == Prefix::EMPTY);
        }
    }
}
