//! `cjson.decode`.

use mlua::{Error, Result, Table, Value};

use super::{ARRAY_MARK, Options};
use crate::libraries::Arguments;
use crate::run::MAX_DEPTH;

pub(super) fn decode(args: &Arguments, options: &Options) -> Result<Value> {
    let json = args.bytes(1)?;
    if json.first_chunk::<2>().is_some_and(|start| start.contains(&0)) {
        return Err(args.error("JSON parser does not support UTF-16 or UTF-32"));
    }
    let mark = options.marks_arrays.then(|| args.lua.create_table_from([(ARRAY_MARK, true)]));
    let mut decoder =
        Decoder { args, options, json: &json, at: 0, token_start: 0, mark: mark.transpose()? };
    let first = decoder.token()?;
    let value = args.run.allocate(args.lua, json.len(), || decoder.value(first, 0))?;
    match decoder.token()? {
        Token::End => Ok(value),
        other => Err(decoder.expected("the end", &other)),
    }
}

enum Token {
    Punctuation(u8),
    Scalar(Value),
    End,
    Invalid(&'static str),
}

struct Decoder<'a> {
    args: &'a Arguments<'a>,
    options: &'a Options,
    json: &'a [u8],
    at: usize,
    /// Where an error about the latest token points.
    token_start: usize,
    /// The metatable of arrays, if they get one.
    mark: Option<Table>,
}

