//! Glob patterns: a pattern and a text, parted by a line feed.

use potsherd_keyspace::glob::matches;

pub(crate) fn run(input: &[u8]) {
    let mut parts = input.splitn(2, |byte| *byte == b'\n');
    let (Some(pattern), Some(text @ [_, ..])) = (parts.next(), parts.next()) else { return };
    let escaped = Vec::from_iter(text.iter().flat_map(|byte| [b'\\', *byte]));
    assert!(matches(&escaped, text));
    // A leading star must match just when some tail of the text matches the rest.
    let starred = matches(&[b"*", pattern].concat(), text);
    if text.len() < 100 && pattern.iter().any(|byte| *byte != b'*') {
        assert_eq!(starred, (0..text.len()).any(|skipped| matches(pattern, &text[skipped..])));
    }
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    ["h[a-e]l*o?\nhallo!", "[^\\]x]*\\*\nab*", "a*b*c\naxxbyyc"].map(Vec::from).into()
}
