//! One version of a user: how to log in as it, and its selectors.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use potsherd_settings::Settings;
use ring::digest::{SHA256, digest};
use subtle::{Choice, ConstantTimeEq};

use super::patterns::Access;
use super::rules::{Flaw, RuleError, is_one_word, join_selectors, words};
use super::{DEFAULT_USER, Denial, Selector};
use crate::state::Topic;
use crate::{Args, Command};

/// Set once there is a newer version, or none. A copy is a new version, so it starts unset.
#[derive(Default)]
struct Superseded(AtomicBool);

impl Clone for Superseded {
    fn clone(&self) -> Self {
        Self::default()
    }
}

#[derive(Clone)]
pub struct User {
    /// All versions of a user share this very allocation.
    pub(crate) name: Arc<str>,
    superseded: Superseded,
    is_enabled: bool,
    pub(crate) needs_no_password: bool,
    /// Only kept for ACL LIST: a payload is always checked.
    skips_sanitizing: bool,
    /// SHA-256, in hexadecimal.
    pub(crate) passwords: Vec<String>,
    pub(crate) root: Selector,
    pub(crate) selectors: Vec<Selector>,
    is_restricted: bool,
}

impl User {
    /// It is off, and may do nothing.
    pub(super) fn powerless(name: Arc<str>) -> Self {
        Self {
            name,
            superseded: Superseded::default(),
            is_enabled: false,
            needs_no_password: false,
            skips_sanitizing: false,
            passwords: Vec::new(),
            root: Selector::all(false),
            selectors: Vec::new(),
            is_restricted: true,
        }
    }

    pub(super) fn named(name: &[u8], settings: &Settings) -> Result<Self, RuleError> {
        match str::from_utf8(name) {
            _ if !is_one_word(name) => Err(RuleError::NameHasSpaces),
            Ok("") | Err(_) => Err(RuleError::NameIsNotText),
            Ok(name) => Ok(Self { root: Selector::new(settings), ..Self::powerless(name.into()) }),
        }
    }

    pub(super) fn default_user() -> Self {
        Self {
            is_enabled: true,
            needs_no_password: true,
            root: Selector::all(true),
            is_restricted: false,
            ..Self::powerless(DEFAULT_USER.into())
        }
    }

    pub(super) fn with_only_password(self, password: &str) -> Self {
        let passwords = Vec::from_iter((!password.is_empty()).then(|| hash(password.as_bytes())));
        Self { needs_no_password: passwords.is_empty(), passwords, ..self }
    }

    pub(super) fn with_rules(
        mut self,
        rules: &[&[u8]],
        settings: &Settings,
    ) -> Result<Self, RuleError> {
        for rule in join_selectors(rules)? {
            self.apply(&rule, settings)
                .map_err(|flaw| RuleError::Bad { rule: rule.into(), flaw })?;
        }
        Ok(Self { is_restricted: !self.root.allows_all(), ..self })
    }

    fn apply(&mut self, rule: &[u8], settings: &Settings) -> Result<(), Flaw> {
        match (&*rule.to_ascii_lowercase(), rule) {
            (b"", _) => {}
            (b"on", _) => self.is_enabled = true,
            (b"off", _) => self.is_enabled = false,
            (b"nopass", _) => (self.needs_no_password, self.passwords) = (true, Vec::new()),
            (b"resetpass", _) => (self.needs_no_password, self.passwords) = (false, Vec::new()),
            (b"sanitize-payload", _) => self.skips_sanitizing = false,
            (b"skip-sanitize-payload", _) => self.skips_sanitizing = true,
            (b"clearselectors", _) => self.selectors.clear(),
            (b"reset", _) => {
                *self = Self { root: Selector::new(settings), ..Self::powerless(self.name.clone()) }
            }
            (_, [b'>', password @ ..]) => self.add_password(hash(password)),
            (_, [b'#', text @ ..]) => self.add_password(parse_hash(text)?),
            (_, [b'<', password @ ..]) => self.remove_password(&hash(password))?,
            (_, [b'!', text @ ..]) => self.remove_password(&parse_hash(text)?)?,
            (_, [b'(', rules @ .., b')']) => self.selectors.push(parse_selector(rules, settings)?),
            _ => self.root.apply(rule)?,
        }
        Ok(())
    }

    fn add_password(&mut self, hash: String) {
        self.needs_no_password = false;
        if !self.passwords.contains(&hash) {
            self.passwords.push(hash);
        }
    }

    fn remove_password(&mut self, hash: &str) -> Result<(), Flaw> {
        let index = self.passwords.iter().position(|known| known == hash);
        self.passwords.remove(index.ok_or(Flaw::NoSuchPassword)?);
        Ok(())
    }

    pub(super) fn supersede(&self) {
        self.superseded.0.store(true, Release);
    }

    /// Becomes the next version of `old`.
    pub(super) fn succeed(&mut self, old: &Self) {
        self.name = old.name.clone();
        old.supersede();
    }

    #[inline(always)]
    pub(super) fn is_superseded(&self) -> bool {
        self.superseded.0.load(Acquire)
    }

