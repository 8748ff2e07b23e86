//! How values are spelled: numbers, sizes, switches and text.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use toml_edit::Value;

const KB: u64 = 1 << 10;
pub(crate) const MB: u64 = 1 << 20;
pub(crate) const GB: u64 = 1 << 30;

/// Why a value was refused, in Redis's words where it has them. It never quotes the value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BadValue {
    #[error("argument couldn't be parsed into an integer")]
    NotAnInteger,
    #[error("argument must be between {min} and {max} inclusive")]
    OutOfRange { min: i128, max: i128 },
    #[error("argument must be a memory value")]
    NotASize,
    #[error("argument must be 'yes' or 'no'")]
    NotYesOrNo,
    #[error("argument(s) must be one of the following: {}", .0.join(", "))]
    NotOneOf(&'static [&'static str]),
    #[error("argument must be one or more IP addresses")]
    NotAddresses,
    #[error("argument must be UTF-8 text")]
    NotUtf8,
    #[error("{0}")]
    Other(&'static str),
    #[error("argument must be '{word}': {because}")]
    Unsupported { word: &'static str, because: &'static str },
}

/// What a setting takes.
#[derive(Default)]
pub(crate) struct Form {
    /// For people, with literal values in backticks.
    pub(crate) description: String,
    /// Several words after a flag, or an array in a file.
    pub(crate) list: bool,
    /// A string in a file, because TOML would make `0o660` or `1_000` into other digits.
    pub(crate) quoted: bool,
    /// Kept out of messages and rewritten files.
    pub(crate) secret: bool,
}

impl Form {
    pub(crate) fn plain(description: impl Into<String>) -> Self {
        Self { description: description.into(), ..Self::default() }
    }
}

/// The text form of values of type `T`, shared by files, flags and CONFIG.
pub(crate) trait Syntax<T> {
    fn form(&self) -> Form;

    fn parse(&self, text: &str) -> Result<T, BadValue>;

    /// The same, for text that may give only a part of the value.
    fn amend(&self, _current: &T, text: &str) -> Result<T, BadValue> {
        self.parse(text)
    }

    /// The value as CONFIG GET prints it.
    fn show(&self, value: &T) -> String;

    fn to_toml(&self, value: &T) -> Value {
        self.show(value).into()
    }
}

fn within<N: Copy + PartialOrd + Into<i128>>(
    range: &RangeInclusive<N>,
    number: N,
) -> Result<N, BadValue> {
    let (min, max) = ((*range.start()).into(), (*range.end()).into());
    if range.contains(&number) { Ok(number) } else { Err(BadValue::OutOfRange { min, max }) }
}

pub(crate) struct Integer(pub(crate) RangeInclusive<i64>);

impl<T: Copy + Display + TryFrom<i64> + TryInto<i64>> Syntax<T> for Integer {
    fn form(&self) -> Form {
        Form::plain(format!("{} to {}", self.0.start(), self.0.end()))
    }

    fn parse(&self, text: &str) -> Result<T, BadValue> {
        // Redis takes neither `+5` nor `05`.
        let number = text.parse::<i64>().ok().filter(|number| number.to_string() == text);
        let number = within(&self.0, number.ok_or(BadValue::NotAnInteger)?)?;
        T::try_from(number).map_err(|_| BadValue::NotAnInteger)
    }

    fn show(&self, value: &T) -> String {
        value.to_string()
    }

    fn to_toml(&self, value: &T) -> Value {
        (*value).try_into().map_or_else(|_| value.to_string().into(), Value::from)
    }
}

/// An integer that is moved into `min..=max` rather than refused.
pub(crate) struct Clamped {
    pub(crate) accepted: Integer,
    pub(crate) min: u32,
    pub(crate) max: u32,
}

impl Syntax<u32> for Clamped {
    fn form(&self) -> Form {
        Form::plain(format!("a number, brought within {} to {}", self.min, self.max))
    }

    fn parse(&self, text: &str) -> Result<u32, BadValue> {
        self.accepted.parse(text).map(|number: u32| number.clamp(self.min, self.max))
    }

    fn show(&self, value: &u32) -> String {
        self.accepted.show(value)
    }

    fn to_toml(&self, value: &u32) -> Value {
        self.accepted.to_toml(value)
    }
}

/// A number of bytes, with one of Redis's units or none.
pub(crate) struct Memory(pub(crate) RangeInclusive<u64>);

