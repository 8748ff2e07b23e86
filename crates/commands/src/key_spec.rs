//! Where a command's keys are among its arguments. Positions count the name as zero, as in Redis.

use std::iter::StepBy;
use std::ops::Range;

use potsherd_resp::parse_integer;

use crate::Args;
use crate::args::Word;

bitflags::bitflags! {
    /// What a command does with a key, under the names that COMMAND INFO reports.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct KeyUse: u16 {
        const RO = 1;
        const RW = 1 << 1;
        const OW = 1 << 2;
        const RM = 1 << 3;
        const ACCESS = 1 << 4;
        const UPDATE = 1 << 5;
        const INSERT = 1 << 6;
        const DELETE = 1 << 7;
        const NOT_KEY = 1 << 8;
        const VARIABLE_FLAGS = 1 << 9;
        /// A client that goes by the spec alone may miss keys.
        const INCOMPLETE = 1 << 10;
    }
}

impl KeyUse {
    pub(crate) const INSPECTS: Self = Self::RO;
    pub(crate) const READS: Self = Self::RO.union(Self::ACCESS);
    pub(crate) const UPDATES: Self = Self::RW.union(Self::UPDATE);
    pub(crate) const INSERTS: Self = Self::RW.union(Self::INSERT);
    pub(crate) const DELETES: Self = Self::RW.union(Self::DELETE);
    pub(crate) const READS_AND_UPDATES: Self = Self::UPDATES.union(Self::ACCESS);
    pub(crate) const TAKES: Self = Self::DELETES.union(Self::ACCESS);
    pub(crate) const OVERWRITES: Self = Self::OW.union(Self::UPDATE);
    pub(crate) const CREATES: Self = Self::OW.union(Self::INSERT);
    pub(crate) const REMOVES: Self = Self::RM.union(Self::DELETE);
}

#[derive(Clone, Copy)]
pub(crate) enum Extent {
    /// `last` is relative to the first key, or if negative to the end of the arguments.
    Range { last: i8, step: u8 },
    /// All that follows a keyword, which clients look for from the end.
    Trailing(&'static str),
    /// The number of keys comes first.
    Counted { step: u8 },
    /// At most one key, at the index that `find` gives. Clients are told of the `keyword` before it.
    Optional { keyword: Option<&'static str>, find: fn(&Args) -> Option<usize> },
    /// The first half of what follows the word STREAMS, which comes after options.
    Streams,
}

#[derive(Clone, Copy)]
pub(crate) struct KeySpec {
    pub(crate) start: u8,
    pub(crate) extent: Extent,
    pub(crate) usage: KeyUse,
    /// What one request does, where that depends on its options.
    exact_usage: Option<fn(&Args) -> KeyUse>,
    exact_indexes: Option<Finder>,
}

/// Where one request's keys are, if that depends on its options.
type Finder = fn(&Args) -> Option<Range<usize>>;

impl KeySpec {
    pub(crate) const fn at(start: u8, usage: KeyUse) -> Self {
        Self::range(start, 0, 1, usage)
    }

    pub(crate) const fn first(usage: KeyUse) -> Self {
        Self::at(1, usage)
    }

    /// Every argument from `start` on.
    pub(crate) const fn rest(start: u8, usage: KeyUse) -> Self {
        Self::range(start, -1, 1, usage)
    }

    pub(crate) const fn range(start: u8, last: i8, step: u8, usage: KeyUse) -> Self {
        Self {
            start,
            extent: Extent::Range { last, step },
            usage,
            exact_usage: None,
            exact_indexes: None,
        }
    }

    pub(crate) const fn trailing(keyword: &'static str, usage: KeyUse, find: Finder) -> Self {
        let spec = Self::first(usage.union(KeyUse::INCOMPLETE)).found_by(find);
        Self { extent: Extent::Trailing(keyword), ..spec }
    }

    pub(crate) const fn found_by(self, find: Finder) -> Self {
        Self { exact_indexes: Some(find), ..self }
    }

    /// `start` is the position of the count.
    pub(crate) const fn counted(start: u8, step: u8, usage: KeyUse) -> Self {
        Self { start, extent: Extent::Counted { step }, ..Self::first(usage) }
    }

    /// `start` is the first position that the option can have.
    pub(crate) const fn optional(
        start: u8,
        keyword: Option<&'static str>,
        find: fn(&Args) -> Option<usize>,
        usage: KeyUse,
    ) -> Self {
        Self { start, extent: Extent::Optional { keyword, find }, ..Self::first(usage) }
    }

    /// `start` is where clients are told to start looking for the word.
    pub(crate) const fn streams(start: u8, usage: KeyUse) -> Self {
        Self { start, extent: Extent::Streams, ..Self::first(usage) }
    }

    pub(crate) const fn varying(self, exact_usage: fn(&Args) -> KeyUse) -> Self {
        let usage = self.usage.union(KeyUse::VARIABLE_FLAGS);
        Self { usage, exact_usage: Some(exact_usage), ..self }
    }

    #[inline]
    pub(crate) fn usage_with(&self, args: &Args) -> KeyUse {
        self.exact_usage.map_or(self.usage.difference(KeyUse::INCOMPLETE), |exact| exact(args))
    }

    pub(crate) fn step(&self) -> usize {
        match self.extent {
            Extent::Range { step, .. } | Extent::Counted { step } => step.into(),
            _ => 1,
        }
    }

    /// The indexes into `args`, which lack the `name_len` words of the command's name.
    #[inline]
    pub(crate) fn indexes(&self, args: &Args, name_len: u8) -> Option<StepBy<Range<usize>>> {
        let start = usize::from(self.start - name_len);
        let range = match self.extent {
            _ if let Some(find) = self.exact_indexes => find(args)?,
            Extent::Trailing(_) => return None,
            Extent::Range { last: last @ 0.., .. } => start..start + last as usize + 1,
            Extent::Range { last, .. } => {
                start..(args.len() + 1).checked_add_signed(last.into())?
            }
            Extent::Counted { .. } => {
                let count = u32::try_from(parse_integer(args.get(start)?)?).ok()?;
                start + 1..start + 1 + count as usize * self.step()
            }
            Extent::Optional { find, .. } => find(args).map_or(0..0, |index| index..index + 1),
            Extent::Streams => {
                let first = stream_options(args).find(|(_, word)| **word == *b"STREAMS")?.0 + 1;
                first..first + (args.len() - first) / 2
            }
        };
        (range.end <= args.len()).then(|| range.step_by(self.step()))
    }
}

/// The names of XREAD's and XREADGROUP's options with their indexes, as far as STREAMS.
#[inline]
pub(crate) fn stream_options(args: &Args) -> impl Iterator<Item = (usize, Word)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (index, word) = (next, Word::new(args.get(next)?));
        next = match &*word {
            b"STREAMS" => args.len(),
            b"GROUP" => index + 3,
            b"COUNT" | b"BLOCK" => index + 2,
            _ => index + 1,
        };
        Some((index, word))
    })
}