impl Decoder<'_> {
    fn value(&mut self, first: Token, depth: usize) -> Result<Value> {
        match first {
            Token::Scalar(value) => Ok(value),
            Token::Punctuation(b'[' | b'{')
                if depth >= self.options.decode_depth.min(MAX_DEPTH) =>
            {
                let (depth, at) = (depth + 1, self.at);
                Err(self.args.error(format_args!(
                    "Found too many nested data structures ({depth}) at character {at}"
                )))
            }
            Token::Punctuation(b'[') => self.array(depth + 1).map(Value::Table),
            Token::Punctuation(b'{') => self.object(depth + 1).map(Value::Table),
            other => Err(self.expected("value", &other)),
        }
    }

    fn array(&mut self, depth: usize) -> Result<Table> {
        let (array, mut len) = (self.args.lua.create_table()?, 0);
        array.set_metatable(self.mark.clone())?;
        self.items(b']', "comma or array end", |decoder, first| {
            len += 1;
            array.raw_set(len, decoder.value(first, depth)?)
        })?;
        Ok(array)
    }

    fn object(&mut self, depth: usize) -> Result<Table> {
        let object = self.args.lua.create_table()?;
        self.items(b'}', "comma or object end", |decoder, first| {
            let Token::Scalar(key @ Value::String(_)) = first else {
                return Err(decoder.expected("object key string", &first));
            };
            match decoder.token()? {
                Token::Punctuation(b':') => {}
                other => return Err(decoder.expected("colon", &other)),
            }
            let first = decoder.token()?;
            object.raw_set(key, decoder.value(first, depth)?)
        })?;
        Ok(object)
    }

    /// Reads items between commas, as far as `close`. Each is given its first token.
    fn items(
        &mut self,
        close: u8,
        after_item: &str,
        mut item: impl FnMut(&mut Self, Token) -> Result<()>,
    ) -> Result<()> {
        let mut first = self.token()?;
        if matches!(first, Token::Punctuation(mark) if mark == close) {
            return Ok(());
        }
        loop {
            item(self, first)?;
            first = match self.token()? {
                Token::Punctuation(b',') => self.token()?,
                Token::Punctuation(mark) if mark == close => return Ok(()),
                other => return Err(self.expected(after_item, &other)),
            };
        }
    }

    fn token(&mut self) -> Result<Token> {
        self.args.run.spend(1)?;
        self.at += self.json[self.at..].iter().take_while(|byte| b" \t\r\n".contains(byte)).count();
        self.token_start = self.at;
        let rest = &self.json[self.at..];
        let starts_like = |word: &[u8]| rest.get(..3).is_some_and(|s| s.eq_ignore_ascii_case(word));
        let (token, len) = match rest {
            [] | [0, ..] => (Token::End, 0),
            [mark @ (b'{' | b'}' | b'[' | b']' | b':' | b','), ..] => {
                (Token::Punctuation(*mark), 1)
            }
            [b'"', ..] => return self.string(),
            [b'-' | b'0'..=b'9', ..] => self.number(rest),
            _ if rest.starts_with(b"true") => (Token::Scalar(Value::Boolean(true)), 4),
            _ if rest.starts_with(b"false") => (Token::Scalar(Value::Boolean(false)), 5),
            _ if rest.starts_with(b"null") => (Token::Scalar(Value::NULL), 4),
            [first, ..]
                if self.options.decodes_invalid
                    && (*first == b'+' || starts_like(b"inf") || starts_like(b"nan")) =>
            {
                self.number(rest)
            }
            _ => (Token::Invalid("invalid token"), 0),
        };
        self.at += len;
        Ok(token)
    }

    fn number(&self, text: &[u8]) -> (Token, usize) {
        let unsigned = text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text);
        let is_json =
            !matches!(unsigned, [b'0', b'0'..=b'9' | b'x' | b'X', ..] | [b'A'..=b'z', ..]);
        let parsed = match unsigned {
            _ if !is_json && !self.options.decodes_invalid => None,
            [b'0', b'x' | b'X', digits @ ..]
                if digits.first().is_some_and(u8::is_ascii_hexdigit) =>
            {
                let digits = digits.iter().map_while(|byte| char::from(*byte).to_digit(16));
                let (magnitude, len) = digits
                    .fold((0.0, 2), |(sum, len), digit| (sum * 16.0 + f64::from(digit), len + 1));
                let sign = if text[0] == b'-' { -1.0 } else { 1.0 };
                Some((sign * magnitude, len + text.len() - unsigned.len()))
            }
            _ => fast_float2::parse_partial(text).ok(),
        };
        match parsed {
            Some((number, len)) => (Token::Scalar(Value::Number(number)), len),
            None => (Token::Invalid("invalid number"), 0),
        }
    }

    fn string(&mut self) -> Result<Token> {
        let mut text = Vec::new();
        self.at += 1;
        let problem = loop {
            let rest = &self.json[self.at..];
            let (plain, rest) =
                rest.split_at(memchr::memchr3(b'"', b'\\', 0, rest).unwrap_or(rest.len()));
            self.at += plain.len();
            if let [b'"', ..] = rest {
                self.at += 1;
                let whole = if text.is_empty() { plain } else { &[&text, plain].concat() };
                return Ok(Token::Scalar(Value::String(self.args.lua.create_string(whole)?)));
            }
            text.extend_from_slice(plain);
            let (letter, len) = match rest {
                [b'\\', b'u', ..] => match unicode_escape(rest) {
                    Some(escape) => escape,
                    None => break "invalid unicode escape code",
                },
                [b'\\', same @ (b'"' | b'\\' | b'/'), ..] => (char::from(*same), 2),
                [b'\\', b'b', ..] => ('\x08', 2),
                [b'\\', b'f', ..] => ('\x0c', 2),
                [b'\\', b'n', ..] => ('\n', 2),
                [b'\\', b'r', ..] => ('\r', 2),
                [b'\\', b't', ..] => ('\t', 2),
                [b'\\', ..] => break "invalid escape code",
                _ => break "unexpected end of string",
            };
            text.extend(letter.encode_utf8(&mut [0; 4]).bytes());
            self.at += len;
        };
        self.token_start = self.at;
        Ok(Token::Invalid(problem))
    }

    fn expected(&self, wanted: &str, token: &Token) -> Error {
        let found = match token {
            Token::Punctuation(b'{') => "T_OBJ_BEGIN",
            Token::Punctuation(b'}') => "T_OBJ_END",
            Token::Punctuation(b'[') => "T_ARR_BEGIN",
            Token::Punctuation(b']') => "T_ARR_END",
            Token::Punctuation(b':') => "T_COLON",
            Token::Punctuation(_) => "T_COMMA",
            Token::Scalar(Value::String(_)) => "T_STRING",
            Token::Scalar(Value::Number(_)) => "T_NUMBER",
            Token::Scalar(Value::Boolean(_)) => "T_BOOLEAN",
            Token::Scalar(_) => "T_NULL",
            Token::End => "T_END",
            Token::Invalid(problem) => problem,
        };
        let at = self.token_start + 1;
        self.args.error(format_args!("Expected {wanted} but found {found} at character {at}"))
    }
}

/// The character that one `\uXXXX`, or a surrogate pair of them, stands for, and their length.
fn unicode_escape(text: &[u8]) -> Option<(char, usize)> {
    let unit = |escape: &[u8; 6]| {
        let mut digits = escape.strip_prefix(b"\\u")?.iter();
        digits.try_fold(0, |unit, byte| Some(unit << 4 | char::from(*byte).to_digit(16)? as u16))
    };
    let letter = char::decode_utf16(text.as_chunks().0.iter().map_while(unit)).next()?.ok()?;
    Some((letter, 6 * letter.len_utf16()))
}