/// A size is written in the first unit that divides it.
const UNITS: [(&str, u64); 8] = [
    ("gb", GB),
    ("mb", MB),
    ("g", 1_000_000_000),
    ("m", 1_000_000),
    ("kb", KB),
    ("k", 1_000),
    ("", 1),
    ("b", 1),
];

fn with_unit(bytes: u64) -> String {
    match UNITS.iter().find(|(_, size)| bytes >= *size && bytes.is_multiple_of(*size)) {
        Some((unit, size)) => format!("{}{unit}", bytes / size),
        None => bytes.to_string(),
    }
}

impl Syntax<u64> for Memory {
    fn form(&self) -> Form {
        match self.0.clone().into_inner() {
            (0, u64::MAX) => Form::plain("a size such as `256mb`"),
            (min, max) => Form::plain(format!("`{}` to `{}`", with_unit(min), with_unit(max))),
        }
    }

    fn parse(&self, text: &str) -> Result<u64, BadValue> {
        let digits = text.bytes().take_while(u8::is_ascii_digit).count();
        let (count, unit) = text.split_at(digits);
        let size = UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit));
        let bytes = size.and_then(|(_, size)| count.parse::<u64>().ok()?.checked_mul(*size));
        within(&self.0, bytes.ok_or(BadValue::NotASize)?)
    }

    fn show(&self, value: &u64) -> String {
        value.to_string()
    }

    fn to_toml(&self, value: &u64) -> Value {
        let text = with_unit(*value);
        text.parse::<i64>().map_or_else(|_| text.into(), Value::from)
    }
}

pub(crate) struct YesNo;

impl Syntax<bool> for YesNo {
    fn form(&self) -> Form {
        Form::plain("`yes`, `no`")
    }

    fn parse(&self, text: &str) -> Result<bool, BadValue> {
        match text.to_ascii_lowercase().as_str() {
            "yes" => Ok(true),
            "no" => Ok(false),
            _ => Err(BadValue::NotYesOrNo),
        }
    }

    fn show(&self, value: &bool) -> String {
        if *value { "yes" } else { "no" }.to_owned()
    }
}

pub(crate) enum Text {
    Plain,
    Secret,
}

impl Syntax<String> for Text {
    fn form(&self) -> Form {
        let secret = matches!(self, Self::Secret);
        Form { secret, quoted: secret, ..Form::plain("text") }
    }

    fn parse(&self, text: &str) -> Result<String, BadValue> {
        Ok(text.to_owned())
    }

    fn show(&self, value: &String) -> String {
        value.clone()
    }
}

/// A file's path, or nothing for none. The server works in `dir`, so a relative one starts there.
pub(crate) struct OptionalPath;

impl Syntax<Option<PathBuf>> for OptionalPath {
    fn form(&self) -> Form {
        Form::plain("a path")
    }

    fn parse(&self, text: &str) -> Result<Option<PathBuf>, BadValue> {
        Ok((!text.is_empty()).then(|| text.into()))
    }

    fn show(&self, value: &Option<PathBuf>) -> String {
        value.as_ref().map(|path| path.display().to_string()).unwrap_or_default()
    }
}

/// Only start-up looks for it, since a relative one means something else once the server is in it.
pub(crate) struct Folder;

impl Syntax<PathBuf> for Folder {
    fn form(&self) -> Form {
        Form::plain("a folder")
    }

    fn parse(&self, text: &str) -> Result<PathBuf, BadValue> {
        Ok(text.into())
    }

    fn show(&self, value: &PathBuf) -> String {
        std::path::absolute(value).as_ref().unwrap_or(value).display().to_string()
    }

    fn to_toml(&self, value: &PathBuf) -> Value {
        value.display().to_string().into()
    }
}

/// A Redis setting of which the server honours just one value.
pub(crate) struct Only {
    pub(crate) word: &'static str,
    pub(crate) because: &'static str,
}

impl Syntax<()> for Only {
    fn form(&self) -> Form {
        Form::plain(format!("only `{:?}`", self.word))
    }

    fn parse(&self, text: &str) -> Result<(), BadValue> {
        let refusal = BadValue::Unsupported { word: self.word, because: self.because };
        text.eq_ignore_ascii_case(self.word).then_some(()).ok_or(refusal)
    }

    fn show(&self, (): &()) -> String {
        self.word.to_owned()
    }
}
