//! The letters of `notify-keyspace-events`.

use crate::syntax::{BadValue, Form, Syntax};

/// In the order in which Redis prints them. `A` stands for the first ten.
const LETTERS: &str = "g$lshzxetdnKEm";
const ALL: u16 = (1 << 10) - 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KeyspaceEvents(u16);

impl KeyspaceEvents {
    pub fn has(self, letter: char) -> bool {
        bit(letter).is_some_and(|bit| self.0 & bit != 0)
    }

    /// Whether events go to either kind of channel.
    pub fn is_on(self) -> bool {
        self.0 != 0 && (self.has('K') || self.has('E'))
    }
}

fn bit(letter: char) -> Option<u16> {
    if letter == 'A' { Some(ALL) } else { LETTERS.find(letter).map(|index| 1 << index) }
}

pub(crate) struct EventLetters;

impl Syntax<KeyspaceEvents> for EventLetters {
    fn form(&self) -> Form {
        Form::plain(format!("letters among `A{LETTERS}`"))
    }

    fn parse(&self, text: &str) -> Result<KeyspaceEvents, BadValue> {
        let bits = text.chars().try_fold(0, |bits, letter| Some(bits | bit(letter)?));
        bits.map(KeyspaceEvents)
            .ok_or(BadValue::Other("Invalid event class character. Use 'Ag$lshzxeKEtmdn'."))
    }

    fn show(&self, events: &KeyspaceEvents) -> String {
        let (all, rest) = if events.0 & ALL == ALL { ("A", &LETTERS[10..]) } else { ("", LETTERS) };
        all.chars().chain(rest.chars().filter(|letter| events.has(*letter))).collect()
    }
}
