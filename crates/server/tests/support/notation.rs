//! One-line text for commands and replies. `transcripts/README.md` describes it.

use potsherd_harness::Value;

/// A byte repeated this often is written as `<count*byte>`.
const LONG_RUN: usize = 20;

/// Splits a command into its arguments.
pub(crate) fn words(line: &str) -> Vec<Vec<u8>> {
    let mut words = Vec::new();
    let mut rest = line.trim_start();
    while !rest.is_empty() {
        let quoted = rest.starts_with('"');
        let end = if quoted { '"' } else { ' ' };
        rest = &rest[usize::from(quoted)..];
        let mut word = Vec::new();
        while !rest.is_empty() && !rest.starts_with(end) {
            let (bytes, after) = run(rest).unwrap_or_else(|| character(rest));
            word.extend(bytes);
            rest = after;
        }
        words.push(word);
        rest = rest.strip_prefix(end).unwrap_or(rest).trim_start();
    }
    words
}

fn run(text: &str) -> Option<(Vec<u8>, &str)> {
    let (count, rest) = text.strip_prefix('<')?.split_once('*')?;
    let count = count.parse().ok()?;
    let (bytes, rest) = character(rest);
    Some((bytes.repeat(count), rest.strip_prefix('>')?))
}

fn character(text: &str) -> (Vec<u8>, &str) {
    let (bytes, length) = match text.as_bytes() {
        [b'\\', b'x', ..] => (vec![u8::from_str_radix(&text[2..4], 16).expect("hex digits")], 4),
        [b'\\', b'n', ..] => (vec![b'\n'], 2),
        [b'\\', b'r', ..] => (vec![b'\r'], 2),
        [b'\\', b't', ..] => (vec![b'\t'], 2),
        [b'\\', escaped, ..] => (vec![*escaped], 2),
        bytes => {
            let length = text.ceil_char_boundary(1);
            (bytes[..length].to_vec(), length)
        }
    };
    (bytes, &text[length..])
}

pub(crate) fn render(reply: &Value) -> String {
    let list = |items: &[Value]| items.iter().map(render).collect::<Vec<_>>().join(", ");
    let map = |pairs: &[(Value, Value)]| {
        let pairs = pairs.iter().map(|(key, value)| format!("{}: {}", render(key), render(value)));
        format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
    };
    match reply {
        Value::Simple(text) => format!("+{}", bare(text)),
        Value::Error(text) => format!("-{}", bare(text)),
        Value::Integer(number) => number.to_string(),
        Value::Bulk(bytes) => quoted(bytes),
        Value::Array(items) => format!("[{}]", list(items)),
        Value::NullBulk => "nil".into(),
        Value::NullArray => "nil-array".into(),
        Value::Null => "null".into(),
        Value::Boolean(truth) => truth.to_string(),
        Value::Double(number) => format!("double({number})"),
        Value::BigNumber(digits) => format!("big({digits})"),
        Value::BulkError(bytes) => format!("-{}", quoted(bytes)),
        Value::Verbatim { format, text } => format!("{format}{}", quoted(text)),
        Value::Map(pairs) => map(pairs),
        Value::Set(items) => format!("set[{}]", list(items)),
        Value::Push(items) => format!("push[{}]", list(items)),
        Value::Attributed { attributes, value } => {
            format!("|{} {}", map(attributes), render(value))
        }
    }
}

fn quoted(bytes: &[u8]) -> String {
    format!("\"{}\"", escaped(bytes))
}

/// Editors trim a space at the end of a line, so that one is spelled out.
fn bare(text: &str) -> String {
    let text = escaped(text.as_bytes());
    text.strip_suffix(' ').map(|start| format!("{start}\\x20")).unwrap_or(text)
}

fn escaped(bytes: &[u8]) -> String {
    let spell = |run: &[u8]| {
        let byte = if run[0] == b'\'' { "'".into() } else { run[0].escape_ascii().to_string() };
        if run.len() < LONG_RUN {
            byte.repeat(run.len())
        } else {
            format!("<{}*{byte}>", run.len())
        }
    };
    bytes.chunk_by(|a, b| a == b).map(spell).collect()
}

/// Sorts every map, and every array that holds no other array.
pub(crate) fn sorted(mut reply: Value) -> Value {
    match &mut reply {
        Value::Map(pairs) => pairs.sort_by_cached_key(|(key, _)| render(key)),
        Value::Array(items) | Value::Set(items) => {
            if items.iter().any(|item| item.as_items().is_some()) {
                *items = items.drain(..).map(sorted).collect();
            } else {
                items.sort_by_cached_key(render);
            }
        }
        _ => {}
    }
    reply
}

/// Whether `text` fits `pattern`, where `<*>` is any text and `<1..5>` an integer in that range.
pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    if let Some(rest) = pattern.strip_prefix("<*>") {
        return (0..=text.len()).any(|skip| text.get(skip..).is_some_and(|t| matches(rest, t)));
    }
    if let Some((low, high, rest)) = range(pattern) {
        let length = text.bytes().take_while(|byte| matches!(byte, b'-' | b'0'..=b'9')).count();
        let (digits, text) = text.split_at(length);
        return digits.parse().is_ok_and(|n: i64| (low..=high).contains(&n)) && matches(rest, text);
    }
    let first = pattern.ceil_char_boundary(1);
    match pattern[first..].find('<') {
        Some(next) => {
            let (literal, rest) = pattern.split_at(first + next);
            text.strip_prefix(literal).is_some_and(|text| matches(rest, text))
        }
        None => pattern == text,
    }
}

fn range(pattern: &str) -> Option<(i64, i64, &str)> {
    let (range, rest) = pattern.strip_prefix('<')?.split_once('>')?;
    let (low, high) = range.split_once("..")?;
    let high = if high.is_empty() { i64::MAX } else { high.parse().ok()? };
    Some((low.parse().ok()?, high, rest))
}
