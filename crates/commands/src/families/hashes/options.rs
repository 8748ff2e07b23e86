//! The arguments of the commands that name their fields after the word FIELDS.

use potsherd_resp::parse_integer;
use potsherd_store::{Lifetime, MAX_FIELD_DEADLINE};

use crate::args::integer;
use crate::deadline::TimeForm;
use crate::error::quoted;
use crate::families::collection::count_from;
use crate::prelude::*;

/// `FIELDS count field...`, and nothing else, after the key.
pub(super) fn field_list<'a>(args: &Args<'a>) -> Result<Args<'a>> {
    if *args.word(1) != *b"FIELDS" {
        return Err(Error::Plain(
            "Mandatory argument FIELDS is missing or not at the right position",
        ));
    }
    if count_from(args.at(2), 1, "Number of fields must be a positive integer")? != args.len() - 3 {
        return Err(Error::Plain("The `numfields` parameter must match the number of arguments"));
    }
    Ok(args.skip(3))
}

pub(super) fn field_deadline(cx: &Context, form: TimeForm, text: &[u8]) -> Result<u64> {
    let amount = integer(text)?;
    if amount < 0 {
        return Err(Error::Plain("invalid expire time, must be >= 0"));
    }
    match form.deadline(cx, amount)? {
        deadline @ ..=MAX_FIELD_DEADLINE => Ok(deadline.max(1)),
        _ => Err(Error::InvalidExpiry(cx.command.name)),
    }
}

/// How a command lists its fields, and the words in which Redis refuses a bad list.
struct Listing {
    words_per_field: usize,
    /// With fewer words than this after FIELDS, the count is not even read.
    least_words: usize,
    cut_short: &'static str,
    bad_count: &'static str,
}

impl Listing {
    /// Returns the list, and hands `option` each word before or after it, with the words to come.
    /// That returns whether it knows the word.
    fn parse<'a>(
        &self,
        mut words: Args<'a>,
        mut option: impl FnMut(&[u8], &mut Args<'a>) -> Result<bool>,
    ) -> Result<Args<'a>> {
        let mut fields = None;
        while let Some((text, word)) = words.get(0).zip(words.next_word()) {
            match &*word {
                b"FIELDS" if fields.is_some() => {
                    return Err(Error::Plain("FIELDS keyword specified multiple times"));
                }
                b"FIELDS" => fields = Some(self.take_fields(&mut words)?),
                _ if option(&word, &mut words)? => {}
                _ => return Err(Error::Worded(format!("unknown argument: {}", quoted(text)))),
            }
        }
        fields.ok_or(Error::Plain("missing FIELDS argument"))
    }

    fn take_fields<'a>(&self, words: &mut Args<'a>) -> Result<Args<'a>> {
        if words.len() < self.least_words {
            return Err(Error::Plain(self.cut_short));
        }
        let count =
            parse_integer(words.next_value()?).filter(|n| (1..=i32::MAX.into()).contains(n));
        let len = count.ok_or(Error::Plain(self.bad_count))? as usize * self.words_per_field;
        if len > words.len() {
            return Err(Error::Plain("wrong number of arguments"));
        }
        let fields = words.take(len);
        *words = words.skip(len);
        Ok(fields)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Condition {
    HasNone,
    HasOne,
    Later,
    Earlier,
}

impl Condition {
    /// The fields and any condition of HEXPIRE and its like.
    pub(super) fn parse<'a>(args: &Args<'a>) -> Result<(Args<'a>, Option<Self>)> {
        const LISTING: Listing = Listing {
            words_per_field: 1,
            least_words: 2,
            cut_short: "FIELDS requires at least numfields and one field argument",
            bad_count: "Parameter `numFields` should be greater than 0",
        };
        let (mut condition, mut has_several) = (None, false);
        let fields = LISTING.parse(args.skip(2), |word, _| {
            let new = match word {
                b"NX" => Self::HasNone,
                b"XX" => Self::HasOne,
                b"GT" => Self::Later,
                b"LT" => Self::Earlier,
                _ => return Ok(false),
            };
            has_several |= condition.replace(new).is_some_and(|old| old != new);
            Ok(true)
        })?;
        if has_several {
            return Err(Error::Plain("Multiple condition flags specified"));
        }
        Ok((fields, condition))
    }

    pub(super) fn allows(self, old: Option<u64>, new: u64) -> bool {
        match self {
            Self::HasNone => old.is_none(),
            Self::HasOne => old.is_some(),
            Self::Later => old.is_some_and(|old| new > old),
            Self::Earlier => old.is_none_or(|old| new < old),
        }
    }
}

/// The arguments of HGETEX and HSETEX.
pub(super) struct Options<'a> {
    pub(super) fields: Args<'a>,
    pub(super) lifetime: Option<Lifetime>,
    pub(super) must_exist: Option<bool>,
}

impl<'a> Options<'a> {
    pub(super) fn of_hgetex(cx: &Context, args: &Args<'a>) -> Result<Self> {
        Self::parse(cx, args, false)
    }

    pub(super) fn of_hsetex(cx: &Context, args: &Args<'a>) -> Result<Self> {
        Self::parse(cx, args, true)
    }

    fn parse(cx: &Context, args: &Args<'a>, sets: bool) -> Result<Self> {
        let listing = Listing {
            words_per_field: 1 + usize::from(sets),
            least_words: 1,
            cut_short: "wrong number of arguments",
            bad_count: "invalid number of fields",
        };
        let (keyword, meaning) = match sets {
            true => ("KEEPTTL", Lifetime::Unchanged),
            false => ("PERSIST", Lifetime::Forever),
        };
        let (mut lifetime, mut must_exist) = (None, None);
        let fields = listing.parse(args.skip(1), |word, words| {
            let form = TimeForm::of_option(word);
            if sets && matches!(word, b"FNX" | b"FXX") {
                return match must_exist.replace(word == b"FXX") {
                    Some(_) => {
                        Err(Error::Plain("Only one of FXX or FNX arguments can be specified"))
                    }
                    None => Ok(true),
                };
            }
            if form.is_none() && word != keyword.as_bytes() {
                return Ok(false);
            }
            if lifetime.is_some() {
                return Err(Error::Worded(format!(
                    "Only one of EX, PX, EXAT, PXAT or {keyword} arguments can be specified"
                )));
            }
            lifetime = Some(meaning);
            if let Some(form) = form {
                let amount = words.next_value().map_err(|_| Error::Plain("missing expire time"))?;
                lifetime = Some(Lifetime::Until(field_deadline(cx, form, amount)?));
            }
            Ok(true)
        })?;
        Ok(Self { fields, lifetime, must_exist })
    }
}
