//! HyperLogLogs: any string, given to each command that reads one.

use crate::server::with_server;

const DENSE_BYTES: usize = 16 + 12_288;

pub(crate) fn run(input: &[u8]) {
    let mut value = input.to_vec();
    // A dense one is longer than any input, so its registers repeat.
    if let [_, _, _, _, 0, ..] = input {
        value = input.iter().copied().cycle().take(DENSE_BYTES).collect();
    }
    with_server(|server| {
        server.ask("SET h ?", &value);
        server.ask("PFCOUNT h", b"");
        server.ask("PFADD other a b c", b"");
        let together = server.ask("PFCOUNT h other", b"");
        if server.ask("PFMERGE other h", b"").as_error().is_none() {
            assert_eq!(server.ask("PFCOUNT other", b""), together);
        }
        // An element that has been added must then be found.
        for element in input.rchunks(3).take(6) {
            if server.ask("PFADD h ?", element).as_error().is_none() {
                assert_eq!(server.ask("PFADD h ?", element).as_integer(), Some(0));
            }
        }
        for words in ["PFCOUNT h", "PFDEBUG DECODE h", "PFDEBUG TODENSE h"] {
            server.ask(words, b"");
        }
    });
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let with_elements = |count: usize| {
        with_server(|server| {
            let elements = Vec::from_iter((0..count).map(|element| element.to_string()));
            server.ask(&format!("PFADD h {}", elements.join(" ")), b"");
            server.ask("GETRANGE h 0 1000", b"").as_bytes().unwrap().to_vec()
        })
    };
    [1, 10, 200, 5000].map(with_elements).into()
}
