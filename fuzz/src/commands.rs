//! Commands' arguments: a command on each line, quoted as in an inline request.

use potsherd_resp::split_words;

use crate::server::with_server;

/// Words that ask for an endless script, or for bytes that are not replies.
const LEFT_OUT: [&str; 6] = ["while", "repeat", "for ", "sync", "string.rep", "return f"];

pub(crate) fn run(input: &[u8]) {
    let text = String::from_utf8_lossy(input).to_lowercase();
    if LEFT_OUT.iter().any(|word| text.contains(word)) {
        return;
    }
    with_server(|server| {
        let commands = input.split(|byte| *byte == b'\n').flat_map(split_words);
        for command in commands.filter(|command| !command.is_empty()) {
            let command = Vec::from_iter(command.into_iter().map(|it| expand(&it).unwrap_or(it)));
            // It may be blocked.
            if server.call(&command).is_none() {
                server.reconnect();
            }
        }
        server.reconnect();
        let Some(keys) = server.call(&["KEYS", "*"]) else { return };
        for key in keys.as_items().unwrap_or_default().iter().take(8) {
            server.check_dump(key.as_bytes().expect("a key is a string"));
        }
    });
}

/// As in the transcripts, `<9*x>` is nine of `x`.
fn expand(word: &[u8]) -> Option<Vec<u8>> {
    let [b'<', count @ .., b'*', byte, b'>'] = word else { return None };
    Some(vec![*byte; str::from_utf8(count).ok()?.parse::<u16>().ok()?.into()])
}

/// The commands of each case in the transcripts.
pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let transcripts = crate::fixtures("transcripts", "txt").concat();
    let commands = |case: &str| {
        let lines = case.lines().filter_map(|line| Some(line.split_once(" =")?.0));
        Vec::from_iter(lines).join("\n").into_bytes()
    };
    str::from_utf8(&transcripts).unwrap().split("\n## ").map(commands).collect()
}
