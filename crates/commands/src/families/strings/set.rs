//! Replacing strings, with or without conditions.

use potsherd_resp::parse_integer;

use super::{is_string, reply_value, string};
use crate::args::Word;
use crate::deadline::TimeForm;
use crate::families::rows::{OVERWRITES, READS_AND_UPDATES};
use crate::prelude::*;
use crate::replication::{Effects, Outcome};

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("set", -3, set).stores().effect(restate_set)
        .keys(&[KeySpec::first(KeyUse::READS_AND_UPDATES).varying(set_usage)])
        .doc("1.0.0",
            "key value [NX | XX | IFEQ expected | IFNE unexpected] [GET] [EX seconds \
             | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | KEEPTTL]",
            "Stores a string in place of whatever the key held."),
    Command::new("setnx", 3, setnx).stores().fast().keys(&[KeySpec::first(KeyUse::CREATES)])
        .doc("1.0.0", "key value", "Stores a string under a key that is not in use."),
    Command::new("setex", 4, |cx, args, reply| setex(cx, args, reply, TimeForm::Seconds))
        .stores().effect(restate::string).keys(OVERWRITES)
        .doc("2.0.0", "key seconds value", "Stores a string for some seconds."),
    Command::new("psetex", 4, |cx, args, reply| setex(cx, args, reply, TimeForm::Millis))
        .stores().effect(restate::string).keys(OVERWRITES)
        .doc("2.6.0", "key milliseconds value", "Stores a string for some milliseconds."),
    Command::new("getset", 3, getset).stores().fast()
        .keys(READS_AND_UPDATES)
        .doc("1.0.0", "key value", "Stores a string and replies with the one it replaced."),
    Command::new("mset", -3, mset).stores().keys(&[KeySpec::range(1, -1, 2, KeyUse::OVERWRITES)])
        .route(Route::PerKey(Join::Agree))
        .doc("1.0.1", "(key value)...", "Stores several strings at one instant."),
    Command::new("msetnx", -3, msetnx).stores().keys(&[KeySpec::range(1, -1, 2, KeyUse::CREATES)])
        .doc("1.0.1", "(key value)...", "Stores several strings, or none if any key is in use."),
    Command::new("msetex", -4, msetex).stores().keys(&[KeySpec::counted(1, 2, KeyUse::OVERWRITES)])
        .effect(restate_msetex)
        .tips(&["request_policy:multi_shard", "response_policy:all_succeeded"])
        .doc("8.4.0",
            "numkeys (key value)... [NX | XX] [EX seconds | PX milliseconds \
             | EXAT unix-time-seconds | PXAT unix-time-milliseconds | KEEPTTL]",
            "Stores several strings with one deadline, all or none."),
    Command::new("delex", -2, delex).writes().fast().effect(restate::string)
        .keys(&[KeySpec::first(KeyUse::DELETES).varying(delex_usage)])
        .doc("8.4.0", "key [IFEQ expected | IFNE unexpected]",
            "Removes a key, if its string meets the condition."),
];

fn has_comparison(options: Args) -> bool {
    options.iter().any(|word| matches!(&*Word::new(word), b"IFEQ" | b"IFNE"))
}

fn set_usage(args: &Args) -> KeyUse {
    match args.skip(2) {
        options if options.iter().any(|word| word.eq_ignore_ascii_case(b"GET")) => {
            KeyUse::READS_AND_UPDATES
        }
        options if has_comparison(options) => KeyUse::UPDATES,
        _ => KeyUse::OVERWRITES,
    }
}

fn delex_usage(args: &Args) -> KeyUse {
    if has_comparison(args.skip(1)) { KeyUse::DELETES } else { KeyUse::REMOVES }
}

#[derive(Clone, Copy, Default)]
enum Lifetime {
    #[default]
    Endless,
    Kept,
    Until(u64),
}

#[derive(Clone, Copy)]
enum Comparison<'a> {
    Equal(&'a [u8]),
    Different(&'a [u8]),
}

impl Comparison<'_> {
    fn holds(self, entry: Option<Entry>) -> Result<bool> {
        let value = string(entry)?.map(|entry| entry.bytes());
        Ok(match self {
            Self::Equal(expected) => value == Some(expected),
            Self::Different(unexpected) => value != Some(unexpected),
        })
    }
}

#[derive(Default)]
struct Options<'a> {
    must_exist: Option<bool>,
    comparison: Option<Comparison<'a>>,
    get: bool,
    lifetime: Lifetime,
}

impl<'a> Options<'a> {
    /// Only SET itself, with its `single` key, can compare values or return one.
    #[inline]
    fn parse(cx: &Context, mut words: Args<'a>, single: bool) -> Result<Self> {
        let (mut options, mut expiry, mut keep) = (Self::default(), None, false);
        while let Some(word) = words.next_word() {
            match (&*word, options.must_exist, options.comparison) {
                (b"NX", None | Some(false), _) => options.must_exist = Some(false),
                (b"XX", None | Some(true), _) => options.must_exist = Some(true),
                (b"IFEQ", None, None | Some(Comparison::Equal(_))) if single => {
                    options.comparison = Some(Comparison::Equal(words.next_value()?));
                }
                (b"IFNE", None, None | Some(Comparison::Different(_))) if single => {
                    options.comparison = Some(Comparison::Different(words.next_value()?));
                }
                (b"GET", ..) if single => options.get = true,
                (b"KEEPTTL", ..) if expiry.is_none() => keep = true,
                _ => match TimeForm::of_option(&word) {
                    Some(form) if !keep && expiry.is_none_or(|(earlier, _)| earlier == form) => {
                        expiry = Some((form, words.next_value()?));
                    }
                    _ => return Err(Error::Syntax),
                },
            }
        }
        options.lifetime = match expiry {
            Some((form, amount)) => Lifetime::Until(form.positive_deadline(cx, amount)?),
            None if keep => Lifetime::Kept,
            None => Lifetime::Endless,
        };
        Ok(options)
    }
}

