//! The transcripts hold what Redis really answers.

use std::ops::Deref;
use std::{env, fs};

use potsherd_harness::Server;

use crate::redis;
use crate::support::transcript::{Pace, Transcript};

fn record(transcript: &Transcript, redis: &Server) {
    let mut lines: Vec<_> = transcript.text.lines().map(str::to_owned).collect();
    for mismatch in transcript.replay(redis, Pace::OneAtATime) {
        if let Some(line) = mismatch.recorded() {
            lines[mismatch.step.line_index] = line;
        }
    }
    fs::write(&transcript.file, lines.join("\n") + "\n").unwrap();
}

#[test]
fn redis_gives_the_recorded_replies() {
    check_against("", || Box::new(redis()));
}

pub(crate) fn check_against<S: Deref<Target = Server>>(folder: &str, redis: impl Fn() -> S) {
    if env::var_os("POTSHERD_RECORD").is_some() {
        Transcript::all_in(folder).iter().for_each(|transcript| record(transcript, &redis()));
    }
    let mut report = String::new();
    for transcript in Transcript::all_in(folder) {
        for pace in [Pace::OneAtATime, Pace::Pipelined] {
            let mismatches = transcript.replay(&redis(), pace);
            report
                .extend(mismatches.iter().filter(|m| !m.is_deliberate()).map(ToString::to_string));
        }
    }
    assert!(report.is_empty(), "\n{report}\nPOTSHERD_RECORD=1 records Redis's replies.");
}
