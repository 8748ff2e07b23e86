//! The ACL file: a line for each user, as ACL LIST gives it.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use potsherd_settings::Settings;

use super::rules::{Flaw, RuleError, words};
use super::{Change, DEFAULT_USER, User, install};
use crate::Server;
use crate::error::quoted;
use crate::state::lock;

const NOT_A_USER: &str = "a line must start with `user` and a name, in a file saved as UTF-8";

/// No message quotes anything that could be a password.
#[derive(Debug, thiserror::Error)]
pub enum AclFileError {
    #[error("This Redis instance is not configured to use an ACL file. Set `aclfile` to have one.")]
    NotConfigured,
    #[error("Error loading ACLs, opening file '{}': {reason}", .file.display())]
    Unreadable { file: PathBuf, reason: io::Error },
    #[error("There was an error trying to save the ACLs to '{}': {reason}", .file.display())]
    Unwritable { file: PathBuf, reason: io::Error },
    #[error("{}:{line}: {problem}", .file.display())]
    Invalid { file: PathBuf, line: usize, problem: String },
}

/// Objects as start-up would, if there is an `aclfile`.
pub fn check_acl_file(
    settings: &Settings,
    read: impl FnOnce(&Path) -> io::Result<Vec<u8>>,
) -> Result<(), AclFileError> {
    if settings.aclfile.is_some() { read_users(settings, read).map(drop) } else { Ok(()) }
}

fn read_users(
    settings: &Settings,
    read: impl FnOnce(&Path) -> io::Result<Vec<u8>>,
) -> Result<BTreeMap<String, User>, AclFileError> {
    let file = settings.dir.join(settings.aclfile.as_ref().ok_or(AclFileError::NotConfigured)?);
    match read(&file) {
        Ok(text) => parse(&text, settings).map_err(|(line, problem)| AclFileError::Invalid {
            file,
            line,
            problem,
        }),
        Err(reason) => Err(AclFileError::Unreadable { file, reason }),
    }
}

impl Server {
    /// Loads `aclfile`, if there is one. For start-up, when no client can be affected.
    pub fn load_first_users(&self) -> Result<(), AclFileError> {
        if self.settings().aclfile.is_some() { self.load_users().map(drop) } else { Ok(()) }
    }

    /// Replaces all users with those of the file, or changes nothing.
    pub(crate) fn load_users(&self) -> Result<Vec<Change>, AclFileError> {
        let loaded = read_users(&self.settings(), |file| self.host.read_file(file))?;
        let mut users = lock(&self.acl.users);
        let gone = users.extract_if(.., |_, user| !loaded.contains_key(&*user.name));
        let mut changes: Vec<_> = gone.map(|(_, old)| Change::deletion(old)).collect();
        changes.extend(loaded.into_values().map(|user| install(&mut users, user)));
        Ok(changes)
    }

    pub(crate) fn save_users(&self) -> Result<(), AclFileError> {
        let file = self.settings().aclfile.clone().ok_or(AclFileError::NotConfigured)?;
        let line = |user: &User| [&user.describe()[..], b"\n"].concat();
        let text: Vec<u8> = self.acl.users().iter().flat_map(|user| line(user)).collect();
        let outcome = self.host.replace_file(&file, &text);
        outcome.map_err(|reason| AclFileError::Unwritable { file, reason })
    }
}

/// An error has its line's number.
fn parse(text: &[u8], settings: &Settings) -> Result<BTreeMap<String, User>, (usize, String)> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let mut users = BTreeMap::new();
    // A lone CR ends a line too, or a comment would hide the users after it.
    let lines = text.split(|byte| *byte == b'\n').zip(1..).flat_map(|(line, number)| {
        line.split(|byte| *byte == b'\r').map(move |line| (line, number))
    });
    for (line, number) in lines {
        let user = match &Vec::from_iter(words(line))[..] {
            [] | [[b'#', ..], ..] => continue,
            [b"user", name, rules @ ..] => User::named(name, settings)
                .and_then(|user| user.with_rules(rules, settings))
                .map_err(|error| (number, explain(error)))?,
            _ => return Err((number, NOT_A_USER.into())),
        };
        if let Some(twin) = users.insert(user.name.to_string(), user) {
            return Err((number, format!("Duplicate user '{}' found", twin.name)));
        }
    }
    // Redis ignores `requirepass` once there is a file, which can leave a server open by surprise.
    let mut default = users.remove(DEFAULT_USER).unwrap_or_else(User::default_user);
    if !settings.requirepass.is_empty() {
        default = default.with_only_password(&settings.requirepass);
    }
    users.insert(DEFAULT_USER.into(), default);
    Ok(users)
}

fn explain(error: RuleError) -> String {
    match error {
        RuleError::Bad { rule, flaw: flaw @ Flaw::UnknownName } if !rule.starts_with(b"(") => {
            format!("Error in applying operation '{}': {flaw}", quoted(&rule))
        }
        RuleError::Bad { flaw, .. } => flaw.to_string(),
        RuleError::Unmatched(_) => "Unmatched parenthesis in selector definition".into(),
        RuleError::NameHasSpaces | RuleError::NameIsNotText => error.to_string(),
    }
}
