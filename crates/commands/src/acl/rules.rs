//! The words that describe a user, as ACL SETUSER and the ACL file give them.

use std::borrow::Cow;

use crate::error::quoted;

/// What is wrong with one rule, in Redis's words. It never quotes the rule, which may be a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Flaw {
    #[error("Syntax error")]
    Syntax,
    #[error("Unknown command or category name in ACL")]
    UnknownName,
    #[error("Allowing first-arg of a subcommand is not supported")]
    ArgumentOfSubcommand,
    #[error(
        "Adding a pattern after the * pattern (or the 'all{kind}' flag) is not valid and does not \
         have any effect. Try 'reset{kind}' to start with an empty list of {list}"
    )]
    AfterEverything { kind: &'static str, list: &'static str },
    #[error("The password you are trying to remove from the user does not exist")]
    NoSuchPassword,
    #[error(
        "The password hash must be exactly 64 characters and contain only lowercase hexadecimal \
         characters"
    )]
    BadHash,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum RuleError {
    #[error("Usernames can't contain spaces or null characters")]
    NameHasSpaces,
    #[error("Usernames must be UTF-8 text, and not empty")]
    NameIsNotText,
    #[error("Unmatched parenthesis in acl selector starting at '{}'.", quoted(.0))]
    Unmatched(Vec<u8>),
    #[error("Error in ACL SETUSER modifier '{}': {flaw}", quoted(.rule))]
    Bad { rule: Vec<u8>, flaw: Flaw },
}

/// Whether text stays one word in ACL LIST and in the file.
pub(super) fn is_one_word(text: &[u8]) -> bool {
    !text.iter().any(|byte| matches!(byte, 0 | b' ' | b'\t'..=b'\r'))
}

pub(super) fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

/// Makes one rule of the words from each opening parenthesis to its closing one.
pub(super) fn join_selectors<'a>(mut words: &[&'a [u8]]) -> Result<Vec<Cow<'a, [u8]>>, RuleError> {
    let mut rules = Vec::new();
    while let [first, ..] = words {
        let last = words.iter().position(|word| !first.starts_with(b"(") || word.ends_with(b")"));
        let last = last.ok_or_else(|| RuleError::Unmatched(first.to_vec()))?;
        rules.push(if last == 0 {
            Cow::Borrowed(*first)
        } else {
            words[..=last].join(&b' ').into()
        });
        words = &words[last + 1..];
    }
    Ok(rules)
}
