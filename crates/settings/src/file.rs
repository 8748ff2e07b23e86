//! Reading the TOML file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use toml_edit::{Document, DocumentMut, Item, Key, TomlError, Value};

use crate::error::{Origin, Problem, StartError};
use crate::setting::Setting;
use crate::syntax::{Syntax, YesNo};
use crate::table::Settings;

pub(crate) const MAX_BYTES: usize = 1 << 20;

/// A wrong path may lead to a snapshot or a device, so only so many mebibytes are read.
pub fn read_file(file: &Path, most_mib: usize) -> io::Result<Vec<u8>> {
    let (mut bytes, most) = (Vec::new(), most_mib << 20);
    if File::open(file)?.take(most as u64 + 1).read_to_end(&mut bytes)? > most {
        return Err(io::Error::other(format!("it is larger than {most_mib} MiB")));
    }
    Ok(bytes)
}

pub(crate) fn read(file: &Path) -> Result<Vec<u8>, StartError> {
    read_file(file, MAX_BYTES >> 20)
        .map_err(|reason| StartError::Unreadable { file: file.to_owned(), reason })
}

/// Applies the settings in `file`, and returns it for editing.
pub(crate) fn load(file: &Path, settings: &mut Settings) -> Result<DocumentMut, StartError> {
    let bytes = read(file)?;
    let line_at = |offset: usize| bytes.iter().take(offset).filter(|byte| **byte == b'\n').count();
    let origin = |index: usize| Origin::Line { file: file.to_owned(), line: index + 1 };

    let text = str::from_utf8(&bytes)
        .map_err(|error| origin(line_at(error.valid_up_to())).error(Problem::Encoding))?;
    let document = Document::parse(text).map_err(|error| {
        let index = line_at(error.span().map_or(0, |span| span.start));
        origin(index).error(explain(&error, text.lines().nth(index).unwrap_or_default()))
    })?;

    let mut seen = Vec::new();
    for (key, item) in document.iter() {
        let refuse = |problem| {
            let span = document.key(key).and_then(Key::span);
            origin(line_at(span.map_or(0, |span| span.start))).error(problem)
        };
        let name = apply(key, item, settings).map_err(refuse)?;
        // TOML itself lets an alias or another letter case through.
        if seen.contains(&name) {
            return Err(refuse(Problem::Repeated(name)));
        }
        seen.push(name);
    }
    Ok(document.into_mut())
}

/// Applies one entry and returns the setting's own name.
fn apply(key: &str, item: &Item, settings: &mut Settings) -> Result<&'static str, Problem> {
    let value = item.as_value().filter(|value| !value.is_inline_table());
    let value = value.ok_or_else(|| Problem::Section(key.to_owned()))?;
    let setting = Setting::find(key).ok_or_else(|| Problem::unknown(key))?;
    let name = setting.name();
    let words = match value {
        _ if (setting.form)().quoted && !value.is_str() => return Err(Problem::Unquoted(name)),
        Value::Array(items) if (setting.form)().list => items.iter().map(word).collect(),
        single => word(single).map(|word| vec![word]),
    };
    let words: Vec<String> = words.ok_or_else(|| Problem::not_one_value(setting))?;
    (setting.set)(settings, &words.join(" ")).map_err(|why| Problem::bad_value(setting, why))?;
    Ok(name)
}

fn word(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.value().clone()),
        Value::Integer(number) => Some(number.value().to_string()),
        Value::Boolean(switch) => Some(YesNo.show(switch.value())),
        _ => None,
    }
}

/// Words a syntax error on `line` without quoting that line, as the parser's own display would.
fn explain(error: &TomlError, line: &str) -> Problem {
    let line = line.trim_start_matches('\u{feff}').trim();
    let name_end = line.find(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_');
    let (name, rest) = line.split_at(name_end.unwrap_or(line.len()));
    let value = rest.trim_ascii_start().strip_prefix('=').map(str::trim_start);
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
