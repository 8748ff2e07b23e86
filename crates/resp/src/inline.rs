//! Requests typed as one line of words, with shell-like quotes.

use crate::ProtocolError::{self, UnbalancedQuotes};

pub fn split_words(mut line: &[u8]) -> Result<Vec<Vec<u8>>, ProtocolError> {
    let mut words = Vec::new();
    while let Some(start) = line.iter().position(|byte| !is_space(*byte)) {
        line = &line[start..];
        let bare = line.iter().position(|byte| b" \t\r\n\"'".contains(byte)).unwrap_or(line.len());
        let mut word = line[..bare].to_vec();
        line = &line[bare..];
        if let [quote @ (b'"' | b'\''), rest @ ..] = line {
            line = unquote(*quote, rest, &mut word)?;
        }
        words.push(word);
    }
    Ok(words)
}

/// Appends the quoted text to `word`, and returns what follows the closing quote.
fn unquote<'a>(
    quote: u8,
    mut text: &'a [u8],
    word: &mut Vec<u8>,
) -> Result<&'a [u8], ProtocolError> {
    loop {
        let (byte, rest) = match text {
            [] => return Err(UnbalancedQuotes),
            [b'\\', b'\'', rest @ ..] => (b'\'', rest),
            [b'\\', escape, rest @ ..] if quote == b'"' => unescape(*escape, rest),
            [byte, rest @ ..] if *byte == quote => {
                let ends_word = rest.first().is_none_or(|next| is_space(*next));
                return if ends_word { Ok(rest) } else { Err(UnbalancedQuotes) };
            }
            [byte, rest @ ..] => (*byte, rest),
        };
        word.push(byte);
        text = rest;
    }
}

fn unescape(escape: u8, rest: &[u8]) -> (u8, &[u8]) {
    let hex = |at: usize| char::from(*rest.get(at)?).to_digit(16);
    match (escape, hex(0), hex(1)) {
        (b'x', Some(high), Some(low)) => ((high * 16 + low) as u8, &rest[2..]),
        (b'n', ..) => (b'\n', rest),
        (b'r', ..) => (b'\r', rest),
        (b't', ..) => (b'\t', rest),
        (b'b', ..) => (0x08, rest),
        (b'a', ..) => (0x07, rest),
        _ => (escape, rest),
    }
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_escapes() {
        let words = split_words(br#"  echo a"b c" 'it\'s\n' "\x41\xzz\t" "" "#).unwrap();
        assert_eq!(words, [&b"echo"[..], b"ab c", b"it's\\n", b"Axzz\t", b""]);
    }

    #[test]
    fn a_quote_must_close_and_end_its_word() {
        for line in [&br#"echo "a"#[..], br#"echo "a"b"#, b"echo 'a", br#"echo "a\"#] {
            assert_eq!(split_words(line), Err(UnbalancedQuotes));
        }
    }
}
