//! Reads and replays the files in `transcripts/`, whose README describes the format.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, fs, thread};

use potsherd_harness::{Client, Server, Value, encode_command};

use super::{Talk, notation};

#[derive(Clone, Copy, PartialEq)]
enum Check {
    Exact,
    Unordered,
    Like,
    Ours,
    Silent,
}

const ARROWS: [(&str, Check); 5] = [
    (" =>", Check::Exact),
    (" =unordered=>", Check::Unordered),
    (" =like=>", Check::Like),
    (" =ours=>", Check::Ours),
    (" =silent=>", Check::Silent),
];

/// A command and the reply that it should get.
pub(crate) struct Step<'a> {
    pub(crate) line_index: usize,
    command: &'a str,
    arrow: &'static str,
    check: Check,
    expected: &'a str,
}

impl<'a> Step<'a> {
    fn parse(line_index: usize, line: &'a str) -> Self {
        let split = |&(arrow, check)| Some((line.split_once(arrow)?, (arrow, check)));
        let ((command, expected), (arrow, check)) =
            ARROWS.iter().find_map(split).unwrap_or(((line, ""), ARROWS[0]));
        Self { line_index, command, arrow, check, expected: expected.trim() }
    }

    fn encode(&self, request: &mut Vec<u8>) {
        match self.command.strip_prefix("@inline") {
            Some(text) => request.extend(format!("{}\r\n", text.trim_start()).bytes()),
            None if self.command == "@next" => {}
            None => encode_command(request, notation::words(self.command)),
        }
    }

    /// The reply as text, if it is not the expected one.
    fn objection(&self, reply: Value) -> Option<String> {
        let reply = if self.check == Check::Unordered { notation::sorted(reply) } else { reply };
        let text = notation::render(&reply);
        let fits = match self.check {
            Check::Like | Check::Ours => notation::matches(self.expected, &text),
            _ => self.expected == text,
        };
        (!fits).then_some(text)
    }
}

pub(crate) struct Mismatch<'a> {
    file: &'a Path,
    pub(crate) step: Step<'a>,
    got: String,
}

impl Mismatch<'_> {
    /// Whether potsherd differs from Redis here on purpose.
    pub(crate) fn is_deliberate(&self) -> bool {
        self.step.check == Check::Ours
    }

    /// The line with the reply that came. Patterns are written by hand, so they have none.
    pub(crate) fn recorded(&self) -> Option<String> {
        let Step { command, arrow, check, .. } = self.step;
        matches!(check, Check::Exact | Check::Unordered)
            .then(|| format!("{command}{arrow} {}", self.got))
    }
}

impl fmt::Display for Mismatch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Step { line_index, command, expected, .. } = self.step;
        writeln!(f, "{}:{}: {command}", self.file.display(), line_index + 1)?;
        writeln!(f, "  expected {expected}\n       got {}", self.got)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pace {
    OneAtATime,
    /// Each case in one write, cut only where it sleeps.
    Pipelined,
}

pub(crate) struct Transcript {
    pub(crate) file: PathBuf,
    pub(crate) text: String,
}

impl Transcript {
    pub(crate) fn all() -> Vec<Self> {
        Self::all_in("")
    }

    /// Those in a folder need a server of a special kind.
    pub(crate) fn all_in(folder: &str) -> Vec<Self> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/transcripts").join(folder);
        let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let all: Vec<_> = files
            .filter(|file| file.extension().is_some_and(|extension| extension == "txt"))
            .map(|file| Self { text: fs::read_to_string(&file).unwrap(), file })
            .collect();
        assert!(!all.is_empty());
        all
    }

    pub(crate) fn replay(&self, server: &Server, pace: Pace) -> Vec<Mismatch<'_>> {
        let mut client = start_case(server);
        let mut unsent = Vec::new();
        let mut mismatches = Vec::new();
        for (index, line) in self.text.lines().enumerate() {
            if line.starts_with("## ") {
                mismatches.extend(self.exchange(&mut client, &mut unsent));
                client = start_case(server);
            } else if let Some(milliseconds) = line.strip_prefix("@sleep ") {
                mismatches.extend(self.exchange(&mut client, &mut unsent));
                thread::sleep(Duration::from_millis(milliseconds.parse().unwrap()));
            } else if !line.is_empty() && !line.starts_with('#') {
                unsent.push(Step::parse(index, line));
                if pace == Pace::OneAtATime {
                    mismatches.extend(self.exchange(&mut client, &mut unsent));
                }
            }
        }
        mismatches.extend(self.exchange(&mut client, &mut unsent));
        mismatches
    }

    fn exchange<'a>(&'a self, client: &mut Client, steps: &mut Vec<Step<'a>>) -> Vec<Mismatch<'a>> {
        let mut request = Vec::new();
        steps.iter().for_each(|step| step.encode(&mut request));
        client.send_raw(request).unwrap();
        let compare = |step: Step<'a>| {
            let reply = client.read().unwrap_or_else(|error| {
                panic!("{}:{}: {error}", self.file.display(), step.line_index + 1)
            });
            step.objection(reply).map(|got| Mismatch { file: &self.file, step, got })
        };
        steps.drain(..).filter(|step| step.check != Check::Silent).filter_map(compare).collect()
    }
}

fn start_case(server: &Server) -> Client {
    let mut client = server.client().unwrap();
    client.check("FLUSHALL", "+OK");
    client
}
