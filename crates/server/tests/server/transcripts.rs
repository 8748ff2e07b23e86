use crate::support::notation::matches;
use crate::support::on_each_setup;
use crate::support::transcript::{Pace, Transcript};

fn replay_all(pace: Pace) {
    on_each_setup(|setup| {
        let mut report = String::new();
        for transcript in Transcript::all() {
            let server = setup.builder().start().unwrap();
            report.extend(transcript.replay(&server, pace).iter().map(ToString::to_string));
        }
        assert!(report.is_empty(), "\n{report}");
    });
}

#[test]
fn one_command_at_a_time() {
    replay_all(Pace::OneAtATime);
}

#[test]
fn pipelined() {
    replay_all(Pace::Pipelined);
}

#[test]
fn patterns_refuse_what_does_not_fit() {
    let pattern = "[<1..5>, \"a<*>z\"]";
    assert!(matches(pattern, "[5, \"abcz\"]"));
    for text in ["[6, \"az\"]", "[15, \"az\"]", "[1, \"ab\"]", "[1, \"az\"] ", ""] {
        assert!(!matches(pattern, text), "{text}");
    }
}
