//! Reading a command's arguments.

use std::ops::{Deref, Range, RangeInclusive};

use potsherd_resp::{Span, parse_integer};
use potsherd_store::{Key, KeyHasher};

use crate::error::{Error, Result};

/// The arguments that follow a command's name, and its subcommand's if it has one.
#[derive(Clone, Copy)]
pub struct Args<'a> {
    bytes: &'a [u8],
    spans: &'a [Span],
    hasher: &'a KeyHasher,
    /// The hash of the first argument, if routing has already needed it.
    first_hash: Option<u64>,
    /// How many of the command's arguments come before these.
    skipped: usize,
}

impl<'a> Args<'a> {
    #[inline(always)]
    pub fn new(
        bytes: &'a [u8],
        spans: &'a [Span],
        hasher: &'a KeyHasher,
        first_hash: Option<u64>,
    ) -> Self {
        Self { bytes, spans, hasher, first_hash, skipped: 0 }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// An argument that the command's arity guarantees.
    #[inline(always)]
    pub fn at(&self, index: usize) -> &'a [u8] {
        self.spans[index].of(self.bytes)
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<&'a [u8]> {
        self.spans.get(index).map(|span| span.of(self.bytes))
    }

    #[inline(always)]
    pub fn key(&self, index: usize) -> Key<'a> {
        match self.first_hash {
            Some(hash) if index == 0 => Key { name: self.at(0), hash },
            _ => self.hasher.key(self.at(index)),
        }
    }

    #[inline]
    pub fn keys(self) -> impl Iterator<Item = Key<'a>> {
        (0..self.len()).map(move |index| self.key(index))
    }

    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = &'a [u8]> + Clone {
        self.spans.iter().map(move |span| span.of(self.bytes))
    }

    /// The arguments from `index` on.
    #[inline]
    pub fn skip(&self, index: usize) -> Self {
        let first_hash = self.first_hash.filter(|_| index == 0);
        let spans = self.spans.get(index..).unwrap_or_default();
        Self { spans, first_hash, skipped: self.skipped + index, ..*self }
    }

    /// The first `len` arguments.
    #[inline]
    pub fn take(&self, len: usize) -> Self {
        Self { spans: &self.spans[..len], ..*self }
    }

    /// A word of the command's name as the client wrote it, if its request is at hand.
    pub(crate) fn spelling_of(&self, word: &'a str) -> &'a [u8] {
        let start = &self.bytes[..self.bytes.len().min(48)];
        let mut candidates = start.windows(word.len());
        candidates
            .find(|text| text.eq_ignore_ascii_case(word.as_bytes()))
            .unwrap_or(word.as_bytes())
    }

    /// Where these lie among all of the command's arguments.
    pub(crate) fn indexes(&self) -> Range<usize> {
        self.skipped..self.skipped + self.len()
    }

    #[inline]
    pub(crate) fn integer(&self, index: usize) -> Result<i64> {
        integer(self.at(index))
    }

    /// An argument as a size. One that is no size counts as zero, since the command will refuse it.
    pub(crate) fn size(&self, index: usize) -> usize {
        self.get(index).and_then(parse_integer).map_or(0, |size| size.max(0) as usize)
    }

    pub(crate) fn word(&self, index: usize) -> Word {
        Word::new(self.at(index))
    }

    /// Consumes the next argument, as the name of an option.
    #[inline]
    pub(crate) fn next_word(&mut self) -> Option<Word> {
        self.next_value().ok().map(Word::new)
    }

    /// Consumes the next argument, as the value that an option requires.
    #[inline]
    pub(crate) fn next_value(&mut self) -> Result<&'a [u8]> {
        let Some(value) = self.get(0) else { return Err(Error::Syntax) };
        *self = self.skip(1);
        Ok(value)
    }

    pub(crate) fn next_integer(&mut self) -> Result<i64> {
        integer(self.next_value()?)
    }
}

/// Arguments that outlive their request.
#[derive(Default)]
pub struct OwnedArgs {
    pub bytes: Vec<u8>,
    pub spans: Vec<Span>,
}

impl OwnedArgs {
    #[inline]
    pub fn push(&mut self, arg: &[u8]) {
        self.spans.push(Span::new(self.bytes.len(), arg.len()));
        self.bytes.extend_from_slice(arg);
    }

    pub fn view<'a>(&'a self, hasher: &'a KeyHasher) -> Args<'a> {
        self.part(0..self.spans.len(), hasher)
    }

    pub fn part<'a>(&'a self, range: Range<usize>, hasher: &'a KeyHasher) -> Args<'a> {
        Args::new(&self.bytes, &self.spans[range], hasher, None)
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for OwnedArgs {
    fn from_iter<I: IntoIterator<Item = T>>(args: I) -> Self {
        let mut owned = Self::default();
        args.into_iter().for_each(|arg| owned.push(arg.as_ref()));
        owned
    }
}

#[inline]
pub(crate) fn integer(text: &[u8]) -> Result<i64> {
    match parse_integer(text) {
        Some(number) => Ok(number),
        None => Err(Error::NotInteger),
    }
}

pub(crate) fn integer_in(text: &[u8], range: RangeInclusive<i64>) -> Result<i64> {
    let number = integer(text)?;
    if range.contains(&number) {
        Ok(number)
    } else {
        Err(Error::OutOfRange(*range.start(), *range.end()))
    }
}

/// An argument in capitals, to match against option names. One too long for a name is empty.
pub(crate) struct Word {
    letters: [u8; 16],
    len: usize,
}

impl Word {
    #[inline]
    pub(crate) fn new(text: &[u8]) -> Self {
        let mut word = Self { letters: [0; 16], len: 0 };
        if let Some(letters) = word.letters.get_mut(..text.len()) {
            letters.iter_mut().zip(text).for_each(|(to, from)| *to = from.to_ascii_uppercase());
            word.len = text.len();
        }
        word
    }
}

impl Deref for Word {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.letters[..self.len]
    }
}
