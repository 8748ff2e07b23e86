//! Why settings stop start-up. No message quotes a value that could be a password.

use std::path::PathBuf;
use std::{fmt, io};

use crate::setting::Setting;
use crate::syntax::BadValue;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot read {}: {reason}", .file.display())]
    Unreadable { file: PathBuf, reason: io::Error },
    #[error("`dir` must be an existing folder, and {} is not", .0.display())]
    NoFolder(PathBuf),
    #[error("{origin}: {problem}")]
    Invalid { origin: Origin, problem: Problem },
    #[error("give only one of `{name}`, `{name}-file` and the variable {variable}")]
    SecretGivenTwice { name: &'static str, variable: String },
    #[error("the password in {place} {flaw}")]
    BadSecret { place: String, flaw: &'static str },
    #[error(transparent)]
    Cluster(#[from] crate::ClusterError),
    #[error("{} must give `cluster-members`, and nothing else but `cluster-epoch`", .0.display())]
    MembersFile(PathBuf),
}

/// Where a setting was given.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    Line {
        file: PathBuf,
        line: usize,
    },
    Flag(String),
    /// A position on the command line, from 1.
    Argument(usize),
}

impl Origin {
    pub(crate) fn error(&self, problem: Problem) -> StartError {
        StartError::Invalid { origin: self.clone(), problem }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line { file, line } => write!(f, "{}, line {line}", file.display()),
            Self::Flag(name) => write!(f, "--{name}"),
            Self::Argument(position) => write!(f, "argument {position}"),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("unknown setting `{name}`; the nearest valid name is `{nearest}`")]
    Unknown { name: String, nearest: &'static str },
    #[error("bad value for `{name}`: {reason}")]
    Value { name: &'static str, reason: BadValue },
    #[error("bad value for `{0}`: give a whole number and k, kb, m, mb, g or gb, as in 1536mb")]
    NotASize(&'static str),
    #[error("`{name}` takes one value: {expected}")]
    NotOneValue { name: &'static str, expected: String },
    #[error("write the value of `{0}` in quotes")]
    Unquoted(&'static str),
    #[error("`{0}` is set twice")]
    Repeated(&'static str),
    #[error("the file has no sections; remove `{0}` and give each setting as `name = value`")]
    Section(String),
    #[error("not valid TOML: {0}")]
    Toml(String),
    #[error(
        "this looks like a redis.conf, but potsherd reads TOML: write each setting as \
         `name = \"value\"`, and keep only those that `potsherd --help` lists"
    )]
    RedisConf,
    #[error("expected one settings file and then `--name value` flags; see `potsherd --help`")]
    Usage,
    #[error("not UTF-8 text")]
    NotUtf8,
    #[error("not UTF-8 text; save the file as UTF-8")]
    Encoding,
}

impl Problem {
    pub(crate) fn unknown(name: &str) -> Self {
        Self::Unknown { name: name.to_owned(), nearest: Setting::nearest_name(name) }
    }

    pub(crate) fn bad_value(setting: &Setting, reason: BadValue) -> Self {
        match reason {
            BadValue::NotASize => Self::NotASize(setting.name()),
            reason => Self::Value { name: setting.name(), reason },
        }
    }

    pub(crate) fn not_one_value(setting: &Setting) -> Self {
        Self::NotOneValue { name: setting.name(), expected: (setting.form)().description }
    }
}
