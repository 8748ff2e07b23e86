//! `ttl-rules`: words such as `shop:session: default=30m max=2h jitter=10% keep`.

use toml_edit::Value;

use crate::syntax::{BadValue, Form, Syntax};

const MAX_RULES: usize = 256;
const UNITS: [(&str, u64); 5] =
    [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];
const LONGEST_MS: u64 = 3650 * UNITS[0].1;

/// Times are in milliseconds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TtlRule {
    /// A glob pattern that a key must start with.
    pub prefix: String,
    pub default: Option<u64>,
    pub max: Option<u64>,
    pub jitter_percent: u8,
    pub keep: bool,
}

impl TtlRule {
    fn set(&mut self, option: &str) -> Result<(), BadValue> {
        match option.to_ascii_lowercase().split_once('=') {
            None => self.keep = true,
            Some(("default", time)) => self.default = Some(parse_time(time)?),
            Some(("max", time)) => self.max = Some(parse_time(time)?),
            Some(("jitter", share)) => {
                let percent = share.strip_suffix('%').and_then(|digits| digits.parse().ok());
                self.jitter_percent = percent
                    .filter(|percent| (1..100).contains(percent))
                    .ok_or(BadValue::Other("jitter must be a percentage from 1% to 99%"))?;
            }
            Some(_) => return Err(NO_OPTION),
        }
        Ok(())
    }

    fn options(&self) -> Vec<String> {
        let options = [
            self.default.map(|time| format!("default={}", show_time(time))),
            self.max.map(|time| format!("max={}", show_time(time))),
            (self.jitter_percent > 0).then(|| format!("jitter={}%", self.jitter_percent)),
            self.keep.then(|| "keep".to_owned()),
        ];
        options.into_iter().flatten().collect()
    }

    fn show(&self) -> String {
        format!("{} {}", self.prefix, self.options().join(" "))
    }
}

const NO_OPTION: BadValue = BadValue::Other(
    "each rule must be a prefix and then any of default=TIME, max=TIME, jitter=N% and keep",
);

fn parse_time(text: &str) -> Result<u64, BadValue> {
    let (digits, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let unit = UNITS.iter().find(|(name, _)| *name == if unit.is_empty() { "s" } else { unit });
    let time = unit.and_then(|(_, millis)| digits.parse::<u64>().ok()?.checked_mul(*millis));
    time.filter(|time| (1..=LONGEST_MS).contains(time)).ok_or(BadValue::Other(
        "a time must be a whole number of ms, s, m, h or d, from 1ms to 3650d",
    ))
}

fn show_time(millis: u64) -> String {
    let unit = UNITS.iter().find(|(_, size)| millis.is_multiple_of(*size));
    let (name, size) = unit.expect("the last unit is one");
    format!("{}{name}", millis / size)
}

pub(crate) struct Rules;

impl Syntax<Vec<TtlRule>> for Rules {
    fn form(&self) -> Form {
        let description =
            "prefixes, each followed by any of `default=30m`, `max=2h`, `jitter=10%` and `keep`";
        Form { list: true, ..Form::plain(description) }
    }

    fn parse(&self, text: &str) -> Result<Vec<TtlRule>, BadValue> {
        let mut rules: Vec<TtlRule> = Vec::new();
        for word in text.split_whitespace() {
            if word.eq_ignore_ascii_case("keep") || word.contains('=') {
                rules.last_mut().ok_or(NO_OPTION)?.set(word)?;
            } else if rules.iter().any(|rule| rule.prefix == word) {
                return Err(BadValue::Other("a prefix must have only one rule"));
            } else if rules.len() == MAX_RULES {
                return Err(BadValue::Other("there must be no more than 256 rules"));
            } else {
                rules.push(TtlRule { prefix: word.into(), ..TtlRule::default() });
            }
        }
        if rules.iter().any(|rule| rule.default.zip(rule.max).is_some_and(|(it, max)| it > max)) {
            return Err(BadValue::Other("a default TTL must not be over its maximum"));
        }
        if rules.iter().any(|rule| rule.options().is_empty()) { Err(NO_OPTION) } else { Ok(rules) }
    }

    fn show(&self, rules: &Vec<TtlRule>) -> String {
        Vec::from_iter(rules.iter().map(TtlRule::show)).join(" ")
    }

    fn to_toml(&self, rules: &Vec<TtlRule>) -> Value {
        rules.iter().map(TtlRule::show).collect()
    }
}
