//! `client-output-buffer-limit`.

use crate::syntax::{BadValue, Form, MB, Memory, Syntax};

/// A client is cut off at `hard` bytes, or after more than `seconds` at `soft`. Zero is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OutputLimit {
    pub hard: u64,
    pub soft: u64,
    pub seconds: u64,
}

impl OutputLimit {
    /// `since` remembers from when the soft limit has been passed. Times are in milliseconds.
    #[inline]
    pub fn is_exceeded(self, unsent: u64, since: &mut Option<u64>, now: u64) -> bool {
        let is_over = |bytes| (1..=unsent).contains(&bytes);
        *since = since.or(Some(now)).filter(|_| is_over(self.soft));
        let has_lasted = |since: u64| now.saturating_sub(since) / 1000 > self.seconds;
        is_over(self.hard) || since.is_some_and(has_lasted)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutputLimits {
    pub normal: OutputLimit,
    pub replica: OutputLimit,
    pub pubsub: OutputLimit,
}

impl Default for OutputLimits {
    fn default() -> Self {
        Self {
            normal: OutputLimit::default(),
            replica: OutputLimit { hard: 256 * MB, soft: 64 * MB, seconds: 60 },
            pubsub: OutputLimit { hard: 32 * MB, soft: 8 * MB, seconds: 60 },
        }
    }
}

pub(crate) struct LimitsByClass;

impl Syntax<OutputLimits> for LimitsByClass {
    fn form(&self) -> Form {
        let description =
            "groups of a class (`normal`, `replica`, `pubsub`), two sizes and seconds";
        Form { list: true, ..Form::plain(description) }
    }

    fn parse(&self, text: &str) -> Result<OutputLimits, BadValue> {
        self.amend(&OutputLimits::default(), text)
    }

    fn amend(&self, current: &OutputLimits, text: &str) -> Result<OutputLimits, BadValue> {
        let (mut limits, words) = (*current, Vec::from_iter(text.split_whitespace()));
        let (groups, []) = words.as_chunks() else {
            return Err(BadValue::Other(
                "Wrong number of arguments in buffer limit configuration.",
            ));
        };
        for [class, hard, soft, seconds] in groups {
            let limit = match class.to_lowercase().as_str() {
                "normal" => &mut limits.normal,
                "replica" | "slave" => &mut limits.replica,
                "pubsub" => &mut limits.pubsub,
                _ => {
                    let problem = "Invalid client class specified in buffer limit configuration.";
                    return Err(BadValue::Other(problem));
                }
            };
            let size = |text| Memory(0..=u64::MAX).parse(text);
            let (Ok(hard), Ok(soft), Ok(seconds)) = (size(hard), size(soft), seconds.parse())
            else {
                return Err(BadValue::Other(
                    "Error in hard, soft or soft_seconds setting in buffer limit configuration.",
                ));
            };
            *limit = OutputLimit { hard, soft, seconds };
        }
        Ok(limits)
    }

    fn show(&self, limits: &OutputLimits) -> String {
        [("normal", limits.normal), ("slave", limits.replica), ("pubsub", limits.pubsub)]
            .map(|(class, limit)| {
                format!("{class} {} {} {}", limit.hard, limit.soft, limit.seconds)
            })
            .join(" ")
    }
}
