//! The request parser: a stream must give the same requests however it is cut up.

use potsherd_resp::{Limits, Parsed, Parser, ProtocolError};

pub(crate) fn run(input: &[u8]) {
    let [step, mode, stream @ ..] = input else { return };
    let limits = Limits { max_bulk: 1 << 20, authenticated: mode & 1 == 0 };
    let step = usize::from(*step) + 1;
    assert_eq!(parse(stream, step, limits, false), parse(stream, stream.len(), limits, false));
    parse(stream, step, limits, true);
}

/// With `skips`, a request is thrown away if it has not all arrived when it is first seen.
fn parse(
    stream: &[u8],
    step: usize,
    limits: Limits,
    skips: bool,
) -> (Vec<Vec<Vec<u8>>>, Option<ProtocolError>) {
    let (mut parser, mut requests, mut start, mut arrived) = (Parser::default(), Vec::new(), 0, 0);
    loop {
        let (input, mut spans) = (&stream[start..arrived], Vec::new());
        let (end, words) = match parser.parse(input, limits, &mut spans) {
            Ok(Parsed::Request { end }) => {
                (end, spans.iter().map(|it| it.of(input).into()).collect())
            }
            Ok(Parsed::Inline { end, words }) => (end, words),
            Ok(Parsed::Incomplete) if arrived == stream.len() => return (requests, None),
            Ok(Parsed::Incomplete) => {
                if skips && parser.announced(input, limits).is_some() {
                    parser.skip();
                }
                arrived = stream.len().min(arrived + step);
                continue;
            }
            Err(error) => return (requests, Some(error)),
        };
        assert!(end > 0);
        requests.push(words);
        start += end;
    }
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let streams = [
        "*2\r\n$4\r\nECHO\r\n$11\r\nhello world\r\n*0\r\n*-1\r\n",
        "SET k \"a\\x41\\n\" 'b\\'c'\r\nPING\n",
        "*1\r\n$1000\r\n",
    ];
    streams.map(|stream| [b"\x02\x00", stream.as_bytes()].concat()).into()
}
