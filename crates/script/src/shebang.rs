//! The optional first line of a script: `#!lua flags=no-writes,allow-oom`.

use crate::Error;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u8 {
        const NO_WRITES = 1;
        const ALLOW_OOM = 1 << 1;
        const ALLOW_STALE = 1 << 2;
        const NO_CLUSTER = 1 << 3;
        const ALLOW_CROSS_SLOT_KEYS = 1 << 4;
    }
}

impl Flags {
    /// What a script's first line declares, without compiling it.
    pub fn declared_by(body: &[u8]) -> Option<Self> {
        parse(body).ok()?.0
    }

    /// The flag that a script spells this way.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().iter().find(|flag| flag.spellings().eq([name]))
    }

    pub fn spellings(self) -> impl Iterator<Item = String> {
        self.iter_names().map(|(constant, _)| constant.to_ascii_lowercase().replace('_', "-"))
    }
}

/// Also gives where the code starts. That is at the line break, so that lines keep their numbers.
pub(crate) fn parse(body: &[u8]) -> Result<(Option<Flags>, usize), Error> {
    if !body.starts_with(b"#!") {
        return Ok((None, 0));
    }
    let end = memchr::memchr(b'\n', body).ok_or(Error::UnendedShebang)?;
    let line = String::from_utf8_lossy(&body[..end]);
    let mut words = line.split_ascii_whitespace();
    if let Some(engine) = words.next().filter(|engine| *engine != "#!lua") {
        return Err(Error::UnknownEngine(engine.into()));
    }
    let mut flags = Flags::empty();
    for word in words {
        let names = word.strip_prefix("flags=").ok_or_else(|| Error::UnknownOption(word.into()))?;
        for name in names.split(',').filter(|_| !names.is_empty()) {
            flags |= Flags::named(name).ok_or_else(|| Error::UnknownFlag(name.into()))?;
        }
    }
    Ok((Some(flags), end))
}
