//! Redis's glob patterns: `*`, `?`, `[a-z]`, `[^a]` and `\`.

/// Takes at most `pattern.len() * text.len()` steps, and no memory: on a mismatch only the latest
/// star needs to take more.
pub fn matches(mut pattern: &[u8], mut text: &[u8]) -> bool {
    if text.is_empty() {
        return matches!(pattern, [] | [b'*']);
    }
    let mut after_star: Option<(&[u8], &[u8])> = None;
    while let [byte, rest @ ..] = text {
        match pattern {
            [b'*'] => return true,
            [b'*', tail @ ..] => (pattern, after_star) = (tail, Some((tail, text))),
            _ => match (match_one(pattern, *byte), &mut after_star) {
                (Some(tail), _) => (pattern, text) = (tail, rest),
                (None, Some((tail, resume))) => {
                    *resume = &resume[1..];
                    (pattern, text) = (tail, resume);
                }
                (None, None) => return false,
            },
        }
    }
    pattern.iter().all(|byte| *byte == b'*')
}

/// Matches the pattern's first element against one byte, and returns the rest of the pattern.
fn match_one(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    match pattern {
        [] => None,
        [b'?', tail @ ..] => Some(tail),
        [b'[', b'^', class @ ..] => Some(search_class(class, byte)).filter(|r| !r.0).map(|r| r.1),
        [b'[', class @ ..] => Some(search_class(class, byte)).filter(|r| r.0).map(|r| r.1),
        [b'\\', literal, tail @ ..] | [literal, tail @ ..] => (*literal == byte).then_some(tail),
    }
}

/// Whether a class holds the byte, and what follows it. The pattern's end also closes a class.
fn search_class(mut class: &[u8], byte: u8) -> (bool, &[u8]) {
    let mut found = false;
    loop {
        let (low, high, tail) = match class {
            [] => return (found, class),
            [b']', tail @ ..] => return (found, tail),
            [b'\\', literal, tail @ ..] => (literal, literal, tail),
            [from, b'-', to, tail @ ..] => (from.min(to), from.max(to), tail),
            [literal, tail @ ..] => (literal, literal, tail),
        };
        found |= (*low..=*high).contains(&byte);
        class = tail;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn classes_and_escapes() {
        for (pattern, text, expected) in [
            ("h[ae]llo", "hallo", true),
            ("h[^e]llo", "hello", false),
            ("[z-a]", "m", true),
            ("[\\]]", "]", true),
            ("[ab", "b", true),
            ("[]", "a", false),
            ("\\*", "a", false),
            ("a\\", "a\\", true),
        ] {
            assert_eq!(matches(pattern.as_bytes(), text.as_bytes()), expected, "{pattern}");
        }
    }

    #[test]
    fn many_stars_do_not_blow_up() {
        assert!(!matches(("a*".repeat(50_000) + "b").as_bytes(), &[b'a'; 100_000]));
    }

    fn by_definition(pattern: &[u8], text: &[u8]) -> bool {
        match (pattern, text) {
            ([b'*', tail @ ..], _) => (0..=text.len()).any(|at| by_definition(tail, &text[at..])),
            ([a, tail @ ..], [b, rest @ ..]) => (a == b || *a == b'?') && by_definition(tail, rest),
            _ => pattern.is_empty() && text.is_empty(),
        }
    }

    proptest! {
        #[test]
        fn agrees_with_the_definition(pattern in "[ab*?]{0,7}", text in "[ab]{1,8}") {
            let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
            prop_assert_eq!(matches(pattern, text), by_definition(pattern, text));
        }
    }
}
