//! The arguments of SCAN, and of its like for collections.

use potsherd_store::Type;

use crate::prelude::*;

pub(super) fn parse_cursor(text: &[u8]) -> Result<u64> {
    let cursor = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
    cursor.ok_or(Error::Plain("invalid cursor"))
}

pub(super) struct ScanOptions<'a> {
    pub(super) pattern: Option<&'a [u8]>,
    pub(super) wanted_type: Option<&'a [u8]>,
    pub(super) count: usize,
    pub(super) with_values: bool,
}

impl<'a> ScanOptions<'a> {
    /// `within` is the type of the collection, unless keys are scanned.
    pub(super) fn parse(mut words: Args<'a>, within: Option<Type>) -> Result<Self> {
        let mut options = Self { pattern: None, wanted_type: None, count: 10, with_values: true };
        while let Some(word) = words.next_word() {
            match &*word {
                b"MATCH" => options.pattern = Some(words.next_value()?),
                b"TYPE" if within.is_none() => options.wanted_type = Some(words.next_value()?),
                b"COUNT" => match words.next_integer()? {
                    positive @ 1.. => options.count = positive as usize,
                    _ => return Err(Error::Syntax),
                },
                b"NOVALUES" if within == Some(Type::Hash) => options.with_values = false,
                b"NOVALUES" => {
                    return Err(Error::Plain("NOVALUES option can only be used in HSCAN"));
                }
                _ => return Err(Error::Syntax),
            }
        }
        Ok(options)
    }
}
