//! Reading the TOML file.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use toml::{Spanned, Value};

use crate::error::{Origin, Problem, StartError};
use crate::setting::Setting;
use crate::syntax::{Syntax, YesNo};
use crate::table::Settings;

#[derive(Deserialize)]
#[serde(transparent)]
struct Document {
    entries: BTreeMap<Spanned<String>, Value>,
}

/// Applies the settings in `file` and returns its text.
pub(crate) fn load(file: &Path, settings: &mut Settings) -> Result<String, StartError> {
    let text = std::fs::read_to_string(file)
        .map_err(|reason| StartError::Unreadable { file: file.to_owned(), reason })?;
    let line_at = |offset: usize| text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
    let origin = |index: usize| Origin::Line { file: file.to_owned(), line: index + 1 };

    let document: Document = toml::from_str(&text).map_err(|error| {
        let index = line_at(error.span().map_or(0, |span| span.start));
        origin(index).error(explain(&error, text.lines().nth(index).unwrap_or_default()))
    })?;
    let mut entries = Vec::from_iter(document.entries);
    entries.sort_by_key(|(key, _)| key.span().start);

    let mut seen = Vec::new();
    for (key, value) in entries {
        let origin = origin(line_at(key.span().start));
        let name =
            apply(key.get_ref(), &value, settings).map_err(|problem| origin.error(problem))?;
        // TOML itself lets an alias or another letter case through.
        if seen.contains(&name) {
            return Err(origin.error(Problem::Repeated(name)));
        }
        seen.push(name);
    }
    Ok(text)
}

/// Applies one entry and returns the setting's own name.
fn apply(key: &str, value: &Value, settings: &mut Settings) -> Result<&'static str, Problem> {
    if value.is_table() {
        return Err(Problem::Section(key.to_owned()));
    }
    let setting = Setting::find(key).ok_or_else(|| Problem::unknown(key))?;
    let name = setting.name();
    let words = match value {
        _ if (setting.form)().quoted && !value.is_str() => return Err(Problem::Unquoted(name)),
        Value::Array(items) if (setting.form)().list => items.iter().map(word).collect(),
        single => word(single).map(|word| vec![word]),
    };
    let words: Vec<String> = words.ok_or_else(|| Problem::not_one_value(setting))?;
    (setting.set)(settings, &words.join(" ")).map_err(|reason| Problem::Value { name, reason })?;
    Ok(name)
}

fn word(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Integer(number) => Some(number.to_string()),
        Value::Boolean(switch) => Some(YesNo.show(switch)),
        _ => None,
    }
}

/// Words a syntax error on `line` without quoting that line, as the parser's own display would.
fn explain(error: &toml::de::Error, line: &str) -> Problem {
    let line = line.trim_start_matches('\u{feff}').trim();
    let name_end = line.find(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_');
    let (name, rest) = line.split_at(name_end.unwrap_or(line.len()));
    let value = rest.trim_start().strip_prefix('=').map(str::trim_start);
    match (Setting::find(name), value) {
        (_, None) if !name.is_empty() && rest.starts_with([' ', '\t']) => Problem::RedisConf,
        (Some(setting), _) if error.message().starts_with("duplicate key") => {
            Problem::Repeated(setting.name())
        }
        (Some(setting), Some(value)) if !value.starts_with(['"', '\'', '[']) => {
            Problem::Unquoted(setting.name())
        }
        _ => Problem::Toml(error.message().to_owned()),
    }
}
