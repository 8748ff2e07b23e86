//! Users, and what each may do.
//!
//! A [`User`] never changes. A new rule makes a new version and marks the old one as superseded, so
//! a connection checks its commands against its own copy, with no lock, and looks at that one mark
//! before each batch.

mod commands;
mod enforce;
mod file;
mod log;
mod patterns;
mod revoke;
mod rules;
mod selector;
mod user;
mod visitors;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use potsherd_settings::Settings;

pub use enforce::Occasion;
pub use file::{AclFileError, check_acl_file};
pub(crate) use log::Reason;
pub use selector::Denial;
pub(crate) use selector::Selector;
pub use user::User;
pub(crate) use user::hexadecimal;
pub use visitors::Visit;

use self::log::Log;
use self::rules::RuleError;
use crate::state::lock;

pub(crate) const DEFAULT_USER: &str = "default";

type Users = BTreeMap<Box<[u8]>, Arc<User>>;

pub struct Acl {
    users: Mutex<Users>,
    log: Mutex<Log>,
}

impl Acl {
    pub(crate) fn new(settings: &Settings) -> Self {
        let mut users = Users::new();
        install(&mut users, User::default_user().with_only_password(&settings.requirepass));
        Self { users: users.into(), log: Mutex::default() }
    }

    /// Whether a new connection is let in with no password.
    pub fn is_open(&self) -> bool {
        self.default_user().is_open()
    }

    pub(crate) fn default_user(&self) -> Arc<User> {
        self.find(DEFAULT_USER.as_bytes()).expect("it cannot be deleted")
    }

    pub(crate) fn find(&self, name: &[u8]) -> Option<Arc<User>> {
        lock(&self.users).get(name).cloned()
    }

    /// In order of name.
    pub(crate) fn users(&self) -> Vec<Arc<User>> {
        lock(&self.users).values().cloned().collect()
    }

    /// A user's current version, unless it has been deleted. A new user of that name is another.
    pub(crate) fn latest(&self, user: &Arc<User>) -> Option<Arc<User>> {
        match user.is_superseded() {
            true => self.find(user.name.as_bytes()).filter(|new| new.is_version_of(user)),
            false => Some(user.clone()),
        }
    }

    /// Applies all of the rules or none, to a new user if need be.
    pub(crate) fn set_user(
        &self,
        name: &[u8],
        rules: &[&[u8]],
        settings: &Settings,
    ) -> Result<Change, RuleError> {
        let mut users = lock(&self.users);
        let user = match users.get(name) {
            Some(user) => User::clone(user),
            None => User::named(name, settings)?,
        };
        Ok(install(&mut users, user.with_rules(rules, settings)?))
    }

    pub(crate) fn delete_user(&self, name: &[u8]) -> Option<Change> {
        lock(&self.users).remove(name).map(Change::deletion)
    }

    /// What `requirepass` does. An empty one means that none is needed.
    pub(crate) fn require_password(&self, password: &str) {
        let mut users = lock(&self.users);
        let user = User::clone(&users[DEFAULT_USER.as_bytes()]);
        install(&mut users, user.with_only_password(password));
    }

    pub(crate) fn log(&self) -> MutexGuard<'_, Log> {
        lock(&self.log)
    }
}

/// A user that has been made, changed or deleted.
pub(crate) struct Change {
    old: Option<Arc<User>>,
    new: Option<Arc<User>>,
}

impl Change {
    fn deletion(old: Arc<User>) -> Self {
        old.supersede();
        Self { old: Some(old), new: None }
    }
}

fn install(users: &mut Users, mut user: User) -> Change {
    let old = users.get(user.name.as_bytes()).cloned();
    old.iter().for_each(|old| user.succeed(old));
    let new = Arc::new(user);
    users.insert(new.name.as_bytes().into(), new.clone());
    Change { old, new: Some(new) }
}
