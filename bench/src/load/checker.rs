//! Checks a pipeline's replies as they arrive, however they are split, without keeping them.

use super::template::{Shape, Stamp, Template, Wildcard};

const EXCERPT_LEN: usize = 80;

#[derive(Debug, thiserror::Error)]
#[error("wrong reply: expected {expected}, got {got}")]
pub struct Mismatch {
    expected: String,
    got: String,
}

impl Mismatch {
    /// Shows both sides from the start of the line where they part.
    #[cold]
    fn between(expected: &[u8], got: &[u8]) -> Self {
        let common = expected.iter().zip(got).take_while(|(a, b)| a == b).count();
        let line = got[..common].iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        let start = line.max(common.saturating_sub(EXCERPT_LEN / 2));
        Self { expected: excerpt(&expected[start..]), got: excerpt(&got[start..]) }
    }
}

fn excerpt(bytes: &[u8]) -> String {
    format!("\"{}\"", bytes[..bytes.len().min(EXCERPT_LEN)].escape_ascii())
}

#[derive(Debug, Default)]
pub(super) struct Checker {
    expected: Vec<u8>,
    wildcards: Vec<Wildcard>,
    bytes_matched: usize,
    wildcards_matched: usize,
    open_wildcard: Option<ShapeMatcher>,
}

impl Checker {
    /// Starts a new pipeline, keeping the buffers.
    pub(super) fn clear(&mut self) {
        self.expected.clear();
        self.wildcards.clear();
        self.bytes_matched = 0;
        self.wildcards_matched = 0;
    }

    #[inline]
    pub(super) fn expect(&mut self, reply: &Template, stamps: &[Stamp]) {
        reply.place_wildcards(self.expected.len(), &mut self.wildcards);
        reply.render(stamps, &mut self.expected);
    }

    /// Whether every expected reply has arrived.
    pub(super) fn is_satisfied(&self) -> bool {
        self.bytes_matched == self.expected.len() && self.wildcards_matched == self.wildcards.len()
    }

    pub(super) fn check(&mut self, mut input: &[u8]) -> Result<(), Mismatch> {
        while !input.is_empty() {
            let used = match self.wildcards.get(self.wildcards_matched) {
                Some(next) if next.offset == self.bytes_matched => {
                    self.match_shape(next.shape, input)?
                }
                Some(next) => self.match_bytes(next.offset, input)?,
                None => self.match_bytes(self.expected.len(), input)?,
            };
            input = &input[used..];
        }
        Ok(())
    }

    fn match_bytes(&mut self, end: usize, input: &[u8]) -> Result<usize, Mismatch> {
        let expected = &self.expected[self.bytes_matched..end];
        let used = expected.len().min(input.len());
        if used == 0 || expected[..used] != input[..used] {
            return Err(Mismatch::between(expected, input));
        }
        self.bytes_matched += used;
        Ok(used)
    }

    fn match_shape(&mut self, shape: Shape, input: &[u8]) -> Result<usize, Mismatch> {
        let matcher = self.open_wildcard.get_or_insert_with(|| ShapeMatcher::new(shape));
        let used = matcher.advance(input).ok_or_else(|| Mismatch {
            expected: format!("any {shape:?} free of errors and nulls"),
            got: excerpt(input),
        })?;
        if matcher.values_left == 0 {
            self.open_wildcard = None;
            self.wildcards_matched += 1;
        }
        Ok(used)
    }
}

/// Walks over one reply.
#[derive(Debug)]
struct ShapeMatcher {
    values_left: usize,
    state: State,
}

#[derive(Clone, Copy, Debug)]
enum State {
    Type { required: Option<Shape> },
    Line,
    Length { of: Shape, so_far: usize },
    Body { bytes_left: usize },
}

impl ShapeMatcher {
    fn new(shape: Shape) -> Self {
        Self { values_left: 1, state: State::Type { required: Some(shape) } }
    }

    /// Returns how much of `input` belongs to the reply, or `None` if the reply is wrong.
    fn advance(&mut self, input: &[u8]) -> Option<usize> {
        let mut used = 0;
        while self.values_left > 0 && used < input.len() {
            if let State::Body { bytes_left: bytes_left @ 1.. } = &mut self.state {
                let skipped = (*bytes_left).min(input.len() - used);
                *bytes_left -= skipped;
                used += skipped;
            } else {
                self.state = self.after(input[used])?;
                used += 1;
            }
        }
        Some(used)
    }