#[inline(always)]
fn store(place: &mut Place, value: &[u8], lifetime: Lifetime) {
    let deadline = match lifetime {
        Lifetime::Endless => None,
        Lifetime::Kept => place.deadline(),
        Lifetime::Until(deadline) if place.has_passed(deadline) => {
            place.delete();
            return;
        }
        Lifetime::Until(deadline) => Some(deadline),
    };
    place.put(Kind::String, value, deadline);
    place.notify(EventClass::String, "set");
    if let Lifetime::Until(_) = lifetime {
        place.notify(EventClass::Generic, "expire");
    }
}

pub(crate) fn store_string(place: &mut Place, value: &[u8], deadline: Option<u64>) {
    store(place, value, deadline.map_or(Lifetime::Endless, Lifetime::Until));
}

fn set(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let options = Options::parse(cx, args.skip(2), true)?;
    let mut place = cx.write(args.key(0));
    if options.get {
        place = place.counted();
        reply_value(reply, string(place.get())?);
    }
    let allowed =
        options.comparison.map_or(Ok(true), |comparison| comparison.holds(place.get()))?
            && options.must_exist.is_none_or(|wanted| wanted == place.exists());
    if allowed {
        store(&mut place, args.at(1), options.lifetime);
    }
    match (options.get, allowed) {
        (true, _) => {}
        (false, true) => reply.ok(),
        (false, false) => reply.null(),
    }
    Ok(())
}

/// With no options, there is no need to look at the key again.
fn restate_set(outcome: &Outcome, effects: &mut Effects) {
    match outcome.args.len() {
        2 => effects.add_with(&[b"SET"], outcome.args.iter()),
        _ => restate::string(outcome, effects),
    }
}

fn setnx(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let mut place = cx.write(args.key(0));
    reply.flag(!place.exists());
    if !place.exists() {
        store(&mut place, args.at(1), Lifetime::Endless);
    }
    Ok(())
}

fn setex(cx: &mut Context, args: &Args, reply: &mut Reply, form: TimeForm) -> Result {
    let deadline = form.positive_deadline(cx, args.at(1))?;
    store(&mut cx.write(args.key(0)), args.at(2), Lifetime::Until(deadline));
    reply.ok();
    Ok(())
}

fn getset(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let mut place = cx.write(args.key(0)).counted();
    reply_value(reply, string(place.get())?);
    store(&mut place, args.at(1), Lifetime::Endless);
    Ok(())
}

/// Stores every pair, or none. Returns which.
#[inline]
fn store_pairs(cx: &mut Context, pairs: &Args, options: &Options) -> Result<bool> {
    if !pairs.len().is_multiple_of(2) {
        return Err(cx.wrong_arity());
    }
    let keys = (0..pairs.len()).step_by(2);
    let allowed = options.must_exist.is_none_or(|wanted| {
        keys.clone().all(|index| cx.write(pairs.key(index)).exists() == wanted)
    });
    if allowed {
        for index in keys {
            let (mut place, value) = (cx.write(pairs.key(index)), pairs.at(index + 1));
            match options.lifetime {
                // Redis announces these in the opposite order to SET's.
                Lifetime::Until(deadline) if !place.has_passed(deadline) => {
                    place.put(Kind::String, value, Some(deadline));
                    place.notify(EventClass::Generic, "expire");
                    place.notify(EventClass::String, "set");
                }
                lifetime => store(&mut place, value, lifetime),
            }
        }
    }
    Ok(allowed)
}

fn mset(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    store_pairs(cx, args, &Options::default())?;
    reply.ok();
    Ok(())
}

fn msetnx(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    reply.flag(store_pairs(cx, args, &Options { must_exist: Some(false), ..Options::default() })?);
    Ok(())
}

fn msetex(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let count = parse_integer(args.at(0)).filter(|count| (1..=i32::MAX.into()).contains(count));
    let len = count.ok_or(Error::Plain("invalid numkeys value"))? as usize * 2;
    if len >= args.len() {
        return Err(Error::Plain("wrong number of key-value pairs"));
    }
    let options = Options::parse(cx, args.skip(1 + len), false)?;
    reply.flag(store_pairs(cx, &args.skip(1).take(len), &options)?);
    Ok(())
}

fn restate_msetex(outcome: &Outcome, effects: &mut Effects) {
    let keys = outcome.cx.command.key_indexes(outcome.args).into_iter().flatten();
    keys.for_each(|index| outcome.state_string(outcome.args.key(index), effects));
}

fn delex(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    if !matches!(args.len(), 1 | 3) {
        return Err(cx.wrong_arity());
    }
    let mut place = cx.write(args.key(0));
    if args.len() == 3 {
        place = place.counted();
    }
    let allowed = match place.get().zip(args.get(2)) {
        None => true,
        Some((entry, _)) if !is_string(&entry) => {
            return Err(Error::Plain("Key should be of string type if conditions are specified"));
        }
        Some((entry, value)) => match &*args.word(1) {
            b"IFEQ" => Comparison::Equal(value).holds(Some(entry))?,
            b"IFNE" => Comparison::Different(value).holds(Some(entry))?,
            _ => return Err(Error::Plain("Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")),
        },
    };
    reply.flag(allowed && place.delete());
    Ok(())
}
