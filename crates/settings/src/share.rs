//! A size that may be given as a percentage of `maxmemory`.

use crate::syntax::{BadValue, Form, Memory, Syntax};

const ANY_SIZE: Memory = Memory(0..=u64::MAX);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Share {
    Bytes(u64),
    Percent(u8),
}

impl Share {
    pub fn of(self, whole: u64) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Percent(percent) => whole / 100 * u64::from(percent),
        }
    }
}

pub(crate) struct SizeOrPercent;

impl Syntax<Share> for SizeOrPercent {
    fn form(&self) -> Form {
        Form::plain("a size, or a percentage such as `10%`")
    }

    fn parse(&self, text: &str) -> Result<Share, BadValue> {
        let unreadable = BadValue::Other("argument must be a memory or percent value");
        match text.strip_suffix('%').map(str::parse::<u64>) {
            None => ANY_SIZE.parse(text).map(Share::Bytes).map_err(|_| unreadable),
            Some(Ok(percent @ ..=100)) => Ok(Share::Percent(percent as u8)),
            Some(Ok(_)) => Err(BadValue::Other("percentage argument must be less or equal to 100")),
            Some(Err(_)) => Err(unreadable),
        }
    }

    fn show(&self, value: &Share) -> String {
        match value {
            Share::Bytes(bytes) => ANY_SIZE.show(bytes),
            Share::Percent(percent) => format!("{percent}%"),
        }
    }
}