    fn after(&mut self, byte: u8) -> Option<State> {
        Some(match (self.state, byte) {
            (State::Type { required: Some(Shape::Outcome) }, b'-' | b':') => State::Line,
            (State::Type { required: Some(shape) }, _) if byte != shape as u8 => return None,
            (State::Type { .. }, b':' | b'+' | b',') | (State::Body { .. }, b'\r') => State::Line,
            (State::Type { .. }, b'$') => State::Length { of: Shape::Bulk, so_far: 0 },
            (State::Type { .. }, b'*' | b'~') => State::Length { of: Shape::Array, so_far: 0 },
            (State::Type { .. }, b'%') => State::Length { of: Shape::Map, so_far: 0 },
            (State::Line, b'\n') => self.end_value(),
            (State::Line, _) | (State::Length { .. }, b'\r') => self.state,
            (State::Length { of, so_far }, b'0'..=b'9') => {
                let so_far = so_far.checked_mul(10)?.checked_add(usize::from(byte - b'0'))?;
                State::Length { of, so_far }
            }
            (State::Length { of: Shape::Bulk, so_far }, b'\n') => {
                State::Body { bytes_left: so_far }
            }
            (State::Length { of, so_far }, b'\n') => {
                let values = so_far.checked_mul(if of == Shape::Map { 2 } else { 1 })?;
                self.values_left = self.values_left.checked_add(values)?;
                self.end_value()
            }
            _ => return None,
        })
    }

    fn end_value(&mut self) -> State {
        self.values_left -= 1;
        State::Type { required: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO_VALUES: &str = "$8\r\nbaaaaaab\r\n$8\r\nbaaaaaac\r\n";

    fn expecting(replies: &[Template]) -> Checker {
        let mut checker = Checker::default();
        for (reply, number) in replies.iter().zip(1..) {
            checker.expect(reply, &[Stamp::new(number)]);
        }
        checker
    }

    fn two_values() -> [Template; 2] {
        [(); 2].map(|()| Template::bulk(Template::letters(0)))
    }

    fn assert_accepts(replies: &[Template], wire: &str) {
        for size in 1..=wire.len() {
            let mut checker = expecting(replies);
            for piece in wire.as_bytes().chunks(size) {
                assert!(!checker.is_satisfied(), "satisfied early, in pieces of {size}");
                checker.check(piece).unwrap();
            }
            assert!(checker.is_satisfied(), "unsatisfied, in pieces of {size}");
        }
    }

    fn assert_refuses(replies: &[Template], wire: &[u8]) {
        for size in 1..=wire.len() {
            let mut checker = expecting(replies);
            let outcome = wire.chunks(size).try_for_each(|piece| checker.check(piece));
            assert!(outcome.is_err(), "accepted {}", wire.escape_ascii());
        }
    }

    #[test]
    fn right_replies_pass_however_they_are_split() {
        assert_accepts(&two_values(), TWO_VALUES);
    }

    #[test]
    fn any_changed_byte_fails() {
        for index in 0..TWO_VALUES.len() {
            let mut wire = TWO_VALUES.as_bytes().to_vec();
            wire[index] ^= 1;
            assert_refuses(&two_values(), &wire);
        }
    }

    #[test]
    fn swapped_missing_and_surplus_replies_fail() {
        assert_refuses(&two_values(), b"$8\r\nbaaaaaac\r\n$8\r\nbaaaaaab\r\n");
        assert_refuses(&two_values(), b"$8\r\nbaaaaaab\r\n$-1\r\n");
        assert_refuses(&two_values(), format!("{TWO_VALUES}+OK\r\n").as_bytes());
    }

    #[test]
    fn a_mismatch_shows_the_wrong_line() {
        let error = expecting(&two_values()).check(b"$8\r\nbaaaaaab\r\n-OOM\r\n").unwrap_err();
        assert_eq!(
            error.to_string(),
            r#"wrong reply: expected "$8\r\nbaaaaaac\r\n", got "-OOM\r\n""#
        );
    }

    #[test]
    fn shapes_mix_with_exact_replies() {
        let replies = [
            Template::any(Shape::Integer),
            Template::any(Shape::Array),
            Template::array([Template::ok(), Template::any(Shape::Bulk), Template::integer(3)]),
            Template::any(Shape::Array),
        ];
        let wire = ":-12\r\n*3\r\n$0\r\n\r\n*1\r\n:1\r\n+OK\r\n\
                    *3\r\n+OK\r\n$10\r\n-ERR\r\n$-1\r\r\n:3\r\n*0\r\n";
        assert_accepts(&replies, wire);
        assert_accepts(&[Template::any(Shape::Map)], "%1\r\n+a\r\n~2\r\n,1.5\r\n:1\r\n");
    }

    #[test]
    fn a_shape_refuses_other_types_errors_and_nulls() {
        let wires = [
            ":1\r\n",
            "-ERR\r\n",
            "*-1\r\n",
            "*1\r\n$-1\r\n",
            "*1\r\n-ERR\r\n",
            "*1\r\n$1\r\nab\r\n",
        ];
        for wire in wires {
            assert_refuses(&[Template::any(Shape::Array)], wire.as_bytes());
        }
    }
}
