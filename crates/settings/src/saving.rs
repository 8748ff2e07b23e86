//! When snapshots are saved, and under what name.

use crate::Settings;
use crate::syntax::{BadValue, Form, Syntax};

/// A save is due once the last one is this old, and this many changes have been made since.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SavePoint {
    pub seconds: u64,
    pub changes: u64,
}

impl SavePoint {
    pub(crate) fn defaults() -> Vec<Self> {
        let points = [(3600, 1), (300, 100), (60, 10_000)];
        points.map(|(seconds, changes)| Self { seconds, changes }).into()
    }
}

impl Settings {
    /// The schedule that is in force.
    #[inline]
    pub fn save_points(&self) -> &[SavePoint] {
        if self.warm_restart { &[] } else { &self.save }
    }

    pub fn saves_on_stop(&self) -> bool {
        self.warm_restart || !self.save.is_empty()
    }
}

pub(crate) struct Schedule;

impl Syntax<Vec<SavePoint>> for Schedule {
    fn form(&self) -> Form {
        Form { list: true, ..Form::plain("pairs of seconds and changes") }
    }

    fn parse(&self, text: &str) -> Result<Vec<SavePoint>, BadValue> {
        let point = |pair: &[&str]| {
            let (seconds, changes) = (pair[0].parse().ok()?, pair.get(1)?.parse().ok()?);
            (seconds > 0).then_some(SavePoint { seconds, changes })
        };
        let points = Vec::from_iter(text.split_whitespace()).chunks(2).map(point).collect();
        Option::ok_or(points, BadValue::Other("Invalid save parameters"))
    }

    fn show(&self, points: &Vec<SavePoint>) -> String {
        let pairs = points.iter().map(|point| format!("{} {}", point.seconds, point.changes));
        Vec::from_iter(pairs).join(" ")
    }
}

pub(crate) struct FileName;

impl Syntax<String> for FileName {
    fn form(&self) -> Form {
        Form::plain("a file name")
    }

    fn parse(&self, text: &str) -> Result<String, BadValue> {
        let is_name = !matches!(text, "" | "." | "..") && !text.contains(['/', '\0']);
        let refusal = BadValue::Other("dbfilename can't be a path, just a filename");
        is_name.then(|| text.to_owned()).ok_or(refusal)
    }

    fn show(&self, name: &String) -> String {
        name.clone()
    }
}
