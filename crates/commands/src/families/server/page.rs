//! One section of INFO, kept as fields so that it can also be given as metrics.

use std::fmt::{self, Display};

use super::memory::ratio;

pub(crate) enum Reading {
    /// A gauge if it is a number. Other text is no metric.
    Plain(String),
    /// It only rises, until the statistics are reset.
    Count(String),
    /// One of a few words.
    State(String),
    /// A number that metrics can do without, such as one worked out from others.
    Aside(String),
}

impl Reading {
    pub(crate) fn plain(value: impl Display) -> Self {
        Self::Plain(value.to_string())
    }

    pub(super) fn count(value: impl Display) -> Self {
        Self::Count(value.to_string())
    }
}

impl Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Plain(text) | Self::Count(text) | Self::State(text) | Self::Aside(text)) = self;
        f.write_str(&text.replace(['\r', '\n'], " "))
    }
}

pub(super) enum Field {
    Single(String, Reading),
    /// In INFO, `<prefix><subject>:name=value,...`. In metrics, the subject is a label.
    Row {
        prefix: &'static str,
        label: &'static str,
        subject: String,
        readings: Vec<(&'static str, Reading)>,
    },
}

pub struct Page {
    pub(super) title: &'static str,
    pub(super) fields: Vec<Field>,
}

impl Page {
    pub(super) fn new(title: &'static str) -> Self {
        Self { title, fields: Vec::new() }
    }

    pub(crate) fn field(&mut self, name: impl Display, value: impl Display) {
        self.add(name, Reading::plain(value));
    }

    pub(crate) fn count(&mut self, name: impl Display, value: impl Display) {
        self.add(name, Reading::count(value));
    }

    pub(crate) fn state(&mut self, name: impl Display, value: impl Display) {
        self.add(name, Reading::State(value.to_string()));
    }

    pub(crate) fn aside(&mut self, name: impl Display, value: impl Display) {
        self.add(name, Reading::Aside(value.to_string()));
    }

    pub(crate) fn bytes(&mut self, name: &str, bytes: usize) {
        self.field(name, bytes);
        let human = match bytes.max(1).ilog2() / 10 {
            0 => format!("{bytes}B"),
            power => {
                let unit = ['K', 'M', 'G', 'T', 'P', 'E'][power as usize - 1];
                format!("{:.2}{unit}", ratio(bytes, 1 << (10 * power)))
            }
        };
        self.aside(format_args!("{name}_human"), human);
    }

    pub(crate) fn row(
        &mut self,
        (prefix, label): (&'static str, &'static str),
        subject: impl Display,
        readings: impl Into<Vec<(&'static str, Reading)>>,
    ) {
        let (subject, readings) = (subject.to_string(), readings.into());
        self.fields.push(Field::Row { prefix, label, subject, readings });
    }

    fn add(&mut self, name: impl Display, reading: Reading) {
        self.fields.push(Field::Single(name.to_string(), reading));
    }
}

impl Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "# {}\r\n", self.title)?;
        self.fields.iter().try_for_each(|field| match field {
            Field::Single(name, reading) => write!(f, "{name}:{reading}\r\n"),
            Field::Row { prefix, subject, readings, .. } => {
                let pairs = readings.iter().map(|(name, reading)| format!("{name}={reading}"));
                write!(f, "{prefix}{subject}:{}\r\n", pairs.collect::<Vec<_>>().join(","))
            }
        })
    }
}