    pub(super) fn is_version_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.name, &other.name)
    }

    #[inline(always)]
    pub(crate) fn is_open(&self) -> bool {
        self.is_enabled && self.needs_no_password
    }

    /// Whether its commands need checking at all.
    #[inline(always)]
    pub fn is_restricted(&self) -> bool {
        self.is_restricted
    }

    /// Hashes are compared in full, so the time tells nothing of how near a guess was. The guess is
    /// hashed even if there is no such user.
    pub(crate) fn admitting(user: Option<Arc<Self>>, password: &[u8]) -> Option<Arc<Self>> {
        let guess = hash(password);
        let known = user.iter().flat_map(|user| &user.passwords);
        let is_right =
            known.fold(Choice::from(0), |found, it| found | it.as_bytes().ct_eq(guess.as_bytes()));
        user.filter(|user| user.is_enabled && (user.needs_no_password || is_right.into()))
    }

    /// Settles the usual case of a command with one key. False means that `denial` must be asked.
    #[inline(always)]
    pub fn plainly_allows(&self, command: &Command, key: &[u8]) -> bool {
        self.root.plainly_allows(command, key)
    }

    pub fn denial(&self, command: &Command, args: &Args) -> Option<Denial> {
        let first = self.root.denial(command, args)?;
        self.selectors
            .iter()
            .try_fold(first, |most, next| Some(next.denial(command, args)?.max(most)))
    }

    fn all_selectors(&self) -> impl Iterator<Item = &Selector> {
        std::iter::once(&self.root).chain(&self.selectors)
    }

    pub(super) fn may_listen_to(&self, topic: Topic, name: &[u8]) -> bool {
        self.all_selectors().any(|selector| selector.allows_topic(topic, name))
    }

    pub(crate) fn may_read(&self, key: &[u8]) -> bool {
        self.all_selectors().any(|selector| selector.keys.allow(key, || Access::READ))
    }

    /// Whether one selector allows both the command and the reading of every key.
    pub(crate) fn may_read_any_key_with(&self, command: &Command, args: &Args) -> bool {
        self.all_selectors()
            .any(|it| it.keys.allow_every(Access::READ) && it.denial(command, args).is_none())
    }

    pub(super) fn has_same_keys_as(&self, other: &Self) -> bool {
        self.all_selectors().map(|it| &it.keys).eq(other.all_selectors().map(|it| &it.keys))
    }

    pub(crate) fn flags(&self) -> Vec<&'static str> {
        let mut flags = vec![if self.is_enabled { "on" } else { "off" }];
        flags.extend(self.needs_no_password.then_some("nopass"));
        flags.push(if self.skips_sanitizing {
            "skip-sanitize-payload"
        } else {
            "sanitize-payload"
        });
        flags
    }

    /// Its line in ACL LIST and in the file.
    pub(crate) fn describe(&self) -> Vec<u8> {
        let mut parts = vec![format!("user {} {}", self.name, self.flags().join(" ")).into_bytes()];
        parts.extend(self.passwords.iter().map(|hash| format!("#{hash}").into_bytes()));
        parts.push(self.root.describe());
        parts.extend(self.selectors.iter().map(|it| [b"(", &it.describe()[..], b")"].concat()));
        parts.join(&b' ')
    }
}

fn parse_selector(rules: &[u8], settings: &Settings) -> Result<Selector, Flaw> {
    let mut selector = Selector::new(settings);
    for rule in words(rules) {
        // Written out, such a rule would end the selector, and the rest would apply to the user.
        if rule.ends_with(b")") {
            return Err(Flaw::Syntax);
        }
        selector.apply(rule)?;
    }
    Ok(selector)
}

pub(crate) fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn hash(password: &[u8]) -> String {
    hexadecimal(digest(&SHA256, password).as_ref())
}

fn parse_hash(text: &[u8]) -> Result<String, Flaw> {
    let is_digit = |byte: &u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    let is_hash = text.len() == 2 * SHA256.output_len() && text.iter().all(is_digit);
    is_hash.then(|| String::from_utf8_lossy(text).into_owned()).ok_or(Flaw::BadHash)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::Table;

    const RULES: &str = "on off nopass >a >b resetpass reset +@all -@all +@read -@slow +@connection \
        +get -get +client -client +client|id -client|id +select -select +select|0 +select|1) -debug \
        ~* ~a* %R~a* %W~a* %R~* %W~* ~b) resetkeys &* &c resetchannels ( ) (+set ~d) clearselectors";

    fn user_with(rules: &[&[u8]]) -> Option<User> {
        let settings = Settings::default();
        User::named(b"u", &settings).unwrap().with_rules(rules, &settings).ok()
    }

    fn verdicts(user: &User) -> Vec<Option<Denial>> {
        let hasher = potsherd_store::KeyHasher::new([7; 192]);
        let verdicts_on = |word: &str| {
            let args = crate::OwnedArgs::from_iter([word; 8]);
            let commands = Table::get().commands().iter();
            commands.map(|command| user.denial(command, &args.view(&hasher))).collect::<Vec<_>>()
        };
        ["0", "a", "b)", "c", "d"].into_iter().flat_map(verdicts_on).collect()
    }

    proptest! {
        #[test]
        fn a_user_is_the_same_when_its_description_is_read_back(
            rules in prop::collection::vec(select(Vec::from_iter(words(RULES.as_bytes()))), 0..12)
        ) {
            let Some(user) = user_with(&rules) else { return Ok(()) };
            let line = user.describe();
            let again = user_with(&Vec::from_iter(words(&line).skip(2))).unwrap();
            prop_assert_eq!(again.describe(), line);
            prop_assert_eq!(verdicts(&again), verdicts(&user));
        }
    }
}
